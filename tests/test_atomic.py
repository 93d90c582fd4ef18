import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from qtensor_compress import atomic
from qtensor_compress.atomic import creating, replacing
from tests.support.processes import run_python


def refusing(number):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    return refuse


@pytest.fixture(params=["unnamed drafts", "named drafts", "no hard links", "neither"])
def file_system(request, monkeypatch):
    if request.param in ("named drafts", "neither"):
        monkeypatch.setattr(atomic, "_unnamed", lambda _: None)
    if request.param in ("no hard links", "neither"):
        monkeypatch.setattr(os, "link", refusing(errno.EPERM))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_replaced_file_keeps_its_permissions(tmp_path, file_system):
    (path := tmp_path / "private").touch(0o600)
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(path) as file:
            file.write(b"new")
        assert reader.read() == b"new" and path.is_fifo()


def test_the_log_behind_standard_output_is_added_to(tmp_path):
    (log := tmp_path / "log").write_text("old ")
    program = "from qtensor_compress.atomic import replacing\nwith replacing('/dev/stdout') as file: file.write(b'new')"
    with log.open("ab") as output:
        subprocess.run([sys.executable, "-c", program], stdout=output, check=True)
    assert log.read_text() == "old new"


def test_the_last_to_replace_wins_and_the_first_to_create(tmp_path, file_system):
    for name, writing in (("replaced", replacing), ("created", creating)):
        with writing(tmp_path / name) as slow:
            slow.write(b"slow")
            with writing(tmp_path / name) as quick:
                quick.write(b"quick")
            atomic.remove_abandoned(tmp_path)
    assert contents(tmp_path) == {"replaced": b"slow", "created": b"quick"}


@pytest.mark.parametrize("closed_folder", [False, True])
def test_a_failure_leaves_the_old_file(tmp_path, monkeypatch, file_system, closed_folder):
    (path := tmp_path / "file").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda asked, _: not (closed_folder and asked == tmp_path))
    with pytest.raises(KeyError), replacing(path) as file:
        file.write(b"half")
        raise KeyError
    assert contents(tmp_path) == {"file": b"old"}
    with replacing(path) as file:
        file.write(b"new")
    assert contents(tmp_path) == {"file": b"new"}


def test_a_file_that_is_mounted_by_itself_is_overwritten(tmp_path, monkeypatch, file_system):
    (path := tmp_path / "file").write_bytes(b"old and long")
    monkeypatch.setattr(os, "replace", refusing(errno.EBUSY))
    with replacing(path) as file:
        file.write(b"new")
    assert contents(tmp_path) == {"file": b"new"}


def test_a_read_only_file_is_refused(tmp_path, monkeypatch):
    (path := tmp_path / "kept").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda asked, _: asked != path)  # chmod does not stop root
    with pytest.raises(PermissionError, match="kept"), replacing(path):
        pass
    assert contents(tmp_path) == {"kept": b"old"}


@pytest.mark.parametrize("named", [False, True])
def test_a_killed_writer_leaves_nothing_or_what_the_next_one_removes(tmp_path, named):
    (path := tmp_path / "file").write_bytes(b"old")
    done = run_python(f"""
import os, signal
from qtensor_compress.atomic import replacing
if {named}:
    del os.O_TMPFILE
with replacing({str(path)!r}) as file:
    file.write(bytes(1 << 20))
    os.kill(os.getpid(), signal.SIGKILL)
""")
    assert done.returncode == -signal.SIGKILL and path.read_bytes() == b"old"
    if unnamed := atomic._unnamed(tmp_path):
        unnamed[0].close()
    assert len(contents(tmp_path)) == 1 + (named or not unnamed)
    with replacing(path) as file:
        file.write(b"new")
    assert contents(tmp_path) == {"file": b"new"}
