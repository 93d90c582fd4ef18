"""Constants of the compressed format, and the steps that keep a bound. ``docs/format.md`` describes the bytes."""

import math
from typing import NamedTuple

import numpy as np

BLOCK_BITS = 4
TILE_BITS = 9
BLOCK = 1 << BLOCK_BITS
TILE = 1 << TILE_BITS
ROW_WORDS = 8
TILE_WORDS = 2 * TILE
NARROW_BITS = 16
#: In word 1 of a row, of a tile that is entropy-coded.
CODED_TILE = 1 << 31

# Room under the bound for float32's own rounding of a narrow block, which is at most 3 / 512 of a step.
_MARGIN = 1 - 2**-6
# Between these, every step, its inverse and its multiples are normal float32 numbers.
SMALLEST_STEP, LARGEST_STEP = 2.0**-124, 2.0**100
# So that a step times a 9-bit number is exact in float32.
_STEP_BITS = 15


def tile_count(size: int) -> int:
    return -(-size // TILE)


def worst_case_words(size: int) -> int:
    """Rows and payload of ``size`` elements when every block is raw."""
    return tile_count(size) * (ROW_WORDS + TILE_WORDS)


class Quantiser(NamedTuple):
    """Parts are rounded to multiples of ``step``; 0 keeps them exactly. ``seed`` is ``None`` to round to nearest."""

    step: float
    seed: int | None = None
    #: Whether readers subtract the dither of a random rounding. The error is then independent of the values.
    even: bool = False
    #: Whether tiles are entropy-coded where they can be.
    coded: bool = False

    @classmethod
    def near(cls, step: float, seed: int | None = None) -> "Quantiser":
        """With the largest step up to ``step`` that the format can hold."""
        if not step >= SMALLEST_STEP:
            return cls(0.0, seed)
        mantissa, exponent = math.frexp(min(step, LARGEST_STEP))
        return cls(math.ldexp(math.floor(mantissa * 2**_STEP_BITS), exponent - _STEP_BITS), seed)

    @classmethod
    def for_bound(cls, abs_error: float, seed: int | None = None) -> "Quantiser":
        return cls.near(abs_error * _MARGIN * (2 if seed is None else 1), seed)

    @property
    def fine(self) -> float:
        """The step of wide blocks: a power of two, so that their arithmetic is exact."""
        return math.ldexp(0.5, math.frexp(0.9 * self.step)[1]) if self.step else 0.0


def row_word_counts(rows: np.ndarray) -> np.ndarray:
    """Payload words of each tile, from rows of shape (tiles, ROW_WORDS)."""
    counts, coded = np.bitwise_count(rows[:, 2:7]).astype(np.int64) @ (1 << np.arange(5)), is_coded(rows)
    counts += 32 * np.bitwise_count(np.where(coded, rows[:, 7], rows[:, 7] & ~rows[:, 3])).astype(np.int64)
    return np.where(is_uniform(rows), 0, np.where(coded, (counts + 7) // 8, counts))


def is_uniform(rows: np.ndarray) -> np.ndarray:
    """Tiles of one repeated value, which their row holds in place of an offset."""
    return (rows[:, 5] & rows[:, 6] & rows[:, 7]) != 0


def is_coded(rows: np.ndarray) -> np.ndarray:
    return (rows[:, 1] >= CODED_TILE) & ~is_uniform(rows)
