"""Runs a plan, and measures the error of its result."""

import collections
import contextlib
import functools
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..cluster.checkpoint import Checkpoint
from ..cluster.parts import run_parts
from ..cluster.snapshots import Snapshots
from ..cluster.team import MpiTeam
from ..cluster.work import Place, Work, accumulate
from ..codec.views import scrambled
from ..devices import compiling
from ..options import Options
from ..planning.plan import Plan
from ..runtime.host.gauge import reaches_every_sum
from ..runtime.tally import Tally
from .job import Job

_WANTED_FREEDOM, _MOST_RUNS, _FAR = 4, 5, 50
_SCANNED = 1 << 14


def checked_tolerance(options: Options) -> float:
    """A tolerance of 0 forbids compression. No arithmetic meets it, so the result is held to the default one."""
    return options.tolerance or Options.tolerance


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
        self._float32_errors: dict[int, float] = collections.defaultdict(float)
        self.clock, self.estimate_clock = Stopwatch(), Stopwatch()
        with self.clock.running():
            place = place._replace(threads=plan.machine.workers)
            self._work = job.work(plan, place, options.seed)
            values = self._run(self._work, "value", self.tally)
            self.values = [values[task] for task in range(len(values))]
        #: The error from compression, the one that probes showed, if any ran, and the one to judge the result by.
        self.estimate: float | None = 0.0
        self.measured: float | None = None
        self.error = self._judge()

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
        name, directory = f"{self.name}-{stage}", self.options.checkpoint
        work.team = team = MpiTeam(not work.place.compressible) if self.plan.ranks > 1 else None
        work.snapshots = snapshots = (
            None if directory is None else Snapshots(Checkpoint(directory, self.identity), name)
        )
        outcomes = run_parts(work, costs, identity=self.identity, stage=name, options=self.options, team=team)
        with snapshots.termination.handled() if snapshots else contextlib.nullcontext(), contextlib.closing(outcomes):
            for number, outcome, resumed in outcomes:
                task, value = work.parts[number].task, outcome.pop("value")
                values[task] = accumulate(values.get(task), value)
                del value
                tally.add(own := Tally.from_arrays(outcome))
                if stage == "value":
                    self.resumed_parts += resumed
                    self._float32_errors[task] = math.hypot(self._float32_errors[task], own.float32_error)
                finished, within = finished + costs[number], 0.0
                advance(0)
                if snapshots:
                    snapshots.part_is_done()
        return values

    @property
    def lossy(self) -> bool:
        return self.tally.compressed_tensors > 0

    @functools.cached_property
    def scale(self) -> float:
        return self.job.scale(self.values)

    @property
    def float32_error(self) -> float:
        """What the steps' norms make likely."""
        return self.job.float32_error([self._float32_errors[task] for task in range(len(self.values))])

    def _judge(self) -> float:
        job, tally = self.job, self.tally
        allowed = checked_tolerance(self.options) * self.scale / job.margin
        doubt = self.float32_error if job.unitary else tally.float32_suspicion
        if self.lossy:
            self.estimate = job.known_error(self.values) if self.options.estimate else None
        if tally.underflowed and not job.unitary:
            raise OverflowError("Entries may have fallen out of complex128's range.")
        if not self.options.estimate or (self.estimate is not None and (job.unitary or doubt <= allowed)):
            return math.hypot(self.estimate or 0.0, doubt if doubt > allowed else self.float32_error)
        if doubt > allowed and not job.unitary and not reaches_every_sum(self.plan.contractions[0].network):
            return doubt
        self.measured = self._scatter(allowed)
        if self.lossy:
            self.estimate = max(self.measured, job.least_error(self.values))
        return math.hypot(self.estimate or self.measured, self.float32_error * job.unitary)

    def _scatter(self, allowed: float) -> float:
        """One standard deviation of the result's error, from *probes*: runs that round otherwise.

        Random rounding is unbiased, and a contraction is linear in each tensor, so such runs scatter as the error
        does. They are added until the variance has four degrees of freedom: five runs for one real value, three for a
        complex one, and two for many. Fewer do if the error is far above what is ``allowed`` or, of an exact run,
        far below.
        """
        gaps: dict[int, list[np.ndarray]] = {}
        deviation, contribution = 0.0, functools.cache(lambda task: self.job.contribution(task, self.values[task]))
        for runs in range(2, _MOST_RUNS + 1):
            work, again = self.job.probe_run(self._work, scrambled(self.options.seed, runs)), Tally()
            with self.estimate_clock.running():
                for task, value in self._run(work, f"probe{runs}", again).items():
                    gap = self.job.contribution(task, value) - contribution(task)
                    gaps.setdefault(task, [0 * gap]).append(gap)
            self.tally.peak_bytes = max(self.tally.peak_bytes, again.peak_bytes)
            table = np.concatenate([np.array(own).reshape(runs, -1).view(np.float64) for own in gaps.values()], axis=1)
            unit = np.abs(table).max() or 1.0
            variances = np.var(table / unit, axis=0, ddof=1)
            variance, fourth, parts = variances.sum(), (variances**2).sum(), variances.size
            deviation = float(unit * math.sqrt(variance))
            if not allowed / _FAR * (not self.lossy) < deviation < allowed * _FAR:
                break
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
