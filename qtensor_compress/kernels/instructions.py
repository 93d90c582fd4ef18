"""What a compiler hands to the launcher, and the kinds and the layout of the CPU pass's instructions."""

from typing import NamedTuple

import numpy as np

ONES, LOAD, MERGE, MULTIPLY, GATE, TRADE, STORE, UNDO_PHASES, UNDO_GATE, WIDE_GATE, DIAGONAL = range(11)
SHEARS = 16
LANES_AT, ROWS_AT, OUTER_AT, WORDS = 4, 8, 20, 52
MOST_LOADS = 4


class Routine(NamedTuple):
    """A pass, as far as its launch depends on it."""

    words: np.ndarray
    chunk_bits: int
    slots: int  # the pairs of sums that it measures
    wide: bool  # it has a gate on several wires
    copies: int  # how many times it holds each value of its result
    diagonal: bool = False  # it has one of many terms
    half_tables: range | None = None  # if it runs in half precision, the offsets of its tables
