"""Expectations a tiny step away from the last run, as optimisers ask for them to take finite differences.

Two runs round differently, by 1e-7 of Σ|c| in float32 and by far more if they compress. SciPy's step is 1e-8, so the
difference of two runs would be noise alone. Near a run, its value is therefore continued along its gradient.

If the angles change by Δ and their generators have the norms r, then with t = Σ r|Δ| the expectation leaves its
tangent by at most 2t² Σ|c|. The tangent serves wherever that is less than the run's own error.
"""

import dataclasses
import functools
from collections.abc import Callable, Hashable

import numpy as np

from ..driver.job import digest
from ..report import AccuracyError
from .expectations import Gradient
from .lowering import Point
from .operations import Kind, Operations
from .question import Experiment


@functools.lru_cache(maxsize=2)
def _norms(operations: Operations, angles: int) -> np.ndarray:
    """Of each angle's generators together, at most."""
    operations = operations.expanded
    sources = [operations.sources[operation.source] for operation in operations.members]
    rotations = [source for source in sources if source.kind != Kind.MATRIX]
    numbers = np.array([source.number for source in rotations], int)
    return np.bincount(numbers, [abs(source.coefficient) for source in rotations], angles)


def function_of(experiment: Experiment) -> Hashable:
    """Equal for experiments whose one observable is the same function of the angles."""
    lowered, name = experiment.lowered, experiment.question.name
    return digest(name, len(lowered.circuit.parameters), arrays=[experiment.constants, *lowered.matrices])


@dataclasses.dataclass
class Tangent:
    """At a ``point``, where a run gave this ``value`` with this ``error``."""

    point: Point
    value: float
    error: float
    gradient: Gradient | None = None
    #: Why there is no gradient, once it has been tried.
    refusal: str = ""

    def _remainder(self, experiment: Experiment, point: Point) -> float:
        """An angle that does not move as its derivatives say, such as one that is no parameter, counts in full."""
        step = point.parameters - self.point.parameters
        moved = point.values.angles - self.point.values.angles
        unforeseen = np.concatenate([0 * step, moved[len(step) :]])
        for angle, parameters, rates in self.point.expressions:
            unforeseen[angle] -= rates @ step[parameters]
        norms = _norms(experiment.question.compact, len(moved))
        return 2 * experiment.question.scale * float((norms @ np.abs(moved)) ** 2 + norms @ np.abs(unforeseen))

    def at(
        self, experiment: Experiment, point: Point, gradient: Callable[[Point], Gradient]
    ) -> tuple[float, float] | None:
        """The value and its error, if the point is near enough and not the same."""
        step = point.parameters - self.point.parameters
        if not step.any() or point.values.angles.shape != self.point.values.angles.shape:
            return None
        if not (remainder := self._remainder(experiment, point)) < self.error:
            return None
        if self.gradient is None and not self.refusal:
            try:
                self.gradient = gradient(self.point)
            except (MemoryError, AccuracyError) as error:
                self.refusal = str(error)
        if self.gradient is None:
            return None
        return self.value + float(self.gradient.derivatives @ step), self.error + remainder
