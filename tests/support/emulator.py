"""A stand-in for the GPU that runs the real CUDA sources, built by the host's C++ compiler."""

import collections
import ctypes
import functools
import itertools
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from qtensor_compress.devices import CpuDevice, nvrtc
from qtensor_compress.devices.base import Kernel


def kernel_names(source):
    return re.findall(r"__launch_bounds__\(.*?\)\s+(\w+)", source)


@functools.cache
def _library(name, macros):
    source = nvrtc.source_of(Kernel(name, "", macros))
    for kernel in kernel_names(source):
        source += (
            f'\nextern "C" void launch_{kernel}(unsigned b, unsigned t, void** a) {{ run_grid({kernel}, b, t, a); }}'
        )
    flags = [
        "-std=c++17",
        "-O1",
        "-march=native",
        "-w",
        "-shared",
        "-fPIC",
        "-ffp-contract=off",
        "-fno-strict-aliasing",
        "-Wl,-Bsymbolic",
    ]
    with tempfile.TemporaryDirectory() as folder:
        header = Path(__file__).with_name("cuda_on_cpu.h")
        command = ["g++", *flags, "-include", header, "-x", "c++", "-", "-o", f"{folder}/{name}.so"]
        subprocess.run(command, input=source.encode(), check=True)
        return ctypes.CDLL(f"{folder}/{name}.so")


class EmulatedGpu(CpuDevice):
    kind = "gpu"
    granule = 512
    half = True

    def __init__(self, *_):
        self.workers, self.model = 3, "emulated H100"

    def launch(self, kernel, blocks, threads, shared_bytes, *arguments):
        buffers = [
            ctypes.create_string_buffer(a if isinstance(a, bytes) else int(a).to_bytes(8, "little")) for a in arguments
        ]
        pointers = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
        library = _library(kernel.source, kernel.macros)
        getattr(library, f"launch_{kernel.name}")(blocks, threads, pointers)
        # Each thread block finds its shared memory filled with ones.
        shared = (ctypes.c_char * ctypes.c_size_t.in_dll(library, "shared_size").value).in_dll(library, "shared")
        assert len(shared.raw.rstrip(b"\xff")) <= shared_bytes <= len(shared), "a kernel left its shared memory"


class _Copies(NamedTuple):
    """An event, after the copies that a side stream has been given so far."""

    device: EmulatedGpu
    lane: collections.deque
    count: int

    def synchronize(self):
        while self.lane and self.lane[0][0] < self.count:
            self.device.copy(*self.lane.popleft()[1])


class LateGpu(EmulatedGpu):
    """Its side streams copy only when something waits for them, so a missing wait gives a wrong result."""

    def __init__(self, *_):
        super().__init__()
        self._lanes, self._numbers = collections.defaultdict(collections.deque), itertools.count()

    def record(self):
        return _Copies(self, collections.deque(), 0)

    def wait(self, event):
        if event is not None:
            event.synchronize()

    def copy_aside(self, lane, copies):
        self._lanes[lane].extend((next(self._numbers), copy) for copy in copies)
        return _Copies(self, self._lanes[lane], next(self._numbers))

    def aside_seconds(self):
        for lane in self._lanes:
            self.copy_aside(lane, []).synchronize()
        return 0.0
