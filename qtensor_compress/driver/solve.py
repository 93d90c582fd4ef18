"""Runs a job until its result is within the tolerance: with tighter bounds, then with none, then in complex128."""

import dataclasses
import math
import time
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..devices import compiling
from ..options import SIGMAS, Options
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..report import AccuracyError, AccuracyWarning, Report, Result
from ..runtime.tally import COUNTS, Tally
from ..units import format_bytes, format_seconds
from .attempt import Attempt, Stopwatch, checked_tolerance
from .job import Job, Solution
from .precise import NeedsSlices, Precise
from .runner import Runner

_MOST_TIGHTENINGS, _LEAST_FACTOR = 2, 1e-3
#: A remedy is in reach if it takes no longer than this, or than so many first runs.
_REACH_SECONDS, _REACH_RUNS = 3600.0, 1000
#: Complex128's rounding over float32's, and the least relative error that it can have.
_DOUBLE_SHARE, _DOUBLE_ERROR = 2.0**-29, 2.0**-53
#: A result within this many of its own errors of zero is zero, as far as complex128 can tell.
_ZERO_ERRORS = 100


class _OutOfReach(Exception):
    """A remedy cannot be had. The message says what it would take."""


def _overruled(plan: Plan, options: Options) -> list[str]:
    """Notes on the options that had no effect, because the plan was given."""
    notes = []
    if plan.compressed_tensors and not options.estimate and plan.tolerance > options.tolerance:
        notes.append(
            f"The plan is for a tolerance of {plan.tolerance:g}, not {options.tolerance:g}, and without an estimate "
            "it cannot be tightened."
        )
    if options.compress_above is not None and any(
        contraction.compress_above != options.compress_above for contraction in plan.contractions
    ):
        notes.append("The plan decides what is compressed, so compress_above had no effect.")
    return notes


class _Solver:
    def __init__(self, jobs: Sequence[Job], options: Options) -> None:
        self.options, self.runner, self.tightenings = options, Runner(jobs, options), 0
        self.tolerance, self.notes = checked_tolerance(options), self.runner.notes
        #: The latest result, its account, and what is wrong with it, if anything.
        self.solution = Solution(None, 0.0, math.inf)
        self.report, self.fault, self.margin = Report(), "", SIGMAS
        self.estimate_seconds = 0.0

    def _take(self, solution: Solution, margin: float, report: Report, cause: str) -> None:
        self.estimate_seconds += self.report.seconds
        self.solution, self.report, self.margin = solution, report, margin
        allowed = self.tolerance * solution.scale
        missed = not margin * solution.error <= allowed
        self.fault = f"The tolerance allows {allowed:.2g}, and {cause} about {solution.error:.2g}" * missed

    def _take_attempt(self, attempt: Attempt) -> None:
        plan, job = attempt.plan, attempt.job
        float32 = attempt.float32_error if attempt.lossy or attempt.measured is None else attempt.measured
        report = _report(plan, attempt.tally, attempt.clock.seconds, plan.predicted_seconds, plan.slices)
        report.error_estimate, report.resumed_parts = attempt.estimate, attempt.resumed_parts
        report.float32_estimate = float32
        if not any(contraction.schedule.steps for contraction in plan.contractions):
            report.precision = "complex128"
        elif any(contraction.schedule.halved for contraction in plan.contractions):
            report.precision = "complex32"
        cause = "compression's error is" if attempt.lossy else "float32's error is"
        error = max(attempt.error, _DOUBLE_ERROR * attempt.scale)
        self._take(Solution(job.result(attempt.values), attempt.scale, error), job.margin, report, cause)
        self.estimate_seconds += attempt.estimate_clock.seconds
        report.notes = job.notes()

    @property
    def _longest_seconds(self) -> float:
        return max(_REACH_SECONDS, _REACH_RUNS * self.runner.plans[0].predicted_seconds)

    def _reachable(self) -> bool:
        try:
            return self.runner.look_ahead().predicted_seconds <= self._longest_seconds
        except Refusal:
            return False

    def _tighten(self, least_factor: float) -> bool:
        """Whether tighter bounds, that should meet the tolerance, are in reach. If so the next run has them."""
        runner, (_, scale, error) = self.runner, self.solution
        factor, before = self.tolerance * scale / (2 * self.margin * error), runner.caution
        if self.tightenings == _MOST_TIGHTENINGS or not factor >= least_factor:
            return False
        runner.caution = dataclasses.replace(before, error=before.error * max(factor, _LEAST_FACTOR))
        if not self._reachable():
            runner.caution = before
            return False
        self.tightenings += 1
        self.notes.append(f"{self.fault}, so the job was repeated with tighter bounds.")
        return True

    def _stop_compressing(self) -> None:
        runner = self.runner
        runner.options = dataclasses.replace(runner.options, strategy="slice", compress_above=None)
        runner.setting.limits = dataclasses.replace(runner.setting.limits, strategy="slice", compress_above=None)

    def _lose_less(self) -> None:
        """Sets up the next run after a lossy one that missed."""
        runner = self.runner
        beyond_float32 = self.margin * (self.report.float32_estimate or 0) > self.tolerance * self.solution.scale
        if not beyond_float32 and self._tighten(_LEAST_FACTOR):
            return
        before = runner.options, runner.setting.limits
        self._stop_compressing()
        if self._reachable():
            self.notes.append(f"{self.fault}, so the job was repeated without compression.")
            return
        runner.options, runner.setting.limits = before
        if not self._tighten(0):
            need = runner.plans[-1].dense_peak_bytes
            raise _OutOfReach(
                f"Within the budget, no more exact plan was found that takes under "
                f"{format_seconds(self._longest_seconds)}. One without compression needs a memory of "
                f"{format_bytes(need)} ({need} bytes)."
            )

    def _in_float32(self) -> None:
        """Ends with a result that will do, or with the best that float32 has."""
        while True:
            try:
                attempt = self.runner.attempt()
            except OverflowError:
                self.fault = "Entries left the range of the numbers in use"
                return
            self._take_attempt(attempt)
            lossy = attempt.lossy
            del attempt
            if not (self.fault and lossy and self.options.estimate):
                return
            self._lose_less()
            self.solution = Solution(None, 0.0, math.inf)  # the budget has no room for two results

    def _in_complex128(self, job: Job, plan: Plan | None) -> None:
        runner, (_, scale, error) = self.runner, self.solution
        plans: dict[Hashable, Plan] = {job.structure: plan} if plan else {}

        def plan_of(own: Job) -> Plan:
            if own.structure not in plans:
                plans[own.structure] = runner.plan([own])
            return plans[own.structure]

        # Float32's result is kept meanwhile, since it is the best if this fails.
        place = runner.setting.place
        held_bytes = getattr(self.solution.result, "nbytes", 0) * (place.kind == "cpu")
        precise = Precise(plan_of, place, self.options, runner.identity, self._longest_seconds, held_bytes)
        # Where float32 still saw the result, its error tells that of complex128, and no second run is needed.
        own_error, seen = error * _DOUBLE_SHARE, job.unitary or 3 * error < scale

        def contract(own: Job, runs: int) -> list[np.ndarray]:
            nonlocal own_error
            if seen and (job.unitary or 10 * own_error < self.tolerance * scale):
                return precise.values(own, runs)
            values, own_error = precise.with_error(own)
            return values

        with (clock := Stopwatch()).running():
            result, scale, error = job.in_complex128(contract)
        error = max(math.hypot(error, own_error), _DOUBLE_ERROR * scale)
        report = _report(runner.plans[-1], precise.tally, clock.seconds, precise.predicted_seconds, precise.slices)
        report.route, report.precision, report.error_estimate = job.route, "complex128", error
        runner.peaks = max(runner.peaks, (precise.tally.peak_bytes + held_bytes,) * 2)
        self.notes += [f"{self.fault}, so the job was repeated in complex128.", *precise.notes]
        self._take(Solution(result, scale, error), job.margin, report, "complex128's error is")
        if self.fault and scale <= _ZERO_ERRORS * error and not job.unitary:
            self.fault = ""
            self.notes.append("The result is zero, as far as complex128 can tell.")

    def _more_precisely(self) -> None:
        """By the route that ran or, if that is out of reach, by another."""
        runner, refusals = self.runner, []
        self._stop_compressing()
        last = runner.plans[-1]
        for job in sorted(runner.jobs, key=lambda job: job.route != last.route):
            try:
                return self._in_complex128(job, last if job.route == last.route else None)
            except Refusal as refusal:
                refusals.append(refusal)
        raise _OutOfReach(f"Computing it in complex128 is out of reach. {refusals[0]}")

    def solve(self) -> str:
        """Returns why the result may miss the tolerance, if the options forbid the remedy."""
        self._in_float32()
        # A doubt as large as the result itself calls for the remedy, with or without an estimate.
        if self.fault and not self.options.estimate and self.solution.error < self.solution.scale:
            return f"{self.fault} at worst. With estimate=False, no further run could check or mend that."
        try:
            if self.fault:
                self._more_precisely()
        except NeedsSlices as need:
            if self.solution.result is None:
                raise _OutOfReach(need) from None
            return f"{self.fault}. {need}"
        if self.fault:
            raise _OutOfReach("No more precision is to be had.")
        return ""

    def result(self) -> Result:
        runner, report = self.runner, self.report
        report.tolerance_met = False if self.fault else None if report.error_estimate is None else True
        report.plan_seconds, report.estimate_seconds = runner.plan_clock.seconds, self.estimate_seconds
        report.budget_bytes, (report.peak_bytes, report.predicted_peak_bytes) = runner.budget_bytes, runner.peaks
        report.notes = [*self.notes, *report.notes] + (
            _overruled(runner.plans[0], self.options) if self.options.plan else []
        )
        return Result(self.solution.result, report)

    def advice(self) -> str:
        _, scale, error = self.solution
        if error == math.inf:
            return ""
        if 3 * error >= scale:
            enough = _rounded_up(self.margin * error / self.tolerance)
            return f" The result cannot be told from zero; as an absolute accuracy, scale={enough} would do."
        return f" A tolerance of {_rounded_up(self.margin * error / scale)} would do."


def _rounded_up(number: float) -> str:
    """With room for the estimate's own scatter."""
    return f"{2.5 * number:.0e}"


def _report(plan: Plan, tally: Tally, seconds: float, predicted_seconds: float, slices: int) -> Report:
    return Report(
        device=plan.machine.kind,
        route=plan.route,
        seconds=seconds,
        predicted_seconds=predicted_seconds,
        dense_peak_bytes=plan.dense_peak_bytes,
        slices=slices,
        memory_trace=tally.trace,
        **{name: getattr(tally, name) for name in COUNTS},
    )


def solve(jobs: Sequence[Job], options: Options, present: Callable[[Result], Any] = lambda result: result) -> Any:
    """``jobs`` are ways to one result, of which the fastest is taken. ``present`` gives it the caller's form."""
    start, compiled = time.perf_counter(), compiling.seconds()
    solver = _Solver(jobs, options)

    def result() -> Any:
        plain = solver.result()
        plain.report.compile_seconds = compiling.seconds() - compiled
        plain.report.total_seconds = time.perf_counter() - start
        return None if plain.value is None else present(plain)

    try:
        if doubt := solver.solve():
            solver.notes.append(doubt)
            warnings.warn(doubt, AccuracyWarning, stacklevel=4)
    except _OutOfReach as why:
        raise AccuracyError(f"{solver.fault}. {why}{solver.advice()}", result(), solver.solution.error) from None
    return result()
