"""Gates on two and three wires, on the CPU: the counterpart of ``cuda/wide.cuh``."""

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from .cpu_chunk import entry, row_step


@v.inlined
def _gate(
    op: int, chunk: int, rows: int, table: int, index: int, mask: int, size: int, varies: int, spare: int
) -> None:
    first = 0
    for group in range(rows // size):
        row = 0
        for column in range(size):
            at = chunk + BLOCK_BYTES * (first + row)
            v.store(spare + BLOCK_BYTES * column, v.load(at))
            v.store(spare + BLOCK_BYTES * column + 64, v.load(at + 64))
            row = row - mask & mask
        # Two results at a time, for four independent sums.
        for out in range(0, size, 2):
            ar = ai = br = bi = v.floats(0)
            for column in range(size):
                real, imag = v.load(spare + BLOCK_BYTES * column), v.load(spare + BLOCK_BYTES * column + 64)
                pr, pi = entry(table + 8 * index, size * out + column, varies)
                qr, qi = entry(table + 8 * index, size * out + size + column, varies)
                ar, ai = v.fma(pr, real, v.fma(v.negated(pi), imag, ar)), v.fma(pr, imag, v.fma(pi, real, ai))
                br, bi = v.fma(qr, real, v.fma(v.negated(qi), imag, br)), v.fma(qr, imag, v.fma(qi, real, bi))
            at = chunk + BLOCK_BYTES * (first + row)
            v.store(at, ar)
            v.store(at + 64, ai)
            at += BLOCK_BYTES * (mask & -mask)
            v.store(at, br)
            v.store(at + 64, bi)
            row = (row | mask & -mask) - mask & mask
        first, index = (first | mask) + 1 & ~mask, index ^ row_step(op, group)


@v.inlined
def wide_gate(op: int, chunk: int, rows: int, table: int, index: int, mask: int, varies: int, spare: int) -> None:
    """``mask`` has the gate's row bits. Each call is compiled with its own constants."""
    if v.count_ones(mask) == 3:
        _gate(op, chunk, rows, table, index, mask, 8, varies, spare)
    elif varies:
        _gate(op, chunk, rows, table, index, mask, 4, 1, spare)
    else:
        _gate(op, chunk, rows, table, index, mask, 4, 0, spare)
