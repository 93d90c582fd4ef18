// Gates on two and three wires in half precision, on the tensor cores.
//
// A product of 16 x 16 by 16 x 8 sums over the part (real or imaginary), the two lowest lane bits and one register
// bit. So those three are the gate's wires. Its other lanes, and one more register bit, are the rows.
#pragma once
#include "twins.cuh"

constexpr u32 IDLE = 1 << 29;  // and above: an entry that would change a wire which the gate leaves alone

#ifdef __CUDA_ARCH__
INLINE float2 matrix_product(float4 a, u32 b0, u32 b1) {
    u32 d0, d1;
    asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%8, %8};"
        : "=r"(d0), "=r"(d1)
        : "r"(__float_as_uint(a.x)), "r"(__float_as_uint(a.y)), "r"(__float_as_uint(a.z)), "r"(__float_as_uint(a.w)), "r"(b0),
          "r"(b1), "r"(0));
    return make_float2(__uint_as_float(d0), __uint_as_float(d1));
}
#endif

// In `offset`, lane bits 0 and 1 are the matrix's old indices, and 3 and 4 its new ones. The first two `columns` are the
// old and the new index of register bit BIT.
template <int BIT>
INLINE void lane_gate(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns) {
    constexpr int OWN = 1 << BIT, ROW = BIT ? 1 : 2;
    u32 first[4], second[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const u32 at = offset ^ register_offset(columns, i);
        const float2 entry = at < IDLE ? __ldg(table + at) : make_float2(0, 0);
        // Lane bit 2 says which part of the result this column of the real matrix makes.
        const float2 twins = transposed(threadIdx.x & 4 ? make_float2(entry.y, entry.x) : make_float2(entry.x, minus(entry.y)));
        first[i] = __float_as_uint(twins.x), second[i] = __float_as_uint(twins.y);
    }
    EACH_REGISTER {
        if (r & (OWN | ROW)) continue;
        const float2 a = transposed(v[r]), b = transposed(v[r | ROW]), c = transposed(v[r | OWN]), d = transposed(v[r | OWN | ROW]);
#pragma unroll
        for (int bit = 0; bit < 2; ++bit) {
            const float2 x = matrix_product(make_float4(a.x, b.x, c.x, d.x), first[2 * bit], first[2 * bit + 1]);
            const float2 y = matrix_product(make_float4(a.y, b.y, c.y, d.y), second[2 * bit], second[2 * bit + 1]);
            v[r | bit * OWN] = transposed(make_float2(x.x, y.x)), v[r | bit * OWN | ROW] = transposed(make_float2(x.y, y.y));
        }
    }
}
