"""The gradient of one light cone by complex steps, for a cone that reverse mode cannot do in good time.

A cone's value is real for real angles, and a polynomial in its gates. Move the gates of one angle by iδ times their
slopes: the imaginary part of the value is then δ times the derivative, but for terms in δ³. So a run of the
expectation's own contraction for each angle, in its own memory, gives the gradient. A single slice is not real, so only
the sum of all of a cone's slices means anything, and only with one δ.
"""

import copy
import math
from collections.abc import Callable
from typing import Self

import numpy as np

from ...cluster.work import Work
from ...planning.cost.ways import Way
from ...runtime.tally import Tally
from ..lowering import Point
from ..question import Question
from .methods import ConeWork, Method, Subject

#: δ times the rate at which the value turns with the angle. A smaller one loses to float32, and a larger one to δ³.
_STEP = 3e-3
#: The error of a cone's gradient for each unit of those rates, as measured against tapes on dense and deep cones.
_ERROR = 2e-5
#: Reverse mode is the more accurate, so it is kept up to this many expectations, and this share of the steps' time.
_FAIR_RUNS, _FAIR_SHARE = 5, 1.25


def _rates(question: Question) -> dict[int, float]:
    """For each angle that varies. Mixers count double, since they pull together on a state near |+>.

    So can the gates on each of the wires that are observed.
    """
    rates: dict[int, float] = {}
    for number, _, changed in question.operations.members:
        if (source := question.operations.sources[number]).varies:
            rates[source.number] = math.hypot(rates.get(source.number, 0), source.coefficient * (1 + bool(changed)))
    return {angle: rate * math.sqrt(max(2, len(question.observed))) for angle, rate in sorted(rates.items())}


def error(question: Question, point: Point) -> float:
    return _ERROR * math.hypot(*(rate * point.sensitivities[angle] for angle, rate in _rates(question).items()))


class BySteps(Method):
    name = "steps"

    def __init__(self, subject: Subject) -> None:
        contraction, self._price = subject.contraction, self.least_seconds(subject)
        seconds, peak_bytes = len(_rates(subject.question())) * subject.seconds, contraction.forecast.peak_bytes
        self.way = Way(self.name, seconds, min(peak_bytes, subject.budget_bytes), peak_bytes, contraction.slices)

    @classmethod
    def least_seconds(cls, subject: Subject) -> float:
        """Never for a compressed cone, since a step would drown in its noise."""
        runs = len(_rates(subject.question()))
        return (
            max(_FAIR_RUNS, _FAIR_SHARE * runs) * subject.seconds
            if runs and not subject.contraction.lossy
            else math.inf
        )

    @classmethod
    def plan(cls, subject: Subject, to_beat: float) -> Self:
        return cls(subject)

    @property
    def price(self) -> float:
        return self._price

    def float32_error(self, question: Callable[[], Question], point: Point) -> float:
        return error(question(), point)

    def run(self, work: ConeWork, part: int, question: Callable[[], Question]) -> tuple[np.ndarray, Tally]:
        moved, tally, rates = copy.copy(work), Tally(), _rates(question())
        moved.advance = lambda seconds: work.advance(seconds / len(rates))
        slopes = np.zeros(len(work.point.values.angles))
        for angle, rate in rates.items():
            step = _STEP / (rate or 1)
            moved.inputs = work.inputs.moved(1j * step * work.slopes * (work.angles == angle))
            outcome = Work.__call__(moved, part)
            slopes[angle] = outcome["value"][0].imag / step
            tally.add(Tally.from_arrays(outcome))
        return np.array([outcome["value"][0].real, *work.point.by_parameters(slopes)]), tally
