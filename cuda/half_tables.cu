// Makes the tables of a pass in half precision from those in float32.
//
// The error of a table is the same wherever it is used, so it would not average out. Several copies are therefore made,
// whose dithers are evenly spaced, and each thread block reads one. Their mean is then as many times more exact.
#define HALF 1
#include "diagonal.cuh"
#include "lane_gates.cuh"
#include "shears.cuh"

// A change of less than half a unit in the last place is rounded away every time. This is about the most that is lost,
// as a share of the values, of one that is `size` times them.
INLINE float absorbed(float size) {
    constexpr float UNIT = 0x1p-11f;
    return size < UNIT ? size : UNIT * UNIT * UNIT / (size * size);
}

INLINE float warp_total(float sum) {
    for (int d = 16; d; d >>= 1) sum += __shfl_xor_sync(ALL_LANES, sum, d);
    return sum;
}

// Quarter turns are exact.
INLINE float typical_angle(const float2* table, u32 terms) {
    float squares = 0;
    for (u32 term = threadIdx.x % 32; term < terms; term += 32) {
        const float angle = (int)(((const u32*)(table + terms))[term] << 2) * (1.5707963f * 0x1p-32f);
        squares += angle * angle;
    }
    return sqrtf(warp_total(squares));
}

// The tensor cores round a row's sum once, so nothing is absorbed unless that sum is nearly exact. This is how far the row
// of entry i is from multiples of 1/4, which make it so.
INLINE float row_excess(const Instruction& op, const float2* table, u32 i) {
    const auto summed = [](u32 column) { return column < IDLE ? column : 0; };
    const u32 olds = summed(op.lanes[0][1]) | summed(op.lanes[0][2]) | summed(op.registers[0].x);
    float squares = 0;
    u32 old = 0;
    do {
        const float2 entry = table[i ^ old];
        const float x = entry.x - rintf(4 * entry.x) / 4, y = entry.y - rintf(4 * entry.y) / 4;
        squares += x * x + y * y;
    } while ((old = (old - olds) & olds));
    return sqrtf(squares);
}

// One thread block for each copy and instruction. Copy c of entry i is out[c * pitch + i], and `twin` is the twins'
// place among an instruction's outer columns. What may be absorbed is added to `lost`, in units of 2^-48.
extern "C" __global__ void __launch_bounds__(THREADS)
half_tables(const Instruction* program, const float2* tables, float2* out, u64 pitch, u64 copies, u64 twin, u64 seed, u64* lost) {
    const Instruction& op = program[blockIdx.x / (u32)copies];
    const u32 copy = blockIdx.x % (u32)copies, head = op.kind >= SHEARS ? PHASES_AT : 0;
    const u32 column = op.outer[0][twin], dither = (copy << 13) / (u32)copies, half_step = (1 << 12) / (u32)copies;
    // A value meets every shear, one of the phases, and one row of a matrix.
    const float weight = (op.kind >= SHEARS || op.kind == MULTIPLY ? 1.f : 2.f) / (op.entries - head);
    tables += op.operand, out += copy * pitch + op.operand;
    float sum = 0;
    for (u32 i = threadIdx.x; i < op.entries; i += blockDim.x) {
        const float2 a = tables[i];
        if (op.kind == DIAGONAL) {
            out[i] = a;
            continue;
        }
        const u32 other = i < head ? i : head + ((i - head) ^ column);
        const u32 own = block_key(op.operand + i, seed), twins = block_key(op.operand + other, seed);
        const float2 b = tables[other];
        const u32 real = dithered_halves(a.x, own + dither, b.x, twins + dither + half_step);
        const u32 imag = dithered_halves(a.y, (own >> 16) + dither, b.y, (twins >> 16) + dither + half_step);
        out[i] = make_float2(__uint_as_float(real), __uint_as_float(imag));
        if (op.kind >= LANE_GATE && op.kind < LANE_GATE + 4) sum += absorbed(row_excess(op, tables, i)) * weight;
        else sum += (absorbed(fabsf(a.x)) + absorbed(fabsf(a.y))) * (i < head ? 0.5f : weight);
    }
    if (copy) return;
    sum = op.kind == DIAGONAL && threadIdx.x < 32 ? absorbed(typical_angle(tables, op.terms)) : warp_total(sum);
    if (threadIdx.x % 32 == 0 && sum > 0) atomicAdd(lost, (u64)(sum * 0x1p48f));
}
