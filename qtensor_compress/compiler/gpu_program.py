"""Writes a pass as instructions for ``cuda/pass.cuh``.

An *arrangement* lists the local wires as the kernel holds them: four register bits, five lane bits, then warp bits.
Gates act on register bits, so the gates of a pass are taken in *rounds* of at most four wires, with an exchange
through shared memory between rounds.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from ..codec.format import BLOCK_BITS, TILE_BITS
from ..network.network import Labels
from .host_program import GATE as GATE_TABLE
from .host_program import HostProgram
from .steps import Apply, Columns, Load, Pass, Phases, Undo

ONES, LOAD, MIRROR, STORE, MULTIPLY, EXCHANGE, MERGE, READ_BACK, GATE = range(9)
VARYING_GATE = GATE + 4
UNDO = 16  # added to the kind of a multiplication or a gate
WIDE_GATE = 32  # plus the mask of its register bits
DIAGONAL = 48
_LANE_BITS = np.arange(32)[:, None] >> np.arange(5) & 1
_BANK_BITS = 4  # half a warp of 8-byte accesses covers the banks

Arrangement = tuple[int, ...]


def _fastest(columns: Columns, local: Sequence[int], count: int) -> list[int]:
    wire_at = {columns.get(wire, 0): wire for wire in local}
    return [wire_at[1 << place] for place in range(count) if 1 << place in wire_at]


def _rounds(operations: Sequence[Apply]) -> list[tuple[list[int], list[Apply]]]:
    """Grouped from the end, so that the last round is full and holds the wires that the layout expects."""
    rounds: list[tuple[list[int], list[Apply]]] = [([], [])]
    for operation in reversed(operations):
        wires = [target.wire for target in operation.targets]
        if len({*wires, *rounds[-1][0]}) > BLOCK_BITS:
            rounds.append(([], []))
        rounds[-1][0].extend([wire for wire in wires if wire not in rounds[-1][0]])
        rounds[-1][1].append(operation)
    return [(wires, members[::-1]) for wires, members in reversed(rounds)]


class _Writer:
    def __init__(self, step: Pass, host: HostProgram | None) -> None:
        self.step, self.host = step, host
        self.heads: list[tuple[int, int, int, int]] = []
        self.columns: list[list[int]] = []
        self.current: Arrangement | None = None

    def _emit(self, kind: int, operand: int, columns: Columns, slot: int = 0) -> None:
        assert self.current is not None
        self.heads.append((kind, operand, slot, 0))
        row = [columns.get(wire, 0) for wire in (*self.current, *self.step.outer)]
        self.columns.append(row + [0] * (TILE_BITS + 32 - len(row)))

    def _for_memory(self, columns: Columns, packed: bool, wanted: Iterable[int]) -> Arrangement:
        """An arrangement that suits a load or store, with ``wanted`` in registers as far as that allows."""
        local = self.step.local
        ascending = sorted(local, key=lambda wire: columns.get(wire) or 1 << 62)
        if packed:
            return tuple(dict.fromkeys(_fastest(columns, local, BLOCK_BITS) + ascending))
        # Four lane bits on the fastest labels make whole cache lines.
        lanes = _fastest(columns, local, _BANK_BITS)
        registers = [wire for wire in dict.fromkeys([*wanted, *reversed(ascending)]) if wire not in lanes][:BLOCK_BITS]
        return tuple(dict.fromkeys(registers + ascending))

    def _put(self, kind: int, target: Arrangement) -> Columns:
        """Writes the chunk to shared memory, swizzled so that neither side meets a bank conflict."""
        assert self.current is not None
        order = self.current[BLOCK_BITS:] + self.current[:BLOCK_BITS]
        columns = {wire: 8 << place for place, wire in enumerate(order)}
        writing, reading = order[:_BANK_BITS], target[BLOCK_BITS : BLOCK_BITS + _BANK_BITS]
        unused = [wire for wire in writing if wire not in reading]
        for wire in reading:
            if wire not in writing:
                columns[wire] ^= columns[unused.pop()]
        self._emit(kind, 0, columns)
        return columns

    def _arrange(self, target: Arrangement) -> None:
        if self.current != target:
            kind, columns = (READ_BACK, self._put(EXCHANGE, target)) if self.current else (ONES, {})
            self.current = target
            self._emit(kind, 0, columns)

    def _load(self, load: Load, number: int, wanted: Iterable[int]) -> None:
        target = self._for_memory(load.columns, load.tensor.packed, wanted)
        parked = self._put(MERGE, target) if self.current else None
        self.current = target
        self._emit(LOAD, number, load.columns)
        if load.tensor.packed and any(pin.label in load.columns for pin in load.tensor.pins):
            assert not parked, "a symmetric network has no merges"
            self._emit(MIRROR, 0, {wire: column % (1 << BLOCK_BITS) for wire, column in load.columns.items()})
        if parked:
            self._emit(READ_BACK, 0, parked)

    def _apply(self, operation: Apply) -> None:
        assert self.current is not None
        assert self.host is not None
        if isinstance(operation, Phases):
            offset = self.host.diagonal_table(operation, (*self.current, *self.step.outer))
            self._emit(DIAGONAL, offset, {}, operation.terms)
            return
        # Lanes first, so that a warp reads neighbouring entries.
        registers = self.current[:BLOCK_BITS]
        order = (*self.current[BLOCK_BITS:TILE_BITS], *registers, *self.current[TILE_BITS:], *self.step.outer)
        label_of = {wire: label for label, wire in operation.wires.items()}
        wires = [wire for wire in order if wire in label_of]
        kind, targets = MULTIPLY, sorted(operation.targets, key=lambda target: registers.index(target.wire))
        if operation.more:
            kind = WIDE_GATE + sum(1 << registers.index(target.wire) for target in targets)
        elif operation.wire is not None:
            kind = (VARYING_GATE if label_of.keys() & set(registers) else GATE) + registers.index(operation.wire)
        if isinstance(operation, Undo):
            self._emit(UNDO + kind, *self.host.undo_table(operation, (), wires), operation.slot)
            return
        matrix = [target.summed for target in targets] + [target.new for target in targets]
        offset = self.host.table(operation, matrix + [label_of[w] for w in wires], GATE_TABLE * len(targets))
        self._emit(kind, offset, {wire: 1 << place for place, wire in enumerate(wires, len(matrix))})

    def _for_store(self, wanted: Iterable[int]) -> Arrangement:
        return self._for_memory(self.step.store_columns(), self.step.result.packed, wanted)

    def _round(self, wires: list[int], operations: list[Apply]) -> None:
        if self.current is None or not set(wires) <= set(self.current[:BLOCK_BITS]):
            final = self._for_store(wires)
            if not set(wires) <= set(final[:BLOCK_BITS]):
                # Wires that no table depends on make the cheapest registers and lanes.
                busy = {wire for op in operations if not isinstance(op, Phases) for wire in op.wires.values()}
                final = tuple(dict.fromkeys(wires + sorted(self.step.local, key=busy.__contains__)))
            self._arrange(final)
        for operation in operations:
            self._apply(operation)

    def write(self) -> np.ndarray:
        runs: list[tuple[Load | None, list[Apply]]] = [(None, [])]
        for operation in self.step.operations:
            if isinstance(operation, Load):
                runs.append((operation, []))
            else:
                runs[-1][1].append(operation)
        for number, (load, operations) in enumerate(runs, -1):
            rounds = _rounds(operations) if operations else []
            if load:
                self._load(load, number, rounds[0][0] if rounds else ())
            for wires, members in rounds:
                self._round(wires, members)
        assert self.current is not None
        final = self._for_store(self.current[:BLOCK_BITS])
        # Warp bits may be in any order and, for a dense result, so may the upper lane bit and the registers.
        fixed = slice(0, TILE_BITS) if self.step.result.packed else slice(BLOCK_BITS, BLOCK_BITS + _BANK_BITS)
        if self.current[fixed] != final[fixed] and not self.step.result.summed:
            self._arrange(final)
        self._emit(STORE, any(head[0] in (READ_BACK, DIAGONAL) for head in self.heads), self.step.store_columns())

        columns = np.array(self.columns, np.uint64)
        lanes = np.bitwise_xor.reduce(columns[:, None, BLOCK_BITS:TILE_BITS] * _LANE_BITS.astype(np.uint64), axis=2)
        parts = (columns[:, :BLOCK_BITS], lanes, columns[:, TILE_BITS:])
        halves = [(part >> np.uint64(shift)).astype(np.uint32) for part in parts for shift in (0, 32)]
        return np.concatenate([np.array(self.heads, np.uint32), *halves], axis=1)


def write_program(step: Pass, host: HostProgram | None) -> tuple[np.ndarray, Labels]:
    """A row for each instruction, and the local wires as they lie at the end. Its tables are added to ``host``."""
    writer = _Writer(step, host)
    return writer.write(), writer.current or ()
