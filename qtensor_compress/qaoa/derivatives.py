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
from .angles import Angles, check_angles, shaped
from .ansatz import Variation, request
from .problem import Problem, as_problem, typical_weight


@dataclasses.dataclass(frozen=True)
class Gradient(Result):
    """``value`` is the energy. The derivatives have the shapes of the angles."""

    d_gamma: np.ndarray
    d_beta: np.ndarray


def _request(problem: Problem, angles: Angles, variation: Variation, route: str) -> Request:
    if not len(angles[0]):
        raise ValueError("A gradient needs at least one layer of angles.")
    if not 0 < (weight := typical_weight(problem)) * weight < math.inf:
        raise ValueError(
            f"Derivatives by γ go as the square of the weights, which are about {weight:.0e}, and a float cannot hold "
            "that. Scale the weights towards 1, and γ the other way."
        )
    return request(problem, angles, route, True, variation)


def solve_gradient(
    problem: Problem, angles: Angles, variation: Variation, route: str, options: Options, uses: int
) -> Gradient:
    asked = _request(problem, angles, variation, route)

    def present(found: expectations.Gradient) -> Gradient:
        asked.experiment.lowered.circuit.noted(found)
        return Gradient(found.value, found.report, *shaped(found.derivatives, angles))

    return asked.solve(options, present, uses)


def gradient(
    problem: Any,
    gamma: ArrayLike,
    beta: ArrayLike,
    *,
    mixer: Any = None,
    initial: Any = None,
    route: str = "auto",
    **options: Any,
) -> Gradient:
    """An energy and its derivatives by every angle, by reverse mode. The arguments are those of ``energy``.

    The tolerance, relative to the sum of |weights|, and ``report.error_estimate`` are for the norm of the vector
    (value, d_gamma / w, d_beta), where w is the root mean square of the weights.
    """
    angles, variation = check_angles(gamma, beta, rows=True), Variation.of(mixer, initial)
    return solve_gradient(as_problem(problem), angles, variation, route, Options.of(**options), 0)


def gradient_plan(
    problem: Any,
    gamma: ArrayLike,
    beta: ArrayLike,
    *,
    mixer: Any = None,
    initial: Any = None,
    route: str = "auto",
    **options: Any,
) -> Plan:
    """What ``gradient`` would do, for any angles of this shape."""
    angles, variation = check_angles(gamma, beta, rows=True), Variation.of(mixer, initial)
    return _request(as_problem(problem), angles, variation, route).plan(Options.of(**options))
