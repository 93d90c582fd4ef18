"""Writing a file so that it is either whole or as it was.

It is written as a *draft*, synced, and then given its name. Where the file system allows, a draft has no name until
then, so a process that is killed leaves nothing. Elsewhere it is a hidden file, which its writer keeps locked; one that
is not locked has been abandoned, and is removed when the same file is next written.
"""

import contextlib
import errno
import hashlib
import io
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

if sys.platform != "win32":
    import fcntl

_SUFFIX = ".qtc-unfinished"


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the place and permissions of ``path`` when the block ends without an error.

    A pipe, a device or this process's own output is written directly. A file that can be written but not replaced,
    such as one that is mounted by itself or whose folder takes no new ones, is overwritten once the draft is whole.
    """
    given = Path(path)
    try:
        if given.exists() and (not given.is_file() or _is_own_output(given)):
            with given.open("ab") as file:
                yield file
        else:
            yield from _replacing(given.resolve())
    except OSError as error:
        if error.errno is None:
            raise OSError(f"{os.fspath(path)} could not be written: {error}.") from None
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextlib.contextmanager
def creating(path: Path) -> Iterator[io.BufferedRandom]:
    """A file to write and read, which becomes ``path`` when the block ends, unless another writer has come first."""
    with _Draft(path) as draft:
        yield draft.file
        draft.publish(replace=False)


def remove_abandoned(folder: Path, prefix: str = ".") -> None:
    """Removes the drafts that killed processes have left in ``folder``."""
    for draft in folder.glob(f"{prefix}*{_SUFFIX}"):
        with contextlib.suppress(OSError):
            with draft.open("r+b") as file:
                abandoned = _lock(file.fileno(), wait=False)
            if abandoned:
                draft.unlink()


def _replacing(target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):  # which a rename would not ask
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    if target.exists() and not os.access(target.parent, os.W_OK):
        with tempfile.TemporaryFile() as file:
            yield file
            _overwrite(target, file)
        return
    remove_abandoned(target.parent, _prefix(target))
    with _Draft(target) as draft:
        with contextlib.suppress(OSError):  # there is no such file yet, or its file system has no permissions
            shutil.copymode(target, draft.path)
        yield draft.file
        try:
            draft.publish(replace=True)
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.EPERM):  # a mount point, or another user's in a sticky folder
                raise
            _overwrite(target, draft.file)


class _Draft(contextlib.AbstractContextManager["_Draft"]):
    def __init__(self, target: Path) -> None:
        self._target, self._hidden = target, target.with_name(f"{_prefix(target)}{uuid.uuid4().hex}{_SUFFIX}")
        self.file, self.path = _unnamed(target.parent) or (self._hidden.open("x+b"), self._hidden)
        _lock(self.file.fileno(), wait=True)

    def __exit__(self, *_: object) -> None:
        try:
            self.file.close()
        finally:
            with contextlib.suppress(OSError):
                self._hidden.unlink()

    def publish(self, *, replace: bool) -> None:
        """Returns once the file would survive a power cut."""
        _sync(self.file)
        if sys.platform == "win32":
            self.file.close()  # it cannot be renamed while it is open
        with _opened(self._target.parent) as folder:
            try:
                self._link(self._target, folder)  # Unlike a rename, this lets the first of two writers win.
            except FileExistsError:
                if replace:
                    self._rename(folder)
            except OSError:  # A file system without hard links.
                if folder is not None:
                    _lock(folder, wait=True)
                if replace or not self._target.exists():
                    self._rename(folder)
            if folder is not None:
                with contextlib.suppress(OSError):  # Not every system can sync a folder.
                    os.fsync(folder)

    def _link(self, name: Path, folder: int | None) -> None:
        # Given a folder, Python calls linkat, which follows an unnamed file's entry in /proc.
        os.link(self.path, name if folder is None else name.name, dst_dir_fd=folder)

    def _rename(self, folder: int | None) -> None:
        if self.path != self._hidden:
            try:
                self._link(self._hidden, folder)
            except OSError:
                shutil.copy(self.path, self._hidden)
                with self._hidden.open("r+b") as twin:
                    _sync(twin)
        self._hidden.replace(self._target)


def _prefix(target: Path) -> str:
    return f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}-"


def _unnamed(folder: Path) -> tuple[io.BufferedRandom, Path] | None:
    """A file without a name, and a path that leads to it. NFS and Lustre have none."""
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    except OSError:
        return None
    return open(descriptor, "r+b"), Path(f"/proc/self/fd/{descriptor}")


def _lock(descriptor: int, *, wait: bool) -> bool:
    """Until the file is closed. False only if another holds the lock: not every file system has locks."""
    try:
        if sys.platform != "win32":
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int | None]:
    with contextlib.ExitStack() as stack:
        descriptor = None
        with contextlib.suppress(OSError):  # it may be written and not read
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
        yield descriptor


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def _overwrite(target: Path, draft: BinaryIO) -> None:
    draft.seek(0)
    with target.open("wb") as file:
        shutil.copyfileobj(draft, file)
        _sync(file)


def _is_own_output(path: Path) -> bool:
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return False
