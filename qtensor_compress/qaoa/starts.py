"""Angles to start a search from, when only the depth is given."""

import math
from collections.abc import Callable

import numpy as np

from .angles import Angles, fixed_angles
from .problem import Problem

_DEEPEST_FIXED = 11
#: The scan's steps, as factors of γ and of β: coarse ones first.
_STEPS = ((2.0, 1.0), (1.0, 1.5), (2**0.5, 1.0))
#: A gain counts if it is this share of the standard deviation of a random string's cost.
_LEAST_GAIN = 0.1


def _field(problem: Problem) -> float:
    """The root mean square of what a qubit feels from the others, in random strings."""
    qubits = len({qubit for _, members in problem.terms for qubit in members})
    return float(np.hypot.reduce([0.0, *(c * (len(members) / qubits) ** 0.5 for c, members in problem.terms)])) or 1.0


def least_gain(problem: Problem) -> float:
    """An energy that is not this far from the constant, which is the mean of random strings, is no better than they."""
    return _LEAST_GAIN * float(np.hypot.reduce([0.0, *(coefficient for coefficient, _ in problem.terms)]))


def first_angles(problem: Problem, p: int, maximize: bool) -> Angles:
    """The fixed angles of 3-regular graphs, with γ scaled to the field that a qubit feels; deeper ones interpolated."""
    gamma, beta = fixed_angles(min(p, _DEEPEST_FIXED))
    gamma, beta = (np.interp(np.linspace(0, 1, p), np.linspace(0, 1, len(own)), own) for own in (gamma, beta))
    return gamma * (0.75**0.5 / _field(problem)) * (1 if maximize else -1), beta


def ramp(problem: Problem, p: int, maximize: bool) -> Angles:
    """γ rises and β falls, as in annealing, about the best single layer for many random terms of k qubits.

    Its gain goes as γ exp(-2γ² field²) sin 2β cos^(k-1) 2β, which is most at γ = 1 / (2 field) and sin² 2β = 1 / k.
    """
    field, times = _field(problem), (np.arange(p) + 0.5) / p
    shares = [((coefficient / field) ** 2, len(qubits)) for coefficient, qubits in problem.terms if coefficient]
    order = sum(share * k for share, k in shares) / sum(share for share, _ in shares) if shares else 2
    return (0.5 + times) / (2 * field) * (1 if maximize else -1), (1.5 - times) * math.asin(order**-0.5) / 2


def scan(centre: Angles, gain: Callable[[np.ndarray, np.ndarray], float], least: float, most: int) -> None:
    """Asks for the ``gain`` of up to ``most`` multiples of the angles, going on each way for as long as it grows.

    Angles that are too large scramble the state, and leave no slope to follow. Small ones always gain something, so
    much smaller ones are tried first, while the gain is below ``least``.
    """
    gains: dict[tuple[float, float], float] = {}

    def at(factors: np.ndarray) -> float:
        key = tuple(np.log(factors).round(6))
        if key not in gains and len(gains) < most:
            gains[key] = gain(factors[0] * centre[0], factors[1] * centre[1])
        return gains.get(key, -math.inf)

    best = np.ones(2)
    for smaller in [0.25, 0.75] ** np.arange(1, 4)[:, None]:
        if at(best) < least and at(smaller) > at(best):
            best = smaller
    for step in np.array(_STEPS):
        for move in (step, 1 / step):
            start = best
            while at(best) < at(best * move):
                best = best * move
            if best is not start:
                break
