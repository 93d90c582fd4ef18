"""The job of contracting any one network to a dense result."""

import dataclasses
import functools
from typing import Any

import numpy as np

from ..cluster.work import Task, Work
from ..network.network import Binary
from ..options import SIGMAS, check_scale
from ..planning.demand import Demand, Limits
from ..planning.plan import Plan
from ..runtime import results
from ..runtime.host.gauge import Gauge
from ..runtime.host.inputs import Inputs
from .attempt import norm
from .job import Job, digest
from .pilot import tail_bits

#: How much larger a result's relative error is first taken to be than its intermediates', since its sums cancel.
_GROWTH_OF_ONE, _GROWTH_OF_MANY = 12, 4
#: The error of a few values is often twice its estimate, which is itself unsure.
_MARGIN_OF_FEW = 3.0


class NetworkJob(Job):
    route, unitary = "network", False

    def __init__(self, binary: Binary, scale: float | None, keep: bool = False) -> None:
        check_scale(scale)
        self.binary, self._scale, self.keep = binary, scale, keep
        self._shape = (binary.network.digest, binary.order, scale is None, keep)
        self.structure = (*self._shape, binary.start)
        self.finish, self._many = results.dense, len(binary.network.output) > 2
        self.margin = SIGMAS if self._many else _MARGIN_OF_FEW

    def _held_bytes(self, limits: Limits, error: float) -> int:
        bits = len(self.binary.network.output)
        return (16 if bits <= results.DOUBLE_BITS else 8) << bits

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        growth = _GROWTH_OF_MANY if self._many else _GROWTH_OF_ONE
        network, error = self.binary.network, tolerance / (1 if self._scale else growth)
        held = self._held_bytes(limits, error) if limits.machine.kind == "cpu" else 0
        order, start, repeats = self.binary.order, self.binary.start, 2 if self._many else 3
        pilot = functools.partial(tail_bits, self.binary.arrays)
        return [Demand(network, error, order, 1, repeats, self.keep, result_bytes=held, start=start, pilot=pilot)]

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return Inputs(self.binary.arrays, plan.contractions[0].uploaded), [Task(0, np.arange(len(self.binary.arrays)))]

    def probe_run(self, work: Work, seed: int) -> Work:
        inputs = work.inputs.gauged(Gauge(self.binary.network.inputs, seed))
        return dataclasses.replace(work, seed=seed, inputs=inputs, finish=results.summarised, probing=True)

    def contribution(self, task: int, value: Any) -> np.ndarray:
        return results.summary(value)

    def float32_error(self, errors: list[float]) -> float:
        return errors[0]

    def identity(self) -> str:
        return digest(self._shape, self._scale, arrays=self.binary.arrays)

    def result(self, values: list[Any]) -> Any:
        return self.binary.restore(values[0])

    def scale(self, values: list[Any]) -> float:
        return self._scale or norm(values[0])
