"""Starts the histogram kernels of either device, and reads the totals that they leave.

Squares are rounded to integers before they are added, so a result does not depend on the order of the work.
"""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..codec.format import BLOCK_BITS, TILE_BITS
from ..codec.views import View
from ..devices.base import Device, Kernel
from . import cpu_histogram
from .bins import TOTAL, Bins, bin_of
from .launcher import summing_rows

_THREADS, _GPU_CHUNK, _CPU_CHUNK = 512, 1 << 13, 1 << 14
#: The transform's table. With as much again for the bins, a multiprocessor has room for two thread blocks.
_TABLE_BYTES = 4 * 36 * _GPU_CHUNK // 32
_MOST_LAUNCHED = 1 << 31  # elements, which a thread block counts in 32 bits
_BINS = struct.Struct("i8If")


class Terms(NamedTuple):
    """The cost of an index is the sum of the weights, each negated if its mask has an odd number of the index's bits.

    Their magnitudes add up to less than 2^31. Costs whose levels differ by ``slack`` or less may be equal in truth.
    An index counts only if it has so many ones under each mask of ``sector``. In the scratch, each of those is a term.
    """

    masks: np.ndarray
    weights: np.ndarray
    slack: int
    sector: Sequence[tuple[int, int]] = ()


class Histogram(NamedTuple):
    """For each bin that is not empty, in ascending order: its least and greatest cost, its elements and their mass."""

    lows: np.ndarray
    highs: np.ndarray
    counts: np.ndarray
    masses: np.ndarray


def _aligned(nbytes: int) -> int:
    return -(-nbytes // 512) * 512


def _layout(kind: str, workers: int, bits: int, bins: int) -> tuple[int, int, int]:
    """The number of rooms, the size of each, and where its totals start. A GPU has one, with nothing else in it."""
    offset = cpu_histogram.totals_offset(min(1 << bits, _CPU_CHUNK)) if kind == "cpu" else 0
    rooms = min(workers, max(1, (1 << bits) // _CPU_CHUNK)) if kind == "cpu" else 1
    return rooms, _aligned(offset + TOTAL.itemsize * bins), offset


def most_bins(weights: np.ndarray, wanted: int) -> int:
    return max(3, min(wanted, int(np.abs(weights).sum()) + 1))


def scratch_bytes(kind: str, workers: int, bits: int, terms: int, bins: int) -> int:
    rooms, pitch, _ = _layout(kind, workers, bits, bins)
    return _aligned(12 * terms) + rooms * pitch


def _by_lanes(masks: np.ndarray) -> np.ndarray:
    """In a dense tile a warp's lanes take the lowest bits of the index, which the transform gives to the registers."""
    lane_bits, inside = TILE_BITS - BLOCK_BITS, masks % (1 << TILE_BITS)
    return masks - inside + (inside >> lane_bits) + (inside % (1 << lane_bits) << BLOCK_BITS)


def _join(totals: np.ndarray, more: np.ndarray) -> None:
    for name in TOTAL.names or ():
        totals[name] = (np.add if name in ("mass", "count") else np.maximum)(totals[name], more[name])


class Binner:
    """Bins the 2^bits elements of a view. The caller lends ``scratch_bytes`` at ``scratch``.

    If the costs may have more levels than there are ``bins``, it first finds their range, and waits for the device.
    """

    def __init__(self, device: Device, scratch: int, view: View, bits: int, terms: Terms, bins: int) -> None:
        self._device, self._view, self._size = device, view, 1 << bits
        self._sector, self._masks, self._terms = scratch, scratch + 8 * len(terms.sector), len(terms.masks)
        self._rooms_at = scratch + _aligned(12 * (self._terms + len(terms.sector)))
        self._rooms, self._pitch, self._offset = _layout(device.kind, device.workers, bits, bins)
        groups = np.array([mask | ones << cpu_histogram.ONES_SHIFT for mask, ones in terms.sector], np.int64)
        masks = np.concatenate([groups, terms.masks])
        masks = _by_lanes(masks) if device.kind == "gpu" and not view.packed else masks
        device.write(scratch, np.concatenate([masks.view(np.int32), terms.weights.astype(np.int32)]))
        reach = int(np.abs(terms.weights).sum())
        least, greatest = (-reach, reach) if reach < bins and not terms.slack else self._extremes()
        self._bins = Bins.between(least, greatest, terms.slack, bins)
        self._clear()

    def _clear(self) -> None:
        self._device.zero(self._rooms_at, self._rooms * self._pitch)

    def _spread(self, function: Callable[..., None], first: int, count: int, *arguments: object) -> None:
        size = min(self._size, _CPU_CHUNK)
        sweep = cpu_histogram.Sweep(first, size, self._sector, self._masks, self._terms, self._rooms_at, self._pitch)
        self._device.spread(function, count // size, sweep, *arguments)

    def _launch(self, name: str, first: int, count: int, shared_bytes: int, *arguments: bytes) -> None:
        device = self._device
        for start in range(first, first + count, _MOST_LAUNCHED):
            own = min(_MOST_LAUNCHED, first + count - start)
            blocks = min(-(-own // _GPU_CHUNK), summing_rows("gpu", device.workers))
            fixed = (start, own, self._sector, self._masks, self._terms, *arguments, self._rooms_at)
            kernel = Kernel("histogram", name, (("CODED", int(self._view.coded)),))
            device.launch(kernel, blocks, _THREADS, _TABLE_BYTES + shared_bytes, *fixed)

    def _totals(self, count: int) -> np.ndarray:
        """Of the first bins, over all rooms."""
        totals, own = np.zeros((2, count), TOTAL)
        for room in range(self._rooms):
            _join(totals, self._device.read(self._rooms_at + room * self._pitch + self._offset, own))
        return totals

    def _extremes(self) -> tuple[int, int]:
        self._clear()
        if self._device.kind == "cpu":
            self._spread(cpu_histogram.extremes, 0, self._size)
        else:
            self._launch("cost_extremes", 0, self._size, 0)
        (total,) = self._totals(1)
        return int(~total["inverted_lowest"]) - 2**31, int(total["highest"]) - 2**31

    def add(self, first: int, count: int, scale: float, double: bool = False) -> None:
        """Of whole segments, or the whole view. Squares count times ``scale``, and must add up to less than 2^63.

        On the CPU, a ``double`` view is of one buffer in complex128.
        """
        bins = self._bins
        if self._device.kind == "cpu":
            return self._spread(cpu_histogram.histogram, first, count, self._view, double, bins, scale)
        slot_bytes = 20 if bins.merged else 12
        slots = min(_TABLE_BYTES, self._device.shared_bytes - _TABLE_BYTES) // slot_bytes
        near = min(slots, bins.last + 1)
        copy_bits = min(32, slots // near).bit_length() - 1
        # The mean cost is 0.
        first_near = min(max(0, bin_of(bins, -bins.least // 2) - near // 2), bins.last + 1 - near)
        packed = _BINS.pack(*bins, first_near, near, copy_bits, scale)
        name = "merged_histogram" if bins.merged else "exact_histogram"
        self._launch(name, first, count, slot_bytes * near << copy_bits, bytes(self._view), packed)

    def result(self, gather: Callable[[np.ndarray], list[np.ndarray]] | None = None) -> Histogram:
        """Waits for the device. Where ranks have binned a share each, ``gather`` gives the totals of all."""
        totals = self._totals(self._bins.last + 1)
        totals, *others = gather(totals) if gather else [totals]
        for other in others:
            _join(totals, other)
        totals = totals[used := np.flatnonzero(totals["count"])]
        levels = (~totals["inverted_lowest"], totals["highest"]) if self._bins.merged else (used, used)
        lows, highs = (self._bins.least + 2 * own.astype(np.int64) for own in levels)
        return Histogram(lows, highs, totals["count"].astype(np.int64), totals["mass"].astype(np.int64))
