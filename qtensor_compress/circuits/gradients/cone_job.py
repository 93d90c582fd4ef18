"""A gradient from light cones. Each shape takes the cheapest method, and the plan says which."""

import dataclasses
import functools
import math
import warnings
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...cluster.work import Place, Work
from ...driver.job import Contract, Solution
from ...options import SIGMAS
from ...planning.contraction import Contraction
from ...planning.plan import Plan
from ...planning.refusal import Refusal
from ...units import format_seconds
from ..cones.job import ConesJob
from ..lowering import Point
from ..question import Question
from . import by_steps
from .by_steps import BySteps
from .by_tape import ByTape
from .by_trip import ByTrip
from .differences import by_differences
from .methods import ConeWork, Method, Subject

METHODS: dict[str, type[Method]] = {method.name: method for method in (ByTape, ByTrip, BySteps)}
_WARNING_SECONDS, _WARNING_RUNS = 10.0, 30

#: By budget and name. They follow from a contraction, and live as long as it does.
_planned: "weakref.WeakKeyDictionary[Contraction, dict[tuple[int, str], Method]]" = weakref.WeakKeyDictionary()


def cheapest(subject: Subject, names: Iterable[str]) -> Method:
    """Of the methods with these names. If none fits, the first refusal is raised."""
    planned, names = _planned.setdefault(subject.contraction, {}), list(names)
    if len(names) == 1 and (subject.budget_bytes, names[0]) in planned:
        return planned[subject.budget_bytes, names[0]]
    best: Method | None = None
    refusals = []
    for least, name in sorted((METHODS[name].least_seconds(subject), name) for name in names):
        to_beat = best.price if best else math.inf
        try:
            if least < to_beat and (method := METHODS[name].plan(subject, to_beat)).price < to_beat:
                best = method
        except Refusal as refusal:
            refusals.append(refusal)
    if best is None:
        raise refusals[0] if refusals else Refusal(f"The plan's method, {names[0]}, does not serve. Plan again.")
    planned[subject.budget_bytes, best.name] = best
    return best


def _names(plan: Plan, number: int) -> list[str]:
    """A plan of format 1 marks only complex steps, and leaves the others open."""
    way = plan.ways[number] if plan.ways else None
    return [way.method] if way else [ByTape.name, ByTrip.name]


@dataclasses.dataclass(kw_only=True)
class _Gradients(ConeWork):
    #: For the tasks whose method reads it.
    questions: dict[int, Question]
    #: For each contraction, so that another process can plan the same one.
    names: list[str]

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        plan, part = self.plan, self.parts[number]
        own, question = self.tasks[part.task].contraction, lambda: self.questions[part.task]
        subject = Subject(plan.contractions[own], part.seconds, plan.budget_bytes, question, self.point)
        value, tally = cheapest(subject, [self.names[own]]).run(self, number, question)
        return {"value": value, **tally.as_arrays()}


class ConeGradientJob(ConesJob):
    """Its result is the expectation less its constant, then the derivatives."""

    #: Choosing a cone's method takes as long as planning its expectation.
    tensor_planning_seconds = 2 * ConesJob.tensor_planning_seconds

    def __init__(self, question: Question, point: Point, identity: Callable[[str], str], uses: int) -> None:
        super().__init__(question, point.values, identity, uses)
        self.point, self.structure = point, ("gradient", question.name, point.units.tobytes())
        #: For each contraction of the last run.
        self._methods: list[Method] = []

    def _subjects(self, plan: Plan) -> list[Subject]:
        firsts = {task.contraction: n for n, task in reversed([*enumerate(self.cones.merged.tasks)])}
        return [
            Subject(
                own, plan.costs[n], plan.budget_bytes, functools.partial(self.cones.question, firsts[n]), self.point
            )
            for n, own in enumerate(plan.contractions)
        ]

    def _steps_will_do(self, number: int, tolerance: float) -> bool:
        tasks = (n for n, task in enumerate(self.cones.merged.tasks) if task.contraction == number)
        worst = max(by_steps.error(self.cones.question(task), self.point) for task in tasks)
        return SIGMAS * worst * np.abs(self.question.weights).sum() < tolerance * self.question.scale

    def completed(self, plan: Plan, tolerance: float, given: Plan | None) -> Plan:
        ways = []
        for number, subject in enumerate(self._subjects(plan)):
            kept = given and given.ways and given.budget_bytes == plan.budget_bytes
            method = cheapest(subject, _names(given, number) if given and kept else METHODS)
            if isinstance(method, BySteps) and not self._steps_will_do(number, tolerance):
                method = cheapest(subject, METHODS.keys() - {BySteps.name})
            ways.append(method.way)
        return dataclasses.replace(plan, ways=tuple(ways))

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        self._methods = [cheapest(subject, _names(plan, n)) for n, subject in enumerate(self._subjects(plan))]
        seconds, once = plan.predicted_seconds, np.dot(plan.costs, plan.counts)
        if seconds > max(_WARNING_SECONDS, _WARNING_RUNS * once):
            takes = (
                f"This gradient will take about {format_seconds(seconds)}, as long as {seconds / once:,.0f} energies"
            )
            cure = "Its light cones need more memory, a looser tolerance or no compression; or try the whole state."
            warnings.warn(f"{takes}. {cure}", RuntimeWarning, stacklevel=2)
        inputs, tasks = self.prepare(plan)
        if any(contraction.uploaded for contraction in plan.contractions):
            raise ValueError("A gradient cannot pass through a matrix on more than 6 qubits. Take that gate apart.")
        sources = [*zip(self.cones.merged.sources, inputs.arrays, strict=True)]
        slopes = [own.array(self.values, slope=True) if own.varies else 0 * array for own, array in sources]
        return _Gradients(
            plan,
            place,
            inputs,
            tasks,
            self.finish,
            seed,
            point=self.point,
            slopes=np.concatenate([np.zeros(0), *(slope.ravel() for slope in slopes)]),
            angles=np.repeat([own.number * own.varies for own, _ in sources], [slope.size for slope in slopes]),
            questions={
                n: self.cones.question(n) for n, task in enumerate(tasks) if self._methods[task[0]].reads_circuit
            },
            names=[method.name for method in self._methods],
        )

    def _errors(self) -> Iterable[tuple[Method, float]]:
        for number, task in enumerate(self.cones.merged.tasks):
            method, question = self._methods[task.contraction], functools.partial(self.cones.question, number)
            yield method, abs(self.weights[number, 0]) * method.float32_error(question, self.point)

    def float32_error(self, errors: list[float]) -> float:
        return sum(error for _, error in self._errors())

    def notes(self) -> list[str]:
        errors = [error for method, error in self._errors() if isinstance(method, BySteps)]
        return [f"Complex steps stood in for a slow reverse mode, and may be off by {sum(errors):.1g}."] * bool(errors)

    def in_complex128(self, contract: Contract) -> Solution:
        return by_differences(self.question, self.point, ConesJob, contract)

    def identity(self) -> str:
        return f"gradient of {super().identity()}"

    def result(self, values: list[Any]) -> np.ndarray:
        return sum(
            (self.contribution(task, value) for task, value in enumerate(values)), np.zeros(1 + len(self.point.units))
        )
