"""The probability of each cost in a QAOA state."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..circuits.expectations import Plan
from ..circuits.histograms.distribution import CostDistribution
from ..circuits.histograms.request import BINS, HistogramRequest
from ..options import Options
from .angles import check_angles
from .ansatz import request
from .optimizer import default_direction
from .problem import Problem, as_problem


def _request(problem: Problem, gamma: ArrayLike, beta: ArrayLike, bins: int | None, route: str) -> HistogramRequest:
    energy = request(problem, check_angles(gamma, beta), "state")
    return HistogramRequest(energy.experiment, energy.point, BINS if bins is None else bins, route)


def distribution(
    problem: Any,
    gamma: ArrayLike,
    beta: ArrayLike,
    *,
    maximize: bool | None = None,
    bins: int | None = None,
    route: str = "auto",
    **options: Any,
) -> CostDistribution:
    """The probability of each cost and of the optimum, means of functions of the cost, and CVaR, from one state.

    The best cut is the highest, and the best of any other cost the lowest, unless ``maximize`` says otherwise. Costs
    that do not fit in ``bins`` even steps, by default 8192, share bins. The tolerance is the absolute error of the
    probability of any set of costs.
    """
    problem = as_problem(problem)
    if maximize is not None and not isinstance(maximize, bool | np.bool_):
        raise TypeError(f"maximize must be True, False or None, not {maximize!r}.")
    maximize = default_direction(problem) if maximize is None else bool(maximize)
    return _request(problem, gamma, beta, bins, route).solve(Options.of(**options), maximize)


def distribution_plan(
    problem: Any, gamma: ArrayLike, beta: ArrayLike, *, bins: int | None = None, route: str = "auto", **options: Any
) -> Plan:
    """What ``distribution`` would do, with nothing allocated. It serves any angles of this depth."""
    return _request(as_problem(problem), gamma, beta, bins, route).plan(Options.of(**options))
