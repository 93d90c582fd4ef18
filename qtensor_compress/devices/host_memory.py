"""How much memory the host has left, and mappings that are refused before the system would kill the process."""

import contextlib
import mmap

import psutil

from ..units import format_bytes
from . import address_space, control_groups

#: Asking takes a fraction of a millisecond, so it is done once for this many bytes.
_UNCHECKED_BYTES = 1 << 26
_unchecked = 0


def _resident_room_bytes() -> float:
    return max(0, min(psutil.virtual_memory().available, control_groups.room_bytes()))


def free_bytes(new_threads: int = 0) -> int:
    """Once that many more threads have started."""
    mappable_bytes = address_space.room_bytes() - new_threads * address_space.THREAD_BYTES
    return int(max(0, min(_resident_room_bytes(), mappable_bytes)))


def mapped(nbytes: int) -> mmap.mmap:
    """Fresh memory of this process alone, in huge pages where the system has them."""
    global _unchecked
    address_space.require(nbytes)
    _unchecked += nbytes
    if _unchecked >= _UNCHECKED_BYTES:
        if (free := _resident_room_bytes()) < nbytes + _UNCHECKED_BYTES:
            raise MemoryError(
                f"The host has only {format_bytes(free)} free, and {format_bytes(nbytes)} more is needed."
            )
        _unchecked = 0
    try:
        mapping = mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"The system refused {format_bytes(nbytes)}: {error.strerror}.") from None
    with contextlib.suppress(AttributeError, OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return mapping
