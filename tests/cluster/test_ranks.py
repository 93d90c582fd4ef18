import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from qtensor_compress.cluster import launchers, ranks
from tests.support.processes import run_python

MPIEXEC = os.getenv("MPIEXEC") or shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")


@pytest.fixture
def launch(tmp_path):
    def launch(rank_count, **settings):
        """The exit status of a job, and what each of its ranks saw. No ranks means no MPI."""
        if rank_count and not MPIEXEC:
            pytest.skip("needs mpiexec")
        out = tempfile.mkdtemp(dir=tmp_path)
        launcher = [MPIEXEC, "-n", str(rank_count)] if rank_count else []
        script = Path(__file__).with_name("squares.py")
        command = [*launcher, sys.executable, script, json.dumps({"out": out, "mpi": rank_count > 0, **settings})]
        status = subprocess.run(command, capture_output=True, timeout=60).returncode
        return status, [json.loads(path.read_text()) for path in sorted(Path(out).iterdir())]

    return launch


def squares(seen):
    return [part[:2] for part in seen["parts"]]


def test_ranks_share_the_parts_and_all_get_every_one(launch):
    status, seen = launch(3, count=120)
    assert status == 0
    assert all(rank["parts"] == [[i, i * i, False] for i in range(120)] for rank in seen)
    assert sorted(index for rank in seen for index in rank["ran"]) == list(range(120))
    assert len({rank["plan"] for rank in seen}) == 1
    assert [(rank["root"], rank["local"]) for rank in seen] == [(True, [0, 3]), (False, [1, 3]), (False, [2, 3])]


@pytest.mark.parametrize("wait_at", [0, 1])
def test_a_rank_held_up_by_one_part_leaves_the_rest_to_its_neighbour(launch, wait_at):
    status, seen = launch(2, count=20, cost=0, wait_at=wait_at)  # That part ends only after all the others.
    assert status == 0
    assert [rank["ran"][-1] for rank in seen].count(wait_at) == 1
    assert min(len(rank["ran"]) for rank in seen) <= 2
    assert all(squares(rank) == [[i, i * i] for i in range(20)] for rank in seen)


def test_more_ranks_than_parts(launch):
    status, seen = launch(2, count=1)
    assert (status, [rank["parts"] for rank in seen]) == (0, [[[0, 0, False]]] * 2)


def test_failure_on_one_rank_stops_all_with_its_message(launch):
    status, seen = launch(2, count=400, cost=0, nap=0.05, fail_at=1)
    assert status != 0
    assert [rank["error"] for rank in seen] == ["ValueError: part 1 went wrong"] * 2
    assert len(seen[0]["ran"]) < 200


def test_failure_of_the_root_reaches_all(launch):
    status, seen = launch(2, fault="plan")
    assert status != 0
    assert [rank["error"] for rank in seen] == ["MemoryError: no plan fits"] * 2


def test_rank_that_exits_between_calls_is_not_waited_for(launch):
    status, seen = launch(2, fault="exit")
    assert status != 0
    assert "Rank 1 has reached the end of the program" in seen[0]["error"]


def test_ranks_with_different_problems_are_refused(launch):
    _, seen = launch(2, fault="identity")
    assert ["same calls" in rank["error"] for rank in seen] == [True, True]


@pytest.mark.parametrize(("before", "after"), [(0, 0), (2, 3), (2, 0)])
def test_killed_job_resumes_on_any_number_of_ranks(launch, tmp_path, before, after):
    checkpoint = str(tmp_path / "checkpoint")
    status, _ = launch(before, kill_at=7, nap=0.03, checkpoint=checkpoint)
    assert status == -signal.SIGKILL if not before else status != 0
    status, seen = launch(after, checkpoint=checkpoint)
    assert status == 0
    assert all(squares(rank) == [[i, i * i] for i in range(12)] for rank in seen)
    resumed = [index for index, _, was_resumed in seen[0]["parts"] if was_resumed]
    assert resumed
    assert sorted(resumed + [index for rank in seen for index in rank["ran"]]) == list(range(12))


def test_damaged_checkpoint_is_named_on_every_rank(launch, tmp_path):
    (tmp_path / "problem.qtc").write_text("?")
    _, seen = launch(2, checkpoint=str(tmp_path))
    assert ["is damaged" in rank["error"] for rank in seen] == [True, True]


def test_asking_about_ranks_does_not_start_mpi():
    code = (
        "import sys; from qtensor_compress.cluster.ranks import *\n"
        "assert (is_root(), local_rank(), local_size()) == (True, 0, 1) and 'mpi4py' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "variables",
    [
        {"MPI_LOCALRANKID": "2", "MPI_LOCALNRANKS": "3"},
        {"SLURM_LOCALID": "2", "SLURM_NODEID": "2", "SLURM_STEP_TASKS_PER_NODE": "4(x2),3"},
    ],
)
def test_launcher_gives_the_place_on_the_node_before_mpi_starts(monkeypatch, variables):
    monkeypatch.setattr(ranks, "_world", None)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (ranks.local_rank(), ranks.local_size()) == (2, 3)


def test_missing_mpi4py_names_the_extra(monkeypatch):
    monkeypatch.setattr(ranks, "_world", None)
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ImportError, match=r"\.\[mpi\]"):
        ranks.start()


def mpiexec(*arguments):
    if not MPIEXEC:
        pytest.skip("needs mpiexec")
    return subprocess.run([MPIEXEC, *arguments], capture_output=True, text=True, timeout=120)


def test_background_jobs_meet_in_the_order_of_their_calls():
    code = """
import qtensor_compress as qc
futures = [qc.contract([[n, 1]], ["i"], "", backend="numpy", mpi=True, wait=False) for n in range(4)]
last = qc.contract([[4, 1]], ["i"], "", backend="numpy", mpi=True)
assert [future.result().value for future in futures] + [last.value] == [1, 2, 3, 4, 5]
"""
    done = mpiexec("-n", "2", sys.executable, "-c", code)
    assert done.returncode == 0, done.stderr


def test_an_error_of_one_rank_between_meetings_is_printed(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    command = ["-n", "1", sys.executable, "-m", "qtensor_compress", "energy", "sample:cubic22", "--p", "1", "--mpi"]
    done = mpiexec(*command, ":", *command, "--backend", "cupy")
    assert done.returncode
    assert "Rank 1 has stopped. Error: The GPU was asked for" in done.stderr


def energy_with(variables):
    command = [sys.executable, "-m", "qtensor_compress", "energy", "sample:cubic22", "--p", "1", "--mpi"]
    command += ["--backend", "numpy"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)


@pytest.mark.skipif(not MPIEXEC, reason="needs MPI")
@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"PMIX_NAMESPACE": "job", "PMIX_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}, "own mpiexec"),
        ({"SLURM_JOB_ID": "1", "SLURM_STEP_NUM_TASKS": "4"}, "srun --mpi="),
    ],
    ids=["Open MPI's mpiexec", "srun without PMI"],
)
def test_a_launcher_that_the_library_does_not_understand_is_named(variables, cause):
    done = energy_with(variables)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: ") and cause in done.stderr


@pytest.mark.parametrize(
    "variables",
    [{"SLURM_NTASKS": "4"}, {"SLURM_STEP_NUM_TASKS": "4", "PMI_SIZE": "1"}, {"SLURM_STEP_NUM_TASKS": "1"}],
    ids=["a batch script", "mpiexec within a step", "a step of one task"],
)
def test_one_rank_on_purpose_is_allowed(monkeypatch, variables):
    monkeypatch.setattr(os, "environ", variables)
    launchers.check_size(1, "MPICH Version: 5.0.2")
    variables["PMI_SIZE"] = "2"
    with pytest.raises(RuntimeError, match=r"2 processes .* MPICH 5\.0\.2 has not joined"):
        launchers.check_size(1, "MPICH Version: 5.0.2")


def test_only_a_library_without_pmix_is_kept_from_it(monkeypatch):
    monkeypatch.setattr(os, "environ", {"PMIX_NAMESPACE": "job"})
    for version in ("Open MPI v5.0.11, package", "MPICH Version: 4.2\nMPICH configure: --with-pmix=/usr"):
        launchers.check_library(version)
    with pytest.raises(RuntimeError, match="built without it"):
        launchers.check_library("MPICH Version: 4.2\nMPICH configure: --with-pm=hydra")


@pytest.mark.skipif(not MPIEXEC, reason="needs MPI")
@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("job(); ThreadPoolExecutor().submit(job).result()", "must all come from one thread"),
        (
            "import mpi4py; mpi4py.rc.thread_level = 'single'; from mpi4py import MPI; job(wait=False).result()",
            "SERIAL",
        ),
    ],
)
def test_threads_that_could_mix_up_the_ranks_messages_are_refused(code, cause):
    done = run_python(f"""
from concurrent.futures import ThreadPoolExecutor
import qtensor_compress as qc
job = lambda **options: qc.contract([[1, 1]], ["i"], "", backend="numpy", mpi=True, **options)
{code}
""")
    assert done.returncode == 1 and cause in done.stderr
