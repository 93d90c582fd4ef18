"""A cache whose bound is in bytes."""

import collections
import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")
#: What any entry counts for, with its key. It also keeps the entries few enough to add up.
_LEAST_BYTES = 1 << 17


class SizedCache(Generic[T]):
    """Keeps the latest value whatever its size, since the next call most likely wants it, and older ones as they fit.

    A value may grow while it is the latest. One that is under several keys counts once. Threads may share a cache.
    """

    def __init__(self, bytes_of: Callable[[T], int]) -> None:
        self._bytes_of, self._lock = bytes_of, threading.Lock()
        #: Each value and its size, from the least recently used to the latest.
        self._entries: collections.OrderedDict[Hashable, tuple[T, int]] = collections.OrderedDict()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            return self._entries.get(key, (None,))[0]

    def use(self, key: Hashable, value: T, room_bytes: int) -> T:
        """Makes ``value`` the latest, and drops the least recently used until the others fit in ``room_bytes``."""
        with self._lock:
            if self._entries:
                last_key, (last, _) = next(reversed(self._entries.items()))
                if last is value and last_key == key:
                    return value
                self._entries[last_key] = last, self._bytes_of(last)
            new = self._entries.pop(key, None) is None
            self._entries[key] = value, 0
            if new:
                self._trim(value, room_bytes)
        return value

    def _trim(self, latest: T, room_bytes: int) -> None:
        counted = {id(latest)}
        for key, (value, size) in list(reversed(self._entries.items()))[1:]:
            room_bytes -= _LEAST_BYTES if id(value) in counted else max(_LEAST_BYTES, size)
            counted.add(id(value))
            if room_bytes < 0:
                del self._entries[key]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
