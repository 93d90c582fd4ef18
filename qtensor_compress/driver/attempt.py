"""Runs a plan, and measures the error of its result."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..codec.views import scrambled
from ..devices import compiling
from ..execution.parts import run_parts
from ..execution.tally import Tally
from ..execution.work import Place, Work, accumulate
from ..options import Options
from ..planning.plan import Plan
from .job import Job

_WANTED_FREEDOM, _MOST_RUNS = 4, 5
_SCANNED, _PAGE_BYTES = 1 << 14, 1 << 12
_PHASE = 0.6 + 0.8j


class Stopwatch:
    """Wall-clock time, less what this thread spent compiling."""

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        start = time.perf_counter() - compiling.seconds()
        try:
            yield
        finally:
            self.seconds += time.perf_counter() - compiling.seconds() - start


class Attempt:
    def __init__(self, job: Job, plan: Plan, place: Place, options: Options, identity: str, name: str) -> None:
        self.job, self.plan, self.options, self.identity, self.name = job, plan, options, identity, name
        self.tally, self.resumed_parts = Tally(), 0
        self.clock, self.estimate_clock = Stopwatch(), Stopwatch()
        with self.clock.running():
            place = place._replace(threads=plan.machine.workers)
            self._work = job.work(plan, place, options.seed)
            values = self._run(self._work, "value", self.tally)
            self.values = [values[task] for task in range(len(values))]

    def _run(self, work: Work, stage: str, tally: Tally) -> dict[int, Any]:
        costs, progress = [part.seconds for part in work.parts], self.options.progress
        total, finished, within = sum(costs), 0.0, 0.0

        def advance(seconds: float) -> None:
            nonlocal within
            within += seconds
            if progress:
                progress(min(1.0, (finished + within) / total))

        if self.options.executor is None:
            work.advance = advance
        values: dict[int, Any] = {}
        outcomes = run_parts(work, costs, identity=self.identity, stage=f"{self.name}-{stage}", options=self.options)
        for number, outcome, resumed in outcomes:
            task, value = work.parts[number].task, outcome.pop("value")
            values[task] = accumulate(values.get(task), value)
            del value
            tally.add(Tally.from_arrays(outcome))
            self.resumed_parts += resumed and stage == "value"
            finished, within = finished + costs[number], 0.0
            advance(0)
        return values

    def estimate_error(self) -> float | None:
        """One standard deviation of the result's error from compression.

        Random rounding is unbiased, and a contraction is linear in each tensor, so runs with other seeds scatter as
        the error does. Seeds are added until the variance has four degrees of freedom: five runs for one real value,
        three for a complex one, and two for many.
        """
        if not self.tally.compressed_tensors:
            return 0.0
        if not self.options.estimate:
            return None
        with self.estimate_clock.running():
            known = self.job.known_error(self.values)
            return max(self._scatter(), self.job.least_error(self.values)) if known is None else known

    def float32_scatter(self) -> float:
        """The error of a linear job's result, from a second run that rounds otherwise."""
        # The plan has no room of its own for the first result, which is held meanwhile.
        held_bytes = self.values[0].nbytes // _PAGE_BYTES * _PAGE_BYTES * (self.plan.machine.kind == "cpu")
        plan, again = dataclasses.replace(self.plan, extra_bytes=self.plan.extra_bytes + held_bytes), Tally()
        if held_bytes and plan.predicted_host_bytes > plan.host_bytes:
            raise MemoryError("The budget has no room for a second result.")
        work = dataclasses.replace(self._work, plan=plan, inputs=self._work.inputs.turned(_PHASE))
        (gap,) = self._run(work, "turned", again).values()
        self.tally.peak_bytes = max(self.tally.peak_bytes, again.peak_bytes)
        gap /= _PHASE ** len(work.inputs.arrays)
        gap -= self.values[0]
        return norm(gap) / math.sqrt(2)

    def _scatter(self) -> float:
        few: dict[int, list[np.ndarray]] = {}
        deviation = 0.0
        for runs in range(2, _MOST_RUNS + 1):
            work = self.job.again(self._work, scrambled(self.options.seed, runs))
            again = Tally()
            for task, value in self._run(work, f"seed{runs}", again).items():
                first = self.job.contribution(task, self.values[task])
                gap = self.job.contribution(task, value)
                gap -= first
                if gap.size > _SCANNED:
                    return norm(gap) / math.sqrt(2)
                few.setdefault(task, [0 * gap]).append(gap)
            self.tally.peak_bytes = max(self.tally.peak_bytes, again.peak_bytes)
            gaps = np.concatenate(
                [np.array(samples).reshape(runs, -1).view(np.float64) for samples in few.values()], axis=1
            )
            unit = np.abs(gaps).max()
            if not unit:
                continue  # where few roundings matter, two seeds may well agree on all of them
            variances = np.var(gaps / unit, axis=0, ddof=1)
            variance, fourth, parts = variances.sum(), (variances**2).sum(), variances.size
            deviation = float(unit * math.sqrt(variance))
            # Satterthwaite's count, with the squared variances freed of their bias.
            freedom = (runs - 1) * min(parts, variance**2 / fourth * (runs + 1) / (runs - 1) if parts > 2 else parts)
            if freedom >= _WANTED_FREEDOM * (1 if parts <= 2 else 2):
                break
        return deviation


def norm(values: np.ndarray) -> float:
    """The L2 norm, without overflow, underflow or a copy."""
    flat = values.reshape(-1)
    runs = [flat[start : start + _SCANNED] for start in range(0, flat.size, _SCANNED)]
    unit = max((float(np.abs(run).max()) for run in runs), default=0.0)
    return unit and unit * math.sqrt(sum(float(np.linalg.norm(run.astype(complex) / unit)) ** 2 for run in runs))
