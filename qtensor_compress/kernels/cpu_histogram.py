"""Sums of |value|^2 and counts by cost, on the CPU: the counterpart of ``cuda/histogram.cu``.

A worker's room holds one row of squares, the costs of a chunk, and then its own totals.
"""

from typing import NamedTuple

import numpy as np

from ..codec import blocks
from ..codec import simd as v
from ..codec.format import BLOCK
from ..codec.views import View
from . import bins as binning
from .bins import TOTAL, Bins
from .cpu_diagonal import chunk_angles

_TOTAL_BYTES, _SQUARES_BYTES, _ALL = TOTAL.itemsize, 4 * BLOCK, 0xFFFFFFFF
#: A word of the sector is a mask, with its number of ones from this bit up. The words end where the masks begin.
ONES_SHIFT = 56
_bin_of = v.inlined(binning.bin_of)


class Sweep(NamedTuple):
    """Over chunks of ``size`` elements from index ``first``. Each worker's room is ``pitch`` bytes after the last's."""

    first: int
    size: int
    sector: int
    masks: int
    terms: int
    rooms: int
    pitch: int


@v.inlined
def _costs(sweep: Sweep, room: int, chunk: int) -> int:
    """Returns their address."""
    rows = max(1, sweep.size // BLOCK)
    chunk_angles(room + _SQUARES_BYTES, rows, sweep.masks, sweep.terms, sweep.first + chunk * sweep.size)
    return room + _SQUARES_BYTES


@v.inlined
def _counted(sweep: Sweep, index: int) -> int:
    """A bit for each of a block's elements, which is set if it lies in the sector."""
    lanes = (1 << BLOCK) - 1
    for at in range(sweep.sector, sweep.masks, 8):
        word = v.peek64(at)
        for lane in range(BLOCK):
            lanes &= ~((v.count_ones((index + lane) & word) != word >> ONES_SHIFT) << lane)
    return lanes


def totals_offset(size: int) -> int:
    """In a worker's room."""
    return _SQUARES_BYTES + 4 * max(BLOCK, size)


_totals_offset = v.inlined(totals_offset)


@v.inlined
def _widen(total: int, highest: int, inverted_lowest: int) -> None:
    v.poke32(total + 16, max(v.peek32(total + 16), highest))
    v.poke32(total + 20, max(v.peek32(total + 20), inverted_lowest))


@v.kernel
def extremes(worker: int, start: int, stop: int, sweep: Sweep) -> None:
    """Of the cost plus 2^31, into the first total."""
    room = sweep.rooms + worker * sweep.pitch
    highest = inverted_lowest = v.ints(1 << 31)
    for chunk in range(start, stop):
        table = _costs(sweep, room, chunk)
        for offset in range(0, sweep.size, BLOCK):
            costs = v.as_ints(v.load(table + 4 * offset))
            lanes = _counted(sweep, sweep.first + chunk * sweep.size + offset)
            highest = v.where(lanes, v.larger(highest, costs), highest)
            inverted_lowest = v.where(lanes, v.larger(inverted_lowest, costs ^ v.ints(-1)), inverted_lowest)
    _widen(room + _totals_offset(sweep.size), v.largest(highest) + (1 << 31), v.largest(inverted_lowest) + (1 << 31))


@v.inlined
def _square(view: View, double: bool, values: int, lane: int) -> float:
    if view.packed:
        return float(v.peek_float(values + 4 * lane))
    if double:
        return v.peek_double(values + 16 * lane) ** 2 + v.peek_double(values + 16 * lane + 8) ** 2
    return (v.peek_float(values + 8 * lane) * view.scale) ** 2 + (v.peek_float(values + 8 * lane + 4) * view.scale) ** 2


@v.kernel
def histogram(
    worker: int, start: int, stop: int, sweep: Sweep, view: View, double: bool, bins: Bins, scale: float
) -> None:
    """With ``double``, the view is of one buffer in complex128."""
    room = sweep.rooms + worker * sweep.pitch
    totals = room + _totals_offset(sweep.size)
    for chunk in range(start, stop):
        table = _costs(sweep, room, chunk)
        for offset in range(0, sweep.size, BLOCK):
            index, values = sweep.first + chunk * sweep.size + offset, room
            if view.packed:
                payload, code = blocks.locate_block(view, index)
                real, imag = blocks.read_block(view, index, payload, code)
                v.store(values, v.fma(real, real, imag * imag))
            else:
                values = blocks.word_at(view, 0, (4 if double else 2) * index)
            lanes = _counted(sweep, index)
            for lane in range(min(BLOCK, sweep.size)):
                if not lanes >> lane & 1:
                    continue
                level = (v.peek32(table + 4 * (offset + lane)) - bins.least & _ALL) >> 1
                total = totals + _TOTAL_BYTES * (_bin_of(bins, level) if bins.merged else level)
                v.poke64(total, v.peek64(total) + np.int64(np.rint(_square(view, double, values, lane) * scale)))
                v.poke64(total + 8, v.peek64(total + 8) + 1)
                if bins.merged:
                    _widen(total, level, level ^ _ALL)
