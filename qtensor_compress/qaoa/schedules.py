"""Angles for many layers from a few numbers, or from those of fewer layers."""

import numpy as np
from numpy.typing import ArrayLike

from .angles import Angles, check_angles
from .terms import depth, finite_real, whole


def _middles(count: int) -> np.ndarray:
    return np.arange(count) + 0.5


def linear_ramp(p: int, gamma: float, beta: float) -> Angles:
    """As in annealing, γ rises from 0 to ``gamma``, and β falls from ``beta`` to 0. A layer has its middle's values."""
    times = _middles(depth(p)) / p
    return finite_real(gamma, "The ramp's", "gamma") * times, finite_real(beta, "The ramp's", "beta") * (1 - times)


def interp(gamma: ArrayLike, beta: ArrayLike, p: int | None = None) -> Angles:
    """INTERP: the same two curves, interpolated linearly at ``p`` layers. By default that is one more."""
    gamma, beta = check_angles(gamma, beta, rows=True)
    old = np.linspace(0, 1, whole(len(gamma), "The number of layers"))
    new = np.linspace(0, 1, len(old) + 1 if p is None else depth(p))
    weights = np.array([np.interp(new, old, row) for row in np.eye(len(old))]).T
    return weights @ gamma, weights @ beta


def waves(p: int, count: int) -> Angles:
    """The first sines of γ and cosines of β, as columns. They are orthogonal, with a squared norm of p / 2."""
    phases = np.outer(_middles(p), _middles(count)) * np.pi / p
    return np.sin(phases), np.cos(phases)


def fourier(u: ArrayLike, v: ArrayLike, p: int | None = None) -> Angles:
    """γ[i] = Σ u[k] sin((k + ½)(i + ½)π / p), and β the same of v and cosines. By default p is the length of u."""
    u, v = check_angles(u, v, rows=True, names=("u", "v"))
    sines, cosines = waves(depth(len(u) if p is None else p), len(u))
    return sines @ u, cosines @ v


def to_fourier(gamma: ArrayLike, beta: ArrayLike) -> Angles:
    """The ``(u, v)`` that ``fourier`` makes these angles of."""
    gamma, beta = check_angles(gamma, beta, rows=True)
    sines, cosines = waves(whole(p := len(gamma), "The number of layers"), p)
    return 2 / p * sines.T @ gamma, 2 / p * cosines.T @ beta
