"""Flips and costs on the CPU: the counterpart of ``cuda/measuring.cuh``. See ``compiler/measuring.py``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from ..codec.format import BLOCK
from .cpu_chunk import add_sum
from .cpu_parities import signed_total
from .instructions import SLOT_SHIFT

#: The rows that are transformed together, and the terms whose sums fit in the spare room beside them.
_RUN, _MOST_TERMS = 32, 96
#: A chunk of this many rows has room for runs four times as long, which pay from this many terms.
_ROOMY_ROWS, _MANY_TERMS = 1024, 24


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
def _transform_two_bits(out: int, run: int, stride: int) -> None:
    for start in range(out, out + 64 * run, 4 * stride):
        for at in range(start, start + stride, 64):
            four = _transformed(v.load(at), v.load(at + stride), v.load(at + 2 * stride), v.load(at + 3 * stride))
            for n in range(4):
                v.store(at + stride * n, four[n])


@v.inlined
def _transform_squares(first: int, run: int, out: int) -> None:
    """Three bits as they are read, and then two at a time."""
    for row in range(0, run, 8):
        low, high = _four_squares(first + BLOCK_BYTES * row), _four_squares(first + BLOCK_BYTES * (row + 4))
        for n in range(4):
            v.store(out + 64 * (row + n), low[n] + high[n])
            v.store(out + 64 * (row + n + 4), low[n] - high[n])
    _transform_two_bits(out, run, 512)
    if run > _RUN:
        _transform_two_bits(out, run, 2048)


@v.inlined
def add_costs(chunk: int, rows: int, number: int, table: int, terms: int, sums: int, spare: int) -> None:
    """Each term reads one vector of each run's transform, and signs the lanes for itself."""
    run = 4 * _RUN if rows >= _ROOMY_ROWS and terms >= _MANY_TERMS else _RUN
    totals = spare + 64 * run
    for first in range(0, terms, _MOST_TERMS):
        entries, count = table + 16 * first, min(_MOST_TERMS, terms - first)
        for term in range(count):
            v.store(totals + 64 * term, v.floats(0))
        for row in range(0, rows, run):
            _transform_squares(chunk + BLOCK_BYTES * row, run, spare)
            index = BLOCK * (number * rows + row)
            for term in range(count):
                mask, total = v.peek64(entries + 16 * term), totals + 64 * term
                sign = v.floats(v.as_float(v.count_ones(mask & index) << 31 | 0x3F800000))
                v.store(total, v.fma(sign, v.load(spare + 64 * (mask >> 4 & run - 1)), v.load(total)))
        for term in range(count):
            entry = entries + 16 * term
            own = signed_total(v.load(totals + 64 * term), v.peek64(entry))
            add_sum(sums, v.peek32(entry + 12) >> SLOT_SHIFT, own * v.peek_float(entry + 8))
