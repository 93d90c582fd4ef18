"""The values of a job's tensors, gathered once for the host program."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...network.network import Labels
from ...network.padding import RUN_BITS, Padded, runs
from .gauge import Gauge

_SAFE_BITS = 200


def _not_finite(number: int) -> ValueError:
    return ValueError(f"Array {number} holds NaN or infinity.")


class Inputs:
    """``arrays`` have one axis for each label. Those that are ``uploaded`` in pieces are not copied."""

    def __init__(self, arrays: Sequence[np.ndarray], uploaded: Collection[int] = ()) -> None:
        self.arrays, self._uploaded = arrays, uploaded
        self._gauge: Gauge | None = None
        small = [*arrays, one := np.ones(1)]  # the last is the scalar one
        for number in uploaded:
            small[number] = one
        sizes = np.array([array.size for array in small])
        self.flat = np.concatenate(small, axis=None, dtype=np.complex128)
        self.offsets = np.cumsum(sizes) - sizes
        parts = self.flat.view(np.float64)
        magnitudes = np.maximum(np.abs(parts[::2]), np.abs(parts[1::2]))
        largest = np.maximum.reduceat(magnitudes, self.offsets)
        if not np.isfinite(largest).all():
            raise _not_finite(int(np.argmin(np.isfinite(largest))))
        self.exponents = np.frexp(largest)[1].astype(np.int64)
        self.exponents[np.abs(self.exponents) < _SAFE_BITS] = 0
        #: Of each array in ``flat``, the size of its least entry that is not zero.
        self.least = np.minimum.reduceat(np.where(magnitudes, magnitudes, np.inf), self.offsets)
        if self.exponents.any():
            np.ldexp(parts, -np.repeat(self.exponents, 2 * sizes), out=parts)
            self.least = np.ldexp(self.least, -self.exponents)
        for number in uploaded:
            self.exponents[number] = _exponent(arrays[number], number)

    def gauged(self, gauge: Gauge) -> "Inputs":
        """The arrays must be the inputs of the gauge's network, in their order."""
        other = copy.copy(self)
        other.flat, other._gauge = self.flat.copy(), gauge
        gauge.apply(other.flat, self.offsets, np.setdiff1d(np.arange(len(self.arrays)), [*self._uploaded]))
        return other

    def moved(self, change: np.ndarray) -> "Inputs":
        """With ``change`` added to the arrays, end to end. None may be uploaded, or have an exponent."""
        other = copy.copy(self)
        other.flat = self.flat + np.append(change, 0)
        return other

    def piece(self, number: int, labels: Labels, fixed: Mapping[int, int], out: np.ndarray) -> None:
        """Writes the part of an uploaded array where the ``fixed`` labels have their values, less its exponent."""
        part = self.arrays[number][(*(fixed.get(label, slice(None)) for label in labels), ...)]
        size = np.float64(2.0 ** -int(self.exponents[number]))
        scale = size if self._gauge is None else size * self._gauge.phase(number, fixed)
        if isinstance(part, Padded):
            for run, row in zip(runs(part), out.reshape(-1, min(part.size, 1 << RUN_BITS)), strict=True):
                np.multiply(run, scale, out=row, casting="same_kind")
        else:
            np.multiply(part, scale, out=out.reshape(part.shape), casting="same_kind")
        if self._gauge is not None:
            self._gauge.apply_rest(number, fixed, out)


def _exponent(array: Any, number: int) -> int:
    array = array.values if isinstance(array, Padded) else array
    # An axis of stride 0 only repeats values.
    distinct = array[(*(slice(None) if stride else 0 for stride in array.strides), ...)]
    largest = 0.0
    for run in runs(distinct):
        here = float(np.abs(run).max())
        if not math.isfinite(here):
            raise _not_finite(number)
        largest = max(largest, here)
    return max(-1000, math.frexp(largest)[1])
