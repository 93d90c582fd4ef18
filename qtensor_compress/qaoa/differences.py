"""A gradient from differences of energies in complex128, for a tolerance that float32 cannot meet."""

from collections.abc import Callable

import numpy as np

from ..driver.job import Contract, Job, Solution
from .angles import Angles
from .problem import Problem

#: The central difference of fourth order: each point's multiple of the step, and its weight.
_STENCIL = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}
#: The step times the rate at which the energy can turn. Truncation and rounding then leave this share of the scale.
_STEP, _ERROR = 2e-3, 1e-11


def by_differences(
    problem: Problem,
    angles: Angles,
    weight: float,
    energy_job: Callable[[Problem, np.ndarray, np.ndarray], Job],
    contract: Contract,
) -> Solution:
    """The energy less its constant, then the derivatives by γ / ``weight``, then those by β."""
    coefficients, layers = np.array([coefficient for coefficient, _ in problem.terms]), len(angles[0])

    def energy(point: np.ndarray) -> float:
        job = energy_job(problem, point[:layers], point[layers:])
        return coefficients @ job.result([*map(job.read, contract(job, 1 + 2 * layers * len(_STENCIL)))])

    start, step = np.concatenate(angles), _STEP / (2 * max(len(coefficients), problem.qubits) ** 0.5)
    moves = np.diag(np.repeat([step / weight, step], layers))
    slopes = [sum(share * energy(start + at * move) for at, share in _STENCIL.items()) / step for move in moves]
    return Solution(np.array([energy(start), *slopes]), problem.scale, _ERROR * problem.scale)
