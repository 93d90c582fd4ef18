"""The host's share of a schedule, as one array that ``execution/small.py`` runs without returning to Python.

Tensors are *slots* in one complex128 workspace. The inputs and the scalar one are the first slots, and each
instruction fills the next. An instruction is::

    offset, left, right, result bits, summed bits, table offset or -1, flags, (left stride, right stride) for each bit

with the summed bits first. A *table* is a product that a pass needs, laid out as its kernel wants to read it.
"""

import collections
from collections.abc import Sequence

import numpy as np

from .measuring import UndoTables
from .network import Network
from .schedule import Schedule
from .steps import Undo

HEADER = 7
GATE, PLANAR = 1, 2
_TABLE_ALIGNMENT = 16


class HostProgram:
    def __init__(self, network: Network, schedule: Schedule) -> None:
        """``network`` is the one before slicing, whose inputs the workspace holds whole."""
        tree = schedule.tree
        self._code: list[int] = []
        self._strides = [{x: 1 << place for place, x in enumerate(reversed(term))} for term in (*network.inputs, ())]
        self._one = tree.leaves - 1
        self._slot_of = {node: node for node in range(tree.leaves)}
        self._offsets: dict[int, tuple[int, int]] = {}
        self._free: dict[int, list[int]] = collections.defaultdict(list)
        self.workspace_size = self.table_size = 0
        self.undo_tables = UndoTables()
        for node in schedule.host:
            left, right = tree.children(node)
            kept = tree.labels[node]
            labels = network.output[::-1] if node == tree.root else tuple(kept)
            summed = tuple((tree.labels[left] | tree.labels[right]) - kept)
            self._slot_of[node] = self._emit(self._slot_of[left], self._slot_of[right], labels, summed)

    @property
    def slots(self) -> int:
        return len(self._strides)

    def code(self) -> np.ndarray:
        return np.array(self._code, np.int32)

    def _release(self, slot: int) -> None:
        if slot in self._offsets:
            offset, bits = self._offsets.pop(slot)
            self._free[bits].append(offset)

    def _emit(
        self,
        left: int,
        right: int,
        labels: Sequence[int | None],
        summed: Sequence[int] = (),
        table: int = -1,
        flags: int = 0,
    ) -> int:
        bits = len(labels)
        if not self._free[bits]:
            self._free[bits].append(self.workspace_size)
            self.workspace_size += 1 << bits
        offset = self._free[bits].pop()
        self._code += (offset, left, right, bits, len(summed), table, flags)
        a, b = self._strides[left], self._strides[right]
        for label in (*summed, *labels):
            self._code += (0, 0) if label is None else (a.get(label, 0), b.get(label, 0))
        self._release(left)
        self._release(right)
        self._offsets[self.slots] = offset, bits
        self._strides.append({label: 1 << place for place, label in enumerate(labels) if label is not None})
        return self.slots - 1

    def table(self, nodes: Sequence[int], labels: Sequence[int | None], flags: int) -> int:
        """Adds the product of ``nodes``, with ``labels`` fastest first (``None`` repeats it). Returns its offset."""
        *others, last = [self._slot_of[node] for node in nodes] or [self._one]
        product = others.pop() if others else self._one
        for slot in others:
            present = self._strides[product].keys() | self._strides[slot].keys()
            product = self._emit(product, slot, [label for label in labels if label in present])
        offset = self._reserve(len(labels))
        self._release(self._emit(product, last, labels, (), offset, flags))
        return offset

    def undo_table(self, undo: Undo, lanes: Sequence[int], wires: Sequence[int]) -> tuple[int, dict[int, int]]:
        """Leaves room for a table over the CPU's ``lanes``, if any, then ``wires``. Returns its offset and columns."""
        places = {wire: len(lanes) + (0 if undo.wide else n) for n, wire in enumerate(wires)}
        bits = max(places.values(), default=len(lanes) - 1) + 1
        offset = self._reserve(bits + 1)
        self.undo_tables.add(undo, offset, bits, bool(lanes), places | {wire: n for n, wire in enumerate(lanes)})
        return offset, {wire: 2 << place for wire, place in places.items()}

    def _reserve(self, bits: int) -> int:
        offset = self.table_size
        self.table_size += max(_TABLE_ALIGNMENT, 1 << bits)
        return offset
