"""The device memory that CuPy caches for us, and how it is kept within a budget.

Slabs come from CuPy's default pool. A pool cuts a cached block up to serve a smaller request, and can then give none of
it back. So other buffers have pools of their own: one for all the tiny ones, and one for each narrow range of sizes.
"""

import functools
import threading
from typing import Any

_TINY_BYTES = 1 << 16
_SPARE_BYTES = 1 << 25  # of buffers other than slabs, kept from one run to the next


def _least_of_range(nbytes: int) -> int:
    shift = max(nbytes, _TINY_BYTES).bit_length() - 5
    return max(nbytes, _TINY_BYTES) >> shift << shift


class Pools:
    """Those of one device, which must be the current one in every call."""

    def __init__(self) -> None:
        import cupy

        self._cupy, self._lock = cupy, threading.RLock()
        self._by_size: dict[int, Any] = {}
        #: Those of the last run.
        self._slab_bytes = 0
        self._queue: Any = None

    @property
    def _slabs(self) -> Any:
        return self._cupy.get_default_memory_pool()

    def allocate_small(self, nbytes: int) -> Any:
        with self._lock:
            try:
                return self._pool(nbytes).malloc(nbytes)
            except MemoryError:
                self.trim(0)
                return self._pool(nbytes).malloc(nbytes)

    def _pool(self, nbytes: int) -> Any:
        size = _least_of_range(nbytes)
        if size not in self._by_size:
            self._by_size[size] = self._cupy.cuda.MemoryPool()
        return self._by_size[size]

    def _cached_small_bytes(self) -> int:
        return sum([pool.free_bytes() for pool in self._by_size.values()])

    def _drop_small(self) -> None:
        for size, pool in list(self._by_size.items()):
            pool.free_all_blocks()
            if not pool.total_bytes():
                del self._by_size[size]

    def hand_over(self, slab_bytes: int, queue: Any) -> None:
        """A pool gives a cached block only to the stream that had it."""
        with self._lock:
            if (slab_bytes, queue) != (self._slab_bytes, self._queue):
                self._slabs.free_all_blocks()
            if queue != self._queue or self._cached_small_bytes() > _SPARE_BYTES:
                self._drop_small()
            self._slab_bytes, self._queue = slab_bytes, queue

    def trim(self, room_bytes: float, slab_bytes: int = 0, small_bytes: int = 0) -> None:
        with self._lock:
            idle_bytes = max(0, self._slabs.free_bytes() - slab_bytes)
            # Any block of its pool serves the least size of a range, as a power of two is.
            cached = small_bytes in self._by_size and self._by_size[small_bytes].free_bytes() >= small_bytes
            if idle_bytes + self._cached_small_bytes() - small_bytes * cached > room_bytes:
                self._drop_small()
            if idle_bytes > room_bytes:
                self._slabs.free_all_blocks()


@functools.cache
def pools_of(number: int) -> Pools:
    return Pools()
