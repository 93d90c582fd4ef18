// How a pass in half precision loads its chunks and gives them back. docs/architecture.md has the reasons.
//
// A thread block takes two neighbouring chunks, the *twins*. A register holds the same part of the same value of both,
// so every gate, table read and exchange of the float32 kernel serves two values. At either end of the pass, each twin's
// block is *paired*: a register holds both parts of one value.
#pragma once
#include "chunk.cuh"
#include "half_codec.cuh"

// Between pairs for each twin, and twins for each part. Its own inverse.
INLINE float2 transposed(float2 two) {
    const u32 x = __float_as_uint(two.x), y = __float_as_uint(two.y);
    return make_float2(__uint_as_float(__byte_perm(x, y, 0x5410)), __uint_as_float(__byte_perm(x, y, 0x7632)));
}

// For each twin, a random number from 1 to 2 that multiplies its values during the pass. Without it, equal values would
// be rounded alike in every chunk. Its product with the operand's step is exact in half precision.
INLINE float2 gains_of(const View& view, u32 chunk, u32 seed) {
    const float2 drawn = floats((mix(chunk + seed) & 0x03ff03ff) | 0x3c003c00);
    const float step = has_half_step(view) ? view.step * view.scale : 1;
    const float2 steps = floats(halves(drawn.x * step, drawn.y * step));
    return make_float2(__fdividef(steps.x, step), __fdividef(steps.y, step));
}

INLINE u64 index_of(const Instruction* op, u32 position) {
    return (u64)thread_offset(op, position, 1) << 32 | thread_offset(op, position, 0);
}

// What the second twin's index differs by.
INLINE u64 twin_column(const Instruction* op) {
    const u32 place = __popc(blockDim.x / 32 - 1);
    return (u64)__ldg(&op->outer[1][place]) << 32 | __ldg(&op->outer[0][place]);
}

// The general paths keep both twins in local memory, which leaves the common ones their registers.
INLINE void load_any(const View& view, const Instruction* op, u32 position, float2 gains, Paired (&out)[2]) {
#pragma unroll 1
    for (u32 twin = 0; twin < 2; ++twin, position += blockDim.x / 32) {
        const float gain = twin ? gains.y : gains.x;
        float2 block[BLOCK];
        load(view, op, position, thread_offset(op, position, 0), false, block);
        EACH_REGISTER out[twin][r] = pair_of(block[r].x * gain, block[r].y * gain);
    }
}

INLINE void load_twins(const View& view, const Instruction* op, u32 position, bool ones, float2 gains, float2 (&v)[BLOCK]) {
    const u64 index = index_of(op, position), other = index ^ twin_column(op);
    const float scales = pair_of(gains.x * view.scale, gains.y * view.scale);
    Paired first, second;
    if (ones) {
        EACH_REGISTER v[r] = make_float2(scales, 0);
        return;
    }
    if (view.half) {
        const uint4 low = __ldg(&op->registers[0]), high = __ldg(&op->registers[1]);
        each_element<float>(view, index, low, high, [&](int r, const float* at) { first[r] = __ldg(at); });
        each_element<float>(view, other, low, high, [&](int r, const float* at) { second[r] = __ldg(at); });
        EACH_REGISTER {
            const float2 parts = transposed(make_float2(first[r], second[r]));
            v[r] = make_float2(times(parts.x, scales), times(parts.y, scales));
        }
        return;
    }
    Block one, two;
    bool bytes = has_half_step(view), coded = false;
    if (bytes) {
        one = find_block(view, index), two = find_block(view, other);
        coded = CODED && __all_sync(ALL_LANES, one.coded && two.coded);
        bytes = !coded && __all_sync(ALL_LANES, has_bytes(one) && has_bytes(two));
    }
    if (coded) {
        read_coded(view, one, index, gains.x, first);
        read_coded(view, two, other, gains.y, second);
    } else if (bytes) {
        read_bytes(view, one, index, gains.x, first);
        read_bytes(view, two, other, gains.y, second);
    } else {
        Paired copy[2];
        load_any(view, op, position, gains, copy);
        EACH_REGISTER first[r] = copy[0][r], second[r] = copy[1][r];
    }
    if (view.packed && __any_sync(ALL_LANES, (index | other) % BLOCK)) mirror(first, index), mirror(second, other);
    EACH_REGISTER v[r] = transposed(make_float2(first[r], second[r]));
}

// The rest take paired twins, and what undoes their gains.
INLINE void paired(const float2 (&v)[BLOCK], Paired& first, Paired& second) {
    EACH_REGISTER {
        const float2 two = transposed(v[r]);
        first[r] = two.x, second[r] = two.y;
    }
}

// Returns the squared norm.
INLINE float store_halves(const Sink& sink, const Instruction* op, u64 index, const Paired& block, float undo) {
    const float factor = twice(undo);
    each_element<float>(sink.target, index, __ldg(&op->registers[0]), __ldg(&op->registers[1]),
                        [&](int r, float* at) { *global(at) = times(block[r], factor); });
    return squared_norm(block) * (undo * undo);
}

// Returns the squared error. `index` is that of the first twin's tile, and `other` of the second's.
INLINE float store_any(const Sink& sink, u64 index, u64 other, const Paired (&blocks)[2], float2 undo) {
    float error = 0;
#pragma unroll 1
    for (u32 twin = 0; twin < 2; ++twin) {
        float2 v[BLOCK];
        widened(blocks[twin], twin ? undo.y : undo.x, v);
        error += store_packed(sink, (twin ? other : index) + threadIdx.x % 32 * BLOCK, v).y;
        __syncwarp();
    }
    return error;
}

INLINE void store_bytes(const Sink& sink, u64 index, const Paired& block, float undo) {
    write_tile(sink, index, encode_bytes(sink, index, block, undo, own_stage()), true, own_stage(), mailboxes());
    __syncwarp();
}

// Returns the squared norm and the squared error. A tile outside the sink is an image that a symmetric tensor drops.
INLINE float2 store_packed(const Sink& sink, u64 index, u64 other, const Paired& first, const Paired& second, float2 undo) {
    const float one = squared_norm(first) * (undo.x * undo.x), two = squared_norm(second) * (undo.y * undo.y);
    index = __shfl_sync(ALL_LANES, index, 0), other = __shfl_sync(ALL_LANES, other, 0);
    const bool present = index < sink.size;
    if (__all_sync(ALL_LANES, present && takes_bytes(sink, larger(one, two)))) {
        store_bytes(sink, index, first, undo.x), store_bytes(sink, other, second, undo.y);
        return make_float2(one + two, 2 * EVEN_ERROR);
    }
    Paired copy[2];
    EACH_REGISTER copy[0][r] = first[r], copy[1][r] = second[r];
    return make_float2(present ? one + two : 0, store_any(sink, index, other, copy, undo));
}
