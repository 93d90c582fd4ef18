import os
import stat
import subprocess
import sys

from qtensor_compress.atomic import replacing


def test_a_replaced_file_keeps_its_permissions(tmp_path):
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
