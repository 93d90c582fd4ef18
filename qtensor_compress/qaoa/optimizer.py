"""Searches for good angles with SciPy."""

import dataclasses
import numbers
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..options import SIGMAS
from ..report import Result
from .angles import Angles, check_angles
from .derivatives import solve_gradient
from .expectation import solve_energy
from .history import Evaluation, History
from .problem import Problem, as_problem, typical_weight
from .series import Series
from .starts import first_angles, least_gain, ramp, scan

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
_USUAL_EVALUATIONS, _MOST_SCANNED = 16, 12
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


class _Search:
    """The evaluations of one search. A *gain* is how much better an energy is than the mean of random strings."""

    def __init__(
        self,
        problem: Problem,
        route: str,
        options: dict[str, Any],
        maximize: bool,
        most: int,
        callback: Callable[[Evaluation], None] | None,
    ) -> None:
        self.problem, self.route, self.maximize, self.most, self.callback = problem, route, maximize, most, callback
        self.series, self.history, self._began = Series(options), History(), time.perf_counter()
        self.sign = 1 if maximize else -1

    def gain(self, value: float) -> float:
        return self.sign * (value - self.problem.constant)

    @property
    def best(self) -> Evaluation:
        return max(self.history, key=lambda evaluation: self.gain(evaluation.value))

    def evaluate(self, angles: Angles, sloped: bool, name: str, **changes: Any) -> Any:
        """A ``Gradient`` if ``sloped``, or an ``Energy``. ``name`` is its checkpoint's. ``changes`` are options."""
        if len(self.history) == self.most:
            raise _Enough(False, f"Stopped after {self.most} evaluations.")
        solve = solve_gradient if sloped else solve_energy
        options = dataclasses.replace(self.series.next_options(self.most, name), **changes)
        result: Any = solve(self.problem, angles, self.route, options, min(self.most, _USUAL_EVALUATIONS))
        self.series.add(result.report)
        size = float(np.linalg.norm([result.d_gamma, result.d_beta])) if sloped else None
        facts = (len(self.history), time.perf_counter() - self._began, result.value, result.report.error_estimate, size)
        self.history.append(Evaluation(*facts, tuple(angles[0].tolist()), tuple(angles[1].tolist())))
        try:
            if self.callback:
                self.callback(self.history[-1])
        except StopIteration:
            raise _Enough(False, "Stopped by the callback.") from None
        return result

    def scan_ramps(self, layers: int) -> None:
        """By energies, which the plan of a gradient by the whole state cannot give. Most evaluations are left over."""
        changes = {"plan": None} if self.series.report.route == "adjoint" else {}
        scan(
            ramp(self.problem, layers, self.maximize),
            lambda *angles: self.gain(self.evaluate(angles, False, "ramp", **changes).value),
            least_gain(self.problem),
            min(_MOST_SCANNED, self.most // 3),
        )

    def descend(self, method: str, start: Angles, known: Any, name: str) -> tuple[bool, str]:
        """Whether it converged, and why it ended. ``known`` is the result at ``start``, if there is one."""
        import scipy.optimize

        # SciPy sees a cost of order one, and angles whose unit is a sensible first step.
        factor, sloped = -self.sign / (self.problem.scale or 1), METHODS[method]
        units = _FIRST_STEP * np.repeat([1 / typical_weight(self.problem), 1], len(start[0]))

        def objective(point: np.ndarray) -> Any:
            nonlocal known
            gamma, beta = np.split(np.concatenate(start) + point * units, 2)
            result = known if known and not point.any() else self.evaluate((gamma, beta), sloped, name)
            known, value = None, (result.value - self.problem.constant) * factor
            if not sloped:
                return value
            slopes = np.concatenate([result.d_gamma, result.d_beta])
            noise = (result.report.error_estimate or 0) + (result.report.float32_estimate or 0)
            if np.linalg.norm(slopes * units / _FIRST_STEP) <= 2 * noise:
                raise _Enough(True, "The gradient is zero within its error.")
            return value, slopes * units * factor

        settings = _settings(method, len(units), self.most)
        found = scipy.optimize.minimize(
            objective, np.zeros(len(units)), method=method, jac=sloped or None, options=settings
        )
        return bool(found.success), str(found.message)


def optimize(
    problem: Any,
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
    """A local optimum of the energy, from ``gamma`` and ``beta`` or from the best of a few guesses of depth ``p``.

    A cut is maximised and any other cost minimised, unless ``maximize`` says otherwise. ``callback`` gets each
    evaluation, and may raise ``StopIteration``. ``progress`` counts towards ``max_evaluations``.
    """
    problem, method = as_problem(problem), method_named(method)
    maximize = default_direction(problem) if maximize is None else maximize
    start = starting_angles(problem, p, gamma, beta, maximize)
    search = _Search(problem, route, options, maximize, _whole(max_evaluations, "max_evaluations"), callback)
    try:
        known, name = search.evaluate(start, METHODS[method], "run"), "run"
        if gamma is None and problem.terms:
            search.scan_ramps(len(start[0]))
        if (best := search.best).number:
            # Each start has checkpoints of its own, since a resumed search may scan further and choose another.
            start, name = (np.array(best.gamma), np.array(best.beta)), f"ramp{best.number - 1}-run"
            known = None if METHODS[method] else Result(best.value, search.series.report)
        converged, message = search.descend(method, start, known, name)
    except _Enough as enough:
        converged, message = enough.args
    if search.series.options.progress:
        search.series.options.progress(1.0)
    best = search.best
    if converged and search.gain(best.value) < least_gain(problem) + SIGMAS * (best.error_estimate or 0):
        converged = False
        message = (
            f"The search stalled at {best.value:.6g}, which is no better than random strings, whose mean is "
            f"{problem.constant:.6g}. Start from other angles{'' if gamma is None else ', or from the depth p alone'}."
        )
    angles = np.array(best.gamma), np.array(best.beta)
    return Optimum(best.value, search.series.report, *angles, search.history, converged, message)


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
