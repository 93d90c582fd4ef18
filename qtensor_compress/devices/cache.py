"""A folder for what is slow to make and safe to lose: compiled kernels and measured rates."""

import contextlib
import os
import zlib
from collections.abc import Callable
from pathlib import Path

from ..atomic import replacing


def folder() -> Path:
    path = os.environ.get("QTENSOR_COMPRESS_CACHE")
    path = os.path.expanduser(path or os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "qtensor_compress"))
    if path.startswith("~"):
        raise FileNotFoundError("This user has no home folder.")
    return Path(path)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")


def recall(name: str) -> bytes | None:
    """The entry ``name``, unless it is missing or damaged."""
    with contextlib.suppress(OSError):
        stored = (folder() / name).read_bytes()
        if stored[:4] == _checksum(stored[4:]):
            return stored[4:]
    return None


def remember(name: str, make: Callable[[], bytes]) -> bytes:
    """The entry ``name``, made and stored if need be. A folder that cannot be written only costs time."""
    if (content := recall(name)) is not None:
        return content
    content = make()
    with contextlib.suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        with replacing(folder() / name) as file:
            file.write(_checksum(content) + content)
    return content
