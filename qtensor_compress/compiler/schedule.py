"""Turns a tree into work for the host and steps for the device."""

import dataclasses
import itertools
from collections.abc import Generator, Mapping

from ..codec.format import BLOCK_BITS
from ..network.network import Labels, Network
from ..network.tree import Tree
from .folding import folded
from .fusion import Draft, Side, fuse
from .halves import halved
from .layout import Layout
from .machine import HOST_BITS, TABLE_BITS, Machine
from .reordering import reordering
from .sharding import segment_bits_of
from .stems import stems_of
from .steps import Held, Pass, Product, Step, Stored, Upload

_WORTH_SHORT_RUNS = 0.9  # of the passes' elements
#: Fusing a second time takes longer than it saves for a smaller state, or a deeper one.
_LARGE_BITS, _FEW_PASSES = 26, 32


@dataclasses.dataclass(frozen=True, eq=False)
class Schedule:
    tree: Tree
    #: The nodes that the host computes, in order.
    host: tuple[int, ...]
    #: Empty if the host computes the root.
    steps: tuple[Step, ...]
    segment_bits: int
    #: After the steps, for a result that is handed over compressed. These passes keep the rounding that it has.
    reordering: tuple[Pass, ...] = ()

    @property
    def packed(self) -> list[Stored]:
        """The results that the codec rounds."""
        return [tensor for tensor in self.rounded if tensor.packed]

    @property
    def rounded(self) -> list[Stored]:
        """Those, and the ones in half precision."""
        return [step.result for step in self.steps if step.result.rounded and not isinstance(step, Held)]

    @property
    def halved(self) -> list[Pass]:
        return [step for step in self.steps if isinstance(step, Pass) and step.half]


def _for_network(machine: Machine, network: Network) -> Machine:
    """A GPU reads a matrix for each thread more slowly than it does a wider pass, for which only a state has no room.

    So elsewhere a wide gate has one control at most, and a network with no such gates gets none from its products.
    """
    if machine.kind == "cpu" or network.state:
        return machine
    return dataclasses.replace(machine, gate_controls=1 if max(map(len, network.inputs)) >= 4 else -1)


def _fused(
    sides: list[Side], kept: frozenset[int], machine: Machine, state: bool, early: frozenset[int]
) -> tuple[list[Draft], Machine]:
    """One wire more in each pass may spare one in every layer, as no gate can cross a diagonal, or a state's last."""
    drafts = fuse(sides[0], tuple(sides[1:]), kept, machine, early)
    few = state and machine.kind == "gpu" and machine.gate_wires > 1 and len(drafts) <= _FEW_PASSES
    if (few and len(kept) > _LARGE_BITS) or any(side.terms for side in sides):
        other = dataclasses.replace(machine, short_runs=True)
        fewer = fuse(sides[0], tuple(sides[1:]), kept, other, early)
        if sum(2**draft.bits for draft in fewer) <= _WORTH_SHORT_RUNS * sum(2**draft.bits for draft in drafts):
            return fewer, other
    return drafts, machine


def _summed(step: Pass) -> Pass:
    return dataclasses.replace(step, result=dataclasses.replace(step.result, packed=False, summed=True))


class _Builder:
    def __init__(
        self,
        tree: Tree,
        machine: Machine,
        compress_above: int | None,
        segment_bits: int,
        keep: bool,
        summed: bool,
        given: Mapping[int, Stored],
        half_above: int | None,
        early: bool,
        ranks: int,
    ) -> None:
        self.tree, self.segment_bits, self.keep, self.early = tree, segment_bits, keep, early
        self.machine = _for_network(machine, tree.network)
        self.compress_above = float("inf") if compress_above is None else max(compress_above, BLOCK_BITS - 1)
        self.steps: list[Step] = []
        self.numbers = itertools.count()
        alone = max(tree.work_bits) <= HOST_BITS
        leaf_bits = HOST_BITS if alone and not keep and tree.width <= self.compress_above else TABLE_BITS
        self.given, self.summed, self.half_above, self.ranks = given, summed, half_above, ranks
        self.stems = stems_of(tree, leaf_bits, min(leaf_bits, self.compress_above), keep, frozenset(given))

    def _stored(self, labels: Labels, exact: bool = False) -> Stored:
        packed = len(labels) > self.compress_above and not exact
        return Stored(next(self.numbers), labels, segment_bits_of(len(labels), self.segment_bits, self.ranks), packed)

    def build(self, node: int) -> Generator[int, Stored, Stored]:
        """Adds the steps that leave ``node`` on the device. It yields the nodes that it needs there first."""
        tree, on_host = self.tree, self.stems.on_host
        if node in self.given:
            return self.given[node]
        exact = node == tree.root and not self.keep
        if node < tree.leaves and not on_host[node]:
            self.steps.append(Upload(node, self._stored(tree.network.inputs[node][::-1], exact=True)))
        elif self.stems.is_product(node):
            first, second = sorted(tree.children(node), key=lambda child: -len(tree.labels[child]))
            self._product((yield first), (yield second), tree.labels[node], exact)
        else:
            sides = []
            for side in self.stems.sides(node):
                sides.append(side if on_host[side.node] else side._replace(stored=(yield side.node)))
            one_way = tree.network.state and not tree.network.groups
            # A state's wires begin with the labels from 0.
            early = frozenset(range(len(tree.network.output) if self.early and one_way and node == tree.root else 0))
            drafts, machine = _fused(sides, tree.labels[node], self.machine, one_way, early)
            # The way back of a round trip measures its gates one by one.
            if self.machine.gate_wires > 1 and not (tree.network.groups and node == tree.root):
                drafts = [folded(draft, tree.network) for draft in drafts]
            summed = self.summed and node == tree.root
            layout = Layout(drafts, machine, self.segment_bits, tree.network.symmetries, summed, self.ranks)
            passes = [*layout.passes(sides[0].stored, lambda labels, last: self._stored(labels, exact and last))]
            if summed:
                passes[-1] = _summed(passes[-1])
            self.steps += passes if self.half_above is None else halved(passes, self.half_above)
        return self.steps[-1].result

    def end_in_sums(self) -> None:
        """After a step of another kind, a pass is added that stores nothing."""
        last = self.steps[-1]
        if not isinstance(last, Pass):
            labels = frozenset(last.result.labels)
            drafts = fuse(Side(self.tree.root, labels, last.result), (), labels, self.machine)
            layout = Layout(drafts, self.machine, self.segment_bits, ranks=self.ranks)
            self.steps += map(_summed, layout.passes(last.result, lambda labels, _: self._stored(labels)))

    def _product(self, left: Stored, right: Stored, kept: frozenset[int], exact: bool) -> None:
        rows = tuple(x for x in left.labels if x not in right.labels)
        columns = tuple(x for x in right.labels if x not in left.labels)
        batch = tuple(x for x in left.labels if x in right.labels and x in kept)
        summed = tuple(x for x in left.labels if x not in kept)
        # A piece of the result is one segment, as square as it can be.
        room = self.segment_bits
        n = min(len(columns), max(room // 2, room - len(rows)))
        m = min(len(rows), room - n)
        b = min(len(batch), room - m - n)
        k = room - b - max(m, n)
        labels = (*columns[:n], *rows[:m], *batch[:b], *columns[n:], *rows[m:], *batch[b:])
        pieces = (batch[:b], rows[:m], columns[:n], summed[:k], summed[k:])
        self.steps.append(Product(left, right, *pieces, self._stored(labels, exact=exact)))


def _just_in_time(steps: list[Step]) -> list[Step]:
    """Reorders the steps so that an operand is made just before it is read, the one that needs more room first."""
    maker = {step.result.number: step for step in steps}
    need: dict[int, int] = {}
    operands: dict[int, list[Stored]] = {}
    for step in steps:
        tensors = [tensor for tensor, _ in step.reads if tensor.number in maker]
        tensors.sort(key=lambda tensor: need[tensor.number] - 2**tensor.bits, reverse=True)
        operands[step.result.number] = tensors
        held = itertools.accumulate((2**tensor.bits for tensor in tensors), initial=0)
        need[step.result.number] = max(
            2**step.result.bits, 0, *(h + need[t.number] for h, t in zip(held, tensors, strict=False))
        )
    backwards, stack = [], [steps[-1].result]
    while stack:
        number = stack.pop().number
        backwards.append(maker[number])
        stack += operands[number]
    return backwards[::-1]


def make_schedule(
    tree: Tree,
    machine: Machine,
    compress_above: int | None,
    segment_bits: int,
    keep: bool,
    given: Mapping[int, Stored] | None = None,
    ordered: bool = False,
    summed: bool = False,
    held: Stored | None = None,
    half_above: int | None = None,
    early: bool = False,
    ranks: int = 1,
) -> Schedule:
    """Results of more than 2^compress_above elements are compressed; the last only if it is to ``keep`` in storage.

    ``given`` holds the inputs that are on the device already, with negative numbers. An ``ordered`` result is then
    moved into the order of the output, if it has a whole block. A ``summed`` one is not stored at all.

    ``held`` is input 0, if an earlier run has left it on the device. With no other input it is also the result.
    A state's passes over more than 2^half_above elements run in half precision, if they can. With ``early``, it is
    made whole as soon as it lacks only one wire. Its layouts are those that suit so many ``ranks``.
    """
    first = (Held(0, held),) if held else ()
    if held and len(tree.network.inputs) == 1:
        return Schedule(tree, (), first, segment_bits)
    given = {0: held} if held else given
    builder = _Builder(
        tree, machine, compress_above, segment_bits, keep or summed, summed, given or {}, half_above, early, ranks
    )
    host = builder.stems.host
    if builder.stems.on_host[tree.root]:
        return Schedule(tree, host, (), segment_bits)
    # Trees can be deeper than Python's stack.
    stack, answer = [builder.build(tree.root)], None
    while stack:
        try:
            stack.append(builder.build(stack[-1].send(answer)))  # type: ignore[arg-type]
            answer = None
        except StopIteration as stop:
            stack.pop()
            answer = stop.value
    if summed:
        builder.end_in_sums()
    steps, output = (*first, *_just_in_time(builder.steps)), tree.network.output
    moves = reordering(steps[-1].result, output[::-1], machine) if ordered and len(output) >= BLOCK_BITS else ()
    return Schedule(tree, host, steps, segment_bits, tuple(moves))
