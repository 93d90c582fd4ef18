"""A circuit's operations as arrays, and the walk back through them that finds a light cone."""

import heapq
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..codec import simd
from ..devices import compiling
from ..network.network import Labels

#: On one wire, something commutes with Z, with X, or with neither. The bits of a product are those of its factors.
ALONG_Z, ALONG_X, ANY = 1, 2, 3
AXIS_OF = {"Z": ALONG_Z, "X": ALONG_X, "Y": ANY}
#: The columns of an operation, and of an entry.
START, KEPT, SOURCE, LAYER = range(4)
WIRE, AXIS, PREVIOUS = range(3)


class Wiring(NamedTuple):
    """An operation has an *entry* for each of its wires, the kept ones first, up to the START of the next row."""

    operations: np.ndarray
    entries: np.ndarray  # PREVIOUS is the operation before on that wire, or -1
    last: np.ndarray  # the same for each wire's end

    @classmethod
    def of(cls, members: Sequence[tuple[int, Labels, Labels]], axes: Sequence[Labels]) -> "Wiring":
        """``axes`` are those of each source on its changed wires."""
        sources, kept, changed = zip(*members, strict=True) if members else ((), (), ())
        operations = np.zeros((len(members) + 1, 4), np.int64)
        operations[:-1, SOURCE], operations[:-1, KEPT] = sources, [*map(len, kept)]
        operations[1:, START] = np.cumsum(operations[:-1, KEPT] + [*map(len, changed)])
        entries = np.empty((operations[-1, START], 3), np.int64)
        entries[:, WIRE] = [*itertools.chain.from_iterable(map(tuple.__add__, kept, changed))]
        owners = np.repeat(np.arange(len(members)), np.diff(operations[:, START]))
        changes = np.arange(len(entries)) >= (operations[:, START] + operations[:, KEPT])[owners]
        entries[:, AXIS] = ALONG_Z
        entries[changes, AXIS] = [*itertools.chain.from_iterable(map(axes.__getitem__, sources))]
        wiring = cls(operations, entries, np.full(entries[:, WIRE].max(initial=-1) + 1, -1))
        compiling.call(_follow, *wiring)
        return wiring


@simd.kernel
def _follow(operations: np.ndarray, entries: np.ndarray, last: np.ndarray) -> None:
    """Fills in PREVIOUS, LAYER and ``last``. A layer is diagonal operations, then others that all commute."""
    after_change, after_use = np.zeros(len(last), np.int64), np.zeros(len(last), np.int64)
    for number in range(len(operations) - 1):
        start, stop = operations[number, START], operations[number + 1, START]
        middle, layer = start + operations[number, KEPT], 0
        for entry in range(start, stop):
            layer = max(layer, (after_change if entry < middle else after_use)[entries[entry, WIRE]])
        operations[number, LAYER] = layer
        for entry in range(start, stop):
            wire = entries[entry, WIRE]
            entries[entry, PREVIOUS], last[wire] = last[wire], number
            after_use[wire] = max(after_use[wire], layer + (middle < stop))
            after_change[wire] = after_change[wire] if entry < middle else layer + 1


@simd.kernel
def walk_back(
    operations: np.ndarray,
    entries: np.ndarray,
    last: np.ndarray,
    observed: np.ndarray,
    first_layer: int,
    held: np.ndarray,
) -> np.ndarray:
    """The operations, latest first, that fail to commute with the ``observed`` wires and axes, or with one found.

    ``held`` has a zero for each wire and one more, and is left so.
    """
    waiting, latest = [1], -1
    found: list[Any] = [np.int64(-1)]
    for row in range(len(observed)):
        wire = min(observed[row, WIRE], len(last))
        held[wire] |= observed[row, AXIS]
        heapq.heappush(waiting, -last[wire] if wire < len(last) else 1)
    while waiting[0] <= 0:
        number = -heapq.heappop(waiting)
        if number == latest:
            continue
        latest, inside, start, stop = number, False, operations[number, START], operations[number + 1, START]
        for entry in range(start, stop):
            own = held[entries[entry, WIRE]]
            inside |= own != 0 and own | entries[entry, AXIS] == ANY and operations[number, LAYER] >= first_layer
        if inside:
            found.append(number)
        for entry in range(start, stop):
            held[entries[entry, WIRE]] |= entries[entry, AXIS] * inside
            if held[entries[entry, WIRE]]:
                heapq.heappush(waiting, -entries[entry, PREVIOUS])
    for row in range(len(observed)):
        held[min(observed[row, WIRE], len(last))] = 0
    numbers = np.empty(len(found) - 1, np.int64)
    for place in range(len(numbers)):
        number = numbers[place] = found[place + 1]
        for entry in range(operations[number, START], operations[number + 1, START]):
            held[entries[entry, WIRE]] = 0
    return numbers
