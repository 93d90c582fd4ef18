// Enough of CUDA to run our kernels on a CPU: each thread of a block is a coroutine that yields at barriers.
// It checks indexing and arithmetic. Races and speed need a real card.
#include <ucontext.h>

#include <cmath>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __shared__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)

struct float2 { float x, y; };
struct float4 { float x, y, z, w; };
struct uint4 { unsigned x, y, z, w; };
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
alignas(16) float2 shared[227 * 128];  // as much as an H100 gives a thread block
size_t shared_size = sizeof shared;

struct Barrier { unsigned arrived, round; };
static Barrier block_barrier, named_barriers[16], warp_barriers[32];
static void *scheduler[5], *fibers[1024][5];
static struct { const Barrier* barrier; unsigned round; } waits[1024];
static unsigned long long offered[2][1024];

// swapcontext would make a system call at each switch.
[[gnu::noinline]] static void jump(void** to) { __builtin_longjmp(to, 1); }
[[gnu::noinline]] static void hand_over(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}

static void meet(Barrier& barrier, unsigned members) {
    const unsigned round = barrier.round;
    if (++barrier.arrived == members) barrier = {0, round + 1};
    if (barrier.round != round) return;
    waits[threadIdx.x] = {&barrier, round};
    hand_over(fibers[threadIdx.x], scheduler);
    waits[threadIdx.x] = {};
}
static void __syncthreads() { meet(block_barrier, blockDim.x); }
static void named_barrier(unsigned number, unsigned members) { meet(named_barriers[number], members); }
static void __syncwarp() { meet(warp_barriers[threadIdx.x / 32], 32); }

// Every lane's value. Two sets alternate, since a lane can be one meeting ahead of another.
template <class T> static const unsigned long long* share(T value) {
    unsigned long long* set = offered[warp_barriers[threadIdx.x / 32].round % 2];
    set[threadIdx.x] = 0;
    memcpy(set + threadIdx.x, &value, sizeof value);
    __syncwarp();
    return set + threadIdx.x / 32 * 32;
}
template <class T> static T __shfl_sync(unsigned, T value, int lane) {
    memcpy(&value, share(value) + lane, sizeof value);
    return value;
}
template <class T> static T __shfl_xor_sync(unsigned m, T value, int d) { return __shfl_sync(m, value, threadIdx.x % 32 ^ d); }
template <class T> static T __shfl_down_sync(unsigned m, T value, unsigned d) {
    return __shfl_sync(m, value, threadIdx.x % 32 + (threadIdx.x % 32 + d < 32 ? d : 0));
}
static unsigned __ballot_sync(unsigned, bool vote) {
    const unsigned long long* votes = share(vote);
    unsigned mask = 0;
    for (int lane = 0; lane < 32; ++lane) mask |= unsigned(votes[lane]) << lane;
    return mask;
}
static bool __any_sync(unsigned m, bool vote) { return __ballot_sync(m, vote); }
static bool __all_sync(unsigned m, bool vote) { return !__ballot_sync(m, !vote); }

template <class T> static T __ldg(const T* at) { return *at; }
template <class T> static T atomicAdd(T* at, T amount) { return std::exchange(*at, *at + amount); }
template <class T> static T atomicOr(T* at, T bits) { return std::exchange(*at, *at | bits); }
template <class T> static T atomicMax(T* at, T value) { return std::exchange(*at, *at < value ? value : *at); }
static float2 make_float2(float x, float y) { return {x, y}; }
static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
static uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
static float __fmul_rn(float a, float b) { return a * b; }
static float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
static float __fadd_rd(float a, float b) {
    const float sum = a + b;
    return double(sum) - b > a ? nextafterf(sum, -INFINITY) : sum;
}
static unsigned shifted(unsigned low, unsigned high, unsigned shift) { return ((unsigned long long)high << 32 | low) >> shift; }
static unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) { return shifted(low, high, shift % 32); }
static unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) { return shifted(low, high, shift < 32 ? shift : 32); }
static unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) { return shifted(low, high, 32 - shift % 32); }
static unsigned __brev(unsigned x) {
    unsigned result = 0;
    for (int i = 0; i < 32; ++i) result |= (x >> i & 1) << 31 - i;
    return result;
}
static unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= (shifted(low, high, 8 * (choice >> 4 * i & 7)) & 255) << 8 * i;
    return result;
}

static float __fdividef(float a, float b) { return a / b; }
#define __cosf cosf
#define __sinf sinf

// Half precision, as cuda/arithmetic.cuh and cuda/lane_gates.cuh use it.
static unsigned half_bits(double x, double (*whole)(double)) {
    const unsigned sign = std::signbit(x) << 15;
    if (x != x) return 0x7fff;
    if (fabs(x) >= 65536) return sign | (whole == static_cast<double (*)(double)>(trunc) && !std::isinf(x) ? 0x7bff : 0x7c00);
    const int exponent = fabs(x) < 0x1p-14 ? -14 : ilogb(x);
    return sign | ((exponent + 14 << 10) + unsigned(whole(ldexp(fabs(x), 10 - exponent))));
}
static double half_value(unsigned bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31 ? fraction ? NAN : INFINITY : exponent ? (1024 + fraction) * 0x1p-25 * (1 << exponent) : fraction * 0x1p-24;
    return bits & 0x8000 ? -size : size;
}
static unsigned halves(double low, double high) { return half_bits(low, rint) | half_bits(high, rint) << 16; }
static unsigned halves_towards_zero(float low, float high) { return half_bits(low, trunc) | half_bits(high, trunc) << 16; }
static float2 floats(unsigned both) { return {float(half_value(both)), float(half_value(both >> 16))}; }
static float times_plus_of_halves(float a, float b, float c) {
    const float2 x = floats(__float_as_uint(a)), y = floats(__float_as_uint(b)), z = floats(__float_as_uint(c));
    return __uint_as_float(halves(double(x.x) * y.x + z.x, double(x.y) * y.y + z.y));
}

// mma.m16n8k16, with the fragments of the PTX manual.
static float2 matrix_product(float4 a, unsigned b0, unsigned b1) {
    const unsigned lane = threadIdx.x % 32;
    unsigned long long rows[2][4], columns[2][4];
    memcpy(rows[0], share(float2{a.x, a.z}) + lane / 4 * 4, 32);
    memcpy(rows[1], share(float2{a.y, a.w}) + lane / 4 * 4, 32);
    memcpy(columns, share((unsigned long long)b1 << 32 | b0) + lane % 4 * 8, 64);
    double sums[2][2] = {};
    for (int i = 0; i < 4; ++i)
        for (int k = 0; k < 16; ++k)
            sums[i / 2][i % 2] += half_value(rows[i / 2][k / 4] >> k % 4 * 16) * half_value(columns[i % 2][k / 4] >> k % 4 * 16);
    return {__uint_as_float(halves(sums[0][0], sums[0][1])), __uint_as_float(halves(sums[1][0], sums[1][1]))};
}

static std::function<void()> body;
static bool finished[1024];

static void serve() {
    for (;;) {
        hand_over(fibers[threadIdx.x], scheduler);
        body(), finished[threadIdx.x] = true;
    }
}

// Runs the current thread's coroutine up to its first wait for a kernel. Stacks are staggered over the cache's sets.
[[gnu::noinline]] static void start_fiber() {
    constexpr size_t STACK = (1 << 16) + 320;
    static std::vector<char> stacks(1024 * STACK);
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {&stacks[threadIdx.x * STACK], 0, STACK};
    makecontext(&context, serve, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

template <class... A, size_t... I>
static void run_grid(void (*kernel)(A...), unsigned blocks, unsigned threads, void** arguments, std::index_sequence<I...>) {
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {
        if (!fibers[threadIdx.x][1]) start_fiber();
    }
    body = [=] { kernel(*(A*)arguments[I]...); };
    gridDim.x = blocks, blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        memset(shared, 0xff, sizeof shared);
        memset(finished, 0, sizeof finished);
        for (unsigned left = threads; left;) {
            for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {
                const auto& wait = waits[threadIdx.x];
                if (finished[threadIdx.x] || (wait.barrier && wait.barrier->round == wait.round)) continue;
                hand_over(scheduler, fibers[threadIdx.x]);
                left -= finished[threadIdx.x];
            }
        }
    }
}

template <class... A> static void run_grid(void (*kernel)(A...), unsigned blocks, unsigned threads, void** arguments) {
    run_grid(kernel, blocks, threads, arguments, std::index_sequence_for<A...>());
}
