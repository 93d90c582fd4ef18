"""A schedule in the form that kernels read."""

import dataclasses
import functools
from collections.abc import Collection, Mapping

import numpy as np

from ..codec.format import BLOCK_BITS, TILE_BITS
from ..devices.base import Kernel
from ..kernels.instructions import HALF_TABLES, Routine
from ..network.network import Labels, Network
from . import cpu_program, gpu_program
from .cost_tables import Slot
from .halves import COPIES
from .host_program import Batch, HostProgram
from .machine import Machine
from .measuring import WayBack
from .schedule import Schedule
from .shears import Shearing
from .steps import OUTSIDE_BIT, Apply, Load, Pass, Phases, Product, Step, Stored

_WRITERS = {"cpu": cpu_program.write_program, "gpu": gpu_program.write_program}


@dataclasses.dataclass(frozen=True, eq=False)
class Code:
    """A pass and its instructions. Its tables are among the ``slots`` of one of the host's batches."""

    step: Pass
    words: np.ndarray
    #: The wires in the order in which the kernel numbers its values at the end, fastest first.
    held: Labels
    batch: int = 0
    slots: range = range(0)
    #: Of a pass that measures, what each of its sums is of.
    sums: tuple[Slot, ...] = ()
    projections: int = 0
    #: Where its tables lie among its batch's.
    tables: range = range(0)

    @functools.cached_property
    def routine(self) -> Routine:
        step = self.step
        # Each wire that the result lacks holds every value twice, unless it is projected away.
        copies = 2 ** (len(step.local) + len(step.outer) - len(step.columns) - self.projections)
        wide = any(operation.more for operation in step.operations if isinstance(operation, Apply))
        diagonal = any(isinstance(operation, Phases) for operation in step.operations)
        half_tables = self.tables if step.half else None
        return Routine(self.words, len(step.local), len(self.sums), wide, copies, diagonal, half_tables)


@dataclasses.dataclass(frozen=True, eq=False)
class Extraction:
    """Copies the piece of a tensor in which the ``fixed`` labels have given values, dense and in a given order."""

    code: Code
    fixed: Labels
    load_columns: Labels
    store_columns: Labels

    def origins(self, values: Mapping[int, int]) -> tuple[int, int]:
        load = store = 0
        for label, load_column, store_column in zip(self.fixed, self.load_columns, self.store_columns, strict=True):
            load ^= load_column * values[label]
            store ^= store_column * values[label]
        return load, store


def _code(step: Pass, machine: Machine, host: HostProgram | None = None) -> Code:
    words, local = _WRITERS[machine.kind](step, host)
    return Code(step, words, (*local, *step.outer))


def _copy(source: Stored, result: Stored, wires: list[int], machine: Machine) -> Code:
    """A pass over ``wires`` that only loads and stores. The fastest labels of both sides are local."""
    fastest = (*source.labels[: machine.run_bits], *result.labels[: TILE_BITS if result.packed else machine.run_bits])
    wires = [wire for wire in dict.fromkeys([*fastest, *wires]) if wire in wires]
    local = wires[: machine.chunk_bits] + list(range(-1, len(wires) - TILE_BITS - 1, -1))
    columns = {label: column for label, column in result.columns().items() if label in wires}
    step = Pass(tuple(local), tuple(wires[machine.chunk_bits :]), (Load(source, source.columns()),), result, columns)
    return _code(step, machine)


@functools.lru_cache(maxsize=2048)
def extraction(source: Stored, labels: Labels, machine: Machine) -> Extraction:
    columns = source.columns()
    fixed = tuple(label for label in columns if label not in labels)
    # A block is decoded whole, so its fixed labels are swept too, and the store drops the wrong values.
    wires = [label for label in columns if label in labels or label in source.labels[:BLOCK_BITS]]
    code = _copy(source, Stored(-1, labels, len(labels)), wires, machine)
    dropped = {wire: 1 << OUTSIDE_BIT + place for place, wire in enumerate(code.step.local)}
    loads = tuple(0 if label in dropped else columns[label] for label in fixed)
    return Extraction(code, fixed, loads, tuple(dropped.get(label, 0) for label in fixed))


@functools.lru_cache(maxsize=64)
def summation(source: Stored, machine: Machine) -> Code:
    """A pass that only loads and sums."""
    return _copy(source, dataclasses.replace(source, packed=False, summed=True), list(source.labels), machine)


def _intake(result: Stored, machine: Machine) -> Code:
    """Stores one segment of ``result`` from a dense piece."""
    labels = result.labels[: result.segment_bits]
    return _copy(Stored(-1, labels, len(labels)), result, list(labels), machine)


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    #: If the host computes the root, that is the last slot of the only batch.
    batches: tuple[Batch, ...]
    #: For each step, the pass that writes its result; and for each product, the two that fetch its operands.
    codes: tuple[Code, ...]
    operands: Mapping[int, tuple[Extraction, Extraction]]
    reordering: tuple[Code, ...]

    @functools.cached_property
    def workspace_size(self) -> int:
        return max(batch.workspace_size for batch in self.batches)

    @functools.cached_property
    def table_size(self) -> int:
        return max(batch.table_size for batch in self.batches)

    def kernels(self, coded: Collection[int]) -> frozenset[Kernel]:
        """Those that write the steps' results on a GPU, if tensors of these bits are entropy-coded."""

        def is_coded(tensor: Stored) -> bool:
            return tensor.packed and tensor.bits in coded

        def kernel(code: Code) -> Kernel:
            own, reads_coded = code.step.result, any(is_coded(load.tensor) for load in code.step.loads)
            return code.routine.kernel(own.summed, own.packed, own.half, reads_coded, is_coded(own))

        passes = frozenset(map(kernel, self.codes))
        return passes | {HALF_TABLES} if any(code.step.half for code in self.codes) else passes

    @functools.cached_property
    def half_table_size(self) -> int:
        """The most of one pass in half precision."""
        return max((len(code.tables) for code in self.codes if code.step.half), default=0)

    @property
    def device_bytes(self) -> int:
        """The most that one step uploads as instructions, the largest batch of tables, and their rounded copies."""
        pieces = [sum(piece.code.words.nbytes for piece in self.operands.get(n, ())) for n in range(len(self.codes))]
        steps = [code.words.nbytes + piece for code, piece in zip(self.codes, pieces, strict=True)]
        tables = self.table_size + COPIES * self.half_table_size
        return 8 * tables + max([*steps, *(code.words.nbytes for code in self.reordering)], default=0)


def _goes_on(step: Pass, following: Step) -> bool:
    first = following.operations[0] if isinstance(following, Pass) else None
    return isinstance(first, Load) and first.tensor == step.result


def lower(network: Network, schedule: Schedule, machine: Machine, ends: Collection[int]) -> Program:
    """``ends`` are the steps that end a leg."""
    shearing = Shearing(network) if network.forms and machine.gate_wires > 1 else None
    if back := WayBack(network, schedule.steps) if network.groups else None:
        network = back.network
    host, batches = HostProgram(network, schedule.tree), list[Batch]()
    codes, operands = [], {}
    if not schedule.steps:
        host.operand(schedule.tree.root)
    for number, step in enumerate(schedule.steps):
        if isinstance(step, Pass):
            if 8 * host.table_size >= machine.batch_bytes:
                batches.append(host.batch())
                host = HostProgram(network, schedule.tree)
            first, table, sums, projections = host.slots, host.table_size, tuple[Slot, ...](), 0
            if back and step in back:
                step, projections = back.measured(step)
                code, sums = _code(step, machine, host), host.cost_tables.end_pass()
            else:
                settle = number in ends or not _goes_on(step, schedule.steps[number + 1])
                code = _code(shearing(step, settle) if shearing else step, machine, host)
            facts = (len(batches), range(first, host.slots), sums, projections, range(table, host.table_size))
            codes.append(Code(step, code.words, code.held, *facts))
        else:
            codes.append(dataclasses.replace(_intake(step.result, machine), batch=len(batches)))
        if isinstance(step, Product):
            left = extraction(step.left, step.summed + step.rows + step.batch, machine)
            operands[number] = (left, extraction(step.right, step.columns + step.summed + step.batch, machine))
    moves = (_code(step, machine) for step in schedule.reordering)
    return Program((*batches, host.batch()), tuple(codes), operands, tuple(moves))
