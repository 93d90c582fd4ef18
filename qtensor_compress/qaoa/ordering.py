"""An order of a QAOA circuit's gates in which its state is whole for the least time.

A qubit that no gate has met is still |+>, and takes no room. So the last qubit need not join the state until only its
own *future* is left: the mixers that depend on it. On a sparse graph that leaves out about two layers, which then run
on a half, a quarter or less of the amplitudes. The way back of a gradient is the mirror image.
"""

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..network.network import Labels


class Stretch(NamedTuple):
    """A qubit, and the mixers that lie between its joining the state and the next qubit's."""

    qubit: int
    mixers: list[tuple[int, int]]  # layer and qubit, in time order


def _futures(terms: Sequence[Labels], depths: Sequence[int]) -> list[int]:
    """For each qubit a set of mixers, as bits that go by layer and then by qubit."""
    count = len(depths)
    near = [{qubit} for qubit in range(count)]
    for term in terms:
        for qubit in term:
            near[qubit].update(term)
    futures, reached = [0] * count, [1 << qubit for qubit in range(count)]
    for layer in range(max(depths)):
        mixed = sum(1 << qubit for qubit, depth in enumerate(depths) if depth > layer)
        reached = [functools.reduce(operator.or_, (reached[other] for other in others)) for others in near]
        futures = [future | (own & mixed) << layer * count for future, own in zip(futures, reached, strict=True)]
    return futures


def _last_to_first(futures: list[int], last: int) -> Iterator[tuple[int, int]]:
    """Each qubit with the mixers of its stretch. Before ``last`` comes always the one that adds the fewest."""
    left, done, qubit = set(range(len(futures))), 0, last
    while left:
        yield qubit, futures[qubit] & ~done
        done |= futures[qubit]
        left.remove(qubit)
        qubit = min(left, key=lambda other: ((futures[other] | done).bit_count(), -other), default=0)


def stretches(terms: Sequence[Labels], depths: Sequence[int]) -> list[Stretch]:
    """From the first to the last. Qubit q is mixed in the first ``depths[q]`` layers."""
    futures, count = _futures(terms, depths), len(depths)

    def work(last: int) -> float:
        """Each stretch has half the amplitudes of the next, so the early ones hardly count."""
        return sum(
            mixers.bit_count() / 2**n
            for n, (_, mixers) in enumerate(itertools.islice(_last_to_first(futures, last), 8))
        )

    return [
        Stretch(qubit, [divmod(bit, count) for bit, digit in enumerate(bin(mixers)[:1:-1]) if digit == "1"])
        for qubit, mixers in _last_to_first(futures, min(reversed(range(count)), key=work))
    ][::-1]
