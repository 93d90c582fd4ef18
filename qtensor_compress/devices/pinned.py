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
from typing import Any

import numpy as np

from .cpu import usable_cores
from .host_memory import mapped

_MOST_THREADS = 8
_PORTABLE_AND_MAPPED = 3


@functools.cache
def _pool(process: int) -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS), "qtensor_compress-pin")


def _unpin(runtime: Any, pages: np.ndarray, process: int) -> None:
    if os.getpid() == process:
        runtime.hostUnregister(pages.ctypes.data)


class PinnableMemory:
    """``nbytes`` at ``ptr``, which are freed with this object. The GPU may use them after ``pin``."""

    def __init__(self, nbytes: int, runtime: Any) -> None:
        mapping = mapped(nbytes)
        with contextlib.suppress(AttributeError, OSError):
            # After a fork, a write would move the parent to a copy of the page, and leave the GPU with the original.
            mapping.madvise(mmap.MADV_DONTFORK)
        self._pages, self._runtime, self.pinned = np.frombuffer(mapping, np.uint8), runtime, False
        self.ptr = self._pages.ctypes.data
        self._touched = _pool(os.getpid()).submit(np.copyto, self._pages[:: mmap.PAGESIZE], 0)

    def pin(self, wait: bool) -> None:
        """Without ``wait``, it does nothing if the pages are still being faulted in."""
        if self.pinned or not (wait or self._touched.done()):
            return
        self._touched.result()
        try:
            self._runtime.hostRegister(self.ptr, self._pages.nbytes, _PORTABLE_AND_MAPPED)
        except RuntimeError as error:
            raise MemoryError(f"The host could not pin more memory: {error}") from None
        weakref.finalize(self, _unpin, self._runtime, self._pages, os.getpid()).atexit = False
        self.pinned = True
