"""Flips and costs on the CPU: the counterpart of ``cuda/measuring.cuh``. See ``compiler/measuring.py``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from ..codec.format import BLOCK
from .cpu_parities import odd_lanes
from .instructions import SLOT_SHIFT

_RUN = 32  # rows that are transformed together
_MOST_TERMS = 96  # whose sums fit in the spare room beside a run


@v.inlined
def add_sum(sums: int, slot: int, value: float) -> None:
    v.poke_double(sums + 8 * slot, v.peek_double(sums + 8 * slot) + value)


@v.inlined
def _part_flips(at: int, x: int, y: int, z: int) -> tuple[Any, Any, Any]:
    a, b, c, d = v.load(at), v.load(at + x), v.load(at + y), v.load(at + y + x)
    e, f, g, h = v.load(at + z), v.load(at + z + x), v.load(at + z + y), v.load(at + z + y + x)
    return (
        v.fma(a, b, v.fma(c, d, v.fma(e, f, g * h))),
        v.fma(a, c, v.fma(b, d, v.fma(e, g, f * h))),
        v.fma(a, e, v.fma(b, f, v.fma(c, g, d * h))),
    )


@v.inlined
def flips(at: int, x: int, y: int, z: int) -> tuple[Any, Any, Any]:
    """Of eight rows, for each of the three distances between them."""
    real, imag = _part_flips(at, x, y, z), _part_flips(at + 64, x, y, z)
    return real[0] + imag[0], real[1] + imag[1], real[2] + imag[2]


@v.inlined
def _square(at: int) -> Any:
    real, imag = v.load(at), v.load(at + 64)
    return v.fma(real, real, imag * imag)


@v.inlined
def _transformed(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    a, b, c, d = a + b, a - b, c + d, c - d
    return a + c, b + d, a - c, b - d


@v.inlined
def _four_squares(at: int) -> tuple[Any, Any, Any, Any]:
    second, third, fourth = at + BLOCK_BYTES, at + 2 * BLOCK_BYTES, at + 3 * BLOCK_BYTES
    return _transformed(_square(at), _square(second), _square(third), _square(fourth))


@v.inlined
def _transform_squares(first: int, out: int) -> None:
    """Over a run: three bits as it is read, and then two."""
    for row in range(0, _RUN, 8):
        low, high = _four_squares(first + BLOCK_BYTES * row), _four_squares(first + BLOCK_BYTES * (row + 4))
        for n in range(4):
            v.store(out + 64 * (row + n), low[n] + high[n])
            v.store(out + 64 * (row + n + 4), low[n] - high[n])
    for at in range(out, out + 512, 64):
        four = _transformed(v.load(at), v.load(at + 512), v.load(at + 1024), v.load(at + 1536))
        for n in range(4):
            v.store(at + 512 * n, four[n])


@v.inlined
def add_costs(chunk: int, rows: int, number: int, table: int, terms: int, sums: int, spare: int) -> None:
    """Each term reads one vector of each run's transform, and signs the lanes for itself."""
    totals = spare + 64 * _RUN
    for first in range(0, terms, _MOST_TERMS):
        entries, count = table + 16 * first, min(_MOST_TERMS, terms - first)
        for term in range(count):
            v.store(totals + 64 * term, v.floats(0))
        for row in range(0, rows, _RUN):
            _transform_squares(chunk + BLOCK_BYTES * row, spare)
            index = BLOCK * (number * rows + row)
            for term in range(count):
                mask, total = v.peek64(entries + 16 * term), totals + 64 * term
                sign = v.floats(v.as_float(v.count_ones(mask & index) << 31 | 0x3F800000))
                v.store(total, v.fma(sign, v.load(spare + 64 * (mask >> 4 & _RUN - 1)), v.load(total)))
        for term in range(count):
            entry, own = entries + 16 * term, v.load(totals + 64 * term)
            signed = v.as_floats(v.where(odd_lanes(v.peek64(entry)), v.as_ints(v.negated(own)), v.as_ints(own)))
            add_sum(sums, v.peek32(entry + 12) >> SLOT_SHIFT, v.total(signed) * v.peek_float(entry + 8))
