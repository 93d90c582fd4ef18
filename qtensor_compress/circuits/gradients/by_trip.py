"""The gradient of one light cone by the adjoint method, on the state of the cone's own wires.

A tape stores every step of a contraction, where a state's pass keeps most of them in cache. So where a cone has few
wires for its width, as on a dense graph, a round trip of its state is several times faster, and far smaller.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Self

import numpy as np

from ...codec.views import scrambled
from ...planning.choice import choose
from ...planning.contraction import Contraction
from ...planning.cost.ways import Way, share_with_both_signs
from ...planning.demand import Limits
from ...runtime.engine import Engine
from ...runtime.tally import Tally
from ..cones.job import ERROR_PER_TOLERANCE
from ..lowering import Point
from ..question import Question
from . import sweeps
from .methods import FLOAT32_ERROR, ConeWork, Method, Subject
from .readings import SIGNS, Readings
from .round_trip import RoundTrip, has_round_trip

#: What the host spends on each input of the network, and on a trip of any size.
_INPUT_SECONDS, _TRIP_SECONDS = 1e-5, 3e-3


class ByTrip(Method):
    """It is never sliced or spilled, and compresses where the expectation's plan does."""

    name = "trip"

    def __init__(self, trip: RoundTrip, contraction: Contraction, budget_bytes: int, scratch_bytes: int) -> None:
        self.trip, self.contraction, self.budget_bytes = trip, contraction, budget_bytes
        more, forecast = sweeps.bytes_to_keep(contraction, budget_bytes - scratch_bytes), contraction.forecast
        #: 1 if the final state is kept for the second sign.
        self.runs = 2 if more is None else 1
        self._device_seconds = sum(forecast.step_seconds) * (2 if more is None else share_with_both_signs(contraction))
        seconds = _TRIP_SECONDS + _INPUT_SECONDS * len(contraction.network.inputs) + self._device_seconds
        extra = scratch_bytes + (more or 0)
        self.way = Way(self.name, seconds, forecast.peak_bytes + extra, contraction.dense_peak_bytes + extra, 1)

    @classmethod
    def least_seconds(cls, subject: Subject) -> float:
        """Each sign undoes the changes, on the whole state or, if it has one symmetry, on a half."""
        source, question = subject.contraction, subject.question()
        elements, changes = 1 << len(question.wires) - 1, sum(bool(op.changed) for op in question.operations.members)
        if (
            source.sliced
            or (1 if source.lossy else 8) * elements > subject.budget_bytes
            or not has_round_trip(question)
        ):
            return math.inf
        return _TRIP_SECONDS + elements * changes * source.machine.gate_seconds

    @classmethod
    def plan(cls, subject: Subject, to_beat: float) -> Self:
        source, trip = subject.contraction, RoundTrip(subject.question())
        above = source.compress_above if source.lossy else None
        limits = Limits(source.machine, subject.budget_bytes, strategy="dense", compress_above=above)
        demand = sweeps.demand(trip, limits, subject.point, source.lossy * source.error / ERROR_PER_TOLERANCE / 2)
        contraction = choose(dataclasses.replace(demand, pilot=None), limits)
        return cls(trip, contraction, subject.budget_bytes, demand.scratch_bytes)

    def float32_error(self, question: Callable[[], Question], point: Point) -> float:
        return FLOAT32_ERROR

    def run(self, work: ConeWork, part: int, question: Callable[[], Question]) -> tuple[np.ndarray, Tally]:
        (task, _, seconds), rows, tally = work.parts[part], [], Tally()
        trip = self.trip if question() == self.trip.question else RoundTrip(question())

        def advance(done: float) -> None:
            work.advance(seconds * done / self._device_seconds)

        for run in range(self.runs):
            with Engine(work.place.open(), self.contraction, self.budget_bytes, 0) as engine:
                signs, seed = SIGNS[run :: self.runs], scrambled(work.seed, task)
                rows.append(sweeps.read(engine, trip, work.point.values, signs, seed, advance))
            tally.add(engine.tally)
        return Readings(rows, trip, work.point).gradient(), tally
