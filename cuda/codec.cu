// The codec on plain arrays. A warp takes one tile at a time, and turns it in shared memory between the order in
// which device memory is read well (a lane an element) and the codec's (a lane a block).
#include "claim.cuh"
#include "decode.cuh"

constexpr int THREADS = 256, WARPS = THREADS / 32;

// Each block is padded by one element, so that neither order meets a bank conflict.
INLINE float2* stage() { return shared + threadIdx.x / 32 * (TILE + 32); }
INLINE float2& by_element(u32 lane, int i) { return (stage() + lane + lane / BLOCK)[34 * i]; }
INLINE float2& by_block(u32 lane, int i) { return (stage() + (BLOCK + 1) * lane)[i]; }

INLINE u64 first_warp() { return ((u64)blockIdx.x * blockDim.x + threadIdx.x) / 32; }
INLINE u64 all_warps() { return (u64)gridDim.x * blockDim.x / 32; }

template <bool RANDOM>
INLINE void encode_array(const float2* values, const Sink& sink, u64 tiles, u64 stride, double* totals) {
    const u32 lane = threadIdx.x % 32;
    Mailbox* boxes = (Mailbox*)(shared + WARPS * (TILE + 32));
    double error = 0;
    // All warps of a thread block make the same number of rounds, so they meet its barriers in one order.
    for (u64 tile = first_warp(); tile / WARPS * WARPS < tiles; tile += all_warps()) {
        const u64 index = (stride > 1 ? tile * stride + ((u64)mix((u32)tile) * stride >> 32) : tile) * TILE;
        const int left = (tile >= tiles ? 0 : sink.size - index < TILE ? (int)(sink.size - index) : TILE) - lane;
        const float2* source = values + index + lane;
        float2 v[BLOCK];
#pragma unroll
        for (int i = 0; i < BLOCK; ++i) v[i] = 32 * i < left ? __ldg(source + 32 * i) : make_float2(0, 0);
        __syncwarp();
#pragma unroll
        for (int i = 0; i < BLOCK; ++i) by_element(lane, i) = v[i];
        __syncwarp();
#pragma unroll
        for (int i = 0; i < BLOCK; ++i) v[i] = by_block(lane, i);
        __syncwarp();
        const Encoded encoded = encode_tile<RANDOM, false>(sink, index, v, (u32*)stage());
        error += encoded.error;
        write_tile(sink, index, encoded, tile < tiles, (u32*)stage(), boxes);
    }
    add_totals(totals, 0, error);
}

// Encodes one tile, picked at random, from each run of `stride`; `tiles` in all.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
encode(const float2* values, const __grid_constant__ Sink sink, u64 tiles, u64 stride, double* totals) {
    if (sink.random) encode_array<true>(values, sink, tiles, stride, totals);
    else encode_array<false>(values, sink, tiles, stride, totals);
}

// Decodes `count` elements, from the start of tile `first_tile`.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
decode(const __grid_constant__ View view, u64 first_tile, u64 count, float2* out) {
    const u32 lane = threadIdx.x % 32;
    for (u64 done = first_warp() * TILE; done < count; done += all_warps() * TILE) {
        float2 v[BLOCK];
        decode_block(view, first_tile * TILE + done + BLOCK * lane, v);
        __syncwarp();
#pragma unroll
        for (int i = 0; i < BLOCK; ++i) by_block(lane, i) = v[i];
        __syncwarp();
        const int left = (count - done < TILE ? (int)(count - done) : TILE) - lane;
        float2* target = out + done + lane;
#pragma unroll
        for (int i = 0; i < BLOCK; ++i)
            if (32 * i < left) target[32 * i] = by_element(lane, i);
    }
}

INLINE void widen(float x, float& low, float& high) {
    if (fabsf(x) <= 3.402823466e38f) low = fminf(low, x), high = fmaxf(high, x);
}

// The least and greatest finite part, as one pair for each warp.
extern "C" __global__ void __launch_bounds__(THREADS) extremes(const float2* values, u64 count, float2* pairs) {
    float low = __uint_as_float(0x7f800000u), high = -low;
#pragma unroll 8
    for (u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += 32 * all_warps()) {
        const float2 value = __ldg(values + i);
        widen(value.x, low, high);
        widen(value.y, low, high);
    }
    for (int d = 16; d; d >>= 1) {
        low = fminf(low, __shfl_xor_sync(ALL_LANES, low, d));
        high = fmaxf(high, __shfl_xor_sync(ALL_LANES, high, d));
    }
    if (threadIdx.x % 32 == 0) pairs[first_warp()] = make_float2(low, high);
}
