"""How much memory the host has left, and mappings that are refused before the system would kill the process."""

import contextlib
import mmap
from collections.abc import Iterator
from pathlib import Path

import psutil

from ..units import format_bytes

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
#: For each version of control groups: the files with the limit and the use, and the prefix of the file cache's counts.
_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
#: Asking takes a fraction of a millisecond, so it is done once for this many bytes.
_UNCHECKED_BYTES = 1 << 26
_unchecked = 0


def _group_rooms() -> Iterator[int]:
    """What each control group around this process still allows. A batch job's limit is often on an outer one."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controller, name in (line.split(":", 2) for line in lines):
        if controller not in _FILES:
            continue
        limit, use, prefix = _FILES[controller]
        own = Path(name.lstrip("/"))
        for group in (_GROUPS / controller / path for path in (own, *own.parents)):
            with contextlib.suppress(OSError, ValueError):
                room = int((group / limit).read_text()) - int((group / use).read_text())
                statistics = group / "memory.stat"
                counts = dict(map(str.split, statistics.read_text().splitlines())) if statistics.exists() else {}
                yield room + sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))


def free_bytes() -> int:
    return max(0, min([psutil.virtual_memory().available, *_group_rooms()]))


def mapped(nbytes: int) -> mmap.mmap:
    """Fresh memory of this process alone, in huge pages where the system has them."""
    global _unchecked
    _unchecked += nbytes
    if _unchecked >= _UNCHECKED_BYTES:
        if (free := free_bytes()) < nbytes + _UNCHECKED_BYTES:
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
