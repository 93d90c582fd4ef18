"""Diagonals of many terms, on the CPU: the counterpart of ``cuda/diagonal.cuh``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from ..codec.format import BLOCK
from .cpu_chunk import multiply
from .cpu_parities import odd_lanes

#: The table for so small a part of the chunk fits in a worker's spare room, and in the nearest cache.
_PARTS = 4


@v.inlined
def _polynomial(q: Any, a: float, b: float, c: float, d: float, e: float) -> Any:
    return v.fma(v.fma(v.fma(v.fma(v.floats(a), q, v.floats(b)), q, v.floats(c)), q, v.floats(d)), q, v.floats(e))


@v.inlined
def _phase_of(angles: Any) -> tuple[Any, Any]:
    x = v.to_floats(angles + angles) * v.floats(2.0**-31)
    q, sign = x * x, angles + v.ints(1 << 30) & v.ints(1 << 31)
    cos = v.fma(_polynomial(q, -2.3606073e-5, 9.171655e-4, -0.020862188, 0.25366914, -1.2337005), q, v.floats(1))
    sin = x * _polynomial(q, 1.5036031e-4, -4.6710796e-3, 0.07968748, -0.645963, 1.5707963)
    return v.as_floats(v.as_ints(cos) ^ sign), v.as_floats(v.as_ints(sin) ^ sign)


@v.inlined
def _fill(table: int, rows: int, masks: int, terms: int, first: int) -> None:
    """For the elements from index ``first`` on. Each term signs the lanes for itself."""
    for row in range(rows):
        v.store(table + 64 * row, v.floats(0))
    for term in range(terms):
        mask, angle = v.peek64(masks + 8 * term), v.ints(v.peek32(masks + 8 * terms + 4 * term))
        at, odd = table + 64 * (mask // BLOCK & rows - 1), odd_lanes(mask) ^ -(v.count_ones(mask & first) & 1)
        v.store(at, v.as_floats(v.as_ints(v.load(at)) + v.where(odd, v.ints(0) - angle, angle)))


@v.inlined
def many_phases(chunk: int, rows: int, number: int, masks: int, terms: int, spare: int) -> None:
    """``masks`` are over (chunk, row, lane), slowest first, and are followed by the angles."""
    size = rows // _PARTS
    for part in range(_PARTS):
        _fill(spare, size, masks, terms, BLOCK * (rows * number + size * part))
        for bit in range(v.trailing_zeros(size)):
            for pair in range(size // 2):
                low = spare + 64 * (pair + (pair & (-1 << bit)))
                a, b = v.as_ints(v.load(low)), v.as_ints(v.load(low + (64 << bit)))
                v.store(low, v.as_floats(a + b))
                v.store(low + (64 << bit), v.as_floats(a - b))
        for row in range(size):
            real, imag = _phase_of(v.as_ints(v.load(spare + 64 * row)))
            multiply(chunk + BLOCK_BYTES * (size * part + row), real, imag)
