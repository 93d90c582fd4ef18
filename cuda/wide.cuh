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

// Reads the matrix again for each group of values, or for each two that differ in the register bit SHARED.
template <int MASK, int SIZE, int SHARED>
INLINE void multiply_groups(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns) {
    constexpr int GROUPS = SHARED ? 2 : 1;
    EACH_REGISTER {
        if (r & (MASK | SHARED)) continue;
        const float4* matrix = (const float4*)(table + (offset ^ register_offset(columns, r)));
        float2 sums[GROUPS][SIZE] = {};
#pragma unroll
        for (int i = 0; i < SIZE * SIZE; i += 2) {
            const float4 two = __ldg(matrix + i / 2);
#pragma unroll
            for (int g = 0; g < GROUPS; ++g) {
                add_product(sums[g][i / SIZE], two.x, two.y, v[r | g * SHARED | spread(i % SIZE, MASK)]);
                add_product(sums[g][i / SIZE], two.z, two.w, v[r | g * SHARED | spread(i % SIZE + 1, MASK)]);
            }
        }
#pragma unroll
        for (int i = 0; i < SIZE; ++i) {
#pragma unroll
            for (int g = 0; g < GROUPS; ++g) v[r | g * SHARED | spread(i, MASK)] = sums[g][i];
        }
    }
}

// Sums the register bits in MASK against a matrix, whose other indices take their places. The matrix may depend on
// any other bit. There are no registers to keep it in, and only enough for the sums of eight values.
template <int MASK, int SIZE>
INLINE void wide_gate(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns) {
    if (SIZE == 4 && !(columns.x | columns.y | columns.z | columns.w))
        multiply_groups<MASK, SIZE, ~MASK & (MASK + 1)>(v, table, offset, columns);
    else
        multiply_groups<MASK, SIZE, 0>(v, table, offset, columns);
}
