"""Host memory that a GPU can reach, made in two steps so that most of the cost overlaps the GPU's work.

``cudaHostAlloc`` faults its pages in one by one, and blocks every other CUDA call meanwhile. Here threads fault in huge
pages, and only their registration, a tenth of that time, holds the driver's lock.
"""

import concurrent.futures
import contextlib
import functools
import mmap
import os
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .base import Buffer
from .cpu import usable_cores
from .host_memory import mapped

_MOST_THREADS = 8
_PORTABLE_AND_MAPPED = 3


@functools.cache
def _pool(process: int) -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS), "qtensor_compress-pin")


def _touched(nbytes: int) -> np.ndarray:
    mapping = mapped(nbytes)
    with contextlib.suppress(AttributeError, OSError):
        # After a fork, a write would move the parent to a copy of the page, and leave the GPU with the original.
        mapping.madvise(mmap.MADV_DONTFORK)
    pages = np.frombuffer(mapping, np.uint8)
    pages[:: mmap.PAGESIZE] = 0
    return pages


def _unpin(runtime: Any, pages: np.ndarray, process: int) -> None:
    if os.getpid() == process:
        runtime.hostUnregister(pages.ctypes.data)


class _Pinned:
    """Keeps ``pages`` pinned for as long as it lives."""

    def __init__(self, pages: np.ndarray, runtime: Any) -> None:
        try:
            runtime.hostRegister(pages.ctypes.data, pages.nbytes, _PORTABLE_AND_MAPPED)
        except RuntimeError as error:
            raise MemoryError(f"The host could not pin more memory: {error}") from None
        weakref.finalize(self, _unpin, runtime, pages, os.getpid()).atexit = False


def _pinned(pages: np.ndarray, runtime: Any) -> Buffer:
    return Buffer(pages.ctypes.data, pages.nbytes, _Pinned(pages, runtime))


def order(nbytes: int, runtime: Any) -> Callable[[], Buffer]:
    try:
        touching = _pool(os.getpid()).submit(_touched, nbytes)
    except RuntimeError:  # the main thread has ended, and pools take no more work
        return lambda: _pinned(_touched(nbytes), runtime)

    def collect() -> Buffer:
        return _pinned(touching.result(), runtime)

    weakref.finalize(collect, touching.cancel).atexit = False
    return collect
