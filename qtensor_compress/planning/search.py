"""Searches for good trees and for labels to slice.

Effort is counted in nominal seconds from the size of the network, not by the clock, so that a job gets the same plan
however busy the machine is.
"""

import collections
import functools
import math

from . import orders
from .annealing import Annealing
from .core import core_of
from .network import Labels, Network
from .pairs import Rates
from .tree import Tree

LONGEST_SECONDS, LONGEST_SEARCH_SECONDS = 7 * 86400, 20.0
_SHARE = 0.25  # of a job's time
#: A job quicker than this is not worth loading the annealer for, and a tree wider than that is past saving.
_TINY_SECONDS, _HOPELESS_BITS = 0.01, 96
#: Nominal seconds for each tensor: to schedule a tree, to make one, and for a rotation and each word of its labels.
_SCHEDULE_SECONDS, _TREE_SECONDS, _ROTATION_SECONDS, _WORD_SECONDS = 1e-4, 1e-5, 2.5e-8, 2.5e-9
_ROUND_SECONDS, _SLICING_ROUND_SECONDS = 2e-3, 1.5e-2
_LEAST_SWEEPS, _FIRST_SWEEPS, _GROWTH = 256, 2000, 1.4
#: A hot round can find another tree altogether, and a cool one polishes the one that it is given.
_HEATS = (0.7, 0.3)
_MOST_SLICED = 40


@functools.lru_cache(maxsize=4)
def first_trees(network: Network, order: Labels, start: Labels) -> list[Tree]:
    """What can be had at once."""
    if network.state:
        return [Tree(network, orders.in_time_order(network))]
    trees = [Tree(network, orders.from_elimination(network, orders.greedy_elimination(network)))]
    if order:
        trees.append(Tree(network, orders.from_elimination(network, order)))
    if trees[0].width > 16:
        in_time = orders.from_elimination(network, orders.swept(network, start)) if start else None
        trees.append(Tree(network, in_time or orders.in_time_order(network)))
    return trees


class Search:
    """Rounds of annealing, each longer than the last, for a network that will be contracted ``count`` times."""

    def __init__(self, first: Tree, rates: Rates, count: int, most_seconds: float) -> None:
        self._first, self._rates, self._count, self._most_seconds = first, rates, count, most_seconds
        self._tensors, self._first_seconds = len(first.network.inputs), count * first.rough_seconds(rates)
        self._spent, self._sweeps = 0.0, float(_FIRST_SWEEPS)
        self.rounds = 0

    @functools.cached_property
    def _whole(self) -> Annealing | None:
        """The best unsliced tree so far, if the network leaves a choice."""
        core = core_of(self._first.network)
        return Annealing(core, self._first.elimination_order(), self._rates) if len(core.nodes) > 2 else None

    def _allowed_seconds(self, job_seconds: float) -> float:
        """A poor first tree earns some patience. A job that is going to be refused earns little."""
        if job_seconds > LONGEST_SECONDS:
            return min(self._most_seconds, 3.0 if job_seconds < 1e3 * LONGEST_SECONDS else 0.8)
        if max(job_seconds, self._first_seconds) < _TINY_SECONDS:
            return 0.0
        patience = min(self._first_seconds, self._most_seconds / 10)
        least = 3 * _SCHEDULE_SECONDS * self._tensors * self._most_seconds / LONGEST_SEARCH_SECONDS
        return min(self._most_seconds, max(least, _SHARE * max(job_seconds, patience)))

    def anneal(self, job_seconds: float, start: Annealing | None, room: float, slicing: bool) -> Annealing | None:
        """One more round, from ``start`` or the best whole tree. ``None`` if a job of this length is not worth it."""
        fixed = 3 * _TREE_SECONDS * self._tensors + (_SLICING_ROUND_SECONDS if slicing else _ROUND_SECONDS)
        left = self._allowed_seconds(job_seconds) - self._spent - fixed
        if left <= 0 or self._first.network.state or self._first.width > _HOPELESS_BITS or not self._whole:
            return None
        start = start or self._whole
        sweep_seconds = len(start.core.nodes) * (_ROTATION_SECONDS + _WORD_SECONDS * start.words)
        sweeps = int(min(self._sweeps, left / sweep_seconds))
        if sweeps < max(_LEAST_SWEEPS, self._sweeps / 4 if self.rounds else 0):
            return None
        found = start.annealed(sweeps, _HEATS[self.rounds % 2], self.rounds, room, _MOST_SLICED * slicing)
        self._spent += fixed + sweeps * sweep_seconds
        self._sweeps, self.rounds = self._sweeps * _GROWTH, self.rounds + 1
        return found

    def start_from(self, job_seconds: float) -> None:
        """Says how long the job takes once it is sliced without a search."""
        self._first_seconds = max(self._first_seconds, job_seconds)

    def count_schedule(self) -> None:
        self._spent += _SCHEDULE_SECONDS * self._tensors

    def whole_trees(self, room: float) -> list[Tree]:
        """The best few with nothing sliced. If they hold far more than ``room`` elements, most effort is saved."""
        found: list[Annealing] = []
        seconds = self._first_seconds
        while another := self.anneal(seconds, None, math.inf, False):
            found = sorted([another, *found], key=lambda annealing: annealing.seconds)
            self._whole, seconds = found[0], self._count * found[0].seconds
            if found[0].held > room and self._spent > self._allowed_seconds(seconds) / 8:
                break
        close = [annealing for annealing in found[:3] if annealing.seconds < 1.3 * found[0].seconds]
        return [Tree(self._first.network, path) for path in dict.fromkeys(annealing.path() for annealing in close)]


def labels_to_slice(tree: Tree, width: int) -> Labels | None:
    """Labels whose fixing brings every intermediate to ``width``, with little repeated work. ``None`` if none do."""
    opened = frozenset(tree.network.output)
    heavy = [labels for labels in tree.labels if len(labels) > min(width, tree.width - 10)]
    chosen: list[int] = []
    while wide := [labels for labels in heavy if len(labels) > width]:
        top = max(map(len, wide))
        saved: collections.Counter[int] = collections.Counter()
        for labels in heavy:
            weight = math.ldexp(4 if len(labels) > width else 1, len(labels) - top)
            for label in labels:
                saved[label] += weight  # type: ignore[assignment]
        choices = frozenset().union(*(labels for labels in wide if len(labels) == top)) - opened
        if not choices:
            return None
        chosen.append(max(choices, key=lambda label: (saved[label], label)))
        heavy = [labels - {chosen[-1]} for labels in heavy]
    return tuple(chosen)
