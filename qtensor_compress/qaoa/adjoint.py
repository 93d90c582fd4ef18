"""A gradient from the whole state, by the adjoint method.

With ψ the final state and λ = (C - <C>)ψ, the derivative by an angle with generator G is 2 Im <λ|G|ψ>, both states
having been evolved back to that angle's layer. For u± = ψ ± iκλ it is exactly (<u+|G|u+> - <u-|G|u->) / 2κ, whatever κ.
So each of u± goes back alone, as one state with all the symmetry of ψ, and only expectation values are needed. Even
rounding noise does not bias them. A qubit whose gates are all undone is |+> in ψ, so projecting it onto |+> changes no
derivative, and halves the state.

One network holds the way out, the *turn* that makes u±, and the way back, whose passes measure as they go. ψ is kept
for the second sign if there is room, and is otherwise made again, with the same roundings.
"""

import copy
import dataclasses
from typing import Any

import numpy as np

from ..cluster.work import Place, Task, Work
from ..codec.views import scrambled
from ..driver.job import Contract, Job, Solution, digest
from ..planning.demand import Demand, Limits
from ..planning.plan import Plan
from ..runtime import results, rounding
from ..runtime.engine import Engine
from ..runtime.host.inputs import Inputs
from . import sweeps
from .differences import by_differences
from .open_trip import open_trip
from .problem import Problem
from .readings import SIGNS, Readings, affordable_noise
from .round_trip import RoundTrip, round_trip
from .state import StateJob


@dataclasses.dataclass(kw_only=True)
class _Sweeps(Work):
    """A task's value is the readings for its sign or, if there is only one task, for both."""

    trip: RoundTrip
    angles: tuple[np.ndarray, np.ndarray]

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        plan, task = self.plan, self.parts[number].task
        signs, seed = SIGNS[task :: len(self.tasks)], scrambled(self.seed, 0 if self.trip.closed else task)
        with Engine(self.place.open(), plan.contractions[0], plan.budget_bytes, plan.host_bytes) as engine:
            readings = sweeps.read(engine, self.trip, self.inputs, self.angles, signs, seed, self.advance)
        return {"value": readings, **engine.tally.as_arrays()}


class AdjointJob(Job):
    """Its result is the energy less its constant, then the derivatives by γ / ``weight``, then those by β."""

    route = "adjoint"

    def __init__(self, problem: Problem, gamma: np.ndarray, beta: np.ndarray, weight: float) -> None:
        self.problem, self.angles, self.weight = problem, (gamma, beta), weight
        self.structure, self.trip = (self.route, problem, len(gamma)), round_trip(problem, len(gamma))

    def for_plan(self, plan: Plan) -> Job:
        job = copy.copy(self)
        if not all(contraction.network.closed_trip for contraction in plan.contractions):
            job.trip = open_trip(self.problem, self.trip.layers)
        return job

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        noise = affordable_noise(self.trip, self.weight, tolerance * self.problem.scale / 4, limits.compress_above)
        pilot = self.trip.state.pilot(*self.angles, noise)
        return [dataclasses.replace(sweeps.demand(self.trip, limits.machine, noise), pilot=pilot)]

    def completed(self, plan: Plan, tolerance: float, given: Plan | None) -> Plan:
        """Keeps ψ where there is room, unless that would change the roundings of a given plan."""
        more = sweeps.bytes_to_keep(plan.contractions[0], plan.room_bytes)
        if more is None or (given and given.counts != (1,) and not self.trip.closed):
            return plan
        extra, scratch = plan.extra_bytes + more, plan.scratch_bytes + more
        return dataclasses.replace(plan, counts=(1,), extra_bytes=extra, scratch_bytes=scratch)

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        tasks = [Task(0, self.trip.sources[sign]) for sign in SIGNS[: plan.counts[0]]]
        return Inputs(self.trip.arrays(*self.angles)), tasks

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        return _Sweeps(plan, place, *self.prepare(plan), results.dense, seed, trip=self.trip, angles=self.angles)

    def identity(self) -> str:
        return digest(self.route, self.problem.terms, arrays=self.angles)

    def result(self, values: list[Any]) -> np.ndarray:
        return Readings(values, self.trip, self.weight).gradient()

    def scale(self, values: list[Any]) -> float:
        return self.problem.scale

    def float32_error(self, errors: list[float]) -> float:
        """Each derivative is a difference of sums over all qubits, times the leverage."""
        trip = self.trip
        return rounding.state_error(len(trip.network.inputs)) * trip.turn.leverage * (trip.layers * trip.qubits) ** 0.5

    def in_complex128(self, contract: Contract) -> Solution:
        return by_differences(self.problem, self.angles, self.weight, StateJob, contract)

    def known_error(self, values: list[Any]) -> float:
        return Readings(values, self.trip, self.weight).error()
