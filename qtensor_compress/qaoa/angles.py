"""QAOA angles. Ours are textbook radians: layer k applies exp(-i γ[k] C), then exp(-i β[k] ΣX)."""

import json
import numbers
import reprlib
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .terms import whole

Angles = tuple[NDArray[np.float64], NDArray[np.float64]]


def _published(name: str) -> Any:
    return json.loads(resources.files(__package__).joinpath(f"{name}.json").read_bytes())


def _of_depth(depths: dict[str, Any], p: int, title: str) -> Angles:
    if isinstance(p, bool) or not isinstance(p, numbers.Integral):
        raise TypeError(f"p must be a whole number, not {p!r}.")
    if str(p) not in depths:
        raise ValueError(f"{title} exist for p = 1 to {len(depths)}, not for p = {p}. Give gamma and beta.")
    return check_angles(depths[str(p)]["gamma"], depths[str(p)]["beta"])


def fixed_angles(p: int, degree: int = 3) -> Angles:
    """``(gamma, beta)`` of depth ``p`` for MaxCut on unweighted regular graphs, of a degree from 3 to 11.

    The figures are those of Wurtz and Lykov, "The fixed angle conjecture for QAOA on regular MaxCut graphs",
    arXiv:2107.00677.
    """
    degrees = _published("fixed_angles")["degrees"]
    if str(whole(degree, "degree")) not in degrees:
        raise ValueError(f"Fixed angles exist for the degrees 3 to {max(map(int, degrees))}, not for {degree}.")
    return _of_depth(degrees[str(degree)], p, f"Fixed angles of degree {degree}")


def sk_angles(p: int, qubits: int) -> Angles:
    """``(gamma, beta)`` that minimise the Sherrington-Kirkpatrick cost, Σ J Z Z over all pairs, where J has variance 1.

    The figures are those for many qubits of Basso, Farhi, Marwaha, Villalonga and Zhou, arXiv:2110.14206.
    """
    gamma, beta = _of_depth(_published("sk_angles")["depths"], p, "Angles for the SK model")
    return -gamma / whole(qubits, "qubits") ** 0.5, beta


def check_angles(
    gamma: ArrayLike, beta: ArrayLike, rows: bool = False, names: tuple[str, str] = ("gamma", "beta")
) -> Angles:
    """Copies as finite float64 arrays of one length, the depth. A bare number is one layer.

    With ``rows``, a layer may be a row of angles.
    """
    gamma, beta = _layers(gamma, names[0], rows), _layers(beta, names[1], rows)
    if len(gamma) != len(beta):
        raise ValueError(
            f"Each layer needs both angles, but {names[0]} has {len(gamma)} and {names[1]} has {len(beta)}."
        )
    return gamma, beta


def shaped(flat: NDArray[np.float64], like: Angles) -> Angles:
    """From every γ and then every β."""
    gamma, beta = np.split(flat, [like[0].size])
    return gamma.reshape(like[0].shape), beta.reshape(like[1].shape)


def from_qtensor(gamma: ArrayLike, beta: ArrayLike) -> Angles:
    """Our angles for the ``gamma`` and ``beta`` arguments of QTensor's composers and simulators."""
    gamma, beta = check_angles(gamma, beta)
    return -2 * np.pi * gamma, np.pi * beta


def to_qtensor(gamma: ArrayLike, beta: ArrayLike) -> Angles:
    """The inverse of ``from_qtensor``."""
    gamma, beta = check_angles(gamma, beta)
    return gamma / (-2 * np.pi), beta / np.pi


def _layers(angles: ArrayLike, name: str, rows: bool) -> NDArray[np.float64]:
    wanted = f"{name} must be a flat list with one angle for each layer" + ", or have equally long rows" * rows
    try:
        vector = np.atleast_1d(angles)
    except ValueError:
        raise ValueError(f"{wanted}.") from None
    if vector.dtype.kind not in "iuf":
        raise TypeError(f"{name} must hold real numbers, not {reprlib.repr(angles)}.")
    if vector.ndim > 1 + rows:
        raise ValueError(f"{wanted}, but has shape {vector.shape}.")
    if not np.isfinite(vector).all():
        raise ValueError(f"{name} must be finite, but is {reprlib.repr(vector.tolist())}.")
    return vector.astype(np.float64)
