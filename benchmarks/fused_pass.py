"""One pass over 2 GiB on the GPU (decode, gates, encode), beside a dense kernel that applies one gate."""

import dataclasses

import cupy
import numpy as np

import qtensor_compress as qc
from benchmarks import common
from qtensor_compress.codec.format import ROW_WORDS, tile_count
from qtensor_compress.codec.views import Sink, View
from qtensor_compress.devices import GpuDevice
from qtensor_compress.network.network import Network
from qtensor_compress.planning.contraction import Contraction
from qtensor_compress.planning.search.orders import in_time_order
from qtensor_compress.runtime.calibration import known_machine
from qtensor_compress.runtime.engine import Engine
from qtensor_compress.runtime.host.inputs import Inputs
from qtensor_compress.runtime.host.small import HostRun

BITS = 28
GATE = np.array([[0.8, 0.6j], [0.6j, 0.8]])
DENSE_GATE = """
extern "C" __global__ void gate(const float4* in, float4* out) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    const float4 v = in[i];
    out[i] = make_float4(.8f * v.x - .6f * v.w, .8f * v.y + .6f * v.z, .8f * v.z - .6f * v.y, .8f * v.w + .6f * v.x);
}"""


def queued_seconds(launch):
    """Ten launches in a row, so that the time is the kernel's and not Python's."""
    return common.median_seconds(lambda: [launch() for _ in range(10)], True, 5) / 10


def pass_seconds(values, packed, places):
    """Seconds and output bytes of a pass with gates on these bits of the index. It is dense without ``packed``."""
    labels = tuple(range(BITS))[::-1]
    output = tuple(label + BITS * (label in places) for label in labels)
    network, device = Network((labels, *((place + BITS, place) for place in places)), output), GpuDevice()
    facts = (in_time_order(network), (), 0 if packed else None, 1.0, BITS, True)
    contraction = Contraction(network, known_machine(device)[0], *facts)
    _, step = contraction.schedule.steps
    load, *gates = step.operations
    load = dataclasses.replace(load, tensor=dataclasses.replace(load.tensor, packed=bool(packed)))
    steps = (contraction.schedule.steps[0], dataclasses.replace(step, operations=(load, *gates)))
    contraction.__dict__["schedule"] = dataclasses.replace(contraction.schedule, steps=steps)
    arrays = [np.broadcast_to(1.0, (2,) * BITS)] + [GATE] * len(places)
    host, code = HostRun(contraction, Inputs(arrays, {0}), np.arange(len(arrays)), {}), contraction.program.codes[1]
    out, words, tables = cupy.empty_like(values), cupy.asarray(code.words), cupy.asarray(host.tables(code.batch))
    with Engine(device, contraction, 2**62, 0) as engine:
        launcher = engine.launcher
        sink, view = Sink(View(out.data.ptr), values.size, launcher.cursor, 2 * values.size), View(values.data.ptr)
        if packed:
            sink, view = sink.packed_with(packed.quantiser._replace(seed=1))._replace(error_share=1 / 16), packed.view

        def run():
            launcher.set_cursor(tile_count(values.size) * ROW_WORDS)
            launcher.run(code.routine, words.data.ptr, tables.data.ptr, [view], sink, 0, 1 << len(step.outer))

        return queued_seconds(run), 4 * launcher.claimed_words() if packed else out.nbytes


def main():
    print(common.describe(True))
    values = cupy.random.default_rng(0).standard_normal(2 << BITS, np.float32).view(np.complex64)
    out, kernel = cupy.empty_like(values), cupy.RawKernel(DENSE_GATE, "gate")
    dense = queued_seconds(lambda: kernel((values.size // 512,), (256,), (values, out)))
    print(f"dense kernel, one gate: {dense * 1e3:.3f} ms, {2 * values.nbytes / dense / 1e9:.0f} GB/s read and written")
    for bound in (0.03, 1e-3, None):
        packed = bound and qc.compress(values, bound)
        for name, places in (("one gate", [0]), ("one far gate", [20]), ("eight far gates", range(14, 22))):
            seconds, written = pass_seconds(values, packed, places)
            moved = written + (packed.nbytes if packed else values.nbytes)
            print(
                f"{name:16} ratio {2 * values.nbytes / moved:4.2f}: {seconds * 1e3:.3f} ms, {dense / seconds:.2f}x the "
                f"dense kernel, {moved / seconds / (2 * values.nbytes / dense):.0%} of its bandwidth",
                flush=True,
            )


if __name__ == "__main__":
    main()
