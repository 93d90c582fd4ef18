"""A stand-in for the GPU that runs the real CUDA sources, built by the host's C++ compiler."""

import ctypes
import functools
import re
import subprocess
import tempfile
from pathlib import Path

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
