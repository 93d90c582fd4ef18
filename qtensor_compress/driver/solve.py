"""Plans a job and runs it, again if need be, until both the budget and the tolerance are kept."""

import dataclasses
import time
import warnings
from collections.abc import Sequence

from ..devices import compiling
from ..execution import checkpoint, ranks
from ..execution.tally import COUNTS
from ..options import Options
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..report import AccuracyWarning, Report, Result
from ..storage.ledger import OverBudget
from ..units import format_bytes
from .attempt import Attempt, Stopwatch
from .job import SIGMAS, Job, digest
from .planner import Caution, adopt, find_plan
from .setting import Setting

_MOST_TIGHTENINGS, _MOST_RECOVERIES = 2, 4
_FLOAT32_TOLERANCE = 1e-7
_SPARE_BITS = (1.5, 0.5, 0.2)  # for each part, after data have compressed worse than planned


def _given(options: Options) -> Plan | None:
    return options.plan if options.plan is None or isinstance(options.plan, Plan) else Plan.load(options.plan)


def _job_of(jobs: Sequence[Job], plan: Plan) -> Job:
    return next(job for job in jobs if job.route == plan.route).for_plan(plan)


def _planned(jobs: Sequence[Job], setting: Setting, options: Options, given: Plan | None, caution: Caution) -> Plan:
    plan = adopt(given, jobs, setting, options) if given else find_plan(jobs, setting, options, caution)
    return _job_of(jobs, plan).completed(plan, options.tolerance, given)


def plan_only(jobs: Sequence[Job], options: Options) -> Plan:
    setting = Setting.of(options, running=False)
    return ranks.on_root(options, lambda: _planned(jobs, setting, options, _given(options), Caution()))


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
        self.jobs, self.options, self.caution = jobs, options, Caution()
        self.plan_clock, self.estimate_seconds = Stopwatch(), 0.0
        #: Measured and predicted, for the attempt that held the most.
        self.peaks = (0, 0)
        self.notes: list[str] = []
        #: By a second run, if one was needed. Other seeds do not show it, since they round float32 almost alike.
        self.measured_float32_error = 0.0
        with self.plan_clock.running():
            self.setting = Setting.of(options, running=True)
        self.budget_bytes, self.identity, self.attempts = self.setting.limits.budget_bytes, "", 0
        if options.checkpoint is not None or options.mpi:
            choices = (options.tolerance, options.seed, options.compress_above, self.setting.limits.strategy)
            self.identity = digest([job.identity() for job in jobs], self.setting.place.kind, choices)

    def _plan(self) -> Plan:
        options = self.options

        def make() -> Plan:
            return _planned(self.jobs, self.setting, options, None if self.attempts else _given(options), self.caution)

        with self.plan_clock.running():
            if options.checkpoint is None:
                return ranks.on_root(options, make)
            text = checkpoint.remember(options, self.identity, f"plan{self.attempts}", lambda: make().to_json())
            plan = Plan.from_json(text, "The checkpoint's plan")
            if options.memory is not None and plan.budget_bytes > options.memory < plan.wanted_bytes:
                raise Refusal(
                    f"The checkpoint's plan needs {format_bytes(plan.predicted_peak_bytes)}, but the budget is "
                    f"{format_bytes(options.memory)}. Raise memory, or start again in another directory."
                )
            return dataclasses.replace(plan, budget_bytes=min(plan.budget_bytes, options.memory or plan.budget_bytes))

    def _attempt(self) -> tuple[Attempt, float | None]:
        """A run that kept the budget, and its error."""
        for recovery in range(_MOST_RECOVERIES + 1):
            plan = self._plan()
            self.attempts += 1
            job = _job_of(self.jobs, plan)
            try:
                attempt = Attempt(job, plan, self.setting.place, self.options, self.identity, f"run{self.attempts}")
                estimate = attempt.estimate_error()
            except MemoryError as error:
                if recovery == _MOST_RECOVERIES or isinstance(error, Refusal):
                    raise
                self._recover(plan, error)
                continue
            break
        self.estimate_seconds += attempt.estimate_clock.seconds
        self.peaks = max(self.peaks, (attempt.tally.peak_bytes, plan.predicted_peak_bytes))
        return attempt, estimate

    def _check_plan(self) -> None:
        """Raises the refusal that the next attempt would meet."""
        with self.plan_clock.running():
            ranks.on_root(self.options, lambda: find_plan(self.jobs, self.setting, self.options, self.caution))

    def _spare_more_bits(self) -> None:
        """As many as fit. A job that cannot be sliced may have room for only a few."""
        spared, refusals = self.caution.spare_bits, []
        for more in (spared + _SPARE_BITS[0], *_SPARE_BITS[1:]):
            self.caution = dataclasses.replace(self.caution, spare_bits=spared + more)
            try:
                return self._check_plan()
            except Refusal as refusal:
                refusals.append(refusal)
        raise Refusal(f"The data compressed worse than planned. {refusals[0]}")

    def _recover(self, plan: Plan, error: MemoryError) -> None:
        self.peaks = max(self.peaks, (getattr(error, "peak_bytes", 0), plan.predicted_peak_bytes))
        if isinstance(error, OverBudget) and plan.compressed_tensors:
            self._spare_more_bits()
            self.notes.append("The data compressed worse than planned, so the job was planned again with more room.")
        else:
            smaller = int(0.6 * plan.predicted_peak_bytes)
            self.setting.limits = dataclasses.replace(self.setting.limits, budget_bytes=smaller)
            self.notes.append(f"Memory ran out, so the job was planned again for {format_bytes(smaller)}.")

    def _warn(self, note: str) -> None:
        self.notes.append(note)
        warnings.warn(note, AccuracyWarning, stacklevel=5)

    def float32_error(self, attempt: Attempt) -> tuple[float | None, bool]:
        """What the steps' norms suggest or, if that is near the tolerance, a second run shows; and if it will do."""
        if not attempt.job.linear:
            used = any(contraction.schedule.steps for contraction in attempt.plan.contractions)
            if used and self.options.estimate and 0 < self.options.tolerance < _FLOAT32_TOLERANCE:
                self._warn(f"Large tensors are float32, which cannot promise a tolerance below {_FLOAT32_TOLERANCE:g}.")
                return None, False
            return None, True
        error, clock = attempt.tally.float32_error, Stopwatch()
        allowed = self.options.tolerance * attempt.job.scale(attempt.values) if error and self.options.estimate else 0
        if 0 < allowed < SIGMAS * error:
            try:
                with clock.running():
                    error = self.measured_float32_error = attempt.float32_scatter()
            except MemoryError:
                self.notes.append("There was no memory for a second run, so float32's error may be overstated.")
            self.peaks = max(self.peaks, (attempt.tally.peak_bytes, attempt.plan.predicted_peak_bytes))
            self.estimate_seconds += clock.seconds
        if not 0 < allowed < SIGMAS * error:
            return error, True
        self._warn(
            f"The tolerance allows {allowed:.2g}, and float32 arithmetic is off by about {error:.1g}: the result is "
            "much smaller than the terms that cancel in it, or the tolerance is too tight for float32."
        )
        return error, False

    def solve(self) -> tuple[Attempt, float | None, bool | None]:
        attempt, estimate = self._attempt()
        for tightening in range(_MOST_TIGHTENINGS + 1):
            if estimate is None:
                return attempt, None, None
            scale = attempt.job.scale(attempt.values) if estimate else 0.0
            allowed = self.options.tolerance * scale
            if attempt.job.margin * estimate <= allowed:
                return attempt, estimate, True
            why = "tighter bounds did not bring it down"
            if tightening and 3 * estimate > scale:
                why = "the result cannot be told from zero, so no relative accuracy can be reached"
                break
            if tightening == _MOST_TIGHTENINGS:
                break
            self.notes.append(
                f"A run's error was about {estimate:.2g}, too near or above {allowed:.2g}, so it was repeated."
            )
            factor = max(1e-3, allowed / (2 * attempt.job.margin * estimate))
            self.caution = dataclasses.replace(self.caution, error=self.caution.error * factor)
            try:
                self._check_plan()
            except Refusal:
                self.notes.pop()
                why = "a tighter bound does not fit in the budget"
                break
            self.estimate_seconds += attempt.clock.seconds
            del attempt
            attempt, estimate = self._attempt()
        self._warn(f"The tolerance allows {allowed:.2g}, and the error is about {estimate:.2g}: {why}.")
        return attempt, estimate, False


def solve(jobs: Sequence[Job], options: Options) -> Result:
    """``jobs`` are ways to one result, of which the fastest is taken."""
    start, compiled = time.perf_counter(), compiling.seconds()
    solver = _Solver(jobs, options)
    attempt, estimate, met = solver.solve()
    float32_error, float32_met = solver.float32_error(attempt)
    plan, tally = attempt.plan, attempt.tally
    if tally.compressed_tensors and estimate is not None:
        estimate = max(estimate, solver.measured_float32_error)
    value = attempt.job.result(attempt.values)
    report = Report(
        device=plan.machine.kind,
        route=plan.route,
        error_estimate=estimate,
        tolerance_met=float32_met and met,
        seconds=attempt.clock.seconds,
        plan_seconds=solver.plan_clock.seconds,
        compile_seconds=compiling.seconds() - compiled,
        estimate_seconds=solver.estimate_seconds,
        predicted_seconds=plan.predicted_seconds,
        budget_bytes=solver.budget_bytes,
        predicted_peak_bytes=solver.peaks[1],
        dense_peak_bytes=plan.dense_peak_bytes,
        slices=plan.slices,
        resumed_parts=attempt.resumed_parts,
        notes=solver.notes + (_overruled(plan, options) if options.plan else []),
        memory_trace=tally.trace,
        float32_estimate=float32_error,
        **{name: getattr(tally, name) for name in COUNTS} | {"peak_bytes": solver.peaks[0]},
    )
    report.total_seconds = time.perf_counter() - start
    return Result(value, report)
