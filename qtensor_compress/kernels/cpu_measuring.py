"""The operations that measure, on the CPU: the counterpart of ``cuda/measuring.cuh``. See ``compiler/measuring.py``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from ..codec.format import BLOCK_BITS
from .cpu_chunk import SUMMED_ROWS, add_pair, multiply, row_step
from .cpu_parities import odd_lanes
from .instructions import LANES_AT, ROWS_AT, UNDO_PHASES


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
def _square(at: int) -> Any:
    real, imag = v.load(at), v.load(at + 64)
    return v.fma(real, real, imag * imag)


@v.inlined
def _transform_squares(first: int, bits: int, out: int) -> None:
    """Over 2^bits rows, which are four or more."""
    for row in range(0, 1 << bits, 4):
        at, to = first + BLOCK_BYTES * row, out + 64 * row
        a, b = _square(at), _square(at + BLOCK_BYTES)
        c, d = _square(at + 2 * BLOCK_BYTES), _square(at + 3 * BLOCK_BYTES)
        a, b, c, d = a + b, a - b, c + d, c - d
        v.store(to, a + c)
        v.store(to + 64, b + d)
        v.store(to + 128, a - c)
        v.store(to + 192, b - d)
    for bit in range(2, bits):
        for pair in range(1 << bits - 1):
            low = out + 64 * (pair + (pair & (-1 << bit)))
            a, b = v.load(low), v.load(low + (64 << bit))
            v.store(low, a + b)
            v.store(low + (64 << bit), a - b)


@v.inlined
def measure(op: int, chunk: int, rows: int, table: int, index: int, terms: int, slots: int, spare: int) -> None:
    """Rows are transformed in runs, about as long as there are terms, so that a term reads one vector of each run.

    ``spare`` holds a run, then each term's sum, then its mask over a run. Each is 32 at most.
    """
    bits = min(5, max(2, v.bit_length(terms)))
    sums, masks = spare + 64 * 32, spare + 64 * 64
    for term in range(terms):
        steps = 0
        for bit in range(bits):
            steps |= (v.peek64(op + 8 * (ROWS_AT + bit)) >> term & 1) << bit
        v.poke32(masks + 4 * term, (steps ^ steps << 1) & (1 << bits) - 1)
        v.store(sums + 64 * term, v.floats(0))
    for row in range(0, rows, 1 << bits):
        _transform_squares(chunk + BLOCK_BYTES * row, bits, spare)
        for term in range(terms):
            sign, own = v.floats(1 - 2 * (index >> term & 1)), v.load(spare + 64 * v.peek32(masks + 4 * term))
            v.store(sums + 64 * term, v.fma(sign, own, v.load(sums + 64 * term)))
        index ^= v.peek64(op + 8 * (ROWS_AT + bits - 1)) ^ row_step(op, row + (1 << bits) - 1)
    for term in range(terms):
        mask, own = 0, v.load(sums + 64 * term)
        for lane in range(BLOCK_BITS):
            mask |= (v.peek64(op + 8 * (LANES_AT + lane)) >> term & 1) << lane
        total = v.total(v.as_floats(v.where(odd_lanes(mask), v.as_ints(v.negated(own)), v.as_ints(own))))
        add_pair(slots + 16 * term, total * v.peek_float(table + 16 * term + 8), 0.0)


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
