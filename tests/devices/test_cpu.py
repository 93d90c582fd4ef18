import os
import types

import pytest
import threadpoolctl

from qtensor_compress.devices import CpuDevice, cpu
from tests.support.processes import run_python


def test_blas_keeps_to_the_threads_until_the_last_run_ends():
    def counts():
        return [library.num_threads for library in cpu._blas._libraries.lib_controllers]

    if cpu.usable_cores() < 2 or not counts():
        pytest.skip("needs two cores and a BLAS with threads")
    with threadpoolctl.threadpool_limits(2):
        first, second = CpuDevice(1).active(), CpuDevice(1).active()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert set(counts()) == {1}
        second.__exit__(None, None, None)
        assert set(counts()) == {2}


def test_numba_switched_off_is_named():
    done = run_python("from qtensor_compress import compress", env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert "ImportError: NUMBA_DISABLE_JIT is set" in done.stderr


def test_a_share_whose_thread_cannot_start_runs_once_and_before_the_call_returns(monkeypatch):
    queued, ran = [], []

    def submit(*call):
        queued.append(call)
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(cpu, "_pool", lambda _: types.SimpleNamespace(submit=submit))
    monkeypatch.setattr(cpu.compiling, "ready", lambda *_: None)
    CpuDevice(3).spread(lambda worker, start, stop: ran.extend(range(start, stop)), 9)
    assert sorted(ran) == list(range(9)) and len(queued) == 2
    for function, *arguments in queued:
        function(*arguments)
    assert len(ran) == 9
