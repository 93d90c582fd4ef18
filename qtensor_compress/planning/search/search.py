"""Searches for good trees and for labels to slice.

Effort is counted in nominal seconds from the size of the network, not by the clock, so that a job gets the same plan
however busy the machine is. A long job gets a second start, from cotengra's random greedy search, which insures against
an unlucky first one. cotengra's partitioning needs an external solver, and is not used.
"""

import dataclasses
import functools
import math

import numpy as np

from ...network.network import Labels, Network
from ...network.tree import Tree
from ..cost.pairs import Rates, TapeRates, tree_seconds
from . import orders
from .annealing import Annealing
from .core import core_of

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
#: Not even a hot round changes many sliced labels, so now and then one starts again from the whole tree.
_RESTART_ROUNDS = 4
_MOST_SLICED = 40
_DOUBTFUL_SECONDS = 3.0
_SECOND_START_SECONDS, _MOST_TRIALS = 1.5, 32
#: For each tensor: cotengra's first trial, and a later one, which it mostly cuts short.
_FIRST_TRIAL_SECONDS, _TRIAL_SECONDS = 4e-3, 2.5e-4
#: A long search ends when its effort has grown by this factor since it last found a tree that much better.
_PATIENT_SECONDS, _STALL, _GAIN = 3.0, 3.0, 0.93
#: A tape earns one round, at this heat, if so many of its runs take as long as the round's fixed cost.
_TAPE_HEAT, _TAPE_RUNS, _MOST_TAPE_SWEEPS = 0.2, 4, 8192


@functools.lru_cache(maxsize=4)
def first_trees(network: Network, order: Labels, start: Labels) -> list[Tree]:
    """What can be had at once."""
    if network.state:
        paths = dict.fromkeys(orders.in_time_order(network, inputs) for inputs in (order, ()))
        return [Tree(network, path) for path in paths]
    trees = [Tree(network, orders.from_elimination(network, orders.greedy_elimination(network)))]
    if order:
        trees.append(Tree(network, orders.from_elimination(network, order)))
    if trees[0].width > 16:
        in_time = orders.from_elimination(network, orders.swept(network, start)) if start else None
        trees.append(Tree(network, in_time or orders.in_time_order(network)))
    return trees


def _round_seconds(tensors: int, slicing: bool) -> float:
    return 3 * _TREE_SECONDS * tensors + (_SLICING_ROUND_SECONDS if slicing else _ROUND_SECONDS)


def _sweep_seconds(start: Annealing) -> float:
    return len(start.core.nodes) * (_ROTATION_SECONDS + _WORD_SECONDS * start.words)


def sweeps_within(start: Annealing, seconds: float) -> int:
    """For the one round that a tree without passes gets."""
    return int(min(_MOST_TAPE_SWEEPS, max(_LEAST_SWEEPS, seconds / _sweep_seconds(start))))


@dataclasses.dataclass
class Effort:
    """What one line of search has used. Its rounds grow longer, and have seeds of their own."""

    share: float = 1.0  # of the allowed time
    seconds: float = 0.0
    rounds: int = 0
    #: The best time so far, and the effort at which it last fell by a step worth having.
    best_seconds: float = math.inf
    gained_at: float = 0.0

    @property
    def stalled(self) -> bool:
        return self.seconds > max(_PATIENT_SECONDS, _STALL * self.gained_at)

    def record(self, found: Annealing, seconds: float) -> None:
        self.seconds, self.rounds = self.seconds + seconds, self.rounds + 1
        if found.held <= found.room and found.seconds < _GAIN * self.best_seconds:
            self.best_seconds, self.gained_at = found.seconds, self.seconds


class Search:
    """Rounds of annealing, for a network that will be contracted ``count`` times."""

    def __init__(self, first: Tree, rates: Rates, count: int, most_seconds: float) -> None:
        self._first, self._rates, self._count, self._most_seconds = first, rates, count, most_seconds
        self._tensors, self._first_seconds = len(first.network.inputs), count * tree_seconds(first, rates)
        self._spent, self._whole_effort = 0.0, Effort()

    @functools.cached_property
    def _whole(self) -> Annealing | None:
        """The best unsliced tree so far, if the network leaves a choice."""
        core = core_of(self._first.network)
        return Annealing(core, self._first.elimination_order(), self._rates) if len(core.nodes) > 2 else None

    def _allowed_seconds(self, job_seconds: float) -> float:
        """A poor first tree earns some patience."""
        if max(job_seconds, self._first_seconds) < _TINY_SECONDS:
            return 0.0
        patience = min(self._first_seconds, self._most_seconds / 10)
        least = 3 * _SCHEDULE_SECONDS * self._tensors * self._most_seconds / LONGEST_SEARCH_SECONDS
        return max(least, _SHARE * max(job_seconds, patience))

    def _left_seconds(self, effort: Effort, job_seconds: float) -> float:
        """A job that looks as if it will be refused earns little."""
        most = self._most_seconds
        if job_seconds > LONGEST_SECONDS:
            most = min(most, _DOUBTFUL_SECONDS / (1 if job_seconds < 1e3 * LONGEST_SECONDS else 2))
        return min(most - self._spent, effort.share * self._allowed_seconds(job_seconds) - effort.seconds)

    def anneal(
        self, effort: Effort, job_seconds: float, start: Annealing | None, room: float, slicing: bool
    ) -> Annealing | None:
        """One more round, from ``start`` or the best whole tree. ``None`` if a job of this length is not worth it."""
        fixed = _round_seconds(self._tensors, slicing)
        left = self._left_seconds(effort, job_seconds) - fixed
        if left <= 0 or effort.stalled or self._first.network.state or self._first.width > _HOPELESS_BITS:
            return None
        if not (start := start if start and effort.rounds % _RESTART_ROUNDS != 2 else self._whole):
            return None
        sweep_seconds, wanted = _sweep_seconds(start), _FIRST_SWEEPS * _GROWTH**effort.rounds
        sweeps = int(min(wanted, left / sweep_seconds))
        if sweeps < max(_LEAST_SWEEPS, wanted / 4 if effort.rounds else 0):
            return None
        found = start.annealed(sweeps, _HEATS[effort.rounds % 2], effort.rounds, room, _MOST_SLICED * slicing)
        effort.record(found, fixed + sweeps * sweep_seconds)
        self._spent += fixed + sweeps * sweep_seconds
        return found

    def branch(self, sliced_seconds: float, share: float) -> Effort:
        """A new line of search, for a job that takes ``sliced_seconds`` when it is sliced without one."""
        self._first_seconds = max(self._first_seconds, sliced_seconds)
        return Effort(share, share * self._whole_effort.seconds)

    def second_start(self, job_seconds: float) -> "tuple[Tree, Search] | None":
        """For a long job, cotengra's tree and a search from it. Two searches often end a factor of two apart."""
        left = min(self._most_seconds, _SHARE * job_seconds) - self._spent
        if left < _SECOND_START_SECONDS or self._first.network.state or not self._whole:
            return None
        core = self._whole.core
        trials = int(min(_MOST_TRIALS, (left / 2 / len(core.nodes) - _FIRST_TRIAL_SECONDS) / _TRIAL_SECONDS))
        if trials < _MOST_TRIALS / 4:
            return None
        left -= (_FIRST_TRIAL_SECONDS + trials * _TRIAL_SECONDS) * len(core.nodes)
        try:
            tree = Tree(self._first.network, core.expand(orders.random_greedy(core.network, trials)))
        except OverflowError:  # a tensor of over 2^1024 elements
            return None
        return tree, Search(tree, self._rates, self._count, left)

    def count_schedule(self, effort: Effort) -> None:
        effort.seconds += _SCHEDULE_SECONDS * self._tensors
        self._spent += _SCHEDULE_SECONDS * self._tensors

    def whole_trees(self, room: float) -> list[Tree]:
        """The best few with nothing sliced. If they hold more than ``room`` elements, most effort is saved.

        What less room would have given is among them, so that the memory which a refusal names is enough.
        """
        found: list[Annealing] = []
        early: list[Annealing] = []
        seconds, effort = self._first_seconds, self._whole_effort
        while another := self.anneal(effort, seconds, None, math.inf, False):
            found = sorted([another, *found], key=lambda annealing: annealing.seconds)
            self._whole, seconds = found[0], self._count * found[0].seconds
            enough = min(self._allowed_seconds(seconds), self._most_seconds, 2 * _DOUBTFUL_SECONDS) / 8
            if not early and seconds < LONGEST_SECONDS and effort.seconds > enough:
                early = _best_few(found)
                if found[0].held > room:
                    break
        paths = dict.fromkeys(annealing.path() for annealing in (*_best_few(found), *early))
        return [Tree(self._first.network, path) for path in paths]


def _best_few(found: list[Annealing]) -> list[Annealing]:
    return [annealing for annealing in found[:3] if annealing.seconds < 1.3 * found[0].seconds]


@functools.lru_cache(maxsize=4)
def tree_for_tape(tree: Tree, rates: TapeRates, tape_seconds: float) -> Tree | None:
    """Passes make a run of small tensors almost free. A tape pays for each large step, so it wants another tree."""
    if _TAPE_RUNS * tape_seconds < _round_seconds(len(tree.network.inputs), False):
        return None
    if len((core := core_of(tree.network)).nodes) <= 2:
        return None
    start = Annealing(core, tree.elimination_order(), rates)
    return Tree(tree.network, start.annealed(sweeps_within(start, tape_seconds), _TAPE_HEAT, 0).path())


def labels_to_slice(tree: Tree, width: int, outputs_too: bool = False) -> Labels | None:
    """Labels whose fixing brings every intermediate to ``width``, with little repeated work. ``None`` if none do."""
    heavy = [labels for labels in tree.labels if len(labels) > min(width, tree.width - 10)]
    # Of equal choices, the first is taken.
    names = sorted(frozenset().union(*heavy).difference(() if outputs_too else tree.network.output), reverse=True)
    place = {label: n for n, label in enumerate(names)}
    pairs = [(node, place[label]) for node, labels in enumerate(heavy) for label in labels if label in place]
    nodes, places = np.array(pairs, np.int64).reshape(-1, 2).T
    sizes, chosen = np.array([len(labels) for labels in heavy]), list[int]()
    while (top := sizes.max(initial=0)) > width:
        weights = np.ldexp(np.where(sizes > width, 4.0, 1.0), sizes - top)
        choices = np.unique(places[sizes[nodes] == top])
        if not choices.size:
            return None
        best = choices[np.bincount(places, weights[nodes])[choices].argmax()]
        chosen.append(names[best])
        sizes[nodes[places == best]] -= 1
        nodes, places = nodes[places != best], places[places != best]
    return tuple(chosen)
