// One pass: load a chunk of a tensor, absorb a run of others into it, and store it, with nothing dense in between.
//
// A chunk is spread over a thread block, 16 values to a thread, so each of its bits is a register bit, a lane bit or
// a warp bit. The kernel interprets a short program (qtensor_compress/compiler/gpu_program.py writes it), which is why
// one compilation serves every network. Each instruction addresses its operand by the XOR of one column for every
// bit that is set in (chunk, warp, lane, register).
//
// Each variant is compiled on first use, with END as below, CODED as in common.cuh, and MEASURES, WIDE, DIAGONALS and HALF
// as 0 or 1, so that a pass pays for no instruction that it lacks. They add cases to one switch, because a second switch
// makes the compiler spill registers.
#include "chunk.cuh"
#include "diagonal.cuh"
#include "parities.cuh"
#include "shears.cuh"
#if HALF
#include "lane_gates.cuh"
#else
#include "measuring.cuh"
#include "wide.cuh"
#endif

// The thread blocks whose chunks fit a multiprocessor's shared memory. Where only one does, it may have all the
// registers. That is faster than smaller chunks, which take more passes.
#if __CUDA_ARCH__ < 800 || __CUDA_ARCH__ == 860 || __CUDA_ARCH__ == 890 || __CUDA_ARCH__ >= 1200
constexpr int CHUNKS = 1;
#else
constexpr int CHUNKS = 2;
#endif

enum End { DENSE, HALVES, PACKED, SUMS };

// Stores or sums a chunk. Returns the squared norm and the squared error.
INLINE float2 finish(const Sink& sink, const Parities& parities, const Instruction* op, u32 chunk, u64 index, float2 (&v)[BLOCK]) {
    if (END == PACKED) return store_packed(sink, index, v);
    return make_float2(END == SUMS ? add_parities(parities, chunk, v) : store_dense(sink, op, index, v), 0);
}

#if HALF
INLINE float2 finish_twins(const Sink& sink, const Parities& parities, const Instruction* op, u32 chunk, u64 index, float2 gains,
                           float2 (&v)[BLOCK]) {
    const u64 other = index ^ twin_column(op);
    const float2 undo = make_float2(__fdividef(1, gains.x), __fdividef(1, gains.y));
    Paired first, second;
    paired(v, first, second);
    if (END == PACKED) return store_packed(sink, index, other, first, second, undo);
    if (END == HALVES) return make_float2(store_halves(sink, op, index, first, undo.x) + store_halves(sink, op, other, second, undo.y), 0);
    float norm = 0;
#pragma unroll
    for (u32 twin = 0; twin < 2; ++twin) {
        widened(twin ? second : first, twin ? undo.y : undo.x, v);
        norm += finish(sink, parities, op, chunk + twin, twin ? other : index, v).x;
    }
    return make_float2(norm, 0);
}
#endif

// Runs chunks first + (i * stride & mask) for i below `count` or, with HALF, those pairs of chunks. Thread blocks then take
// turns among the `copies` of the tables, which lie `pitch` entries apart.
extern "C" __global__ void __launch_bounds__(THREADS, CHUNKS)
pass(const Instruction* program, const float2* tables, const __grid_constant__ Operands operands, const __grid_constant__ Sink sink,
     u64 first, u64 count, u64 stride, u64 mask, double* totals, double* sums, u64 slots, const __grid_constant__ Parities parities,
     u64 copies, u64 pitch, u64 seed) {
#if MEASURES
    clear_sums(slots);
#endif
    if (HALF) tables += blockIdx.x % (u32)copies * (u32)pitch;
    float norm = 0, error = 0;
    for (u32 i = blockIdx.x; i < (u32)count; i += gridDim.x) {
        const u32 chunk = (u32)first + (i * (u32)stride & (u32)mask) << HALF, position = chunk * (blockDim.x / 32) + threadIdx.x / 32;
        const Instruction* op = program;
        Fetched next = fetch(op);
        u32 kind = next.kind, operand, offset = thread_offset(next, position);
        float2 v[BLOCK];
#if HALF
        load_twins(operands.view[0], op, position, kind == ONES, gains_of(operands.view[0], chunk, seed), v);
#else
        load(operands.view[0], op, position, offset, kind == ONES, v);
#endif
        next = fetch(op + 1);
        while (true) {
            ++op, kind = next.kind, operand = next.operand, offset = thread_offset(next, position);
            // Even a cached load waits behind the exchanges of other warps, so the commonest instructions fetch ahead.
            if (kind >= SHEARS) {
                next = stage(v, kind, one_address(tables + operand), offset, op + 1);
#if MEASURES
                if (kind & FLIPS) add_flips(v, op, slots);
#endif
                continue;
            }
            if (kind == STORE) break;
            const uint4 columns = __ldg(&op->registers[0]);
            if (kind == EXCHANGE) {
                next = fetch(op + 1);
                exchange(v, offset, columns, operand);
                continue;
            }
            const float2* table = one_address(tables + operand);
            const u32 terms = __ldg(&op->terms);
            switch (kind) {
                case GATE + 0: gate<0, false>(v, table, offset, columns); break;
                case GATE + 1: gate<1, false>(v, table, offset, columns); break;
                case GATE + 2: gate<2, false>(v, table, offset, columns); break;
                case GATE + 3: gate<3, false>(v, table, offset, columns); break;
                case VARYING_GATE + 0: gate<0, true>(v, table, offset, columns); break;
                case VARYING_GATE + 1: gate<1, true>(v, table, offset, columns); break;
                case VARYING_GATE + 2: gate<2, true>(v, table, offset, columns); break;
                case VARYING_GATE + 3: gate<3, true>(v, table, offset, columns); break;
                case MULTIPLY: diagonal(v, table, offset, columns); break;
#if MEASURES
                case COSTS: add_costs(v, (const uint4*)table, terms, position, slots); break;
#endif
#if WIDE && HALF
                case LANE_GATE + 0: lane_gate<0>(v, table, offset, columns); break;
                case LANE_GATE + 1: lane_gate<1>(v, table, offset, columns); break;
                case LANE_GATE + 2: lane_gate<2>(v, table, offset, columns); break;
                case LANE_GATE + 3: lane_gate<3>(v, table, offset, columns); break;
#elif WIDE
                case WIDE_GATE + 3: wide_gate<3, 4>(v, table, offset, columns); break;
                case WIDE_GATE + 5: wide_gate<5, 4>(v, table, offset, columns); break;
                case WIDE_GATE + 6: wide_gate<6, 4>(v, table, offset, columns); break;
                case WIDE_GATE + 9: wide_gate<9, 4>(v, table, offset, columns); break;
                case WIDE_GATE + 10: wide_gate<10, 4>(v, table, offset, columns); break;
                case WIDE_GATE + 12: wide_gate<12, 4>(v, table, offset, columns); break;
                case WIDE_GATE + 7: wide_gate<7, 8>(v, table, offset, columns); break;
                case WIDE_GATE + 11: wide_gate<11, 8>(v, table, offset, columns); break;
                case WIDE_GATE + 13: wide_gate<13, 8>(v, table, offset, columns); break;
                case WIDE_GATE + 14: wide_gate<14, 8>(v, table, offset, columns); break;
#endif
#if DIAGONALS
                case DIAGONAL: many_phases(v, (const u64*)table, terms, position); break;
#endif
#if !HALF
                case MIRROR:
                    mirror(v, offset ^ (u32)operands.view[0].origin);
                    break;
                default: {
                    // A merge: the chunk waits in shared memory during a load, and a third instruction reads it back.
                    if (operand & WAIT_TO_WRITE) __syncthreads();
                    EACH_REGISTER exchanged(offset, columns, r) = v[r];
                    ++op;
                    load(operands.view[__ldg(&op->operand)], op, position, thread_offset(op, position, 0), false, v);
                    const uint4 back = __ldg(&(++op)->registers[0]);
                    offset = thread_offset(op, position, 0);
                    __syncthreads();
                    EACH_REGISTER multiply(v[r], exchanged(offset, back, r));
                }
#endif
            }
            next = fetch(op + 1);
        }
        // The encoder stages its payload where this warp read its last exchange, unless the program says otherwise.
        if (END == PACKED) operand ? __syncthreads() : __syncwarp();
        const u64 index = ((u64)thread_offset(op, position, 1) << 32 | offset) ^ sink.target.origin;
#if HALF
        const float2 both = finish_twins(sink, parities, op, chunk, index, gains_of(operands.view[0], chunk, seed), v);
#else
        const float2 both = finish(sink, parities, op, chunk, index, v);
#endif
        norm += both.x, error += both.y;
    }
    add_totals(totals, norm, error);
#if MEASURES
    if (sums) keep_sums(sums, slots);
#endif
}
