import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import qtensor_compress

KERNEL = """
from . import inner, simd
from .record import Record
@simd.kernel
def outer(record):
    return inner.value() + record.wanted
"""
INNER = """
from . import simd
@simd.inlined
def value():
    return {}
"""
RECORD = """
import collections
Record = collections.namedtuple("Record", "{}")
"""


@pytest.fixture
def codec(tmp_path):
    """The codec's folder in a copy of the package, with a kernel that inlines a function from another file."""
    copy = tmp_path / "qtensor_compress"
    shutil.copytree(Path(qtensor_compress.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "codec/outer.py").write_text(KERNEL)
    (copy / "codec/inner.py").write_text(INNER.format(1))
    (copy / "codec/record.py").write_text(RECORD.format("wanted other"))
    return copy / "codec"


def value_and_hits(codec, first="", **environment):
    code = f"""
from qtensor_compress.codec.outer import Record, outer
{first}
print(outer(Record(wanted=0, other=100)), len(outer.dispatcher.stats.cache_hits))
"""
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | environment
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=codec.parent.parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return tuple(map(int, done.stdout.split()))


def test_an_edit_to_what_is_inlined_or_a_damaged_entry_compiles_again(codec):
    assert [value_and_hits(codec), value_and_hits(codec)] == [(1, 0), (1, 1)]
    (codec / "inner.py").write_text(INNER.format(22))
    assert value_and_hits(codec) == (22, 0)
    for suffix in ("nbi", "nbc"):
        for path in codec.glob(f"__pycache__/outer*.{suffix}"):
            path.write_bytes(b"")
        assert [value_and_hits(codec), value_and_hits(codec)] == [(22, 0), (22, 1)]


def test_a_record_whose_fields_have_moved_compiles_again(codec):
    assert value_and_hits(codec) == (1, 0)
    (codec / "record.py").write_text(RECORD.format("other wanted"))
    assert value_and_hits(codec) == (1, 0)


def test_code_for_another_processor_has_files_of_its_own(codec):
    assert [value_and_hits(codec), value_and_hits(codec, NUMBA_CPU_NAME="generic")] == [(1, 0), (1, 0)]
    assert len(list(codec.glob("__pycache__/outer*.nbi"))) == 2


def test_an_entry_that_can_be_neither_read_nor_replaced_is_passed_by(codec):
    assert value_and_hits(codec) == (1, 0)
    (index,) = codec.glob("__pycache__/outer*.nbi")
    index.unlink()
    index.mkdir()
    assert value_and_hits(codec) == (1, 0)


def test_a_write_may_fail_for_a_kernels_second_set_of_types(codec):
    first = "outer(Record(0.5, 0.5)); import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert value_and_hits(codec, first) == (1, 0)


def test_kernels_run_where_no_cache_can_be_written(codec):
    blocked = codec / "__pycache__"
    blocked.touch()
    assert value_and_hits(codec, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (1, 0)


def test_a_write_that_fails_leaves_no_old_code_in_use(codec):
    assert value_and_hits(codec) == (1, 0)
    (codec / "inner.py").write_text(INNER.format(22))
    room_for_the_index_alone = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    assert value_and_hits(codec, room_for_the_index_alone) == (22, 0)
    assert [value_and_hits(codec), value_and_hits(codec)] == [(22, 0), (22, 1)]
