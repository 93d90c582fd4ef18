"""A kernel of the user's own, beside compress and a copy of the compressed bytes to the host, on the GPU."""

import time

import cupy
import cupyx
import numpy as np

import qtensor_compress as qc
from benchmarks import common

BUSY = """
extern "C" __global__ void busy(float* x, int rounds) {
    float v = x[blockIdx.x * blockDim.x + threadIdx.x];
    for (int i = 0; i < rounds; ++i) v = v * 0.999f + 0.001f;
    x[blockIdx.x * blockDim.x + threadIdx.x] = v;
}"""


def seconds(*jobs):
    times = []
    for _ in range(5):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        for job in jobs:
            job()
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main():
    print(common.describe(True))
    values = cupy.random.default_rng(0).standard_normal(2 << 28, np.float32).view(np.complex64)
    pinned, own = cupyx.empty_pinned(values.nbytes // 2, np.uint8), cupy.ones(2**15, np.float32)
    theirs, ours = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    kernel = cupy.RawKernel(BUSY, "busy")

    def compute():
        kernel((own.size // 256,), (256,), (own, np.int32(7_000_000)), stream=theirs)

    def offload():
        packed, address = qc.compress(values, 1e-2, stream=ours), pinned.ctypes.data
        for buffer in packed.buffers:
            buffer.owner.copy_to_host_async(address, buffer.nbytes, ours)
            address += buffer.nbytes
        ours.synchronize()

    # A multiprocessor cannot change its split between cache and shared memory while it runs a kernel.
    for carveout in (-1, 100):
        kernel.preferred_shared_memory_carveout = carveout
        alone, cost, both = (1e3 * seconds(*jobs) for jobs in ([compute], [offload], [compute, offload]))
        print(f"carve-out {carveout}: own kernel {alone:.1f} ms; compress 2 GiB and copy {cost:.1f} ms", end="; ")
        print(f"both {both:.1f} ms, so {(alone + cost - both) / min(alone, cost):.0%} of the shorter is hidden")


if __name__ == "__main__":
    main()
