"""Plans a contraction in more than float32's precision. Kernels have only that, so each pair is a matrix product."""

import dataclasses
import functools

from ..compiler.machine import Machine
from ..network.network import Labels, Network
from ..network.tree import Tree
from ..units import format_bytes, format_seconds
from .cost.pairs import TapeRates, taped_cost
from .refusal import Refusal
from .search.annealing import Annealing
from .search.core import core_of
from .search.search import labels_to_slice, sweeps_within

#: A step in which no more labels meet is done on the host.
HOST_BITS = 14
#: Seconds for a step, for each element of its widest tensor, and for each product, in complex128.
_RATES = {"cpu": (4e-5, 2e-8, 5e-10), "gpu": (4e-4, 6e-11, 4e-13)}
_HEAT, _SEARCH_SHARE, _MOST_SEARCH_SECONDS, _MOST_SLICED = 0.3, 0.1, 10.0, 40
#: What measuring a tensor's range takes beside it, and the fixed scratch.
_OVERHEAD, _FIXED_BYTES = 1 + 1 / 32, 1 << 17


def _rates(machine: Machine, itemsize: int) -> TapeRates:
    fixed, element, product = _RATES[machine.kind]
    if itemsize > 16:  # no BLAS has this type
        element, product = 2 * element, 40 * product
    return TapeRates(_RATES["cpu"][1], fixed, element, product, 0 if machine.kind == "cpu" else 2.0 ** (HOST_BITS - 3))


@dataclasses.dataclass(frozen=True, eq=False)
class Unfused:
    network: Network
    #: Of one slice. Labels of the output may be ``sliced`` too, and come last.
    tree: Tree
    sliced: Labels
    machine: Machine
    itemsize: int

    @functools.cached_property
    def seconds(self) -> float:
        tree, rates, each = self.tree, _rates(self.machine, self.itemsize), 0.0
        for node, pair in enumerate(tree.path, tree.leaves):
            widest = max(len(tree.labels[member]) for member in (node, *pair))
            costs = taped_cost(2.0 ** min(widest, 300), 2.0 ** min(tree.work_bits[node], 300), rates)
            each += _RATES["cpu"][0] + min(costs)
        return each * 2.0 ** min(len(self.sliced), 300)

    @functools.cached_property
    def peak_bytes(self) -> int:
        """A step holds its operands, and either a transposed copy of one or its result."""
        tree, live, peak = self.tree, 0, 0
        for node, pair in enumerate(tree.path, tree.leaves):
            sizes = [1 << len(tree.labels[member]) for member in (*pair, node)]
            live += sum(size for size, child in zip(sizes, pair, strict=False) if child < tree.leaves)
            peak = max(peak, live + max(sizes))
            live += sizes[2] - sizes[0] - sizes[1]
        return int(peak * self.itemsize * _OVERHEAD) + _FIXED_BYTES + self.result_bytes

    @property
    def result_bytes(self) -> int:
        """The result is put together on the host. A part's sum lies beside it."""
        whole, piece = 1 << len(self.network.output), 1 << len(self.tree.labels[self.tree.root])
        return 16 * (whole + 2 * piece) if self.machine.kind == "cpu" else 0

    def with_sliced(self, more: Labels) -> "Unfused":
        tree = Tree(self.tree.network.without(more), self.tree.path)
        sliced = sorted((*self.sliced, *more), key=self.network.output.__contains__)
        return dataclasses.replace(self, tree=tree, sliced=tuple(sliced))


def plan_unfused(
    network: Network,
    start: Tree,
    machine: Machine,
    itemsize: int,
    budget_bytes: int,
    held_bytes: int,
    longest_seconds: float,
) -> Unfused:
    """Searches from the path of ``start``, which is a good tree for passes. ``held_bytes`` are in use already."""
    budget_bytes -= held_bytes
    whole = Unfused(network, Tree(network, start.path), (), machine, itemsize)
    candidates, core = [whole], core_of(network)
    if len(core.nodes) > 2:
        annealing = Annealing(core, whole.tree.elimination_order(), _rates(machine, itemsize))
        sweeps = sweeps_within(annealing, min(_MOST_SEARCH_SECONDS, _SEARCH_SHARE * whole.seconds))
        room = max(8, (budget_bytes - whole.result_bytes) / itemsize / 1.25, 3 * 2.0 ** len(network.output))
        found = annealing.annealed(sweeps, _HEAT, 0, room, _MOST_SLICED)
        candidates.append(dataclasses.replace(whole, tree=Tree(network, found.path())).with_sliced(found.sliced))
    fitting = []
    for candidate in candidates:
        while candidate.peak_bytes > budget_bytes and candidate.tree.width and candidate.seconds <= longest_seconds:
            candidate = candidate.with_sliced(labels_to_slice(candidate.tree, candidate.tree.width - 1, True) or ())
        if candidate.peak_bytes <= budget_bytes and candidate.seconds <= longest_seconds:
            fitting.append(candidate)
    if fitting:
        return min(fitting, key=lambda candidate: candidate.seconds)
    need = whole.peak_bytes + held_bytes
    if whole.seconds > longest_seconds:
        raise Refusal(f"Even in {format_bytes(need)} it would take about {format_seconds(whole.seconds)}.")
    raise Refusal(f"With a memory of {format_bytes(need)} ({need} bytes) it needs no slicing.")
