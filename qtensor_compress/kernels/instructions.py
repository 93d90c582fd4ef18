"""What a compiler hands to the launcher, and the kinds and the layout of the CPU pass's instructions."""

import functools
from typing import NamedTuple

import numpy as np

from ..devices.base import Kernel

ONES, LOAD, MERGE, MULTIPLY, GATE, TRADE, STORE, COSTS, WIDE_GATE, DIAGONAL = range(10)
SHEARS = 16
LANES_AT, ROWS_AT, OUTER_AT, WORDS = 4, 8, 20, 52
MOST_LOADS = 4
COSTS_IN_ROW, SLOT_SHIFT = 16, 5  # see ``compiler/cost_tables.py``
HALF_TABLES = Kernel("half_tables", "half_tables")


class Routine(NamedTuple):
    """A pass, as far as its launch depends on it."""

    words: np.ndarray
    chunk_bits: int
    slots: int  # the sums that it measures
    wide: bool  # it has a gate on several wires
    copies: int  # how many times it holds each value of its result
    diagonal: bool = False  # it has one of many terms
    half_tables: range | None = None  # if it runs in half precision, the offsets of its tables

    def kernel(self, summed: bool, packed: bool, half: bool, reads_coded: bool, coded: bool) -> Kernel:
        """A GPU's, for a result of this kind."""
        end = "SUMS" if summed else "PACKED" if packed else "HALVES" if half else "DENSE"
        flags = (self.slots > 0, self.wide, self.diagonal, self.half_tables is not None)
        return _variant(end, *flags, 2 if coded else reads_coded)


@functools.cache
def _variant(end: str, *flags: int) -> Kernel:
    names = ("MEASURES", "WIDE", "DIAGONALS", "HALF", "CODED")
    return Kernel("pass", "pass", (("END", end), *zip(names, map(int, flags), strict=True)))
