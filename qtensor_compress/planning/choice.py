"""Chooses, for one network, the fastest of dense, sliced, compressed and spilled that keeps the budget.

Exact and lossy plans are annealed apart, since they have different room. In an entropy-coded run, a state that lacks
one qubit would need fine steps, and more room than the whole, so it is made whole at once. Its size is predicted for
Gaussian noise: a state with many sharp peaks takes more, and may start again several times.
"""

import bisect
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from ..compiler import halves
from ..compiler.machine import HALF_SHARE, HOST_BITS, TABLE_BITS, Machine
from ..compiler.steps import Pass
from ..network.network import Labels
from ..network.tree import Tree
from ..storage.paging import LEAST_SEGMENT_BITS
from .contraction import Contraction, is_shareable
from .cost.pairs import Rates, segment_count_bits, tree_seconds
from .cost.sizes import LOSSY_MARGIN, bits_per_part, can_code, coded_bits_per_part
from .cost.spilling import run_seconds, spill_bytes
from .demand import Demand, Limits
from .refusal import Refusal, never_whole, too_large, too_slow, too_wide, unaddressable
from .search import search
from .search.annealing import Annealing
from .search.search import LONGEST_SEARCH_SECONDS, LONGEST_SECONDS, Effort, Search

_WIDEST_BITS = 41  # a kernel numbers its warps with 32 bits
_WIDEST_SAMPLED_BITS, _NARROWEST_BITS = 48, 6
_MOST_SEGMENT_COUNT_BITS = 10
#: On ranks: the least for each, and the most for all together.
_OWN_COUNT_BITS, _MOST_SHARED_COUNT_BITS = 5, 16
_IN_PLACE_BITS, _LEAN_CHUNK_BITS = 29, 12
_OVERHEAD = 1.15  # a typical peak, over what its fullest pair holds
_SKETCH_SECONDS = 2e-5  # for each pair; a job shorter than that takes the first tree that fits
_WORTH_SCHEDULING = 1.05  # times the best tree so far, by the annealer's own costs
_CLOSE = 4
#: A lossy run is chosen only if it takes this share of the exact one's time, or less. Half precision loses little.
_WORTH_LOSS, _WORTH_HALF = 0.75, 0.92
#: Half precision is for states of more than 2^LEAST_HALF_BITS elements, and for the passes over 1/32 of them or more.
LEAST_HALF_BITS, _HALF_DROP_BITS = 23, 6
#: Between these savings that a pilot finds, what an uneven state is expected to add to the mean overlap of
#: ``halves.variance``.
_PEAKED_TAIL_BITS, _PEAKED_OVERLAP = (0.3, 0.6), (0.0, 0.02)
_HALF_MARGIN = 1.2
#: Of so many errors, a coded run takes the least that fits and takes no more than this share of the best time.
_CODED_ERRORS, _CODED_SLACK = 16, 1.03
_WAITING_SHARE = 0.5  # the time on the link, over that of the passes


def _rough_seconds(tree: Tree, machine: Machine, sliced: int = 0) -> float:
    return tree_seconds(tree, Rates.of(machine)) * 2.0 ** (min(sliced, 600) - tree.network.halvings)


def rough_seconds(demand: Demand, machine: Machine) -> float:
    """From the first trees, before any search."""
    trees = search.first_trees(demand.network, demand.order, demand.start)
    return demand.count * min(_rough_seconds(tree, machine) for tree in trees)


@dataclasses.dataclass
class _Track:
    """The search for an exact plan that fits, or for a lossy one."""

    lossy: bool
    room: float  # in elements; it shrinks when a tree that should have fitted does not
    effort: Effort
    best: Annealing | None = None


class _Chooser:
    def __init__(self, demand: Demand, limits: Limits, search_seconds: float) -> None:
        self.demand, self.limits, self.machine = demand, limits, limits.machine
        self.trees = sorted(search.first_trees(demand.network, demand.order, demand.start), key=self.rough_seconds)
        self.search = Search(self.trees[0], Rates.of(self.machine), demand.count, search_seconds)
        self.best: Contraction | None = None
        self.leanest: Contraction | None = None
        #: The time of the best, of the best exact one, and the least of those that were dropped as too slow.
        self.to_beat = self.exact_seconds = self.least_seconds = math.inf
        self.tried: set[tuple[Tree, bool]] = set()
        # A sum of slices needs room for more copies of the result.
        self.may_slice = (
            limits.strategy != "dense"
            and not (demand.keep or demand.summed)
            and demand.extra_bytes(True) < limits.budget_bytes
        )
        # In a budget that the kernels' own buffers fill, only slices that the host does alone are worth scheduling.
        lean = dataclasses.replace(self.machine, chunk_bits=_LEAN_CHUNK_BITS)
        self.host_only = self.may_slice and limits.budget_bytes < lean.fixed_bytes + (16 << TABLE_BITS)

    @functools.cached_property
    def _tail_bits(self) -> float:
        demand, tree = self.demand, self.trees[0]
        sampled = demand.pilot and tree.width <= _WIDEST_SAMPLED_BITS and demand.pilot(demand.error, tree)
        return demand.tail_bits + (sampled or 0.0)

    def rough_seconds(self, tree: Tree, sliced: int = 0) -> float:
        return self.demand.count * _rough_seconds(tree, self.machine, sliced)

    def room(self, candidate: Contraction) -> int:
        return self.limits.budget_bytes - self.demand.extra_bytes(bool(candidate.sliced))

    def seconds(self, candidate: Contraction) -> float:
        seconds = self.demand.count * run_seconds(candidate, candidate.sketch, self.room(candidate))
        worth = _WORTH_LOSS if candidate.half_above is None else _WORTH_HALF
        return seconds * self.demand.repeats / worth if candidate.lossy else seconds

    def _fits(self, candidate: Contraction, spill: bool) -> bool:
        """The sketch leaves out the programs, so it only rules candidates out."""
        room, passes = self.room(candidate), (step for step in candidate.schedule.steps if isinstance(step, Pass))
        if self._ranks > 1 and any(len(step.local) + len(step.outer) > _WIDEST_BITS for step in passes):
            return False
        for name in ("sketch", "forecast"):
            forecast = getattr(candidate, name)
            if (forecast.working_bytes if spill else forecast.peak_bytes) > room or spill_bytes(
                forecast, room
            ) > self.limits.host_bytes:
                self._note_need(candidate)
                return False
        return True

    def _note_need(self, candidate: Contraction) -> None:
        """Trees that were annealed to fit this budget do not count: another budget would not lead to them."""
        leaner = self.leanest is None or self._need(candidate, "sketch") < self._need(self.leanest, "sketch")
        if leaner and any(candidate.path is tree.path for tree in self.trees):
            self.leanest = candidate

    def _need(self, candidate: Contraction, name: str) -> int:
        """What a refusal names must be enough, also for data that compress a little worse than their sample."""
        peak_bytes = int(getattr(candidate, name).peak_bytes * (LOSSY_MARGIN if candidate.lossy else 1))
        return peak_bytes + self.limits.budget_bytes - self.room(candidate)

    @property
    def _ranks(self) -> int:
        return self.limits.ranks if is_shareable(self.demand.network, self.demand.keep, self.demand.held) else 1

    def _segment_sizes(self, tree: Tree) -> range:
        """From the fastest to the one that needs least room."""
        bits = tree.width - tree.network.halvings
        efficient = 28 if self.machine.kind == "gpu" else 20
        largest = min(bits - segment_count_bits(self.machine), max(bits - 7, efficient))
        smallest = bits - _MOST_SEGMENT_COUNT_BITS
        if rank_bits := self._ranks.bit_length() - 1:
            smallest = max(smallest - rank_bits, bits - _MOST_SHARED_COUNT_BITS)
            largest = max(smallest, min(bits - rank_bits - _OWN_COUNT_BITS, max(bits - rank_bits - 7, efficient)))
        least = self.demand.held.paging.least_segment_bits if self.demand.held else LEAST_SEGMENT_BITS
        return range(max(largest, least), max(smallest, least) - 1, -1)

    def _contraction(
        self,
        tree: Tree,
        sliced: Labels,
        above: int | None,
        segment_bits: int,
        machine: Machine,
        lossy: bool,
        coded: bool = False,
        layout_ranks: int = 0,
    ) -> Contraction:
        demand = self.demand
        tail_bits = demand.tail_bits if above is None else self._tail_bits
        error = max(demand.error, demand.most_error * coded)
        facts = (tree.path, sliced, above, error, segment_bits, demand.keep, tail_bits)
        made = Contraction(
            demand.network,
            machine,
            *facts,
            summed=demand.summed,
            partial_error=demand.partial_error,
            coded=coded,
            held=demand.held,
            layout_ranks=layout_ranks or self._ranks,
        )
        half = lossy and self._may_halve and self._halved(made, tree)
        return (half or made.on_tree(tree)).on_ranks(self._ranks)

    @functools.cached_property
    def _may_halve(self) -> bool:
        network = self.demand.network
        large = len(network.output) - network.halvings > LEAST_HALF_BITS
        return bool(self.machine.half and self.demand.half_error and large)

    def _halved(self, plain: Contraction, tree: Tree) -> Contraction | None:
        """The same in half precision, if the tolerance should allow that."""
        above = max(tree.width - tree.network.halvings - _HALF_DROP_BITS, self.limits.compress_above or 0)
        allowed = self.demand.half_error
        made = dataclasses.replace(plain, half_above=above, half_error=allowed).on_tree(tree)
        overlap = 1 / self.machine.workers + float(np.interp(self._tail_bits, _PEAKED_TAIL_BITS, _PEAKED_OVERLAP))
        variance = sum(halves.variance(step, overlap) for step in made.schedule.halved)
        return made if 0 < _HALF_MARGIN * math.sqrt(variance) <= allowed else None

    def _fitted(
        self, tree: Tree, sliced: Labels, above: int | None, lossy: bool, spill: bool, coded: bool = False
    ) -> Contraction | None:
        sizes, machines = self._segment_sizes(tree), [self.machine]
        # Smaller chunks take more passes, but leave a small tensor enough segments to be rewritten in place.
        if (
            LEAST_SEGMENT_BITS < tree.width < _IN_PLACE_BITS
            and not spill
            and self.machine.chunk_bits > _LEAN_CHUNK_BITS
        ):
            machines.append(dataclasses.replace(self.machine, chunk_bits=_LEAN_CHUNK_BITS))
        shapes = [(bits, self._ranks) for bits in (sizes[1:] or sizes if spill else sizes)]
        # A layout for fewer ranks changes more segment labels in each pass, which may spare a larger change later.
        shapes += [(bits, self._ranks >> fewer) for bits in sizes[-2:] for fewer in (1, 2) if self._ranks >> fewer]
        for machine in machines:
            for segment_bits, ranks in shapes:
                candidate = self._contraction(tree, sliced, above, segment_bits, machine, lossy, coded, ranks)
                if coded and not candidate.coded_sizes:
                    return None
                if self._fits(candidate, spill):
                    return candidate
                # Smaller segments save a few segments' worth, which matters to a refusal only if nothing can be sliced.
                lacking = candidate.sketch.peak_bytes - self.room(candidate)
                if not spill and self.may_slice and lacking > 200 << segment_bits:
                    break
        return None

    def _thresholds(self, tree: Tree, lossy: bool) -> list[int | None]:
        if not lossy:
            return [None]
        if self.limits.compress_above is not None:
            return [self.limits.compress_above]
        # Tensors smaller than the largest by the ratio take no more room dense than it does compressed.
        bits = tree.width - tree.network.halvings
        coded: list[int | None] = [max(0, bits - drop) for drop in (3, 5, 8)]
        # A state in half precision needs no codec.
        return [None, *coded] if self._may_halve and self.limits.strategy == "auto" else coded

    def _candidates(self, tree: Tree, sliced: Labels, lossy: bool) -> Iterator[Contraction]:
        for spill in (False, True) if self.limits.host_bytes else (False,):
            for above in self._thresholds(tree, lossy):
                candidate = self._fitted(tree, sliced, above, lossy, spill)
                if candidate and (candidate.lossy or not lossy or self.limits.compress_above is not None):
                    yield candidate
                    # Where it spills, a lower threshold may spare the growing tensors a trip that no work hides.
                    if not (spill or self._waits(candidate)):
                        return
            if lossy and self._may_code and (coarsest := self._fitted(tree, sliced, above, lossy, spill, True)):
                yield self._finest(coarsest, spill)
                if not spill:
                    return

    def _waits(self, candidate: Contraction) -> bool:
        """Whether its ranks send so much that it may pay to compress more than the budget calls for."""
        sketch = candidate.sketch
        return sum(sketch.step_exchanged_bytes) * self.machine.link_seconds > _WAITING_SHARE * sum(sketch.step_seconds)

    @property
    def _may_code(self) -> bool:
        return self.demand.partial_error is not None and can_code(max(self.demand.error, self.demand.most_error))

    def _finest(self, coarsest: Contraction, spill: bool) -> Contraction:
        """The same with no more noise than the budget or the speed calls for."""
        least, to_beat = self.demand.error, _CODED_SLACK * self.seconds(coarsest)
        errors = [least * (coarsest.error / least) ** (n / _CODED_ERRORS) for n in range(_CODED_ERRORS)]

        def will_do(error: float) -> bool:
            candidate = coarsest.with_error(error)
            return self._fits(candidate, spill) and self.seconds(candidate) <= to_beat

        first = bisect.bisect(errors, False, key=will_do)
        return coarsest.with_error(errors[first]) if first < len(errors) else coarsest

    def _capacity(self, lossy: bool, with_host: bool = False) -> float:
        """The elements that the budget holds."""
        room = self.limits.budget_bytes + self.limits.host_bytes * with_host - self.demand.extra_bytes(False)
        room *= self._ranks
        if lossy and self._may_code:
            return max(1, room) / (coded_bits_per_part(max(self.demand.error, self.demand.most_error)) / 4)
        return max(1, room) / (bits_per_part(self.demand.error, self._tail_bits) / 4 if lossy else 8)

    def _is_addressable(self, tree: Tree) -> bool:
        """Only ranks have room for a state that is within reach by its symmetries alone."""
        return tree.width - tree.network.halvings * (self._ranks > 1) <= _WIDEST_BITS

    def _may_win(self, rough: float, lossy: bool) -> bool:
        lossy_share = HALF_SHARE if self._may_halve else self.demand.repeats / _WORTH_LOSS
        return rough * (lossy_share if lossy else 1) <= 2 * self.to_beat

    def _try(self, tree: Tree, sliced: Labels, lossy: bool, slicing: bool) -> bool | None:
        """Whether it fits on the device as it is, or ``None`` if it is too slow to ask.

        With ``slicing`` it slices on until it fits or is too slow.
        """
        # A pass does not store the widest step of a tree, if that is summed down again at once.
        hopeful = min(_WIDEST_BITS, int(math.log2(self._capacity(lossy, True))) + 3 + tree.network.halvings)
        hopeful = max(hopeful, _NARROWEST_BITS)
        given = sliced
        while True:
            rough = self.rough_seconds(tree, len(sliced))
            if rough > LONGEST_SECONDS or not self._may_win(rough, lossy):
                self.least_seconds = min(self.least_seconds, rough)
                return None if sliced == given else False
            narrow = tree.width <= hopeful if self.may_slice else self._is_addressable(tree)
            if self.host_only and not lossy and tree.width > max(_NARROWEST_BITS, len(tree.network.output)):
                narrow = narrow and max(tree.work_bits) <= HOST_BITS
            if narrow and (tree, lossy) not in self.tried:
                self.tried.add((tree, lossy))
                fitted = False
                for candidate in self._candidates(tree, sliced, lossy):
                    if not candidate.lossy:
                        self.exact_seconds = min(self.exact_seconds, self.seconds(candidate))
                    if self.seconds(candidate) < self.to_beat:
                        self.best, self.to_beat = candidate, self.seconds(candidate)
                    fitted |= candidate.sketch.peak_bytes <= self.room(candidate)
                    if fitted and not self._waits(candidate):
                        break
                if fitted:
                    return sliced == given
            more = search.labels_to_slice(tree, max(0, min(tree.width - 1, hopeful))) if slicing else None
            if not more or (tree.width <= _NARROWEST_BITS and sliced):
                return False
            sliced += more
            tree = Tree(tree.network.without(more), tree.path)

    def _worth_searching(self, lossy: bool) -> float:
        """The time to measure a search against. Until a plan fits it is over a week, as the job may be refused.

        A lossy plan that is only a little ahead does not cut short the search for an exact one.
        """
        if self.best is None:
            return 2 * LONGEST_SECONDS if self.least_seconds == math.inf else self.least_seconds
        return self.to_beat if lossy else min(self.exact_seconds, _CLOSE * self.to_beat)

    def _anneal_to_fit(self, losses: list[bool], whole_seconds: float, sliced_seconds: float) -> None:
        """Searches for trees and slices together. Exact and lossy rounds take turns."""
        first = min(self._worth_searching(False), sliced_seconds)
        tracks = [
            _Track(lossy, self._capacity(lossy) / _OVERHEAD, self.search.branch(first, 1 / (1 + n)))
            for n, lossy in enumerate(losses)
        ]
        while tracks := [track for track in tracks if self._may_win(1.5 * whole_seconds, track.lossy)]:
            track = min(tracks, key=lambda track: track.effort.seconds / track.effort.share)
            seconds = self._worth_searching(track.lossy)
            found = self.search.anneal(track.effort, seconds, track.best, track.room, self.may_slice)
            if found is None:
                tracks.remove(track)
            elif (
                track.best is None
                or found.seconds < _WORTH_SCHEDULING * track.best.seconds
                or track.best.held > track.room
            ):
                self.search.count_schedule(track.effort)
                tree = Tree(self.demand.network.without(found.sliced), found.path())
                if self._try(tree, found.sliced, track.lossy, self.may_slice) is False:
                    track.room = max(1.0, min(track.room, found.held) * 0.9)
                if track.best is None or found.seconds < track.best.seconds or track.best.held > track.room:
                    track.best = found

    def _settled(self, forced: bool) -> bool:
        """Whether the best needs no slices and no host, so that neither can do better."""
        best = self.best
        if best is None or best.sliced or best.sketch.peak_bytes > self.room(best):
            return False
        return forced or not best.lossy

    def choose(self) -> Contraction:
        limits = self.limits
        forced = limits.compress_above is not None or limits.strategy == "compress"
        losses = [True] if forced else [False, True] if limits.strategy == "auto" and not self.host_only else [False]
        room = self._capacity(False) / _OVERHEAD * (32 / bits_per_part(self.demand.error) if forced else 1)
        trees = self.trees = sorted([*self.search.whole_trees(room), *self.trees], key=self.rough_seconds)
        self._choose_among(trees, losses, forced)
        if self.best is None and limits.strategy == "compress" and limits.compress_above is None:
            self._choose_among(trees, [False], False)
        if self.best is None or self.to_beat > 4 * LONGEST_SECONDS:
            self.least_seconds = min(self.least_seconds, self.to_beat)
            raise self._refusal(trees, losses)
        if second := self.search.second_start(self.to_beat):
            tree, self.search = second
            self._choose_among(sorted([*self.search.whole_trees(room), tree], key=self.rough_seconds), losses, forced)
        return self.best

    def _choose_among(self, trees: list[Tree], losses: list[bool], forced: bool) -> None:
        # What needs no slicing is quick to find, and bounds the search for what does.
        for lossy in losses:
            if self.best and self._settled(forced) and self._dense_is_faster(self.best):
                break
            for tree in trees:
                if self.to_beat > _SKETCH_SECONDS * len(tree.path):
                    self._try(tree, (), lossy, False)
        if self._settled(forced) or self.demand.extra_bytes(False) >= self.limits.budget_bytes:
            return
        # Time order is often the best whole, and by far the worst in slices.
        whole_seconds = self.rough_seconds(trees[0])
        sliced = {tree: self._sliced_seconds(tree) for tree in trees if self.may_slice}
        self._anneal_to_fit(losses, whole_seconds, min(sliced.values(), default=whole_seconds))
        for lossy, (rank, tree) in itertools.product(losses, enumerate(sorted(sliced, key=sliced.__getitem__))):
            if not self._settled(forced) and (rank < 2 or self.best is None):
                self._try(tree, (), lossy, True)

    def _sliced_seconds(self, tree: Tree) -> float:
        """Roughly, with labels fixed greedily until it fits."""
        width = int(math.log2(max(1, self._capacity(False, True) / 2)))
        labels = search.labels_to_slice(tree, width) if tree.width <= width + _WIDEST_BITS else None
        if labels is None:
            return math.inf if tree.width > _WIDEST_BITS else self.rough_seconds(tree) * 2 ** (tree.width - width)
        return self.rough_seconds(Tree(tree.network.without(labels), tree.path), len(labels))

    def _dense_is_faster(self, best: Contraction) -> bool:
        if self._waits(best):
            return False
        machine = self.machine
        codec = (machine.decode_seconds + machine.encode_seconds) * self.demand.repeats
        return not best.schedule.steps or (codec > 2 * machine.dense_seconds * _WORTH_LOSS and not self._may_halve)

    def _unsliced_bytes(self, trees: list[Tree], losses: list[bool]) -> int:
        """The least memory in which one of the trees runs whole."""
        tree, needs = min(trees, key=lambda tree: tree.width), []
        for lossy in losses:
            facts = (self._thresholds(tree, lossy)[-1], self._segment_sizes(tree)[-1])
            needs.append(self._need(self._contraction(tree, (), *facts, self.machine, False), "forecast"))
        return min(needs)

    def _refusal(self, trees: list[Tree], losses: list[bool]) -> Refusal:
        limits, best = self.limits, trees[0]
        trees = [tree for tree in trees if self.rough_seconds(tree) <= LONGEST_SECONDS]
        if not any(map(self._is_addressable, trees)):
            if trees and self._ranks > 1:
                return unaddressable(best.width - best.network.halvings, _WIDEST_BITS)
            if trees and self.may_slice and self.least_seconds < math.inf:
                return never_whole(limits.budget_bytes, self.least_seconds, best.width, self.rough_seconds(best))
            return too_wide(best.width, 8 << best.width - best.network.halvings, self.rough_seconds(best))
        if self.may_slice and self.least_seconds < math.inf:
            return too_slow(limits.budget_bytes, self.least_seconds, self._unsliced_bytes(trees, losses))
        need = self._need(self.leanest, "forecast") if self.leanest else self._unsliced_bytes(trees, losses)
        return too_large(limits.budget_bytes, need, limits.host_bytes > 0)


def choose(demand: Demand, limits: Limits, search_seconds: float = LONGEST_SEARCH_SECONDS) -> Contraction:
    """Searches for a share of the time that the contraction will take, and for ``search_seconds`` at most."""
    return _Chooser(demand, limits, min(search_seconds, LONGEST_SEARCH_SECONDS)).choose()
