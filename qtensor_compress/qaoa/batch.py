"""Energies for many sets of angles."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..report import Result
from .angles import check_angles
from .ansatz import request
from .expectation import solve_energy
from .problem import as_problem
from .series import Series


@dataclasses.dataclass(frozen=True)
class Energies(Result):
    """``value`` has the shape of the batch."""

    #: Each term's share of each energy, along one more axis.
    terms: np.ndarray
    #: Of each energy; NaN where it was not estimated.
    error_estimates: np.ndarray


def _rows(gammas: ArrayLike, betas: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    try:
        gammas, betas = np.asarray(gammas), np.asarray(betas)
    except ValueError:
        raise ValueError("Every set of angles in a batch must have the same number of layers.") from None
    if min(gammas.ndim, betas.ndim) < 1 or max(gammas.ndim, betas.ndim) < 2 or gammas.shape[-1] != betas.shape[-1]:
        raise ValueError(
            f"gammas and betas need the shape (sets, layers), but have {gammas.shape} and {betas.shape}. "
            "For a list of one-layer angles, pass gammas[:, None]."
        )
    try:
        gammas, betas = np.broadcast_arrays(gammas, betas)
    except ValueError:
        raise ValueError(f"gammas and betas, of shapes {gammas.shape} and {betas.shape}, do not broadcast.") from None
    check_angles(gammas.ravel(), betas.ravel())
    return gammas, betas


def energies(problem: Any, gammas: ArrayLike, betas: ArrayLike, *, route: str = "auto", **options: Any) -> Energies:
    """``energy`` for a batch of angles, on one plan. The last axis counts layers, and the others broadcast.

    The tolerance holds for each energy. The report has the total times, and the largest peak and error.
    """
    problem, series, (gammas, betas) = as_problem(problem), Series(options), _rows(gammas, betas)
    shape = gammas.shape[:-1]
    values, errors, terms = np.empty(shape), np.empty(shape), np.empty((*shape, len(problem.terms)))
    first = (0,) * len(shape)
    uses = values.size * request(problem, (gammas[first], betas[first]), route).calls(series.options)
    for at in np.ndindex(shape):
        result = solve_energy(problem, (gammas[at], betas[at]), route, series.next_options(values.size), uses)
        series.add(result.report)
        values[at], terms[at], errors[at] = result.value, result.terms, result.report.error_estimate
    return Energies(values, series.report, terms, errors)
