"""Diagonals of many terms, on the CPU: the counterpart of ``cuda/diagonal.cuh``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from ..codec.format import BLOCK
from .cpu_chunk import multiply

#: The table for so small a part of the chunk fits in a worker's spare room, and in the nearest cache.
_PARTS = 4


@v.inlined
def _load(at: int) -> Any:
    return v.as_ints(v.load(at))


@v.inlined
def _store(at: int, angles: Any) -> None:
    v.store(at, v.as_floats(angles))


@v.inlined
def _odd(nibbles: Any) -> Any:
    """All ones in the lanes that have an odd number of bits."""
    return v.ints(0) - (v.ints(0x6996) >> nibbles & v.ints(1))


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
        at, signs = table + 64 * (mask >> 4 & rows - 1), _odd(v.ints(mask) & v.lane_numbers(0))
        signs = signs ^ v.ints(-(v.count_ones(mask & first) & 1))
        _store(at, _load(at) + (angle ^ signs) - signs)


@v.inlined
def _transform(table: int, rows: int) -> None:
    """Two bits at a time, after the lowest if their number is odd."""
    bits = v.trailing_zeros(rows)
    for at in range(table, table + 64 * rows * (bits & 1), 128):
        a, b = _load(at), _load(at + 64)
        _store(at, a + b)
        _store(at + 64, a - b)
    for bit in range(bits & 1, bits, 2):
        step = 64 << bit
        for group in range(rows // 4):
            at = table + 64 * (group + 3 * (group & (-1 << bit)))
            a, b, c, d = _load(at), _load(at + step), _load(at + 2 * step), _load(at + 3 * step)
            a, b, c, d = a + b, a - b, c + d, c - d
            _store(at, a + c)
            _store(at + step, b + d)
            _store(at + 2 * step, a - c)
            _store(at + 3 * step, b - d)


@v.inlined
def chunk_angles(table: int, rows: int, masks: int, terms: int, first: int) -> None:
    """Leaves the 32-bit angles of the elements from index ``first`` on in ``table``."""
    _fill(table, rows, masks, terms, first)
    _transform(table, rows)


@v.inlined
def many_phases(chunk: int, rows: int, number: int, masks: int, terms: int, spare: int) -> None:
    """``masks`` are over (chunk, row, lane), slowest first, and are followed by the angles."""
    size = rows // _PARTS
    for part in range(_PARTS):
        chunk_angles(spare, size, masks, terms, BLOCK * (rows * number + size * part))
        for row in range(size):
            real, imag = _phase_of(_load(spare + 64 * row))
            multiply(chunk + BLOCK_BYTES * (size * part + row), real, imag)
