// A table of phases, and then a rotation of each of some register bits: six multiply-adds a value for one gate, and
// two for each further one, where a matrix takes eight. qtensor_compress/compiler/shears.py derives them.
#pragma once
#include "chunk.cuh"

constexpr u32 SHEARS = 64, PHASES = 1, FLIPS = 2;  // the last kind, and what may be added to it
constexpr u32 PHASES_AT = 16;  // from the shears, a cache line on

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

// The second shear reads the result of the first, so both work in place. Their factors have the sign of `down`, and if
// `up` has the other, a swap follows.
template <int BIT>
INLINE void shear(float2 (&v)[BLOCK], float up, float down) {
    if (!(__float_as_uint(up) | __float_as_uint(down))) return;
    const u32 swap = (__float_as_uint(up) ^ __float_as_uint(down)) & SIGNS;
    up = __uint_as_float(__float_as_uint(up) ^ swap);
    EACH_REGISTER {
        if (r >> BIT & 1) continue;
        v[r] = sheared(v[r], up, v[r | 1 << BIT]);
        v[r | 1 << BIT] = sheared(v[r | 1 << BIT], down, v[r]);
    }
    // Written as a branch, the swap would be predicated, and take as long when it is off.
#pragma unroll 1
    for (u32 left = swap & 1u << 31; left; left += left) flip<1 << BIT>(v);
}

// Fetches the `next` instruction along with the shears, so that the thread waits once for both.
INLINE Fetched stage(float2 (&v)[BLOCK], u32 kind, const float2* table, u32 offset, const Instruction* next) {
    if (kind & PHASES) phases(v, table + PHASES_AT + offset);
    const float4 low = __ldg((const float4*)table), high = __ldg((const float4*)table + 1);
    const Fetched fetched = fetch(next);
    shear<0>(v, low.x, low.y);
    shear<1>(v, low.z, low.w);
    shear<2>(v, high.x, high.y);
    shear<3>(v, high.z, high.w);
    return fetched;
}
