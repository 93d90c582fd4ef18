// The end of a pass that stores nothing. For each mask it sums |value|^2, signed by the parity of (index & mask).
// A Walsh-Hadamard transform of each chunk serves all masks at once, so the cost hardly grows with their number.
#pragma once
#include "common.cuh"

// An index is (chunk, thread, register), slowest first. Thread block b adds to row b of `sums`.
struct Parities {
    const u64* masks;
    u64 count;
    double* sums;
};

INLINE void butterflies(float (&p)[BLOCK]) {
#pragma unroll
    for (int bit = 1; bit < BLOCK; bit *= 2) {
#pragma unroll
        for (int r = 0; r < BLOCK; ++r) {
            if (r & bit) continue;
            const float a = p[r], b = p[r | bit];
            p[r] = a + b, p[r | bit] = a - b;
        }
    }
}

// Padded against bank conflicts.
INLINE float& spectrum(u32 i) { return ((float*)shared)[i + i / 32]; }

// Transforms the four bits of the index from STRIDE up.
template <u32 STRIDE>
INLINE void transform(float (&p)[BLOCK]) {
    const u32 base = threadIdx.x / STRIDE * STRIDE * BLOCK + threadIdx.x % STRIDE;
    if (STRIDE > 1) {
#pragma unroll
        for (int r = 0; r < BLOCK; ++r) p[r] = spectrum(base + r * STRIDE);
    }
    butterflies(p);
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) spectrum(base + r * STRIDE) = p[r];
    __syncthreads();
}

// Returns this thread's share of the squared norm.
INLINE float add_parities(const Parities& parities, u32 chunk, const float2 (&v)[BLOCK]) {
    float p[BLOCK], norm = 0;
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) norm += p[r] = __fmaf_rn(v[r].x, v[r].x, v[r].y * v[r].y);
    // Other warps may still be reading an exchange, or the last chunk's spectrum.
    __syncthreads();
    transform<1>(p);
    transform<BLOCK>(p);
    const u32 size = BLOCK * blockDim.x, done = size < 4096 ? 256 : 4096;
    if (done == 4096) transform<BLOCK * BLOCK>(p);
    for (u32 term = threadIdx.x; term < parities.count; term += blockDim.x) {
        const u64 mask = __ldg(parities.masks + term);
        float sum = 0;
        // Each term signs the few bits that are left for itself.
        for (u32 top = 0; top < size; top += done) {
            const float part = spectrum(top + ((u32)mask & (done - 1)));
            sum += __popcll(mask & ((u64)chunk * size + top)) & 1 ? -part : part;
        }
        parities.sums[blockIdx.x * parities.count + term] += sum;
    }
    return norm;
}
