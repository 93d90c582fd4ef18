"""A large input whose sizes are not powers of two, read as if it had been padded with zeros, without that copy."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

RUN_BITS = 12


def bits_for(size: int) -> int:
    return max(size - 1, 0).bit_length()


@dataclasses.dataclass(frozen=True)
class Padded:
    """Like an array with one axis of size 2 for each bit that is not ``fixed``. NumPy makes it dense on demand."""

    values: np.ndarray
    #: For each bit of each axis, slowest first, its value or ``None``.
    fixed: tuple[int | None, ...]

    @property
    def ndim(self) -> int:
        return self.fixed.count(None)

    @property
    def size(self) -> int:
        return 1 << self.ndim

    def __getitem__(self, key: tuple[Any, ...]) -> "Padded":
        """``key`` has 0, 1 or a whole slice for the leading axes."""
        given = (int(entry) if isinstance(entry, int | np.integer) else None for entry in key)
        return Padded(self.values, tuple(next(given, None) if bit is None else bit for bit in self.fixed))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        bits, places = iter(self.fixed), []
        for size in self.values.shape:
            place = [0]
            for bit in itertools.islice(bits, bits_for(size)):
                place = [2 * high + low for high in place for low in ((0, 1) if bit is None else (bit,))]
            places.append(np.array(place))
        # Places ascend, so those that exist come first.
        inside = [place[place < size] for place, size in zip(places, self.values.shape, strict=True)]
        dense = np.zeros([len(place) for place in places], dtype or self.values.dtype)
        dense[tuple(slice(len(place)) for place in inside)] = self.values[np.ix_(*inside)]
        return dense.reshape((2,) * self.ndim)


def in_bits(values: np.ndarray) -> Any:
    """One axis for each bit of each index: a view where no padding is needed."""
    padded = Padded(values, (None,) * sum(map(bits_for, values.shape)))
    if padded.size == values.size:
        return values.reshape((2,) * padded.ndim)
    return padded if padded.ndim > RUN_BITS else np.asarray(padded)


def runs(array: Any) -> Iterator[np.ndarray]:
    """The values of an array or a ``Padded``, in order, as short contiguous runs of complex128."""
    if isinstance(array, Padded):
        for key in itertools.product((0, 1), repeat=max(0, array.ndim - RUN_BITS)):
            yield np.asarray(array[key], complex).reshape(-1)
    else:
        flags: Any = ["external_loop", "buffered", "zerosize_ok"]
        for run in np.nditer(array, flags, op_dtypes=[complex], order="C", casting="same_kind", buffersize=1 << 14):
            yield np.ascontiguousarray(run)
