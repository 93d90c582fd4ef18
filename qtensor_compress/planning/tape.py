"""Plans reverse mode for a contraction to a scalar.

The forward sweep keeps every node of the tree: that is the *tape*. The backward sweep gives each node its *adjoint*,
the derivative of the root by that node. A child's adjoint is its parent's contracted with its sibling, so each step of
the tree becomes three contractions of pairs. Small nodes lie on the host, in one array. A step with a large node is a
*pair*, which the device runs on stored tensors, compressed as the plan says. Where the tape does not fit in the
budget, more labels are sliced, and what the slices share is computed again for each.
"""

import collections
import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..compiler.machine import TABLE_BITS, Machine
from ..compiler.schedule import Schedule, make_schedule
from ..compiler.steps import Product, Stored, Upload
from ..network.network import Labels, Network
from ..network.tree import Tree, complete
from ..storage.paging import LEAST_SEGMENT_BITS, Paging
from ..units import format_bytes
from .contraction import Contraction
from .cost.forecast import piece_bits
from .cost.pairs import TapeRates, taped_cost
from .cost.sizes import bits_per_part
from .refusal import Refusal
from .search import search

#: Both sweeps of a step on the host, for each product; and the fixed costs of a slice, and of a step on the device.
_HOST_SECONDS, _SLICE_SECONDS, _PAIRS_SECONDS = 1.5e-8, 5e-5, 1.5e-3
#: What the three pairs of a step take: for each element in dense reads, and in launches with their waits.
_PAIRS_ACCESSES, _PAIRS_WAVES = 12, 24
_MOST_HOST_ELEMENTS = 1 << 25
_MIDDLING_BITS = TABLE_BITS + 4  # the largest tensor that the host keeps, unless it keeps them all


def _rates(machine: Machine, small_bits: float) -> TapeRates:
    fixed = max(_PAIRS_SECONDS, _PAIRS_WAVES * machine.wave_seconds)
    on_device = (fixed, _PAIRS_ACCESSES * machine.dense_seconds, 3 * machine.product_seconds)
    return TapeRates(_HOST_SECONDS, *on_device, 2.0**small_bits)


@dataclasses.dataclass(frozen=True, eq=False)
class Pair(Contraction):
    """A contraction of two tensors, which may be on the device already. Operand i then has the number -1 - i."""

    given: tuple[Stored | None, ...] = ()

    @functools.cached_property
    def schedule(self) -> Schedule:
        given = {n: dataclasses.replace(stored, number=-1 - n) for n, stored in enumerate(self.given) if stored}
        return make_schedule(self.tree, self.machine, self.compress_above, self.segment_bits, self.keep, given)

    @functools.cached_property
    def part_bits(self) -> dict[int, float]:
        bits = {bits: bits_per_part(error, self.tail_bits) for bits, error in self.tensor_errors.items()}
        return collections.defaultdict(lambda: bits_per_part(self.error, self.tail_bits), bits)

    @property
    def stored(self) -> Stored | None:
        return self.schedule.steps[-1].result if self.keep else None


class Reversed(NamedTuple):
    """A step of the tree on the device: the node's value, and the adjoints of its left and right children."""

    forward: Pair
    backward: tuple[Pair, Pair]


class Tape:
    def __init__(self, source: Contraction, sliced: Labels, tree: Tree, small_bits: float) -> None:
        """Nodes of up to 2^small_bits elements lie on the host."""
        self.network, self.sliced, self.tree = source.network, sliced, tree
        self.machine, self._error, self._tail_bits = source.machine, source.error, source.tail_bits
        # Only a lossy contraction is run again to estimate its error.
        self._above = source.compress_above if source.lossy else None
        self.segment_bits = max(LEAST_SEGMENT_BITS, min(source.segment_bits, tree.width - 2), tree.width - 12)
        widths = [len(labels) for labels in tree.labels]
        self.large = [bits > small_bits for bits in widths]
        rates = _rates(self.machine, small_bits)
        costs = {
            node: taped_cost(2.0 ** max(widths[node], widths[left], widths[right]), 2.0 ** tree.work_bits[node], rates)
            for node, (left, right) in enumerate(tree.path, tree.leaves)
        }
        self.device_steps = [node for node, (on_host, _) in costs.items() if on_host == math.inf]
        each = sum(on_device if on_host == math.inf else on_host for on_host, on_device in costs.values())
        #: A rough figure for all slices, to compare tapes by.
        self.seconds = (_SLICE_SECONDS + each) * 2 ** len(sliced)
        #: How each small node lies in the host's array. An input lies there whole, whatever is sliced.
        self.layouts = [*self.network.inputs, (), *(tuple(sorted(labels)) for labels in tree.labels[tree.leaves :])]
        sizes = np.array([0 if large else 1 << len(x) for x, large in zip(self.layouts, self.large, strict=True)])
        self.offsets, self.size = np.cumsum(sizes) - sizes, int(sizes.sum())

    def fits(self, room_bytes: int) -> bool:
        return self.size <= _MOST_HOST_ELEMENTS and self.least_bytes <= room_bytes and self.peak_bytes <= room_bytes

    def strides(self, node: int) -> dict[int, int]:
        return {label: 1 << place for place, label in enumerate(reversed(self.layouts[node]))}

    @functools.cached_property
    def sliced_strides(self) -> list[tuple[int, int, int]]:
        leaves = range(self.tree.leaves) if self.sliced else ()
        return [(n, x, stride) for n in leaves for x, stride in self.strides(n).items() if x in self.sliced]

    @functools.cached_property
    def code(self) -> tuple[np.ndarray, np.ndarray]:
        """For each step ``left, right, bits, summed bits, first move``; and the moves, which add to both operands'
        indices when the lowest set bit of a counter over the summed labels, then the result's, is that one."""
        tree, steps, elsewhere = self.tree, [], set(self.device_steps)
        moves: list[tuple[int, int]] = []
        for node, (left, right) in enumerate(tree.path, tree.leaves):
            summed = (tree.labels[left] | tree.labels[right]) - tree.labels[node]
            steps.append((left, right, len(tree.labels[node]), len(summed), len(moves)))
            a, b, below_a, below_b = self.strides(left), self.strides(right), 0, 0
            for label in () if node in elsewhere else (*summed, *reversed(self.layouts[node])):
                moves.append((a.get(label, 0) - below_a, b.get(label, 0) - below_b))
                below_a, below_b = below_a + a.get(label, 0), below_b + b.get(label, 0)
            moves.append((0, 0))
        return np.array(steps, np.int64), np.array(moves, np.int64)

    def labels(self, node: int) -> Labels:
        """In a slice, slowest first."""
        return tuple(label for label in self.layouts[node] if label in self.tree.labels[node])

    def _pair(self, operands: tuple[int, int], given: tuple[Stored | None, ...], target: int) -> Pair:
        network = Network(tuple(map(self.labels, operands)), self.labels(target))
        # A derivative meets the noise of about as many tensors as the value does, but they are not fused.
        facts = (complete(network, [(0, 1)]), (), self._above, self._tensor_error, self.segment_bits)
        return Pair(network, self.machine, *facts, self.large[target], self._tail_bits, given)

    @functools.cached_property
    def _tensor_error(self) -> float:
        return self._error / math.sqrt(max(1, sum(self.large)))

    @functools.cached_property
    def pairs(self) -> dict[int, Reversed]:
        values: dict[int, Stored | None] = {}
        forward, pairs = {}, {}
        for node in self.device_steps:
            children = self.tree.children(node)
            forward[node] = self._pair(children, tuple(map(values.get, children)), node)
            values[node] = forward[node].stored
        adjoints: dict[int, Stored | None] = {}
        for node in reversed(self.device_steps):
            left, right = self.tree.children(node)
            one, other = (
                self._pair((node, sibling), (adjoints.get(node), values.get(sibling)), child)
                for child, sibling in ((left, right), (right, left))
            )
            adjoints[left], adjoints[right], pairs[node] = (
                one.stored,
                other.stored,
                Reversed(forward[node], (one, other)),
            )
        return pairs

    @property
    def host_bytes(self) -> int:
        """The values and the adjoints of small nodes, which count against the budget when the CPU is the device."""
        return 32 * self.size if self.machine.kind == "cpu" else 0

    @functools.cached_property
    def workspace_bytes(self) -> int:
        """The most that the host takes for the tables of one pair."""
        return max(pair.host_bytes for step in self.pairs.values() for pair in (step.forward, *step.backward))

    @property
    def least_bytes(self) -> float:
        """A bound on ``peak_bytes`` that spares the planning of pairs."""
        lossy_bytes = bits_per_part(self._tensor_error, self._tail_bits) / 4
        widths = (len(labels) for labels, large in zip(self.tree.labels, self.large, strict=True) if large)
        above = math.inf if self._above is None else self._above
        return self.host_bytes + sum(2**bits * (lossy_bytes if bits > above else 8) for bits in widths)

    @functools.cached_property
    def paging(self) -> Paging:
        return Paging.choose(self.segment_bits, self.least_bytes)

    def _bytes(self, pair: Pair, stored: Stored | None) -> float:
        if stored is None:
            return 0
        values = 2**stored.bits * (pair.part_bits[stored.bits] / 4 * 1.05 if stored.packed else 8)
        return values + 1024 + stored.segments * (1024 + stored.packed * self.paging.page_bytes)

    def _working_bytes(self, pair: Pair) -> float:
        """Its programs, every tensor that it makes, the worst case of one segment, and its pieces."""
        steps = pair.schedule.steps
        segments = any(step.result.packed for step in steps) * 1.2 + any(isinstance(s, Product) for s in steps) * 4
        pieces = (8 << self.segment_bits) * segments + (0 if pair.keep else 8 << piece_bits(pair.schedule))
        pieces += sum(8 << step.result.bits for step in steps if isinstance(step, Upload))
        return pair.program.device_bytes + 16384 + pieces + sum(self._bytes(pair, step.result) for step in steps)

    def _live_bytes(self) -> Iterator[float]:
        values: dict[int, float] = {}
        adjoints: dict[int, float] = {}
        for node in self.device_steps:
            pair = self.pairs[node].forward
            yield sum(values.values()) + self._working_bytes(pair)
            values[node] = self._bytes(pair, pair.stored)
        for node in reversed(self.device_steps):
            children = self.tree.children(node)
            for child, sibling, pair in zip(children, children[::-1], self.pairs[node].backward, strict=True):
                yield sum(values.values()) + sum(adjoints.values()) + self._working_bytes(pair)
                adjoints[child] = self._bytes(pair, pair.stored)
                values.pop(sibling, None)
            adjoints.pop(node, None)

    @functools.cached_property
    def peak_bytes(self) -> int:
        if not self.device_steps:
            return self.host_bytes
        # Small buffers and pages peak at different times, and a slab with one live page cannot be given back.
        small = sum(
            8 << len(x)
            for x, large in zip(self.tree.labels, self.large, strict=True)
            if large and not self.paging.is_paged(len(x))
        )
        fixed = self.host_bytes + self.workspace_bytes + self.machine.fixed_bytes
        return int(fixed + max(self._live_bytes()) + small + self.paging.slab_bytes)

    @property
    def dense_peak_bytes(self) -> int:
        """The same tape, uncompressed."""
        widths = (len(labels) for labels, large in zip(self.tree.labels, self.large, strict=True) if large)
        return int(self.peak_bytes - self.least_bytes + self.host_bytes + sum(8 << bits for bits in widths))


def _tapes(source: Contraction, sliced: Labels, tree: Tree) -> list[Tape]:
    """With more or less of the work on the host, which a lossy tape keeps least of. The fastest comes first."""
    middling = [bits for bits in range(TABLE_BITS + 2, _MIDDLING_BITS + 1) if bits < tree.width]
    kinds = [TABLE_BITS] if source.lossy else [math.inf, *middling, TABLE_BITS]
    return sorted((Tape(source, sliced, tree, small_bits) for small_bits in kinds), key=lambda tape: tape.seconds)


def _candidates(source: Contraction, sliced: Labels, tree: Tree) -> list[Tape]:
    """On this tree, and on one that is searched for. The fastest comes first."""
    tapes, rates = _tapes(source, sliced, tree), _rates(source.machine, TABLE_BITS if source.lossy else _MIDDLING_BITS)
    if other := search.tree_for_tape(tree, rates, tapes[0].seconds):
        tapes += _tapes(source, sliced, other)
    return sorted(tapes, key=lambda tape: tape.seconds)


def seconds_with_room(source: Contraction) -> float:
    """What a tape takes if the budget is ample. This spares the planning of pairs, which is slow."""
    return _candidates(source, source.sliced, source.tree)[0].seconds


def plan_tape(source: Contraction, room_bytes: int, longest_seconds: float) -> Tape:
    """The fastest that fits, with the slices of ``source`` and as many more as it takes."""
    tapes = _candidates(source, source.sliced, source.tree)
    whole_bytes = min(tape.least_bytes for tape in tapes)
    best: Tape | None = None
    while tapes[0].seconds < (to_beat := best.seconds if best else longest_seconds):
        fitting = (tape for tape in tapes if tape.seconds < to_beat and tape.fits(room_bytes))
        if (best := next(fitting, best)) is tapes[0]:
            break
        tree = tapes[0].tree
        more = search.labels_to_slice(tree, tree.width - 1) if tree.width else None
        if not more:
            break
        tapes = _candidates(source, tapes[0].sliced + more, Tree(tree.network.without(more), tree.path))
    if best is None:
        raise Refusal(
            f"Within a budget of {format_bytes(room_bytes)}, no slicing lets this gradient finish in reasonable time. "
            f"With about {format_bytes(int(1.5 * whole_bytes))} of memory it needs none of its own."
        )
    return best
