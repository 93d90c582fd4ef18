"""A gradient from light cones: for each, a tape of its tree in the energy's plan, or a round trip of its state."""

import contextlib
import dataclasses
import functools
import math
import weakref
from typing import Any

import numpy as np

from ..codec.views import scrambled
from ..execution.engine import Engine
from ..execution.pieces import bits_of
from ..execution.reverse import reverse
from ..execution.tally import Tally
from ..execution.work import Part, Place, Work
from ..planning.choice import Refusal
from ..planning.contraction import Contraction
from ..planning.plan import Plan
from ..planning.tape import Tape, plan_tape, seconds_with_room
from .cone_trip import ConeTrip, may_fit, plan_trip
from .cones import Cone, Cones, ConesJob
from .gates import Gate
from .problem import Problem

_tapes: "weakref.WeakKeyDictionary[Contraction, dict[int, Tape]]" = weakref.WeakKeyDictionary()
_ways: "weakref.WeakKeyDictionary[Contraction, dict[int, Tape | ConeTrip]]" = weakref.WeakKeyDictionary()


def _tape_of(plan: Plan, number: int) -> Tape:
    """A tape follows from a contraction and a budget, and lives as long as the contraction does."""
    contraction, budget = plan.contractions[number], plan.budget_bytes
    tapes = _tapes.setdefault(contraction, {})
    if budget not in tapes:
        tapes[budget] = plan_tape(contraction, budget)
    return tapes[budget]


def _faster_way(plan: Plan, cones: Cones, task: int) -> Tape | ConeTrip:
    number, cone = cones.merged[1][task].contraction, cones.cone(task)
    contraction = plan.contractions[number]
    if contraction.sliced or contraction.lossy or not may_fit(cone, plan.budget_bytes):
        return _tape_of(plan, number)
    trip_within = functools.partial(plan_trip, cone, plan.machine, plan.budget_bytes)
    if trip := trip_within(seconds_with_room(contraction)):
        return trip
    # A tape that does not fit is slower than that, or impossible.
    try:
        tape = _tape_of(plan, number)
    except Refusal:
        if trip := trip_within(math.inf):
            return trip
        raise
    return (trip_within(tape.seconds) if tape.sliced else None) or tape


def ways_of(plan: Plan, cones: Cones) -> list[Tape | ConeTrip]:
    """How each of the plan's contractions is reversed."""
    ways = [_ways.setdefault(contraction, {}) for contraction in plan.contractions]
    for number, task in enumerate(cones.merged[1]):
        if plan.budget_bytes not in ways[task.contraction]:
            ways[task.contraction][plan.budget_bytes] = _faster_way(plan, cones, number)
    return [by_budget[plan.budget_bytes] for by_budget in ways]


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
    #: For the tasks that have no tape.
    trips: dict[int, tuple[ConeTrip, Cone]]

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        part = self.parts[number]
        value, tally = self._by_trip(part) if part.task in self.trips else self._by_tape(part)
        return {"value": value, **tally.as_arrays()}

    def _by_trip(self, part: Part) -> tuple[np.ndarray, Tally]:
        trip, cone = self.trips[part.task]
        advance = self.advance or (lambda _: None)
        return trip.run(cone, self.angles, self.weight, self.place, lambda share: advance(share * part.seconds))

    def _by_tape(self, part: Part) -> tuple[np.ndarray, Tally]:
        plan, task = self.plan, self.tasks[part.task]
        tape, contraction = _tape_of(plan, task.contraction), plan.contractions[task.contraction]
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
                if self.advance and slices > 1:
                    self.advance(part.seconds / slices)
        shares = (adjoints * self.slopes[elements]).real
        slopes = np.bincount(self.angle_numbers[elements], shares, 2 * len(self.angles[0]))
        return np.array([value.real, *slopes]), engine.tally if engine else Tally(tape.host_bytes)

    def _engine(self, tape: Tape, contraction: Contraction) -> contextlib.AbstractContextManager[Engine | None]:
        if not tape.device_steps:
            return contextlib.nullcontext()
        first, room = tape.pairs[tape.device_steps[0]].forward, self.plan.budget_bytes - tape.host_bytes
        return Engine(self.place.open(), first, room, 0, tape.host_bytes, tape.paging)


class ConeGradientJob(ConesJob):
    """Its result is the energy less its constant, then the derivatives by γ / ``weight``, then those by β."""

    def __init__(self, problem: Problem, gamma: np.ndarray, beta: np.ndarray, weight: float) -> None:
        super().__init__(problem, gamma, beta)
        self.weight = weight
        #: Those of the last run.
        self.ways: list[Tape | ConeTrip] = []

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        self.ways, (inputs, tasks) = ways_of(plan, self.cones), self.prepare(plan)
        gates = [_slope(gate, *self.angles, self.weight) for gate in self.cones.gates]
        slopes = np.concatenate([np.zeros(0), *(slope.ravel() for _, slope in gates)])
        numbers = np.repeat(np.array([angle for angle, _ in gates], int), [slope.size for _, slope in gates])
        ways = (self.ways[task.contraction] for task in tasks)
        trips = {task: (way, self.cones.cone(task)) for task, way in enumerate(ways) if isinstance(way, ConeTrip)}
        own: dict[str, Any] = {"slopes": slopes, "angle_numbers": numbers, "angles": self.angles, "trips": trips}
        return _Reversal(plan, place, inputs, tasks, self.finish, seed, weight=self.weight, **own)

    def identity(self) -> str:
        return f"gradient of {super().identity()}"

    def result(self, values: list[Any]) -> np.ndarray:
        return sum(self.contribution(task, value) for task, value in enumerate(values))  # type: ignore[return-value]
