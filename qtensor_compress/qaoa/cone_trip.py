"""The gradient of one light cone by the adjoint method, on the state of the cone's own qubits.

A tape stores every step of a contraction, where an energy's pass keeps most of them in cache. So where a cone has few
qubits for its width, as on a dense graph, a round trip of its state is several times faster, and far smaller.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from ..cluster.work import Place
from ..planning.choice import choose
from ..planning.contraction import Contraction
from ..planning.cost.legs import share_with_both_signs
from ..planning.demand import Limits
from ..planning.refusal import Refusal
from ..runtime.engine import Engine
from ..runtime.host.inputs import Inputs
from ..runtime.tally import Tally
from . import sweeps
from .cones import ERROR_PER_TOLERANCE, Cone
from .readings import SIGNS, Readings, affordable_noise
from .round_trip import RoundTrip

#: What the host spends on each input of the network, and on a trip of any size.
_INPUT_SECONDS, _TRIP_SECONDS = 1e-5, 3e-3


def _round_trip(cone: Cone) -> RoundTrip:
    return RoundTrip(cone.problem, max(cone.depths), cone.depths, cone.observed)


@dataclasses.dataclass(frozen=True)
class ConeTrip:
    """The plan for the cones of one shape, whatever their weights. It is never sliced or spilled."""

    contraction: Contraction
    #: The cone that it was planned for, and its network. One with other weights builds its own.
    cone: Cone
    trip: RoundTrip
    #: 1 if the final state is kept for the second sign, and otherwise 2.
    runs: int
    budget_bytes: int
    peak_bytes: int

    @property
    def dense_peak_bytes(self) -> int:
        return self.peak_bytes + self.contraction.dense_peak_bytes - self.contraction.forecast.peak_bytes

    @property
    def _device_seconds(self) -> float:
        trips = share_with_both_signs(self.contraction) if self.runs == 1 else self.runs
        return trips * sum(self.contraction.forecast.step_seconds)

    @property
    def seconds(self) -> float:
        return _TRIP_SECONDS + _INPUT_SECONDS * len(self.contraction.network.inputs) + self._device_seconds

    def run(
        self,
        cone: Cone,
        angles: tuple[np.ndarray, np.ndarray],
        weight: float,
        place: Place,
        seed: int,
        advance: Callable[[float], None],
    ) -> tuple[np.ndarray, Tally]:
        """The expectation, its derivatives by γ / ``weight``, and those by β. ``advance`` is told shares of 1."""
        trip = self.trip if cone == self.cone else _round_trip(cone)
        inputs, rows, tally = Inputs(trip.arrays(*angles)), [], Tally()
        whole = self._device_seconds
        for run in range(self.runs):
            with Engine(place.open(), self.contraction, self.budget_bytes, 0) as engine:
                signs = SIGNS[run :: self.runs]
                rows.append(sweeps.read(engine, trip, inputs, angles, signs, seed, lambda done: advance(done / whole)))
            tally.add(engine.tally)
        return Readings(rows, trip, weight).gradient(), tally


def _least_elements(cone: Cone) -> int:
    """A symmetric state is stored as its half."""
    return 1 << len(cone.depths) - 1


def may_fit(cone: Cone, source: Contraction, budget_bytes: int) -> bool:
    return (1 if source.lossy else 8) * _least_elements(cone) <= budget_bytes


def plan_trip(cone: Cone, source: Contraction, weight: float, budget_bytes: int, to_beat: float) -> ConeTrip | None:
    """``None`` unless it fits, and beats ``to_beat`` seconds. It compresses where the energy's ``source`` does."""
    machine, above = source.machine, source.compress_above if source.lossy else None
    # Each sign undoes the mixers, on the whole state or a half of it.
    if _TRIP_SECONDS + _least_elements(cone) * sum(cone.depths) * machine.gate_seconds > to_beat:
        return None
    trip, limits = _round_trip(cone), Limits(machine, budget_bytes, strategy="dense", compress_above=above)
    # The cost is a product of Z, and counts twice in the sum of |weights|.
    error = source.error / ERROR_PER_TOLERANCE / 2
    demand = sweeps.demand(trip, machine, affordable_noise(trip, weight, error, above) if source.lossy else 0.0)
    try:
        contraction = choose(demand, limits)
    except Refusal:
        return None
    more = sweeps.bytes_to_keep(contraction, budget_bytes - demand.scratch_bytes)
    peak_bytes = contraction.forecast.peak_bytes + demand.scratch_bytes + (more or 0)
    planned = ConeTrip(contraction, cone, trip, 2 if more is None else 1, budget_bytes, peak_bytes)
    return planned if planned.seconds < to_beat else None
