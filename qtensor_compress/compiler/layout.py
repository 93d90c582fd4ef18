"""Chooses where each label lies in the tensors between the passes of a stem.

A result's fastest labels must be local to the pass that writes it and to the pass that reads it. Its slowest, which
number its segments, should be local to neither: a pass that changes k of them holds 2^k segments twice over. So
segments go to the labels that are needed last, and change a few at a time.
"""

import bisect
import collections
import itertools
from collections.abc import Callable, Iterator, Sequence

from ..codec.format import TILE_BITS
from ..network.network import Labels
from .fusion import Draft
from .machine import Machine
from .steps import Load, Pass, Stored

#: A pass may hold 2^-4 of its input twice.
_OVERLAP_BITS = 4


class Layout:
    def __init__(self, drafts: Sequence[Draft], machine: Machine, segment_bits: int, symmetric: bool) -> None:
        self.drafts, self.machine, self.segment_bits, self.symmetric = drafts, machine, segment_bits, symmetric
        self.uses: dict[int, list[int]] = collections.defaultdict(list)
        for number, draft in enumerate(drafts):
            for wire in draft.needed:
                self.uses[wire].append(number)

    def passes(self, source: Stored | None, store: Callable[[Labels, int | None, bool], Stored]) -> Iterator[Pass]:
        """``store(labels, pin, last)`` makes the record of a result."""
        for number in range(len(self.drafts)):
            step = self._pass(number, source, store)
            source = step.result
            yield step

    def _next_use(self, label: int, number: int) -> tuple[int, int]:
        uses = self.uses[label]
        later = bisect.bisect_right(uses, number)
        return uses[later] if later < len(uses) else len(self.drafts), label

    def _pass(self, number: int, source: Stored | None, store: Callable[[Labels, int | None, bool], Stored]) -> Pass:
        draft, machine = self.drafts[number], self.machine
        labels = source.labels if source else ()
        segmented = labels[source.segment_bits :] if source else ()
        old_pin = [source.pin] if source and source.pin is not None else []
        local = [*dict.fromkeys([*labels[: machine.run_bits], *draft.needed])]
        outer = [
            wire for wire in (*labels[:TILE_BITS], *draft.fresh, *labels[TILE_BITS:], *old_pin) if wire not in local
        ]
        pin = None
        if self.symmetric and draft.bits > machine.chunk_bits:
            # A new pin among the segment labels lets each segment be read by one wave and not by two far apart.
            choices = [x for x in old_pin if x in outer] or [x for x in segmented if x in outer] or outer
            pin = max(choices, key=lambda label: self._next_use(label, number))
            outer.remove(pin)
        spare = machine.chunk_bits - len(local)
        local, outer = local + outer[:spare], outer[spare:]
        local += range(-1, len(local) - TILE_BITS - 1, -1)

        label_of = {wire: label for label, wire in draft.wire_of.items()}
        inner = self._inner(number, [label_of[wire] for wire in local if wire in label_of])
        outer = self._outer(number, outer, len(inner) + len(outer) - self.segment_bits, segmented)
        result = store((*inner, *outer), pin, number == len(self.drafts) - 1)
        operations = [Load(source, {x: c for x, c in source.columns().items() if x != pin})] if source else []
        columns = {draft.wire_of[label]: 1 << place for place, label in enumerate(result.labels)}
        return Pass(tuple(local), tuple(outer), (*operations, *draft.operations), result, columns)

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
        most_changes = max(1, len(segmented) - _OVERLAP_BITS)
        kept = staying[: max(0, len(segmented) - most_changes)]
        top = [*dict.fromkeys(kept + latest)][:count]
        return sorted(outer, key=lambda label: (label in top, label in top and label in segmented))
