"""Phases, and then shears on three row bits, in one sweep of the chunk: the counterpart of ``cuda/shears.cuh``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from .cpu_chunk import row_step
from .instructions import LANES_AT


@v.inlined
def _shears_of(op: int, tables: int, which: int) -> tuple[Any, Any, int, int]:
    """Its two factors, the distance between its rows, and the same if they are to be swapped."""
    offset, distance = v.peek64(op + 8 * (LANES_AT + which)), BLOCK_BYTES << (v.peek64(op + 16) >> 8 * which & 255)
    if offset < 0:
        return v.floats(0), v.floats(0), distance, 0
    at = tables + 8 * offset
    return v.floats(v.peek_float(at)), v.floats(v.peek_float(at + 4)), distance, distance * (v.peek32(at + 8) != 0)


@v.inlined
def _row(at: int, entry: int, phases: int) -> tuple[Any, Any]:
    a, b = v.load(at), v.load(at + 64)
    if not phases:
        return a, b
    real, imag = v.load(entry), v.load(entry + 64)
    return v.fma(a, real, v.negated(b * imag)), v.fma(a, imag, b * real)


@v.inlined
def _shear(a: Any, b: Any, up: Any, down: Any) -> tuple[Any, Any]:
    real, imag = v.fma(v.negated(up), b[1], a[0]), v.fma(up, b[0], a[1])
    return (real, imag), (v.fma(v.negated(down), imag, b[0]), v.fma(down, real, b[1]))


@v.inlined
def _pair(at: int, distance: int, entry: int, phases: int, up: Any, down: Any) -> tuple[Any, Any]:
    return _shear(_row(at, entry, phases), _row(at + distance, entry + BLOCK_BYTES, phases), up, down)


@v.inlined
def _put(chunk: int, place: int, distance: int, rows: Any) -> None:
    v.store(chunk + place, rows[0][0])
    v.store(chunk + place + 64, rows[0][1])
    v.store(chunk + (place ^ distance), rows[1][0])
    v.store(chunk + (place ^ distance) + 64, rows[1][1])


@v.inlined
def shears(op: int, chunk: int, rows: int, tables: int, table: int, index: int, phases: int) -> None:
    """The table's fastest bits are the lanes and the three row bits. A swap only changes where the rows are stored."""
    up0, down0, x, swap0 = _shears_of(op, tables, 0)
    up1, down1, y, swap1 = _shears_of(op, tables, 1)
    up2, down2, z, swap2 = _shears_of(op, tables, 2)
    place = 0
    for group in range(rows // 8):
        at, entry, to = chunk + place, table + 8 * index, place | swap0 | swap1 | swap2
        a, b = _pair(at, x, entry, phases, up0, down0)
        c, d = _pair(at + y, x, entry + 2 * BLOCK_BYTES, phases, up0, down0)
        (a, c), (b, d) = _shear(a, c, up1, down1), _shear(b, d, up1, down1)
        e, f = _pair(at + z, x, entry + 4 * BLOCK_BYTES, phases, up0, down0)
        g, h = _pair(at + z + y, x, entry + 6 * BLOCK_BYTES, phases, up0, down0)
        (e, g), (f, h) = _shear(e, g, up1, down1), _shear(f, h, up1, down1)
        _put(chunk, to, z, _shear(a, e, up2, down2))
        _put(chunk, to ^ x, z, _shear(b, f, up2, down2))
        _put(chunk, to ^ y, z, _shear(c, g, up2, down2))
        _put(chunk, to ^ x ^ y, z, _shear(d, h, up2, down2))
        place, index = ((place | x | y | z) + BLOCK_BYTES) & ~(x | y | z), index ^ row_step(op, group)
