// For each mask, the sum over a stored tensor of |value|^2, signed by the parity of (index & mask).
// A Walsh-Hadamard transform of each chunk serves all masks at once, so the cost hardly grows with their number.
#include "decode.cuh"

constexpr int THREADS = 256, CHUNK = THREADS * BLOCK;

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

// Covers `count` elements. Thread block b adds to row b of `sums`.
extern "C" __global__ void __launch_bounds__(THREADS)
parities(const __grid_constant__ View view, u64 count, const u64* masks, u64 terms, double* sums) {
    const u32 t = threadIdx.x;
    for (u64 done = (u64)blockIdx.x * CHUNK; done < count; done += (u64)gridDim.x * CHUNK) {
        const u64 own = done + BLOCK * t;
        float2 v[BLOCK];
        if (view.packed) {
            read_block(view, own < count ? own : 0, v);
        } else {
#pragma unroll
            for (int r = 0; r < BLOCK; ++r) {
                v[r] = __ldg(element_at(view, own + r < count ? own + r : 0));
                v[r].x *= view.scale, v[r].y *= view.scale;
            }
        }
        float p[BLOCK];
#pragma unroll
        for (int r = 0; r < BLOCK; ++r) p[r] = own + r < count ? v[r].x * v[r].x + v[r].y * v[r].y : 0;
        __syncthreads();
#pragma unroll
        for (u32 stride = 1; stride < CHUNK; stride *= BLOCK) {
            const u32 base = t / stride * stride * BLOCK + t % stride;
            if (stride > 1) {
#pragma unroll
                for (int r = 0; r < BLOCK; ++r) p[r] = spectrum(base + r * stride);
            }
            butterflies(p);
#pragma unroll
            for (int r = 0; r < BLOCK; ++r) spectrum(base + r * stride) = p[r];
            __syncthreads();
        }
        for (u64 term = t; term < terms; term += THREADS) {
            const float sum = spectrum(masks[term] % CHUNK);
            sums[blockIdx.x * terms + term] += __popcll(masks[term] & done) & 1 ? -sum : sum;
        }
    }
}
