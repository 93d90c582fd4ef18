"""Turns options into a place to run and the limits to plan for."""

import dataclasses
import math
from collections.abc import Callable, Hashable

from ..cluster import ranks
from ..cluster.work import Place
from ..compiler.machine import Machine, named_card, typical_cpu
from ..devices import address_space, why_no_gpu
from ..devices.cpu import usable_cores
from ..options import Options
from ..planning.demand import Limits
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..runtime import calibration

#: Of the free memory: the default budget, and the bounds within which an earlier one is kept.
_DEFAULT_SHARE, _LEAST_SHARE, _MOST_SHARE = 0.9, 0.875, 0.93
_default_budgets: dict[Hashable, int] = {}
#: Of the budget: the most that the CPU threads' buffers may take, and what is too little to be the cause of a refusal.
_THREADS_SHARE, _NEGLIGIBLE_SHARE = 1 / 3, 1 / 64
_LEAN_CHUNK_BITS = 12
#: A plan that takes longer may be a detour, around a quick one for which the threads left no room.
_SLOW_SECONDS = 10.0
#: With less left under a ulimit, the error should name that limit, and not the budget.
_LEAST_ROOM_BYTES = 1 << 24


def _default_budget(where: Hashable, free_bytes: float) -> int:
    """Most of what is free. A plan is cached for one budget, so it stays the same through small changes."""
    if not _LEAST_SHARE * free_bytes <= _default_budgets.get(where, -1) <= _MOST_SHARE * free_bytes:
        share = int(_DEFAULT_SHARE * free_bytes)
        shift = max(0, share.bit_length() - 7)
        _default_budgets[where] = share >> shift << shift
    return _default_budgets[where]


def _buffer_bytes(threads: int) -> int:
    """The least that the CPU's threads take of a budget."""
    return dataclasses.replace(typical_cpu("", threads, 0), chunk_bits=_LEAN_CHUNK_BITS).fixed_bytes


def _outcome(make_plan: Callable[[], Plan]) -> Plan | Refusal:
    try:
        return make_plan()
    except Refusal as refusal:
        return refusal


def _seconds(outcome: Plan | Refusal) -> float:
    return math.inf if isinstance(outcome, Refusal) else outcome.predicted_seconds


@dataclasses.dataclass
class Setting:
    place: Place
    limits: Limits
    #: Whether measuring the device would improve the limits' rates.
    uncalibrated: bool
    #: The CPU's threads before the budget lowered them, and the user's own ``threads``.
    wanted_threads: int = 1
    asked_threads: int | None = None

    @classmethod
    def of(cls, options: Options, *, running: bool) -> "Setting":
        """A plan alone, for a named card or for the GPU backend, needs no GPU."""
        strategy = options.strategy if options.lossy or options.strategy != "auto" else "slice"
        if running and (options.ranks or options.link):
            raise ValueError("ranks and link are for plan or --plan-only. A run has the ranks that mpiexec gives it.")
        threads, sharing = options.threads, 1
        if options.mpi:
            size = ranks.start().size
            sharing = size if size.bit_count() == 1 and ranks.together(options) else 1
            threads = threads or usable_cores(ranks.local_size())
        place = Place(options.device, threads, options.stream, options.mpi, options.compressible_memory)
        card = options.machine
        if card is not None and (running or options.device == "cpu"):
            raise ValueError(
                "machine names a card to plan for. Use it with plan or --plan-only, and not a numpy backend."
            )
        if (
            card is None
            and not running
            and options.device == "gpu"
            and why_no_gpu(ranks.local_rank() if options.mpi else None)
        ):
            card = "h100"
        if card is not None:
            machine, measured = named_card(card), True
            free_bytes = machine.memory_bytes
        else:
            device = place.open()
            place = place._replace(kind=device.kind, number=device.number)
            address_space.require(_LEAST_ROOM_BYTES)
            machine, measured = calibration.known_machine(device)
            sharers = ranks.local_size() if options.mpi else 1
            if device.kind == "gpu" and sharers > 1 and options.memory is None:
                sharers = math.ceil(sharers / device.xp.cuda.runtime.getDeviceCount())
            free_bytes = device.free_bytes() // sharers if options.memory is None else 0
        budget = (
            _default_budget(card or (place.kind, place.number), free_bytes)
            if options.memory is None
            else options.memory
        )
        limits = Limits(
            machine,
            budget,
            options.host_memory,
            strategy,
            options.compress_above,
            options.ranks or sharing,
            options.link,
        )
        setting = cls(place, limits, running and not measured, machine.workers, options.threads)
        if machine.kind == "cpu":
            # A budget without room for one thread's buffers is for the host's own steps, which need none.
            most = int(_THREADS_SHARE * budget / _buffer_bytes(1)) or machine.workers
            setting.place = place._replace(threads=min(machine.workers, most))
            if most < machine.workers:
                machine, measured = calibration.known_machine(setting.place.open())
                setting._plan_for(machine)
                setting.uncalibrated = running and not measured
        return setting

    def _plan_for(self, machine: Machine) -> None:
        self.limits = dataclasses.replace(self.limits, machine=machine)

    def calibrate(self) -> None:
        device = self.place.open()
        calibration.calibrate(device, min(self.limits.budget_bytes, device.free_bytes()))
        self._plan_for(calibration.known_machine(device)[0])
        self.uncalibrated = False

    def fitting_threads(self, make_plan: Callable[[], Plan]) -> Plan:
        """Calls ``make_plan``, which reads ``limits``, and again for fewer CPU threads if their buffers are in the way.

        A refusal is that for all the threads, which the memory that it names will then get. ``limits`` does not change.
        """
        if self.limits.machine.kind != "cpu":
            return make_plan()
        threads, outcome = self.limits.machine.workers, _outcome(make_plan)
        crowded = threads > 1 and _buffer_bytes(threads) > _NEGLIGIBLE_SHARE * self.limits.budget_bytes
        if crowded and _seconds(outcome) > _SLOW_SECONDS:
            fitting, fewer = 1, self._outcome_on(1, make_plan)
            if _seconds(fewer) < _seconds(outcome):
                outcome, too_many = fewer, threads
                while (middle := (fitting + too_many) // 2) > fitting:
                    if _seconds(more := self._outcome_on(middle, make_plan)) <= _seconds(outcome):
                        outcome, fitting = more, middle
                    else:
                        too_many = middle
        if isinstance(outcome, Refusal) and threads < self.wanted_threads:
            outcome = self._outcome_on(self.wanted_threads, make_plan)
        if isinstance(outcome, Refusal):
            address_space.explain(outcome, self.limits.budget_bytes)
            raise outcome
        return outcome

    def _outcome_on(self, threads: int, make_plan: Callable[[], Plan]) -> Plan | Refusal:
        limits, uncalibrated, self.uncalibrated = self.limits, self.uncalibrated, False
        try:
            self._plan_for(calibration.known_machine(self.place._replace(threads=threads).open())[0])
            return _outcome(make_plan)
        finally:
            self.limits, self.uncalibrated = limits, uncalibrated

    def notes(self, plan: Plan) -> list[str]:
        """For the report of a run of ``plan``."""
        if plan.machine.kind != "cpu" or plan.machine.workers >= (self.asked_threads or 0):
            return []
        return [f"threads was lowered from {self.asked_threads} to {plan.machine.workers}, to fit in the memory."]
