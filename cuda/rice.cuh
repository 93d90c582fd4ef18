// The entropy code of a block, between its 32 symbols and its run of bits. docs/format.md defines it.
//
// A register holds the symbols of one value's two parts. Each is added to SYMBOL_BASE, which makes it a number in half
// precision too. A group of eight unary codes fits one word, so a code takes one shift to write, and two steps to read.
#pragma once
#include "planes.cuh"

typedef u32 Symbols[BLOCK];
constexpr u32 BOTH = 0x10001, SYMBOL_BASE = 0x6400;  // 1,024 in half precision
constexpr u32 MOST_IN_GROUP = 192, MOST_ZEROS_IN_GROUP = 24, MOST_ZEROS = 48;

// The low bits of each symbol that a block of this many nibbles keeps as planes.
INLINE u32 planes_in(u32 nibbles) { return nibbles < 13 ? 0 : (nibbles - 13) / 8; }

// Reads the block that starts `shift` bits into `words`.
INLINE void unpack(const u32* words, u32 shift, u32 nibbles, Symbols& symbols) {
    const u32 planes = planes_in(nibbles);
    const int end = nibbles ? shift + 4 * nibbles - 32 * planes : 0;
    const u32* unary = one_address(words + planes);
    u32 bits[4];
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) symbols[r] = (SYMBOL_BASE + 31) * BOTH;
#pragma unroll
    for (int i = 0; i < 4; ++i) bits[i] = 32 * i < end ? __ldg(unary + i) : ~0u;
#pragma unroll
    for (int i = 0; i < 3; ++i) bits[i] = __funnelshift_r(bits[i], bits[i + 1], shift);
#pragma unroll
    for (int group = 0; group < 4; ++group) {
        u32 window = __brev(bits[0]), used = 256;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const u32 place = top_bit(window), r = group % 2 * 8 + i;
            window = __funnelshift_r(0, window, place), used -= place;
            symbols[r] -= place << group / 2 * 16;
        }
        bits[0] = __funnelshift_rc(bits[0], bits[1], used), bits[1] = __funnelshift_rc(bits[1], bits[2], used);
        bits[2] = __funnelshift_rc(bits[2], 0, used);
    }
#pragma unroll 1
    for (u32 j = 0; j < planes; ++j) {
        const u32 plane = __funnelshift_r(__ldg(words + j), __ldg(words + j + 1), shift);
#pragma unroll
        for (int r = 0; r < BLOCK; ++r) symbols[r] = 2 * symbols[r] - SYMBOL_BASE * BOTH + (plane >> r & BOTH);
    }
}

// The rest take `lengths`: each symbol plus one, which is the length of its unary code.

// The sums of the symbols in groups 0 and 2, and in groups 1 and 3.
struct GroupSums {
    u32 first, second;

    __device__ __forceinline__ bool any_over(u32 most) const {
        return (first + (0x7fff - most) * BOTH | second + (0x7fff - most) * BOTH) & 0x8000 * BOTH;
    }
    __device__ __forceinline__ u32 total() const { return (first + second) * BOTH >> 16; }
};

INLINE GroupSums group_sums(const Symbols& lengths) {
    GroupSums sums = {0 - 8 * (SYMBOL_BASE + 1) * BOTH, 0 - 8 * (SYMBOL_BASE + 1) * BOTH};
#pragma unroll
    for (int r = 0; r < 8; ++r) sums.first += lengths[r], sums.second += lengths[r + 8];
    return sums;
}

template <int GROUP>
INLINE u32 unary_word(const Symbols& lengths) {
    u32 word = 0;
#pragma unroll
    for (int r = 7; r >= 0; --r) word = __funnelshift_l(0x80000000u, word, lengths[GROUP % 2 * 8 + r] >> GROUP / 2 * 16);
    return word;
}

// Neighbouring blocks share a word. The third is seldom reached.
INLINE void put_bits(u32* stage, u32 position, u32 low, u32 high) {
    u32* words = stage + position / 32;
    atomicOr(words, low << position % 32);
    atomicOr(words + 1, __funnelshift_l(low, high, position));
    if (const u32 last = __funnelshift_l(high, 0, position)) atomicOr(words + 2, last);
}

// Of two groups, the first of which has so many zeros.
INLINE void put_unary(u32* stage, u32 position, u32 first, u32 zeros, u32 second) {
    const u64 both = (u64)second << zeros + 8 | first;
    put_bits(stage, position, (u32)both, (u32)(both >> 32));
}

// Lays the warp's payload out in `stage`. No group's sum may pass MOST_IN_GROUP.
INLINE Encoded pack(Symbols& lengths, GroupSums sums, u32* stage) {
    u32 planes = 0, low_bits[4] = {};
#pragma unroll 1
    while (true) {
        const bool too_long = sums.any_over(MOST_ZEROS_IN_GROUP) || sums.total() > MOST_ZEROS;
        if (!__any_sync(ALL_LANES, too_long)) break;
        if (!too_long) continue;
        low_bits[3] = low_bits[2], low_bits[2] = low_bits[1], low_bits[1] = low_bits[0], low_bits[0] = 0, ++planes;
#pragma unroll
        for (int r = 0; r < BLOCK; ++r) {
            low_bits[0] += (~lengths[r] & BOTH) << r;
            lengths[r] = (lengths[r] + (SYMBOL_BASE + 1) * BOTH & ~BOTH) >> 1;
        }
        sums = group_sums(lengths);
    }
    const u32 zeros = sums.total(), least = planes ? 20 : 0;
    const u32 nibbles = planes | zeros ? 8 * planes + 8 + ((zeros < least ? least : zeros) + 3) / 4 : 0;
    Encoded tile = {{0, CODED_TILE}, (warp_add(nibbles) + 7) / 8};
#pragma unroll
    for (int bit = 0; bit < 5; ++bit) tile.row.width[bit] = lanes_with(nibbles, 1 << bit);
    tile.row.exact = lanes_with(nibbles, 32);
    u32 position = 4 * tile.row.count((1u << threadIdx.x % 32) - 1, true);
#pragma unroll 1
    for (u32 word = 0; word < tile.words; word += 64) stage[word + threadIdx.x % 32] = stage[word + threadIdx.x % 32 + 32] = 0;
    __syncwarp();
    if (__any_sync(ALL_LANES, planes)) {
        put_bits(stage, position, low_bits[0], low_bits[1]), put_bits(stage, position + 64, low_bits[2], low_bits[3]);
        position += 32 * planes;
    }
    if (nibbles) {
        const u32 real_zeros = (sums.first + sums.second) % 0x10000;
        put_unary(stage, position, unary_word<0>(lengths), sums.first % 0x10000, unary_word<1>(lengths));
        put_unary(stage, position + 16 + real_zeros, unary_word<2>(lengths), sums.first >> 16, unary_word<3>(lengths));
    }
    return tile;
}
