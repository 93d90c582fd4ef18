// Adds up |value|^2, and counts the elements, by their cost: a sum of signed integers, which diagonal.cuh gives for a
// whole chunk. qtensor_compress/kernels/bins.py defines levels and bins.
//
// All sums are integers, so the order of the atomic additions does not matter. The bins near the mean cost take nearly
// all elements, and have slots in shared memory. If they are few they have several each, so that lanes seldom collide.
#include "diagonal.cuh"

constexpr u32 CHUNK = THREADS * BLOCK, TABLE_WORDS = CHUNK / 32 * ANGLE_PITCH;

struct Bins {
    u32 least, slack, upper, width, last, merged;
    u32 first_near, near, copy_bits;
    float scale;
};

// The lowest level is kept inverted, so that zeros are an empty row.
struct Total {
    u64 mass, count;
    u32 highest, inverted_lowest;
};

// Shared memory adds only 32 bits at a time, so a mass has two halves.
enum Field { LOW_MASS, HIGH_MASS, COUNT, HIGHEST, INVERTED_LOWEST };

INLINE u32 slots_of(const Bins& bins) { return bins.near << bins.copy_bits; }
INLINE u32* field(const Bins& bins, Field which) { return (u32*)shared + TABLE_WORDS + which * slots_of(bins); }

// Calls visit(tile) with this warp's tile in each of the thread block's chunks.
template <class Visit>
INLINE void each_tile(u64 first, u64 count, Visit visit) {
#ifdef __CUDA_ARCH__
    __builtin_assume(blockDim.x == THREADS);  // the transform's strides then take no registers
#endif
    for (u32 done = blockIdx.x * CHUNK; done < (u32)count; done += gridDim.x * CHUNK)
        visit((u32)(first / TILE) + done / TILE + threadIdx.x / 32);
}

// A thread has one block of a compressed tile, and every 32nd element of a dense one. Returns how many exist,
// since a tensor of `small_size`, unless that is 0, does not fill a chunk.
INLINE u32 load_squares(const View& view, u32 tile, u32 small_size, float (&squares)[BLOCK]) {
    const u32 lane = threadIdx.x % 32, size = !small_size || tile < small_size / TILE ? TILE : tile ? 0 : small_size;
    const u64 tile_start = (u64)tile * TILE;
    float2 v[BLOCK];
    u32 present;
    if (view.packed) {
        present = BLOCK * lane < size ? BLOCK : 0;
        read_block(view, present ? tile_start + BLOCK * lane : 0, v);
    } else {
        present = (size + 31 - lane) / 32;
        const float2* source = element_at(view, size ? tile_start : 0) + lane;
        EACH_REGISTER v[r] = r < present ? __ldg(source + 32 * r) : make_float2(0, 0);
        EACH_REGISTER v[r].x *= view.scale, v[r].y *= view.scale;
    }
    EACH_REGISTER squares[r] = __fmaf_rn(v[r].x, v[r].x, v[r].y * v[r].y);
    return present;
}

// A bit for each register, which is set if its element lies in the sector. Each word from `sector` up to `end` is a mask
// over (tile, lane, register), with the number of ones that it must cover in its top byte.
INLINE u32 counted_registers(const u64* sector, const u64* end, u32 tile) {
    u32 counted = ~0u;
    for (; sector < end; ++sector) {
        const u64 word = __ldg(sector);
        const u32 left = (word >> 56) - __popcll(word & ((u64)tile * TILE + threadIdx.x % 32 * BLOCK));
        EACH_REGISTER counted &= ~((u32)((u32)__popc((u32)word & r) != left) << r);
    }
    return counted;
}

INLINE void add_to_total(Total* total, bool merged, u64 mass, u64 count, u32 highest, u32 inverted_lowest) {
    atomicAdd(&total->mass, mass);
    atomicAdd(&total->count, count);
    if (!merged) return;
    atomicMax(&total->highest, highest);
    atomicMax(&total->inverted_lowest, inverted_lowest);
}

template <bool MERGED>
INLINE void add_element(const Bins& bins, Total* totals, u32 cost, float square) {
    const u32 level = (cost - bins.least) / 2;
    u32 bin = level;
    if (MERGED)
        bin = level <= bins.slack ? 0 : level >= bins.upper ? bins.last : 1 + (level - bins.slack - 1) / bins.width;
    const u64 mass = llrintf(square * bins.scale);
    if (bin - bins.first_near >= bins.near) return add_to_total(totals + bin, MERGED, mass, 1, level, ~level);
    const u32 slot = (bin - bins.first_near) << bins.copy_bits | threadIdx.x & (1 << bins.copy_bits) - 1;
    const u32 high = (mass + atomicAdd(field(bins, LOW_MASS) + slot, (u32)mass)) >> 32;
    if (high) atomicAdd(field(bins, HIGH_MASS) + slot, high);
    atomicAdd(field(bins, COUNT) + slot, 1u);
    if (!MERGED) return;
    atomicMax(field(bins, HIGHEST) + slot, level);
    atomicMax(field(bins, INVERTED_LOWEST) + slot, ~level);
}

// Over `count` elements from `first`, which are whole chunks or the whole tensor, and at most 2^31.
template <bool MERGED>
INLINE void add_elements(u64 first, u64 count, const u64* sector, const u64* masks, u32 terms, const View& view,
                         const Bins& bins, Total* totals) {
    const u32 words = (MERGED ? INVERTED_LOWEST + 1 : COUNT + 1) * slots_of(bins);
    // The transform's barriers come before the first addition.
    for (u32 word = threadIdx.x; word < words; word += THREADS) field(bins, LOW_MASS)[word] = 0;
    each_tile(first, count, [&](u32 tile) {
        float squares[BLOCK];
        u32 costs[BLOCK];
        const u32 present = load_squares(view, tile, count < CHUNK ? count : 0, squares);
        chunk_angles(costs, masks, terms, tile);
        const u32 counted = counted_registers(sector, masks, tile) & (1u << present) - 1;
        EACH_REGISTER if (counted >> r & 1) add_element<MERGED>(bins, totals, costs[r], squares[r]);
    });
    __syncthreads();
    for (u32 slot = threadIdx.x; slot < slots_of(bins); slot += THREADS) {
        const auto own = [&](Field which) { return MERGED || which <= COUNT ? field(bins, which)[slot] : 0; };
        if (!own(COUNT)) continue;
        Total* total = totals + bins.first_near + (slot >> bins.copy_bits);
        const u64 mass = (u64)own(HIGH_MASS) << 32 | own(LOW_MASS);
        add_to_total(total, MERGED, mass, own(COUNT), own(HIGHEST), own(INVERTED_LOWEST));
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
exact_histogram(u64 first, u64 count, const u64* sector, const u64* masks, u64 terms, const __grid_constant__ View view,
                const __grid_constant__ Bins bins, Total* totals) {
    add_elements<false>(first, count, sector, masks, terms, view, bins, totals);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
merged_histogram(u64 first, u64 count, const u64* sector, const u64* masks, u64 terms, const __grid_constant__ View view,
                 const __grid_constant__ Bins bins, Total* totals) {
    add_elements<true>(first, count, sector, masks, terms, view, bins, totals);
}

// The extremes of the cost plus 2^31. A chunk that is larger than the tensor only repeats its costs.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
cost_extremes(u64 first, u64 count, const u64* sector, const u64* masks, u64 terms, Total* total) {
    u32 highest = 0, inverted_lowest = 0;
    const auto widen = [](u32& most, u32 value) { most = value > most ? value : most; };
    each_tile(first, count, [&](u32 tile) {
        u32 costs[BLOCK];
        chunk_angles(costs, masks, terms, tile);
        const u32 counted = counted_registers(sector, masks, tile);
        EACH_REGISTER if (counted >> r & 1) widen(highest, costs[r] ^ 1u << 31), widen(inverted_lowest, ~costs[r] ^ 1u << 31);
    });
    for (int d = 16; d; d >>= 1) {
        widen(highest, __shfl_xor_sync(ALL_LANES, highest, d));
        widen(inverted_lowest, __shfl_xor_sync(ALL_LANES, inverted_lowest, d));
    }
    if (threadIdx.x % 32) return;
    atomicMax(&total->highest, highest);
    atomicMax(&total->inverted_lowest, inverted_lowest);
}
