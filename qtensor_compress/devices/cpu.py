"""The CPU as a device. Kernels release the GIL and run on plain threads, which, unlike OpenMP's, survive a fork."""

import concurrent.futures
import contextlib
import ctypes
import functools
import mmap
import os
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from ..units import format_bytes
from . import compiling
from .base import Buffer, Device

# From this size memory is mapped directly, so that freeing it returns it to the system at once.
_MAPPED_BYTES = 1 << 16


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(usable_cores(), "qtensor_compress")


def _group_free_bytes() -> float:
    """What the control group (a container, or a batch job) still allows."""
    with contextlib.suppress(OSError, ValueError, StopIteration):
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        group = Path("/sys/fs/cgroup" + next(line[3:] for line in lines if line.startswith("0::")))
        return int((group / "memory.max").read_text()) - psutil.Process().memory_info().rss
    return float("inf")


def host_free_bytes() -> int:
    return int(max(0, min(psutil.virtual_memory().available, _group_free_bytes())))


def mapped(nbytes: int) -> mmap.mmap:
    """Fresh memory of this process alone, in huge pages where the system has them."""
    try:
        mapping = mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"The system refused {format_bytes(nbytes)}: {error.strerror}.") from None
    with contextlib.suppress(AttributeError, OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return mapping


class CpuDevice(Device):
    kind = "cpu"

    def __init__(self, threads: int | None = None) -> None:
        self.workers = threads or usable_cores()
        self.model = f"{platform.machine()}, {self.workers} threads"

    def free_bytes(self) -> int:
        return host_free_bytes()

    def allocate(self, nbytes: int) -> Buffer:
        nbytes = self.rounded(nbytes)
        if nbytes < _MAPPED_BYTES:
            raw = np.empty(nbytes + self.granule, np.uint8)
            raw = raw[-raw.ctypes.data % self.granule :][:nbytes]
        else:
            raw = np.frombuffer(mapped(nbytes), np.uint8)
        return Buffer(raw.ctypes.data, nbytes, raw)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        ctypes.memmove(target, source, nbytes)

    def zero(self, address: int, nbytes: int) -> None:
        ctypes.memset(address, 0, nbytes)

    def array(self, buffer: Buffer, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return np.ndarray(shape, dtype, buffer.owner)

    def spread(self, function: Callable[..., None], count: int, *arguments: Any, grain: int = 1) -> None:
        compiling.ready(function, 0, 0, 0, *arguments)
        shares = max(1, min(self.workers, count // grain))
        calls = [(worker, count * worker // shares, count * (worker + 1) // shares) for worker in range(shares)]
        others = []
        try:
            for call in calls[1:]:
                others.append(_pool(os.getpid()).submit(function, *call, *arguments))
            function(*calls[0], *arguments)
        finally:
            _join(others)


def _join(futures: list[concurrent.futures.Future[None]]) -> None:
    """Kernels hold raw addresses, so not even Ctrl-C may free their memory before they end."""
    interrupt = None
    while not all(future.done() for future in futures):
        try:
            concurrent.futures.wait(futures)
        except KeyboardInterrupt as error:
            interrupt = error
    if interrupt:
        raise interrupt
    for future in futures:
        future.result()
