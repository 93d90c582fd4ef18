import types

import networkx as nx
import pytest

from qtensor_compress import qaoa
from qtensor_compress.devices import CpuDevice, cpu
from qtensor_compress.driver import setting
from qtensor_compress.driver.setting import Setting
from qtensor_compress.options import Options
from qtensor_compress.planning.refusal import Refusal

GIB = 1 << 30
JOB = (nx.random_regular_graph(3, 20, seed=0), *qaoa.fixed_angles(8))


@pytest.mark.parametrize("cores", [48, 256])
def test_a_small_budget_runs_on_a_machine_of_many_cores(monkeypatch, cores):
    exact = qaoa.energy(*JOB, backend="numpy").value
    monkeypatch.setattr(cpu, "usable_cores", lambda: cores)
    options = {"backend": "numpy_compressed", "memory": "4MiB"}
    result, plan = qaoa.energy(*JOB, **options), qaoa.plan(*JOB, **options)
    assert result.value == pytest.approx(exact, abs=30e-3) and result.report.peak_bytes <= 4 << 20
    assert 24 <= plan.machine.workers < 48 and not result.report.notes


def test_only_the_users_own_threads_are_noted_when_lowered():
    def notes(**options):
        return qaoa.energy(*JOB, backend="numpy_compressed", memory="4MiB", **options).report.notes

    assert notes(threads=48) == ["threads was lowered from 48 to 30, to fit in the memory."]
    assert notes(threads=8) == notes() == []


@pytest.mark.parametrize("detour", [False, True])
@pytest.mark.parametrize("fitting", [1, 7, 19, 20])
def test_a_job_that_its_threads_crowd_out_gets_as_many_as_fit(fitting, detour):
    chosen = Setting.of(Options.of(backend="numpy", threads=20, memory="4MiB"), running=True)
    limits = chosen.limits

    def make_plan():
        threads = chosen.limits.machine.workers
        if threads > fitting and not detour:
            raise Refusal
        return types.SimpleNamespace(threads=threads, predicted_seconds=(1e5 if threads > fitting else 1) / threads)

    assert chosen.fitting_threads(make_plan).threads == fitting
    assert chosen.limits == limits


def test_a_refusal_is_for_the_threads_that_more_memory_would_bring_back():
    chosen = Setting.of(Options.of(backend="numpy", threads=48, memory="4MiB"), running=True)

    def make_plan():
        raise Refusal(f"not on {chosen.limits.machine.workers}")

    with pytest.raises(Refusal, match="not on 48"):
        chosen.fitting_threads(make_plan)


def test_34_qubits_take_the_state_on_an_80_gb_card():
    plan = qaoa.plan(nx.random_regular_graph(3, 34, seed=0), *qaoa.fixed_angles(8), backend="cupy", machine="h100")
    assert plan.route == "state" and 68 * GIB < plan.predicted_peak_bytes <= plan.budget_bytes <= 0.9 * 78 * GIB


def test_the_default_budget_outlives_small_changes_and_follows_large_ones(monkeypatch):
    def budget(free_gib):
        monkeypatch.setattr(CpuDevice, "free_bytes", lambda _: int(free_gib * GIB))
        return Setting.of(Options(backend="numpy"), running=True).limits.budget_bytes / GIB

    monkeypatch.setattr(setting, "_default_budgets", {})
    assert {budget(free_gib) for free_gib in (78.6, 77.7, 79.2, 76, 78.9)} == {70}
    assert [budget(free_gib) for free_gib in (60, 78.6, 0)] == [54, 70, 0]
