"""Energies for many sets of angles."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..circuits.series import Series
from ..report import Result
from .angles import Angles, check_angles
from .ansatz import Variation, request
from .expectation import solve_energy
from .problem import as_problem


@dataclasses.dataclass(frozen=True)
class Energies(Result):
    """``value`` has the shape of the batch."""

    #: Each term's share of each energy, along one more axis.
    terms: np.ndarray
    #: Of each energy; NaN where it was not estimated.
    error_estimates: np.ndarray


def _sets(gammas: ArrayLike, betas: ArrayLike, axes: int) -> tuple[np.ndarray, np.ndarray]:
    """The last ``axes`` of each are one set's."""
    try:
        gammas, betas = np.asarray(gammas), np.asarray(betas)
    except ValueError:
        raise ValueError("Every set of angles in a batch must have the same number of layers.") from None
    least, most = sorted((gammas.ndim, betas.ndim))
    if least < axes or most <= axes or gammas.shape[-axes] != betas.shape[-axes]:
        wanted, hint = (
            ("(sets, layers)", "For one-layer angles, pass gammas[:, None], and for rows of them multi_angle=True.")
            if axes == 1
            else ("(sets, layers, angles)", "A row of one angle serves its whole layer.")
        )
        raise ValueError(f"gammas and betas need the shape {wanted}, but have {gammas.shape} and {betas.shape}. {hint}")
    try:
        shape = np.broadcast_shapes(gammas.shape[:-axes], betas.shape[:-axes])
    except ValueError:
        raise ValueError(f"gammas and betas, of shapes {gammas.shape} and {betas.shape}, do not broadcast.") from None
    check_angles(gammas.reshape(1, -1), betas.reshape(1, -1), rows=True)
    gammas, betas = (np.broadcast_to(own, shape + own.shape[-axes:]) for own in (gammas, betas))
    return gammas, betas


def one_set(gamma: np.ndarray, beta: np.ndarray) -> Angles:
    """In a batch, a row of one angle serves its whole layer."""
    gamma, beta = (own[:, 0] if own.shape[1:] == (1,) else own for own in (gamma, beta))
    return gamma, beta


def energies(
    problem: Any,
    gammas: ArrayLike,
    betas: ArrayLike,
    *,
    mixer: Any = None,
    initial: Any = None,
    multi_angle: bool = False,
    route: str = "auto",
    **options: Any,
) -> Energies:
    """``energy`` for a batch of angles, on one plan. The last axis counts layers, and the others broadcast.

    With ``multi_angle``, one more axis follows, for the terms or for the mixer's parts. The tolerance holds for each
    energy. The report has the total times, and the largest peak and error.
    """
    problem, series, variation = as_problem(problem), Series(options), Variation.of(mixer, initial)
    gammas, betas = _sets(gammas, betas, axes := 2 if multi_angle else 1)
    shape = gammas.shape[:-axes]
    values, errors, terms = np.empty(shape), np.empty(shape), np.empty((*shape, len(problem.terms)))
    blank = one_set(np.zeros(gammas.shape[-axes:]), np.zeros(betas.shape[-axes:]))
    uses = values.size * request(problem, blank, route, False, variation).calls(series.options)
    for at in np.ndindex(shape):
        angles = one_set(gammas[at], betas[at])
        result = solve_energy(problem, angles, variation, route, series.next_options(values.size), uses)
        series.add(result.report)
        values[at], terms[at], errors[at] = result.value, result.terms, result.report.error_estimate
    return Energies(values, series.report, terms, errors)
