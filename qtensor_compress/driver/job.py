"""What the driver needs to know of a computation."""

import abc
import dataclasses
import hashlib
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..cluster.work import Finish, Place, Task, Work
from ..network.padding import runs
from ..options import SIGMAS
from ..planning.choice import rough_seconds
from ..planning.demand import Demand, Limits
from ..planning.plan import Plan
from ..runtime.host.inputs import Inputs

#: Gives a job's tensors in complex128, for each of its tasks. It is also told how often it will be called.
Contract = Callable[["Job", int], list[np.ndarray]]


class Solution(NamedTuple):
    result: Any
    #: What the tolerance is relative to, and the absolute error.
    scale: float
    error: float


class Job(abc.ABC):
    """Networks to contract, and the way from their values to a result."""

    route: str
    #: Equal for jobs that can share a plan.
    structure: Hashable
    #: Takes a contraction's value from the tensor that it leaves. It must be picklable.
    finish: Finish
    #: The tolerance is met when it is this many estimates or more.
    margin = SIGMAS
    #: Whether the networks are unitary circuits, judged beside a norm of 1. Nothing that is small in them can grow, so
    #: underflow is harmless, and the norms tell float32's error. Any other job has one task, with inputs of its own.
    unitary = True

    @abc.abstractmethod
    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        """The distinct networks, each with a first guess at the error that it may have."""

    def probe(self, limits: Limits, tolerance: float) -> Demand | None:
        """Of a job with many networks, one that is likely the hardest, to be refused before the others are built."""
        return None

    def rough_seconds(self, limits: Limits, tolerance: float) -> float:
        """A quick guess, to choose between ways of doing one job."""
        return sum(rough_seconds(demand, limits.machine) for demand in self.demands(limits, tolerance))

    def serves(self, plan: Plan) -> bool:
        return plan.route == self.route

    def as_planned(self, plan: Plan) -> "Job":
        """The form of this job whose networks are those of a plan that it serves."""
        return self

    def completed(self, plan: Plan, tolerance: float, given: Plan | None) -> Plan:
        """With the decisions of this job's own, and their prices. Those of a ``given`` plan count for more."""
        return plan

    def notes(self) -> list[str]:
        """On its last run."""
        return []

    @abc.abstractmethod
    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]: ...

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        """What runs the parts. A job that needs more than one sweep of each contraction brings its own."""
        return Work(plan, place, *self.prepare(plan), self.finish, seed)

    def probe_run(self, work: Work, seed: int) -> Work:
        """A run that rounds otherwise, whose contributions are compared with the first run's.

        Runs that all lost the answer would agree, so another seed is not enough. A probe also subtracts its dither,
        so that a value which was rounded to zero comes back as noise. That of any network gives the inputs random
        phases, and adds to each entry the most that underflow could have taken from it.
        """
        return dataclasses.replace(work, seed=seed, only_lossy=True, probing=True)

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

    def float32_error(self, errors: list[float]) -> float:
        """Of the result, from each task's. Tasks share their gates' rounding, so their errors add up."""
        return sum(float(np.abs(self.contribution(task, np.array([error]))).sum()) for task, error in enumerate(errors))

    def in_complex128(self, contract: Contract) -> Solution:
        """The error leaves out that of ``contract`` itself."""
        values = [*map(self.read, contract(self, 1))]
        return Solution(self.result(values), self.scale(values), self.least_error(values))

    def read(self, dense: np.ndarray) -> Any:
        """What ``finish`` gives, from a flat tensor on the host."""
        return dense


def digest(*parts: Any, arrays: Iterable[np.ndarray] = ()) -> str:
    total = hashlib.sha256(repr(parts).encode())
    for array in arrays:
        for run in runs(array):
            total.update(run.view(np.uint8).data)
    return total.hexdigest()
