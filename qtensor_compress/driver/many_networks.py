"""A job of many networks, such as light cones, for which the planning itself may cost more than is wise to spend."""

import abc
from collections.abc import Iterator
from typing import NamedTuple

from ..planning.demand import Demand, Limits
from .job import Job

#: For each tensor of a distinct network: the time to plan it, and what its plan holds. A plan that the host runs alone
#: was measured at 0.8 KiB, and one with passes at 1.3 KiB.
PLANNING_SECONDS, PLAN_BYTES = 5e-5, 1 << 10


class Guess(NamedTuple):
    """Seconds. A search can bring the running down, but not the planning, which is shared among the plan's uses."""

    planning: float
    running: float


class ManyNetworks(Job):
    """It shows its costs a little at a time, so that the planner can stop asking as soon as they are too high."""

    #: About how many runs its plan will serve.
    uses: int

    @abc.abstractmethod
    def guesses(self, limits: Limits) -> Iterator[Guess]:
        """Each is higher than the one before, and more work to make. The last is for the whole job."""

    @abc.abstractmethod
    def growing_demands(self, limits: Limits, tolerance: float) -> Iterator[tuple[list[Demand], float]]:
        """The demands of an ever larger share of the job, and that share. The last are those of all of it."""

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        *_, (demands, _) = self.growing_demands(limits, tolerance)
        return demands
