// Types shared with the launchers, page lookup and warp reductions.
// The structs mirror the named tuples of qtensor_compress/codec/views.py, field for field.
#pragma once

// 1 if a kernel can read tiles that are entropy-coded, and 2 if it also writes them.
#ifndef CODED
#define CODED 0
#endif

typedef unsigned int u32;
typedef unsigned long long u64;

#define INLINE static __device__ __forceinline__
// A rare path. Called on a copy of the block in local memory, it leaves the common paths their registers. The whole warp
// must call it, since its arguments may lie in uniform registers.
#define RARE static __device__ __noinline__
constexpr u32 ALL_LANES = 0xffffffffu;
constexpr int BLOCK = 16;         // complex values in a block; one thread holds one block
constexpr int TILE = 512;         // complex values in a tile; one warp holds one tile
constexpr int TILE_WORDS = 1024;  // the most payload that a tile can have

// Where a tensor lies. With pitch 0, `pages` is the address of its one buffer, and otherwise that of a page table.
struct View {
    u64 pages;
    u32 pitch, page_bits, segment_bits, packed;
    u64 origin;
    float step, fine, scale;
    u32 dither;
    float floor;
    u32 half;
};

// Where a tensor is written, and how it is rounded.
struct Sink {
    View target;
    u64 size, cursor, capacity;
    u32 measure, random;
    u64 seed;
    float inverse, fine_inverse, flat, error_share;
};

extern __shared__ float2 shared[];

INLINE u32* word_at(const View& view, u32 segment, u64 word) {
    if (!view.pitch) return (u32*)view.pages + word;
    const u32 bits = view.page_bits;
    const u32 page = segment * view.pitch + (u32)(word >> bits);
    return (u32*)__ldg((const u64*)view.pages + page) + ((u32)word & ((1u << bits) - 1));
}

INLINE float2* element_at(const View& view, u64 index) { return (float2*)word_at(view, 0, 2 * index); }

// Tells the compiler that an address which came from a page table is not in shared memory.
template <class T>
INLINE T* global(T* address) {
#ifdef __CUDA_ARCH__
    __builtin_assume(__isGlobal(address));
#endif
    return address;
}

// Keeps the compiler from folding the terms of this address into every address that is made from it.
template <class T>
INLINE T* one_address(T* address) {
#ifdef __CUDA_ARCH__
    asm("" : "+l"(address));
#endif
    return address;
}

// The same value, computed here and now: the compiler cannot move work across this, which would cost registers.
template <class T>
INLINE T opaque(T value) {
    return __shfl_sync(ALL_LANES, value, threadIdx.x % 32);
}

// The larger of two numbers, or NaN if either is one.
INLINE float larger(float a, float b) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a != a || a > b ? a : b;
#endif
}

// The lanes whose `bits` have the bit `mask`. Written plainly, the test takes three instructions in place of one.
INLINE u32 lanes_with(u32 bits, u32 mask) {
#ifdef __CUDA_ARCH__
    asm volatile("{.reg .pred p; and.b32 %0, %0, %1; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, -1;}" : "+r"(bits) : "r"(mask));
    return bits;
#else
    return __ballot_sync(ALL_LANES, bits & mask);
#endif
}

// The place of the highest bit that is set. Written plainly, it takes two instructions more.
INLINE u32 top_bit(u32 x) {
#ifdef __CUDA_ARCH__
    asm("bfind.u32 %0, %0;" : "+r"(x));
    return x;
#else
    return x ? 31 - __builtin_clz(x) : ~0u;
#endif
}

INLINE u32 warp_xor(u32 x) {
#if __CUDA_ARCH__ >= 800
    return __reduce_xor_sync(ALL_LANES, x);
#else
    for (int d = 16; d; d >>= 1) x ^= __shfl_xor_sync(ALL_LANES, x, d);
    return x;
#endif
}

INLINE u32 warp_add(u32 x) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, x);
#else
    for (int d = 16; d; d >>= 1) x += __shfl_xor_sync(ALL_LANES, x, d);
    return x;
#endif
}

// Adds the thread block's two sums to its own pair in `totals`. No atomics, so that a run repeats to the last bit.
INLINE void add_totals(double* totals, double first, double second) {
    for (int d = 16; d; d >>= 1) {
        first += __shfl_xor_sync(ALL_LANES, first, d);
        second += __shfl_xor_sync(ALL_LANES, second, d);
    }
    double* sums = (double*)shared;
    __syncthreads();
    if (threadIdx.x % 32 == 0) {
        sums[threadIdx.x / 16] = first;
        sums[threadIdx.x / 16 + 1] = second;
    }
    __syncthreads();
    if (threadIdx.x < 2) {
        double sum = 0;
        for (u32 warp = 0; warp < blockDim.x / 32; ++warp) sum += sums[2 * warp + threadIdx.x];
        totals[2 * blockIdx.x + threadIdx.x] += sum;
    }
}
