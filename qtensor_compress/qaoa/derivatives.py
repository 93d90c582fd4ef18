"""The gradient of an energy by its angles."""

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..circuits import expectations
from ..circuits.expectations import Plan, Request
from ..options import Options
from ..report import Result
from .angles import Angles, check_angles
from .ansatz import request
from .problem import Problem, as_problem, typical_weight


@dataclasses.dataclass(frozen=True)
class Gradient(Result):
    """``value`` is the energy."""

    d_gamma: np.ndarray
    d_beta: np.ndarray


def _request(problem: Problem, angles: Angles, route: str) -> Request:
    if not len(angles[0]):
        raise ValueError("A gradient needs at least one layer of angles.")
    if not 0 < (weight := typical_weight(problem)) * weight < math.inf:
        raise ValueError(
            f"Derivatives by γ go as the square of the weights, which are about {weight:.0e}, and a float cannot hold "
            "that. Scale the weights towards 1, and γ the other way."
        )
    return request(problem, angles, route, sloped=True)


def solve_gradient(problem: Problem, angles: Angles, route: str, options: Options, uses: int) -> Gradient:
    def present(found: expectations.Gradient) -> Gradient:
        return Gradient(found.value, found.report, *np.split(found.derivatives, 2))

    return _request(problem, angles, route).solve(options, present, uses)


def gradient(problem: Any, gamma: ArrayLike, beta: ArrayLike, *, route: str = "auto", **options: Any) -> Gradient:
    """An energy and its derivatives by every angle, by reverse mode. The arguments are those of ``energy``.

    The tolerance, relative to the sum of |weights|, and ``report.error_estimate`` are for the norm of the vector
    (value, d_gamma / w, d_beta), where w is the root mean square of the weights.
    """
    return solve_gradient(as_problem(problem), check_angles(gamma, beta), route, Options.of(**options), 0)


def gradient_plan(problem: Any, gamma: ArrayLike, beta: ArrayLike, *, route: str = "auto", **options: Any) -> Plan:
    """What ``gradient`` would do, for any angles of this depth."""
    return _request(as_problem(problem), check_angles(gamma, beta), route).plan(Options.of(**options))
