// The instructions that measure the generators of phases and mixers. qtensor_compress/compiler/measuring.py has the
// method, and cost_tables.py beside it the tables.
#pragma once
#include "chunk.cuh"
#include "parities.cuh"

constexpr u32 COSTS = 16;
constexpr u32 COSTS_IN_ROW = 16, SLOT_SHIFT = 5;
constexpr u32 SQUARES_PITCH = 36;  // a value for each lane, padded against bank conflicts

// Each warp has a float for each slot, in shared memory after the chunk and the mailboxes.
INLINE float* warp_sums(u32 warp, u32 slots) { return (float*)(shared + blockDim.x * BLOCK + 16) + warp * slots; }

template <int BIT>
INLINE float flips(const float2 (&v)[BLOCK], u32 slot) {
    float real = 0, imag = 0;
    if (!slot) return 0;
    EACH_REGISTER {
        if (r >> BIT & 1) continue;
        real = __fmaf_rn(v[r].x, v[r | 1 << BIT].x, real), imag = __fmaf_rn(v[r].y, v[r | 1 << BIT].y, imag);
    }
    return real + imag;
}

// Of each two lanes, one adds up their `first` and the other their `second`.
INLINE float dealt(float first, float second, u32 bit) {
    const bool upper = threadIdx.x & bit;
    return (upper ? second : first) + __shfl_xor_sync(ALL_LANES, upper ? first : second, bit);
}

// Ends a stage, whose column for each register bit is that bit's slot, or 0. Lane b ends with the sum for bit b.
INLINE void add_flips(const float2 (&v)[BLOCK], const Instruction* op, u32 slots) {
    const uint4 columns = __ldg(op->registers);
    const u32 slot = __ldg((const u32*)op->registers + threadIdx.x % 4);
    const float low = dealt(flips<0>(v, columns.x), flips<1>(v, columns.y), 1);
    float sum = dealt(low, dealt(flips<2>(v, columns.z), flips<3>(v, columns.w), 1), 2);
#pragma unroll
    for (int d = 4; d < 32; d *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, d);
    if (threadIdx.x % 32 < 4 && slot) warp_sums(threadIdx.x / 32, slots)[slot] += sum;
    __syncwarp();
}

INLINE float sign_of(u32 bits, int bit) { return __uint_as_float(bits >> bit << 31 | 0x3f800000); }

// Each thread transforms its squares over the register bits, and leaves them where its warp read the last exchange.
// Two lanes then take a term, and each signs and adds what half of the warp left for that term's register bits.
INLINE void add_costs(const float2 (&v)[BLOCK], const uint4* table, u32 terms, u32 position, u32 slots) {
    const u32 lane = threadIdx.x % 32;
    float squares[BLOCK], *stage = (float*)own_stage();
    EACH_REGISTER squares[r] = __fmaf_rn(v[r].x, v[r].x, v[r].y * v[r].y);
    butterflies(squares);
    __syncwarp();
    EACH_REGISTER stage[r * SQUARES_PITCH + lane] = squares[r];
    __syncwarp();
    const u64 index = (u64)position * TILE + lane % 2 * (TILE / 2);
#pragma unroll 1
    for (u32 row = 0; row < terms; row += COSTS_IN_ROW) {
        const uint4 entry = __ldg(table + row + lane / 2);
        const float4* half = (const float4*)(stage + entry.x % BLOCK * SQUARES_PITCH + lane % 2 * 16);
        const auto four = [&](int n) {
            const float4 own = half[n];
            const float sign = sign_of(entry.x, 4);
            return __fmaf_rn(sign_of(entry.x, 5), __fmaf_rn(sign, own.w, own.z), __fmaf_rn(sign, own.y, own.x));
        };
        const auto eight = [&](int n) { return __fmaf_rn(sign_of(entry.x, 6), four(n + 1), four(n)); };
        const float weight = __uint_as_float(entry.z ^ __popc(entry.x & (u32)index ^ entry.y & (u32)(index >> 32)) << 31);
        float sum = weight * __fmaf_rn(sign_of(entry.x, 7), eight(2), eight(0));
        // The first lane of the terms that share a slot gathers them.
        const u32 ahead = 2 * (entry.w % COSTS_IN_ROW) + 1 - lane % 2;
#pragma unroll
        for (u32 d = 1; d < 32; d *= 2) {
            const float other = __shfl_down_sync(ALL_LANES, sum, d);
            if (d <= ahead) sum += other;
        }
        if (entry.w & COSTS_IN_ROW && lane % 2 == 0) warp_sums(threadIdx.x / 32, slots)[entry.w >> SLOT_SHIFT] += sum;
        __syncwarp();
    }
}

INLINE void clear_sums(u32 slots) {
    for (u32 slot = threadIdx.x % 32; slot < slots; slot += 32) warp_sums(threadIdx.x / 32, slots)[slot] = 0;
    __syncwarp();
}

// Adds to the thread block's own row, in a fixed order. A run ends with a barrier, so every warp's sums are there.
INLINE void keep_sums(double* sums, u32 slots) {
    for (u32 slot = threadIdx.x; slot < slots; slot += blockDim.x) {
        double sum = 0;
        for (u32 warp = 0; warp < blockDim.x / 32; ++warp) sum += warp_sums(warp, slots)[slot];
        sums[slots * blockIdx.x + slot] += sum;
    }
}
