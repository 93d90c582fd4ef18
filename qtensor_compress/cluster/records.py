"""The files of a checkpoint: each appears whole or not at all, and never changes. Format: ``docs/format.md``."""

import contextlib
import errno
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..atomic import creating

FORMAT = 2
SUFFIX = ".qtc"
_FIRST_LINE = re.compile(rb"qtensor-compress checkpoint (\d+) ([0-9a-f]{64})\n")


class CheckpointError(ValueError):
    """A checkpoint is damaged, or belongs to another problem or another format."""


def damaged(directory: Path, fault: str) -> CheckpointError:
    return CheckpointError(
        f"The checkpoint in {directory} is damaged: {fault}. It has been left as it is. "
        "Restore it from a copy, or give another directory to start afresh."
    )


@contextlib.contextmanager
def understood(path: Path) -> Iterator[None]:
    """Names the record whose content, though its checksum is right, is not what the format says."""
    try:
        yield
    except CheckpointError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError):
        raise damaged(path.parent, f"{path.name} is not laid out as its format says") from None


def write(path: Path, header: dict[str, Any], arrays: Iterable[np.ndarray] = ()) -> None:
    """Put a record on the disk, and return once it would survive a power cut. An existing record is kept."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with creating(path) as file:
            start = file.write(_first_line("0" * 64))
            file.write(json.dumps(header).encode() + b"\n")
            for array in arrays:
                np.lib.format.write_array(_Sink(file), np.asarray(array), allow_pickle=False)
            file.seek(start)
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            file.write(_first_line(checksum))
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause, cure = ("the disk is full", "free some room") if full else (error.strerror or error, "put that right")
        failure = OSError(
            f"Cannot write to the checkpoint in {path.parent}: {cause}. "
            f"What was already saved is intact: {cure} and run again to resume."
        )
        failure.errno = error.errno
        raise failure from error


def read_header(path: Path) -> dict[str, Any]:
    """Check the whole record, and return its header."""
    with _checked(path) as file:
        return dict(json.loads(file.readline()))


def each_array(path: Path) -> Iterator[np.ndarray]:
    """After checking the whole record."""
    with _checked(path) as file:
        file.readline()
        while file.tell() < os.fstat(file.fileno()).st_size:
            yield np.lib.format.read_array(file, allow_pickle=False)


class _Sink:
    """Hides the file descriptor from NumPy, whose direct writes lose the reason for a failure."""

    def __init__(self, file: BinaryIO) -> None:
        self.write = file.write


def _first_line(checksum: str) -> bytes:
    return f"qtensor-compress checkpoint {FORMAT} {checksum}\n".encode()


@contextlib.contextmanager
def _checked(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        first = _FIRST_LINE.fullmatch(file.readline(200))
        if first is None:
            raise damaged(path.parent, f"{path.name} does not start like a checkpoint file")
        if not 1 <= int(first[1]) <= FORMAT:
            raise CheckpointError(
                f"The checkpoint in {path.parent} is damaged or from another version: {path.name} has format "
                f"{int(first[1])}, and this version reads 1 to {FORMAT}. It has been left as it is."
            )
        if hashlib.file_digest(file, "sha256").hexdigest() != first[2].decode():
            raise damaged(path.parent, f"{path.name} does not match its checksum")
        file.seek(first.end())
        with understood(path):
            yield file
