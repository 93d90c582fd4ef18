"""Searches for good angles: where they start, and how they go on to more layers, more starts and more angles."""

import dataclasses
import numbers
import reprlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..options import SIGMAS
from ..report import Result
from .angles import Angles, check_angles
from .ansatz import PLAIN, Variation, layer_of
from .history import Evaluation, History
from .limits import Limits
from .objectives import Objective, objective_named
from .problem import Problem, as_problem, direction, typical_weight
from .schedules import fourier, interp, to_fourier
from .search import METHODS, Descent, Search, Stopped
from .starts import first_angles, ramp, scan
from .terms import depth, whole

#: From the best angles of a depth to a start for the next.
GROWTHS: dict[str, Callable[[np.ndarray, np.ndarray], Angles]] = {
    "interp": interp,
    "fourier": lambda gamma, beta: fourier(*to_fourier(gamma, beta), len(gamma) + 1),
}
_EVALUATIONS = 200  # for each descent
#: Other mixers and initial states say less about where good angles lie.
_MOST_SCANNED, _MOST_SCANNED_OTHERWISE = 16, 24
#: Relative to their size, how far a further start is from the best angles, and the first with rows from those without.
_JUMP, _NUDGE = 0.6, 0.1


@dataclasses.dataclass(frozen=True)
class Optimum(Result):
    """``value`` is the objective at the best angles that were tried."""

    gamma: np.ndarray
    beta: np.ndarray
    history: History = dataclasses.field(repr=False)
    converged: bool
    message: str


class Course(NamedTuple):
    """The descents of a search."""

    #: The user's starts. Without any, the first is guessed.
    given: list[Angles]
    #: The layers of the first descent, and of each that grows from the one before.
    depths: range
    grow: str | None
    #: The descents from random starts.
    jumps: int
    #: Whether a last one gives each term and each part of the mixer an angle of its own.
    multi_angle: bool

    @classmethod
    def of(cls, p: int | None, gamma: Any, beta: Any, grow: str | None, starts: Any, multi_angle: bool) -> "Course":
        if grow is not None and grow not in GROWTHS:
            raise ValueError(f"grow must be one of {', '.join(GROWTHS)}, not {grow!r}.")
        counted = isinstance(starts, numbers.Number)
        given = [] if counted else _listed(starts)
        if gamma is not None and beta is not None:
            given.insert(0, check_angles(gamma, beta, rows=True))
        elif gamma is not None or beta is not None or (p is None and not given):
            raise ValueError("Give the depth p, or both gamma and beta to start from.")
        if len({(own[0].shape, own[1].shape) for own in given}) > 1 or (len(given) > 1 and grow):
            raise ValueError("Several given starts must all have one shape, and cannot grow.")
        if grow and p is None:
            raise ValueError("Give the depth p to grow to.")
        first = whole(len(given[0][0]), "The number of layers") if given else 1 if grow else depth(p)
        if first > (last := first if p is None else depth(p)) or (first < last and not grow):
            hint = " To add layers to them, give grow='interp'." * (first < last)
            raise ValueError(f"p is {p}, but gamma and beta have {first} layers.{hint}")
        return cls(given, range(first, last + 1), grow, whole(starts, "starts") - 1 if counted else 0, multi_angle)

    @property
    def descents(self) -> int:
        return len(self.given[1:]) + len(self.depths) + self.jumps + self.multi_angle

    def final(self, problem: Problem, variation: Variation) -> Angles:
        """Zeros in the shapes of the last descent's angles."""
        rows = [own.shape[1:] for own in self.given[0]] if self.given else [(), ()]
        if self.multi_angle:
            rows = [(len(problem.terms),), (layer_of(problem, variation).parts,)]
        return np.zeros((self.depths[-1], *rows[0])), np.zeros((self.depths[-1], *rows[1]))


def _listed(starts: Any) -> list[Angles]:
    try:
        pairs = [(gamma, beta) for gamma, beta in starts]
    except (TypeError, ValueError):
        raise TypeError(f"starts is a number, or a list of pairs (gamma, beta), not {reprlib.repr(starts)}.") from None
    return [check_angles(*pair, rows=True) for pair in pairs]


def method_for(objective: Objective, method: str | None, bounded: bool) -> str:
    if method is None:
        return "L-BFGS-B" if objective.has_gradient else "COBYLA"
    if (name := next((name for name in METHODS if name.lower() == str(method).lower()), None)) is None:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    able = [n for n, own in METHODS.items() if objective.has_gradient >= own.sloped and own.bounded >= bounded]
    if name not in able:
        lack = "takes no bounds" if objective.has_gradient else f"needs a gradient, which the {objective.title} lacks"
        raise ValueError(f"The method {name} {lack}. Use one of {', '.join(able)}.")
    return name


def _in_rows(angles: Angles, final: Angles) -> Angles:
    """A layer's one angle is repeated, where the ``final`` ones have a row."""
    gamma, beta = (
        np.repeat(own[:, None], like.shape[1], axis=1) if own.ndim < like.ndim else own
        for own, like in zip(angles, final, strict=True)
    )
    return gamma, beta


def _first_descent(search: Search, course: Course) -> Descent:
    objective, layers = search.objective, course.depths[0]
    problem, variation = objective.problem, objective.variation
    if course.given:
        return search.descend(search.evaluate(course.given[0], search.sloped, "run"), "run")
    centre = ramp(problem, layers, objective.maximize, layer_of(problem, variation), objective.sector)
    plain = variation == PLAIN
    if plain or not problem.scale:
        search.evaluate(first_angles(problem, layers, objective.maximize), search.sloped, "run")
    if problem.scale:
        most = max(not plain, min(_MOST_SCANNED if plain else _MOST_SCANNED_OTHERWISE, search.most // 3))
        scan(
            centre,
            lambda *angles: search.gain(search.evaluate(angles, False, "ramp")) / objective.least_gain,
            most,
            not plain,
        )
    # Each start has checkpoints of its own, since a resumed search may scan further and choose another.
    best = search.best_of(search.trials)
    return search.descend(best, f"ramp{best.number - plain}-run" if best.number or not plain else "run")


def _descents(search: Search, course: Course, final: Angles) -> Iterator[Descent]:
    rng, weight = np.random.default_rng(search.series.options.seed), typical_weight(search.objective.problem)

    def from_angles(angles: Angles) -> Descent:
        name = f"from{zlib.crc32(np.concatenate(angles, axis=None).tobytes()):08x}-run"
        return search.descend(search.evaluate(angles, search.sloped, name), name)

    def best() -> Angles:
        return search.best_of(search.trials).angles

    def moved(angles: Angles, by: float) -> Angles:
        """Good angles may be far below a radian, so each kind moves in proportion to its size."""
        gamma, beta = (
            own + rng.normal(0, by * (np.abs(own).mean() if own.any() else 0.5 / unit), own.shape)
            for own, unit in zip(angles, (weight, 1), strict=True)
        )
        return gamma, beta

    yield _first_descent(search, course)
    yield from map(from_angles, course.given[1:])
    for _ in course.depths[1:]:
        yield from_angles(GROWTHS[str(course.grow)](*best()))
    for _ in range(course.jumps):
        yield from_angles(moved(best(), _JUMP))
    if [own.shape for own in best()] != [own.shape for own in final]:
        # On a symmetric problem, equal angles would stay equal.
        yield from_angles(moved(_in_rows(best(), final), _NUDGE))


def optimize(
    problem: Any,
    p: int | None = None,
    gamma: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    *,
    mixer: Any = None,
    initial: Any = None,
    objective: str = "mean",
    alpha: float | None = None,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
    frequencies: int | None = None,
    grow: str | None = None,
    starts: int | Sequence[tuple[ArrayLike, ArrayLike]] = 1,
    multi_angle: bool = False,
    method: str | None = None,
    maximize: bool | None = None,
    max_evaluations: int | None = None,
    callback: Callable[[Evaluation], None] | None = None,
    route: str = "auto",
    **options: Any,
) -> Optimum:
    """A local optimum of the objective, from ``gamma`` and ``beta`` or from the best of a few guesses of depth ``p``.

    The problem says whether its cost is maximised, as a cut is, unless ``maximize`` does. ``callback`` gets each
    evaluation, and may raise ``StopIteration``. ``progress`` counts towards ``max_evaluations``, which is by default
    200 for each descent. ``docs/qaoa.md`` describes the other arguments.
    """
    problem, variation = as_problem(problem), Variation.of(mixer, initial)
    goal = objective_named(objective, alpha, problem, variation, direction(problem, maximize), route)
    course = Course.of(p, gamma, beta, grow, starts, multi_angle)
    limits, final = Limits(course.depths[-1], bounds, frequencies), course.final(problem, variation)
    course = course._replace(given=[*map(limits.checked, course.given)])
    most = _EVALUATIONS * course.descents if max_evaluations is None else whole(max_evaluations, "max_evaluations")
    search = Search(goal, method_for(goal, method, limits.bounded), limits, final, most, callback, options)
    try:
        ends = {descent.best.number: descent for descent in _descents(search, course, final)}
        best, converged, message = ends[search.best_of(search.trials).number]
    except Stopped as stopped:
        best, converged, message = search.best_of(search.trials), False, str(stopped)
    if search.series.options.progress:
        search.series.options.progress(1.0)
    if converged and search.gain(best) <= goal.least_gain + SIGMAS * (best.reading.error or 0):
        converged = False
        message = (
            f"The search stalled at {best.reading.value:.6g}, which is no better than random strings, whose "
            f"{goal.title} is {goal.random:.6g}. Start from other angles"
            f"{', or from the depth p alone' if course.given else ''}."
        )
    angles = _in_rows(best.angles, final)
    return Optimum(best.reading.value, search.series.report, *angles, search.history, converged, message)
