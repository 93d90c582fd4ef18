"""Finds the plan for a job: the one given, one from earlier, or the best of a new search."""

import bisect
import dataclasses
import math
import warnings
from collections.abc import Hashable, Sequence

from ..compiler.machine import Machine
from ..devices.host_memory import free_bytes
from ..options import Options
from ..planning.choice import choose, rough_seconds
from ..planning.contraction import Contraction
from ..planning.demand import Demand, Limits
from ..planning.plan import Plan
from ..planning.refusal import Refusal, too_many
from ..planning.search.search import LONGEST_SEARCH_SECONDS, LONGEST_SECONDS
from ..units import format_bytes, format_seconds
from .cache import SizedCache
from .job import Job
from .many_networks import PLAN_BYTES, PLANNING_SECONDS, Guess, ManyNetworks
from .setting import Setting

_WORTH_CALIBRATING_SECONDS = 1.0
_SCREENING_SECONDS, _WORTH_WARNING_SECONDS = 2.0, 10.0
#: What a demand takes from the tolerance.
_TOLERANT = ("error", "most_error", "partial_error", "result_bytes")
_SEARCH_GAIN = 30  # the most that a search is hoped to take off a rough guess
#: A plan may take this much of the host's memory whatever the budget, as the interpreter does.
_UNCOUNTED_BYTES = 128 << 20
#: Plans before the latest are kept as far as they fit in the budget, taken to be between these sizes.
_LEAST_CACHED_BYTES, _MOST_CACHED_BYTES = 32 << 20, 256 << 20
_cache = SizedCache[Plan](lambda plan: PLAN_BYTES * sum(len(c.network.inputs) for c in plan.contractions))


@dataclasses.dataclass(frozen=True)
class Caution:
    """What earlier attempts at a job have taught."""

    error: float = 1.0  # multiplies the errors of tensors
    spare_bits: float = 0.0  # adds to the bits expected for each of their parts
    half: bool = True  # whether half precision may be tried


def _demands(job: Job, limits: Limits, options: Options, tolerance: float, caution: Caution) -> list[Demand]:
    return [
        dataclasses.replace(
            demand,
            error=demand.error * caution.error,
            partial_error=demand.partial_error and demand.partial_error * caution.error,
            most_error=demand.most_error * caution.error,
            half_error=demand.half_error * (caution.half and caution.error == 1),
            tail_bits=demand.tail_bits - caution.spare_bits,
            repeats=demand.repeats if options.estimate else 1,
        )
        for demand in job.demands(limits, tolerance)
    ]


def _plan_of(
    route: str, limits: Limits, tolerance: float, demands: Sequence[Demand], contractions: tuple[Contraction, ...]
) -> Plan:
    extras = (d.extra_bytes(bool(c.sliced)) for d, c in zip(demands, contractions, strict=True))
    return Plan(
        route,
        limits.machine,
        limits.budget_bytes,
        limits.host_bytes,
        tolerance,
        contractions,
        counts=tuple(demand.count for demand in demands),
        extra_bytes=max(extras, default=0),
        scratch_bytes=max((demand.scratch_bytes for demand in demands), default=0),
    )


def _completed(job: Job, plan: Plan, limits: Limits, options: Options, given: Plan | None) -> Plan:
    """A gradient that keeps its final state is one part, so it may lose to the two that ranks can be dealt."""
    completed = job.completed(plan, options.tolerance, given)
    if plan.ranks == 1:
        return completed
    plans = (own.fastest_on(limits.ranks, limits.budget_bytes) for own in (completed, plan))
    return min(plans, key=lambda own: own.seconds_on(limits.ranks))


def _seconds(demand: Demand, contraction: Contraction) -> float:
    return contraction.forecast.seconds * contraction.slices * demand.count


def _check_size(demands: list[Demand], share: float, limits: Limits) -> float:
    """Refuses a plan that would itself be too large. Returns the time to plan the ``demands``, a ``share`` of all."""
    tensors = sum(len(demand.network.inputs) for demand in demands)
    if PLAN_BYTES * tensors > _UNCOUNTED_BYTES:
        on_host = limits.machine.kind == "cpu"
        room, need = limits.budget_bytes if on_host else free_bytes(), int(PLAN_BYTES * tensors / share)
        if PLAN_BYTES * tensors > room:
            raise Refusal(
                f"It has so many distinct networks that their plan alone needs about {format_bytes(need)} ({need} "
                f"bytes), but the {'budget' if on_host else 'free memory of the host'} is {format_bytes(room)}. "
                f"{'Raise memory, or use' if on_host else 'Use'} a smaller depth or problem."
            )
    return PLANNING_SECONDS * tensors


def _search(job: Job, limits: Limits, options: Options, caution: Caution, to_beat: float) -> Plan:
    """Gives up, with a refusal, as soon as it is plain that the job would take longer than ``to_beat``."""
    search_seconds = min(to_beat / 4, LONGEST_SEARCH_SECONDS)

    def chosen_for(demand: Demand, seconds: float, longest: float) -> Contraction:
        try:
            contraction = choose(demand, limits, seconds)
        except Refusal as refusal:
            hint = _tolerance_hint(job, demand, limits, options, refusal) if to_beat == math.inf else ""
            raise Refusal(f"{refusal}{hint}") from None
        if _seconds(demand, contraction) > longest:
            raise Refusal("Another route is faster.")
        return contraction

    def screen(demand: Demand) -> None:
        if rough_seconds(demand, limits.machine) > min(to_beat, LONGEST_SECONDS):
            chosen_for(demand, min(search_seconds / 2, _SCREENING_SECONDS), to_beat)

    if probe := job.probe(limits, options.tolerance):
        screen(probe)
    if probe and isinstance(job, ManyNetworks):
        each, warned = rough_seconds(probe, limits.machine), False
        for so_far, share in job.growing_demands(limits, options.tolerance):
            count = sum(demand.count for demand in so_far)
            if len(so_far) > 1 and each * count > min(to_beat, LONGEST_SECONDS):
                # If all were like the hardest, the job would be given up. The median one says whether they are.
                median = sorted(so_far, key=lambda demand: -len(demand.network.inputs))[len(so_far) // 2]
                screen(dataclasses.replace(median, count=count // 2))
            if (seconds := _check_size(so_far, share, limits)) > LONGEST_SEARCH_SECONDS and not warned:
                warned, takes = True, f"Planning will take about {format_seconds(seconds / share)}"
                why = f"there are about {len(so_far) / share:,.0f} distinct networks"
                warnings.warn(f"{takes}, because {why}.", RuntimeWarning, stacklevel=2)
    demands = _demands(job, limits, options, options.tolerance, caution)
    # The largest come first, so that a refusal is prompt.
    order = sorted(range(len(demands)), key=lambda n: -len(demands[n].network.inputs))
    chosen, seconds = dict[int, Contraction](), 0.0
    each = search_seconds / max(1, len(demands))
    for n in order:
        chosen[n] = chosen_for(demands[n], each, to_beat - seconds)
        seconds += _seconds(demands[n], chosen[n])
        if seconds > LONGEST_SECONDS and len(demands) > 1:
            raise too_many(limits.budget_bytes, len(chosen), len(demands), seconds, chosen[n].slices > 1)
    contractions = tuple(chosen[n] for n in range(len(demands)))
    plan = _plan_of(job.route, limits, options.tolerance, demands, contractions)
    return _completed(job, plan, limits, options, None)


def _tolerance_hint(job: Job, demand: Demand, limits: Limits, options: Options, refusal: Refusal) -> str:
    """Tries looser tolerances on the first trees, without a search."""
    if not options.lossy or refusal.hopeless:
        return ""

    def fits(tolerance: float) -> bool:
        looser = job.probe(limits, tolerance) or job.demands(limits, tolerance)[0]
        try:
            choose(dataclasses.replace(demand, **{name: getattr(looser, name) for name in _TOLERANT}), limits, 0)
        except Refusal:
            return False
        return True

    tolerances = [10.0**power for power in range(math.floor(math.log10(options.tolerance)) + 1, 0)]
    if not (tolerances and fits(tolerances[-1])):
        return " No looser tolerance was found to fit."
    return f" A tolerance of {tolerances[bisect.bisect(tolerances[:-1], False, key=fits)]:g} would fit."


def _may_win(guess: Guess, to_beat: float, lossy: bool) -> bool:
    """A search is counted on if the guess is long, or if the plan to beat is ``lossy``."""
    gain = _SEARCH_GAIN if guess.running > 3 or lossy else 1
    return to_beat == math.inf or guess.planning + guess.running / gain < to_beat


def _guess(job: ManyNetworks, limits: Limits, to_beat: float, lossy: bool) -> Guess:
    """The last one, or the first which shows that the job cannot win."""
    for guess in job.guesses(limits):
        if not _may_win(guess, to_beat, lossy):
            break
    return guess


def _key(jobs: Sequence[Job], limits: Limits, options: Options, caution: Caution) -> Hashable:
    return (*(job.structure for job in jobs), limits, options.tolerance, options.estimate, caution)


def _kept(key: Hashable, plan: Plan) -> Plan:
    return _cache.use(key, plan, min(max(plan.budget_bytes, _LEAST_CACHED_BYTES), _MOST_CACHED_BYTES))


def _best(jobs: Sequence[Job], setting: Setting, options: Options, caution: Caution) -> Plan:
    limits, single = setting.limits, [job for job in jobs if not isinstance(job, ManyNetworks)]
    guesses = {job: Guess(0.0, job.rough_seconds(limits, options.tolerance)) for job in single}
    least = min(map(sum, guesses.values()), default=math.inf)
    guesses = {
        job: _guess(job, limits, least, False) if isinstance(job, ManyNetworks) else guesses[job] for job in jobs
    }
    if setting.uncalibrated and _WORTH_CALIBRATING_SECONDS < min(map(sum, guesses.values())) < 1e6:
        setting.calibrate()
    plans: list[Plan] = []
    refusals: list[tuple[float, str]] = []
    for job in sorted(jobs, key=lambda job: sum(guesses[job])):
        to_beat = min((plan.seconds_on(limits.ranks) for plan in plans), default=math.inf)
        lossy = options.compress_above is None and any(plan.compressed_tensors for plan in plans)
        guess = _guess(job, limits, to_beat, lossy) if isinstance(job, ManyNetworks) else guesses[job]
        if _may_win(guess, to_beat, lossy):
            # Each route's plan is kept apart too, so that choosing again for more uses does not plan it again.
            key = (_key([job], setting.limits, options, caution), "to beat", to_beat)
            try:
                plans.append(_kept(key, _cache.get(key) or _search(job, setting.limits, options, caution, to_beat)))
            except Refusal as refusal:
                if not plans:
                    refusals.append((sum(guess), f"By {job.route}: {refusal}" if len(jobs) > 1 else str(refusal)))
    if not plans:
        raise Refusal(" ".join(text for _, text in refusals))
    best = min(plans, key=lambda plan: plan.seconds_on(limits.ranks))
    for seconds, text in refusals:
        if best.predicted_seconds > max(_WORTH_WARNING_SECONDS, _SEARCH_GAIN * seconds):
            takes = f"This will take about {format_seconds(best.predicted_seconds)} by {best.route}"
            warnings.warn(f"{takes}, because a far quicker route does not fit. {text}", RuntimeWarning, stacklevel=2)
    return best


def find_plan(jobs: Sequence[Job], setting: Setting, options: Options, caution: Caution) -> Plan:
    """``jobs`` are ways to one result; the plan's route says which it is for."""
    uses = [job.uses for job in jobs if isinstance(job, ManyNetworks)]

    def key() -> Hashable:
        """Planning may measure the device, which changes the limits."""
        return (_key(jobs, setting.limits, options, caution), *uses)

    plan = _cache.get(key()) or _best(jobs, setting, options, caution)
    return _kept(key(), plan)


def _moved(contraction: Contraction, machine: Machine) -> Contraction:
    chunk_bits = min(machine.chunk_bits, contraction.machine.chunk_bits)
    machine = dataclasses.replace(machine, chunk_bits=chunk_bits)
    return dataclasses.replace(
        contraction, machine=machine, half_above=contraction.half_above if machine.half else None
    )


def _shape(own: Demand | Contraction) -> Hashable:
    return own.network.inputs, own.network.output, own.keep


def _serves(contraction: Contraction, demand: Demand) -> bool:
    """A plan uses the symmetries that it was made with, which may be fewer than there are."""
    return _shape(contraction) == _shape(demand) and all(
        map(demand.network.has_symmetry, contraction.network.symmetries)
    )


def _read_as(contraction: Contraction, demand: Demand) -> Contraction:
    """One state's plan serves its expectations and its samples, which read it in different ways."""
    summed, even = contraction.summed and demand.summed, demand.partial_error is not None
    network = dataclasses.replace(demand.network, symmetries=contraction.network.symmetries)
    if contraction.half_above is not None:
        half_above = contraction.half_above if demand.half_error else None
        contraction = dataclasses.replace(contraction, half_above=half_above, half_error=demand.half_error)
    if contraction.coded and not even:
        contraction = dataclasses.replace(contraction, coded=False, error=min(contraction.error, demand.error))
    if (contraction.network, contraction.summed, contraction.partial_error is not None) == (network, summed, even):
        return contraction
    return dataclasses.replace(contraction, network=network, summed=summed, partial_error=demand.partial_error)


def adopt(plan: Plan, jobs: Sequence[Job], setting: Setting, options: Options) -> Plan:
    """A plan that the user gave, checked against this job and carried over to this machine and budget."""
    limits = setting.limits
    job = next((job.as_planned(plan) for job in jobs if job.serves(plan)), None)
    demands = _demands(job, limits, options, options.tolerance, Caution()) if job else []
    if job is None or len(demands) != len(plan.contractions) or not all(map(_serves, plan.contractions, demands)):
        raise ValueError(
            "The plan is for another problem, depth or route, or for the same terms in another order. "
            "It can be reused only with other values."
        )
    if not options.lossy and plan.compressed_tensors:
        raise ValueError("The plan compresses, but this backend, strategy or tolerance allows no loss.")
    given, contractions = plan, tuple(map(_read_as, plan.contractions, demands))
    other = any(getattr(plan.machine, x) != getattr(limits.machine, x) for x in ("kind", "workers", "chunk_bits"))
    if other or limits.link or plan.machine.half > limits.machine.half:
        limits = dataclasses.replace(
            limits, machine=dataclasses.replace(limits.machine, gate_wires=plan.machine.gate_wires)
        )
        contractions = tuple(_moved(contraction, limits.machine) for contraction in contractions)
    else:
        limits = dataclasses.replace(limits, machine=plan.machine)
    plan = _plan_of(plan.route, limits, plan.tolerance, demands, contractions).on_ranks(limits.ranks)
    if plan.predicted_host_bytes > limits.host_bytes:
        raise Refusal(
            f"The plan needs {format_bytes(plan.wanted_bytes)} ({plan.wanted_bytes} bytes), but the budget is "
            f"{format_bytes(limits.budget_bytes)}. Raise memory, or plan again."
        )
    return _completed(job, plan, limits, options, given)
