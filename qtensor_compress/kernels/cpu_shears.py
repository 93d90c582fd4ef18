"""Phases, and then shears on three row bits, in one sweep of the chunk: the counterpart of ``cuda/shears.cuh``.

The sweep takes eight rows at a time, which stay in the first cache for all that is done to them.
"""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from .cpu_chunk import SUMMED_ROWS, add_sum, entry, multiply, row_step, trade_vectors
from .cpu_measuring import flips

_PHASES_AT = 128  # bytes from the shears


@v.inlined
def _shears_of(op: int, table: int, which: int) -> tuple[Any, Any, int, int]:
    """Its two factors, the distance between its rows, and whether they are then swapped."""
    at, distance = table + 8 * which, BLOCK_BYTES << (v.peek64(op + 16) >> 8 * which & 15)
    swap = (v.peek32(at) ^ v.peek32(at + 4)) >> 31
    up = v.as_float(v.peek32(at) ^ swap << 31)
    return v.half_floats(up), v.half_floats(v.peek_float(at + 4)), distance, swap


@v.inlined
def _move(at: int, moves: int, x: int, y: int, z: int) -> None:
    """For each row bit a byte of ``moves`` has 16 times one more than a lane to trade with, or 1 for a swap."""
    while moves:
        for n in range(8 if moves & 255 else 0):
            low = at + 64 * (n & 1) + y * (n >> 1 & 1) + z * (n >> 2)
            if moves & 1:
                a, b = v.load(low), v.load(low + x)
                v.store(low, b)
                v.store(low + x, a)
            else:
                trade_vectors(low, low + x, (moves >> 4 & 15) - 1)
        moves, x, y, z = moves >> 8, y, z, x


@v.inlined
def _shear(low: Any, high: Any, own: Any, imaginary: int) -> tuple[Any, Any]:
    """Of the real part of one row and the imaginary part of the other, or the reverse if the low one is that."""
    if imaginary:
        low = v.half_fma(own[0], high, low)
        return low, v.half_fnma(own[1], low, high)
    low = v.half_fnma(own[0], high, low)
    return low, v.half_fma(own[1], low, high)


@v.inlined
def _quarter(at: int, first: Any, second: Any, third: Any, even: int) -> None:
    """Shears mix part ``even`` of the rows whose number has even parity only with the other part of the others.

    Half the lanes of those, and the six factors, just fit in the registers of AVX2.
    """
    odd, x, y, z = 1 - even, first[2], second[2], third[2]
    same, other = at + 64 * even, at + 64 * odd
    a, b = _shear(v.load_half(same), v.load_half(other + x), first, even)
    c, d = _shear(v.load_half(other + y), v.load_half(same + y + x), first, odd)
    e, f = _shear(v.load_half(other + z), v.load_half(same + z + x), first, odd)
    g, h = _shear(v.load_half(same + z + y), v.load_half(other + z + y + x), first, even)
    (a, c), (b, d) = _shear(a, c, second, even), _shear(b, d, second, odd)
    (e, g), (f, h) = _shear(e, g, second, odd), _shear(f, h, second, even)
    (a, e), (b, f) = _shear(a, e, third, even), _shear(b, f, third, odd)
    (c, g), (d, h) = _shear(c, g, third, odd), _shear(d, h, third, even)
    v.store_half(same, a)
    v.store_half(other + x, b)
    v.store_half(other + y, c)
    v.store_half(same + y + x, d)
    v.store_half(other + z, e)
    v.store_half(same + z + x, f)
    v.store_half(same + z + y, g)
    v.store_half(other + z + y + x, h)


@v.inlined
def _add_flips(sums: int, slots: int, own: Any) -> None:
    if slots & 0xFFFF:
        add_sum(sums, slots & 0xFFFF, v.total(own))


@v.inlined
def shears(op: int, chunk: int, rows: int, table: int, index: int, flag: int, sums: int | None) -> None:
    """The flag is 1 for phases plus 2 for shears. The phases' fastest bits are the lanes and the three row bits.

    The flips are added to those of the ``sums`` that the rest of the flag names.
    """
    first, second, third = _shears_of(op, table, 0), _shears_of(op, table, 1), _shears_of(op, table, 2)
    x, y, z, place = first[2], second[2], third[2], 0
    trades, swaps = v.peek64(op + 16) & 0xF0F0F0, first[3] | second[3] << 8 | third[3] << 16
    of_x = of_y = of_z = v.floats(0)
    for group in range(rows // 8):
        at = chunk + place
        _move(at, trades, x, y, z)
        if flag & 1:
            for n in range(8):
                real, imag = entry(table + _PHASES_AT + 8 * index, n, 1)
                multiply(at + x * (n & 1) + y * (n >> 1 & 1) + z * (n >> 2), real, imag)
        if flag & 2:
            for half in range(0, 64, 32):
                _quarter(at + half, first, second, third, 0)
                _quarter(at + half, first, second, third, 1)
        if sums is not None and flag >> 8:
            own = flips(at, x, y, z)
            of_x, of_y, of_z = of_x + own[0], of_y + own[1], of_z + own[2]
            if group % SUMMED_ROWS == SUMMED_ROWS - 1 or group == rows // 8 - 1:
                _add_flips(sums, flag >> 8, of_x)
                _add_flips(sums, flag >> 24, of_y)
                _add_flips(sums, flag >> 40, of_z)
                of_x = of_y = of_z = v.floats(0)
        _move(at, swaps, x, y, z)
        place, index = ((place | x | y | z) + BLOCK_BYTES) & ~(x | y | z), index ^ row_step(op, group)
