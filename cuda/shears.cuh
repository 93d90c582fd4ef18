// A table of phases, and then a rotation of each of some register bits: six multiply-adds a value for one gate, and
// two for each further one, where a matrix takes eight. qtensor_compress/compiler/shears.py derives them.
#pragma once
#include "chunk.cuh"

constexpr u32 SHEARS = 16, WITH_PHASES = 1 << 4;

// The table's fastest bits are register bit 0, three bits of the thread, and the other register bits. So a thread's
// entries lie at fixed distances, and eight lanes read one cache line.
INLINE void phases(float2 (&v)[BLOCK], const float2* entries) {
#pragma unroll
    for (int r = 0; r < BLOCK; r += 2) {
        const float4 two = __ldg((const float4*)entries + 4 * r);
        multiply(v[r], make_float2(two.x, two.y));
        multiply(v[r + 1], make_float2(two.z, two.w));
    }
}

// Returns a + i t b.
INLINE float2 sheared(float2 a, float t, float2 b) { return make_float2(__fmaf_rn(-t, b.y, a.x), __fmaf_rn(t, b.x, a.y)); }

// The second shear reads the result of the first, so both work in place.
template <int BIT>
INLINE void shear(float2 (&v)[BLOCK], const float2* entry) {
    const float4 own = __ldg((const float4*)entry);
    EACH_REGISTER {
        if (r >> BIT & 1) continue;
        v[r] = sheared(v[r], own.x, v[r | 1 << BIT]);
        v[r | 1 << BIT] = sheared(v[r | 1 << BIT], own.y, v[r]);
    }
    // Written as a branch, the swap would be predicated, and take as long when it is off.
#pragma unroll 1
    for (u32 swap = __float_as_uint(own.z); swap; swap >>= 30) {
        EACH_REGISTER {
            if (r >> BIT & 1) continue;
            const float2 other = v[r | 1 << BIT];
            v[r | 1 << BIT] = v[r], v[r] = other;
        }
    }
}

// `which` has a bit for each register bit that is rotated, whose column is then the offset of its shears.
INLINE void shears(float2 (&v)[BLOCK], const float2* tables, u32 offset, const uint4& columns, u32 which) {
    if (which & WITH_PHASES) phases(v, tables + offset);
    if (which & 1) shear<0>(v, tables + columns.x);
    if (which & 2) shear<1>(v, tables + columns.y);
    if (which & 4) shear<2>(v, tables + columns.z);
    if (which & 8) shear<3>(v, tables + columns.w);
}
