import contextlib
import os
import sys
import types
import warnings

import pytest

from qtensor_compress import devices
from qtensor_compress.devices import cache, discovery, gpu, host_memory
from tests.support.processes import run_python

JOB = """
import networkx, qtensor_compress as qc
result = qc.qaoa.sample(networkx.cycle_graph(18), [0.4], [0.3], 10)
print(result.report.device)
"""


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_auto_runs_with_a_home_that_cannot_be_written(tmp_path, device):
    """Sampling also has CuPy compile kernels of its own."""
    (home := tmp_path / "a file").touch()
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("CUPY_CACHE", "XDG_CACHE"))}
    hidden = {"CUDA_VISIBLE_DEVICES": "-1"} if device == "cpu" else {}
    done = run_python(JOB + "import cupy", env=kept | hidden | {"HOME": str(home)})
    assert (done.returncode, done.stdout) == (0, f"{device}\n"), done.stderr


def test_a_cache_of_cupys_that_can_be_written_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"CUPY_CACHE_DIR": str(tmp_path / "kernels")})
    discovery.settle_cupy_cache.__wrapped__()
    assert os.environ == {"CUPY_CACHE_DIR": str(tmp_path / "kernels")}


def test_a_user_without_a_home_gets_no_folder_named_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os.path, "expanduser", str)
    discovery.settle_cupy_cache.__wrapped__()
    assert cache.remember("entry", lambda: b"made") == b"made"
    assert not os.listdir() and os.environ["CUPY_CACHE_IN_MEMORY"] == "1"


@pytest.fixture
def card(tmp_path, monkeypatch):
    """The file by which a driver would show a card, on a machine whose CuPy is broken."""
    (tmp_path / "cupy.py").write_text("raise ImportError('libcudart.so.13 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    monkeypatch.setattr(discovery, "_CARD_FILES", (str(tmp_path / "nvidia[0-9]*"),))
    devices._warn_of_idle_card.cache_clear()
    return tmp_path / "nvidia0"


def test_auto_says_once_why_a_card_is_idle(card):
    card.touch()
    with pytest.warns(RuntimeWarning, match=r"runs on the CPU: CuPy cannot be imported \(libcudart") as caught:
        assert [devices.open_device("auto").kind for _ in range(3)] == ["cpu"] * 3
    assert len(caught) == 1
    assert devices.describe()["gpu"].startswith("present, but not usable: CuPy cannot be imported (libcudart")


def test_nothing_is_said_without_a_card_or_if_the_cpu_was_asked_for(card):
    with warnings.catch_warnings(action="error"):
        assert devices.open_device("auto").kind == "cpu"
        assert devices.describe()["gpu"].startswith("none: ")
        card.touch()
        assert devices.open_device("cpu").kind == "cpu"


@pytest.mark.parametrize(("integrated", "free_bytes"), [(0, 100 + 5), (1, 900 + 5)])
def test_a_card_that_shares_the_hosts_memory_has_what_the_host_can_free(monkeypatch, integrated, free_bytes):
    pool = types.SimpleNamespace(free_bytes=lambda: 5, used_bytes=lambda: 0, get_limit=lambda: 0)
    device = types.SimpleNamespace(number=0, active=contextlib.nullcontext)
    device.xp = types.SimpleNamespace(get_default_memory_pool=lambda: pool)
    device._runtime = types.SimpleNamespace(memGetInfo=lambda: (100, 1000))
    monkeypatch.setattr(gpu, "_properties", lambda _: {"integrated": integrated})
    monkeypatch.setattr(host_memory, "free_bytes", lambda: 900)
    assert gpu.GpuDevice.free_bytes(device) == free_bytes
