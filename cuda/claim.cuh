// Finds room for encoded tiles in their segment, and writes them there.
//
// One address takes an atomic addition about every 2 ns, which is longer than a card needs for a tile. So warps claim
// in groups, with one addition for each group. Claims are multiples of 16 bytes, which a lane writes at once. Coded tiles
// are too short to spare that, and go by words.
#pragma once
#include "encode.cuh"

constexpr u32 GROUP = 4;  // warps

// Shared memory after the warps' stages, one for each group.
struct Mailbox {
    u32 words[GROUP];
    u64 start, unused;
};

INLINE void sync_group() {
    const u32 threads = blockDim.x < 32 * GROUP ? blockDim.x : 32 * GROUP;
#if __CUDA_ARCH__ >= 1100
    // A number in a register reserves all 16 barriers, and these cards have only 24 for all their thread blocks.
    switch (threadIdx.x / (32 * GROUP)) {
        case 0: asm volatile("barrier.sync 1, %0;" ::"r"(threads) : "memory"); break;
        case 1: asm volatile("barrier.sync 2, %0;" ::"r"(threads) : "memory"); break;
        case 2: asm volatile("barrier.sync 3, %0;" ::"r"(threads) : "memory"); break;
        default: asm volatile("barrier.sync 4, %0;" ::"r"(threads) : "memory");
    }
#elif defined(__CUDA_ARCH__)
    asm volatile("barrier.sync %0, %1;" ::"r"(1 + threadIdx.x / (32 * GROUP)), "r"(threads) : "memory");
#else
    named_barrier(threadIdx.x / (32 * GROUP), threads);
#endif
}

INLINE u64 claim(const Sink& sink, Mailbox& box, u32 words) {
    const u32 member = threadIdx.x / 32 % GROUP, members = blockDim.x < 32 * GROUP ? blockDim.x / 32 : GROUP;
    u64* cursor = global((u64*)sink.cursor);
    if (threadIdx.x % 32 == 0) box.words[member] = words;
    sync_group();
    const uint4 all = *(const uint4*)box.words;
    const u32 before = (member > 0 ? all.x : 0) + (member > 1 ? all.y : 0) + (member > 2 ? all.z : 0);
    if (threadIdx.x % (32 * GROUP) == 32 * (members - 1) && before + words) box.start = atomicAdd(cursor, (u64)(before + words));
    sync_group();
    u64 start = words ? box.start + before : 0;
    // A tile must lie within one page. One that does not leaves its claim unused. The vote tells the compiler that
    // the warp stays together; without it, every warp-wide instruction of the kernel gets a check of that.
    const u32 page = 1u << sink.target.page_bits;
    while (sink.target.pitch && __any_sync(ALL_LANES, ((u32)start & (page - 1)) + words > page))
        start = __shfl_sync(ALL_LANES, threadIdx.x % 32 ? 0 : atomicAdd(cursor, (u64)words), 0);
    return start;
}

// Every warp of the thread block calls this, also one whose tile is not `present`. Past the sink's capacity only the
// cursor moves, which tells the launcher how much room was lacking.
INLINE void write_tile(const Sink& sink, u64 index, const Encoded& tile, bool present, const u32* stage, Mailbox* boxes) {
    const u32 lane = threadIdx.x % 32;
    const u32 vectors = present ? (tile.words + 3) / 4 : 0, words = CODED == 2 && present ? tile.words : 4 * vectors;
    const u64 start = claim(sink, boxes[threadIdx.x / (32 * GROUP)], words);
    if (!present || sink.measure) return;
    if (lane == 0) {
        const Row& row = tile.row;
        uint4* at = global(row_at(sink.target, index));
        at[0] = make_uint4(row.start_low | (u32)start, row.start_high | (u32)(start >> 32), row.width[0], row.width[1]);
        at[1] = make_uint4(row.width[2], row.width[3], row.width[4], row.exact);
    }
    if (start + words > sink.capacity) return;
    u32* payload = word_at(sink.target, index >> sink.target.segment_bits, start);
    if (CODED == 2) {
#pragma unroll 1
        for (u32 round = 0; round < words; round += 64) {
            if (round + lane < words) *global(payload + round + lane) = stage[round + lane];
            if (round + lane + 32 < words) *global(payload + round + lane + 32) = stage[round + lane + 32];
        }
        return;
    }
    uint4* to = (uint4*)payload + lane;
    const uint4* from = (const uint4*)stage + lane;
    const int left = vectors - lane;
#pragma unroll
    for (int round = 0; round < TILE_WORDS / 4; round += 64) {
        if (round && round >= vectors) break;
        if (round < left) *global(to + round) = from[round];
        if (round + 32 < left) *global(to + round + 32) = from[round + 32];
    }
}
