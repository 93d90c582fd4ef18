"""The limits that a container or a batch system sets through Linux's control groups, of version 1 or 2.

A limit may be on any group around this process, and a batch job's is often on an outer one. The libraries that count
CPUs look at one group only.
"""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
#: The files with a limit and with the use, and the prefix of the file cache's counts. Past ``high``, a process crawls.
_MEMORY_FILES = {
    1: [("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")],
    2: [("memory.max", "memory.current", ""), ("memory.high", "memory.current", "")],
}
#: Together they hold the quota and its period.
_CPU_FILES = {1: ("cpu.cfs_quota_us", "cpu.cfs_period_us"), 2: ("cpu.max",)}


def _groups(controller: str) -> Iterator[tuple[int, Path]]:
    """The version and folder of each group around this process."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controllers, name in (line.split(":", 2) for line in lines):
        if not controllers or controller in controllers.split(","):
            version, root = (1, _GROUPS / controller) if controllers else (2, _GROUPS)
            own = Path(name.lstrip("/"))
            yield from ((version, root / path) for path in (own, *own.parents))


def room_bytes() -> float:
    """The memory that they still allow, counting the file cache as free."""
    least = math.inf
    for version, group in _groups("memory"):
        for limit, use, prefix in _MEMORY_FILES[version]:
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                room = int((group / limit).read_text()) - int((group / use).read_text())
                statistics = group / "memory.stat"
                counts = dict(map(str.split, statistics.read_text().splitlines())) if statistics.exists() else {}
                cached = sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
                least = min(least, room + cached)
    return least


def cores() -> float:
    """How many cores' worth of time they allow, rounded up."""
    least = math.inf
    for version, group in _groups("cpu"):
        with contextlib.suppress(OSError, ValueError):
            quota, period = (int(word) for name in _CPU_FILES[version] for word in (group / name).read_text().split())
            if quota > 0:
                least = min(least, math.ceil(quota / period))
    return least
