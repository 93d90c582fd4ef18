// Turns a block's 32 integers into bit planes and back, in registers. docs/format.md defines the planes.
//
// Integer i is the real part of value i, and integer 16 + i its imaginary part. One byte of integers k, k + 8,
// k + 16 and k + 24 is gathered in word k; transposing the 8 x 8 bit matrices across eight such words gives eight
// planes. No array is indexed by a block's width, so nothing falls into local memory.
#pragma once
#include "common.cuh"

constexpr int NARROW_BITS = 16;  // wider blocks count in the fine step

// Its own inverse.
INLINE void transpose_bits(u32* words) {
#pragma unroll
    for (int stage = 0; stage < 3; ++stage) {
        const int shift = 1 << stage;
        const u32 mask = shift == 4 ? 0x0f0f0f0fu : shift == 2 ? 0x33333333u : 0x55555555u;
#pragma unroll
        for (int pair = 0; pair < 4; ++pair) {
            const int k = pair + (pair & -shift);
            const u32 a = words[k], b = words[k + shift];
#ifdef __CUDA_ARCH__
            // One three-input instruction each; the compiler would split the two constant masks.
            asm("lop3.b32 %0, %1, %2, %3, 0xE4;" : "=r"(words[k]) : "r"(a), "r"(b << shift), "r"(mask));
            asm("lop3.b32 %0, %1, %2, %3, 0xE4;" : "=r"(words[k + shift]) : "r"(a >> shift), "r"(b), "r"(mask));
#else
            words[k] = (a & mask) | ((b << shift) & ~mask);
            words[k + shift] = ((a >> shift) & mask) | (b & ~mask);
#endif
        }
    }
}

// Transposes the 4 x 4 bytes of words k, k + 8, k + 16 and k + 24, as far as the first BYTES of them. Its own inverse.
template <int BYTES>
INLINE void transpose_bytes(u32* words, int k) {
    const u32 a = words[k], b = words[k + 8], c = words[k + 16], d = words[k + 24];
    const u32 ab = __byte_perm(a, b, 0x5140), cd = __byte_perm(c, d, 0x5140);
    words[k] = __byte_perm(ab, cd, 0x5410);
    if (BYTES > 1) words[k + 8] = __byte_perm(ab, cd, 0x7632);
    if (BYTES > 2) {
        const u32 high_ab = __byte_perm(a, b, 0x7362), high_cd = __byte_perm(c, d, 0x7362);
        words[k + 16] = __byte_perm(high_ab, high_cd, 0x5410);
        words[k + 24] = __byte_perm(high_ab, high_cd, 0x7632);
    }
}

INLINE float& part(float2 (&v)[BLOCK], int i) { return i < BLOCK ? v[i].x : v[i - BLOCK].y; }

INLINE void copy_block(float2 (&to)[BLOCK], const float2 (&from)[BLOCK]) {
#pragma unroll
    for (int i = 0; i < BLOCK; ++i) to[i] = from[i];
}

constexpr u32 CODED_TILE = 1u << 31;  // in start_high

// A tile's row: where its payload starts, and each block's code as six bit masks.
struct Row {
    u32 start_low, start_high, width[5], exact;

    __device__ __forceinline__ bool uniform() const { return width[3] & width[4] & (CODED ? exact : ~0u); }
    __device__ __forceinline__ bool coded() const { return CODED && start_high & CODED_TILE && !uniform(); }

    // Payload words of the `blocks` or, in a `coded` tile, nibbles. A raw block is exact with width 0, a constant one
    // exact with width 2.
    __device__ __forceinline__ u32 count(u32 blocks, bool coded = false) const {
        u32 sum = __popc((coded ? exact : exact & ~width[1]) & blocks) << 5;
#pragma unroll
        for (int bit = 0; bit < 5; ++bit) sum += __popc(width[bit] & blocks) << bit;
        return sum;
    }
};

struct Encoded {
    Row row;
    u32 words;    // of payload, in the stage
    float error;  // this lane's squared error, in steps
};

// A segment has fewer than 2^38 elements.
INLINE uint4* row_at(const View& view, u64 index) {
    const u64 inside = index & ((1ull << view.segment_bits) - 1);
    return (uint4*)word_at(view, index >> view.segment_bits, (u32)(inside / TILE * 8));
}
