"""The network of a circuit's whole state.

Wires are numbered anew as *places*. The label of a place after v changes is v times their count, plus the place. Plans
and checkpoints hold these networks, so the numbering and the order of the inputs are part of their format.
"""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import networkx as nx
import numpy as np

from ..compiler.machine import TABLE_BITS
from ..driver.pilot import SLICE_BITS, steered_tail_bits
from ..network.network import Diagonal, Labels, Network
from ..network.tree import Tree
from ..runtime.host.inputs import Inputs
from .bases import Step
from .diagonals import Terms
from .operations import ONES, Kind, Operation, Operations, Source, SourceList, Values, tensors
from .ordering import Stretch, stretches
from .symmetries import checks_of, interleaved, mask_of, symmetries

#: No card comes near it. A wider state is not even planned.
MOST_WIRES = 64
_MOST_TAIL_BITS = 1.5


class Tracer:
    """Collects tensors, and follows each place's label."""

    def __init__(self, labels: Iterable[int], spare: Iterator[int]) -> None:
        self.labels, self.spare = list(labels), spare
        self.inputs: list[Labels] = []
        self.sources: list[Source] = []

    def add(self, source: Source, kept: Labels, changed: Labels, new: Iterable[int] | None = None) -> None:
        """The ``changed`` places get ``new`` labels, or spare ones."""
        before = [self.labels[place] for place in changed]
        after = [*itertools.islice(new or self.spare, len(changed))]
        for own, labels in tensors(source, tuple([self.labels[n] for n in kept]), (*after, *before), self.spare):
            self.inputs.append(labels)
            self.sources.append(own)
        for place, label in zip(changed, after, strict=True):
            self.labels[place] = label


def order_key(operation: Operation, layer: int) -> tuple[int, int, bool]:
    """Within a layer, a diagonal comes at its first place, and a change at its last."""
    _, kept, changed = operation
    return layer, max(kept + changed) if changed else min(kept), bool(changed)


def _narrow_order(operations: Operations, wires: Iterable[int]) -> list[int]:
    """Neighbours close together let the state grow late, and let a layer start before the last has ended."""
    graph = nx.Graph()
    for support in operations.supports():
        nx.add_path(graph, support)
    graph.add_nodes_from(wires)
    return list(nx.utils.cuthill_mckee_ordering(graph))


def _diagonals(sources: Sequence[Source]) -> tuple[Diagonal, ...]:
    inputs = collections.defaultdict[Terms, list[int]](list)
    for number, source in enumerate(sources):
        if source.terms:
            inputs[source.terms].append(number)
    return tuple(Diagonal(tuple(numbers), terms.masks) for terms, numbers in inputs.items())


class StateNetwork:
    """On the wires of ``operations`` and on ``wires``. Its root mean square is one, and it lacks the global phase.

    After the circuit, each of ``changes`` leads to a *reading*, at which the state is stored. It uses the circuit's
    symmetries that are even on each ``respected`` group of wires, and with ``None`` it uses none. With ``given``, the
    first input is a state to go on from, whose labels are the places, and the places are ``wires`` in their order.
    """

    def __init__(
        self,
        operations: Operations,
        wires: Iterable[int],
        changes: Sequence[Sequence[Step]] = ((),),
        *,
        respected: Iterable[Labels] | None = None,
        given: bool = False,
    ) -> None:
        self.operations = operations
        #: For each place.
        self.wires = list(wires) if given else _narrow_order(operations, wires)
        self.place = {wire: n for n, wire in enumerate(self.wires)}
        count, self._given = len(self.wires), given
        placed = [
            (self._placed(operations, op), layer)
            for op, layer in zip(operations.members, operations.layers, strict=True)
        ]
        placed.sort(key=lambda pair: order_key(*pair))
        #: In the order of the inputs, on places.
        self.members, self.layers = [op for op, _ in placed], [layer for _, layer in placed]
        depths = collections.Counter(place for op in self.members for place in op.changed)
        self._first_spare = (max(depths.values(), default=0) + 1) * count
        tracer = Tracer(range(count), itertools.count(self._first_spare))
        if given:
            tracer.add(Source.constant(1), tuple(range(count)), ())
        #: For each member, its inputs; for each label, the diagonal members on it; for each change, its old labels.
        self.spans: list[range] = []
        self.diagonals: dict[int, list[int]] = collections.defaultdict(list)
        self.replaced: dict[int, list[int]] = {}
        for number, (source, kept, changed) in enumerate(self.members):
            first = len(tracer.inputs)
            if changed:
                self.replaced[number] = [tracer.labels[place] for place in changed]
            for place in () if changed else kept:
                self.diagonals[tracer.labels[place]].append(number)
            new = [label + count for label in self.replaced[number]] if changed else None
            tracer.add(operations.sources[source], kept, changed, new)
            self.spans.append(range(first, len(tracer.inputs)))
        #: Each place's label when the circuit ends, and the inputs up to there.
        self.final, self.circuit_inputs = tuple(tracer.labels), len(tracer.inputs)
        for wire in () if given else sorted(self.place.keys() - operations.on_wire.keys()):
            tracer.add(ONES, (self.place[wire],), ())
        # A pass can end only after a pair has met, and the last input may have to take a global phase.
        if len(tracer.inputs) < 2 or tracer.sources[-1].terms:
            tracer.add(ONES, (0,), ())
        stops, self._read = [], []
        for steps in changes:
            for own, kept, changed in steps:
                tracer.add(own, self.places(kept), self.places(changed))
            stops.append(len(tracer.inputs))
            self._read.append(tuple(tracer.labels))
        self.sources = SourceList()
        #: For each input, the number of its source.
        self.numbers = np.array([self.sources[source] for source in tracer.sources])
        # A pass that merges two stored tensors cannot read their images.
        allowed = respected is not None and all(
            len(term) <= TABLE_BITS or source.terms for term, source in zip(tracer.inputs, tracer.sources, strict=True)
        )
        #: As masks of places.
        self.symmetries = symmetries(self._checks(changes, respected or ()), count) if allowed else []
        labels = {x for term in tracer.inputs for x in term if x < self._first_spare} if self.symmetries else ()
        strings = tuple(frozenset(x for x in labels if mask >> x % count & 1) for mask in self.symmetries)
        forms = tuple([int(own.form(len(labels))) for own, labels in zip(tracer.sources, tracer.inputs, strict=True)])
        inputs, diagonals = tuple(tracer.inputs), _diagonals(tracer.sources)
        self.network = Network(
            inputs, self._read[-1], True, strings, tuple(stops[:-1]), diagonals=diagonals, forms=forms
        )

    def _checks(self, changes: Sequence[Sequence[Step]], respected: Iterable[Labels]) -> Iterator[int]:
        # Layers differ in their angles, which no check depends on.
        plain = [source._replace(number=0, coefficient=0.0) for source in self.operations.sources]
        for own, places in {(plain[source], kept + changed) for source, kept, changed in self.members}:
            yield from checks_of(own, places)
        for own, kept, changed in itertools.chain(*changes):
            yield from checks_of(own, self.places(kept + changed))
        yield from (mask_of(self.places(wires)) for wires in respected)

    def _placed(self, operations: Operations, operation: Operation) -> Operation:
        source, kept, changed = operation
        kept = self.places(kept)
        phase = operations.sources[source].kind == Kind.PHASE
        return Operation(source, tuple(sorted(kept)) if phase else kept, self.places(changed))

    def places(self, wires: Iterable[int]) -> Labels:
        return tuple([self.place[wire] for wire in wires])

    def labels(self, wires: Iterable[int], reading: int = -1) -> Labels:
        return tuple([self._read[reading][self.place[wire]] for wire in wires])

    @functools.cached_property
    def stretches(self) -> list[Stretch]:
        found = stretches(self.members, len(self.wires))
        # Where every change waits for the whole state, their order within a layer is free.
        if len(self.symmetries) > 1 and not any(stretch.changes for stretch in found[:-1]):
            turns = interleaved(self.symmetries, len(self.wires))
            found[-1].changes.sort(key=lambda n: (self.layers[n], turns[self.members[n].changed[0]]))
        return found

    @functools.cached_property
    def order(self) -> Labels:
        """The inputs, such that the state grows late."""
        if self._given:
            return tuple(range(len(self.network.inputs)))
        members = (
            member
            for stretch in self.stretches
            for number in stretch.changes
            for member in (*(n for label in self.replaced[number] for n in self.diagonals[label]), number)
        )
        early = (n for member in dict.fromkeys(members) for n in self.spans[member])
        return tuple(dict.fromkeys([*early, *range(len(self.network.inputs))]))

    def inputs(self, values: Values, uploaded: Iterable[int]) -> Inputs:
        """``uploaded`` are inputs of the network."""
        return Inputs(self.sources.arrays(values), {int(self.numbers[n]) for n in uploaded})

    def tail_bits(self, values: Values, noise: float, error: float, tree: Tree) -> float:
        """From the first places, which the others steer. Even ``noise`` fills small blocks up."""
        count, arrays = len(self.wires), self.sources.arrays(values)
        if count <= SLICE_BITS or self._given:
            return 0.0
        labels = (x for term in self.network.inputs[: self.circuit_inputs] for x in term if x < self._first_spare)
        steering = {x: x % count for x in labels if x % count >= SLICE_BITS}
        own = [arrays[n] for n in self.numbers[: self.circuit_inputs]]
        return min(_MOST_TAIL_BITS, steered_tail_bits(own, noise, tree, steering))
