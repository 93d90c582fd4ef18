"""Writing a file so that it is either whole or as it was."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the place and permissions of ``path`` when the block ends without an error.

    What cannot be replaced is written directly: a pipe, a device, this process's own output, or a file in a folder
    that takes no new ones.
    """
    given = Path(path)
    try:
        stream = given.exists() and (not given.is_file() or _is_own_output(given))
        if stream or not os.access(given.resolve().parent, os.W_OK):
            with given.open("ab" if stream else "wb") as file:
                yield file
        else:
            yield from _through_draft(given.resolve())
    except OSError as error:
        if error.errno is None:
            raise OSError(f"{os.fspath(path)} could not be written: {error}.") from None
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _is_own_output(path: Path) -> bool:
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return False


def _through_draft(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            with contextlib.suppress(OSError):  # there is no such file yet, or its file system has no permissions
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
