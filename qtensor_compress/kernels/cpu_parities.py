"""The end of a pass that stores nothing, on the CPU: the counterpart of ``cuda/parities.cuh``."""

from typing import Any

from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from ..codec.format import BLOCK
from .cpu_chunk import add_sum


@v.inlined
def odd_lanes(mask: int) -> int:
    return 0xAAAA * (mask & 1) ^ 0xCCCC * (mask >> 1 & 1) ^ 0xF0F0 * (mask >> 2 & 1) ^ 0xFF00 * (mask >> 3 & 1)


@v.inlined
def signed_total(lanes: Any, mask: int) -> float:
    """Each lane is signed by the parity of its number under the mask."""
    return v.total(v.as_floats(v.where(odd_lanes(mask), v.as_ints(v.negated(lanes)), v.as_ints(lanes))))


@v.inlined
def add_parities(chunk: int, rows: int, number: int, masks: int, count: int, sums: int) -> float:
    """Returns the squared norm. The transform stops short of the lanes, which each term signs for itself."""
    for row in range(rows):
        real, imag = v.load(chunk + BLOCK_BYTES * row), v.load(chunk + BLOCK_BYTES * row + 64)
        v.store(chunk + 64 * row, v.fma(real, real, imag * imag))
    for bit in range(v.trailing_zeros(rows)):
        for pair in range(rows // 2):
            low = chunk + 64 * (pair + (pair & (-1 << bit)))
            a, b = v.load(low), v.load(low + (64 << bit))
            v.store(low, a + b)
            v.store(low + (64 << bit), a - b)
    for term in range(count):
        mask = v.peek64(masks + 8 * term)
        own = signed_total(v.load(chunk + 64 * (mask // BLOCK & rows - 1)), mask)
        add_sum(sums, term, -own if v.count_ones(mask & BLOCK * rows * number) & 1 else own)
    return v.total(v.load(chunk))
