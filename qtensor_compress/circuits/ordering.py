"""An order of a circuit's operations in which its state is whole for the least time.

A wire that no operation has met is still |+>, and takes no room. So the last wire need not join the state until only
its own *future* is left: the changes that depend on it. In QAOA on a sparse graph that leaves out about two layers,
which then run on a half, a quarter or less of the amplitudes. The way back of a gradient is the mirror image.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .operations import Operation


class Stretch(NamedTuple):
    """A wire, and the operations that change any between its joining the state and the next wire's."""

    wire: int
    changes: list[int]  # in time order


def _futures(members: Sequence[Operation], changes: list[int], count: int) -> list[int]:
    """For each wire a set of ``changes``, as bits."""
    futures, next_change, left = [0] * count, [0] * count, len(changes)
    for _, kept, changed in reversed(members):
        own = 0
        for wire in kept:
            own |= next_change[wire]
        if changed:
            left -= 1
            own |= 1 << left
            for wire in changed:
                own |= futures[wire]
            for wire in changed:
                futures[wire] = next_change[wire] = own
        for wire in kept:
            futures[wire] |= own
    return futures


def _last_to_first(futures: list[int], last: int) -> Iterator[tuple[int, int]]:
    """Each wire with the changes of its stretch. Before ``last`` comes always the one that adds the fewest."""
    left, done, wire = set(range(len(futures))), 0, last
    while left:
        yield wire, futures[wire] & ~done
        done |= futures[wire]
        left.remove(wire)
        wire = min(left, key=lambda other: ((futures[other] | done).bit_count(), -other), default=0)


def stretches(members: Sequence[Operation], count: int) -> list[Stretch]:
    """From the first to the last, for wires that are numbered below ``count``."""
    changes = [number for number, operation in enumerate(members) if operation.changed]
    futures = _futures(members, changes, count)

    def work(last: int) -> float:
        """Each stretch has half the amplitudes of the next, so the early ones hardly count."""
        return sum(
            own.bit_count() / 2**n for n, (_, own) in enumerate(itertools.islice(_last_to_first(futures, last), 8))
        )

    return [
        Stretch(wire, [changes[bit] for bit, digit in enumerate(bin(own)[:1:-1]) if digit == "1"])
        for wire, own in _last_to_first(futures, min(reversed(range(count)), key=work))
    ][::-1]
