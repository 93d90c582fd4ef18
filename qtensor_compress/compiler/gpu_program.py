"""Writes a pass as instructions for ``cuda/pass.cu``.

An *arrangement* lists the local wires as the kernel holds them: four register bits, five lane bits, then warp bits.
Gates act on register bits, so the gates of a pass are taken in *rounds* of at most four wires, with an exchange
through shared memory between rounds. ``rounds.py`` chooses the rounds of a pass that has shears.
"""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from ..codec.format import BLOCK_BITS, TILE_BITS
from ..network.network import Labels
from . import exchanges, lanes
from .cost_tables import Slot
from .exchanges import BANK_BITS, Arrangement
from .host_program import GATE as GATE_TABLE
from .host_program import HostProgram
from .rounds import Room, Round, Stage, has_shears, staged
from .steps import Apply, Columns, Load, Measure, Pass, Phases

ONES, LOAD, MIRROR, STORE, MULTIPLY, EXCHANGE, MERGE, READ_BACK, GATE = range(9)
VARYING_GATE = GATE + 4
COSTS = 16
WIDE_GATE = 32  # plus the mask of its register bits or, in half precision, the number of its one register bit
DIAGONAL = 48
SHEARS = 64  # plus one with phases, and two if it measures flips
_LANE_BITS = np.arange(32)[:, None] >> np.arange(5) & 1
_MOST_TABLE_WIRES = 10
_LINE_WIRES = 3  # beside a register bit, in one cache line of a stage's table


def _fastest(columns: Columns, local: Sequence[int], count: int) -> list[int]:
    wire_at = {columns.get(wire, 0): wire for wire in local}
    return [wire_at[1 << place] for place in range(count) if 1 << place in wire_at]


def _rounds(operations: Sequence[Apply]) -> list[Round]:
    """Grouped from the end, so that the last round is full and holds the wires that the layout expects."""
    rounds: list[Round] = [([], [])]
    for operation in reversed(operations):
        wires = [target.wire for target in operation.targets]
        if len({*wires, *rounds[-1][0]}) > BLOCK_BITS:
            rounds.append(([], []))
        rounds[-1][0].extend([wire for wire in wires if wire not in rounds[-1][0]])
        rounds[-1][1].append(operation)
    return [(wires, members[::-1]) for wires, members in reversed(rounds)]


@dataclasses.dataclass
class _Row:
    kind: int
    operand: int
    terms: int
    wires: Arrangement
    columns: Columns
    entries: int = 0  # of its table


class _Writer:
    def __init__(self, step: Pass, host: HostProgram | None) -> None:
        self.step, self.host = step, host
        self.rows: list[_Row] = []
        self.current: Arrangement | None = None
        #: The exchanges that have no layout yet: the row that writes, and the row that reads.
        self._chain: list[tuple[_Row, _Row]] = []

    def _emit(self, kind: int, operand: int, columns: Columns, terms: int = 0) -> "_Row":
        assert self.current is not None
        self.rows.append(_Row(kind, operand, terms, self.current, columns))
        return self.rows[-1]

    def _with_table(self, kind: int, offset: int, columns: Columns, terms: int = 0) -> "_Row":
        """For the table at ``offset``, which is the host's latest."""
        assert self.host is not None
        row = self._emit(kind, offset, columns, terms)
        row.entries = self.host.table_size - offset
        return row

    def _end_chain(self) -> None:
        """Something else is about to use shared memory."""
        arrangements = [write.wires for write, _ in self._chain[:1]] + [read.wires for _, read in self._chain]
        for (write, read), (columns, waits) in zip(self._chain, exchanges.planned(arrangements), strict=True):
            write.operand, write.columns, read.columns = waits, columns, columns
        self._chain = []

    def _for_memory(self, columns: Columns, packed: bool, wanted: Iterable[int]) -> Arrangement:
        """An arrangement that suits a load or store, with ``wanted`` in registers as far as that allows."""
        local = self.step.local
        ascending = sorted(local, key=lambda wire: columns.get(wire) or 1 << 62)
        if packed:
            return tuple(dict.fromkeys(_fastest(columns, local, BLOCK_BITS) + ascending))
        # Four lane bits on the fastest labels make whole cache lines.
        fastest = _fastest(columns, local, BANK_BITS)
        registers = [wire for wire in dict.fromkeys([*wanted, *reversed(ascending)]) if wire not in fastest][
            :BLOCK_BITS
        ]
        return tuple(dict.fromkeys(registers + ascending))

    def _arrange(self, target: Arrangement) -> None:
        if self.current is None:
            self.current = target
            self._emit(ONES, 0, {})
        elif self.current != target:
            write, self.current = self._emit(EXCHANGE, 0, {}), target
            self._chain.append((write, self._emit(READ_BACK, 0, {})))

    def _load(self, load: Load, number: int, wanted: Iterable[int]) -> None:
        target = self._for_memory(load.columns, load.tensor.packed, wanted)
        parked = self._emit(MERGE, 0, {}) if self.current else None
        self.current = target
        self._emit(LOAD, number, load.columns)
        # In half precision, loading includes this.
        if load.tensor.packed and not self.step.half and any(pin.label in load.columns for pin in load.tensor.pins):
            assert not parked, "a symmetric network has no merges"
            self._emit(MIRROR, 0, {wire: column % (1 << BLOCK_BITS) for wire, column in load.columns.items()})
        if parked:
            self._chain.append((parked, self._emit(READ_BACK, 0, {})))

    def _stage(self, stage: Stage) -> None:
        assert self.current is not None
        assert self.host is not None
        registers, label_of = self.current[:BLOCK_BITS], {wire: label for label, wire in stage.wires.items()}
        others = [wire for wire in (*self.current[BLOCK_BITS:], *self.step.outer) if wire in label_of]
        line = [*others, *[None] * _LINE_WIRES][:_LINE_WIRES]
        order = [registers[0], *line, *registers[1:], *others[_LINE_WIRES:]]
        labels = [None if wire is None else label_of.get(wire) for wire in order]
        gates = {shear.wire: shear.nodes[0] for shear in stage.shears}
        offset = self.host.shears([gates.get(wire) for wire in registers])
        if stage.nodes:
            self.host.phases(stage, labels, 0)
        columns, groups = {wire: 1 << order.index(wire) for wire in others}, list[int]()
        for shear in stage.shears:
            if shear.group >= 0:
                slot = Slot(shear.group, True, groups.count(shear.group))
                columns[shear.targets[0].wire] = self.host.cost_tables.slot(slot)
                groups.append(shear.group)
        self._with_table(SHEARS + bool(stage.nodes) + 2 * bool(groups), offset, columns)

    def _apply(self, operation: Apply) -> None:
        if isinstance(operation, Stage):
            return self._stage(operation)
        assert self.current is not None
        assert self.host is not None
        if isinstance(operation, Phases):
            offset = self.host.diagonal_table(operation, (*self.current, *self.step.outer))
            self._end_chain()
            self._with_table(DIAGONAL, offset, {}, operation.terms)
            return
        if isinstance(operation, Measure):
            self._end_chain()
            self._emit(
                COSTS, self.host.cost_table(operation, (*self.current, *self.step.outer)), {}, len(operation.costs)
            )
            return
        # Lanes first, so that a warp reads neighbouring entries.
        registers = self.current[:BLOCK_BITS]
        order = (*self.current[BLOCK_BITS:TILE_BITS], *registers, *self.current[TILE_BITS:], *self.step.outer)
        label_of = {wire: label for label, wire in operation.wires.items()}
        wires = [wire for wire in order if wire in label_of]
        kind, targets = MULTIPLY, sorted(operation.targets, key=lambda target: (*registers, *order).index(target.wire))
        if operation.more and not self.step.half:
            kind = WIDE_GATE + sum(1 << registers.index(target.wire) for target in targets)
        elif len(targets) == 1:
            kind = (VARYING_GATE if label_of.keys() & set(registers) else GATE) + registers.index(operation.wire)
        matrix = [target.summed for target in targets] + [target.new for target in targets]
        offset = self.host.table(operation, matrix + [label_of[w] for w in wires], GATE_TABLE * len(targets))
        columns = {wire: 1 << place for place, wire in enumerate(wires, len(matrix))}
        row = self._with_table(kind, offset, columns)
        if operation.more and self.step.half:
            old = {target.wire: 1 << place for place, target in enumerate(targets)}
            bit, own = lanes.addressing(self.current, old | columns, {w: c << len(old) for w, c in old.items()})
            row.kind, row.columns = WIDE_GATE + bit, columns | dict(zip(self.current, own, strict=False))

    def _for_store(self, wanted: Iterable[int]) -> Arrangement:
        """Its warp bits are those that are there, if they will do."""
        final = self._for_memory(self.step.store_columns(), self.step.result.packed, wanted)
        warps = (self.current or final)[TILE_BITS:]
        if not set(warps).isdisjoint(final[: TILE_BITS if self.step.result.packed else BLOCK_BITS + BANK_BITS]):
            return final
        return (*(wire for wire in final if wire not in warps), *warps)

    def _for_round(self, rounds: Sequence[Round]) -> Arrangement:
        """For the first of the rounds that are left. Warp bits stay, or else go to the wires that are needed last."""
        (wires, operations), local = rounds[0], self.step.local
        final = self._for_store(wires)
        if len(rounds) == 1 and set(wires) <= set(final[:BLOCK_BITS]) and not self.step.result.summed:
            return final
        warps = (self.current or final)[TILE_BITS:]
        if not set(warps).isdisjoint(wires):
            uses = [*dict.fromkeys([*(wire for own, _ in rounds for wire in own), *final])]
            warps = tuple(uses[TILE_BITS:])
        # Wires that a table lacks make the cheapest lanes and, except in a stage, the cheapest registers.
        busy = {wire for op in operations if op.targets or isinstance(op, Stage) for wire in op.wires.values()}
        rest = sorted((wire for wire in local if wire not in warps and wire not in wires), key=busy.__contains__)
        spare = BLOCK_BITS - len(wires)
        if spare and any(isinstance(operation, Stage) for operation in operations):
            rest = rest[-spare:] + rest[:-spare]
        return (*wires, *rest, *warps)

    def _rounds(self, load: Load | None, operations: list[Apply]) -> list[Round]:
        if not has_shears(operations):
            return _rounds(operations) if operations else []
        step = self.step

        def free(columns: Columns, packed: bool) -> list[int]:
            fastest = _fastest(columns, step.local, BLOCK_BITS)
            return fastest if packed else [wire for wire in step.local if wire not in fastest]

        first = free(load.columns, load.tensor.packed) if load else step.local
        last = step.local if step.result.summed else free(step.columns, step.result.packed)
        # Wider tables, or more tries, would take the host longer than they save.
        bits = len(step.local) + len(step.outer)
        table_wires, tries = min(_MOST_TABLE_WIRES, bits - 20, bits // 2 - 6), 1 << min(5, max(0, bits - 26))
        return staged(step, operations, Room(BLOCK_BITS, max(_LINE_WIRES, table_wires), first, last, tries))

    def _in_registers(self, rounds: Sequence[Round]) -> None:
        for place, (wires, members) in enumerate(rounds):
            if self.current is None or not set(wires) <= set(self.current[:BLOCK_BITS]):
                self._arrange(self._for_round(rounds[place:]))
            for operation in members:
                self._apply(operation)

    def _on_lanes(self, operations: Sequence[Apply]) -> None:
        for place, operation in enumerate(operations):
            if self.current is None or not lanes.serves(self.current, operation):
                self._arrange(lanes.arrangement_for(operations[place:], self.current or self.step.local))
            self._apply(operation)

    def write(self) -> np.ndarray:
        runs: list[tuple[Load | None, list[Apply]]] = [(None, [])]
        for operation in self.step.operations:
            if isinstance(operation, Load):
                runs.append((operation, []))
            else:
                runs[-1][1].append(operation)
        for number, (load, operations) in enumerate(runs, -1):
            rounds = self._rounds(load, operations)
            if load:
                self._load(load, number, rounds[0][0] if rounds else ())
            if self.step.half and any(operation.more for operation in operations):
                self._on_lanes([operation for _, members in rounds for operation in members])
            else:
                self._in_registers(rounds)
        assert self.current is not None
        final = self._for_store(self.current[:BLOCK_BITS])
        # Warp bits may be in any order and, for a dense result, so may the upper lane bit and the registers.
        fixed = slice(0, TILE_BITS) if self.step.result.packed else slice(BLOCK_BITS, BLOCK_BITS + BANK_BITS)
        if self.current[fixed] != final[fixed] and not self.step.result.summed:
            self._arrange(final)
        # After an exchange, a warp's stage for its encoding is what only that warp has read.
        crowded = not self._chain and any(row.kind == DIAGONAL for row in self.rows)
        self._end_chain()
        self._emit(STORE, crowded, self.step.store_columns())

        columns = np.zeros((len(self.rows), TILE_BITS + 32), np.uint64)
        wires_of = [(*row.wires, *self.step.outer) for row in self.rows]
        columns[:, : len(wires_of[0])] = [
            [row.columns.get(wire, 0) for wire in wires] for row, wires in zip(self.rows, wires_of, strict=True)
        ]
        heads = np.array([(row.kind, row.terms, row.operand, row.entries) for row in self.rows], np.uint32)
        # An exchange is one instruction, with the columns for reading above those for writing.
        reads = np.flatnonzero(heads[:, 0] == EXCHANGE) + 1
        columns[reads - 1] |= columns[reads] << np.uint64(16)
        heads, columns = np.delete(heads, reads, axis=0), np.delete(columns, reads, axis=0)
        own = np.bitwise_xor.reduce(columns[:, None, BLOCK_BITS:TILE_BITS] * _LANE_BITS.astype(np.uint64), axis=2)
        parts = (columns[:, :BLOCK_BITS], own, columns[:, TILE_BITS:])
        halves = [(part >> np.uint64(shift)).astype(np.uint32) for part in parts for shift in (0, 32)]
        return np.concatenate([heads, *halves], axis=1)


def write_program(step: Pass, host: HostProgram | None) -> tuple[np.ndarray, Labels]:
    """A row for each instruction, and the local wires as they lie at the end. Its tables are added to ``host``."""
    writer = _Writer(step, host)
    return writer.write(), writer.current or ()
