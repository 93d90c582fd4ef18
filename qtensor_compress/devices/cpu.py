"""The CPU as a device. Kernels release the GIL and run on plain threads, which, unlike OpenMP's, survive a fork."""

import concurrent.futures
import contextlib
import ctypes
import functools
import os
import platform
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import threadpoolctl

from . import address_space, compiling, control_groups, host_memory
from .base import Buffer, Device

# From this size memory is mapped directly, so that freeing it returns it to the system at once.
_MAPPED_BYTES = 1 << 16


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _quota_cores() -> float:
    return control_groups.cores()


def usable_cores(sharers: int = 1) -> int:
    """For each of ``sharers`` processes, which divide the machine, or a container's quota, among them."""
    return max(1, int(min(_visible_cores(), min(os.cpu_count() or 1, _quota_cores()) // sharers)))


@functools.cache
def _pool(process: int) -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(_visible_cores(), "qtensor_compress")


class _Blas:
    """BLAS has one count of threads for the process. The first run to limit it sets it, and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._runs = threading.Lock(), 0

    @functools.cached_property
    def _libraries(self) -> Any:
        return threadpoolctl.ThreadpoolController().select(user_api="blas")

    @contextlib.contextmanager
    def limited(self, threads: int) -> Iterator[None]:
        with self._lock:
            if not self._runs:
                self._limit = self._libraries.limit(limits=threads)
            self._runs += 1
        try:
            yield
        finally:
            with self._lock:
                self._runs -= 1
                if not self._runs:
                    self._limit.restore_original_limits()


_blas = _Blas()


class CpuDevice(Device):
    kind = "cpu"

    def __init__(self, threads: int | None = None) -> None:
        self.workers = int(min(threads or usable_cores(), address_space.prepare()))
        self.model = f"{platform.machine()}, {self.workers} threads"

    def active(self) -> contextlib.AbstractContextManager[Any]:
        return _blas.limited(self.workers) if self.workers < _visible_cores() else super().active()

    def free_bytes(self) -> int:
        return host_memory.free_bytes(max(0, min(self.workers, _visible_cores()) - threading.active_count()))

    def allocate(self, nbytes: int) -> Buffer:
        nbytes = self.rounded(nbytes)
        if nbytes < _MAPPED_BYTES:
            raw = np.empty(nbytes + self.granule, np.uint8)
            raw = raw[-raw.ctypes.data % self.granule :][:nbytes]
        else:
            raw = np.frombuffer(host_memory.mapped(nbytes), np.uint8)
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
        others: list[concurrent.futures.Future[None]] = []
        try:
            for call in calls[1:]:
                others.append(share := concurrent.futures.Future[None]())
                try:
                    _pool(os.getpid()).submit(_run_share, share, function, *call, *arguments)
                except BaseException as error:
                    # The call may be queued all the same, and must not start after its memory has been freed.
                    unstarted = share.cancel() and others.pop()
                    if not isinstance(error, RuntimeError):
                        raise
                    if unstarted:  # no more threads are allowed, or the main one has ended and pools take no work
                        function(*call, *arguments)
            function(*calls[0], *arguments)
        finally:
            _join(others)


def _run_share(share: concurrent.futures.Future[None], function: Callable[..., Any], *arguments: Any) -> None:
    if share.set_running_or_notify_cancel():
        try:
            share.set_result(function(*arguments))
        except BaseException as error:
            share.set_exception(error)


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
