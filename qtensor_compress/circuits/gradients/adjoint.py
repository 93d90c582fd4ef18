"""A gradient from the whole state, by the adjoint method.

With ψ the final state and λ = (C - <C>)ψ, the derivative by an angle with generator G is 2 Im <λ|G|ψ>, both states
having been evolved back to that angle's gate. For u± = ψ ± iκλ it is exactly (<u+|G|u+> - <u-|G|u->) / 2κ, whatever κ.
So each of u± goes back alone, as one state with all the symmetry of ψ, and only expectation values are needed. Even
rounding noise does not bias them. A qubit whose gates are all undone is |+> in ψ, so projecting it onto |+> changes no
derivative, and halves the state.

One network holds the way out, the *turn* that makes u±, and the way back, whose passes measure as they go. ψ is kept
for the second sign if there is room, and is otherwise made again, with the same roundings.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ...cluster.work import Place, Task, Work
from ...codec.views import scrambled
from ...driver.job import Contract, Job, Solution
from ...planning.demand import Demand, Limits
from ...planning.plan import Plan
from ...runtime import results, rounding
from ...runtime.host.inputs import Inputs
from ..lowering import Point
from ..operations import Values
from ..question import Question
from ..state_job import StateJob
from . import sweeps
from .differences import by_differences
from .readings import SIGNS, Readings
from .round_trip import RoundTrip, round_trip


@dataclasses.dataclass(kw_only=True)
class _Sweeps(Work):
    """A task's value is the readings for its sign or, if there is only one task, for both."""

    trip: RoundTrip
    values: Values

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        plan, signs = self.plan, SIGNS[self.parts[number].task :: len(self.tasks)]
        with self.engine(number, plan.budget_bytes) as engine:
            readings = sweeps.read(engine, self.trip, self.values, signs, scrambled(self.seed, 0), self.advance)
        return {"value": readings, **engine.tally.as_arrays()}


class AdjointJob(Job):
    """Its result is the expectation less its constant, then the derivatives."""

    route = "adjoint"

    def __init__(self, question: Question, point: Point, identity: Callable[[str], str]) -> None:
        self.question, self.point, self._identity = question, point, identity
        self.structure = (self.route, question.name, point.units.tobytes())

    @property
    def trip(self) -> RoundTrip:
        return round_trip(self.question)

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        return [sweeps.demand(self.trip, limits, self.point, tolerance * self.question.scale / 4)]

    def completed(self, plan: Plan, tolerance: float, given: Plan | None) -> Plan:
        """Keeps ψ where there is room."""
        if (more := sweeps.bytes_to_keep(plan.contractions[0], plan.room_bytes)) is None:
            return plan
        extra, scratch = plan.extra_bytes + more, plan.scratch_bytes + more
        return dataclasses.replace(plan, counts=(1,), extra_bytes=extra, scratch_bytes=scratch)

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return Inputs([]), [Task(0, self.trip.numbers[sign]) for sign in SIGNS[: plan.counts[0]]]

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        return _Sweeps(plan, place, *self.prepare(plan), results.dense, seed, trip=self.trip, values=self.point.values)

    def identity(self) -> str:
        return self._identity(self.route)

    def result(self, values: list[Any]) -> np.ndarray:
        return Readings(values, self.trip, self.point).gradient()

    def scale(self, values: list[Any]) -> float:
        return self.question.scale

    def float32_error(self, errors: list[float]) -> float:
        """Each derivative is a difference of two sums over a generator's terms, times the leverage."""
        trip = self.trip
        sizes = (trip.coefficients * np.append(self.point.sensitivities, 0)[trip.angles])[trip.varies]
        return rounding.state_error(trip.network) * trip.turn.leverage * float(np.hypot.reduce([1, *sizes]))

    def in_complex128(self, contract: Contract) -> Solution:
        return by_differences(self.question, self.point, StateJob, contract)

    def known_error(self, values: list[Any]) -> float:
        return Readings(values, self.trip, self.point).error()
