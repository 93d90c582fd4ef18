// One pass: load a chunk of a tensor, absorb a run of others into it, and store it, with nothing dense in between.
//
// A chunk is spread over a thread block, 16 values to a thread, so each of its bits is a register bit, a lane bit or
// a warp bit. The kernel interprets a short program (qtensor_compress/compiler/gpu_program.py writes it), which is why
// one compilation serves every network. Each instruction addresses its operand by the XOR of one column for every
// bit that is set in (chunk, warp, lane, register).
//
// The file that includes this one defines MEASURES and WIDE as 0 or 1, and perhaps DIAGONALS, so that a pass pays for
// no instruction that it lacks. They add cases to one switch, because a second switch makes the compiler spill registers.
#pragma once
#include "chunk.cuh"
#include "diagonal.cuh"
#include "measuring.cuh"
#include "parities.cuh"
#include "shears.cuh"
#include "wide.cuh"

// The thread blocks whose chunks fit a multiprocessor's shared memory. Where only one does, it may have all the
// registers. That is faster than smaller chunks, which take more passes.
#if __CUDA_ARCH__ < 800 || __CUDA_ARCH__ == 860 || __CUDA_ARCH__ == 890 || __CUDA_ARCH__ >= 1200
constexpr int CHUNKS = 1;
#else
constexpr int CHUNKS = 2;
#endif

enum End { DENSE, PACKED, SUMS };

// Runs chunks first + (i * stride & mask) for i below `count`.
template <End END>
INLINE void run(const Instruction* program, const float2* tables, const Operands& operands, const Sink& sink, u32 first,
                u32 count, u32 stride, u32 mask, double* totals, const Parities& parities) {
    float norm = 0, error = 0;
    for (u32 i = blockIdx.x; i < count; i += gridDim.x) {
        const u32 position = (first + (i * stride & mask)) * (blockDim.x / 32) + threadIdx.x / 32;
        const Instruction* op = program;
        Fetched next = fetch(op);
        u32 kind = next.kind, operand, offset = thread_offset(next, position);
        float2 v[BLOCK];
        load(operands.view[0], op, position, offset, kind == ONES, v);
        next = fetch(op + 1);
        while (true) {
            ++op, kind = next.kind, operand = next.operand, offset = thread_offset(next, position);
            // Even a cached load waits behind the exchanges of other warps, so the commonest instructions fetch ahead.
            if (kind >= SHEARS) {
                next = stage(v, kind, one_address(tables + operand), offset, op + 1);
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
            const u32 slot = __ldg(&op->slot);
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
                case UNDO + GATE + 0: undo_gate<0, false>(v, table, offset, columns, slot); break;
                case UNDO + GATE + 1: undo_gate<1, false>(v, table, offset, columns, slot); break;
                case UNDO + GATE + 2: undo_gate<2, false>(v, table, offset, columns, slot); break;
                case UNDO + GATE + 3: undo_gate<3, false>(v, table, offset, columns, slot); break;
                case UNDO + VARYING_GATE + 0: undo_gate<0, true>(v, table, offset, columns, slot); break;
                case UNDO + VARYING_GATE + 1: undo_gate<1, true>(v, table, offset, columns, slot); break;
                case UNDO + VARYING_GATE + 2: undo_gate<2, true>(v, table, offset, columns, slot); break;
                case UNDO + VARYING_GATE + 3: undo_gate<3, true>(v, table, offset, columns, slot); break;
                case UNDO + MULTIPLY: undo_phases(v, table, offset, columns, slot); break;
#endif
#if WIDE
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
#ifdef DIAGONALS
                case DIAGONAL: many_phases(v, (const u64*)table, slot, position); break;
#endif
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
            }
            next = fetch(op + 1);
        }
        const u64 index = ((u64)thread_offset(op, position, 1) << 32 | offset) ^ sink.target.origin;
        if (END == PACKED) {
            // The encoder stages its payload where this warp read its last exchange, unless the program says otherwise.
            if (operand) __syncthreads();
            else __syncwarp();
            const float2 sums = store_packed(sink, index, v);
            norm += sums.x, error += sums.y;
        } else if (END == SUMS) {
            norm += add_parities(parities, first + (i * stride & mask), v);
        } else {
            norm += store_dense(sink, op, index, v);
        }
    }
    add_totals(totals, norm, error);
}

#define PASS_KERNEL(name, END)                                                                                         \
    extern "C" __global__ void __launch_bounds__(THREADS, CHUNKS)                                                      \
    name(const Instruction* program, const float2* tables, const __grid_constant__ Operands operands,                  \
         const __grid_constant__ Sink sink, u64 first, u64 count, u64 stride, u64 mask, double* totals, double* sums,  \
         u64 slots, const __grid_constant__ Parities parities) {                                                       \
        if (MEASURES) clear_sums(slots);                                                                               \
        run<END>(program, tables, operands, sink, first, count, stride, mask, totals, parities);                       \
        if (MEASURES) keep_sums(sums, slots);                                                                          \
    }
