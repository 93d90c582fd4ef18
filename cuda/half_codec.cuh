// The codec for values in half precision. It has code of its own only for the common case: even noise, and a tile whose
// integers are bytes. That reads the top eight bits of each dither, and so differs from float32's by 1/512 of a step.
#pragma once
#include "arithmetic.cuh"
#include "decode.cuh"
#include "encode.cuh"

// Each `float` holds a real and an imaginary part.
typedef float Paired[BLOCK];

INLINE float pair_of(float low, float high) { return __uint_as_float(halves(low, high)); }
INLINE float twice(float x) { return pair_of(x, x); }

INLINE void widened(const Paired& block, float factor, float2 (&v)[BLOCK]) {
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) {
        const float2 value = floats(__float_as_uint(block[r]));
        v[r] = make_float2(value.x * factor, value.y * factor);
    }
}

// In float32, since squares do not fit half precision.
INLINE float squared_norm(const Paired& block) {
    float2 v[BLOCK];
    widened(block, 1, v);
    return squared_norm(v);
}

// The top bytes of value r's two dithers, as subnormal numbers: 2^-16 times the dither, less half of its last place.
INLINE float dither_pair(u32 key, int r) {
    return __uint_as_float(__byte_perm(dither_bits(key, r), dither_bits(key, r + BLOCK), 0x0703) & 0x00ff00ff);
}
constexpr float MIDDLE = 0.5f - 0x1p-9f;

// The step, and 2^17 times it, must be normal numbers.
INLINE bool has_half_step(const View& view) {
    return view.dither && view.step * view.scale > 0x1p-14f && view.step * view.scale < 0.49f;
}

INLINE bool has_bytes(const Block& block) { return !block.exact && !block.coded && block.width <= 8; }

// Reads such a block, which holds element `index`, times `gain`.
INLINE void read_bytes(const View& view, const Block& block, u64 index, float gain, Paired& out) {
    u32 planes[8];
    read_planes<1>(block.payload, block.width, planes);
    planes[7] = ~planes[7];
    transpose_bits(planes);
    // Under a fixed exponent, a byte is 1,152 plus its integer times 2^(8 - width).
    const float step = gain * (view.step * view.scale), place = __uint_as_float(block.width + 119 << 23);
    const float steps = twice(step), unit = twice(place), offset = twice(-1152 * place);
    const float slope = twice(-0x1p16f * step), middle = twice(MIDDLE * step);
    const u32 key = block_key(index / BLOCK, view.dither);
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) {
        const float integers = times_plus(__uint_as_float(__byte_perm(planes[r % 8], 0x64, r < 8 ? 0x4240 : 0x4341)), unit, offset);
        out[r] = times_plus(integers, steps, times_plus(dither_pair(key, r), slope, middle));
    }
}

// The same of a coded block.
INLINE void read_coded(const View& view, const Block& block, u64 index, float gain, Paired& out) {
    Symbols symbols;
    unpack(block.payload, block.shift, block.width, symbols);
    const float step = gain * (view.step * view.scale), slope = twice(-0x1p16f * step), middle = twice(MIDDLE * step);
    const u32 key = block_key(index / BLOCK, view.dither), steps = halves(step, step);
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) {
        // This is 1,024.25 plus half the symbol, rounded to an integer. An even symbol's has the sign of the dither.
        const float rounded = times_plus(__uint_as_float(symbols[r]), twice(0.5f - 0x1p-12f), twice(512.5f));
        const float dither = times_plus(dither_pair(key, r), slope, middle);
        const u32 signed_steps = (symbols[r] << 15 ^ __float_as_uint(dither)) & SIGNS | steps;
        out[r] = times_plus(times_plus(rounded, twice(1), twice(-1024)), __uint_as_float(signed_steps), dither);
    }
}

// Whether a block of this squared norm will have bytes, and the step's inverse is in range.
INLINE bool takes_bytes(const Sink& sink, float norm) {
    const bool usual = sink.target.dither && sink.inverse < 0x1p15f && sink.inverse > 0x1p-10f;
    return usual && norm * (sink.inverse * sink.inverse) < BYTE_LIMIT * (BYTE_LIMIT - 1);
}

// As encode_tile, for such blocks, times `factor`.
INLINE Encoded encode_bytes(const Sink& sink, u64 index, const Paired& block, float factor, u32* stage) {
    const u32 key = block_key(index / BLOCK + threadIdx.x % 32, sink.seed);
    // The dither is in double steps, because 2^16 is out of range. A sum with 1,536 has the nearest integer in its low byte.
    // Values must not be counted in steps before that sum: some would round to a tie, and ties favour even integers. The
    // error would then follow the value, and no longer divide out.
    const float inverse = twice(factor * sink.inverse), steps = twice(__fdividef(2, factor * sink.inverse));
    u32 integers[BLOCK], words[8];
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) {
        const float dither = times_plus(dither_pair(key, r), twice(0x1p15f), twice(-MIDDLE / 2));
        float rounded = times_plus(times_plus(dither, steps, block[r]), inverse, twice(1536));
        if (CODED == 2) {
            // A symbol plus one is 1/2 more than the distance of twice its integer from 1/2 on the dither's side.
            const float side = __uint_as_float(__float_as_uint(dither) & SIGNS | halves(0.5f, 0.5f));
            const float distance = magnitude(times_plus(side, twice(-1), times_plus(rounded, twice(2), twice(-3072))));
            rounded = times_plus(distance, twice(1 + 0x1p-10f), twice(1024));
        }
        integers[r] = __float_as_uint(rounded);
    }
    if (CODED == 2) return encode_symbols(integers, key, stage, EVEN_ERROR);
#pragma unroll
    for (int k = 0; k < 8; ++k) words[k] = __byte_perm(integers[k], integers[k + 8], 0x6240);
    const u32 width = planes_of_bytes<1>(words);
    return {stage_tile<1>(words, width, false, stage), warp_add(width), EVEN_ERROR};
}
