"""Loading CuPy where its cache cannot be written, and noticing a card that CuPy cannot."""

import functools
import glob
import importlib.util
import os
import sys
import tempfile
from typing import Any

#: What NVIDIA's driver shows of a card on Linux, on a Jetson and in WSL.
_CARD_FILES = ("/dev/nvidia[0-9]*", "/dev/nvgpu", "/dev/nvhost-gpu", "/usr/lib/wsl/lib/libcuda.so*")


def has_card() -> bool:
    return any(glob.glob(pattern) for pattern in _CARD_FILES)


def import_cupy() -> Any:
    settle_cupy_cache()
    return importlib.import_module("cupy")


@functools.cache
def settle_cupy_cache() -> None:
    """CuPy makes its cache's folder on import and writes to it on compiling, and raises if either fails."""
    folder = os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache"))
    installed = sys.modules.get("cupy") or importlib.util.find_spec("cupy")
    if installed and not _can_write(folder):
        # Nothing is read or written there then, but the folder must exist.
        os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUPY_CACHE_DIR=os.path.dirname(__file__))


def _can_write(folder: str) -> bool:
    if folder.startswith("~"):  # this user has no home
        return False
    try:
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"\0")  # which a full quota refuses
    except OSError:
        return False
    return True
