"""The probability of each cost in a QAOA state."""

from typing import Any

from numpy.typing import ArrayLike

from ..circuits.expectations import Plan
from ..circuits.histograms.distribution import CostDistribution
from ..circuits.histograms.request import BINS, HistogramRequest
from ..options import Options
from .angles import Angles, check_angles
from .ansatz import Ansatz, Variation, ansatz_for
from .problem import Problem, as_problem, direction


def _request(ansatz: Ansatz, angles: Angles, bins: int | None, route: str) -> HistogramRequest:
    return HistogramRequest(
        ansatz.within_sector, ansatz.at(angles), BINS if bins is None else bins, route, ansatz.sector
    )


def solve_distribution(
    problem: Problem,
    angles: Angles,
    variation: Variation,
    maximize: bool,
    bins: int | None,
    route: str,
    options: Options,
) -> CostDistribution:
    ansatz = ansatz_for(problem, angles, variation)
    return ansatz.circuit.noted(_request(ansatz, angles, bins, route).solve(options, maximize))


def distribution(
    problem: Any,
    gamma: ArrayLike,
    beta: ArrayLike,
    *,
    mixer: Any = None,
    initial: Any = None,
    maximize: bool | None = None,
    bins: int | None = None,
    route: str = "auto",
    **options: Any,
) -> CostDistribution:
    """The probability of each cost and of the optimum, means of functions of the cost, and CVaR, from one state.

    The problem says whether the best cost is the highest, as it is of a cut, unless ``maximize`` does. Costs
    that do not fit in ``bins`` even steps, by default 8192, share bins. The tolerance is the absolute error of the
    probability of any one set of costs. Where the number of ones is kept, only the strings that have it count.
    """
    problem, angles, variation = as_problem(problem), check_angles(gamma, beta, rows=True), Variation.of(mixer, initial)
    return solve_distribution(
        problem, angles, variation, direction(problem, maximize), bins, route, Options.of(**options)
    )


def distribution_plan(
    problem: Any,
    gamma: ArrayLike,
    beta: ArrayLike,
    *,
    mixer: Any = None,
    initial: Any = None,
    bins: int | None = None,
    route: str = "auto",
    **options: Any,
) -> Plan:
    """What ``distribution`` would do, with nothing allocated. It serves any angles of this shape."""
    angles = check_angles(gamma, beta, rows=True)
    ansatz = ansatz_for(as_problem(problem), angles, Variation.of(mixer, initial))
    return _request(ansatz, angles, bins, route).plan(Options.of(**options))
