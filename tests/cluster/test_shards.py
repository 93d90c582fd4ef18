"""One state on several real ranks."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx as nx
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
        script = [sys.executable, states.__file__, json.dumps({"out": out, "jobs": jobs, **settings})]
        subprocess.run([MPIEXEC, "-n", str(rank_count), *script], capture_output=True, timeout=150)
        return [json.loads(path.read_text()) for path in sorted(Path(out).iterdir())]

    return launch


def test_four_ranks_each_hold_a_share(launch):
    first, *others = launch(4, *states.JOBS)
    assert [{name: own["value"] for name, own in seen.items()} for seen in others] == [
        {name: own["value"] for name, own in first.items()}
    ] * 3
    terms = [(letter * 2, [n, n + 1], 1) for letter in "XYZ" for n in range(19)]
    exact = dict.fromkeys(states.JOBS, qaoa_energy(*states.QAOA))
    exact["dense"] = exact["spilled"] = qaoa.energy(*states.WIDE, route="cones").value
    exact["bases"] = Statevector(states.CIRCUIT).expectation_value(SparsePauliOp.from_sparse_list(terms, 20)).real
    for name, own in first.items():
        allowed = 0.03 if name == "distribution" else 3 * own["error_estimate"] + 1e-5
        assert abs(own["value"] - exact[name]) < allowed and own["exchanged_bytes"] and not own["notes"], name
        assert bool(own["compressed_tensors"]) == (name not in ("dense", "spilled"))
    assert first["dense"]["peak_bytes"] <= 14 << 20 < first["dense"]["exchanged_bytes"]
    assert first["spilled"]["spilled_bytes"] and first["spilled"]["peak_bytes"] <= 9 << 20


def test_a_rank_that_fails_ends_the_job_on_all_and_the_next_one_runs(launch):
    seen = launch(2, "compressed", "compressed", stop=(0.5, "raise", 1))
    assert [own["compressed"] for own in seen] == ["this rank failed"] * 2
    assert seen[0]["compressed again"]["value"] == pytest.approx(states.JOBS["compressed"]().value, abs=0.01)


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
    unbroken = states.JOBS["compressed"](checkpoint=folder)
    assert resumed["value"] == pytest.approx(unbroken.value, abs=1e-9) and not unbroken.report.resumed_steps
    assert resumed["compressed_tensors"] == unbroken.report.compressed_tensors


def test_a_plan_for_ranks_that_are_not_there():
    job = (qaoa.Problem.maxcut(nx.random_regular_graph(3, 36, seed=0)), *qaoa.fixed_angles(8))
    options = {"route": "state", "machine": "h100", "memory": "6GiB", "ranks": 8}
    fast, slow = (qaoa.plan(*job, **options, link=link) for link in ("50GB", "1GB"))
    assert (
        fast.ranks == 8 and fast.predicted_peak_bytes <= 6 << 30 and slow.predicted_seconds > 2 * fast.predicted_seconds
    )
    assert fast.as_dict()["predicted_exchanged_bytes"] > 6 << 30 and "8, each with that memory" in str(fast)
    with pytest.raises(ValueError, match="power of two"):
        qaoa.plan(*job, ranks=6)
    with pytest.raises(ValueError, match="for plan or --plan-only"):
        qaoa.energy(*job, ranks=8)
