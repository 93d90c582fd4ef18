"""Numbers a cone's wires outwards from those that are observed, and orders its operations, so that equal cones mostly
come out equal. Plans and checkpoints hold the networks that follow, so this is part of their format.

A *link* is the wires of an operation that is not a plain gate on one. Wires are taken in turn, and each that is
changed, or observed across Z, brings in its links: first those to wires that have a place, then those to busy ones.
"""

import threading

import numpy as np

from ...codec import simd
from ...devices import compiling
from ..bases import String
from ..operations import Kind, Operations
from ..wiring import ALONG_Z, AXIS, AXIS_OF, KEPT, LAYER, SOURCE, START, WIRE, walk_back

#: The rows of what is noted for each wire. Places and entries are counted from 1 there.
_HELD, _PLACE, _DEGREE, _LEADS, _FIRST = range(5)
_FAR = 1 << 31


@simd.inlined
def _ordered(keys: np.ndarray) -> np.ndarray:
    """The rows' numbers, by their first column, then by the second, and so on. Merges runs that double."""
    count = len(keys)
    order, merged, run = np.arange(count), np.empty(count, np.int64), 1
    while run < count:
        for start in range(0, count, 2 * run):
            left, middle, stop = start, min(start + run, count), min(start + 2 * run, count)
            right = middle
            for place in range(start, stop):
                column, both = 0, left < middle and right < stop
                while both and column < keys.shape[1] - 1 and keys[order[left], column] == keys[order[right], column]:
                    column += 1
                if keys[order[left], column] <= keys[order[right], column] if both else left < middle:
                    merged[place], left = order[left], left + 1
                else:
                    merged[place], right = order[right], right + 1
        order, merged, run = merged, order, 2 * run
    return order


@simd.inlined
def _insert(row: np.ndarray, start: int, count: int, value: int) -> None:
    """Into the ``count`` ascending values from ``start``."""
    while count and row[start + count - 1] > value:
        row[start + count], count = row[start + count - 1], count - 1
    row[start + count] = value


@simd.kernel
def _numbered(
    operations: np.ndarray,
    entries: np.ndarray,
    numbers: np.ndarray,
    observed: np.ndarray,
    links: np.ndarray,
    phases: np.ndarray,
    notes: np.ndarray,
    ranks: np.ndarray,
) -> np.ndarray:
    """``notes`` and ``ranks`` are zeros, and are left so. A link's rank is -1 until it is brought in."""
    size = widest = 0
    for number in numbers:
        count = operations[number + 1, START] - operations[number, START]
        size, widest = size + count, max(widest, count)
    # For each wire of a link: the link's first operation, and the wire's next such pair.
    touches, pairs = np.empty((size + 1, 2), np.int64), 0
    for place in range(len(numbers)):
        number = numbers[len(numbers) - 1 - place]
        start, stop = operations[number, START], operations[number + 1, START]
        new = links[number] >= 0 and ranks[links[number]] == 0
        for entry in range(start, stop):
            wire = entries[entry, WIRE]
            notes[_LEADS, wire] |= entry >= start + operations[number, KEPT]
            if new:
                pairs, ranks[links[number]] = pairs + 1, -1
                touches[pairs, 0], touches[pairs, 1] = number, notes[_FIRST, wire]
                notes[_FIRST, wire], notes[_DEGREE, wire] = pairs, notes[_DEGREE, wire] + 1
    roots, wires = len(observed), np.empty(size + len(observed), np.int64)
    out, keys = np.empty(1 + roots + 3 * len(numbers) + size, np.int64), np.empty((roots, 1), np.int64)
    for row in range(roots):
        keys[row, 0] = -notes[_DEGREE, observed[row, WIRE]]
    for place, row in enumerate(_ordered(keys)):
        wire = wires[place] = observed[row, WIRE]
        notes[_PLACE, wire], out[1 + place] = place + 1, observed[row, AXIS]
        notes[_LEADS, wire] |= observed[row, AXIS] != ALONG_Z
    placed, turn, brought = roots, 0, 0
    while turn < placed:
        wire, turn = wires[turn], turn + 1
        keys, pair = np.zeros((notes[_DEGREE, wire] * notes[_LEADS, wire], widest + 1), np.int64), notes[_FIRST, wire]
        for row in range(len(keys)):
            number, pair = touches[pair, 0], touches[pair, 1]
            start, keys[row, widest] = operations[number, START], number
            for count in range(operations[number + 1, START] - start):
                other = entries[start + count, WIRE]
                _insert(keys[row], 0, count, (notes[_PLACE, other] or _FAR) * _FAR - notes[_DEGREE, other])
        for row in _ordered(keys):
            number = keys[row, widest]
            if ranks[links[number]] < 0:
                brought = ranks[links[number]] = brought + 1
                for entry in range(operations[number, START], operations[number + 1, START]):
                    other = entries[entry, WIRE]
                    if not notes[_PLACE, other]:
                        wires[placed], notes[_PLACE, other], placed = other, placed + 1, placed + 1
    keys = np.empty((len(numbers), 3), np.int64)
    for row in range(len(numbers)):
        number = keys[row, 2] = numbers[row]
        middle = operations[number, START] + operations[number, KEPT]
        changes = middle < operations[number + 1, START]
        keys[row, 0] = 2 * operations[number, LAYER] + changes
        keys[row, 1] = notes[_PLACE, entries[middle, WIRE]] if changes else ranks[links[number]]
    out[0], at = placed, 1 + roots
    for row in _ordered(keys):
        number = numbers[row]
        start, source = operations[number, START], operations[number, SOURCE]
        count = operations[number + 1, START] - start
        out[at], out[at + 1], out[at + 2], at = source, operations[number, KEPT], count, at + 3
        for n in range(count):
            _insert(out, at + n * (not phases[source]), n * phases[source], notes[_PLACE, entries[start + n, WIRE]] - 1)
        at += count
    for number in numbers:
        ranks[links[number]] = 0
    for turn in range(placed):
        for row in range(len(notes)):
            notes[row, wires[turn]] = 0
    return out


class Numbering:
    """For the cones of strings on the first ``wires``."""

    def __init__(self, operations: Operations, wires: int) -> None:
        self._wiring, known = operations.wiring, dict[tuple[int, ...], int]()
        supports = (kept + changed if kept or len(changed) > 1 else None for _, kept, changed in operations.members)
        links = np.array([known.setdefault(own, len(known)) if own else -1 for own in supports], np.int64)
        phases = np.array([source.kind == Kind.PHASE for source in operations.sources], np.int64)
        notes = np.zeros((5, max(wires, len(self._wiring.last)) + 1), np.int64)
        self._rest, self._lock = (links, phases, notes, np.zeros(len(known) + 1, np.int64)), threading.Lock()

    def __call__(self, string: String, first_layer: int = 0) -> np.ndarray:
        """The number of wires and the axes of the observed ones. Then, for each operation, its source, how many wires
        it keeps, how many it has, and those.
        """
        observed = np.array([string[0], [*map(AXIS_OF.__getitem__, string[1])]], np.int64).T.copy()
        with self._lock:
            numbers = compiling.call(walk_back, *self._wiring, observed, first_layer, self._rest[2][_HELD])
            return compiling.call(_numbered, *self._wiring[:2], numbers, observed, *self._rest)
