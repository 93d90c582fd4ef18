"""The cost model: the time and memory that a schedule will take."""

import dataclasses
import math
from collections.abc import Collection, Mapping

import numpy as np

from ...codec.format import TILE, TILE_BITS, tile_count, worst_case_words
from ...compiler.machine import (
    BLOCK_PRICE,
    CODED_SHARE,
    DIAGONAL_PRICE,
    GATE_PRICES,
    HALF_SHARE,
    LANE_GATE_PRICE,
    SHEAR_PRICE,
    TERM_PRICE,
    TWIN_PRICE,
    Machine,
)
from ...compiler.schedule import Schedule
from ...compiler.sharding import Trades, sharding
from ...compiler.shears import can_shear
from ...compiler.steps import Apply, Held, Pass, Phases, Product, Step, Stored, Upload, last_waves
from ...network.network import Network
from ...storage.paging import SLABS, Paging
from ..given import Given
from .pairs import CALL_SECONDS, HOST_ELEMENT_SECONDS, HOST_STEP_SECONDS
from .sizes import bits_per_part

SAMPLED_SHARE = 32
#: The arena gives back its empty slabs after a step that leaves more than this share of its pages free.
SPARE_SHARE = 0.75
_SUMS_PRICE = 2  # in gates: the transform of a chunk
#: In a coded run a wave is lent this many typical segments, and not its worst case. That lets a GPU queue two.
_LOAN_SEGMENTS = 3.6


@dataclasses.dataclass(frozen=True)
class Forecast:
    """For one slice."""

    seconds: float
    peak_bytes: int
    #: The least that the device needs if everything else is spilled.
    working_bytes: int
    #: The most that lies outside the arena, and so cannot be spilled.
    outside_bytes: int
    paging: Paging
    #: The passes that reorder a result count as its last steps.
    step_seconds: tuple[float, ...]
    step_bytes: tuple[int, ...]  # the most that is live during each step
    #: By a result's number, the pages that each wave is lent at first, if those are fewer than its worst case.
    loans: Mapping[int, int]
    #: What all ranks send. ``seconds`` are those of all too, with their waiting. The bytes above are each one's.
    step_exchanged_bytes: tuple[int, ...]


def _access_seconds(tensor: Stored, machine: Machine, packed_seconds: float, coded: Collection[int]) -> float:
    if not tensor.packed:
        return machine.dense_seconds / (1 + tensor.half)
    return packed_seconds * (CODED_SHARE if tensor.bits in coded else 1)


def _gates(step: Pass, machine: Machine, network: Network) -> float:
    applied = [op for op in step.operations if isinstance(op, Apply)]
    shears = sum(op.wire is not None and can_shear(op, network) for op in applied) if machine.gate_wires > 1 else 0
    gates = sum(GATE_PRICES[len(op.targets)] for op in applied) + (SHEAR_PRICE - GATE_PRICES[1]) * shears
    terms = [op.terms for op in step.operations if isinstance(op, Phases)]
    gates += (DIAGONAL_PRICE - GATE_PRICES[0]) * len(terms) + TERM_PRICE * sum(terms) / 2 ** len(step.local)
    if shears and machine.kind == "gpu":
        gates += BLOCK_PRICE * (step.result.packed + sum(load.tensor.packed for load in step.loads))
    if step.half:
        wide = [GATE_PRICES[len(op.targets)] for op in applied if op.more]
        return HALF_SHARE * (gates - sum(wide)) + LANE_GATE_PRICE * len(wide) + TWIN_PRICE
    return gates + len(step.loads[1:])


def _step_seconds(step: Step, machine: Machine, network: Network, sampled: bool, coded: Collection[int]) -> float:
    if isinstance(step, Held):
        return 0.0
    result = step.result
    each = (
        _SUMS_PRICE * machine.gate_seconds
        if result.summed
        else _access_seconds(result, machine, machine.encode_seconds, coded)
    )
    seconds = each * 2**result.bits
    launches = result.segments + 1
    if isinstance(step, Pass):
        launches += step.half
        gates = _gates(step, machine, network)
        elements = 2 ** (len(step.local) + len(step.outer))
        seconds += elements * sum(
            _access_seconds(load.tensor, machine, machine.decode_seconds, coded) for load in step.loads
        )
        arithmetic = elements * gates * machine.gate_seconds
        # A GPU does arithmetic while it waits for dense data.
        hidden = min(seconds, arithmetic) / 2 if machine.kind == "gpu" and not result.packed else 0
        seconds += arithmetic - hidden
        seconds *= max(1, min(machine.workers, 128) / 2 ** len(step.outer))
    elif isinstance(step, Upload):
        seconds += 2**result.bits * (1e-8 + 8 * machine.link_seconds)
    else:
        pieces = result.segments << len(step.accumulated)
        side = 2 ** (len(step.batch) + len(step.summed))
        moved = side * (2 ** len(step.rows) + 2 ** len(step.columns)) + 2**result.segment_bits
        products = side * 2 ** (len(step.rows) + len(step.columns))
        seconds += pieces * (4 * moved * machine.dense_seconds + products * machine.product_seconds)
        launches += 2 * pieces
    if result.packed and sampled:
        seconds, launches = seconds * (1 + 1 / SAMPLED_SHARE), launches + 1
    return seconds + launches * machine.wave_seconds


def piece_bits(schedule: Schedule) -> int:
    """A result leaves the device in pieces of this size."""
    return min(len(schedule.tree.network.output), max(TILE_BITS, schedule.segment_bits - 2))


class _Sizes:
    def __init__(self, paging: Paging, part_bits: Mapping[int, float]) -> None:
        self.paging, self.part_bits = paging, part_bits

    def segment(self, tensor: Stored) -> float:
        """Paged bytes of one segment."""
        if tensor.summed or not self.paging.is_paged(tensor.bits):
            return 0
        if not tensor.packed:
            return 8 << tensor.segment_bits - tensor.half
        page, bits = self.paging.page_bytes, self.part_bits[tensor.bits]
        return 2**tensor.segment_bits * bits / 4 * (1 + 128 * bits / page) + page / 2

    def lent(self, tensor: Stored) -> int:
        return self._pitch(tensor) * self.paging.page_bytes if self.segment(tensor) else 0

    def loan(self, tensor: Stored) -> int:
        return min(self._pitch(tensor), math.ceil(_LOAN_SEGMENTS * self.segment(tensor) / self.paging.page_bytes))

    def _pitch(self, tensor: Stored) -> int:
        return self.paging.pitch(tensor.segment_bits, tensor.packed, tensor.half)

    def own(self, tensor: Stored) -> float:
        """Bytes outside the arena: a small tensor, or a page table."""
        if tensor.summed:
            return 0
        if self.segment(tensor):
            return 512 + 8 * tensor.segments * self._pitch(tensor)
        if tensor.packed:
            return 512 + tile_count(1 << tensor.bits) * TILE * self.part_bits[tensor.bits] / 4
        return 512 + (8 << tensor.bits - tensor.half)

    def scratch(self, step: Step) -> float:
        result = step.result
        draft = 4 * worst_case_words(1 << result.bits) + 512 if result.packed and not self.segment(result) else 0
        if isinstance(step, Product):
            side = 2 ** (len(step.batch) + len(step.summed))
            operands = side * (2 ** len(step.rows) + 2 ** len(step.columns))
            return draft + 8 * (operands + 2**result.segment_bits * (2 if step.accumulated else 1)) + 2048
        return draft + (8 << result.segment_bits if isinstance(step, Upload) else 0)


class _SizesWithGiven(_Sizes):
    """The given tensor's size is known. If it is borrowed, it lies outside the run's own memory."""

    def __init__(self, given: Given, part_bits: Mapping[int, float]) -> None:
        super().__init__(given.paging, part_bits)
        self.given = given

    def segment(self, tensor: Stored) -> float:
        given = self.given
        return (
            given.consumed * given.paged_bytes / tensor.segments if tensor == given.stored else super().segment(tensor)
        )

    def lent(self, tensor: Stored) -> int:
        return 0 if tensor == self.given.stored else super().lent(tensor)

    def own(self, tensor: Stored) -> float:
        return self.given.consumed * self.given.own_bytes if tensor == self.given.stored else super().own(tensor)

    def scratch(self, step: Step) -> float:
        return 0 if isinstance(step, Held) else super().scratch(step)


def held_bytes(tensor: Stored, segments: int, paging: Paging, part_bits: Mapping[int, float]) -> int:
    """What so many segments of one tensor more can add to a peak."""
    sizes = _Sizes(paging, part_bits)
    slabs = math.ceil(sizes.segment(tensor) * segments / paging.slab_bytes)
    return slabs * paging.slab_bytes + int(sizes.own(tensor))


def _most_reserved(uses: list[tuple[float, float, float]], paging: Paging) -> int:
    """The arena keeps its slabs until most pages are free. Then each page in use may still hold on to one."""
    slabs, peak = 0, 0.0
    for fullest, left, outside in uses:
        slabs = max(slabs, math.ceil(fullest / paging.slab_bytes))
        peak = max(peak, slabs * paging.slab_bytes + outside)
        if left < (1 - SPARE_SHARE) * slabs * paging.slab_bytes:
            slabs = min(slabs, math.ceil(left / paging.page_bytes))
    # The next slice starts with what this one leaves.
    return int(max(peak, slabs * paging.slab_bytes + max((outside for _, _, outside in uses), default=0)))


def _waiting_seconds(trades: Trades, segment_bytes: float, work_seconds: float, machine: Machine) -> float:
    """Of each rank. A GPU's wave hides the trade beside it. A CPU may well be doing the copying itself."""
    each = segment_bytes * machine.link_seconds
    hidden = min(each, work_seconds / len(trades.held)) * (machine.kind == "gpu")
    return each * len(trades.deadlines) - hidden * trades.overlapped


def forecast(
    schedule: Schedule,
    machine: Machine,
    part_bits: Mapping[int, float],
    program_bytes: int,
    given: Given | None = None,
    coded: Collection[int] = (),
    ranks: int = 1,
    likely_bits: Mapping[int, float] | None = None,
) -> Forecast:
    """``coded`` has the bits of the tensors that are entropy-coded. What ``ranks`` send takes the ``likely_bits``."""
    tree = schedule.tree
    host = sum(HOST_STEP_SECONDS + HOST_ELEMENT_SECONDS * 2 ** tree.work_bits[node] for node in schedule.host)
    if schedule.reordering:
        # A result that was not rounded is stored raw.
        part_bits = {len(tree.network.output): bits_per_part(0), **part_bits}
    paging = Paging.choose(schedule.segment_bits, coded=bool(coded))
    sizes = _SizesWithGiven(given, part_bits) if given else _Sizes(paging, part_bits)
    # A wave that does not fit its loan runs again, which the work on a piece, or one that measures, cannot.
    passes = (step for step in schedule.steps if isinstance(step, Pass) and coded and not tree.network.groups)
    loans = {step.result.number: sizes.loan(step.result) for step in passes if step.result.packed}
    paged = own = working = 0.0
    shared, sent, exchanged = sharding(schedule.steps, ranks), _Sizes(paging, likely_bits or part_bits), list[int]()
    # For each step: the pages at its fullest and at its end, and what it holds outside the arena.
    uses: list[tuple[float, float, float]] = []
    for step in (*schedule.steps, *schedule.reordering):
        result, reads, read_bytes = step.result, step.reads, 0.0
        lent = loans[result.number] * paging.page_bytes if result.number in loans else sizes.lent(result)
        trades, own_waves = shared.trades.get(result.number), shared.waves.get(result.number, [slice(None)])[0]
        waves = result.segments // (ranks if result.number in shared.waves else 1)
        during = paged + lent + sizes.segment(result) * np.arange(waves)
        for tensor, read in reads:
            segment, count = sizes.segment(tensor), tensor.segments // (ranks if tensor.number in shared.waves else 1)
            if trades and trades.tensor.number == tensor.number:
                # Before a wave is lent its pages, a trade may hold one more segment.
                during += segment * (trades.held - count) + max(0, segment - lent)
            else:
                gone = np.bincount(last_waves(tensor, read[own_waves]) + 1, minlength=waves + 1)[:-1]
                during -= segment * (np.cumsum(gone) - gone[0])
            read_bytes += segment * count
        exchanged.append(int(sent.segment(trades.tensor) * trades.sent) if trades else 0)
        own += sizes.own(result)
        moving = sum((read.shape[1] + 2 * bool(trades)) * sizes.segment(tensor) for tensor, read in reads)
        working = max(working, 2 * lent + moving)
        paged += sizes.segment(result) * waves - read_bytes
        uses.append((float(during.max()), paged, own + sizes.scratch(step)))
        own -= sum(sizes.own(tensor) for tensor, _ in reads)
    step_bytes = [int(fullest + outside) for fullest, _, outside in uses]
    fixed = program_bytes
    if schedule.steps:
        piece = 0 if schedule.steps[-1].result.summed else 8 << piece_bits(schedule)
        uses.append((paged, paged, own + piece + 8192))
        fixed += machine.fixed_bytes
    if schedule.reordering and machine.kind == "cpu":
        # A segment is copied twice on its way out. Its pages go in between, but for one slab; a small tensor stays.
        leaving = sizes.segment(result) + 2 * sizes.paging.page_bytes if paged else 2 * own
        uses.append((paged * (1 + 1 / SLABS), paged, own + leaving))
    paging = Paging.choose(schedule.segment_bits, max((fullest for fullest, _, _ in uses), default=0), bool(coded))
    paging = given.paging if given else paging
    peak = fixed + _most_reserved(uses, paging)
    most_outside = int(max((outside for _, _, outside in uses), default=0))
    step_seconds = tuple(
        _step_seconds(step, machine, tree.network, not tree.network.state, coded) for step in schedule.steps
    )
    step_seconds += tuple(_step_seconds(step, machine, tree.network, False, ()) for step in schedule.reordering)
    seconds = CALL_SECONDS + host + sum(step_seconds) + (4 * machine.wave_seconds if schedule.steps else 0)
    for step, own_seconds in zip(schedule.steps, step_seconds, strict=False) if ranks > 1 else ():
        work = own_seconds * (1 if step.result.number in shared.waves else ranks)
        seconds += work - own_seconds
        if trades := shared.trades.get(step.result.number):
            seconds += ranks * _waiting_seconds(trades, sent.segment(trades.tensor), work / ranks, machine)
    least = min(peak, fixed + most_outside + int(working) + paging.slab_bytes)
    return Forecast(
        seconds, peak, least, fixed + most_outside, paging, step_seconds, tuple(step_bytes), loans, tuple(exchanged)
    )
