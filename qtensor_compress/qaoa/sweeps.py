"""Runs a round trip, and takes a gradient from what it reads on the way. ``adjoint.py`` explains the method.

Each sign gives a row of *readings* at ψ, one after the turn, and one after each layer's mixers are undone. A row holds
the state's mean square, <C> and <ΣX>, all freed of the noise; then the noise so far, as it was made, as it would be if
it were even, and per element (see ``Noise``). Checkpoints store these rows.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from ..codec.views import scrambled
from ..execution import parities, undo_tables
from ..execution.engine import Engine
from ..execution.inputs import Inputs
from ..execution.launcher import measuring_bytes
from ..execution.norms import Noise
from ..execution.small import HostRun
from ..planning.choice import LOSSY_MARGIN, Demand, Limits
from ..planning.contraction import Contraction
from ..planning.forecast import bits_per_part, held_bytes
from ..planning.plan import Plan
from ..planning.steps import Apply
from ..storage.store import Tensor
from .round_trip import RoundTrip
from .turn import Term

SIGNS = (1, -1)
_COST, _MIXER, _NOISE, _COLUMNS = 1, 2, slice(3, 6), 6
#: ψ is kept if the budget holds this many states: a pass may hold two, and twice that within a turn of many links.
_STATES_TO_KEEP, _STATES_TO_KEEP_LONG, _LONG_TURN = 3.3, 5.5, 48


def demand(trip: RoundTrip, limits: Limits, error: float) -> Demand:
    """Its count is 1 if ψ can be kept for the second sign, and 2 if each sign must make its own."""
    machine, bits = limits.machine, len(trip.network.output) - trip.network.symmetric
    forced = limits.compress_above is not None and bits > limits.compress_above
    # No tensor gets less than a thousandth of the noise.
    state_bytes = int(2**bits * (bits_per_part(error / 32) / 4 if forced else 8)) + (1 << 18)
    states = _STATES_TO_KEEP if len(trip.turn.inputs) < _LONG_TURN else _STATES_TO_KEEP_LONG
    scratch = parities.scratch_bytes(machine.kind, machine.workers, len(trip.last_cost) + 1)
    scratch += measuring_bytes(machine.workers, trip.layers) + 512
    keeps = states * state_bytes + scratch + machine.fixed_bytes + (1 << 21) < limits.budget_bytes
    return Demand(trip.network, error, count=2 - keeps, keep=True, scratch_bytes=scratch + state_bytes * keeps)


def keeping_packed(plan: Plan) -> Plan:
    """A demand cannot know that the budget will compress ψ. If it does, there may be room to keep ψ after all."""
    (contraction,) = plan.contractions
    final = contraction.schedule.steps[_legs(contraction)[0]][-1].result
    if plan.counts == (1,) or not final.packed:
        return plan
    more = held_bytes(final, contraction.forecast.paging, contraction.part_bits)
    if LOSSY_MARGIN * (plan.wanted_bytes + more) > plan.budget_bytes:
        return plan
    extra, scratch = plan.extra_bytes + more, plan.scratch_bytes + more
    return dataclasses.replace(plan, counts=(1,), extra_bytes=extra, scratch_bytes=scratch)


def _legs(contraction: Contraction) -> tuple[slice, slice, slice]:
    """The steps of the way out, of the turn, and of the way back."""
    codes, network = contraction.program.codes, contraction.network
    links = range(*network.stops[:2])
    turn = next(
        number
        for number, code in enumerate(codes)
        if any(node in links for op in code.step.operations if isinstance(op, Apply) for node in op.nodes)
    )
    back = next(number for number, code in enumerate(codes) if code.stages)
    return slice(0, turn), slice(turn, back), slice(back, len(codes))


def seconds(contraction: Contraction, signs: int) -> float:
    """Predicted for one way out, and a turn and a way back for each sign."""
    each, outward = contraction.forecast.step_seconds, _legs(contraction)[0]
    return sum(each[outward]) + signs * sum(each[outward.stop :])


def both_seconds(contraction: Contraction, runs: int) -> float:
    """Predicted for both signs, in as many runs as a demand's count."""
    return runs * seconds(contraction, len(SIGNS) // runs)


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
    # A stage measures the cost of the row before its own, so the first one's, which is zero, gets a row to spare.
    rows, roundings = np.zeros((1 + trip.layers, _COLUMNS)), len(noise) - len(engine.noise)
    for code, sums in zip(codes, engine.launcher.measured, strict=True):
        first, stop, before = code.stages.start, code.stages.stop, noise[:roundings]
        rows[first:stop, _COST] += sums[:, 0] * trip.unit / _kept(before)
        rows[first + 1 : stop + 1, _MIXER] += sums[:, 1] * 2 / _kept(before)
        rows[first : stop + 1, _NOISE] = _totals(before)
        roundings += code.step.result.packed
    rows[-1, _NOISE] = _totals(noise)
    engine.launcher.measured.clear()
    return rows[1:]


def read(
    engine: Engine,
    trip: RoundTrip,
    inputs: Inputs,
    angles: tuple[np.ndarray, np.ndarray],
    signs: Sequence[int],
    seed: int,
    advance: Callable[[float], None] | None,
) -> np.ndarray:
    """The rows of the given signs, which share one ψ. ``advance`` is told one round trip's seconds in all."""
    contraction = engine.contraction
    steps, (outward, turn, back) = contraction.schedule.steps, _legs(contraction)
    share = seconds(contraction, 1) / seconds(contraction, len(signs))

    def progress(done_seconds: float) -> None:
        if advance:
            advance(share * done_seconds)

    def follow(host: HostRun, leg: slice, tensor: Tensor, own_seed: int, borrowed: bool = False) -> Tensor:
        trace, given = engine.tally.trace, {steps[leg.start - 1].result.number: tensor}
        tensor = engine.contract(host, own_seed, progress, leg, given, [tensor] * borrowed)
        engine.tally.trace = trace + engine.tally.trace
        return tensor

    engine.launcher.prepare_to_measure(trip.layers)
    hosts = [HostRun(contraction, inputs, trip.sources[sign], {}) for sign in signs]
    final = engine.contract(hosts[0], seed, progress, outward)
    outward_noise, rows = engine.noise, []
    at_final = _row(final, outward_noise, _cost(engine, final, outward, trip.observable, outward_noise))
    # The ways back are the same for both signs.
    undo_tables.fill(hosts[0].tables, contraction.program, trip.coefficients, trip.stage_angles(*angles))
    for number, host in enumerate(hosts):
        tensor = follow(host, turn, final, scrambled(seed, number), borrowed=host is not hosts[-1])
        noise = outward_noise + engine.noise
        rows += [at_final, _row(tensor, noise)]
        tensor = follow(hosts[0], back, tensor, scrambled(seed, number))
        noise += engine.noise
        rows += _way_back(engine, trip, back, noise).tolist()
        rows[-1][_COST] = _cost(engine, tensor, back, trip.last_cost, noise)
        engine.store.destroy(tensor)
    return np.array(rows)


class Readings:
    """The columns of both signs' rows, as arrays by sign and row."""

    def __init__(self, rows: Sequence[np.ndarray], trip: RoundTrip) -> None:
        columns = np.concatenate(rows).reshape(len(SIGNS), -1, _COLUMNS).transpose(2, 0, 1)
        mean_square, self.cost, self.mixer, self.made, self.even, self.per_element = columns
        growth = float(np.mean(mean_square[:, 1] / mean_square[:, 0]))
        #: From a difference of normalised expectations to a derivative.
        self.leverage = growth * trip.turn.leverage
        #: In ψ. On a dense graph it can be five times a uniform state's.
        self.cost_deviation = trip.turn.cost_deviation(growth, float(self.cost[:, 0].mean()))

    def gradient(self, weight: float) -> np.ndarray:
        """The expectation, then its derivatives by γ / ``weight``, then those by β."""
        by_gamma, by_beta = ((plus - minus)[:1:-1] * self.leverage for plus, minus in (self.cost, self.mixer))
        return np.array([self.cost[:, 0].mean(), *by_gamma / weight, *by_beta])
