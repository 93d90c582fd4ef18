"""Plans a job and runs it in float32, again if need be, until the budget is kept."""

import dataclasses
from collections.abc import Sequence

from ..cluster import checkpoint, ranks
from ..options import Options
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..runtime.halves import BeyondHalf
from ..storage.ledger import OverBudget
from ..units import format_bytes
from .attempt import Attempt, Stopwatch
from .job import Job, digest
from .planner import Caution, adopt, find_plan
from .setting import Setting

_MOST_RECOVERIES = 8
_SPARE_BITS = (1.5, 0.5, 0.2, 0.07)  # for each part, after data have compressed worse than planned


def _given(options: Options) -> Plan | None:
    return options.plan if options.plan is None or isinstance(options.plan, Plan) else Plan.load(options.plan)


def job_of(jobs: Sequence[Job], plan: Plan) -> Job:
    return next(job.as_planned(plan) for job in jobs if job.serves(plan))


def _found(jobs: Sequence[Job], setting: Setting, options: Options, caution: Caution) -> Plan:
    return setting.fitting_threads(lambda: find_plan(jobs, setting, options, caution))


def _planned(jobs: Sequence[Job], setting: Setting, options: Options, given: Plan | None, caution: Caution) -> Plan:
    if given and not given.retired:
        return adopt(given, jobs, setting, options)
    return _found(jobs, setting, options, caution)


def plan_only(jobs: Sequence[Job], options: Options) -> Plan:
    setting = Setting.of(options, running=False)
    return ranks.on_root(options, lambda: _planned(jobs, setting, options, _given(options), Caution()))


class Runner:
    """``jobs`` are ways to one result. Each plan is made with the ``caution`` that earlier ones have taught."""

    def __init__(self, jobs: Sequence[Job], options: Options) -> None:
        self.jobs, self.options, self.caution = jobs, options, Caution()
        self.plan_clock, self.plans = Stopwatch(), list[Plan]()
        #: Measured and predicted, for the run that held the most.
        self.peaks = (0, 0)
        self.notes: list[str] = []
        with self.plan_clock.running():
            self.setting = Setting.of(options, running=True)
        self.budget_bytes, self.identity = self.setting.limits.budget_bytes, ""
        if options.checkpoint is not None or options.mpi:
            choices = (options.tolerance, options.seed, options.compress_above, self.setting.limits.strategy)
            self.identity = digest([*dict.fromkeys(job.identity() for job in jobs)], self.setting.place.kind, choices)

    def plan(self, jobs: Sequence[Job]) -> Plan:
        """The next plan. A checkpoint keeps each, so that a job which resumes makes the same decisions."""
        options = self.options

        def make() -> Plan:
            return _planned(jobs, self.setting, options, None if self.plans else _given(options), self.caution)

        with self.plan_clock.running():
            if options.checkpoint is None:
                plan = ranks.on_root(options, make)
            else:
                text = checkpoint.remember(options, self.identity, f"plan{len(self.plans)}", lambda: make().to_json())
                saved = Plan.from_json(text, "The checkpoint's plan")
                plan = self._within_budget(
                    saved.fastest_on(self.setting.limits.ranks, options.memory or saved.budget_bytes)
                )
        self.plans.append(plan)
        if plan.retired:
            return self.plan(jobs)
        self.notes += [note for note in self.setting.notes(plan) if note not in self.notes]
        return plan

    def _within_budget(self, plan: Plan) -> Plan:
        memory, whole = self.options.memory, plan.route in ("state", "adjoint") and not plan.retired
        if whole and plan.predicted_host_bytes > plan.host_bytes:
            plan = dataclasses.replace(plan, budget_bytes=self.budget_bytes)
        if whole and plan.predicted_host_bytes > plan.host_bytes:
            raise Refusal(
                f"The checkpoint's plan was made for more ranks. On {plan.ranks}, each needs "
                f"{format_bytes(plan.wanted_bytes)}. Raise memory, use a larger power of two of ranks, or start again "
                "in another directory."
            )
        if memory is not None and plan.budget_bytes > memory < plan.wanted_bytes:
            raise Refusal(
                f"The checkpoint's plan needs {format_bytes(plan.predicted_peak_bytes)}, but the budget is "
                f"{format_bytes(memory)}. Raise memory, or start again in another directory."
            )
        return dataclasses.replace(plan, budget_bytes=min(plan.budget_bytes, memory or plan.budget_bytes))

    def look_ahead(self) -> Plan:
        """The plan that the next attempt would get, or its refusal."""
        with self.plan_clock.running():
            return ranks.on_root(self.options, lambda: _found(self.jobs, self.setting, self.options, self.caution))

    def attempt(self) -> Attempt:
        """A run that kept the budget, with its error measured."""
        plan = self.plan(self.jobs)
        for recovery in range(_MOST_RECOVERIES + 1):
            try:
                name = f"run{len(self.plans)}"
                attempt = Attempt(job_of(self.jobs, plan), plan, self.setting.place, self.options, self.identity, name)
            except BeyondHalf as why:
                self.caution = dataclasses.replace(self.caution, half=False)
                self.notes.append(f"{why}, so the job was repeated in float32.")
                return self.attempt()
            except MemoryError as error:
                if recovery == _MOST_RECOVERIES or isinstance(error, Refusal):
                    raise
                plan = self._recover(plan, error)
                continue
            break
        self.peaks = max(self.peaks, (attempt.tally.peak_bytes, plan.predicted_peak_bytes))
        return attempt

    def _spare_more_bits(self) -> None:
        """As many as fit. A job that cannot be sliced may have room for only a few."""
        spared, refusals = self.caution.spare_bits, []
        for more in (spared + _SPARE_BITS[0], *_SPARE_BITS[1:]):
            self.caution = dataclasses.replace(self.caution, spare_bits=spared + more)
            try:
                self.look_ahead()
                return
            except Refusal as refusal:
                refusals.append(refusal)
        raise Refusal(f"The data compressed worse than planned. {refusals[0]}")

    def _recover(self, plan: Plan, error: MemoryError) -> Plan:
        self.peaks = max(self.peaks, (getattr(error, "peak_bytes", 0), plan.predicted_peak_bytes))
        if isinstance(error, OverBudget) and plan.compressed_tensors:
            self._spare_more_bits()
            self.notes.append("The data compressed worse than planned, so the job was planned again with more room.")
        else:
            smaller = int(0.6 * plan.predicted_peak_bytes)
            self.setting.limits = dataclasses.replace(self.setting.limits, budget_bytes=smaller)
            self.notes.append(f"Memory ran out, so the job was planned again for {format_bytes(smaller)}.")
        try:
            return self.plan(self.jobs)
        except Refusal as refusal:
            raise Refusal(f"Memory ran out ({error}), and no smaller plan was found. {refusal}") from None
