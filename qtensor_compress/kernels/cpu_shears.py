"""Phases, and then shears on three row bits, in one sweep of the chunk: the counterpart of ``cuda/shears.cuh``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from .cpu_chunk import row_step, trade_vectors
from .instructions import LANES_AT


@v.inlined
def _shears_of(op: int, tables: int, which: int) -> tuple[Any, Any, int, int]:
    """Its two factors, the distance between its rows, and the same if they are to be swapped."""
    offset, distance = v.peek64(op + 8 * (LANES_AT + which)), BLOCK_BYTES << (v.peek64(op + 16) >> 8 * which & 15)
    if offset < 0:
        return v.half_floats(0), v.half_floats(0), distance, 0
    at = tables + 8 * offset
    return (
        v.half_floats(v.peek_float(at)),
        v.half_floats(v.peek_float(at + 4)),
        distance,
        distance * (v.peek32(at + 8) != 0),
    )


@v.inlined
def _trade(at: int, bits: int, x: int, y: int, z: int) -> None:
    while bits:
        lane = (bits >> 4 & 15) - 1
        for n in range(8 if lane >= 0 else 0):
            low = at + 64 * (n & 1) + y * (n >> 1 & 1) + z * (n >> 2)
            trade_vectors(low, low + x, lane)
        bits, x, y, z = bits >> 8, y, z, x


@v.inlined
def _row(at: int, entry: int, phases: int) -> tuple[Any, Any]:
    a, b = v.load_half(at), v.load_half(at + 64)
    if not phases:
        return a, b
    real, imag = v.load_half(entry), v.load_half(entry + 64)
    return v.half_fnma(b, imag, a * real), v.half_fma(a, imag, b * real)


@v.inlined
def _shear(low: Any, high: Any, own: Any, imaginary: int) -> tuple[Any, Any]:
    """Of the real part of one row and the imaginary part of the other, or the reverse if the low one is that."""
    if imaginary:
        low = v.half_fma(own[0], high, low)
        return low, v.half_fnma(own[1], low, high)
    low = v.half_fnma(own[0], high, low)
    return low, v.half_fma(own[1], low, high)


@v.inlined
def _finish(chunk: int, to: int, rows: Any, first: Any, second: Any, third: Any, even: int) -> None:
    """Shears mix part ``even`` of the rows whose number has even parity only with the other part of the others."""
    odd, x, y, z = 1 - even, first[2], second[2], third[2]
    a, b = _shear(rows[0], rows[1], first, even)
    c, d = _shear(rows[2], rows[3], first, odd)
    e, f = _shear(rows[4], rows[5], first, odd)
    g, h = _shear(rows[6], rows[7], first, even)
    (a, c), (b, d) = _shear(a, c, second, even), _shear(b, d, second, odd)
    (e, g), (f, h) = _shear(e, g, second, odd), _shear(f, h, second, even)
    (a, e), (b, f) = _shear(a, e, third, even), _shear(b, f, third, odd)
    (c, g), (d, h) = _shear(c, g, third, odd), _shear(d, h, third, even)
    v.store_half(chunk + 64 * even + to, a)
    v.store_half(chunk + 64 * odd + (to ^ x), b)
    v.store_half(chunk + 64 * odd + (to ^ y), c)
    v.store_half(chunk + 64 * even + (to ^ x ^ y), d)
    v.store_half(chunk + 64 * odd + (to ^ z), e)
    v.store_half(chunk + 64 * even + (to ^ x ^ z), f)
    v.store_half(chunk + 64 * even + (to ^ y ^ z), g)
    v.store_half(chunk + 64 * odd + (to ^ x ^ y ^ z), h)


@v.inlined
def shears(op: int, chunk: int, rows: int, tables: int, table: int, index: int, phases: int) -> None:
    """The table's fastest bits are the lanes and the three row bits. A swap only changes where the rows are stored."""
    first, second, third = _shears_of(op, tables, 0), _shears_of(op, tables, 1), _shears_of(op, tables, 2)
    x, y, z, swaps = first[2], second[2], third[2], first[3] | second[3] | third[3]
    place, trades = 0, v.peek64(op + 16) & 0xF0F0F0
    for group in range(rows // 8):
        _trade(chunk + place, trades, x, y, z)
        for half in range(0, 64, 32):
            at, entry = chunk + half + place, table + half + 8 * index
            a, b = _row(at, entry, phases), _row(at + x, entry + BLOCK_BYTES, phases)
            c, d = _row(at + y, entry + 2 * BLOCK_BYTES, phases), _row(at + y + x, entry + 3 * BLOCK_BYTES, phases)
            at, entry = at + z, entry + 4 * BLOCK_BYTES
            e, f = _row(at, entry, phases), _row(at + x, entry + BLOCK_BYTES, phases)
            g, h = _row(at + y, entry + 2 * BLOCK_BYTES, phases), _row(at + y + x, entry + 3 * BLOCK_BYTES, phases)
            to = place | swaps
            _finish(chunk + half, to, (a[0], b[1], c[1], d[0], e[1], f[0], g[0], h[1]), first, second, third, 0)
            _finish(chunk + half, to, (a[1], b[0], c[0], d[1], e[0], f[1], g[1], h[0]), first, second, third, 1)
        place, index = ((place | x | y | z) + BLOCK_BYTES) & ~(x | y | z), index ^ row_step(op, group)
