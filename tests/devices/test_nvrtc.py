import sys
import types

import pytest

from qtensor_compress.devices import cache, gpu, nvrtc, open_device
from qtensor_compress.devices.base import Kernel


def variant(end, *flags, coded=0):
    switches = ((x, int(x in flags)) for x in ("MEASURES", "WIDE", "DIAGONALS", "HALF"))
    return Kernel("pass", "pass", (("END", end), *switches, ("CODED", coded)))


OTHERS = [Kernel(path.stem, "") for path in sorted(nvrtc.SOURCES.glob("*.cu")) if path.stem != "pass"]
PASSES = [
    variant("PACKED", "MEASURES", "WIDE"),
    variant("SUMS", "DIAGONALS", coded=1),
    variant("PACKED", "HALF", "WIDE", "DIAGONALS", coded=2),
]


@pytest.mark.parametrize("kernel", OTHERS + PASSES, ids=lambda kernel: kernel.source)
def test_every_kernel_compiles(kernel):
    """Without the optimiser, which is slow. The next test runs it."""
    assert nvrtc.compile_source(nvrtc.source_of(kernel), 90, b"--Ofast-compile=max").startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("kernel", "architecture"),
    [
        (variant("PACKED"), 75),
        (variant("HALVES", "HALF", "WIDE"), 80),
        (Kernel("codec", ""), 75),
        (Kernel("codec", ""), 120),
    ],
)
def test_the_oldest_and_the_latest_cards_compile(kernel, architecture):
    assert nvrtc.compile_source(nvrtc.source_of(kernel), architecture).startswith(b"\x7fELF")


@pytest.mark.parametrize(("major", "cause"), [(6, "too old"), (99, "cannot compile for compute capability 99.0")])
def test_a_card_that_cannot_run_the_kernels_is_named_and_auto_passes_it_by(monkeypatch, major, cause):
    runtime = types.SimpleNamespace(getDeviceCount=lambda: 1, getDevice=lambda: 0)
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(cuda=types.SimpleNamespace(runtime=runtime)))
    monkeypatch.setattr(gpu, "_properties", lambda _: {"name": b"card", "major": major, "minor": 0})
    monkeypatch.setattr(gpu, "_why_unfit", gpu._why_unfit.__wrapped__)
    monkeypatch.setattr(gpu, "_cuda_process", None)
    assert open_device("auto").kind == "cpu"
    with pytest.raises(RuntimeError, match=cause):
        open_device("gpu")


def test_compiler_messages_reach_the_caller():
    with pytest.raises(RuntimeError, match="undeclared_name"):
        nvrtc.compile_source("__global__ void f() { undeclared_name; }", 90)


def test_damaged_cache_entry_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("QTENSOR_COMPRESS_CACHE", str(tmp_path))
    assert cache.remember("entry", lambda: b"first") == cache.remember("entry", lambda: b"unused") == b"first"
    (tmp_path / "entry").write_bytes((tmp_path / "entry").read_bytes()[:-1])
    assert cache.remember("entry", lambda: b"second") == b"second"
