"""A pass that measures, on the CPU: the counterpart of ``cuda/measuring_pass.cu``. See ``compiler/measuring.py``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from ..codec.views import Sink, View
from .cpu_pass import SUMMED_ROWS, add_pair, chunk_index, load, multiply, row_step, store, trade
from .instructions import GATE, LOAD, MULTIPLY, TRADE, WORDS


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


@v.kernel
def run_pass(
    worker: int,
    start: int,
    stop: int,
    program: int,
    tables: int,
    view: View,
    sink: Sink,
    chunks: tuple[int, int, int],
    rows: int,
    scratch: tuple[int, int],
    totals: int,
    sums: int,
    slots: int,
) -> None:
    """As ``cpu_pass.run_pass``, for one input. Each worker adds to its own row of ``sums``: a pair for each slot."""
    chunk = scratch[0] + worker * scratch[1]
    spare = chunk + BLOCK_BYTES * rows
    for i in range(start, stop):
        number, op = chunks[0] + (i * chunks[1] & chunks[2]), program
        while True:
            kind, operand, bit, flag = v.peek64(op), v.peek64(op + 8), v.peek64(op + 16), v.peek64(op + 24)
            index, pair = chunk_index(op, number), sums + 16 * (worker * slots + (flag >> 1))
            if kind == LOAD:
                load(op, chunk, rows, view, index ^ view.origin, False, flag, spare)
            elif kind == MULTIPLY:
                add_pair(pair, _diagonal(op, chunk, rows, tables + 8 * operand, index, flag & 1), 0.0)
            elif kind == GATE:
                # Two calls, so that each is compiled without the branch.
                if flag & 1:
                    cost, flips = _gate(op, chunk, rows, tables + 8 * operand, index, bit, 1)
                else:
                    cost, flips = _gate(op, chunk, rows, tables + 8 * operand, index, bit, 0)
                add_pair(pair, cost, flips)
            elif kind == TRADE:
                trade(chunk, rows, operand, bit)
            else:
                norm, error = store(op, chunk, rows, sink, index ^ sink.target.origin, flag, spare)
                add_pair(totals + 16 * worker, norm, error)
                break
            op += 8 * WORDS
