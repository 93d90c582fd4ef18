"""The table of a ``Measure``, and the sums that a pass adds to.

An entry is a phase's mask over the kernel's own index, in 64 bits, then its weight, then a word with its slot. A GPU
takes a *row* of entries at once, and neighbours in a row may share a slot. So the low bits of that word say how many
entries after this one do, and the next bit marks the first, which adds for them all.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.instructions import COSTS_IN_ROW, SLOT_SHIFT
from ..network.network import CONSTANT
from .steps import Measure


class Slot(NamedTuple):
    """What one sum is of."""

    group: int
    flips: bool = False
    #: A GPU adds the flips of one stage all at once, so those of one group need a slot each.
    copy: int = 0


#: The first slot of every pass.
NORM = Slot(CONSTANT)


class CostTables:
    """Those of one batch."""

    def __init__(self) -> None:
        #: For each entry: where it lies, in complex numbers, its mask, its word, and its input.
        self._entries: list[tuple[int, int, int, int]] = []
        self._slots = {NORM: 0}

    def slot(self, slot: Slot) -> int:
        """Its number in the pass that is being written."""
        return self._slots.setdefault(slot, len(self._slots))

    def end_pass(self) -> tuple[Slot, ...]:
        slots, self._slots = tuple(self._slots), {NORM: 0}
        return slots

    def add(self, measure: Measure, offset: int, wires: Sequence[int]) -> None:
        """For a kernel that numbers values by ``wires``, fastest first. A symmetric tensor's pin has no bit."""
        column = {wire: 1 << place for place, wire in enumerate(wires)}
        costs = enumerate(sorted(measure.costs, key=lambda cost: cost.group))
        for (_, group), run in itertools.groupby(costs, lambda pair: (pair[0] // COSTS_IN_ROW, pair[1].group)):
            members, slot = [*run], self.slot(Slot(group))
            for before, (place, cost) in enumerate(members):
                mask = sum(column.get(wire, 0) for wire in cost.wires.values())
                word = (slot << SLOT_SHIFT) + COSTS_IN_ROW * (not before) + len(members) - 1 - before
                self._entries.append((offset + 2 * place, mask, word, cost.node))

    @functools.cached_property
    def _columns(self) -> np.ndarray:
        return np.array(self._entries, np.int64).reshape(-1, 4).T

    def fill(self, tables: np.ndarray, weights: np.ndarray) -> None:
        """``tables`` are the batch's, in float32, and zero here. There is a weight for each input."""
        places, masks, words, nodes = self._columns
        tables.view(np.int64)[places], tables[2 * places + 2] = masks, weights[nodes]
        tables.view(np.int32)[2 * places + 3] = words
