// Decodes one block into a thread's registers.
#pragma once
#include "dither.cuh"
#include "rice.cuh"

constexpr float LEAST_SHIFTED_STEP = 0x1p-110f;  // below this, 2^-16 of a step is not a normal number

// Reads `width` planes into the top of 8 * BYTES, so that the sign needs no extending and no load waits for another.
template <int BYTES>
INLINE void read_planes(const u32* payload, u32 width, u32* planes) {
    const u32* end = one_address(payload + width);
#pragma unroll
    for (int j = 0; j < 8 * BYTES; ++j) planes[j] = 8 * BYTES - j <= width ? __ldg(end + (j - 8 * BYTES)) : 0;
}

// Integers of one or two bytes become floats by being placed under a fixed exponent, which spares the slow conversion
// unit. Flipping the sign plane makes them unsigned first. One fused operation removes the offset and scales: that is
// exact, because the offset has 9 significant bits and a step has at most 15.
template <int BYTES>
INLINE void decode_narrow(const u32* payload, u32 width, float step, float2 (&v)[BLOCK]) {
    u32 planes[8 * BYTES];
    read_planes<BYTES>(payload, width, planes);
    planes[8 * BYTES - 1] = ~planes[8 * BYTES - 1];
#pragma unroll
    for (int byte = 0; byte < BYTES; ++byte) transpose_bits(planes + 8 * byte);
    const float unit = __uint_as_float(__float_as_uint(step) - ((8 * BYTES - width) << 23));
    // Its second byte is never picked. Being no constant, it leaves each pick's one immediate operand to the selector.
    const u32 exponent = (BYTES == 1 ? 0x47000000u : 0x4b000000u) + (width << 8);
    const float offset = unit * (BYTES == 1 ? -0x8080 : -0x808000);
#pragma unroll
    for (int i = 0; i < 32; ++i) {
        const int k = i % 8, byte = i / 8;
        u32 bits;
        if (BYTES == 1) {
            bits = __byte_perm(planes[k], exponent, 0x7404 + 16 * byte);
        } else {
            const u32 pair = __byte_perm(planes[k], planes[k + 8 * (BYTES - 1)], byte < 2 ? 0x5140 : 0x7362);
            bits = __byte_perm(pair, exponent, byte % 2 ? 0x7432 : 0x7410);
        }
        part(v, i) = __fmaf_rn(__uint_as_float(bits), unit, offset);
    }
}

INLINE Row read_row(const View& view, u64 index) {
    const uint4* at = row_at(view, index);
    const uint4 low = __ldg(at), high = __ldg(at + 1);
    return {low.x, low.y, {low.z, low.w, high.x, high.y, high.z}, high.w};
}

RARE void decode_any(const View& view, u64 index, u32 self, const u32* payload, float2 (&v)[BLOCK]) {
    const Row row = read_row(view, index);
    const bool uniform = row.width[3] & row.width[4] & self, exact = row.exact & self;
    const u32 width = uniform ? 0 : row.count(self);
    const float scale = view.scale, unit = (width > NARROW_BITS ? view.fine : view.step) * scale;
    u32 words[32];
    read_planes<4>(payload, width, words);
    const u32 real = uniform ? row.start_low : words[30], imag = uniform ? row.start_high : words[31];
#pragma unroll
    for (int byte = 0; byte < 4; ++byte) transpose_bits(words + 8 * byte);
#pragma unroll
    for (int k = 0; k < 8; ++k) transpose_bytes<4>(words, k);
#pragma unroll
    for (int i = 0; i < 32; ++i) {
        const float kept = __uint_as_float(width == 32 ? words[i] : i < BLOCK ? real : imag);
        const float rounded = __fmul_rn((float)((int)words[i] >> (32 - width) % 32), unit);
        // Multiplying by one would not keep a NaN's bits.
        part(v, i) = !exact ? rounded : scale == 1.f ? kept : kept * scale;
    }
}

struct Block {
    const u32* payload;
    u32 self, width;  // its bit in the row's masks; its planes or, if it is coded, its nibbles
    bool exact, coded;
    u32 shift;  // of a coded block, in bits
};

// The one that holds element `index`.
INLINE Block find_block(const View& view, u64 index) {
    const Row row = read_row(view, index);
    const u32 self = 1u << ((u32)index / BLOCK % 32);
    const u64 start = row.uniform() ? 0 : (u64)(CODED ? row.start_high & ~CODED_TILE : row.start_high) << 32 | row.start_low;
    const bool coded = row.coded(), exact = row.exact & self;
    u32 width = coded && exact ? 32 : 0;
#pragma unroll
    for (int bit = 0; bit < 5; ++bit) width |= row.width[bit] & self ? 1 << bit : 0;
    const u32 before = row.count(self - 1, coded);
    return {word_at(view, index >> view.segment_bits, start) + (coded ? before / 8 : before), self, width, exact && !coded, coded, before % 8 * 4};
}

INLINE void decode_coded(const View& view, u64 index, const Block& block, float2 (&v)[BLOCK]) {
    Symbols symbols;
    unpack(block.payload, block.shift, block.width, symbols);
    const u32 key = view.dither ? block_key(index / BLOCK, view.dither) : 0;
    const float step = view.step * view.scale;
#pragma unroll
    for (int i = 0; i < 32; ++i) {
        // As unfolded, with a size that becomes a float under a fixed exponent.
        const u32 both = symbols[i % BLOCK], sizes = both + BOTH >> 1;
        const float size = __fmaf_rn(__uint_as_float(__byte_perm(sizes, 0x4b000000, i < BLOCK ? 0x7440 : 0x7442)), step, -0x1p23f * step);
        part(v, i) = __uint_as_float(__float_as_uint(size) ^ (both << (i < BLOCK ? 31 : 15) ^ dither_bits(key, i)) & 0x80000000u);
    }
}

// For a warp that has blocks of both kinds. It leaves `v` as it is in the threads whose block is not coded.
RARE void decode_where_coded(const View& view, u64 index, float2 (&v)[BLOCK]) {
    Block block = find_block(view, index);
    block.width *= block.coded;
    float2 own[BLOCK];
    decode_coded(view, index, block, own);
#pragma unroll
    for (int r = 0; r < BLOCK; ++r)
        if (block.coded) v[r] = own[r];
}

// Decodes the block that holds element `index`, times view.scale. The whole warp calls this together, but each
// thread may name any block of any tile. Returns the block's step, times view.scale, or 0 if it is exact.
INLINE float decode_block(const View& view, u64 index, float2 (&v)[BLOCK]) {
    const Block block = find_block(view, index);
    const auto [payload, self, width, exact, coded, shift] = block;
    const float step = view.step * view.scale;
    if (CODED && __all_sync(ALL_LANES, coded)) {
        decode_coded(view, index, block, v);
        return step;
    }
    if (__any_sync(ALL_LANES, coded || exact || width > NARROW_BITS || step < LEAST_SHIFTED_STEP)) {
        float2 copy[BLOCK];
        decode_any(view, index, coded ? 0 : self, payload, copy);
        if (CODED && __any_sync(ALL_LANES, coded)) decode_where_coded(view, index, copy);
        copy_block(v, copy);
        return exact ? 0 : width > NARROW_BITS && !coded ? view.fine * view.scale : step;
    }
    if (__any_sync(ALL_LANES, width > 8)) decode_narrow<2>(payload, width, step, v);
    else decode_narrow<1>(payload, width, step, v);
    return step;
}

// The same, and subtracts the block's dither if the view says so.
INLINE void read_block(const View& view, u64 index, float2 (&v)[BLOCK]) {
    const float step = decode_block(view, index, v);
    if (!view.dither) return;
    const u32 key = block_key(index / BLOCK, view.dither);
#pragma unroll
    for (int i = 0; i < 32; ++i) part(v, i) = __fmaf_rn(1.5f - one_to_two(key, i), step, part(v, i));
}
