"""Runs a round trip, and takes its readings. ``adjoint.py`` explains the method, and ``readings.py`` the rows."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...codec.views import scrambled
from ...kernels.launcher import measuring_bytes
from ...planning.contraction import Contraction
from ...planning.cost.sizes import LOSSY_MARGIN
from ...planning.demand import Demand, Limits
from ...runtime.engine import Engine
from ...runtime.host.inputs import Inputs
from ...runtime.host.small import HostRun
from ...runtime.norms import Noise
from ...storage.store import Tensor
from .. import state_job
from ..lowering import Point
from ..operations import Values
from ..state_job import follow
from ..uncertainty import kept_share, lopsided_share
from .readings import COLUMNS, MEAN, NOISE, SIGNS, affordable_noise
from .round_trip import RoundTrip

#: Of the bits that ψ saves by being uneven, those that are left on the way back, where it becomes even again.
_KEPT_TAIL = 0.5


def demand(trip: RoundTrip, limits: Limits, point: Point, error: float) -> Demand:
    """For a run of each sign, which makes its own ψ, and a gradient whose scatter is ``error``."""
    noise = affordable_noise(trip, point.sensitivities, error)
    return Demand(
        trip.network,
        state_job.error_of(noise),
        trip.order,
        count=len(SIGNS),
        keep=True,
        scratch_bytes=state_job.scratch_bytes(trip.question, limits)
        + measuring_bytes(limits.machine.workers, trip.slots)
        + 512,
        pilot=lambda *sampled: _KEPT_TAIL * trip.state.tail_bits(point.values, noise, *sampled),
        partial_error=state_job.partial_error(error / trip.turn.spread / 2),
    )


def bytes_to_keep(contraction: Contraction, room_bytes: int) -> int | None:
    """What it adds to the peak to keep ψ for the second sign, or ``None`` if there is no room for that."""
    more, margin = contraction.kept_bytes, LOSSY_MARGIN if contraction.lossy else 1
    return more if margin * (contraction.forecast.peak_bytes + more) <= room_bytes else None


def _totals(noise: Sequence[Noise], lopsided: float = 0.0) -> list[float]:
    return [sum(made for made, _, _ in noise), lopsided, sum(even / size for _, even, size in noise)]


def _mean_square(tensor: Tensor, noise: Sequence[Noise]) -> float:
    """The norm is summed before the last rounding."""
    mean_square = math.ldexp(tensor.squared_norm, 2 * tensor.exponent - tensor.bits)
    return mean_square * kept_share(noise[: len(noise) - tensor.packed])


def _way_back(engine: Engine, trip: RoundTrip, angles: int, noise: Sequence[Noise]) -> np.ndarray:
    """The angles' rows, from the sums of the passes just run. ``noise`` is that of the whole trip."""
    contraction = engine.contraction
    # For a group, and whether its mixers are meant: the angle, and what the sum is to be multiplied by.
    groups, meanings = np.array(contraction.network.groups), dict[tuple[int, bool], tuple[int, float]]()
    for mixers in (False, True):
        inputs = np.flatnonzero(trip.varies & (trip.mixers == mixers))
        for n in inputs[np.unique(groups[inputs], return_index=True)[1]].tolist():
            meanings[int(groups[n]), mixers] = trip.angles[n], 2 * trip.coefficients[n] if mixers else trip.unit
    rows, met = np.zeros((angles, COLUMNS)), np.zeros((angles, 1))
    roundings, left = len(noise) - len(engine.noise), 1.0
    for code, sums in zip(contraction.program.codes[contraction.legs[-1]], engine.launcher.measured, strict=True):
        before, whole = noise[:roundings], sums[0] if code.projections else 1.0
        factor, totals = left / whole / kept_share(before), _totals(before)
        for (group, mixers, copy), own in zip(code.sums[1:], sums[1:].tolist(), strict=True):
            angle, weight = meanings[group, mixers]
            rows[angle, MEAN] += own * weight * factor
            if not copy:
                rows[angle, NOISE] += totals
                met[angle] += 1
        left /= whole
        roundings += code.step.result.packed
    engine.launcher.measured.clear()
    rows[:, NOISE] /= np.maximum(1, met)
    return rows


def read(
    engine: Engine, trip: RoundTrip, values: Values, signs: Sequence[int], seed: int, advance: Callable[[float], None]
) -> np.ndarray:
    """The rows of the given signs, which share one ψ. ``advance`` is told predicted seconds as they pass."""
    contraction, arrays = engine.contraction, trip.arrays(values)
    *_, turn, back = contraction.legs
    engine.launcher.prepare_to_measure(max(len(code.sums) for code in contraction.program.codes))
    # Only the turn's tables depend on the sign.
    common = HostRun(contraction, Inputs(arrays), trip.numbers[1], {}, trip.weights)
    resumed, last = engine.resumed, contraction.schedule.steps[turn.start - 1].result.number
    if resumed and "rows" in engine.memo:
        final, start = resumed.tensors.get(last), resumed.step
    else:
        final, noise, expectations, *_ = state_job.read(engine, common, trip.readings, seed, advance)
        mean, lopsided = trip.question.weights[0] @ expectations, lopsided_share(noise, 1 << contraction.whole_bits)
        at_final, start = [_mean_square(final, noise), mean, *_totals(noise, lopsided)], 0
        engine.memo = {"at_final": at_final, "outward_noise": noise, "rows": []}
    memo = engine.memo
    inputs = Inputs(trip.centred(arrays, memo["at_final"][1]))
    for sign in signs[engine.laps :]:
        engine.laps, tensor = signs.index(sign), None
        own_seed, host = scrambled(seed, SIGNS.index(sign)), HostRun(contraction, inputs, trip.numbers[sign], {})
        engine.kept = {last: final} if final and sign != signs[-1] else {}
        if start < back.start:
            tensor = follow(engine, host, turn, final, own_seed, advance, keep=bool(engine.kept))
            memo["noise"] = noise = memo["outward_noise"] + engine.noise
            memo["rows"] += [memo["at_final"], [_mean_square(tensor, noise), 0.0, *_totals(noise)]]
        tensor, start = follow(engine, common, back, tensor, own_seed, advance), 0
        memo["rows"] += _way_back(engine, trip, len(values.angles), memo["noise"] + engine.noise).tolist()
        engine.store.destroy(tensor)
    return np.array(memo["rows"])
