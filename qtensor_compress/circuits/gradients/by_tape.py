"""The gradient of one light cone by reverse mode on its own network. It serves many qubits at a small width."""

import contextlib
from collections.abc import Callable
from typing import Self

import numpy as np

from ...codec.views import scrambled
from ...planning.cost.ways import Way
from ...planning.search.search import LONGEST_SECONDS
from ...planning.tape import Tape, plan_tape, seconds_with_room
from ...runtime.engine import Engine
from ...runtime.pieces import bits_of
from ...runtime.reverse import reverse
from ...runtime.tally import Tally
from ..lowering import Point
from ..question import Question
from .methods import FLOAT32_ERROR, ConeWork, Method, Subject

#: Beside the whole state, tapes take about this many times their figure, as they wait on memory and it does not.
_SLACK = 1.4


class ByTape(Method):
    name, reads_circuit = "tape", False

    def __init__(self, tape: Tape, slices: int) -> None:
        """``slices`` are those of the expectation's own plan."""
        self.tape, self._slices = tape, slices
        self.way = Way(self.name, _SLACK * tape.seconds, tape.peak_bytes, tape.dense_peak_bytes, 1 << len(tape.sliced))

    @classmethod
    def least_seconds(cls, subject: Subject) -> float:
        return seconds_with_room(subject.contraction)

    @classmethod
    def plan(cls, subject: Subject, to_beat: float) -> Self:
        contraction = subject.contraction
        return cls(plan_tape(contraction, subject.budget_bytes, min(to_beat, LONGEST_SECONDS)), contraction.slices)

    @property
    def price(self) -> float:
        return self.tape.seconds

    def float32_error(self, question: Callable[[], Question], point: Point) -> float:
        return FLOAT32_ERROR * bool(self.tape.device_steps)

    def _engine(self, work: ConeWork) -> contextlib.AbstractContextManager[Engine | None]:
        if not (tape := self.tape).device_steps:
            return contextlib.nullcontext()
        first = tape.pairs[tape.device_steps[0]].forward
        extra = tape.host_bytes + tape.workspace_bytes - first.host_bytes  # the engine counts the first pair's itself
        return Engine(work.place.open(), first, work.plan.budget_bytes - extra, 0, extra, tape.paging, work.probing)

    def run(self, work: ConeWork, part: int, question: Callable[[], Question]) -> tuple[np.ndarray, Tally]:
        tape, (task, own_slices, seconds) = self.tape, work.parts[part]
        starts, sources = tape.offsets[: tape.tree.leaves], work.tasks[task].sources
        elements = np.repeat(work.inputs.offsets[sources] - starts[:-1], np.diff(starts)) + np.arange(starts[-1])
        leaves, value, adjoints = work.inputs.flat[elements], 0j, np.zeros(len(elements), complex)
        # The tape's own sliced labels come after the plan's.
        more = range(0, 1 << len(tape.sliced), self._slices)
        slices = len(own_slices) * len(more)
        with self._engine(work) as engine:
            for index in (first + rest for first in own_slices for rest in more):
                own = reverse(tape, leaves, bits_of(index, tape.sliced), engine, scrambled(work.seed, task, index))
                value, adjoints = value + own[0], adjoints + own[1]
                if slices > 1:
                    work.advance(seconds / slices)
        shares = (adjoints * work.slopes[elements]).real
        slopes = np.bincount(work.angles[elements], shares, len(work.point.values.angles))
        return np.array([value.real, *work.point.by_parameters(slopes)]), engine.tally if engine else Tally(
            tape.host_bytes
        )
