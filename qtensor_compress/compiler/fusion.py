"""Cuts a *stem*, one large tensor and the run of others that it absorbs, into as few passes as pay.

The stem's order only says in which sequence labels are summed. A tensor is absorbed when one of its labels is
summed, and no earlier. A label whose summing does not widen the stem may go out of turn: by submodularity that widens
no later step either. This freedom fills each pass with whatever is already in its chunk.
"""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..codec.format import BLOCK_BITS, TILE_BITS
from ..kernels.instructions import MOST_LOADS
from .machine import Machine
from .steps import Apply, Load, Stored

_MERGED_TABLE_BITS = 9
_MOST_OPERATIONS = 64


class Side(NamedTuple):
    """A tensor to absorb: a node on the host or, with ``stored``, on the device."""

    node: int
    labels: frozenset[int]
    stored: Stored | None = None


@dataclasses.dataclass
class Draft:
    """A pass before its layout is chosen. The load of its input is not among the operations."""

    start: frozenset[int]  # the input's labels
    warm: frozenset[int]  # those that can be the input's fastest
    wire_of: dict[int, int]  # for the labels that are live now
    fresh: list[int] = dataclasses.field(default_factory=list)  # wires along which the input is repeated
    empty: list[int] = dataclasses.field(default_factory=list)
    needed: dict[int, None] = dataclasses.field(default_factory=dict)  # must be local; last used, last
    operations: list[Apply | Load] = dataclasses.field(default_factory=list)
    loads: int = 1
    waste: float = 0.0

    @property
    def bits(self) -> int:
        return len(self.start) + len(self.fresh)

    def copy(self) -> "Draft":
        lists = (dict(self.wire_of), [*self.fresh], [*self.empty], dict(self.needed), [*self.operations])
        return Draft(self.start, self.warm, *lists, self.loads, self.waste)

    def _wire(self, label: int) -> int:
        if label not in self.wire_of:
            if not self.empty:
                self.fresh.append(label)
            self.wire_of[label] = self.empty.pop() if self.empty else label
        return self.wire_of[label]

    def _need(self, wire: int) -> None:
        self.needed.pop(wire, None)
        self.needed[wire] = None

    def merge(self, tensor: Stored) -> None:
        self.operations.append(Load(tensor, {self._wire(x): column for x, column in tensor.columns().items()}))
        self.loads += 1
        for label in tensor.labels[:BLOCK_BITS]:
            self._need(self.wire_of[label])

    def apply(self, sides: Sequence[Side], summed: int | None = None, new: int | None = None) -> None:
        wires = {x: self._wire(x) for x in sorted(_union(sides) - {summed, new})}
        wire = None
        if summed is not None:
            wire = self._wire(summed)
            del self.wire_of[summed]
            self._need(wire)
            if new is None:
                self.empty.append(wire)
            else:
                self.wire_of[new] = wire
        self.operations.append(Apply(tuple(side.node for side in sides), wires, wire, summed, new))


def _union(sides: Iterable[Side]) -> frozenset[int]:
    return frozenset().union(*[side.labels for side in sides])


def _tables(sides: Iterable[Side], first: Sequence[Side] = ()) -> list[list[Side]]:
    """Groups small tensors into tables, of which the first holds ``first``."""
    groups = [(list(first), set(_union(first)))]
    for side in sides:
        for group, held in groups:
            if not group or side.labels <= held or len(held | side.labels) <= _MERGED_TABLE_BITS:
                group.append(side)
                held.update(side.labels)
                break
        else:
            groups.append(([side], set(side.labels)))
    return [group for group, _ in groups]


class _Stem:
    def __init__(self, start: Side, sides: Sequence[Side], kept: frozenset[int], machine: Machine) -> None:
        self.machine, self.kept = machine, kept
        self.sides = dict(enumerate(sides))
        #: For each label, the sides that still wait to be absorbed.
        self.waiting: Mapping[int, dict[int, None]] = collections.defaultdict(dict)
        #: For each label, those that share a side with it.
        self.near: Mapping[int, set[int]] = collections.defaultdict(set)
        self.stored = {number for number, side in self.sides.items() if side.stored}
        self.turn = dict.fromkeys(start.labels, -1)
        for number, side in self.sides.items():
            for label in side.labels:
                self.waiting[label][number] = None
                self.near[label].update(side.labels)
                self.turn[label] = number
        self.queue = collections.deque(sorted(self.turn.keys() - kept, key=lambda x: (self.turn[x], x)))
        self.summed: set[int] = set()
        self.met = set(start.labels)  # the labels that are live, or have been
        self.drafts: list[Draft] = []
        if start.stored:
            self._open(start.labels, frozenset(start.stored.labels[: machine.run_bits]))
        else:
            self._open(frozenset(), frozenset())
            self.draft.apply([start])

    def _open(self, labels: frozenset[int], warm: frozenset[int]) -> None:
        self.draft = Draft(labels, warm, {label: label for label in sorted(labels)})

    def _cut(self) -> None:
        draft = self.draft
        self.drafts.append(draft)
        self._open(frozenset(draft.wire_of), frozenset(x for x, wire in draft.wire_of.items() if wire in draft.needed))

    def _fits(self, draft: Draft) -> bool:
        chunk_bits, run_bits = self.machine.chunk_bits, min(self.machine.run_bits, len(draft.start))
        local = len(draft.needed) + max(0, run_bits - len(draft.warm.intersection(draft.needed)))
        whole_tiles = draft.bits <= chunk_bits or len(draft.empty) <= chunk_bits - TILE_BITS
        return local <= chunk_bits and whole_tiles and draft.loads <= MOST_LOADS

    def _pays(self, after: Draft) -> bool:
        """Whether going on costs less than a new pass. Wires added now make the earlier operations wider too."""
        before, machine = self.draft, self.machine
        if not before.operations:
            return True
        added = len(after.operations) - len(before.operations)
        wanted_bits = max(len(before.wire_of), len(after.wire_of)) + (added > 1)
        after.waste += added * max(0, 2**after.bits - 2**wanted_bits)
        after.waste += len(before.operations) * (2**after.bits - 2**before.bits)
        new_pass = 2 * machine.dense_seconds * 2 ** len(before.wire_of) + machine.wave_seconds
        return len(after.operations) <= _MOST_OPERATIONS and after.waste * machine.gate_seconds <= new_pass

    def _absorbed(self, numbers: Sequence[int], label: int | None) -> tuple[Draft, list[int]]:
        """The pass after absorbing some sides and summing ``label``, and the other labels that this frees."""
        draft, sides = self.draft.copy(), [self.sides[number] for number in numbers]
        for side in sides:
            if side.stored:
                draft.merge(side.stored)
        small = [side for side in sides if not side.stored]
        taken = set(numbers)
        freed = sorted([x for x in _union(sides) - self.kept - {label} if self.waiting[x].keys() <= taken])
        heirs = _union(small) - draft.wire_of.keys() - {label} if label is not None else frozenset()
        new = min(heirs, key=lambda x: (x in self.kept, self.turn[x], x), default=None)
        gate = [side for side in small if new in side.labels]
        if len(gate) > 1 and len(_union(gate)) > _MERGED_TABLE_BITS:
            new, gate = None, []
        gate, *others = _tables((side for side in small if new not in side.labels), gate)
        for table in others:
            draft.apply(table)
        if gate or label is not None:
            draft.apply(gate, label, new)
        return draft, freed

    def _take(self, numbers: Sequence[int], label: int | None, whole: bool = True) -> bool:
        draft, freed = self._absorbed(numbers, label)
        freed = freed if whole else []
        for other in freed:
            draft.apply([], other)
        if not (self._fits(draft) and self._pays(draft)):
            return False
        self.draft = draft
        self.summed.update(freed, () if label is None else [label])
        for number in numbers:
            self.met |= self.sides[number].labels
            for other in self.sides.pop(number).labels:
                del self.waiting[other][number]
        return True

    def _candidates(self) -> list[int]:
        """The labels that may be summed next, those that need no new local wire first."""
        draft = self.draft
        ready = {self.queue[0]}
        for label in draft.wire_of.keys() - self.kept:
            if len(self.near[label] - self.met) <= 1 and self.stored.isdisjoint(self.waiting[label]):
                ready.add(label)
        warm = draft.warm if len(draft.warm.intersection(draft.needed)) < self.machine.run_bits else frozenset()
        return sorted(ready, key=lambda x: (draft.wire_of.get(x) not in draft.needed, x not in warm, self.turn[x], x))

    def _advance(self) -> None:
        if any(self._take([*self.waiting[label]], label) for label in self._candidates()[:3]):
            return
        label = self.queue[0]
        numbers = [*self.waiting[label]]
        if self.draft.operations and self._fits_alone(label):
            self._cut()
        elif not (self._take(numbers, label, False) or (numbers and self._take(numbers[:1], None, False))):
            assert self.draft.operations, "a pass must hold at least one operation"
            self._cut()

    def _fits_alone(self, label: int) -> bool:
        """Whether a new pass would take the whole step, so that it need not be split."""
        draft, drafts = self.draft, len(self.drafts)
        self._cut()
        trial, freed = self._absorbed([*self.waiting[label]], label)
        for other in freed:
            trial.apply([], other)
        self.draft = draft
        del self.drafts[drafts:]
        return self._fits(trial)

    def run(self) -> list[Draft]:
        while self.queue:
            if self.queue[0] in self.summed:
                self.queue.popleft()
            else:
                self._advance()
        while self.sides:
            number = next(iter(self.sides))
            small = [n for n, side in self.sides.items() if not side.stored][:8]
            if not self._take(small if number in small else [number], None):
                self._cut()
        return [*self.drafts, self.draft]


@functools.lru_cache(maxsize=32)
def fuse(start: Side, sides: tuple[Side, ...], kept: frozenset[int], machine: Machine) -> list[Draft]:
    """Passes that multiply ``start`` by ``sides``, and sum every label but ``kept``."""
    return _Stem(start, sides, kept, machine).run()
