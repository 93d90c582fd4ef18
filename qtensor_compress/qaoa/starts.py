"""Angles to start a search from, when only the depth is given."""

import functools
import math
from collections.abc import Callable

import numpy as np

from ..circuits.sectors import EVERYTHING, Sector
from .angles import Angles, fixed_angles
from .mixers import Layer
from .problem import Problem

_DEEPEST_FIXED = 11
#: The scan's steps, as factors of γ and of β: coarse ones first.
_STEPS = ((2.0, 1.0), (1.0, 1.5), (2**0.5, 1.0))
_SAMPLED_STRINGS, _TIE, _ROUNDING = 512, 0.01, 1e-12


def _field(problem: Problem) -> float:
    """The root mean square of what a qubit feels from the others, in random strings."""
    qubits = len({qubit for _, members in problem.terms for qubit in members})
    return float(np.hypot.reduce([0.0, *(c * (len(members) / qubits) ** 0.5 for c, members in problem.terms)])) or 1.0


@functools.lru_cache(maxsize=2)
def deviation(problem: Problem, sector: Sector = EVERYTHING) -> float:
    """Of the cost of a random string. Within a sector it is sampled."""
    if sector.groups and problem.scale:
        costs = problem.cost(sector.random(_SAMPLED_STRINGS, problem.qubits, np.random.default_rng(0)))
        return float(np.std((costs - problem.constant) / problem.scale)) * problem.scale
    return float(np.hypot.reduce([0.0, *(coefficient for coefficient, _ in problem.terms)]))


def first_angles(problem: Problem, p: int, maximize: bool) -> Angles:
    """The fixed angles of 3-regular graphs, with γ scaled to the field that a qubit feels; deeper ones interpolated."""
    gamma, beta = fixed_angles(min(p, _DEEPEST_FIXED))
    gamma, beta = (np.interp(np.linspace(0, 1, p), np.linspace(0, 1, len(own)), own) for own in (gamma, beta))
    return gamma * (0.75**0.5 / _field(problem)) * (1 if maximize else -1), beta


def ramp(problem: Problem, p: int, maximize: bool, mixer: Layer, sector: Sector) -> Angles:
    """γ rises and β falls, as in annealing, about the best single layer for many random terms of k qubits.

    Its gain goes as γ exp(-2γ² field²) sin 2β cos^(k-1) 2β, which is most at γ = 1 / (2 field) and sin² 2β = 1 / k.
    A move of several bits feels more, and within a sector much of the cost may be constant, as a penalty is.
    """
    field, times = _field(problem), (np.arange(p) + 0.5) / p
    shares = [((coefficient / field) ** 2, len(qubits)) for coefficient, qubits in problem.terms if coefficient]
    order = sum(share * k for share, k in shares) / sum(share for share, _ in shares) if shares else 2
    felt = deviation(problem, sector) / (deviation(problem) or 1)
    field *= mixer.flips**0.5 * (felt if felt > _ROUNDING else 1)
    gamma = (0.5 + times) / (2 * field) * (1 if maximize else -1)
    return gamma, (1.5 - times) * math.asin(order**-0.5) / 2 * mixer.beta_scale


def scan(centre: Angles, gain: Callable[[np.ndarray, np.ndarray], float], most: int, any_signs: bool) -> None:
    """Asks for the ``gain`` of up to ``most`` multiples of the angles, going on each way for as long as it grows.

    Angles that are too large scramble the state, and leave no slope to follow. Small ones always gain something, so
    much smaller ones are tried first, while the gain is below 1. With ``any_signs``, so are the other signs.
    """
    gains: dict[tuple[str, ...], float] = {}

    def at(factors: np.ndarray) -> float:
        key = tuple(f"{factor:.6e}" for factor in factors)
        if key not in gains and len(gains) < most:
            gains[key] = gain(factors[0] * centre[0], factors[1] * centre[1])
        return gains.get(key, -math.inf)

    best, signs = np.ones(2), np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)][: 4 if any_signs else 1])
    for sizes in [0.25, 0.75] ** np.arange(4)[:, None]:
        for other in sizes * signs if (sizes == 1).all() or at(best) < 1 else ():
            # Often turning both signs changes nothing but the rounding.
            if at(best) + _TIE < at(other):
                best = other
    for step in np.array(_STEPS):
        for move in (step, 1 / step):
            start = best
            # Among large angles the gain is rugged, so on the way down one worse step does not end the walk.
            while better := [n for n in range(1, 3 if move.prod() < 1 else 2) if at(best) < at(best * move**n)][:1]:
                best = best * move ** better[0]
            if best is not start:
                break
