"""The operations that measure, on the CPU: the counterpart of ``cuda/measuring.cuh``. See ``compiler/measuring.py``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from .cpu_chunk import SUMMED_ROWS, multiply, row_step
from .instructions import UNDO_PHASES


@v.inlined
def _entry(at: int, varies: int) -> tuple[Any, Any, Any]:
    """The phase's two parts, and the cost."""
    if varies:
        return v.load(at), v.load(at + 64), v.load(at + 128)
    return v.floats(v.peek_float(at)), v.floats(v.peek_float(at + 4)), v.floats(v.peek_float(at + 8))


@v.inlined
def _gate(op: int, chunk: int, rows: int, table: int, index: int, bit: int, varies: int) -> tuple[float, float]:
    tangent = v.floats(v.peek_float(table + (192 if varies else 12)))
    costs = real_flips = imag_flips = v.floats(0)
    all_costs = all_flips = 0.0
    for pair in range(rows // 2):
        low = chunk + BLOCK_BYTES * (pair + (pair & (-1 << bit)))
        high = low + (BLOCK_BYTES << bit)
        ar, ai, br, bi = v.load(low), v.load(low + 64), v.load(high), v.load(high + 64)
        cos, sin, cost = _entry(table + 8 * index, varies)
        costs = v.fma(cost, v.fma(ar, ar, ai * ai) - v.fma(br, br, bi * bi), costs)
        pr, pi = v.fma(ar, cos, v.negated(ai * sin)), v.fma(ai, cos, ar * sin)
        qr, qi = v.fma(br, cos, bi * sin), v.fma(bi, cos, v.negated(br * sin))
        ar, ai = v.fma(v.negated(tangent), qi, pr), v.fma(tangent, qr, pi)
        br, bi = v.fma(v.negated(tangent), pi, qr), v.fma(tangent, pr, qi)
        real_flips, imag_flips = v.fma(ar, br, real_flips), v.fma(ai, bi, imag_flips)
        v.store(low, ar)
        v.store(low + 64, ai)
        v.store(high, br)
        v.store(high + 64, bi)
        index ^= row_step(op, pair)
        if pair % SUMMED_ROWS == SUMMED_ROWS - 1:
            all_costs, all_flips = all_costs + v.total(costs), all_flips + v.total(real_flips + imag_flips)
            costs = real_flips = imag_flips = v.floats(0)
    return all_costs + v.total(costs), all_flips + v.total(real_flips + imag_flips)


@v.inlined
def _diagonal(op: int, chunk: int, rows: int, table: int, index: int, varies: int) -> float:
    costs, all_costs = v.floats(0), 0.0
    for row in range(rows):
        at = chunk + BLOCK_BYTES * row
        real, imag = v.load(at), v.load(at + 64)
        cos, sin, cost = _entry(table + 8 * index, varies)
        costs = v.fma(cost, v.fma(real, real, imag * imag), costs)
        multiply(at, cos, sin)
        index ^= row_step(op, row)
        if row % SUMMED_ROWS == SUMMED_ROWS - 1:
            all_costs, costs = all_costs + v.total(costs), v.floats(0)
    return all_costs + v.total(costs)


@v.inlined
def undo(
    kind: int, op: int, chunk: int, rows: int, table: int, index: int, bit: int, varies: int
) -> tuple[float, float]:
    """Returns the cost and the flips."""
    if kind == UNDO_PHASES:
        return _diagonal(op, chunk, rows, table, index, varies), 0.0
    # Two calls, so that each is compiled without the branch.
    if varies:
        return _gate(op, chunk, rows, table, index, bit, 1)
    return _gate(op, chunk, rows, table, index, bit, 0)
