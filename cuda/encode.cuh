// Encodes one tile from a warp's registers. docs/format.md says why the bound holds without a check of each value.
// NaN and infinity make their block raw. Nothing is flushed to zero: these kernels are compiled without that mode.
#pragma once
#include "dither.cuh"
#include "rice.cuh"

constexpr float ROUNDER = 12582912.f;      // 1.5 * 2^23: a sum with it has the rounded integer in its low bits
constexpr float BYTE_LIMIT = 126.f;        // largest magnitudes, in steps, that leave room for rounding
constexpr float CONSTANT_LIMIT = 4.f;      // below this, planes are about as short as a constant
constexpr float NARROW_LIMIT = 32766.f;
constexpr float WIDE_LIMIT = 2097150.f;
constexpr float UNKNOWN = -1.f;
constexpr float EVEN_ERROR = 32 / 12.f;    // of a block whose dither will be subtracted, in squared steps

// Returns ROUNDER + q for part i, and adds the squared error, in steps, to `error`.
template <bool RANDOM>
INLINE u32 quantise(float x, float inverse, u32 key, int i, float& error) {
    const float rounded =
        RANDOM ? __fadd_rd(__fmaf_rn(x, inverse, one_to_two(key, i)), ROUNDER - 1) : __fmaf_rn(x, inverse, ROUNDER);
    const float miss = __fmaf_rn(x, inverse, ROUNDER - rounded);
    error = __fmaf_rn(miss, miss, error);
    return __float_as_uint(rounded);
}

// Makes 8 * BYTES planes of gathered bytes, and returns how many are left when repeats of the sign are dropped.
template <int BYTES>
INLINE u32 planes_of_bytes(u32* words) {
#pragma unroll
    for (int byte = 0; byte < BYTES; ++byte) transpose_bits(words + 8 * byte);
    u32 width = words[0] != 0;
#pragma unroll
    for (int j = 1; j < 8 * BYTES; ++j) width = words[j] != words[j - 1] ? j + 1 : width;
    return width;
}

// The same of 32 integers.
template <int BYTES>
INLINE u32 to_planes(u32* words) {
#pragma unroll
    for (int k = 0; k < 8; ++k) transpose_bytes<BYTES>(words, k);
    return planes_of_bytes<BYTES>(words);
}

// Lays the warp's payload out in `stage`, and returns its row without the offset.
template <int BYTES>
INLINE Row stage_tile(const u32* words, u32 count, bool exact, u32* stage) {
    Row row = {};
#pragma unroll
    for (int bit = 0; bit < 5; ++bit) row.width[bit] = bit < 3 + BYTES ? lanes_with(count, 1 << bit) : 0;
    row.exact = BYTES == 4 ? __ballot_sync(ALL_LANES, exact) : 0;
    u32* own = stage + row.count((1u << threadIdx.x % 32) - 1);
#pragma unroll
    for (int j = 0; j < 8 * BYTES; ++j)
        if (j < count) own[j] = words[j];
    return row;
}

template <int BYTES, bool RANDOM>
INLINE Encoded encode_narrow(const Sink& sink, float2 (&v)[BLOCK], u32 key, u32* stage) {
    u32 words[32];
    float error = 0;
    if (RANDOM) key = opaque(key);
#pragma unroll
    for (int i = 0; i < 32; ++i) words[i] = quantise<RANDOM>(part(v, i), sink.inverse, key, i, error);
    const u32 width = to_planes<BYTES>(words);
    const Row row = stage_tile<BYTES>(words, width, false, stage);
    return {row, warp_add(width), error};
}

// The compiler gives inlined arrays of one type one place, so a bare copy would pull all symbols into local memory.
struct CopiedSymbols {
    Symbols lengths;
};

// A tile whose symbols are too large for the entropy code. `key` is that of the dither which folded them, or 0.
RARE Encoded planes_of_symbols(const CopiedSymbols& copy, u32 key, u32* stage) {
    u32 words[32];
#pragma unroll
    for (int i = 0; i < 32; ++i) words[i] = unfolded((copy.lengths[i % BLOCK] >> i / BLOCK * 16) - 1 & 255, key, i);
    const u32 width = to_planes<1>(words);
    return {stage_tile<1>(words, width, false, stage), warp_add(width)};
}

INLINE Encoded encode_symbols(Symbols& lengths, u32 key, u32* stage, float error) {
    const GroupSums sums = group_sums(lengths);
    Encoded tile;
    if (__any_sync(ALL_LANES, sums.any_over(MOST_IN_GROUP))) {
        CopiedSymbols copy;
#pragma unroll
        for (int r = 0; r < BLOCK; ++r) copy.lengths[r] = lengths[r];
        tile = planes_of_symbols(copy, key, stage);
    } else {
        tile = pack(lengths, sums, stage);
    }
    tile.error = error;
    return tile;
}

template <bool RANDOM>
INLINE Encoded encode_coded(const Sink& sink, float2 (&v)[BLOCK], u32 key, u32* stage) {
    if (RANDOM) key = opaque(key);
    const u32 folding = sink.target.dither ? key : 0;
    Symbols lengths;
    float error = 0;
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) {
        u32 both[2];
#pragma unroll
        for (int i = r; i < 32; i += BLOCK) {
            const float integer = __uint_as_float(quantise<RANDOM>(part(v, i), sink.inverse, key, i, error)) - ROUNDER;
            const float side = __uint_as_float(dither_bits(folding, i) & 0x80000000u | __float_as_uint(0.5f));
            both[i / BLOCK] = __float_as_uint(__fadd_rd(fabsf(__fmaf_rn(integer, 2, side)), ROUNDER + SYMBOL_BASE + 1));
        }
        lengths[r] = __byte_perm(both[0], both[1], 0x5410);
    }
    return encode_symbols(lengths, folding, stage, error);
}

INLINE bool near(float x, float y, float flat) {
    return (__float_as_uint(x) == __float_as_uint(y)) | (fabsf(x - y) < flat);
}

INLINE bool near(float2 x, float2 y, float flat) { return near(x.x, y.x, flat) & near(x.y, y.y, flat); }

// A tile with some block that is wide, raw or constant.
template <bool RANDOM>
RARE Encoded encode_any(const Sink& sink, float2 (&v)[BLOCK], float top, bool constant, u32 key, u32* stage) {
    const float2 first = v[0];
    const u32 real = __float_as_uint(first.x), imag = __float_as_uint(first.y);
    float error = 0;
    if (constant) {
#pragma unroll
        for (int i = 0; i < 32; ++i) {
            const float x = part(v, i), y = i < BLOCK ? first.x : first.y;
            const float miss = fabsf(x - y) < sink.flat ? (x - y) * sink.inverse : 0;
            error += miss * miss;
        }
    }
    const bool zero = constant && !(real | imag);
    const bool like_first = (real == __shfl_sync(ALL_LANES, real, 0)) & (imag == __shfl_sync(ALL_LANES, imag, 0));
    if (__all_sync(ALL_LANES, constant && !zero && like_first))
        return {{real, imag, {0, 0, 0, ALL_LANES, ALL_LANES}, ALL_LANES}, 0, error};
    const bool wide = !(top * sink.inverse < NARROW_LIMIT), raw = wide && !(top * sink.fine_inverse < WIDE_LIMIT);
    const float inverse = wide ? sink.fine_inverse : sink.inverse;
    u32 words[32];
    float rounding = 0;
#pragma unroll
    for (int i = 0; i < 32; ++i) {
        const u32 integer = quantise<RANDOM>(part(v, i), inverse, key, i, rounding) - __float_as_uint(ROUNDER);
        words[i] = raw ? __float_as_uint(part(v, i)) : integer;
    }
    u32 count = to_planes<4>(words);
    if (constant) {
        words[0] = real, words[1] = imag, count = zero ? 0 : 2;
    } else {
        const float unit = wide ? sink.target.fine * sink.inverse : 1.f;
        error = raw ? 0 : (sink.target.dither ? EVEN_ERROR : rounding) * unit * unit;
        count = raw ? 32 : wide && count <= NARROW_BITS ? NARROW_BITS + 1 : count;
    }
    const Row row = stage_tile<4>(words, count, constant ? !zero : raw, stage);
    return {row, row.count(ALL_LANES), error};
}

INLINE float squared_norm(float2 (&v)[BLOCK]) {
    float real = 0, imag = 0;
#pragma unroll
    for (int i = 0; i < BLOCK; ++i) real = __fmaf_rn(v[i].x, v[i].x, real), imag = __fmaf_rn(v[i].y, v[i].y, imag);
    return real + imag;
}

// Lane l holds block l of the tile that starts at element `index`. `stage` is TILE_WORDS of shared memory that this
// warp owns. Counting the error is a fifth of the work, so when SAMPLED it is counted for a random sink.error_share of
// the tiles, and scaled up. A caller that knows the block's squared `norm` often spares the search for its largest part.
template <bool RANDOM, bool SAMPLED>
INLINE Encoded encode_tile(const Sink& sink, u64 index, float2 (&v)[BLOCK], u32* stage, float norm = UNKNOWN) {
    const u32 key = RANDOM ? block_key(index / BLOCK + threadIdx.x % 32, sink.seed) : 0;
    const float flat = RANDOM ? 0 : sink.flat;
    bool constant = near(v[15].x, v[0].x, flat) & near(v[6].y, v[0].y, flat), two_bytes = false;
    const bool small = norm != UNKNOWN && norm * (sink.inverse * sink.inverse) < BYTE_LIMIT * (BYTE_LIMIT - 1);
    if (__any_sync(ALL_LANES, constant || !small)) {
        float top = 0;
#pragma unroll
        for (int i = 0; i < 32; ++i) top = larger(top, fabsf(part(v, i)));
        const float steps = top * sink.inverse;
        constant &= !(steps < CONSTANT_LIMIT);
        if (__any_sync(ALL_LANES, constant)) {
#pragma unroll
            for (int i = 1; i < BLOCK; ++i) constant &= near(v[i], v[0], flat);
        }
        if (__any_sync(ALL_LANES, constant || !(steps < NARROW_LIMIT))) {
            float2 copy[BLOCK];
            copy_block(copy, v);
            return encode_any<RANDOM>(sink, copy, top, constant, key, stage);
        }
        two_bytes = __any_sync(ALL_LANES, steps >= BYTE_LIMIT);
    }
    float sampled = 0;
    if (SAMPLED && __shfl_sync(ALL_LANES, key * 0x9e3779b9u >> 8, 0) < sink.error_share * 0x1p24f) {
        const u32 own = opaque(key);
#pragma unroll
        for (int i = 0; i < 32; ++i) quantise<RANDOM>(part(v, i), sink.inverse, own, i, sampled);
        sampled /= sink.error_share;
    }
    Encoded tile = two_bytes    ? encode_narrow<2, RANDOM>(sink, v, key, stage)
                   : CODED == 2 ? encode_coded<RANDOM>(sink, v, key, stage)
                                : encode_narrow<1, RANDOM>(sink, v, key, stage);
    if (SAMPLED) tile.error = sink.target.dither ? EVEN_ERROR : sampled;
    return tile;
}
