"""Chooses where each label lies in the tensors between the passes of a stem.

A result's fastest labels must be local to the pass that writes it and to the pass that reads it. Its slowest, which
number its segments, should be local to neither: a pass that changes k of them holds 2^k segments twice over. So
segments go to the labels that are needed last, and change a few at a time.
"""

import bisect
import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

from ..codec.format import TILE_BITS
from ..network.network import Labels
from .fusion import Draft
from .machine import Machine
from .pins import pins_of, pivots
from .sharding import segment_bits_of
from .steps import Load, Pass, Stored

#: A pass may hold 2^-4 of a rank's input twice, or half of that where so many labels number its segments.
_OVERLAP_BITS, _MANY_SEGMENT_LABELS = 4, 10


class Layout:
    def __init__(
        self,
        drafts: Sequence[Draft],
        machine: Machine,
        segment_bits: int,
        symmetries: Sequence[frozenset[int]] = (),
        summed: bool = False,
        ranks: int = 1,
    ) -> None:
        """The last pass of a stem that is ``summed`` stores nothing. ``ranks`` will each hold a share of a tensor."""
        self.drafts, self.machine, self.segment_bits = drafts, machine, segment_bits
        self.symmetries, self.summed, self.ranks = symmetries, summed, ranks
        self.uses: dict[int, list[int]] = collections.defaultdict(list)
        for number, draft in enumerate(drafts):
            for wire in draft.needed:
                self.uses[wire].append(number)

    def passes(self, source: Stored | None, store: Callable[[Labels, bool], Stored]) -> Iterator[Pass]:
        """``store(labels, last)`` makes the record of a result."""
        for number in range(len(self.drafts)):
            step = self._pass(number, source, store)
            source = step.result
            yield step

    def _next_use(self, label: int, number: int) -> tuple[int, int]:
        uses = self.uses[label]
        later = bisect.bisect_right(uses, number)
        return uses[later] if later < len(uses) else len(self.drafts), label

    def _pass(self, number: int, source: Stored | None, store: Callable[[Labels, bool], Stored]) -> Pass:
        draft, machine = self.drafts[number], self.machine
        labels = source.labels if source else ()
        segmented = labels[source.segment_bits :] if source else ()
        old_pins = [pin.label for pin in source.pins] if source else []
        local = [*dict.fromkeys([*labels[: machine.run_bits], *draft.needed])]
        outer = [
            wire for wire in (*labels[:TILE_BITS], *draft.fresh, *labels[TILE_BITS:], *old_pins) if wire not in local
        ]
        strings = self._strings(number, outer, old_pins, segmented)
        wanted = [*strings][: max(0, draft.bits - machine.chunk_bits)]
        pinned = [label for label in wanted if label in outer]
        outer = [wire for wire in outer if wire not in pinned]
        spare = machine.chunk_bits - len(local)
        local, outer = local + outer[:spare], outer[spare:]
        local += range(-1, len(local) - TILE_BITS - 1, -1)

        label_of = {wire: label for label, wire in draft.wire_of.items()}
        inner = [label_of[wire] for wire in local if wire in label_of]
        dropped = self._dropped(number, inner, wanted[len(pinned) :])
        inner = self._inner(number, [label for label in inner if label not in dropped])
        bits = len(inner) + len(outer)
        outer = self._outer(number, outer, bits - segment_bits_of(bits, self.segment_bits, self.ranks), segmented)
        result = store((*inner, *outer), number == len(self.drafts) - 1)
        if strings:
            pins = pins_of({label: strings[label] for label in pinned + dropped}, result.labels)
            result = dataclasses.replace(result, pins=pins, unpinned=len(strings) - len(pins))
        operations = [Load(source, {x: c for x, c in source.columns().items() if x not in pinned})] if source else []
        columns = {draft.wire_of[label]: 1 << place for place, label in enumerate(result.labels)}
        return Pass(tuple(local), tuple(outer), (*operations, *draft.operations), result, columns)

    def _strings(self, number: int, outer: list[int], old: list[int], segmented: Labels) -> dict[int, frozenset[int]]:
        """The result's symmetries, each with the label to pin, the best first. Only outer wires spare the pass work.

        A new pin among the segment labels lets each segment be read by one wave and not by two far apart.
        """
        if not self.symmetries:
            return {}
        ranks = {label: (True, label in old, label in segmented) for label in outer}
        labels = sorted(self.drafts[number].wire_of, key=lambda x: (ranks.get(x, ()), self._next_use(x, number)))
        return pivots(self.symmetries, tuple(reversed(labels)))

    def _dropped(self, number: int, inner: list[int], wanted: list[int]) -> list[int]:
        """The pins of strings that lie within the chunk. The pass makes both halves, and its store drops one."""
        last = number + 1 == len(self.drafts)
        if not wanted or (last and self.summed):
            return []
        needed, dropped = () if last else self.drafts[number + 1].needed, list[int]()
        # The next pass counts on so many of the wires that it needs to be among the fastest.
        forced = len(needed) + self.machine.run_bits - self.machine.chunk_bits
        for pin in wanted:
            left = [label for label in inner if label != pin and label not in dropped]
            if len(left) >= TILE_BITS and sum(label in needed for label in left) >= forced:
                dropped.append(pin)
        return dropped

    def _inner(self, number: int, labels: list[int]) -> list[int]:
        """Orders the labels of a chunk. A GPU has those that it summed last in registers, where a block must be."""
        draft, machine = self.drafts[number], self.machine
        age = {wire: place for place, wire in enumerate(reversed(draft.needed))}
        if machine.kind == "gpu":
            labels = sorted(labels, key=lambda label: age.get(draft.wire_of[label], len(age)))
        if number + 1 == len(self.drafts):
            return labels
        needed = self.drafts[number + 1].needed
        shared = [label for label in labels if label in needed]
        forced = shared[: max(0, len(needed) + min(machine.run_bits, len(labels)) - machine.chunk_bits)]
        run = set(itertools.islice(dict.fromkeys(forced + labels), machine.run_bits))
        return sorted(labels, key=lambda label: (label not in run, label not in run and label not in needed))

    def _outer(self, number: int, outer: list[int], count: int, segmented: Labels) -> list[int]:
        """Moves ``count`` labels to the top. Waves that share input segments come out next to each other."""
        if count <= 0:
            return outer
        latest = sorted(outer, key=lambda label: self._next_use(label, number), reverse=True)
        staying = [label for label in latest if label in segmented]
        own = len(segmented) - (self.ranks.bit_length() - 1)
        most_changes = max(1, own - _OVERLAP_BITS - (own >= _MANY_SEGMENT_LABELS))
        kept = staying[: max(0, len(segmented) - most_changes)]
        top = [*dict.fromkeys(kept + latest)][:count]
        return sorted(outer, key=lambda label: (label in top, label in top and label in segmented))
