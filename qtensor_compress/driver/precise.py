"""Computes a job again in complex128, where float32 has missed the tolerance."""

import math
import warnings
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..cluster.parts import run_parts
from ..cluster.unfused_work import UnfusedWork
from ..cluster.work import Place
from ..codec.views import scrambled
from ..compiler.machine import typical_cpu
from ..options import Options
from ..planning.contraction import Contraction
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..planning.unfused import Unfused, plan_unfused
from ..runtime import results
from ..runtime.host.gauge import Gauge
from ..runtime.tally import Tally
from ..runtime.unfused import Scaled, add_scaled, zeros
from ..units import format_seconds
from .attempt import norm
from .job import Job

_WORTH_WARNING_SECONDS = 60.0
_EXTENDED = np.dtype(np.clongdouble).itemsize


class NeedsSlices(Exception):
    """The remedy is in reach, but the options forbid it."""


class Precise:
    """One job's contractions in complex128, or in NumPy's longest type where that one's range is too small."""

    def __init__(
        self,
        plan_of: Callable[[Job], Plan],
        place: Place,
        options: Options,
        identity: str,
        longest_seconds: float,
        held_bytes: int,
    ) -> None:
        """``plan_of`` gives a plan in float32, whose trees and budget are the start. ``held_bytes`` are in use."""
        self._plan_of, self._place, self._options, self._identity = plan_of, place, options, identity
        self._longest_seconds, self._held_bytes, self._stages = longest_seconds, held_bytes, 0
        self._plans: dict[Hashable, Unfused] = {}
        self.tally, self.notes = Tally(), list[str]()
        self.slices, self.predicted_seconds = 1, 0.0

    def _unfused(self, plan: Plan, contraction: Contraction, itemsize: int, runs: int) -> Unfused:
        if (key := (contraction.network, itemsize)) not in self._plans:
            machine = plan.machine if itemsize == 16 else typical_cpu("host", 1, 0)
            limits = (plan.budget_bytes, self._held_bytes, self._longest_seconds / runs)
            found = plan_unfused(contraction.network, contraction.tree, machine, itemsize, *limits)
            if found.sliced and self._options.strategy == "dense":
                raise NeedsSlices("In this budget complex128 needs slices, which strategy='dense' forbids.")
            self._plans[key] = found
        return self._plans[key]

    def _run(self, plan: Unfused, arrays: list[Any], gauge: Gauge | None) -> Scaled:
        place = self._place if plan.machine.kind == self._place.kind else Place("cpu")
        work, self._stages = UnfusedWork(plan, place, arrays, gauge), self._stages + 1
        total, options = zeros((2,) * len(plan.network.output) + (1,)), self._options
        costs, stage = [plan.seconds / work.parts] * work.parts, f"precise{self._stages}"
        for part, outcome, _ in run_parts(work, costs, identity=self._identity, stage=stage, options=options):
            total = add_scaled(total, work.index(part), (outcome["value"], int(outcome["exponent"])))
            self.tally.add(Tally.from_arrays(outcome))
            if options.progress:
                options.progress((part + 1) / work.parts)
        self.slices, self.predicted_seconds = (
            max(self.slices, 1 << len(plan.sliced)),
            self.predicted_seconds + plan.seconds,
        )
        return total[0].reshape(-1), total[1]

    def _contract(self, plan: Plan, number: int, arrays: list[Any], runs: int, seed: int | None) -> np.ndarray:
        contraction = plan.contractions[number]
        gauge = None if seed is None else Gauge(contraction.network.inputs, seed)
        for itemsize in dict.fromkeys([16, _EXTENDED]):
            try:
                values, exponent = self._run(self._unfused(plan, contraction, itemsize, runs), arrays, gauge)
            except OverflowError:
                self.notes = ["Entries spanned more than complex128's range, so NumPy's clongdouble ran on the CPU."]
            else:
                return results.scaled(values, exponent) if values.any() else values
        raise Refusal("The entries of a tensor span more than the range of any type. Narrow those of the inputs.")

    def values(self, job: Job, runs: int = 1, seed: int | None = None) -> list[np.ndarray]:
        """Of each task, flat. The job will be contracted ``runs`` times in all. A ``seed`` gives it a random gauge."""
        plan = self._plan_of(job)
        inputs, tasks = job.prepare(plan)
        each = [self._unfused(plan, plan.contractions[task.contraction], 16, runs * len(tasks)) for task in tasks]
        if not self._stages and (seconds := runs * sum(own.seconds for own in each)) > _WORTH_WARNING_SECONDS:
            takes = f"computing it again in complex128 will take about {format_seconds(seconds)}"
            warnings.warn(f"Float32 missed the tolerance, and {takes}.", RuntimeWarning, stacklevel=2)
        return [
            self._contract(plan, task.contraction, [inputs.arrays[n] for n in task.sources], runs * len(tasks), seed)
            for task in tasks
        ]

    def with_error(self, job: Job) -> tuple[list[np.ndarray], float]:
        """The values of a job of one task, and their distance from those of a run that rounds otherwise."""
        other = results.summary(self.values(job, 2, scrambled(self._options.seed))[0])
        values = self.values(job, 2)
        return values, norm(results.summary(values[0]) - other) / math.sqrt(2)
