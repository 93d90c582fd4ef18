// The arithmetic of gates. With HALF, every `float` of a chunk or a table is two numbers in half precision: twins.cuh.
#pragma once
#include "common.cuh"

#ifndef HALF
#define HALF 0
#endif

#if HALF
// The first of two is in the low half.
#ifdef __CUDA_ARCH__
INLINE u32 halves(float low, float high) {
    u32 both;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    return both;
}

INLINE u32 halves_towards_zero(float low, float high) {
    u32 both;
    asm("cvt.rz.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    return both;
}

INLINE float2 floats(u32 both) {
    float2 two;
    asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}" : "=f"(two.x), "=f"(two.y) : "r"(both));
    return two;
}

INLINE float minus(float a) {
    u32 result;
    asm("neg.f16x2 %0, %1;" : "=r"(result) : "r"(__float_as_uint(a)));
    return __uint_as_float(result);
}

INLINE float magnitude(float a) {
    u32 result;
    asm("abs.f16x2 %0, %1;" : "=r"(result) : "r"(__float_as_uint(a)));
    return __uint_as_float(result);
}

INLINE float times(float a, float b) {
    u32 result;
    asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(result) : "r"(__float_as_uint(a)), "r"(__float_as_uint(b)));
    return __uint_as_float(result);
}

INLINE float times_plus(float a, float b, float c) {
    u32 result;
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(__float_as_uint(a)), "r"(__float_as_uint(b)), "r"(__float_as_uint(c)));
    return __uint_as_float(result);
}
#else
INLINE float minus(float a) { return __uint_as_float(__float_as_uint(a) ^ 0x80008000u); }
INLINE float magnitude(float a) { return __uint_as_float(__float_as_uint(a) & 0x7fff7fffu); }
INLINE float times(float a, float b) { return times_plus_of_halves(a, b, minus(0)); }
INLINE float times_plus(float a, float b, float c) { return times_plus_of_halves(a, b, c); }
#endif

// Rounds up or down so that there is no error on average, if the last 13 bits of each dither are uniform.
INLINE u32 dithered_halves(float low, u32 low_dither, float high, u32 high_dither) {
    const auto raised = [](float x, u32 dither) { return __uint_as_float(__float_as_uint(x) + dither % (1 << 13)); };
    return halves_towards_zero(raised(low, low_dither), raised(high, high_dither));
}

constexpr u32 SIGNS = 0x80008000u;
#else
INLINE float minus(float a) { return -a; }
INLINE float times(float a, float b) { return a * b; }
INLINE float times_plus(float a, float b, float c) { return __fmaf_rn(a, b, c); }
constexpr u32 SIGNS = 0x80000000u;
#endif

// Each part's last operation reads only that part of `own`, so results land in the registers that they replace.
INLINE void multiply(float2& own, float2 by) {
    const float real = times(minus(own.y), by.y), imag = times(own.x, by.y);
    own = make_float2(times_plus(own.x, by.x, real), times_plus(own.y, by.x, imag));
}

// Returns a + i t b.
INLINE float2 sheared(float2 a, float t, float2 b) { return make_float2(times_plus(minus(t), b.y, a.x), times_plus(t, b.x, a.y)); }

INLINE void rotate(float2& a, float2& b, float4 top, float4 bottom) {
    const float2 to_a = sheared(sheared(make_float2(times(top.z, b.x), times(top.z, b.y)), top.w, b), top.y, a);
    const float2 to_b = sheared(sheared(make_float2(times(bottom.x, a.x), times(bottom.x, a.y)), bottom.y, a), bottom.w, b);
    a = make_float2(times_plus(a.x, top.x, to_a.x), times_plus(a.y, top.x, to_a.y));
    b = make_float2(times_plus(b.x, bottom.z, to_b.x), times_plus(b.y, bottom.z, to_b.y));
}
