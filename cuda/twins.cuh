// How a pass in half precision loads its chunks and gives them back. docs/architecture.md has the reasons.
//
// A thread block takes two neighbouring chunks, the *twins*. A register holds the same part of the same value of both,
// so every gate, table read and exchange of the float32 kernel serves two values.
#pragma once
#include "chunk.cuh"

// Between (real, imaginary) of each twin, and (first twin, second twin) of each part. Its own inverse.
INLINE float2 transposed(float2 two) {
    const u32 x = __float_as_uint(two.x), y = __float_as_uint(two.y);
    return make_float2(__uint_as_float(__byte_perm(x, y, 0x5410)), __uint_as_float(__byte_perm(x, y, 0x7632)));
}

// For each twin, a random number from 1 to 2 that multiplies its values during the pass. Without it, equal values
// would be rounded alike in every chunk.
INLINE u32 gains_of(u32 chunk, u32 seed) { return (mix(chunk + seed) & 0x03ff03ff) | 0x3c003c00; }

INLINE u64 index_of(const Instruction* op, u32 position) {
    return (u64)thread_offset(op, position, 1) << 32 | thread_offset(op, position, 0);
}

INLINE void load_twins(const View& view, const Instruction* op, u32 position, bool ones, u32 gains, float2 (&v)[BLOCK]) {
    const u32 warps = blockDim.x / 32;
    if (view.half) {
        const uint4 low = __ldg(&op->registers[0]), high = __ldg(&op->registers[1]);
        each_element<float>(view, index_of(op, position), low, high, [&](int r, const float* at) { v[r].x = __ldg(at); });
        each_element<float>(view, index_of(op, position + warps), low, high, [&](int r, const float* at) { v[r].y = __ldg(at); });
        gains = halves(floats(gains).x * view.scale, floats(gains).y * view.scale);
    } else {
#pragma unroll 1
        for (u32 twin = 0; twin < 2; ++twin) {
            const u32 own = position + twin * warps, offset = thread_offset(op, own, 0);
            float2 block[BLOCK];
            load(view, op, own, offset, ones, block);
            if (!view.packed) {
                const float gain = floats(gains >> 16 * twin).x * (ones ? view.scale : 1);
#pragma unroll
                for (int i = 0; i < 32; ++i) part(block, i) *= gain;
            }
            u32 both[BLOCK];
            EACH_REGISTER both[r] = halves(block[r].x, block[r].y);
            if (view.packed) mirror(both, offset);
            EACH_REGISTER v[r] = make_float2(twin ? v[r].y : 0, __uint_as_float(both[r]));
        }
        if (!view.packed) gains = 0x3c003c00;
    }
    EACH_REGISTER {
        const float2 parts = transposed(v[r]);
        v[r] = make_float2(times(parts.x, __uint_as_float(gains)), times(parts.y, __uint_as_float(gains)));
    }
}

// Calls finish(twin, values) for each, in float32.
template <class Finish>
INLINE void each_twin(float2 (&v)[BLOCK], u32 gains, Finish finish) {
    EACH_REGISTER v[r] = transposed(v[r]);
#pragma unroll 1
    for (u32 twin = 0; twin < 2; ++twin) {
        const float inverse = __fdividef(1, floats(gains >> 16 * twin).x);
        float2 block[BLOCK];
        EACH_REGISTER {
            const float2 value = floats(__float_as_uint(v[r].x));
            block[r] = make_float2(value.x * inverse, value.y * inverse), v[r].x = v[r].y;
        }
        finish(twin, block);
    }
}
