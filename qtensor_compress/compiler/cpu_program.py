"""Writes a pass as instructions for ``kernels/cpu_pass.py``.

The CPU holds a chunk as *rows* of one block each. Four local wires are the lanes of a row's vectors, and the others
number the rows. Gates act between rows; a *trade* swaps a lane wire with a row wire.

An instruction is ``kind, operand, bit, flag``, the columns of the four lanes, the steps from one row to the next (by
the number of trailing zeros of the next), and the columns of the outer wires. The flag of a gate or a multiplication
says whether its table varies with the lanes. The bit of a wide gate is a mask, and that of a diagonal or a ``Measure``
is its number of terms.
"""

import itertools
import operator
from collections.abc import Iterator

import numpy as np

from ..codec.format import BLOCK, BLOCK_BITS
from ..kernels.instructions import (
    COSTS,
    DIAGONAL,
    GATE,
    LOAD,
    MERGE,
    MULTIPLY,
    ONES,
    OUTER_AT,
    SHEARS,
    STORE,
    TRADE,
    WIDE_GATE,
    WORDS,
)
from ..network.network import Labels
from .cost_tables import Slot
from .host_program import GATE as GATE_TABLE
from .host_program import PLANAR, HostProgram
from .rounds import Room, Stage, has_shears, staged
from .steps import Apply, Columns, Load, Measure, Pass, Phases

_STAGE_WIRES = 3


def _gated(operation: Apply | Load) -> list[int]:
    parts = operation.shears if isinstance(operation, Stage) else (operation,)
    return [target.wire for part in parts if isinstance(part, Apply) for target in part.targets]


class _Writer:
    def __init__(self, step: Pass, host: HostProgram | None) -> None:
        self.step, self.host = step, host
        self.code: list[list[int]] = []
        first = step.operations[0]
        columns = first.columns if isinstance(first, Load) else step.store_columns()
        wires = sorted(step.local, key=lambda wire: columns.get(wire) or 1 << 62)
        self.lanes, self.rows = wires[:BLOCK_BITS], wires[BLOCK_BITS:]

    def _emit(self, head: tuple[int, int, int, int], columns: Columns, rows: list[int] | None = None) -> None:
        steps = itertools.accumulate(
            (columns.get(wire, 0) for wire in (self.rows if rows is None else rows)), operator.xor
        )
        words = [*head, *(columns.get(wire, 0) for wire in self.lanes), *steps]
        words += [0] * (OUTER_AT - len(words)) + [columns.get(wire, 0) for wire in self.step.outer]
        self.code.append(words + [0] * (WORDS - len(words)))

    def _trade(self, lane: int, wire: int) -> None:
        row = self.rows.index(wire)
        self._emit((TRADE, lane, row, 0), {})
        self.lanes[lane], self.rows[row] = wire, self.lanes[lane]

    def _align(self, columns: Columns) -> bool:
        """Brings an operand's fastest wires into the lanes. False if the chunk does not have them all."""
        wire_at = {columns.get(wire, 0): wire for wire in self.step.local}
        if not all(1 << lane in wire_at for lane in range(BLOCK_BITS)):
            return False
        for lane in range(BLOCK_BITS):
            wire = wire_at[1 << lane]
            if self.lanes[lane] != wire:
                if wire in self.lanes:
                    self._trade(self.lanes.index(wire), self.rows[0])
                self._trade(lane, wire)
        return True

    def _apply(self, operation: Apply, later: list[int]) -> None:
        assert self.host is not None
        if isinstance(operation, Phases):
            offset = self.host.diagonal_table(operation, (*self.lanes, *self.rows, *self.step.outer))
            self._emit((DIAGONAL, offset, operation.terms, 0), {})
            return
        if isinstance(operation, Measure):
            offset = self.host.cost_table(operation, (*self.lanes, *self.rows, *self.step.outer))
            self._emit((COSTS, offset, len(operation.costs), 0), {})
            return
        gated = _gated(operation)
        for coming in gated:
            if coming in self.lanes:
                lane, final = self.lanes.index(coming), self.step.columns
                order = {wire: place for place, wire in reversed(list(enumerate(later)))}
                idle = (wire for wire in self.rows if wire not in gated)
                self._trade(
                    lane, max(idle, key=lambda wire: (order.get(wire, len(later)), final.get(wire) == 1 << lane))
                )
        if isinstance(operation, Stage):
            return self._stage(operation)
        targets = sorted(operation.targets, key=lambda target: self.rows.index(target.wire))
        label_of = {wire: label for label, wire in operation.wires.items()}
        varies = any(wire in label_of for wire in self.lanes)
        lanes, flag = self.lanes if varies else [], int(varies)
        wires = [wire for wire in (*self.rows, *self.step.outer) if wire in label_of]
        labels = [label_of.get(wire) for wire in lanes]
        labels += [target.summed for target in targets] + [target.new for target in targets]
        flags = PLANAR * varies + GATE_TABLE * len(targets)
        offset = self.host.table(operation, labels + [label_of[wire] for wire in wires], flags)
        columns = {wire: 1 << place for place, wire in enumerate(wires, len(labels))}
        others = [wire for wire in self.rows if wire not in gated]
        if operation.wire is None:
            self._emit((MULTIPLY, offset, 0, flag), columns)
        elif operation.more:
            self._emit((WIDE_GATE, offset, sum(1 << self.rows.index(wire) for wire in gated), flag), columns, others)
        else:
            self._emit((GATE, offset, self.rows.index(operation.wire), flag), columns, others)

    def _stage(self, stage: Stage) -> None:
        """Takes over the trades just before it, as far as they are for its three row bits.

        Its bit has a byte for each of those: the row bit, plus 16 times one more than the lane that it first trades
        with. Its table has the shears, and any phases after them. From bit 8 up, its flag has 16 bits for each row bit:
        the slot of its flips, or 0.
        """
        assert self.host is not None
        label_of, held, traded = {wire: label for label, wire in stage.wires.items()}, _gated(stage), dict[int, int]()
        while self.code[-1][0] == TRADE:
            _, lane, row = self.code[-1][:3]
            if row in traded or lane in traded.values() or len({*held, self.rows[row]}) > _STAGE_WIRES:
                break
            held, traded[row] = [*dict.fromkeys([*held, self.rows[row]])], lane
            self.code.pop()
        held = [*dict.fromkeys([*held, *sorted(self.rows, key=lambda x: x not in label_of)])][:_STAGE_WIRES]
        wires = [wire for wire in (*self.rows, *self.step.outer) if wire in label_of and wire not in held]
        labels = [label_of.get(wire) for wire in (*self.lanes, *held, *wires)]
        gates = {shear.wire: shear.nodes[0] for shear in stage.shears}
        offset = self.host.shears([gates.get(wire) for wire in held])
        if stage.nodes:
            self.host.phases(stage, labels, PLANAR)
        rows = [self.rows.index(wire) for wire in held]
        bits = sum(row + 16 * (traded.get(row, -1) + 1) << 8 * place for place, row in enumerate(rows))
        columns = {wire: 1 << place for place, wire in enumerate(wires, BLOCK_BITS + _STAGE_WIRES)}
        flag = bool(stage.nodes) + 2 * bool(gates)
        for shear in stage.shears:
            if shear.group >= 0:
                slot = self.host.cost_tables.slot(Slot(shear.group, True))
                flag += slot << 8 + 16 * held.index(shear.targets[0].wire)
        self._emit((SHEARS, offset, bits, flag), columns, [x for x in self.rows if x not in held])

    def _operations(self) -> Iterator[Apply | Load]:
        step = self.step
        last = [wire for wire in step.local if step.result.summed or step.columns.get(wire, BLOCK) >= BLOCK]
        # Wider tables, or more tries, would take the host longer than they save.
        bits = len(step.local) + len(step.outer)
        table_wires, tries = min(8, max(2, bits - 17)), 1 << min(4, max(0, bits - 22))
        room = Room(_STAGE_WIRES, table_wires, self.rows, last, tries, lasting=False)
        for _, group in itertools.groupby(step.operations, lambda operation: isinstance(operation, Load)):
            if has_shears(run := list(group)):
                rounds = staged(step, [operation for operation in run if isinstance(operation, Apply)], room)
                run = [operation for _, members in rounds for operation in members]
            yield from run

    def write(self) -> np.ndarray:
        step, loads = self.step, itertools.count()
        operations = [*self._operations()]
        gated = [*map(_gated, operations)]
        if isinstance(step.operations[0], Apply):
            self._emit((ONES, 0, 0, 0), {})
        for number, operation in enumerate(operations):
            if isinstance(operation, Load):
                aligned = self._align(operation.columns)
                self._emit((MERGE if number else LOAD, next(loads), 0, aligned), operation.columns)
            else:
                self._apply(operation, [wire for wires in gated[number + 1 :] for wire in wires])
        if step.result.summed:
            self._emit((STORE, 0, 0, 0), {})
            return np.array(self.code, np.int64)
        columns = step.store_columns()
        aligned = self._align(columns)
        if [words[0] for words in self.code[-2:]] == [TRADE, TRADE] and has_shears(step.operations):
            self._stage(Stage((), {}))
        # The result is written in its own order, and a second instruction says which row each block comes from.
        order = sorted(self.rows, key=columns.__getitem__)
        self._emit((STORE, 0, 0, aligned), columns, order)
        self._emit((STORE, 0, 0, 0), {wire: 1 << place for place, wire in enumerate(self.rows)}, order)
        return np.array(self.code, np.int64)


def write_program(step: Pass, host: HostProgram | None) -> tuple[np.ndarray, Labels]:
    """A row for each instruction, and the local wires as they lie at the end. Its tables are added to ``host``."""
    writer = _Writer(step, host)
    return writer.write(), (*writer.lanes, *writer.rows)
