"""One state on several real ranks."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, Statevector

from qtensor_compress import qaoa
from tests.cluster import states
from tests.cluster.test_ranks import MPIEXEC
from tests.support.reference import qaoa_energy

pytestmark = pytest.mark.skipif(not MPIEXEC, reason="needs mpiexec")


@pytest.fixture
def launch(tmp_path):
    def launch(rank_count, *jobs, **settings):
        out = tempfile.mkdtemp(dir=tmp_path)
        script = [sys.executable, "-m", states.__name__, json.dumps({"out": out, "jobs": jobs, **settings})]
        subprocess.run([MPIEXEC, "-n", str(rank_count), *script], cwd=Path(__file__).parents[2], timeout=240)
        return [json.loads(path.read_text()) for path in sorted(Path(out).iterdir())]

    return launch


def by_qiskit(angles, letters):
    state = Statevector(states.circuit().assign_parameters(angles))
    terms = [(letter * 2, [n, n + 1], 1) for letter in letters for n in range(18)]
    return state, state.expectation_value(SparsePauliOp.from_sparse_list(terms, 19)).real


@pytest.mark.parametrize(("count", "table"), [(4, "ON_CPU"), pytest.param(2, "ON_CARD", marks=pytest.mark.gpu)])
def test_ranks_each_hold_a_share(launch, count, table):
    first, *others = launch(count, *states.ON_CPU, table=table)
    assert [{name: own["value"] for name, own in seen.items()} for seen in others] == [
        {name: own["value"] for name, own in first.items()}
    ] * (count - 1)
    for name, own in first.items():
        assert own["exchanged_bytes"] and not own["notes"], name
        assert bool(own["compressed_tensors"]) == (name not in ("dense", "spilled"))
    assert first["spilled"]["spilled_bytes"] and first["spilled"]["peak_bytes"] <= (36 << 20) / count
    assert count == 2 or first["dense"]["peak_bytes"] <= 14 << 20 < first["dense"]["exchanged_bytes"]

    exact = dict.fromkeys(["compressed", "distribution"], qaoa_energy(*states.QAOA))
    exact["dense"] = exact["spilled"] = qaoa.energy(*states.WIDE, route="cones").value
    state, exact["bases"] = by_qiskit(states.ANGLES, "XYZ")
    for name, value in exact.items():
        allowed = 0.03 if name == "distribution" else 3 * first[name]["error_estimate"] + 1e-5
        assert abs(first[name]["value"] - value) < allowed, name

    derivatives = np.array(first["gradient"]["derivatives"])
    step = 1e-4 * derivatives / (length := np.linalg.norm(derivatives))
    slope = (by_qiskit(states.ANGLES + step, "Z")[1] - by_qiskit(states.ANGLES - step, "Z")[1]) / 2e-4
    assert abs(slope - length) < 3 * first["gradient"]["error_estimate"] < 0.03 * length

    chances, drawn = state.probabilities(), np.array(first["samples"]["value"])
    logs = np.log(chances[drawn])
    assert abs(logs.mean() - chances @ np.log(chances)) < 4 * logs.std() / len(drawn) ** 0.5
    for qubit in range(19):
        assert np.mean(drawn >> qubit & 1) == pytest.approx(state.probabilities([qubit])[1], abs=0.035)


def test_ranks_fail_together_and_neither_timing_nor_messages_change_a_result(launch):
    scenes = ("failing", "starved", "dawdling", "chopped")
    seen = launch(2, *(f"{scene} compressed" for scene in scenes), "compressed")
    assert len(seen) == 2
    for failed, starved, *results in (own.values() for own in seen):
        assert failed == "this rank failed" and "rank 1 has none left" in starved
        assert {own["value"] for own in results} == {seen[0]["compressed"]["value"]}
    assert results[0]["value"] == pytest.approx(states.ON_CPU["compressed"]().value, abs=0.01)


@pytest.mark.usefixtures("emulated")
def test_a_gpu_sends_through_pinned_memory_unless_mpi_takes_its_own(launch):
    staged, direct = launch(2, "small", "direct small", table="EMULATED")[0].values()
    assert staged["device"] == "gpu" and staged["value"] == direct["value"]
    assert abs(staged["value"] - qaoa_energy(*states.SMALL)) < 3 * staged["error_estimate"]
    assert staged["exchanged_bytes"] and staged["host_peak_bytes"] and not direct["host_peak_bytes"]


@pytest.mark.parametrize(("before", "how", "after"), [(1, "SIGKILL", 2), (2, "SIGTERM", 1)])
def test_a_stopped_job_resumes_on_other_ranks(launch, tmp_path, before, how, after):
    folder = tmp_path / "checkpoint"
    assert not launch(
        before, "compressed", checkpoint=str(folder), stop=(0.6, how, before - 1), always_save=how == "SIGKILL"
    )
    assert len([*folder.glob("state-*")]) >= before
    resumed = launch(after, "compressed", checkpoint=str(folder))[0]["compressed"]
    assert resumed["resumed_steps"] > 1 and not [*folder.glob("state-*")]
    for path in folder.glob("parts-*"):
        path.unlink()
    unbroken = states.ON_CPU["compressed"](checkpoint=folder)
    assert resumed["value"] == pytest.approx(unbroken.value, abs=1e-9) and not unbroken.report.resumed_steps
    assert resumed["compressed_tensors"] == unbroken.report.compressed_tensors
