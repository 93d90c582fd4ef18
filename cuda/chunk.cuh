// What every pass does to its chunk: loads, gates on one bit, exchanges and stores. pass.cu describes the layout.
#pragma once
#include "arithmetic.cuh"
#include "claim.cuh"
#include "decode.cuh"

constexpr int THREADS = 512;
constexpr u32 OUTSIDE = 1 << 16;  // in the high half of an index

enum Kind { ONES, LOAD, MIRROR, STORE, MULTIPLY, EXCHANGE, MERGE, READ_BACK, GATE, VARYING_GATE = GATE + 4, LANE_GATE = 32 };
enum Waits { WAIT_TO_WRITE = 1, WAIT_TO_READ };  // of an exchange: see qtensor_compress/compiler/exchanges.py

struct Instruction {
    u32 kind, terms, operand, entries;  // a number of terms; a table's offset or a view's number; the table's size
    uint4 registers[2];                // [0] has the low halves of the columns, and [1] the high halves
    u32 lanes[2][32], outer[2][32];    // for each lane its XOR of columns; a column for each warp and chunk bit
};

struct Operands {
    View view[4];
};

// What a thread needs to start on an instruction.
struct Fetched {
    u32 kind, operand, own, column;
};

INLINE Fetched fetch(const Instruction* op, int half = 0) {
    const u32 lane = threadIdx.x % 32;
    return {__ldg(&op->kind), __ldg(&op->operand), __ldg(&op->lanes[half][lane]), __ldg(&op->outer[half][lane])};
}

INLINE u32 thread_offset(const Fetched& op, u32 position) {
    return op.own ^ warp_xor(position >> threadIdx.x % 32 & 1 ? op.column : 0);
}

INLINE u32 thread_offset(const Instruction* op, u32 position, int half) { return thread_offset(fetch(op, half), position); }

INLINE u32 register_offset(const uint4& columns, int r) {
    return (r & 1 ? columns.x : 0) ^ (r & 2 ? columns.y : 0) ^ (r & 4 ? columns.z : 0) ^ (r & 8 ? columns.w : 0);
}

// Calls visit(r, address) for each register's element of a dense tensor, in 32-bit arithmetic.
template <class Element, class Visit>
INLINE void each_element(const View& view, u64 index, const uint4& low, const uint4& high, Visit visit) {
    const u32 bits = view.page_bits - sizeof(Element) / 8, mask = view.pitch ? (1u << bits) - 1 : ~0u;
    const auto page = [=](u32 below, u32 above) { return __funnelshift_r(below, above & (OUTSIDE - 1), bits); };
    const uint4 pages = make_uint4(page(low.x, high.x), page(low.y, high.y), page(low.z, high.z), page(low.w, high.w));
    const u32 first = page((u32)index, (u32)(index >> 32));
    if (!view.pitch || !(pages.x | pages.y | pages.z | pages.w)) {
        Element* start = (Element*)(view.pitch ? __ldg((const u64*)view.pages + first) : view.pages);
#pragma unroll
        for (int r = 0; r < BLOCK; ++r) visit(r, start + (((u32)index & mask) ^ register_offset(low, r)));
        return;
    }
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) {
        Element* start = (Element*)__ldg((const u64*)view.pages + (first ^ register_offset(pages, r)));
        visit(r, start + (((u32)index ^ register_offset(low, r)) & mask));
    }
}

INLINE void load(const View& view, const Instruction* op, u32 position, u32 offset, bool ones, float2 (&v)[BLOCK]) {
    const u64 index = ((u64)thread_offset(op, position, 1) << 32 | offset) ^ view.origin;
    if (ones) {
#pragma unroll
        for (int r = 0; r < BLOCK; ++r) v[r] = make_float2(1, 0);
    } else if (view.packed) {
        read_block(view, index, v);
        if (view.floor == 0) return;
#pragma unroll
        for (int i = 0; i < 32; ++i) part(v, i) += view.floor;
    } else {
        const uint4 low = __ldg(&op->registers[0]), high = __ldg(&op->registers[1]);
        each_element<float2>(view, index, low, high, [&](int r, const float2* at) { v[r] = __ldg(at); });
#pragma unroll
        for (int i = 0; i < 32; ++i) part(v, i) = __fmaf_rn(part(v, i), view.scale, view.floor);
    }
}

// A bit that the result lacks has a column outside it, which drops every duplicate. Returns the squared norm.
INLINE float store_dense(const Sink& sink, const Instruction* op, u64 index, float2 (&v)[BLOCK]) {
    const uint4 low = __ldg(&op->registers[0]), high = __ldg(&op->registers[1]);
    u32 wanted = index >> 32 < OUTSIDE ? 0xffff : 0;
    if ((high.x | high.y | high.z | high.w) >= OUTSIDE) {
        wanted = 0;
#pragma unroll
        for (int r = 0; r < BLOCK; ++r) {
            if (((u32)(index >> 32) ^ register_offset(high, r)) < OUTSIDE) wanted |= 1 << r;
            else v[r] = make_float2(0, 0);
        }
    }
    if (!wanted) return 0;
    const float norm = squared_norm(v);
    if (!sink.measure) {
        each_element<float2>(sink.target, index, low, high, [&](int r, float2* at) {
            if (wanted >> r & 1) *global(at) = v[r];
        });
    }
    return norm;
}

INLINE u32* own_stage() { return (u32*)shared + threadIdx.x / 32 * TILE_WORDS; }
INLINE Mailbox* mailboxes() { return (Mailbox*)(shared + blockDim.x * BLOCK); }

// Returns the squared norm and the squared error.
INLINE float2 store_packed(const Sink& sink, u64 index, float2 (&v)[BLOCK]) {
    const u64 first = __shfl_sync(ALL_LANES, index, 0);
    const float norm = opaque(squared_norm(v));
    // A tensor of less than a tile is padded with copies of its blocks.
    const bool inside = index < sink.size, present = __any_sync(ALL_LANES, inside);
    Encoded tile = {};
    if (present) tile = encode_tile<true, true>(sink, first, v, own_stage(), norm);
    write_tile(sink, first, tile, present, own_stage(), mailboxes());
    return inside ? make_float2(norm, tile.error) : make_float2(0, 0);
}

template <int MASK, class Value>
INLINE void flip(Value (&v)[BLOCK]) {
#pragma unroll
    for (int r = 0; r < BLOCK; ++r) {
        if (r > (r ^ MASK)) continue;
        const Value other = v[r ^ MASK];
        v[r ^ MASK] = v[r], v[r] = other;
    }
}

// An image of a symmetric tensor has value r of a block at r ^ index. The commonest has each block backwards.
template <class Value>
INLINE void mirror(Value (&v)[BLOCK], u32 index) {
    if (index & 8) flip<15>(v), index = ~index;
    if (!(index & 7)) return;
    if (index & 4) flip<4>(v);
    if (index & 2) flip<2>(v);
    if (index & 1) flip<1>(v);
}

INLINE float2& exchanged(u32 offset, const uint4& columns, int r) {
    return *(float2*)((char*)shared + (offset ^ register_offset(columns, r)));
}

#define EACH_REGISTER _Pragma("unroll") for (int r = 0; r < BLOCK; ++r)

// One half of a word. With a shift, the compiler would take the half of each address and not of its terms.
template <int HIGH>
INLINE u32 half_of(u32 word) { return __byte_perm(word, 0, HIGH ? 0x4432 : 0x4410); }

template <int HIGH>
INLINE uint4 half_of(const uint4& words) {
    return make_uint4(half_of<HIGH>(words.x), half_of<HIGH>(words.y), half_of<HIGH>(words.z), half_of<HIGH>(words.w));
}

// The offset and the columns are for the writing in their low halves, and for the reading in their high halves.
INLINE void exchange(float2 (&v)[BLOCK], u32 offset, const uint4& columns, u32 waits) {
    if (waits & WAIT_TO_WRITE) __syncthreads();
    EACH_REGISTER exchanged(half_of<0>(offset), half_of<0>(columns), r) = v[r];
    if (waits & WAIT_TO_READ) __syncthreads();
    else __syncwarp();
    EACH_REGISTER v[r] = exchanged(half_of<1>(offset), half_of<1>(columns), r);
}

// Sums register bit BIT against a 2 x 2 matrix, whose other index takes its place. The matrix may depend on any
// other bit, and is read once unless it VARIES with a register bit.
template <int BIT, bool VARIES>
INLINE void gate(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns) {
    float4 top, bottom;
    EACH_REGISTER {
        if (r >> BIT & 1) continue;
        if (VARIES || r == 0) {
            const float4* matrix = (const float4*)(table + (offset ^ register_offset(columns, r)));
            top = __ldg(matrix), bottom = __ldg(matrix + 1);
        }
        rotate(v[r], v[r | 1 << BIT], top, bottom);
    }
}

INLINE void diagonal(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns) {
    EACH_REGISTER multiply(v[r], __ldg(table + (offset ^ register_offset(columns, r))));
}
