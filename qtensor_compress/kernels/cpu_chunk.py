"""What a pass on the CPU does to its chunk: loads, gates, trades and stores."""

from typing import Any

from ..codec import blocks
from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from ..codec.format import BLOCK
from ..codec.views import Sink, View
from .instructions import LANES_AT, OUTER_AT, ROWS_AT, WORDS

(_low0, _high0), (_low1, _high1), (_low2, _high2), (_low3, _high3) = v.TRADES
_AHEAD = 12  # rows between a prefetch and its use
#: A float32 sum moves to a double after this many rows. Terms of one size, as a shallow state has, all round one way.
SUMMED_ROWS = 64


@v.inlined
def row_step(op: int, row: int) -> int:
    """What turns the index of ``row`` into that of the next."""
    return v.peek64(op + 8 * (ROWS_AT + v.trailing_zeros(row + 1)))


@v.inlined
def chunk_index(op: int, number: int) -> int:
    index = 0
    while number:
        index ^= v.peek64(op + 8 * (OUTER_AT + v.trailing_zeros(number)))
        number &= number - 1
    return index


@v.inlined
def _lane_index(op: int, lane: int) -> int:
    index = 0
    for bit in range(4):
        index ^= v.peek64(op + 8 * (LANES_AT + bit)) * (lane >> bit & 1)
    return index


@v.inlined
def entry(table: int, number: int, varies: int) -> tuple[Any, Any]:
    if varies:
        return v.load(table + BLOCK_BYTES * number), v.load(table + BLOCK_BYTES * number + 64)
    return v.floats(v.peek_float(table + 8 * number)), v.floats(v.peek_float(table + 8 * number + 4))


@v.inlined
def multiply(at: int, real: Any, imag: Any) -> None:
    a, b = v.load(at), v.load(at + 64)
    v.store(at, v.fma(a, real, v.negated(b * imag)))
    v.store(at + 64, v.fma(a, imag, b * real))


@v.inlined
def diagonal(op: int, chunk: int, rows: int, table: int, index: int, varies: int) -> None:
    for row in range(rows):
        real, imag = entry(table + 8 * index, 0, varies)
        multiply(chunk + BLOCK_BYTES * row, real, imag)
        index ^= row_step(op, row)


@v.inlined
def gate(op: int, chunk: int, rows: int, table: int, index: int, bit: int, varies: int) -> None:
    for pair in range(rows // 2):
        low = chunk + BLOCK_BYTES * (pair + (pair & (-1 << bit)))
        high = low + (BLOCK_BYTES << bit)
        ar, ai, br, bi = v.load(low), v.load(low + 64), v.load(high), v.load(high + 64)
        for half in range(2):
            (pr, pi), (qr, qi) = (
                entry(table + 8 * index, 2 * half, varies),
                entry(table + 8 * index, 2 * half + 1, varies),
            )
            v.store(high if half else low, v.fma(pr, ar, qr * br) - v.fma(pi, ai, qi * bi))
            v.store((high if half else low) + 64, v.fma(pr, ai, v.fma(pi, ar, v.fma(qr, bi, qi * br))))
        index ^= row_step(op, pair)


@v.inlined
def trade_vectors(low: int, high: int, lane: int) -> None:
    a, b = v.load(low), v.load(high)
    if lane == 0:
        a, b = _low0(a, b), _high0(a, b)
    elif lane == 1:
        a, b = _low1(a, b), _high1(a, b)
    elif lane == 2:
        a, b = _low2(a, b), _high2(a, b)
    else:
        a, b = _low3(a, b), _high3(a, b)
    v.store(low, a)
    v.store(high, b)


@v.inlined
def trade(chunk: int, rows: int, lane: int, bit: int) -> None:
    for pair in range(rows):
        low = chunk + 64 * (pair + (pair & (-2 << bit)))
        trade_vectors(low, low + (BLOCK_BYTES << bit), lane)


@v.inlined
def load(op: int, chunk: int, rows: int, view: View, index: int, merge: bool, aligned: int, spare: int) -> None:
    # Finding every block first lets the misses on rows and payloads overlap.
    places = spare + BLOCK_BYTES
    for row in range(rows):
        if view.packed:
            address, code = blocks.locate_block(view, index)
        else:
            address, code = blocks.word_at(view, 0, 2 * (index & -BLOCK)), 0
        v.poke64(places + 16 * row, address)
        v.poke64(places + 16 * row + 8, index << blocks.CODE_BITS | code)
        index ^= row_step(op, row)
    for row in range(rows):
        ahead = v.peek64(places + 16 * min(row + _AHEAD, rows - 1))
        v.prefetch(ahead)
        v.prefetch(ahead + 64)
        address, both = v.peek64(places + 16 * row), v.peek64(places + 16 * row + 8)
        index = both >> blocks.CODE_BITS
        if view.packed:
            real, imag = blocks.read_block(view, index, address, both & (1 << blocks.CODE_BITS) - 1)
        else:
            if not aligned:
                for lane in range(BLOCK):
                    v.poke64(spare + 8 * lane, v.peek64(address + 8 * (index & 15 ^ _lane_index(op, lane))))
                address, index = spare, 0
            real, imag = blocks.load_interleaved(address)
            real, imag = real * v.floats(view.scale), imag * v.floats(view.scale)
        if view.floor:
            real, imag = real + v.floats(view.floor), imag + v.floats(view.floor)
        if index & 15:  # an image of a symmetric tensor
            real, imag = v.flipped(real, index & 15), v.flipped(imag, index & 15)
        if merge:
            multiply(chunk + BLOCK_BYTES * row, real, imag)
        else:
            v.store(chunk + BLOCK_BYTES * row, real)
            v.store(chunk + BLOCK_BYTES * row + 64, imag)


@v.inlined
def store(op: int, chunk: int, rows: int, sink: Sink, index: int, aligned: int, spare: int) -> tuple[float, float]:
    """Returns the squared norm, and the squared error in steps."""
    source, first, norms, norm, error = 0, 0, v.floats(0), 0.0, 0.0
    for row in range(rows):
        at = chunk + BLOCK_BYTES * source
        real, imag = (v.load(at), v.load(at + 64)) if index < sink.size else (v.floats(0), v.floats(0))
        if aligned:
            norms = v.fma(real, real, v.fma(imag, imag, norms))
            if row % SUMMED_ROWS == SUMMED_ROWS - 1:
                norm, norms = norm + v.total(norms), v.floats(0)
        if sink.target.packed:
            if row % 32 == 0:
                first = index
            v.store(spare + BLOCK_BYTES * (row % 32), real)
            v.store(spare + BLOCK_BYTES * (row % 32) + 64, imag)
            if row % 32 == 31 and first < sink.size:
                error += blocks.encode_tile(sink, first, spare, spare + blocks.STAGE_BYTES)
        elif not aligned:
            for lane in range(BLOCK):
                element = index ^ _lane_index(op, lane)
                if element < sink.size:
                    x, y = v.peek_float(at + 4 * lane), v.peek_float(at + 64 + 4 * lane)
                    norm += x * x + y * y
                    if not sink.measure:
                        v.poke_float(blocks.word_at(sink.target, 0, 2 * element), x)
                        v.poke_float(blocks.word_at(sink.target, 0, 2 * element) + 4, y)
        elif index < sink.size and not sink.measure:
            blocks.store_interleaved(blocks.word_at(sink.target, 0, 2 * index), real, imag)
        index, source = index ^ row_step(op, row), source ^ row_step(op + 8 * WORDS, row)
    return norm + v.total(norms), error


@v.inlined
def add_sum(sums: int, slot: int, value: float) -> None:
    v.poke_double(sums + 8 * slot, v.peek_double(sums + 8 * slot) + value)
