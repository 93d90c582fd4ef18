"""Searches for good angles with SciPy."""

import dataclasses
import numbers
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..report import Result
from .angles import Angles, check_angles, fixed_angles
from .derivatives import gradient_jobs, solve_gradient
from .expectation import energy_jobs, solve_energy
from .history import Evaluation, History
from .problem import Problem, as_problem, typical_weight
from .series import Series

#: SciPy's methods, and whether each takes the gradient.
METHODS = {
    "L-BFGS-B": True,
    "BFGS": True,
    "CG": True,
    "SLSQP": True,
    "COBYLA": False,
    "Nelder-Mead": False,
    "Powell": False,
}
_DEEPEST_FIXED, _USUAL_EVALUATIONS = 11, 16
_FIRST_STEP = 0.25  # radians; a whole radian would leave the valley of the start
_EXACT_ACCURACY = 1e-6  # of float32 arithmetic, relative to the scale


@dataclasses.dataclass(frozen=True)
class Optimum(Result):
    """``value`` is the energy at the best angles that were tried."""

    gamma: np.ndarray
    beta: np.ndarray
    history: History = dataclasses.field(repr=False)
    converged: bool
    message: str


def _whole(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if value < 1:
        raise ValueError(f"{name} must be at least 1, but is {value}.")
    return int(value)


def first_angles(problem: Problem, p: int, maximize: bool) -> Angles:
    """The fixed angles of 3-regular graphs, with γ scaled to the field that a qubit feels; deeper ones interpolated."""
    gamma, beta = fixed_angles(min(p, _DEEPEST_FIXED))
    gamma, beta = (np.interp(np.linspace(0, 1, p), np.linspace(0, 1, len(own)), own) for own in (gamma, beta))
    qubits = len({qubit for _, members in problem.terms for qubit in members})
    field = np.hypot.reduce([0.0, *(c * (len(members) / qubits) ** 0.5 for c, members in problem.terms)])
    return gamma * (0.75**0.5 / (field or 1)) * (1 if maximize else -1), beta


def starting_angles(
    problem: Problem, p: int | None, gamma: ArrayLike | None, beta: ArrayLike | None, maximize: bool
) -> Angles:
    if gamma is None and beta is None and p is not None:
        return first_angles(problem, _whole(p, "p"), maximize)
    if gamma is None or beta is None:
        raise ValueError("Give the depth p, or both gamma and beta to start from.")
    angles = check_angles(gamma, beta)
    if _whole(len(angles[0]), "The number of layers") != p and p is not None:
        raise ValueError(f"p is {p}, but gamma and beta have {len(angles[0])} layers.")
    return angles


def method_named(method: str) -> str:
    for name in METHODS:
        if name.lower() == str(method).lower():
            return name
    raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")


def default_direction(problem: Problem) -> bool:
    """Whether to maximise: a cut is, and other costs are not."""
    return any(problem.term_constants)


class _Enough(Exception):
    """Ends the search early, with whether it converged and why."""


def optimize(
    graph: Any,
    p: int | None = None,
    gamma: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    *,
    method: str = "L-BFGS-B",
    maximize: bool | None = None,
    max_evaluations: int = 200,
    callback: Callable[[Evaluation], None] | None = None,
    route: str = "auto",
    **options: Any,
) -> Optimum:
    """A local optimum of the energy, from ``gamma`` and ``beta`` or from a guess of depth ``p``.

    A cut is maximised and any other cost minimised, unless ``maximize`` says otherwise. ``callback`` gets each
    evaluation, and may raise ``StopIteration``. ``progress`` counts towards ``max_evaluations``.
    """
    import scipy.optimize

    problem, series, method = as_problem(graph), Series(options), method_named(method)
    maximize = default_direction(problem) if maximize is None else maximize
    start, most = starting_angles(problem, p, gamma, beta, maximize), _whole(max_evaluations, "max_evaluations")
    # SciPy sees a cost of order one, and angles whose unit is a sensible first step.
    factor = (-1 if maximize else 1) / (problem.scale or 1)
    units = _FIRST_STEP * np.repeat([1 / typical_weight(problem), 1], len(start[0]))
    history, began = History(), time.perf_counter()

    def objective(point: np.ndarray) -> Any:
        if len(history) == most:
            raise _Enough(False, f"Stopped after {most} evaluations.")
        gammas, betas = np.split(np.concatenate(start) + point * units, 2)
        jobs, solve = (gradient_jobs, solve_gradient) if METHODS[method] else (energy_jobs, solve_energy)
        uses = min(most, _USUAL_EVALUATIONS)
        result: Any = solve(problem, jobs(problem, gammas, betas, route, uses), series.next_options(most))
        series.add(result.report)
        slopes = np.concatenate([result.d_gamma, result.d_beta]) if METHODS[method] else None
        size, error = None if slopes is None else float(np.linalg.norm(slopes)), result.report.error_estimate
        angles = tuple(gammas.tolist()), tuple(betas.tolist())
        history.append(Evaluation(len(history), time.perf_counter() - began, result.value, error, size, *angles))
        try:
            if callback:
                callback(history[-1])
        except StopIteration:
            raise _Enough(False, "Stopped by the callback.") from None
        noise = (error or 0) + (result.report.float32_estimate or 0)
        if slopes is not None and np.linalg.norm(slopes * units / _FIRST_STEP) <= 2 * noise:
            raise _Enough(True, "The gradient is zero within its error.")
        value = (result.value - problem.constant) * factor
        return value if slopes is None else (value, slopes * units * factor)

    try:
        found = scipy.optimize.minimize(
            objective,
            np.zeros(len(units)),
            method=method,
            jac=METHODS[method] or None,
            options=_settings(method, len(units), most),
        )
        converged, message = bool(found.success), str(found.message)
    except _Enough as enough:
        converged, message = enough.args
    if series.options.progress:
        series.options.progress(1.0)
    best = min(history, key=lambda evaluation: evaluation.value * factor)
    return Optimum(best.value, series.report, np.array(best.gamma), np.array(best.beta), history, converged, message)


def _settings(method: str, angles: int, most: int) -> dict[str, Any]:
    """Criteria that float32 energies can meet. The limit on evaluations is ours to keep."""
    flat, near = 100 * _EXACT_ACCURACY, 1e-2
    own: dict[str, dict[str, Any]] = {
        "L-BFGS-B": {"ftol": _EXACT_ACCURACY / 10, "gtol": flat},
        "SLSQP": {"ftol": _EXACT_ACCURACY / 10},
        "COBYLA": {"tol": near / 2},
        "Nelder-Mead": {"initial_simplex": np.eye(angles + 1, angles, -1) / 2, "xatol": near, "fatol": _EXACT_ACCURACY},
        "Powell": {"xtol": near, "ftol": 10 * _EXACT_ACCURACY},
    }
    return {"maxiter": most + angles + 2, **own.get(method, {"gtol": flat})}
