"""Chooses how each light cone of an energy's plan is differentiated: by a tape, a round trip, or complex steps."""

import functools
import math
import warnings
import weakref

from ..planning.contraction import Contraction
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..planning.search.search import LONGEST_SECONDS
from ..planning.tape import Tape, plan_tape, seconds_with_room
from ..units import format_seconds
from .cone_trip import ConeTrip, may_fit, plan_trip
from .cones import Cones
from .problem import typical_weight

#: Reverse mode is the more accurate, so it is kept up to this many energies, and up to this share of the steps' time.
_FAIR_ENERGIES, _FAIR_SHARE = 5, 1.25
_WARNING_SECONDS, _WARNING_ENERGIES = 10.0, 30

# All follow from a contraction and a budget, and live as long as the contraction does.
_tapes: "weakref.WeakKeyDictionary[Contraction, dict[int, Tape]]" = weakref.WeakKeyDictionary()
_ways: "weakref.WeakKeyDictionary[Contraction, dict[int, Tape | ConeTrip]]" = weakref.WeakKeyDictionary()
_slow: "weakref.WeakKeyDictionary[Contraction, dict[int, bool]]" = weakref.WeakKeyDictionary()


def tape_of(plan: Plan, number: int, to_beat: float = math.inf) -> Tape:
    contraction, budget = plan.contractions[number], plan.budget_bytes
    tapes = _tapes.setdefault(contraction, {})
    if budget not in tapes:
        tapes[budget] = plan_tape(contraction, budget, min(to_beat, LONGEST_SECONDS))
    return tapes[budget]


def _faster_way(plan: Plan, cones: Cones, task: int, to_beat: float) -> Tape | ConeTrip:
    number, cone = cones.merged[1][task].contraction, cones.cone(task)
    contraction = plan.contractions[number]
    if contraction.sliced or not may_fit(cone, contraction, plan.budget_bytes):
        return tape_of(plan, number, to_beat)
    trip_within = functools.partial(plan_trip, cone, contraction, typical_weight(cones.problem), plan.budget_bytes)
    if trip := trip_within(min(to_beat, seconds_with_room(contraction))):
        return trip
    # A tape that does not fit is slower than that, or impossible.
    try:
        tape = tape_of(plan, number, to_beat)
    except Refusal:
        if trip := trip_within(to_beat):
            return trip
        raise
    return (trip_within(tape.seconds) if tape.sliced else None) or tape


def reverse_way(plan: Plan, cones: Cones, task: int, to_beat: float = math.inf) -> Tape | ConeTrip:
    """Gives up, with a refusal, if none takes less than ``to_beat`` seconds."""
    ways = _ways.setdefault(plan.contractions[cones.merged[1][task].contraction], {})
    if plan.budget_bytes not in ways:
        ways[plan.budget_bytes] = _faster_way(plan, cones, task, to_beat)
    return ways[plan.budget_bytes]


def steps_are_faster(plan: Plan, cones: Cones, task: int) -> bool:
    """Never for a compressed cone, since a step would drown in its noise."""
    number = cones.merged[1][task].contraction
    slow = _slow.setdefault(plan.contractions[number], {})
    if plan.budget_bytes not in slow:
        fair = max(_FAIR_ENERGIES, _FAIR_SHARE * 2 * cones.layers) * plan.costs[number]
        try:
            slower = not plan.contractions[number].lossy and reverse_way(plan, cones, task, fair).seconds > fair
        except Refusal:
            slower = True
        slow[plan.budget_bytes] = slower
    return slow[plan.budget_bytes]


def ways_of(plan: Plan, cones: Cones) -> list[Tape | ConeTrip | None]:
    """For each of the plan's contractions. ``None`` stands for complex steps."""
    tasks, stepped = {task.contraction: n for n, task in reversed([*enumerate(cones.merged[1])])}, set(plan.stepped)
    return [None if number in stepped else reverse_way(plan, cones, tasks[number]) for number in range(len(tasks))]


def predicted_seconds(plan: Plan, ways: list[Tape | ConeTrip | None], layers: int) -> float:
    """Of the whole gradient."""
    each = zip(ways, plan.costs, plan.counts, strict=True)
    return sum(count * (way.seconds if way else 2 * layers * cost) for way, cost, count in each)


def warn_if_slow(plan: Plan, ways: list[Tape | ConeTrip | None], layers: int) -> None:
    """The plan's own time is the energy's, so it gives no notice of this."""
    seconds, energy = predicted_seconds(plan, ways, layers), plan.predicted_seconds
    if seconds > max(_WARNING_SECONDS, _WARNING_ENERGIES * energy):
        takes = f"This gradient will take about {format_seconds(seconds)}, as long as {seconds / energy:,.0f} energies"
        cure = "Its light cones need more memory, a looser tolerance or no compression; or try the whole state."
        warnings.warn(f"{takes}. {cure}", RuntimeWarning, stacklevel=2)
