"""The expected cost of a QAOA state."""

import dataclasses
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ..circuits.expectations import Expectation, Plan
from ..options import Options
from ..report import Result
from .angles import Angles, check_angles
from .ansatz import request
from .problem import Problem, as_problem


@dataclasses.dataclass(frozen=True)
class Energy(Result):
    """``terms`` has each term's share of the value: for MaxCut, each edge's expected cut."""

    terms: NDArray[Any]


def solve_energy(problem: Problem, angles: Angles, route: str, options: Options, uses: int, wait: bool = True) -> Any:
    def present(found: Expectation) -> Energy:
        return Energy(float(found.value[0]), found.report, found.terms[0] + problem.term_constants)

    return request(problem, angles, route).solve(options, present, uses, wait)


def energy(
    problem: Any, gamma: ArrayLike, beta: ArrayLike, *, route: str = "auto", wait: bool = True, **options: Any
) -> Any:
    """<C> after exp(-iγC) and exp(-iβΣX) for each layer, for a NetworkX graph (MaxCut) or any ``Problem``.

    Returns an ``Energy`` or, with ``wait=False``, a ``Future`` of one. ``route`` forces light ``cones`` or the whole
    ``state``. The tolerance is relative to the sum of |weights|.
    """
    return solve_energy(as_problem(problem), check_angles(gamma, beta), route, Options.of(**options), 0, wait)


def plan(problem: Any, gamma: ArrayLike, beta: ArrayLike, *, route: str = "auto", **options: Any) -> Plan:
    """What one ``energy`` would do, with nothing allocated. It serves any angles of the same depth, as ``plan=``."""
    return request(as_problem(problem), check_angles(gamma, beta), route).plan(Options.of(**options))
