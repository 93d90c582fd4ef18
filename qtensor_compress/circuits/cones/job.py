"""The job of contracting each distinct light cone."""

import collections
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...cluster.work import Task
from ...driver.many_networks import PLANNING_SECONDS, Guess, ManyNetworks
from ...driver.pilot import tail_bits
from ...network.tree import Tree
from ...planning.demand import Demand, Limits
from ...planning.plan import Plan
from ...planning.refusal import Refusal
from ...runtime import results
from ...runtime.host.inputs import Inputs
from ..operations import SourceList, Values
from ..question import Question
from .merging import HOPELESS_BITS, cones_of

#: A string's error is far smaller than its intermediates', whose noise averages out.
ERROR_PER_TOLERANCE = 3


class ConesJob(ManyNetworks):
    """Its result is the expectation of each string."""

    route = "cones"
    tensor_planning_seconds = PLANNING_SECONDS

    def __init__(self, question: Question, values: Values, identity: Callable[[str], str] = str, uses: int = 1) -> None:
        self.question, self.values, self._identity, self.cones = question, values, identity, cones_of(question)
        self.uses, self.structure, self.finish = uses, (self.route, question.name), results.dense

    def probe(self, limits: Limits, tolerance: float) -> Demand | None:
        if not self.question.strings:
            return None
        if math.inf in self.cones.busiest_seconds(limits.machine):
            refusal = Refusal(
                f"No order was found for the busiest light cone whose tensors stay within 2^{HOPELESS_BITS} elements. "
                "No memory or tolerance helps: use a smaller depth or problem."
            )
            refusal.hopeless = True
            raise refusal
        return Demand(self.cones.busiest, ERROR_PER_TOLERANCE * tolerance)

    def guesses(self, limits: Limits) -> Iterator[Guess]:
        """As if each string had a cone of its own, like the busiest. A cone costs no less than its last few layers."""
        count = len(self.question.strings)
        each = count * self.tensor_planning_seconds / self.uses
        yield Guess(count and each * self.cones.least_tensors, 0.0)
        planning = count and each * self.cones.busiest_tensors
        yield Guess(planning, 0.0)
        for seconds in self.cones.busiest_seconds(limits.machine) if count else ():
            yield Guess(planning, count * seconds)

    def growing_demands(self, limits: Limits, tolerance: float) -> Iterator[tuple[list[Demand], float]]:
        error = ERROR_PER_TOLERANCE * tolerance
        for networks, tasks, sources, task_of in self.cones.merging():
            counts, repeats = collections.Counter(task.contraction for task in tasks), 2 if len(tasks) > 8 else 5
            pilots = {task.contraction: functools.partial(self._tail_bits, task, sources) for task in tasks}
            yield (
                [Demand(x, error, count=counts[n], repeats=repeats, pilot=pilots[n]) for n, x in enumerate(networks)],
                len(task_of) / max(1, len(self.question.strings)),
            )

    def _tail_bits(self, task: Task, sources: SourceList, error: float, tree: Tree) -> float:
        listed = list(sources)
        return tail_bits([listed[number].array(self.values) for number in task.sources], error, tree)

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        _, tasks, sources, _ = self.cones.merged
        uploaded = {int(task.sources[n]) for task in tasks for n in plan.contractions[task.contraction].uploaded}
        return Inputs(sources.arrays(self.values), uploaded), tasks

    def identity(self) -> str:
        return self._identity(self.route)

    def result(self, values: list[Any]) -> np.ndarray:
        return np.array([value[0].real for value in values])[self.cones.merged.task_of]

    def scale(self, values: list[Any]) -> float:
        return self.question.scale

    @functools.cached_property
    def weights(self) -> np.ndarray:
        """For each task, in each observable."""
        return np.array([np.bincount(self.cones.merged.task_of, row) for row in self.question.weights]).T

    def contribution(self, task: int, value: Any) -> np.ndarray:
        return self.weights[task] * value.real

    def float32_error(self, errors: list[float]) -> float:
        """Tasks share their gates' rounding, so their errors add up."""
        return float((np.array(errors) @ np.abs(self.weights)).max()) if errors else 0.0
