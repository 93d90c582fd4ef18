"""The codec on the CPU, for use inside kernels. It makes the same bytes as ``cuda/encode.cuh``.

A block is two vectors: its 16 real parts and its 16 imaginary parts. In scratch memory they lie one after the other.
"""

from typing import Any

import numpy as np

from . import rice
from . import simd as v
from .format import BLOCK, BLOCK_BITS, CODED_TILE, NARROW_BITS, ROW_WORDS, TILE, TILE_BITS, TILE_WORDS
from .views import Sink, View

BLOCK_BYTES = 8 * BLOCK
STAGE_BYTES = 4 * TILE_WORDS
_ALL, _OFFSET = 0xFFFFFFFF, (CODED_TILE << 32) - 1
#: A block's *code* is its width plus _EXACT; or its nibbles, plus 64 times those before it in its word, plus _CODED.
CODE_BITS, _EXACT, _CODED = 10, 32, 512
_ROUNDER, _ROUNDER_BITS = 12582912.0, 0x4B400000
_CONSTANT_LIMIT, _BYTE_LIMIT, _NARROW_LIMIT, _WIDE_LIMIT = 4.0, 126.0, 32766.0, 2097150.0
_EVEN_ERROR = 2 / 12  # of a value whose dither will be subtracted, in squared steps


@v.inlined
def word_at(view: View, segment: int, word: int) -> int:
    if view.pitch == 0:
        return view.pages + 4 * word
    page = v.peek64(view.pages + 8 * (segment * view.pitch + (word >> view.page_bits)))
    return page + 4 * (word & ((1 << view.page_bits) - 1))


@v.inlined
def row_at(view: View, index: int) -> int:
    inside = index & ((1 << view.segment_bits) - 1)
    return word_at(view, index >> view.segment_bits, (inside >> TILE_BITS) * ROW_WORDS)


@v.inlined
def load_interleaved(address: int) -> tuple[Any, Any]:
    low, high = v.load(address), v.load(address + 64)
    return v.evens(low, high), v.odds(low, high)


@v.inlined
def store_interleaved(address: int, real: Any, imag: Any) -> None:
    v.store(address, v.zip_low(real, imag))
    v.store(address + 64, v.zip_high(real, imag))


@v.inlined
def locate_block(view: View, index: int) -> tuple[int, int]:
    """The address of a block's payload, and its code."""
    row, block = row_at(view, index), index >> BLOCK_BITS & 31
    before, code, skipped, coded = (1 << block) - 1, 0, 0, v.peek32(row + 4) >= CODED_TILE
    for bit in range(6):
        mask: Any = np.int64(v.peek32(row + 8 + 4 * bit))
        code |= (mask >> block & 1) << bit
        if bit == 5 and not coded:
            mask &= ~np.int64(v.peek32(row + 12))
        skipped += v.count_ones(mask & before) << bit
    if code >= 56:
        return row, _EXACT + 2
    if code == 0:
        return row, 0
    payload = word_at(view, index >> view.segment_bits, v.peek64(row) & _OFFSET)
    return (
        (payload + 4 * (skipped >> 3), _CODED | (skipped & 7) << 6 | code) if coded else (payload + 4 * skipped, code)
    )


@v.inlined
def _unit(view: View, code: int) -> Any:
    return v.floats((view.fine if NARROW_BITS < code < _EXACT else view.step) * view.scale)


@v.inlined
def _decode_planes(view: View, payload: int, code: int) -> tuple[Any, Any]:
    if code == _EXACT + 2:
        real, imag = v.ints(v.peek32(payload)), v.ints(v.peek32(payload + 4))
    else:
        real = imag = v.ints(0)
        # The top plane is the sign, and stands for all the bits above it.
        weight = v.ints(-1 << max(code - 1, 0))
        bit = v.ints(1 << max(code - 1, 0))
        for j in range(code - 1, -1, -1):
            plane = np.int64(v.peek32(payload + 4 * j))
            real, imag = v.where(plane, real | weight, real), v.where(plane >> 16, imag | weight, imag)
            weight = bit = bit >> v.ints(1)
    if code < _EXACT:
        unit = _unit(view, code)
        return v.to_floats(real) * unit, v.to_floats(imag) * unit
    if view.scale == 1:
        return v.as_floats(real), v.as_floats(imag)
    return v.as_floats(real) * v.floats(view.scale), v.as_floats(imag) * v.floats(view.scale)


@v.inlined
def mix(h: Any) -> Any:
    h = (h ^ (h >> v.ints(16))) * v.ints(0x85EBCA6B)
    h = (h ^ (h >> v.ints(13))) * v.ints(0xC2B2AE35)
    return h ^ (h >> v.ints(16))


@v.inlined
def _block_keys(numbers: Any, block: int, seed: int) -> Any:
    """``numbers`` are the low halves of blocks' numbers, whose high half is that of ``block``."""
    return mix((numbers ^ v.ints(seed)) + mix(v.ints((block ^ seed) >> 32)))


@v.inlined
def _dither_bits(key: Any, first_part: int) -> Any:
    return key * (mix(v.lane_numbers(first_part + 1)) | v.ints(1))


@v.inlined
def _one_to_two(key: Any, first_part: int) -> Any:
    """One more than the dither of 16 parts."""
    return v.as_floats((_dither_bits(key, first_part) >> v.ints(9)) | v.ints(0x3F800000))


@v.inlined
def read_block(view: View, index: int, payload: int, code: int) -> tuple[Any, Any]:
    """Decodes the block that holds element ``index``, and subtracts its dither if the view says so."""
    key, unit, middle = v.ints(0), _unit(view, code), v.floats(1.5)
    if view.dither:
        key = _block_keys(v.ints(index >> BLOCK_BITS), index >> BLOCK_BITS, view.dither)
    if code >= _CODED:
        a, b = rice.unpack(payload, code >> 4 & 28, code & 63)
        real = v.to_floats(rice.unfolded(a, _dither_bits(key, 0))) * unit
        imag = v.to_floats(rice.unfolded(b, _dither_bits(key, BLOCK))) * unit
    else:
        real, imag = _decode_planes(view, payload, code)
    if view.dither and not _EXACT <= code < _CODED:
        return v.fma(middle - _one_to_two(key, 0), unit, real), v.fma(middle - _one_to_two(key, BLOCK), unit, imag)
    return real, imag


@v.inlined
def _quantise(x: Any, inverse: Any, random: int, key: Any, first_part: int) -> tuple[Any, Any]:
    if random:
        rounded = v.floor(v.fma(x, inverse, _one_to_two(key, first_part))) + v.floats(_ROUNDER - 1)
    else:
        rounded = v.fma(x, inverse, v.floats(_ROUNDER))
    return v.as_ints(rounded) - v.ints(_ROUNDER_BITS), v.fma(x, inverse, v.floats(_ROUNDER) - rounded)


@v.inlined
def _near_first(x: Any, sink: Sink) -> tuple[Any, Any]:
    """Which parts a constant block may stand for, and their errors in steps."""
    first = v.ints(v.first(v.as_ints(x)))
    gap = x - v.as_floats(first)
    close = v.less(v.as_floats(v.as_ints(gap) & v.ints(0x7FFFFFFF)), v.floats(sink.flat))
    return close | v.same(v.as_ints(x), first), v.as_floats(v.as_ints(gap * v.floats(sink.inverse)) & close)


@v.inlined
def _may_be_constant(at: int, sink: Sink) -> bool:
    """From the first and last real parts alone. A NaN says yes."""
    return not abs(v.peek_float(at) - v.peek_float(at + 60)) > np.float32(sink.flat)


@v.inlined
def _top(at: int) -> Any:
    """A block's largest magnitude. As integers, magnitudes keep their order, and a NaN comes out on top."""
    real, imag, magnitude = v.load(at), v.load(at + 64), v.ints(0x7FFFFFFF)
    return v.as_float(v.largest(v.larger(v.as_ints(real) & magnitude, v.as_ints(imag) & magnitude)))


@v.inlined
def _as_constant(at: int, sink: Sink) -> tuple[bool, Any]:
    """Whether a block is stored as its first value, and the squared errors of that."""
    if not _may_be_constant(at, sink) or _top(at) * np.float32(sink.inverse) < _CONSTANT_LIMIT:
        return False, v.floats(0)
    (near_real, miss_real), (near_imag, miss_imag) = _near_first(v.load(at), sink), _near_first(v.load(at + 64), sink)
    return v.plane(near_real, near_imag) == _ALL, miss_real * miss_real + miss_imag * miss_imag


@v.inlined
def _encode_block(sink: Sink, at: int, key: Any, out: int, usual: int) -> tuple[int, Any]:
    """Writes the payload to ``out``. Returns the code, and squared errors in steps.

    A narrow block writes at least the ``usual`` number of planes, since a loop of steady length is predicted well.
    """
    real, imag, (constant, error) = v.load(at), v.load(at + 64), _as_constant(at, sink)
    if constant:
        value = v.first(v.as_ints(real)) | v.first(v.as_ints(imag)) << 32
        v.poke64(out, value)
        return (_EXACT + 2 if value else 0), error
    top = _top(at)
    steps = top * np.float32(sink.inverse)
    wide = not steps < _NARROW_LIMIT
    if wide and not top * np.float32(sink.fine_inverse) < _WIDE_LIMIT:
        a, b, code, error = v.as_ints(real), v.as_ints(imag), _EXACT, v.floats(0)
    else:
        inverse = v.floats(sink.fine_inverse if wide else sink.inverse)
        a, miss_real = _quantise(real, inverse, sink.random, key, 0)
        b, miss_imag = _quantise(imag, inverse, sink.random, key, BLOCK)
        code = v.bit_length(v.any_bits((a ^ (a + a)) | (b ^ (b + b))))
        error = v.floats(_EVEN_ERROR) if sink.target.dither else v.fma(miss_real, miss_real, miss_imag * miss_imag)
        if wide:
            code = max(code, NARROW_BITS + 1)
            error = error * v.floats((sink.target.fine * sink.inverse) ** 2)
    if 0 < code <= NARROW_BITS:
        planes = max(code, usual)
        both = v.halves(a, b) << v.ints(NARROW_BITS - planes)
        for j in range(planes - 1, -1, -1):
            v.poke32(out + 4 * j, v.half_plane(both))
            both = both + both
        return code, error
    up = v.ints((32 - code) & 31)
    a, b = a << up, b << up
    for j in range(code - 1, -1, -1):
        v.poke32(out + 4 * j, v.plane(a, b))
        a, b = a + a, b + b
    return code, error


@v.inlined
def _stage_coded(sink: Sink, tile: int, keys: int, stage: int) -> tuple[int, Any, Any]:
    """The words of the payload, or -1 if the tile cannot be coded; the row's masks, in lanes 2 to 7; and the errors."""
    position, masks, error, limit = 0, v.ints(0), v.floats(0), v.floats(_BYTE_LIMIT)
    inverse, magnitude = v.floats(sink.inverse), v.ints(0x7FFFFFFF)
    for block in range(32):
        at, key = tile + BLOCK_BYTES * block, v.ints(v.peek32(keys + 4 * block))
        real, imag, folding = v.load(at), v.load(at + 64), key if sink.target.dither else v.ints(0)
        tops = v.as_floats(v.larger(v.as_ints(real) & magnitude, v.as_ints(imag) & magnitude))
        small = v.less(tops * inverse, limit)
        a, miss_real = _quantise(real, inverse, sink.random, key, 0)
        b, miss_imag = _quantise(imag, inverse, sink.random, key, BLOCK)
        symbols = rice.folded(a, _dither_bits(folding, 0)) | rice.folded(b, _dither_bits(folding, BLOCK)) << v.ints(16)
        if v.plane(small, small) != _ALL or not rice.fits(symbols) or _as_constant(at, sink)[0]:
            return -1, masks, error
        nibbles = rice.pack(symbols, stage, position)
        position, masks = position + 4 * nibbles, v.where(nibbles << 2, masks | v.ints(1 << block), masks)
        error = v.fma(miss_real, miss_real, v.fma(miss_imag, miss_imag, error))
    return position + 31 >> 5, masks, v.floats(32 * _EVEN_ERROR) if sink.target.dither else error


@v.inlined
def _stage_planes(sink: Sink, tile: int, keys: int, stage: int) -> tuple[int, Any, Any, bool]:
    """The same for any tile, and whether it is one repeated value."""
    count, constants, usual, masks, error = 0, 0, 0, v.ints(0), v.floats(0)
    for block in range(32):
        key = v.ints(v.peek32(keys + 4 * block))
        code, misses = _encode_block(sink, tile + BLOCK_BYTES * block, key, stage + 4 * count, usual)
        usual = max(usual, code if code <= NARROW_BITS else 0)
        masks = v.where(code << 2, masks | v.ints(1 << block), masks)
        error = error + misses
        if code == _EXACT + 2:
            constants += v.peek64(stage + 4 * count) == v.peek64(stage)
        count += 2 if code == _EXACT + 2 else code
    return count, masks, error, constants == 32


@v.inlined
def encode_tile(sink: Sink, index: int, tile: int, stage: int) -> float:
    """Encodes the 32 blocks in scratch at ``tile`` as the tile that starts at element ``index``.

    Returns the squared error in steps. Past the sink's capacity only the cursor moves.
    """
    first_block = index >> BLOCK_BITS
    # The keys wait at the end of the stage, which the payload reaches only when it has used them.
    keys = stage + STAGE_BYTES - 4 * 32
    for half in range(2):
        numbers = v.lane_numbers(first_block + 16 * half)
        v.store(keys + 64 * half, v.as_floats(_block_keys(numbers, first_block, sink.seed)))
    count, masks, error = (
        _stage_coded(sink, tile, keys, stage) if sink.target.packed == 2 else (-1, v.ints(0), v.floats(0))
    )
    coded, uniform = count >= 0, False
    if not coded:
        count, masks, error, uniform = _stage_planes(sink, tile, keys, stage)
    # Nothing reads the padding of a small tensor.
    start, total = 0, v.total(error) - (_EVEN_ERROR * max(0, TILE - sink.size) if sink.target.dither else 0)
    if uniform:
        start, count, masks = v.peek64(stage), 0, v.where(0b11100000, v.ints(_ALL), v.ints(0))
    elif count:
        start = v.fetch_add(sink.cursor, count)
        while sink.target.pitch and (start ^ (start + count - 1)) >> sink.target.page_bits:
            start = v.fetch_add(sink.cursor, count)
    if sink.measure:
        return total
    if count and start + count <= sink.capacity:
        payload = word_at(sink.target, index >> sink.target.segment_bits, start)
        v.copy(payload, stage, 4 * count)
    row = row_at(sink.target, index)
    v.store(stage, v.as_floats(masks))
    v.poke64(row, start | ~_OFFSET if coded else start)
    for pair in range(1, ROW_WORDS // 2):
        v.poke64(row + 8 * pair, v.peek64(stage + 8 * pair))
    return total
