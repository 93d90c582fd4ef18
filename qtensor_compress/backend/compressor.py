"""Our codec, in the shape that ``CompressionBackend`` of QTensor's compression branch expects."""

import dataclasses
import math
import numbers
from typing import Any

import numpy as np

_MOST_EXPONENT = 1020  # of a power of two whose inverse is a float too


@dataclasses.dataclass(frozen=True)
class _Chunk:
    packed: Any
    dtype: np.dtype
    #: The values are those in ``packed`` times 2^exponent.
    exponent: int

    @property
    def nbytes(self) -> int:
        return int(self.packed.nbytes)


@dataclasses.dataclass(frozen=True)
class Compressor:
    """Takes the place of ``CUSZXCompressor(r2r_error, r2r_threshold)``, for complex NumPy and CuPy arrays.

    Every real and imaginary part comes back within ``r2r_error`` of the chunk's value range; complex128 is first
    scaled into the range of complex64, and rounded to it. ``r2r_threshold`` has no effect: parts within the bound of
    zero become zero anyway, and zeroing larger ones would break the bound.
    """

    r2r_error: float = 1e-3
    r2r_threshold: float = 1e-3

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf):
                raise ValueError(f"{name} must be a finite number and not negative, but is {value!r}.")

    def compress(self, data: Any) -> _Chunk:
        """``data`` is left as it is, and may be overwritten afterwards."""
        from ..storage.packed import compress

        if not isinstance(getattr(data, "dtype", None), np.dtype) or data.dtype.kind != "c":
            kind = getattr(data, "dtype", type(data).__name__)
            raise TypeError(f"Compressor takes complex NumPy or CuPy arrays, not {kind}.")
        exponent = 0
        if data.dtype != np.complex64 and data.size:
            exponent = min(max(math.frexp(float(abs(data).max()))[1], -_MOST_EXPONENT), _MOST_EXPONENT)
        narrow = (data * 2.0**-exponent if exponent else data).astype(np.complex64, copy=False)
        return _Chunk(compress(narrow, rel_error=self.r2r_error), data.dtype, exponent)

    def decompress(self, chunk: _Chunk) -> Any:
        """A new array of the kind, shape and dtype that went in."""
        from ..storage.packed import decompress

        data = decompress(chunk.packed).astype(chunk.dtype, copy=False)
        if chunk.exponent:
            data *= 2.0**chunk.exponent
        return data

    def compress_size(self, chunk: _Chunk) -> int:
        return chunk.nbytes

    def free_compressed(self, chunk: _Chunk | None) -> None:
        """Nothing to do: a chunk's memory goes with its last reference."""

    def free_decompressed(self) -> None:
        """Nothing to do: decompressed arrays own their memory."""
