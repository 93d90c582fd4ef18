"""The evaluations of one search, and the descents that SciPy makes of them."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..circuits.series import Series
from .angles import Angles, shaped
from .ansatz import PLAIN
from .history import Evaluation, History
from .limits import Limits
from .objectives import FLOAT32_ACCURACY, Objective, Reading
from .problem import typical_weight


class Method(NamedTuple):
    sloped: bool
    bounded: bool = True


#: SciPy's methods: whether each takes the gradient, and bounds.
METHODS = {
    "L-BFGS-B": Method(True),
    "BFGS": Method(True, False),
    "CG": Method(True, False),
    "SLSQP": Method(True),
    "COBYLA": Method(False),
    "Nelder-Mead": Method(False),
    "Powell": Method(False),
}
_USUAL_EVALUATIONS = 16
_FIRST_STEP = 0.25  # radians; a whole radian would leave the valley of the start


class Stopped(Exception):
    """Ends the whole search early, and says why."""


class _Flat(Exception):
    """Ends a descent."""


class Trial(NamedTuple):
    number: int
    angles: Angles
    reading: Reading


class Descent(NamedTuple):
    best: Trial
    converged: bool
    message: str


class Search:
    """``final`` has the shapes of the angles that it is to end with, which are those that a given plan is for."""

    def __init__(
        self,
        objective: Objective,
        method: str,
        limits: Limits,
        final: Angles,
        most: int,
        callback: Callable[[Evaluation], None] | None,
        options: dict[str, Any],
    ) -> None:
        self.objective, self.method, self.limits, self.most = objective, method, limits, most
        self.sloped, self._shapes, self._callback = METHODS[method].sloped, [own.shape for own in final], callback
        self.series, self.history, self.trials = Series(options), History(), list[Trial]()
        self._began = time.perf_counter()

    def gain(self, trial: Trial) -> float:
        return self.objective.gain(trial.reading.value)

    def best_of(self, trials: list[Trial]) -> Trial:
        """Of the deepest."""
        return max(trials, key=lambda trial: (len(trial.angles[0]), self.gain(trial)))

    def _plan_serves(self, angles: Angles, sloped: bool) -> bool:
        """The plan of a gradient gives energies only if it is one of the same light cones."""
        alike = self.objective.variation == PLAIN and self.series.report.route == "cones"
        return [own.shape for own in angles] == self._shapes and (sloped == self.sloped or alike)

    def evaluate(self, angles: Angles, sloped: bool, name: str) -> Trial:
        """At the nearest angles within the limits. ``name`` is its checkpoint's."""
        if len(self.history) == self.most:
            raise Stopped(f"Stopped after {self.most} evaluations.")
        angles, options = self.limits.nearest(angles), self.series.next_options(self.most, name)
        if not self._plan_serves(angles, sloped):
            options = dataclasses.replace(options, plan=None)
        reading = self.objective.read(angles, sloped, options, min(self.most, _USUAL_EVALUATIONS))
        self.series.add(reading.report)
        size = float(np.linalg.norm(np.concatenate(reading.slopes, axis=None))) if reading.slopes else None
        facts = (len(self.history), time.perf_counter() - self._began, reading.value, reading.error, size)
        self.trials.append(Trial(len(self.history), angles, reading))
        self.history.append(Evaluation(*facts, *map(_tuples, angles)))
        try:
            if self._callback:
                self._callback(self.history[-1])
        except StopIteration:
            raise Stopped("Stopped by the callback.") from None
        return self.trials[-1]

    def descend(self, start: Trial, name: str) -> Descent:
        """SciPy sees a cost of order one, and coordinates whose unit is a sensible first step from the start."""
        import scipy.optimize

        objective, first, (gamma, beta) = self.objective, len(self.trials), start.angles
        steps = _FIRST_STEP / typical_weight(objective.problem), _FIRST_STEP
        by_gamma, by_beta = (own * step for own, step in zip(self.limits.directions(len(gamma)), steps, strict=True))
        origin, unit = (0 * by_gamma.T @ gamma, 0 * by_beta.T @ beta), objective.unit(start.reading.value)
        size = origin[0].size + origin[1].size

        def cost(point: np.ndarray) -> Any:
            u, v = shaped(point, origin)
            known = not point.any() and (start.reading.slopes or not self.sloped)
            trial = start if known else self.evaluate((gamma + by_gamma @ u, beta + by_beta @ v), self.sloped, name)
            if not (self.sloped and trial.reading.slopes):
                return -self.gain(trial) / unit
            report, (d_gamma, d_beta) = trial.reading.report, trial.reading.slopes
            slopes = np.concatenate([by_gamma.T @ d_gamma, by_beta.T @ d_beta], axis=None)
            noise = (report.error_estimate or 0) + (report.float32_estimate or 0)
            if np.linalg.norm(slopes) / _FIRST_STEP <= 2 * noise:
                raise _Flat
            return -self.gain(trial) / unit, -objective.sign * slopes / unit

        bounds, upwards = None, np.ones(size, bool)
        if self.limits.bounded:
            flat, units = np.concatenate(start.angles, axis=None), np.repeat(steps, [gamma.size, beta.size])
            low, high = ((end - flat) / units for end in self.limits.ends(start.angles))
            bounds, upwards = scipy.optimize.Bounds(low, high), high >= np.minimum(1, -low)
        settings = _settings(self.method, upwards, max(gamma[0].size, beta[0].size), self.most)
        try:
            found = scipy.optimize.minimize(
                cost, np.zeros(size), method=self.method, jac=self.sloped or None, bounds=bounds, options=settings
            )
            converged, message = bool(found.success), str(found.message)
        except _Flat:
            converged, message = True, "The gradient is zero within its error."
        return Descent(self.best_of([start, *self.trials[first:]]), converged, message)


def _tuples(angles: np.ndarray) -> tuple[Any, ...]:
    return tuple(angles.tolist() if angles.ndim == 1 else map(tuple, angles.tolist()))


def _settings(method: str, upwards: np.ndarray, row: int, most: int) -> dict[str, Any]:
    """Criteria that float32 values can meet. The limit on evaluations is ours to keep.

    ``upwards`` says which way each coordinate has room. The angles of a ``row`` share their layer's derivative.
    """
    flat, near, size = 100 * FLOAT32_ACCURACY / row, 1e-2, len(upwards)
    own: dict[str, dict[str, Any]] = {
        "L-BFGS-B": {"ftol": FLOAT32_ACCURACY / 10, "gtol": flat},
        "SLSQP": {"ftol": FLOAT32_ACCURACY / 10},
        "COBYLA": {"tol": near / 2},
        "Nelder-Mead": {"xatol": near, "fatol": FLOAT32_ACCURACY},
        "Powell": {"xtol": near, "ftol": 10 * FLOAT32_ACCURACY},
    }
    if method == "Nelder-Mead":
        own[method]["initial_simplex"] = np.eye(size + 1, size, -1) * (upwards - 0.5)
    return {"maxiter": most + size + 2, **own.get(method, {"gtol": flat})}
