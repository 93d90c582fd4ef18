"""The gradient of one light cone by the adjoint method, on the state of the cone's own qubits.

A tape stores every step of a contraction, where an energy's pass keeps most of them in cache. So where a cone has few
qubits for its width, as on a dense graph, a round trip of its state is several times faster, and far smaller.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from ..execution.engine import Engine
from ..execution.inputs import Inputs
from ..execution.tally import Tally
from ..execution.work import Place
from ..planning.choice import Limits, Refusal, choose
from ..planning.contraction import Contraction
from ..planning.machine import Machine
from . import sweeps
from .cones import Cone
from .round_trip import round_trip

#: What the host spends on each input of the network, and on a trip of any size.
_INPUT_SECONDS, _TRIP_SECONDS = 1e-5, 3e-3


@dataclasses.dataclass(frozen=True)
class ConeTrip:
    """The plan for the cones of one shape, whatever their weights. It is exact, and never sliced or spilled."""

    contraction: Contraction
    #: 1 if the final state is kept for the second sign, and otherwise 2.
    runs: int
    budget_bytes: int
    peak_bytes: int

    @property
    def seconds(self) -> float:
        on_device = sweeps.both_seconds(self.contraction, self.runs)
        return _TRIP_SECONDS + _INPUT_SECONDS * len(self.contraction.network.inputs) + on_device

    def run(
        self,
        cone: Cone,
        angles: tuple[np.ndarray, np.ndarray],
        weight: float,
        place: Place,
        advance: Callable[[float], None],
    ) -> tuple[np.ndarray, Tally]:
        """The expectation, its derivatives by γ / ``weight``, and those by β. ``advance`` is told shares of the work."""
        trip = round_trip(cone.problem, len(angles[0]), cone.depths, cone.observed)
        inputs, rows, tally = Inputs(trip.arrays(*angles)), [], Tally()
        whole = self.runs * sweeps.seconds(self.contraction, 1)
        for run in range(self.runs):
            with Engine(place.open(), self.contraction, self.budget_bytes, 0) as engine:
                signs = sweeps.SIGNS[run :: self.runs]
                rows.append(sweeps.read(engine, trip, inputs, angles, signs, 0, lambda done: advance(done / whole)))
            tally.add(engine.tally)
        return sweeps.Readings(rows, trip).gradient(weight), tally


def plan_trip(cone: Cone, machine: Machine, budget_bytes: int, to_beat: float) -> ConeTrip | None:
    """``None`` unless it fits, and takes fewer seconds than ``to_beat``."""
    # Half a state of this size is the least that must fit, and that each mixer must be undone on, twice.
    elements = 2 ** (len(cone.depths) - 1)
    if 8 * elements > budget_bytes or _TRIP_SECONDS + 2 * elements * sum(cone.depths) * machine.gate_seconds > to_beat:
        return None
    limits = Limits(machine, budget_bytes, strategy="dense")
    demand = sweeps.demand(round_trip(cone.problem, max(cone.depths), cone.depths, cone.observed), limits, 0.0)
    try:
        contraction = choose(demand, limits)
    except Refusal:
        return None
    trip = ConeTrip(contraction, demand.count, budget_bytes, contraction.forecast.peak_bytes + demand.scratch_bytes)
    return trip if trip.seconds < to_beat else None
