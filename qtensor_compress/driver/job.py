"""What the driver needs to know of a computation."""

import abc
import dataclasses
import hashlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ..execution.inputs import Inputs
from ..execution.work import Finish, Place, Task, Work
from ..planning.choice import rough_seconds
from ..planning.demand import Demand, Limits
from ..planning.padding import runs
from ..planning.plan import Plan

SIGMAS = 2.0


class Job(abc.ABC):
    """Networks to contract, and the way from their values to a result."""

    route: str
    #: Equal for jobs that can share a plan.
    structure: Hashable
    #: Takes a contraction's value from the tensor that it leaves. It must be picklable.
    finish: Finish
    #: Whether the result is one dense tensor, which is linear in each input.
    linear = False
    #: The tolerance is met when it is this many estimates or more.
    margin = SIGMAS
    #: Whether a tensor that falls below float32's range counts as zero, and is no error. In an expectation it does: at
    #: angles such as π/2 one holds only residues of cos(π/2), and unitary gates cannot make those matter beside 1.
    may_vanish = False

    @abc.abstractmethod
    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        """The distinct networks, each with a first guess at the error that it may have."""

    def probe(self, limits: Limits, tolerance: float) -> Demand | None:
        """Of a job with many networks, one that is likely the hardest, to be refused before the others are built."""
        return None

    def rough_seconds(self, limits: Limits, tolerance: float) -> float:
        """A quick guess, to choose between ways of doing one job."""
        return sum(rough_seconds(demand, limits.machine) for demand in self.demands(limits, tolerance))

    def for_plan(self, plan: Plan) -> "Job":
        """The job as the release that made this plan ran it."""
        return self

    def completed(self, plan: Plan, tolerance: float, given: Plan | None) -> Plan:
        """With the decisions of this job's own, in a plan that others of its structure share or that was ``given``."""
        return plan

    @abc.abstractmethod
    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]: ...

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        """What runs the parts. A job that needs more than one sweep of each contraction brings its own."""
        return Work(plan, place, *self.prepare(plan), self.finish, seed, may_vanish=self.may_vanish)

    def again(self, work: Work, seed: int) -> Work:
        """What gives the contributions that another seed changes."""
        return dataclasses.replace(work, seed=seed, only_lossy=True)

    @abc.abstractmethod
    def identity(self) -> str:
        """A digest of the structure and the values, for checkpoints."""

    @abc.abstractmethod
    def result(self, values: list[Any]) -> Any:
        """From each task's value."""

    @abc.abstractmethod
    def scale(self, values: list[Any]) -> float:
        """What the tolerance is relative to."""

    def contribution(self, task: int, value: Any) -> np.ndarray:
        """A task's share of the result, whose spread over seeds is its error."""
        return value

    def known_error(self, values: list[Any]) -> float | None:
        """The error of a lossy result, if it follows from one run."""
        return None

    def least_error(self, values: list[Any]) -> float:
        """What the error is taken to be, however well the seeds agree."""
        return 0.0


def digest(*parts: Any, arrays: Iterable[np.ndarray] = ()) -> str:
    total = hashlib.sha256(repr(parts).encode())
    for array in arrays:
        for run in runs(array):
            total.update(run.view(np.uint8).data)
    return total.hexdigest()
