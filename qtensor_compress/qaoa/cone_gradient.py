"""A gradient from light cones: each is differentiated in the way that ``cone_ways.py`` chooses."""

import contextlib
import dataclasses
import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from ..cluster.work import Part, Place, Work
from ..codec.views import scrambled
from ..driver.job import SIGMAS, Contract, Solution
from ..planning.contraction import Contraction
from ..planning.plan import Plan
from ..planning.tape import Tape
from ..runtime.engine import Engine
from ..runtime.pieces import bits_of
from ..runtime.reverse import reverse
from ..runtime.tally import Tally
from . import cone_steps
from .cone_trip import ConeTrip
from .cone_ways import steps_are_faster, tape_of, warn_if_slow, ways_of
from .cones import Cone, ConesJob
from .differences import by_differences
from .gates import Gate
from .problem import Problem

#: Of one cone's gradient by reverse mode, as measured against complex128.
_FLOAT32_ERROR = 2e-6


def _slope(gate: Gate, gamma: np.ndarray, beta: np.ndarray, weight: float) -> tuple[int, np.ndarray]:
    """A gate's angle, counted over γ and then β, and its derivative by that: a quarter turn on, as for sin and cos."""
    if "mixer" in gate.kind:
        return len(gamma) + gate.layer, gate.array(gamma, beta + np.pi / 2)
    turned = gate._replace(coefficient=1.0).array(gamma * gate.coefficient + np.pi / 2, beta)
    return gate.layer, turned * (gate.coefficient / weight)


@dataclasses.dataclass(kw_only=True)
class _Reversal(Work):
    """A task's value is its expectation, then the derivatives by every angle."""

    slopes: np.ndarray  # of every element of the inputs
    angle_numbers: np.ndarray  # the one that each depends on
    angles: tuple[np.ndarray, np.ndarray]
    weight: float
    #: For the tasks that have no tape: a round trip, or the rates for complex steps.
    trips: dict[int, tuple[ConeTrip, Cone]]
    rates: dict[int, np.ndarray]

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        part = self.parts[number]
        if part.task in self.rates:
            value, tally = cone_steps.run(self, number, self.rates[part.task], self.slopes, self.angle_numbers)
        else:
            value, tally = self._by_trip(part) if part.task in self.trips else self._by_tape(part)
        return {"value": value, **tally.as_arrays()}

    def _by_trip(self, part: Part) -> tuple[np.ndarray, Tally]:
        trip, cone = self.trips[part.task]
        job = (cone, self.angles, self.weight, self.place, scrambled(self.seed, part.task))
        return trip.run(*job, lambda share: self.advance(share * part.seconds))

    def _by_tape(self, part: Part) -> tuple[np.ndarray, Tally]:
        plan, task = self.plan, self.tasks[part.task]
        tape, contraction = tape_of(plan, task.contraction), plan.contractions[task.contraction]
        starts = tape.offsets[: tape.tree.leaves]
        elements = np.repeat(self.inputs.offsets[task.sources] - starts[:-1], np.diff(starts)) + np.arange(starts[-1])
        leaves, value, adjoints = self.inputs.flat[elements], 0j, np.zeros(len(elements), complex)
        # The tape's own sliced labels come after the plan's.
        more = range(0, 1 << len(tape.sliced), contraction.slices)
        slices = len(part.slices) * len(more)
        with self._engine(tape, contraction) as engine:
            for index in (first + rest for first in part.slices for rest in more):
                own = reverse(tape, leaves, bits_of(index, tape.sliced), engine, scrambled(self.seed, part.task, index))
                value, adjoints = value + own[0], adjoints + own[1]
                if slices > 1:
                    self.advance(part.seconds / slices)
        shares = (adjoints * self.slopes[elements]).real
        slopes = np.bincount(self.angle_numbers[elements], shares, 2 * len(self.angles[0]))
        return np.array([value.real, *slopes]), engine.tally if engine else Tally(tape.host_bytes)

    def _engine(self, tape: Tape, contraction: Contraction) -> contextlib.AbstractContextManager[Engine | None]:
        if not tape.device_steps:
            return contextlib.nullcontext()
        first = tape.pairs[tape.device_steps[0]].forward
        extra = tape.host_bytes + tape.workspace_bytes - first.host_bytes  # the engine counts the first pair's itself
        return Engine(self.place.open(), first, self.plan.budget_bytes - extra, 0, extra, tape.paging, self.probing)


class ConeGradientJob(ConesJob):
    """Its result is the energy less its constant, then the derivatives by γ / ``weight``, then those by β."""

    def __init__(self, problem: Problem, gamma: np.ndarray, beta: np.ndarray, uses: int, weight: float) -> None:
        super().__init__(problem, gamma, beta, uses)
        self.weight = weight
        #: Those of the last run.
        self.plan: Plan | None = None
        self.ways: list[Tape | ConeTrip | None] = []

    def _rates(self, contractions: Collection[int]) -> dict[int, np.ndarray]:
        """For each task of these contractions."""
        gates, tasks = list(self.cones.gates) if contractions else [], enumerate(self.cones.merged[1])
        return {
            number: cone_steps.rates([gates[n] for n in task.sources], self.cones.layers, self.weight)
            for number, task in tasks
            if task.contraction in contractions
        }

    def completed(self, plan: Plan, tolerance: float, given: Plan | None) -> Plan:
        """Marks the cones for which complex steps are faster, and accurate enough."""
        tasks = self.cones.merged[1]
        stepped = {task.contraction for n, task in enumerate(tasks) if steps_are_faster(plan, self.cones, n)}
        reach = sum(abs(coefficient) for coefficient, _ in self.problem.terms)
        for task, rates in self._rates(stepped).items():
            if SIGMAS * cone_steps.error(rates) * reach >= tolerance * self.problem.scale:
                stepped.discard(tasks[task].contraction)
        return dataclasses.replace(plan, stepped=tuple(sorted(stepped))) if stepped else plan

    def step_error(self, plan: Plan) -> float:
        """What the plan's complex steps may add to the result."""
        rates = self._rates(set(plan.stepped))
        return sum(abs(self._weights[task]) * cone_steps.error(own) for task, own in rates.items())

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        self.plan, self.ways = plan, ways_of(plan, self.cones)
        warn_if_slow(plan, self.ways, self.cones.layers)
        (inputs, tasks), rates = self.prepare(plan), self._rates(set(plan.stepped))
        gates = [_slope(gate, *self.angles, self.weight) for gate in self.cones.gates]
        slopes = np.concatenate([np.zeros(0), *(slope.ravel() for _, slope in gates)])
        numbers = np.repeat(np.array([angle for angle, _ in gates], int), [slope.size for _, slope in gates])
        ways = (self.ways[task.contraction] for task in tasks)
        trips = {task: (way, self.cones.cone(task)) for task, way in enumerate(ways) if isinstance(way, ConeTrip)}
        own: dict[str, Any] = {"slopes": slopes, "angle_numbers": numbers, "angles": self.angles, "trips": trips}
        own |= {"weight": self.weight, "rates": rates}
        return _Reversal(plan, place, inputs, tasks, self.finish, seed, **own)

    def float32_error(self, errors: list[float]) -> float:
        assert self.plan is not None
        in_float32 = [isinstance(way, ConeTrip) or bool(way and way.device_steps) for way in self.ways]
        tasks = enumerate(self.cones.merged[1])
        reach = sum(abs(self._weights[number]) for number, task in tasks if in_float32[task.contraction])
        return _FLOAT32_ERROR * reach + self.step_error(self.plan)

    def in_complex128(self, contract: Contract) -> Solution:
        return by_differences(self.problem, self.angles, self.weight, functools.partial(ConesJob, uses=1), contract)

    def identity(self) -> str:
        return f"gradient of {super().identity()}"

    def result(self, values: list[Any]) -> np.ndarray:
        return sum(self.contribution(task, value) for task, value in enumerate(values))  # type: ignore[return-value]
