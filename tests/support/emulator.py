"""A stand-in for the GPU that runs the real CUDA sources, built by the host's C++ compiler."""

import collections
import ctypes
import fcntl
import functools
import hashlib
import itertools
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from qtensor_compress.devices import CpuDevice, nvrtc
from qtensor_compress.devices.base import Kernel

HEADER = Path(__file__).with_name("cuda_on_cpu.h")
FLAGS = ["-std=c++17", "-O1", "-march=native", "-w", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing"]

# The first process owns the folder. Those that it starts, such as pytest's workers, share what is built there.
if "EMULATOR_FOLDER" not in os.environ:
    _folder = tempfile.TemporaryDirectory()
    os.environ["EMULATOR_FOLDER"] = _folder.name


def _built(name, *arguments, source=""):
    path = Path(os.environ["EMULATOR_FOLDER"], name)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            subprocess.run(["g++", *FLAGS, *arguments, "-o", path], input=source.encode(), check=True)
    return path


def kernel_names(source):
    return re.findall(r"__launch_bounds__\(.*?\)\s+(\w+)", source)


@functools.cache
def _library(name, macros):
    source = nvrtc.source_of(Kernel(name, "", macros))
    for kernel in kernel_names(source):
        source += (
            f'\nextern "C" void launch_{kernel}(unsigned b, unsigned t, void** a) {{ run_grid({kernel}, b, t, a); }}'
        )
    header = _built("header.gch", "-x", "c++-header", HEADER).with_suffix("")
    arguments = ["-shared", "-Wl,-Bsymbolic", "-include", header, "-x", "c++", "-"]
    return ctypes.CDLL(str(_built(f"{hashlib.sha256(source.encode()).hexdigest()}.so", *arguments, source=source)))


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
