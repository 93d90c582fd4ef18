"""Runs a round trip, and takes its readings. ``adjoint.py`` explains the method, and ``readings.py`` the rows."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..codec.views import scrambled
from ..compiler.machine import Machine
from ..compiler.steps import Undo
from ..kernels.launcher import measuring_bytes
from ..planning.choice import LOSSY_MARGIN
from ..planning.contraction import Contraction
from ..planning.cost.forecast import held_bytes
from ..planning.cost.legs import legs
from ..planning.demand import Demand
from ..runtime import parities
from ..runtime.engine import Engine
from ..runtime.host.inputs import Inputs
from ..runtime.host.small import HostRun
from ..runtime.host.undo_tables import Undoing
from ..runtime.norms import Noise
from ..storage.store import Tensor
from .readings import COLUMNS, COST, MIXER, NOISE, SIGNS
from .round_trip import RoundTrip
from .variances import Term


def demand(trip: RoundTrip, machine: Machine, noise: float) -> Demand:
    """For a run of each sign, which makes its own ψ. Even rounding has half the noise that an ``error`` stands for."""
    scratch = parities.scratch_bytes(machine.kind, machine.workers, len(trip.observable) + 1)
    scratch += measuring_bytes(machine.workers, trip.stages) + 512
    return Demand(trip.network, math.sqrt(2 * noise), trip.order, len(SIGNS), keep=True, scratch_bytes=scratch)


def bytes_to_keep(contraction: Contraction, room_bytes: int) -> int | None:
    """What it adds to the peak to keep ψ for the second sign, or ``None`` if there is no room for that."""
    final = contraction.schedule.steps[legs(contraction)[0]][-1].result
    more = held_bytes(final, contraction.forecast.paging, contraction.part_bits)
    margin = LOSSY_MARGIN if contraction.lossy else 1
    return more if margin * (contraction.forecast.peak_bytes + more) <= room_bytes else None


def _kept(noise: Sequence[Noise]) -> float:
    """The share of a state's squared norm that is not noise."""
    return math.prod(1 - made for made, _, _ in noise)


def _totals(noise: Sequence[Noise]) -> np.ndarray:
    return np.sum([(made, even, even / size) for made, even, size in noise] or [(0, 0, 0)], axis=0)


def _row(tensor: Tensor, noise: Sequence[Noise], cost: float = 0.0) -> list[float]:
    # The norm is summed before the last rounding.
    mean_square = math.ldexp(tensor.squared_norm, 2 * tensor.exponent - tensor.bits)
    return [mean_square * _kept(noise[: len(noise) - tensor.packed]), cost, 0.0, *_totals(noise)]


def _cost(engine: Engine, tensor: Tensor, leg: slice, terms: Sequence[Term], noise: Sequence[Noise]) -> float:
    norm, *sums = parities.parities(engine, tensor, [(), *(labels for _, labels in terms)], leg.stop - 1)
    return np.dot([coefficient for coefficient, _ in terms], sums) / (norm * _kept(noise))


def _way_back(engine: Engine, trip: RoundTrip, leg: slice, noise: Sequence[Noise]) -> np.ndarray:
    """The rows after the turn, from the sums of the passes just run. ``noise`` is that of the whole trip."""
    codes = engine.contraction.program.codes[leg]
    # A stage measures the cost of the row before its own. The first one's cost and the last one's flips are spare.
    rows, gates = np.zeros((trip.layers + 2, COLUMNS)), np.zeros(trip.layers + 2)
    roundings, left = len(noise) - len(engine.noise), 1.0
    for code, sums in zip(codes, engine.launcher.measured, strict=True):
        first, before, whole = code.stages.start, noise[:roundings], 1.0
        if code.projections:
            sums, whole = sums[:-1], sums[-1, 0]
        rows[first : first + len(sums), COST] += sums[:, 0] / whole * trip.unit * left / _kept(before)
        rows[first + 1 : first + len(sums) + 1, MIXER] += sums[:, 1] / whole * 2 * left / _kept(before)
        # A row gets the noise that its phases and mixers met, on average.
        for stage in (op.stage for op in code.step.operations if isinstance(op, Undo) and op.wire is not None):
            rows[stage : stage + 2, NOISE] += _totals(before)
            gates[stage : stage + 2] += 1
        left /= whole
        roundings += code.step.result.packed
    engine.launcher.measured.clear()
    rows[1:-1, NOISE] /= gates[1:-1, None]
    return rows[1:-1]


def read(
    engine: Engine,
    trip: RoundTrip,
    inputs: Inputs,
    angles: tuple[np.ndarray, np.ndarray],
    signs: Sequence[int],
    seed: int,
    advance: Callable[[float], None],
) -> np.ndarray:
    """The rows of the given signs, which share one ψ. ``advance`` is told predicted seconds as they pass."""
    contraction = engine.contraction
    steps, (outward, turn, back) = contraction.schedule.steps, legs(contraction)

    def follow(host: HostRun, leg: slice, tensor: Tensor, own_seed: int, borrowed: bool = False) -> Tensor:
        trace, given = engine.tally.trace, {steps[leg.start - 1].result.number: tensor}
        tensor = engine.contract(host, own_seed, advance, leg, given, [tensor] * borrowed)
        engine.tally.trace = trace + engine.tally.trace
        return tensor

    engine.launcher.prepare_to_measure(trip.stages)
    # Only the turn's tables depend on the sign.
    common = HostRun(contraction, inputs, trip.sources[1], {}, Undoing(trip.coefficients, trip.stage_angles(*angles)))
    final = engine.contract(common, seed, advance, outward)
    outward_noise, rows = engine.noise, []
    at_final = _row(final, outward_noise, _cost(engine, final, outward, trip.observable, outward_noise))
    inputs = Inputs(trip.centred(inputs.arrays, at_final[COST])) if trip.closed else inputs
    for number, sign in enumerate(signs):
        own_seed = scrambled(seed, SIGNS.index(sign) if trip.closed else number)
        tensor = follow(HostRun(contraction, inputs, trip.sources[sign], {}), turn, final, own_seed, sign != signs[-1])
        noise = outward_noise + engine.noise
        rows += [at_final, _row(tensor, noise)]
        tensor = follow(common, back, tensor, own_seed)
        noise += engine.noise
        rows += _way_back(engine, trip, back, noise).tolist()
        if not trip.closed:
            rows[-1][COST], rows[-1][NOISE] = _cost(engine, tensor, back, trip.first_cost, noise), _totals(noise)
        engine.store.destroy(tensor)
    return np.array(rows)
