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
from .steps import Apply, Load, Phases, Stored, Target

_MERGED_TABLE_BITS = 9
_MOST_OPERATIONS = 64


class Side(NamedTuple):
    """A tensor to absorb: a node on the host or, with ``stored``, on the device."""

    node: int
    labels: frozenset[int]
    stored: Stored | None = None
    terms: int = 0  # of a ``Diagonal``, which shares no table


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

    def phases(self, side: Side) -> None:
        self.operations.append(Phases((side.node,), {x: self._wire(x) for x in sorted(side.labels)}, terms=side.terms))

    def merge(self, tensor: Stored) -> None:
        self.operations.append(Load(tensor, {self._wire(x): column for x, column in tensor.columns().items()}))
        self.loads += 1
        for label in tensor.labels[:BLOCK_BITS]:
            self._need(self.wire_of[label])

    def apply(self, sides: Sequence[Side], *pairs: tuple[int, int | None]) -> None:
        """Each pair is a label to sum, and the one that takes its wire."""
        wires = {x: self._wire(x) for x in sorted(_union(sides).difference(*pairs))}
        targets = [Target(self._wire(summed), summed, new) for summed, new in pairs]
        for wire, summed, new in targets:
            del self.wire_of[summed]
            self._need(wire)
            if new is None:
                self.empty.append(wire)
            else:
                self.wire_of[new] = wire
        self.operations.append(Apply.of(tuple(side.node for side in sides), wires, targets))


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


class _Wide(NamedTuple):
    pairs: list[tuple[int, int]]  # each label that it sums, and its heir
    numbers: list[int]  # the sides that have those labels


class _Step(NamedTuple):
    draft: Draft  # the pass after it
    numbers: Sequence[int]  # the sides that it absorbs
    summed: Sequence[int]
    freed: list[int]  # other labels that no side has any longer


class _Stem:
    def __init__(
        self, start: Side, sides: Sequence[Side], kept: frozenset[int], machine: Machine, early: frozenset[int]
    ) -> None:
        self.machine, self.kept, self.early = machine, kept, early and early & _union(sides)
        self.sides = dict(enumerate(sides))
        #: For each label, the sides that still wait to be absorbed.
        self.waiting: Mapping[int, dict[int, None]] = collections.defaultdict(dict)
        #: For each label, those that share a side with it.
        self.near: Mapping[int, set[int]] = collections.defaultdict(set)
        self.stored = {number for number, side in self.sides.items() if side.stored}
        #: Those that could be gates on several wires.
        self.broad = {n for n, side in self.sides.items() if len(side.labels) >= 4 and not side.terms} - self.stored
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
            self.draft.phases(start) if start.terms else self.draft.apply([start])

    def _open(self, labels: frozenset[int], warm: frozenset[int]) -> None:
        self.draft = Draft(labels, warm, {label: label for label in sorted(labels)})

    def _cut(self) -> None:
        draft = self.draft
        if len(lacking := self.early - self.met) == 1 and draft.bits > self.machine.chunk_bits:
            draft, self.met = draft.copy(), self.met | lacking
            draft._wire(*lacking)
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

    def _wide(self, label: int) -> _Wide | None:
        """The gate on several wires that sums ``label``, if it has one."""
        if self.machine.gate_wires == 1 or not self.broad:
            return None
        for number in filter(self.broad.__contains__, self.waiting[label]):
            labels = self.sides[number].labels
            if len(labels - self.met) < 2:
                continue
            # Another label goes with this one if it is due, or if its other sides bring nothing new.
            others = [
                x
                for x in labels - self.kept - {label}
                if self.stored.isdisjoint(self.waiting[x])
                and (self.turn[x] <= self.turn[label] or (x in self.met and self.near[x] - self.met <= labels))
            ]
            others.sort(key=lambda x: (x not in self.met, self.turn[x], x))
            heirs = sorted(labels - self.met - {label, *others}, key=lambda x: (x in self.kept, self.turn[x], x))
            pairs = [*zip([label, *others], heirs, strict=False)][: self.machine.gate_wires]
            if len(pairs) > 1 and self.stored.isdisjoint(self.waiting[label]):
                numbers = {n: None for summed, _ in pairs for n in self.waiting[summed]}
                gate = [self.sides[n] for n in numbers if any(x in self.sides[n].labels for _, x in pairs)]
                most = min(max(len(labels), _MERGED_TABLE_BITS), 2 * len(pairs) + self.machine.gate_controls)
                if len(_union(gate)) <= most and not any(side.terms for side in gate):
                    return _Wide(pairs, sorted(numbers))
        return None

    def _begun(self, numbers: Sequence[int]) -> tuple[Draft, list[Side]]:
        """The pass after those of the sides that go alone, and the others, which go in tables."""
        draft, small = self.draft.copy(), []
        for side in map(self.sides.__getitem__, numbers):
            if side.stored:
                draft.merge(side.stored)
            elif side.terms:
                draft.phases(side)
            else:
                small.append(side)
        return draft, small

    def _step(self, label: int) -> _Step:
        """Absorbs all that waits for ``label``, and sums it."""
        wide = self._wide(label)
        if wide is None:
            return self._absorbed([*self.waiting[label]], label)
        draft, sides = self._begun(wide.numbers)
        summed, heirs = zip(*wide.pairs, strict=True)
        # A matrix for each value of further wires would be too much to read.
        labels = _union(side for side in sides if not side.labels.isdisjoint(heirs))
        for table in filter(None, _tables(side for side in sides if not side.labels <= labels)):
            draft.apply(table)
        draft.apply([side for side in sides if side.labels <= labels], *wide.pairs)
        return _Step(draft, wide.numbers, summed, self._freed(wide.numbers, summed))

    def _freed(self, numbers: Sequence[int], summed: Sequence[int]) -> list[int]:
        labels, taken = _union(self.sides[number] for number in numbers).difference(self.kept, summed), set(numbers)
        return sorted([x for x in labels if self.waiting[x].keys() <= taken])

    def _absorbed(self, numbers: Sequence[int], label: int | None) -> _Step:
        """Absorbs some sides, and sums ``label``."""
        draft, small = self._begun(numbers)
        heirs = _union(small) - draft.wire_of.keys() - {label} if label is not None else frozenset()
        new = min(heirs, key=lambda x: (x in self.kept, self.turn[x], x), default=None)
        gate = [side for side in small if new in side.labels]
        if len(gate) > 1 and len(_union(gate)) > _MERGED_TABLE_BITS:
            new, gate = None, []
        gate, *others = _tables((side for side in small if new not in side.labels), gate)
        for table in others:
            draft.apply(table)
        if gate or label is not None:
            draft.apply(gate, *([] if label is None else [(label, new)]))
        summed = () if label is None else (label,)
        return _Step(draft, numbers, summed, self._freed(numbers, summed))

    def _take(self, step: _Step, whole: bool = True) -> bool:
        draft, numbers, summed, freed = step
        freed = freed if whole else []
        for other in freed:
            draft.apply([], (other, None))
        if not (self._fits(draft) and self._pays(draft)):
            return False
        self.draft = draft
        self.summed.update(freed, summed)
        for number in numbers:
            self.met |= self.sides[number].labels
            for other in self.sides.pop(number).labels:
                del self.waiting[other][number]
        return True

    def _candidates(self) -> list[int]:
        """The labels that may be summed next, those that need no new local wire first."""
        draft = self.draft
        ready = {self.queue[0]: self._summed_with(self.queue[0])}
        for label in draft.wire_of.keys() - self.kept:
            coming = len(self.near[label] - self.met)
            if coming <= self.machine.gate_wires and self.stored.isdisjoint(self.waiting[label]):
                summed = self._summed_with(label) if coming > 1 else [label]
                if coming <= 1 or (coming == len(summed) and self._narrow(summed)):
                    ready[label] = summed
        warm = draft.warm if len(draft.warm.intersection(draft.needed)) < self.machine.run_bits else frozenset()

        def key(label: int) -> tuple[int, ...]:
            added = sum(draft.wire_of.get(x) not in draft.needed for x in ready[label])
            return added, warm.isdisjoint(ready[label]), self.turn[label], label

        return sorted(ready, key=key)

    def _summed_with(self, label: int) -> list[int]:
        wide = self._wide(label)
        return [summed for summed, _ in wide.pairs] if wide else [label]

    def _narrow(self, summed: Sequence[int]) -> bool:
        """Whether summing these labels together brings in no more than it takes out."""
        return len(set().union(*[self.near[x] for x in summed]) - self.met) <= len(summed)

    def _advance(self) -> None:
        if any(self._take(self._step(label)) for label in self._candidates()[:3]):
            return
        label = self.queue[0]
        numbers = [*self.waiting[label]]
        if self.draft.operations and self._fits_alone(label):
            self._cut()
        elif not (
            self._take(self._step(label), False) or (numbers and self._take(self._absorbed(numbers[:1], None), False))
        ):
            assert self.draft.operations, "a pass must hold at least one operation"
            self._cut()

    def _fits_alone(self, label: int) -> bool:
        """Whether a new pass would take the whole step, so that it need not be split."""
        draft, drafts, met = self.draft, len(self.drafts), self.met
        self._cut()
        trial, _, _, freed = self._step(label)
        for other in freed:
            trial.apply([], (other, None))
        self.draft, self.met = draft, met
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
            if not self._take(self._absorbed(small if number in small else [number], None)):
                self._cut()
        return [*self.drafts, self.draft]


@functools.lru_cache(maxsize=32)
def fuse(
    start: Side, sides: tuple[Side, ...], kept: frozenset[int], machine: Machine, early: frozenset[int] = frozenset()
) -> list[Draft]:
    """Passes that multiply ``start`` by ``sides``, and sum every label but ``kept``.

    No result lacks just one of the ``early`` labels. A state that does needs fine steps, since its noise is not white,
    and would take more bytes than the whole.
    """
    return _Stem(start, sides, kept, machine, early).run()
