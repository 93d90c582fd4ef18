"""A gradient from differences of expectations in complex128, for a tolerance that float32 cannot meet."""

from collections.abc import Callable

import numpy as np

from ...driver.job import Contract, Job, Solution
from ..lowering import Point
from ..operations import Values
from ..question import Question

#: The central difference of fourth order: each point's multiple of the step, and its weight.
_STENCIL = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}
#: The step times the rate at which the value can turn. Truncation and rounding then leave this share of the scale.
_STEP, _ERROR = 5e-4, 1e-11


def by_differences(
    question: Question, point: Point, job_of: Callable[[Question, Values], Job], contract: Contract
) -> Solution:
    """The expectation less its constant, then the derivatives."""
    angles, sources = point.values.angles, question.operations.sources
    rates, slopes = np.zeros((2, len(angles)))
    for source in (sources[operation.source] for operation in question.relevant.members):
        if source.varies:
            rates[source.number] = np.hypot(rates[source.number], source.coefficient)
    runs = 1 + int(np.count_nonzero(rates)) * len(_STENCIL)

    def value(move: np.ndarray | float) -> float:
        job = job_of(question, point.values._replace(angles=angles + move))
        return question.weights[0] @ job.in_complex128(lambda own, _: contract(own, runs)).result

    for angle in np.flatnonzero(rates):
        step, direction = _STEP / rates[angle], np.arange(len(angles)) == angle
        slopes[angle] = sum(share * value(at * step * direction) for at, share in _STENCIL.items()) / step
    error = _ERROR * question.scale * max(1, float((rates * point.sensitivities).max(initial=0)) / 10)
    return Solution(np.array([value(0), *point.by_parameters(slopes)]), question.scale, error)
