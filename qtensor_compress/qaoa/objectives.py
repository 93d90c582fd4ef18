"""What a search makes the best of, and what random strings would score. A *gain* is by how much a value beats those."""

import abc
import functools
from typing import NamedTuple

import numpy as np

from ..circuits.histograms.distribution import CostDistribution, Estimate, checked_alpha
from ..options import Options
from ..report import Report
from .angles import Angles
from .ansatz import Variation, sector_of
from .derivatives import solve_gradient
from .distributions import solve_distribution
from .expectation import solve_energy
from .problem import Problem
from .starts import deviation

#: A gain counts if it is this share of the deviation of a random string's cost, or of the chance that it is optimal.
_LEAST_GAIN = 0.1
FLOAT32_ACCURACY = 1e-6  # relative to the scale


class Reading(NamedTuple):
    value: float
    error: float | None
    report: Report
    slopes: Angles | None = None


class Objective(abc.ABC):
    """``maximize`` says which costs are the best."""

    #: What a message calls it.
    title: str
    has_gradient = False
    #: The value for random strings, of those that the state keeps to. It may be known only after a reading.
    random: float

    def __init__(self, problem: Problem, variation: Variation, maximize: bool, route: str) -> None:
        self.problem, self.variation, self.maximize, self.route = problem, variation, maximize, route
        self.sector = sector_of(problem, variation)
        #: 1 if a higher value is better, and otherwise -1.
        self.sign = 1 if maximize else -1

    @abc.abstractmethod
    def read(self, angles: Angles, sloped: bool, options: Options, uses: int) -> Reading: ...

    def gain(self, value: float) -> float:
        return self.sign * (value - self.random)

    @property
    def least_gain(self) -> float:
        return max(_LEAST_GAIN * deviation(self.problem, self.sector), FLOAT32_ACCURACY * self.problem.scale)

    def unit(self, value: float) -> float:
        """Of gains, in a descent that starts from this value."""
        return self.problem.scale or 1.0

    def _distribution(self, angles: Angles, options: Options) -> CostDistribution:
        return solve_distribution(self.problem, angles, self.variation, self.maximize, None, self.route, options)


def _reading(estimate: Estimate, report: Report) -> Reading:
    return Reading(float(estimate), estimate.error_estimate, report)


class Mean(Objective):
    title, has_gradient = "mean", True

    @functools.cached_property
    def random(self) -> float:  # type: ignore[override]
        return self.problem.constant + sum(c * self.sector.parity(qubits) for c, qubits in self.problem.terms)

    def read(self, angles: Angles, sloped: bool, options: Options, uses: int) -> Reading:
        solve = solve_gradient if sloped else solve_energy
        found = solve(self.problem, angles, self.variation, self.route, options, uses)
        slopes = (found.d_gamma, found.d_beta) if sloped else None
        return Reading(found.value, found.report.error_estimate, found.report, slopes)


class Cvar(Objective):
    title, alpha = "CVaR", 0.1

    def read(self, angles: Angles, sloped: bool, options: Options, uses: int) -> Reading:
        found = self._distribution(angles, options)
        costs, counts = (own[:: -self.sign].astype(float) for own in (found.costs, found.counts))
        taken = np.diff(np.minimum(np.cumsum(counts) / counts.sum(), self.alpha), prepend=0)
        self.random = float(taken @ costs / self.alpha)
        return _reading(found.cvar(self.alpha), found.report)


class OptimumProbability(Objective):
    title = "chance of the optimum"

    def __init__(self, problem: Problem, variation: Variation, maximize: bool, route: str) -> None:
        super().__init__(problem, variation, maximize, route)
        self.sign = 1

    def read(self, angles: Angles, sloped: bool, options: Options, uses: int) -> Reading:
        found = self._distribution(angles, options)
        self.random = int(found.counts[-1 if self.maximize else 0]) / sum(found.counts.tolist())
        return _reading(found.optimum_probability, found.report)

    @property
    def least_gain(self) -> float:
        return _LEAST_GAIN * self.random

    def unit(self, value: float) -> float:
        return max(value, self.random)


OBJECTIVES: dict[str, type[Objective]] = {"mean": Mean, "cvar": Cvar, "optimum_probability": OptimumProbability}


def objective_named(
    name: str, alpha: float | None, problem: Problem, variation: Variation, maximize: bool, route: str
) -> Objective:
    if (kind := OBJECTIVES.get(str(name).lower())) is None:
        raise ValueError(f"objective must be one of {', '.join(OBJECTIVES)}, not {name!r}.")
    objective = kind(problem, variation, maximize, route)
    if alpha is not None:
        if not isinstance(objective, Cvar):
            raise ValueError(f"alpha is the share of CVaR, but the objective is {name!r}. Give objective='cvar'.")
        objective.alpha = checked_alpha(alpha)
    return objective
