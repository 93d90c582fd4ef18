// Multiplies a chunk by exp(i sum of a_t Z...Z), for any number of terms t.
//
// Each term adds its angle, signed by the bits outside the chunk, to the entry of a table that its bits inside name.
// The table's Walsh-Hadamard transform is then every element's angle. Angles are integers, in 2^-32 of a turn, so sums
// are exact however large, and the order of the atomic additions does not matter.
#pragma once
#include "chunk.cuh"

constexpr u32 DIAGONAL = 48;
// Entry (thread, register) lies in rows of 32, which are padded against bank conflicts. A warp's own are 16 in a row.
constexpr u32 ANGLE_PITCH = 36;

// Transforms the bits of the number of `a` from `least` up.
INLINE void angle_butterflies(u32 (&a)[BLOCK], u32 least) {
#pragma unroll
    for (int bit = 1; bit < BLOCK; bit *= 2) {
        if (bit < least) continue;
        EACH_REGISTER {
            if (r & bit) continue;
            const u32 other = a[r | bit];
            a[r | bit] = a[r] - other, a[r] += other;
        }
    }
}

INLINE void transform_angles(u32* first, u32 stride, u32 least) {
    u32 a[BLOCK];
    EACH_REGISTER a[r] = first[r * stride];
    angle_butterflies(a, least);
    EACH_REGISTER first[r * stride] = a[r];
}

// Least squares fits on the nearest half turn, as in kernels/cpu_diagonal.py. The hardware's sine is coarser.
INLINE float2 phase_of(u32 angle) {
    const float x = (float)(int)(angle << 1) * 0x1p-31f, q = x * x;
    const float cos = __fmaf_rn(__fmaf_rn(__fmaf_rn(-2.3606073e-5f, q, 9.171655e-4f), q, -0.020862188f), q, 0.25366914f);
    const float sin = __fmaf_rn(__fmaf_rn(__fmaf_rn(1.5036031e-4f, q, -4.6710796e-3f), q, 0.07968748f), q, -0.645963f);
    const float sign = __uint_as_float((angle + (1u << 30) & 1u << 31) | 0x3f800000);
    return make_float2(sign * __fmaf_rn(__fmaf_rn(cos, q, -1.2337005f), q, 1), sign * x * __fmaf_rn(sin, q, 1.5707963f));
}

// `masks` are over (chunk, thread, register), slowest first, and are followed by the angles.
INLINE void chunk_angles(u32 (&a)[BLOCK], const u64* masks, u32 terms, u32 position) {
    u32* table = (u32*)shared;
    const u32 warps = blockDim.x / 32, warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    uint4* row = (uint4*)(table + threadIdx.x / 2 * ANGLE_PITCH);
    // Other warps may still be reading an exchange.
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4; ++i) row[2 * i + lane % 2] = make_uint4(0, 0, 0, 0);
    __syncthreads();
    for (u32 term = threadIdx.x; term < terms; term += blockDim.x) {
        const u64 mask = __ldg(masks + term);
        const u32 angle = __ldg((const u32*)(masks + terms) + term), inside = (u32)mask & (BLOCK * blockDim.x - 1);
        const bool odd = __popc((u32)(mask / TILE) & (position - warp)) & 1;
        atomicAdd(table + inside / 32 * ANGLE_PITCH + inside % 32, odd ? -angle : angle);
    }
    __syncthreads();
    // The warp bits, the four upper lane bits, the lowest lane bit, and the register bits.
    transform_angles(table + warp * ANGLE_PITCH + lane, warps * ANGLE_PITCH, BLOCK / warps);
    __syncthreads();
    transform_angles(table + warp * BLOCK * ANGLE_PITCH + lane, ANGLE_PITCH, 1);
    __syncwarp();
    const u32 sign = lane % 2 ? -1 : 1;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const uint4 low = row[i], high = row[i + 4];
        a[4 * i] = low.x + sign * high.x, a[4 * i + 1] = low.y + sign * high.y;
        a[4 * i + 2] = low.z + sign * high.z, a[4 * i + 3] = low.w + sign * high.w;
    }
    // With a barrier at each end, whatever else uses shared memory need not know of this.
    __syncthreads();
    angle_butterflies(a, 1);
}

INLINE void many_phases(float2 (&v)[BLOCK], const u64* masks, u32 terms, u32 position) {
    u32 a[BLOCK];
#if HALF
    // One twin at a time, while the other is multiplied by one. The hardware's sine is good enough here.
#pragma unroll 1
    for (u32 twin = 0; twin < 2; ++twin, position += blockDim.x / 32) {
        chunk_angles(a, masks, terms, position);
        const u32 dither = mix(position * 32 + threadIdx.x % 32 + (u32)__ldg(masks + terms));
        EACH_REGISTER {
            const float angle = (int)a[r] * (3.14159265f * 0x1p-31f);
            const u32 both = dithered_halves(__cosf(angle), dither, __sinf(angle), dither >> 16);
            const u32 real = __byte_perm(both, 0x3c00, twin ? 0x1054 : 0x5410), imag = __byte_perm(both, 0, twin ? 0x3244 : 0x4432);
            multiply(v[r], make_float2(__uint_as_float(real), __uint_as_float(imag)));
        }
    }
#else
    chunk_angles(a, masks, terms, position);
    EACH_REGISTER multiply(v[r], phase_of(a[r]));
#endif
}
