// Gates on two and three register bits, which only the passes that have them compile.
#pragma once
#include "chunk.cuh"

constexpr u32 WIDE_GATE = 32;  // plus the mask of its register bits

// The bits of `number`, spread over those of `mask`.
INLINE constexpr int spread(int number, int mask) {
    int bits = 0;
    for (int bit = 1; bit < BLOCK; bit *= 2)
        if (mask & bit) bits |= number & 1 ? bit : 0, number /= 2;
    return bits;
}

INLINE void add_product(float2& sum, float real, float imag, float2 by) {
    sum.x = __fmaf_rn(real, by.x, __fmaf_rn(-imag, by.y, sum.x));
    sum.y = __fmaf_rn(real, by.y, __fmaf_rn(imag, by.x, sum.y));
}

// Sums the register bits in MASK against a matrix, whose other indices take their places. The matrix may depend on
// any other bit. There are no registers to keep it in, so it is read again for each group of values.
template <int MASK, int SIZE>
INLINE void wide_gate(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns) {
    EACH_REGISTER {
        if (r & MASK) continue;
        const float4* matrix = (const float4*)(table + (offset ^ register_offset(columns, r)));
        float2 sums[SIZE] = {};
#pragma unroll
        for (int i = 0; i < SIZE * SIZE; i += 2) {
            const float4 two = __ldg(matrix + i / 2);
            add_product(sums[i / SIZE], two.x, two.y, v[r | spread(i % SIZE, MASK)]);
            add_product(sums[i / SIZE], two.z, two.w, v[r | spread(i % SIZE + 1, MASK)]);
        }
#pragma unroll
        for (int i = 0; i < SIZE; ++i) v[r | spread(i, MASK)] = sums[i];
    }
}
