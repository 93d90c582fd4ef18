"""The host's share of some steps, as one array that ``runtime/host/small.py`` runs without returning to Python.

Tensors are *slots* in one complex128 workspace. The inputs and the scalar one are the first slots, and each
instruction fills the next. An instruction is::

    offset, left, right, result bits, summed bits, table offset or -1, flags, (left stride, right stride) for each bit

with the summed bits first. A *table* is a product that a pass needs, laid out as its kernel wants to read it.

The tables of a few passes in a row are a *batch*. It is made from the inputs alone, subtrees included, so that a run
holds one batch at a time, however many passes it has.
"""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.instructions import COSTS_IN_ROW
from ..network.network import Form, Network
from ..network.tree import Tree
from .cost_tables import CostTables
from .diagonal_tables import DiagonalTable, table_size
from .shears import gate_of
from .steps import Apply, Measure, Phases

HEADER = 7
#: A table's flags are the sum of these: one GATE for each wire that it sums.
PLANAR, GATE = 1, 2
#: A table of ``Stage``, which is not scaled. Any of the last three puts that part of a gate in place of its matrix.
UNSCALED, COMMUTES_WITH_X, BEFORE, AFTER, SHEARS = 8, 16, 32, 64, 128
_TABLE_ALIGNMENT = 16
_STRIDES = [1 << place for place in range(64)]

#: A slot, and the stride of each of its labels.
_Operand = tuple[int, dict[int | None, int]]


class Batch(NamedTuple):
    code: np.ndarray
    slots: int
    #: In complex numbers.
    workspace_size: int
    table_size: int
    cost_tables: CostTables
    diagonal_tables: list[DiagonalTable]


class HostProgram:
    """Writes one batch."""

    def __init__(self, network: Network, tree: Tree) -> None:
        """``network`` is the one before slicing, whose inputs the workspace holds whole."""
        self._network, self._tree = network, tree
        self._code: list[int] = []
        self._one: _Operand = (tree.leaves - 1, {})
        #: For each live slot of the workspace, its offset and its bits.
        self._places: dict[int, tuple[int, int]] = {}
        self._free: dict[int, list[int]] = collections.defaultdict(list)
        self.slots, self.table_size, self._workspace_size = tree.leaves, 0, 0
        self.cost_tables = CostTables()
        self._diagonal_tables: list[DiagonalTable] = []

    def batch(self) -> Batch:
        sizes = (self.slots, self._workspace_size, self.table_size)
        return Batch(np.array(self._code, np.int32), *sizes, self.cost_tables, self._diagonal_tables)

    def _release(self, slot: int) -> None:
        if place := self._places.pop(slot, None):
            self._free[place[1]].append(place[0])

    def _emit(
        self,
        left: _Operand,
        right: _Operand,
        labels: Sequence[int | None],
        summed: Sequence[int] = (),
        table: int = -1,
        flags: int = 0,
    ) -> _Operand:
        bits, slot, code = len(labels), self.slots, self._code
        if free := self._free[bits]:
            offset = free.pop()
        else:
            offset = self._workspace_size
            self._workspace_size += 1 << bits
        code += (offset, left[0], right[0], bits, len(summed), table, flags)
        a, b = left[1].get, right[1].get
        for label in (*summed, *labels):
            code += (a(label, 0), b(label, 0))
        self._release(left[0])
        self._release(right[0])
        self._places[slot], self.slots = (offset, bits), slot + 1
        return slot, dict(zip(labels, _STRIDES, strict=False))

    def operand(self, node: int) -> _Operand:
        """Adds the steps of a node's subtree, in the order of the path."""
        tree, inputs = self._tree, self._network.inputs
        if node < 0:
            gate, after = gate_of(node)
            return self._part(gate, AFTER if after else BEFORE), {inputs[gate][not after]: 1}
        if node < len(inputs):
            return node, dict(zip(reversed(inputs[node]), _STRIDES, strict=False))
        inner, stack = [], [node]
        while stack:
            if (member := stack.pop()) >= tree.leaves:
                inner.append(member)
                stack += tree.children(member)
        made = {self._one[0]: self._one}
        for member in sorted(inner):
            left, right = tree.children(member)
            kept = tree.labels[member]
            labels = self._network.output[::-1] if member == tree.root else tuple(kept)
            summed = tuple((tree.labels[left] | tree.labels[right]) - kept)
            operands = (made.pop(left, None) or self.operand(left), made.pop(right, None) or self.operand(right))
            made[member] = self._emit(*operands, labels, summed)
        return made[node]

    def _part(self, gate: int, part: int, table: int = -1) -> int:
        flags = part + UNSCALED + COMMUTES_WITH_X * (self._network.form(gate) == Form.X_UNITARY)
        return self._emit(self.operand(gate), self._one, self._network.inputs[gate][::-1], (), table, flags)[0]

    def shears(self, gates: Sequence[int | None]) -> int:
        """Adds a table with the two factors of each gate, or zeros. Their signs differ if a swap follows."""
        offset = self._reserve(2)
        for place, gate in enumerate(gates):
            if gate is not None:
                self._release(self._part(gate, SHEARS, offset + place))
        return offset

    def phases(self, stage: Apply, labels: Sequence[int | None], flags: int) -> int:
        """As ``table``, for a stage. The product grows by as few labels at a time as it can."""
        factors = [self.operand(node) for node in stage.nodes]
        uses = collections.Counter(label for _, strides in factors for label in strides)
        rank = {label: n for n, (label, _) in enumerate(uses.most_common())}
        *others, last = sorted(factors, key=lambda factor: max(map(rank.__getitem__, factor[1]), default=0))
        product = others[0] if others else self._one
        for factor in others[1:]:
            product = self._emit(product, factor, [x for x in labels if x in product[1] or x in factor[1]])
        self._release(self._emit(product, last, labels, (), offset := self._reserve(len(labels)), flags + UNSCALED)[0])
        return offset

    def table(self, operation: Apply, labels: Sequence[int | None], flags: int) -> int:
        """Adds the product of its nodes, with ``labels`` fastest first (``None`` repeats it). Returns its offset.

        An inner label is summed after the last node that has it. Any other, a symmetric tensor's pin, is 0.
        """
        *others, last = operation.nodes or [self._one[0]]
        held = self._tree.labels
        ends = {x: node for node in operation.nodes for x in operation.inner if node >= 0 and x in held[node]}
        # Unless something is summed the order is free, and this one is what the workspace of saved plans allows for.
        if not ends:
            others = others[-1:] + others[:-1]
        product = self._one
        for node in others:
            factor = self.operand(node)
            if product is self._one and node not in ends.values():
                product = factor
                continue
            summed = [x for x in ends if ends[x] == node]
            kept = [x for x in (*labels, *ends) if (x in product[1] or x in factor[1]) and x not in summed]
            product = self._emit(product, factor, kept, summed)
        offset, summed = self._reserve(len(labels)), [x for x in ends if ends[x] == last]
        self._release(self._emit(product, self.operand(last), labels, summed, offset, flags)[0])
        return offset

    def cost_table(self, measure: Measure, wires: Sequence[int]) -> int:
        """Leaves room for whole rows, for a kernel that numbers values by ``wires``, fastest first. Returns where."""
        self.cost_tables.add(measure, offset := self.table_size, wires)
        self.table_size += -(-len(measure.costs) // COSTS_IN_ROW) * 2 * COSTS_IN_ROW
        return offset

    def diagonal_table(self, phases: Phases, wires: Sequence[int]) -> int:
        """The same for the terms of a diagonal."""
        (node,), offset, column = phases.nodes, self.table_size, dict(zip(wires, _STRIDES, strict=False))
        columns = tuple(column.get(phases.wires[label], 0) for label in self._network.inputs[node])
        self._diagonal_tables.append(DiagonalTable(node, self._network.diagonal_of[node], offset, columns))
        self.table_size += -(-table_size(phases.terms) // _TABLE_ALIGNMENT) * _TABLE_ALIGNMENT
        return offset

    def _reserve(self, bits: int) -> int:
        offset = self.table_size
        self.table_size += max(_TABLE_ALIGNMENT, 1 << bits)
        return offset
