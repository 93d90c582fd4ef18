"""Finds, assembles and compiles the CUDA sources. Compiling needs no GPU.

NVRTC is called directly because CuPy's own compiler always flushes subnormals to zero, which would break the codec's
bound on tiny values, and because its cache does not see changes to included files.
"""

import functools
import hashlib
import re
from pathlib import Path
from typing import Any

from . import cache
from .base import Kernel

_PACKAGE = Path(__file__).resolve().parent.parent
SOURCES = _PACKAGE / "_cuda" if (_PACKAGE / "_cuda").is_dir() else _PACKAGE.parent / "cuda"


def assemble(name: str, seen: set[str] | None = None) -> str:
    """The text of a source file with each of our headers inlined once."""
    seen = set() if seen is None else seen
    if name in seen:
        return ""
    seen.add(name)
    text = (SOURCES / name).read_text(encoding="utf-8").replace("#pragma once\n", "")
    return re.sub(r'#include "(.+)"', lambda match: assemble(match[1], seen), text)


def source_of(kernel: Kernel) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in kernel.macros) + assemble(f"{kernel.source}.cu")


def _library() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(
            f"The GPU kernels need NVRTC and cuda-bindings ({error}). Install the cuda12 or cuda13 extra."
        ) from error
    return nvrtc


def why_not_for(architecture: int) -> str | None:
    """``None`` if kernels can be compiled for this compute capability."""
    try:
        nvrtc = _library()
    except RuntimeError as error:
        return str(error)
    if architecture in nvrtc.nvrtcGetSupportedArchs()[1]:
        return None
    major, minor = nvrtc.nvrtcVersion()[1:]
    cure = "Install the cuda12 extra in place of cuda13." if architecture < 75 else "Install a later one."
    return f"NVRTC {major}.{minor} cannot compile for compute capability {architecture / 10}. {cure}"


def compile_source(source: str, architecture: int, *options: bytes) -> bytes:
    """Machine code for a compute capability such as 90. ``options`` are further flags of NVRTC."""
    nvrtc = _library()
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"qtensor_compress.cu", 0, [], [])
    try:
        flags = [f"--gpu-architecture=sm_{architecture}".encode(), b"--std=c++17", *options]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(f"NVRTC could not compile for sm_{architecture}: {log.decode(errors='replace')}")
        code = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, code)
        return bytes(code)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@functools.cache
def machine_code(kernel: Kernel, architecture: int) -> bytes:
    """From the cache on disk, where it is there."""
    name, source = kernel.source, source_of(kernel)
    key = hashlib.sha256(f"{_library().nvrtcVersion()[1:]} {source}".encode()).hexdigest()[:24]
    return cache.remember(f"{name}-sm{architecture}-{key}.cubin", lambda: compile_source(source, architecture))
