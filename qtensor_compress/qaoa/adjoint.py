"""A gradient from the whole state, by the adjoint method.

With ψ the final state and λ = Cψ, the derivative by an angle with generator G is 2 Im <λ|G|ψ>, both states having been
evolved back to that angle's layer. For u± = (1 ± iκC)ψ it is exactly (<u+|G|u+> - <u-|G|u->) / 2κ, whatever κ. So
each of u± goes back alone, as one state with all the symmetry of ψ, and only expectation values are needed. These are
unbiased under rounding noise, as an energy is (see ``state.py``).

One network holds the way out, the *turn* that multiplies by 1 ± iκC, and the way back, whose passes measure as they go.
ψ is kept for the second sign if there is room, and is otherwise made again.
"""

import dataclasses
import math
from typing import Any

import numpy as np

from ..codec.views import scrambled
from ..driver.job import Job, digest
from ..execution import results
from ..execution.engine import Engine
from ..execution.inputs import Inputs
from ..execution.work import Place, Task, Work
from ..planning.choice import Demand, Limits
from ..planning.plan import Plan
from . import sweeps
from .problem import Problem
from .round_trip import RoundTrip, round_trip
from .state import state_of

_MOST_NOISE = 0.01
#: The bias of a derivative, relative to its size, for each unit of noise that small amplitudes did not get.
_UNEVEN_BIAS = 0.5


@dataclasses.dataclass(kw_only=True)
class _Sweeps(Work):
    """A task's value is the readings for its sign or, if there is only one task, for both."""

    trip: RoundTrip
    angles: tuple[np.ndarray, np.ndarray]

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        plan, task = self.plan, self.parts[number].task
        signs, seed = sweeps.SIGNS[task :: len(self.tasks)], scrambled(self.seed, task)
        with Engine(self.place.open(), plan.contractions[0], plan.budget_bytes, plan.host_bytes) as engine:
            readings = sweeps.read(engine, self.trip, self.inputs, self.angles, signs, seed, self.advance)
        return {"value": readings, **engine.tally.as_arrays()}


class AdjointJob(Job):
    """Its result is the energy less its constant, then the derivatives by γ / ``weight``, then those by β."""

    route = "adjoint"

    def __init__(self, problem: Problem, gamma: np.ndarray, beta: np.ndarray, weight: float) -> None:
        self.problem, self.angles, self.weight = problem, (gamma, beta), weight
        self.structure, self.trip = (self.route, problem, len(gamma)), round_trip(problem, len(gamma))
        self.qubits = len(self.trip.network.output)
        self.spread = float(np.linalg.norm([coefficient for coefficient, _ in problem.terms]))
        #: The error of the result's norm for a relative noise of one in every element, over the root of their number.
        self.gain = math.sqrt(len(gamma) * (self.qubits + (self.spread / weight) ** 2)) * self.trip.turn.gain

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        network, allowed = self.trip.network, tolerance * self.problem.scale / 4
        bits = self.qubits - network.symmetric
        smallest = min(bits, bits - 2 if limits.compress_above is None else limits.compress_above + 3)
        error = math.sqrt(min(_MOST_NOISE, 2 * tolerance, (allowed / self.gain) ** 2 * 2**smallest / 2))
        pilot = state_of(self.problem, len(self.angles[0])).pilot(*self.angles, returning=True)
        return [dataclasses.replace(sweeps.demand(self.trip, limits, error), pilot=pilot)]

    def completed(self, plan: Plan, tolerance: float, given: Plan | None) -> Plan:
        # Keeping ψ changes the rounding, and a user's plan should repeat its result.
        return plan if given and given.counts != (1,) else sweeps.keeping_packed(plan)

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        tasks = [Task(0, self.trip.sources[sign]) for sign in sweeps.SIGNS[: plan.counts[0]]]
        return Inputs(self.trip.arrays(*self.angles)), tasks

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        return _Sweeps(plan, place, *self.prepare(plan), results.dense, seed, trip=self.trip, angles=self.angles)

    def identity(self) -> str:
        return digest(self.route, self.problem.terms, arrays=self.angles)

    def result(self, values: list[Any]) -> np.ndarray:
        return sweeps.Readings(values, self.trip).gradient(self.weight)

    def scale(self, values: list[Any]) -> float:
        return self.problem.scale

    def known_error(self, values: list[Any]) -> float:
        read = sweeps.Readings(values, self.trip)
        variance = self.qubits + (max(self.spread, read.cost_deviation) / self.weight) ** 2
        scatter = read.leverage * math.sqrt(2 * variance * read.per_element[:, 2:].sum())
        size = max(float(np.linalg.norm(self.result(values))), self.spread)
        return math.hypot(scatter, _UNEVEN_BIAS * np.abs(read.even - read.made).max() * size)
