// The random numbers of random rounding. docs/format.md defines them.
#pragma once
#include "common.cuh"

constexpr __device__ u32 mix(u32 h) {
    h = (h ^ h >> 16) * 0x85ebca6bu;
    h = (h ^ h >> 13) * 0xc2b2ae35u;
    return h ^ h >> 16;
}

INLINE u32 block_key(u64 block, u64 seed) {
    return mix(((u32)block ^ (u32)seed) + mix((u32)(block >> 32) ^ (u32)(seed >> 32)));
}

INLINE u32 dither_bits(u32 key, int i) { return key * (mix(i + 1) | 1); }

// The integer that a symbol of part i stands for. `key` is that of the dither which folded it, or 0.
INLINE int unfolded(u32 symbol, u32 key, int i) {
    const int size = (symbol + 1) / 2;
    return (int)(symbol << 31 ^ dither_bits(key, i)) < 0 ? -size : size;
}

// One more than the dither of part i.
INLINE float one_to_two(u32 key, int i) { return __uint_as_float(__funnelshift_r(dither_bits(key, i), 0x7fu, 9)); }
