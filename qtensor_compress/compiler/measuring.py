"""Passes that measure as they go: the way back of a round trip (``Network.groups``).

The way back undoes phases exp(-iθc Z...Z), mixers exp(-iβX), and ``ORDINARY`` tensors. A rotation's generator commutes
with it, and with whatever a pass takes out of turn, so its expectation is summed where the rotation is undone. One
operation undoes phases of one *group*, along with any that are ``CONSTANT``, and then a mixer. It adds to a *slot* of
two sums: the *cost*, Σ c <Z...Z> over the group's phases, and the *flips*, <X> / 2.

An entry of a table is four floats: f cos φ, f sin φ, w and tan β. Here φ is the angle of the operation's phases, w is
their cost, and f is cos β in a gate and otherwise 1. Every phase of a gate has the gate's own label, so an entry is for
the value 0 of that label, and the value 1 has -φ and -w. With cos β taken out, a mixer is (1, i tan β), and a gate
takes twelve multiply-adds where a matrix takes sixteen. That pays for most of the six that measure.

Phases that each have an angle of their own would each take an operation. So they are undone together, as if constant,
and a ``Measure`` before them takes the squares once for many. Bit t of its index is the parity of its term t, and
entry t of its table has that term's w.

A wire's last mixer is a *projection* onto |+>. With β = π/4, and π/4 added to φ, a gate leaves (a + b) / √2 where its
wire is 0, and the store drops the other half. Until then the pass keeps its norm. Its result does not, so it also
measures its input's: as the cost 1, in its last slot.
"""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ..network.network import CONSTANT, ORDINARY, Labels, Network
from .steps import Apply, Measure, Pass, Undo

#: The groups of a slot's phases and of its mixers. ``None`` stands where there are none.
Slot = tuple[int | None, int | None]
#: Of a ``Measure``, as a GPU's index has so many bits.
_MOST_TERMS = 32


class UndoTables:
    """Where the tables of a program's ``Undo`` operations lie, and the phases that each holds."""

    def __init__(self) -> None:
        self._tables: list[tuple[int, ...]] = []
        self._terms: list[tuple[int, int, bool]] = []

    def add(self, undo: Undo, offset: int, bits: int, planar: bool, places: Mapping[int, int]) -> None:
        """``places`` gives each wire's bit in the number of an entry. Wires that share a bit put their parity there."""
        start = len(self._terms)
        for node, labels in undo.terms:
            # The gate's own label and a symmetric tensor's pin have no place, and count as 0.
            wires = {wire for label, wire in undo.wires.items() if label in labels} & places.keys()
            self._terms.append((node, sum({1 << places[wire] for wire in wires}), node not in undo.summed_before))
        self._tables.append((offset, bits, planar, undo.mixer, start, len(self._terms)))

    def add_weights(self, measure: Measure, offset: int) -> None:
        for place, (node, _) in enumerate(measure.terms):
            self._tables.append((offset + 2 * place, 0, False, -1, len(self._terms), len(self._terms) + 1))
            self._terms.append((node, 0, True))

    @functools.cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of ``offset, bits, planar, mixer, first term, end of terms``, and terms: ``input, mask, measured``."""
        return np.array(self._tables, np.int64).reshape(-1, 6), np.array(self._terms, np.int64).reshape(-1, 3)


@functools.lru_cache(maxsize=2)
def _alone(groups: Labels) -> frozenset[int]:
    """The groups of one input."""
    return frozenset(group for group, count in collections.Counter(groups).items() if count == 1)


class _Splitter:
    """Takes operations apart into those that measure one group each, and ordinary ones."""

    def __init__(self, network: Network) -> None:
        self._inputs, self._groups, self._first = network.inputs, network.groups, network.stops[-1]
        self._alone = _alone(network.groups)

    def group(self, node: int) -> int:
        return self._groups[node - self._first]

    def _wires(self, operation: Apply, nodes: Sequence[int], whole: bool = False) -> dict[int, int]:
        """Of the nodes' labels. Those that the operation sums count only where the nodes go ``whole`` before it."""
        wires = {**operation.wires, **{target.summed: target.wire for target in operation.targets if whole}}
        return {label: wires[label] for node in nodes for label in self._inputs[node] if label in wires}

    def _undo(self, operation: Apply, phases: list[int], mixer: int = -1, before: Sequence[int] = ()) -> Undo:
        terms, gate = tuple((node, self._inputs[node]) for node in phases), mixer >= 0
        target = (operation.wire, operation.summed, operation.new) if gate else ()
        nodes = (*phases, mixer) if gate else tuple(phases)
        wires = self._wires(operation, phases, not gate)
        return Undo(nodes, wires, *target, mixer=mixer, slot=0, terms=terms, summed_before=frozenset(before))

    def _split(self, operation: Apply) -> Iterator[Apply]:
        members, mixer = collections.defaultdict[int, list[int]](list), -1
        for node in operation.nodes:
            if self.group(node) != ORDINARY and operation.new in self._inputs[node]:
                mixer = node
            else:
                members[self.group(node)].append(node)
        ordinary, constant = members.pop(ORDINARY, []), members.pop(CONSTANT, [])
        measured = sorted(members.values(), key=lambda phases: self.group(phases[0]) in self._alone)
        before = [phases[0] for phases in measured[1:] if self.group(phases[0]) in self._alone]
        measured, constant = measured[: len(measured) - len(before)], constant + before
        for node in before:
            wires = self._wires(operation, [node], True)
            yield Measure((), wires, slot=0, terms=((node, tuple(wires.values())),))
        if mixer >= 0:
            yield from (self._undo(operation, phases) for phases in measured[1:])
            if ordinary:
                yield Apply(tuple(ordinary), self._wires(operation, ordinary, True))
            yield self._undo(operation, [*itertools.chain(*measured[:1]), *constant], mixer, before)
        elif ordinary or not measured:
            yield from (self._undo(operation, phases) for phases in measured)
            others = (*ordinary, *constant)
            yield dataclasses.replace(operation, nodes=others, wires=self._wires(operation, others))
        else:
            yield self._undo(operation, measured[0] + constant, before=before)
            yield from (self._undo(operation, phases) for phases in measured[1:])

    def operations(self, operations: Sequence[Apply]) -> Iterator[Apply]:
        """A wide phase comes as a run of operations that share a label, which the last one sums. They become one."""
        choices = {operation.summed for operation in operations if operation.new is None} - {None}
        for choice, run in itertools.groupby(operations, lambda op: choices.intersection([op.summed, *op.wires])):
            members = list(run)
            if not choice:
                yield from itertools.chain.from_iterable(map(self._split, members))
                continue
            wires = {label: wire for op in members for label, wire in op.wires.items() if label not in choice}
            (node,) = (node for op in members for node in op.nodes if len(self._inputs[node]) == 1)
            assert self.group(node) != ORDINARY, "a gate of the way back was not applied in place"
            yield Undo((node,), wires, mixer=-1, slot=0, terms=((node, tuple(wires)),), wide=True)

    def slot(self, undo: Undo) -> Slot:
        cost = max((self.group(node) for node, _ in undo.terms if node not in undo.summed_before), default=CONSTANT)
        return None if cost == CONSTANT else cost, self.group(undo.mixer) if undo.mixer >= 0 else None


def _gathered(operations: Iterable[Apply]) -> list[Apply]:
    """A ``Measure`` joins the one before it, if all its labels were there by then."""
    done, latest, newer = list[Apply](), -1, set[int | None]()
    for operation in operations:
        if isinstance(operation, Measure):
            first = done[latest] if latest >= 0 else None
            if isinstance(first, Measure) and len(first.terms) < _MOST_TERMS and newer.isdisjoint(operation.wires):
                wires, terms = {**first.wires, **operation.wires}, first.terms + operation.terms
                done[latest] = Measure((), wires, slot=0, terms=terms)
                continue
            latest, newer = len(done), set()
        newer.update(target.new for target in operation.targets)
        done.append(operation)
    return done


def parity_columns(measure: Measure) -> dict[int, int]:
    columns = collections.defaultdict[int, int](int)
    for place, (_, wires) in enumerate(measure.terms):
        for wire in wires:
            columns[wire] |= 1 << place
    return dict(columns)


def _shared(wanted: Sequence[Slot]) -> tuple[list[Slot], dict[Slot, int]]:
    """As few slots as serve those ``wanted``, and the number of each one's. ``None`` adds nothing, so it fits any."""
    slots: list[Slot] = []
    numbers: dict[Slot, int] = {}
    for own in sorted(dict.fromkeys(wanted), key=lambda slot: slot.count(None)):
        fits = [
            n
            for n, slot in enumerate(slots)
            if all(None in pair or pair[0] == pair[1] for pair in zip(own, slot, strict=True))
        ]
        numbers[own] = number = fits[0] if fits else len(slots)
        cost, flips = slots[number] if fits else own
        slots[number : number + 1] = [(own[0] if cost is None else cost, own[1] if flips is None else flips)]
    return slots, numbers


def measured(step: Pass, network: Network) -> tuple[Pass, tuple[Slot, ...], int]:
    """A pass of the way back in terms of ``Undo``, its slots and its projections. Any other pass stays as it is."""
    applied = [operation for operation in step.operations if isinstance(operation, Apply)]
    # A sum with no tensor of its own ends a projection.
    operations = [operation for operation in applied if operation.nodes]
    # Whatever the host has contracted is on the way out.
    if not network.groups or not any(
        network.stops[-1] <= node < len(network.inputs) for op in operations for node in op.nodes
    ):
        return step, (), 0
    splitter, projections = _Splitter(network), len(applied) - len(operations)
    split = _gathered(splitter.operations(operations))
    ending = [op for op in split if isinstance(op, Undo) and op.mixer >= 0 and splitter.group(op.mixer) == CONSTANT]
    assert len(ending) == projections, "a gate of the way back was not applied in place"
    slots, numbers = _shared([(None, None), *(splitter.slot(op) for op in split if isinstance(op, Undo))])
    split = [dataclasses.replace(op, slot=numbers[splitter.slot(op)]) if isinstance(op, Undo) else op for op in split]
    for place, operation in enumerate(split):
        if isinstance(operation, Measure):
            split[place] = dataclasses.replace(operation, slot=len(slots))
            slots += [(splitter.group(node), None) for node, _ in operation.terms]
    if projections:
        split.append(Undo((), {}, mixer=-1, slot=len(slots), terms=((len(network.inputs), ()),)))
        slots.append((None, None))
    return dataclasses.replace(step, operations=(*step.loads, *split)), tuple(slots), projections
