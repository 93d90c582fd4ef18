// The instructions that undo phases and mixers, and measure their generators as they go.
// qtensor_compress/compiler/measuring.py describes their tables and their sums.
#pragma once
#include "chunk.cuh"

constexpr u32 UNDO = 16;  // added to the kind of a multiplication or a gate

// Each warp has a pair of sums for each slot, in shared memory after the chunk and the mailboxes.
INLINE float& warp_sum(u32 slot, u32 warp, u32 which) {
    return ((float*)(shared + blockDim.x * BLOCK + 16))[2 * (THREADS / 32 * slot + warp) + which];
}

// Even lanes add up the costs and odd lanes the flips, which takes five shuffles for both.
INLINE void add_sums(u32 slot, float cost, float flips) {
    const u32 odd = threadIdx.x & 1;
    float sum = (odd ? flips : cost) + __shfl_xor_sync(ALL_LANES, odd ? cost : flips, 1);
#pragma unroll
    for (int d = 2; d < 32; d *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, d);
    if (threadIdx.x % 32 < 2) warp_sum(slot, threadIdx.x / 32, odd) += sum;
}

INLINE float plus_square(float sum, float2 a) { return __fmaf_rn(a.x, a.x, __fmaf_rn(a.y, a.y, sum)); }

// Returns the flips.
template <int BIT>
INLINE float mix_only(float2 (&v)[BLOCK], float cosine, float sine) {
    float flips = 0;
    EACH_REGISTER {
        if (r >> BIT & 1) continue;
        float2 &a = v[r], &b = v[r | 1 << BIT];
        const float2 to_a = make_float2(-sine * b.y, sine * b.x), to_b = make_float2(-sine * a.y, sine * a.x);
        a = make_float2(__fmaf_rn(a.x, cosine, to_a.x), __fmaf_rn(a.y, cosine, to_a.y));
        b = make_float2(__fmaf_rn(b.x, cosine, to_b.x), __fmaf_rn(b.y, cosine, to_b.y));
        flips = __fmaf_rn(a.x, b.x, __fmaf_rn(a.y, b.y, flips));
    }
    return flips;
}

template <int BIT, bool VARIES>
INLINE void undo_gate(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns, u32 slot) {
    float4 entry;
    float cost = 0, flips = 0;
    if (!VARIES) {
        entry = __ldg((const float4*)(table + offset));
        // About a third of the gates come with no phases.
        if (__all_sync(ALL_LANES, entry.y == 0 && entry.z == 0))
            return add_sums(slot, 0, mix_only<BIT>(v, entry.x, entry.x * entry.w));
        float squares[2] = {0, 0};
        EACH_REGISTER squares[r >> BIT & 1] = plus_square(squares[r >> BIT & 1], v[r]);
        cost = entry.z * (squares[0] - squares[1]);
        // Adds nothing, but puts the squares first. The compiler would put them last, and spill the old values.
        entry.y = __fmaf_rn(0.0f, cost, entry.y);
    }
    EACH_REGISTER {
        if (r >> BIT & 1) continue;
        float2 &a = v[r], &b = v[r | 1 << BIT];
        if (VARIES) {
            entry = __ldg((const float4*)(table + (offset ^ register_offset(columns, r))));
            cost = __fmaf_rn(entry.z, __fmaf_rn(-b.x, b.x, __fmaf_rn(-b.y, b.y, plus_square(0, a))), cost);
        }
        float2 p = a, q = b;
        multiply(p, make_float2(entry.x, entry.y));
        multiply(q, make_float2(entry.x, -entry.y));
        a = make_float2(__fmaf_rn(-entry.w, q.y, p.x), __fmaf_rn(entry.w, q.x, p.y));
        b = make_float2(__fmaf_rn(-entry.w, p.y, q.x), __fmaf_rn(entry.w, p.x, q.y));
        flips = __fmaf_rn(a.x, b.x, __fmaf_rn(a.y, b.y, flips));
    }
    add_sums(slot, cost, flips);
}

INLINE float sign_of(u32 parities, u32 term) { return __uint_as_float(parities >> term << 31 | 0x3f800000); }

// Bit t of `parities` and of each column belongs to term t.
INLINE void measure(const float2 (&v)[BLOCK], const float2* table, u32 parities, const uint4& columns, u32 slot, u32 terms) {
    float squares[BLOCK];
    EACH_REGISTER squares[r] = plus_square(0, v[r]);
#pragma unroll 1
    for (u32 term = 0; term < terms; ++term) {
        const float x = sign_of(columns.x, term), y = sign_of(columns.y, term), z = sign_of(columns.z, term);
        const auto pair = [&](int r) { return __fmaf_rn(x, squares[r + 1], squares[r]); };
        const auto four = [&](int r) { return __fmaf_rn(y, pair(r + 2), pair(r)); };
        const auto eight = [&](int r) { return __fmaf_rn(z, four(r + 4), four(r)); };
        const float weight = __ldg((const float4*)table + term).z * sign_of(parities, term);
        add_sums(slot + term, weight * __fmaf_rn(sign_of(columns.w, term), eight(8), eight(0)), 0);
    }
}

// With a number of terms above its slot, it only measures them.
INLINE void undo_phases(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns, u32 slot) {
    if (slot >> 16) return measure(v, table, offset, columns, slot & 0xffff, slot >> 16);
    float cost = 0;
    EACH_REGISTER {
        const float4 entry = __ldg((const float4*)(table + (offset ^ register_offset(columns, r))));
        cost = __fmaf_rn(entry.z, plus_square(0, v[r]), cost);
        multiply(v[r], make_float2(entry.x, entry.y));
    }
    add_sums(slot, cost, 0);
}

// A lane clears the sums that it will add to, so no barrier is needed.
INLINE void clear_sums(u32 slots) {
    if (threadIdx.x % 32 < 2)
        for (u32 slot = 0; slot < slots; ++slot) warp_sum(slot, threadIdx.x / 32, threadIdx.x & 1) = 0;
}

// Adds to the thread block's own row, in a fixed order. A run ends with a barrier, so every warp's sums are there.
INLINE void keep_sums(double* sums, u32 slots) {
    for (u32 i = threadIdx.x; i < 2 * slots; i += blockDim.x) {
        double sum = 0;
        for (u32 warp = 0; warp < blockDim.x / 32; ++warp) sum += warp_sum(i / 2, warp, i % 2);
        sums[2 * slots * blockIdx.x + i] += sum;
    }
}
