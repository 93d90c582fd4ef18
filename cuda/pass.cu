// The pass that absorbs any small tensors. A table holds complex numbers.
#include "pass.cuh"

INLINE void rotate(float2& a, float2& b, float4 top, float4 bottom) {
    const float ax = top.z * b.x - top.w * b.y - top.y * a.y, ay = top.z * b.y + top.w * b.x + top.y * a.x;
    const float bx = bottom.x * a.x - bottom.y * a.y - bottom.w * b.y, by = bottom.x * a.y + bottom.y * a.x + bottom.w * b.x;
    a = make_float2(__fmaf_rn(a.x, top.x, ax), __fmaf_rn(a.y, top.x, ay));
    b = make_float2(__fmaf_rn(b.x, bottom.z, bx), __fmaf_rn(b.y, bottom.z, by));
}

struct Tensors {
    // Sums register bit BIT against a 2 x 2 matrix, whose other index takes its place. The matrix may depend on any
    // other bit, and is read once unless it VARIES with a register bit.
    template <int BIT, bool VARIES>
    INLINE void gate(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns, u32) {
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

    INLINE void diagonal(float2 (&v)[BLOCK], const float2* table, u32 offset, const uint4& columns, u32) {
        EACH_REGISTER multiply(v[r], __ldg(table + (offset ^ register_offset(columns, r))));
    }
};

#define PASS_KERNEL(name, packed)                                                                                      \
    extern "C" __global__ void __launch_bounds__(THREADS, 2)                                                           \
    name(const Instruction* program, const float2* tables, const __grid_constant__ Operands operands,                  \
         const __grid_constant__ Sink sink, u64 first, u64 count, u64 stride, u64 mask, double* totals) {              \
        run<packed, Tensors>(program, tables, operands, sink, first, count, stride, mask, totals);                     \
    }

PASS_KERNEL(pass_to_dense, false)
PASS_KERNEL(pass_to_packed, true)
