"""Pinned memory that holds small writes until the GPU has taken them.

CUDA does not promise to have read pageable memory when an asynchronous copy from it returns, and waiting for each copy
would keep the host from running ahead. So values are copied here first. There are two halves, which are filled in turn;
a write waits only if the device has yet to take what was written a whole half ago.
"""

import ctypes
import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .base import Buffer

#: A larger write takes long enough by itself, and is simply waited for.
MOST_BYTES = 1 << 20
_HALF_BYTES, _ALIGNMENT = 2 * MOST_BYTES, 64
NBYTES = 2 * _HALF_BYTES


class Staging:
    """That of one GPU, for all threads and streams. ``memory`` has ``NBYTES``."""

    def __init__(self, memory: Buffer, new_event: Callable[[], Any]) -> None:
        self._memory, self._new_event, self._lock = memory, new_event, threading.Lock()
        self._half = self._used_bytes = 0
        #: For each half and queue, an event that follows the queue's last copy from that half.
        self._events: tuple[dict[Hashable, Any], ...] = ({}, {})

    def send(self, values: np.ndarray, stream: Any, queue: Hashable, start_copy: Callable[[int], None]) -> None:
        """``start_copy`` is given the address of the values' twin, and puts the work that reads it on ``stream``."""
        with self._lock:
            if self._used_bytes + values.nbytes > _HALF_BYTES:
                self._turn()
            address = self._memory.address + self._half * _HALF_BYTES + self._used_bytes
            self._used_bytes += -(-values.nbytes // _ALIGNMENT) * _ALIGNMENT
            ctypes.memmove(address, values.ctypes.data, values.nbytes)
            events = self._events[self._half]
            if queue not in events:
                events[queue] = self._new_event()
            start_copy(address)
            stream.record(events[queue])

    def _turn(self) -> None:
        other = 1 - self._half
        for event in self._events[other].values():
            event.synchronize()
        self._events[other].clear()
        self._half, self._used_bytes = other, 0
