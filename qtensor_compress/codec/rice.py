"""The entropy code of a block on the CPU, as in ``cuda/rice.cuh``. ``docs/format.md`` defines it.

Lane r of a vector of *symbols* has those of value r: the real part's in its low half, and the imaginary part's above.
"""

from typing import Any

import numpy as np

from . import simd as v

MOST_IN_GROUP, _MOST_ZEROS_IN_GROUP, _MOST_ZEROS = 192, 24, 48
_BOTH, _WORD = 0x10001, 0xFFFFFFFF


@v.inlined
def folded(integers: Any, dither_bits: Any) -> Any:
    """The symbols of 16 parts."""
    doubled = integers + integers - (dither_bits >> v.ints(31))
    return doubled ^ (v.ints(0) - (doubled >> v.ints(31)))


@v.inlined
def unfolded(symbols: Any, dither_bits: Any) -> Any:
    negative = (symbols ^ (dither_bits >> v.ints(31))) & v.ints(1)
    return (((symbols + v.ints(1)) >> v.ints(1)) ^ (v.ints(0) - negative)) + negative


@v.inlined
def _across(lanes: Any, bit: int) -> Any:
    return v.as_ints(v.flipped(v.as_floats(lanes), bit))


@v.inlined
def _running_sums(symbols: Any) -> tuple[Any, Any]:
    """Within each group: the sum up to each symbol, and the sum of all eight."""
    other = _across(symbols, 1)
    running, total = v.where(0xAAAA, symbols + other, symbols), symbols + other
    other = _across(total, 2)
    running, total = v.where(0xCCCC, running + other, running), total + other
    other = _across(total, 4)
    return v.where(0xF0F0, running + other, running), total + other


@v.inlined
def _any_over(totals: Any, most: int) -> bool:
    over = totals + v.ints((0x7FFF - most) * _BOTH)
    return v.half_plane(over) != 0


@v.inlined
def fits(symbols: Any) -> bool:
    return not _any_over(_running_sums(symbols)[1], MOST_IN_GROUP)


@v.inlined
def _put(stage: int, position: int, bits: int) -> None:
    """Up to 32 bits, after which the stage holds only zeros up to the end of the next word."""
    at = stage + 4 * (position >> 5)
    v.poke64(at, np.int64(v.peek32(at)) & (1 << (position & 31)) - 1 | bits << (position & 31))


@v.inlined
def _unary_words(places: Any) -> tuple[int, int]:
    ones = v.ints(1) << places
    ones = ones | _across(ones, 1)
    ones = ones | _across(ones, 2)
    ones = ones | _across(ones, 4)
    return v.first(ones), v.first(_across(ones, 8))


@v.inlined
def pack(symbols: Any, stage: int, position: int) -> int:
    """Writes a block that ``fits`` at this bit of the stage, and returns its length in nibbles."""
    planes = 0
    while True:
        running, totals = _running_sums((symbols >> v.ints(planes)) & v.ints(0xFF * _BOTH))
        first, second = v.first(totals), v.first(_across(totals, 8))
        zeros = ((first + second) & 0xFFFF) + ((first + second) >> 16)
        if zeros <= _MOST_ZEROS and not _any_over(totals, _MOST_ZEROS_IN_GROUP):
            break
        planes += 1
    if not planes | zeros:
        return 0
    for j in range(planes):
        bit = symbols << v.ints(16 - planes + j)
        _put(stage, position + 32 * j, v.plane(bit << v.ints(16), bit))
    places, start = running + (v.lane_numbers(0) & v.ints(7)) * v.ints(_BOTH), position + 32 * planes
    one, two = _unary_words(places & v.ints(31))
    three, four = _unary_words(places >> v.ints(16))
    middle = start + 16 + ((first + second) & 0xFFFF)
    _put(stage, start, one)
    _put(stage, start + 8 + (first & 0xFFFF), two)
    _put(stage, middle, three)
    _put(stage, middle + 8 + (first >> 16), four)
    _put(stage, start + 32 + zeros, 0)
    return 8 * planes + 8 + (max(zeros, 20 if planes else 0) + 3 >> 2)


@v.inlined
def _take(words: int, position: int, end: int) -> Any:
    """32 bits. No word is read that lies wholly past the bit ``end``."""
    last = end - 1 >> 5
    low, high = v.peek32(words + 4 * min(position >> 5, last)), v.peek32(words + 4 * min((position >> 5) + 1, last))
    return (np.int64(low) | np.int64(high) << 32) >> (position & 31) & _WORD


@v.inlined
def _group_length(window: int) -> int:
    for _ in range(7):
        window &= window - 1
    return v.trailing_zeros(window) + 1


@v.inlined
def _lowest_place(bits: Any) -> Any:
    """Plus 127."""
    return (v.as_ints(v.to_floats(bits & (v.ints(0) - bits))) >> v.ints(23)) & v.ints(255)


@v.inlined
def _zeros(first: int, second: int) -> Any:
    """Before each of the first eight ones of two windows."""
    before, one = v.where(0xFF, v.ints(first), v.ints(second)), v.ints(1)
    for lane in range(2, 8):
        before = v.where((0xFF << lane & 0xFF) * 0x101, before & (before - one), before)
    own = v.where(0xFEFE, before & (before - one), before)
    return _lowest_place(own) - v.where(0xFEFE, _lowest_place(before) + one, v.ints(127))


@v.inlined
def unpack(words: int, shift: int, nibbles: int) -> tuple[Any, Any]:
    """The real parts' symbols and the imaginary parts', of the block that starts ``shift`` bits into ``words``."""
    if not nibbles:
        return v.ints(0), v.ints(0)
    planes, end = max(0, nibbles - 13 >> 3), shift + 4 * nibbles
    position = shift + 32 * planes
    one = _take(words, position, end)
    position += _group_length(one)
    two = _take(words, position, end)
    position += _group_length(two)
    three = _take(words, position, end)
    real, imag = _zeros(one, two), _zeros(three, _take(words, position + _group_length(three), end))
    for j in range(planes):
        plane, real, imag = _take(words, shift + 32 * j, end), real + real, imag + imag
        real, imag = v.where(plane, real | v.ints(1), real), v.where(plane >> 16, imag | v.ints(1), imag)
    return real, imag
