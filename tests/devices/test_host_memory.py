import math
import os
import subprocess
import sys

import pytest
import threadpoolctl

from qtensor_compress.devices import CpuDevice, control_groups, cpu, host_memory

MIB = 1 << 20


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Writes a tree of control groups, and makes it the one that this process is in."""
    monkeypatch.setattr(control_groups, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(control_groups, "_GROUPS", tmp_path)
    monkeypatch.setattr(cpu, "_quota_cores", control_groups.cores)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


@pytest.mark.parametrize(
    "files",
    [
        {
            "membership": "0::/job/task",
            "job/task/memory.max": "max",
            "job/task/memory.current": 10 * MIB,
            "job/memory.max": 100 * MIB,
            "job/memory.current": 90 * MIB,
            "job/memory.stat": f"anon {60 * MIB}\nactive_file {10 * MIB}\ninactive_file {20 * MIB}",
        },
        {
            "membership": "5:cpu:/\n4:memory:/job/task",
            "memory/job/memory.limit_in_bytes": 100 * MIB,
            "memory/job/memory.usage_in_bytes": 90 * MIB,
            "memory/job/memory.stat": f"inactive_file 0\ntotal_inactive_file {30 * MIB}",
        },
        {"membership": "0::/", "memory.max": "max", "memory.high": 50 * MIB, "memory.current": 10 * MIB},
        {
            "membership": "4:hugetlb,memory:/docker/outside",
            "memory/memory.limit_in_bytes": 50 * MIB,
            "memory/memory.usage_in_bytes": 10 * MIB,
        },
    ],
    ids=["version 2", "version 1", "a limit that throttles", "a container that sees only its own group"],
)
def test_an_outer_groups_limit_counts_and_its_file_cache_does_not(groups, files):
    groups(files)
    assert host_memory.free_bytes() == 40 * MIB
    with pytest.raises(MemoryError, match="The host has only 40 MiB free"):
        host_memory.mapped(64 * MIB)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"membership": "0::/", "cpu.max": "350000 100000"}, 4),
        ({"membership": "0::/job/task", "job/task/cpu.max": "max 100000", "job/cpu.max": "600000 100000"}, 6),
        ({"membership": "2:cpu,cpuacct:/docker/x", "cpu/cpu.cfs_quota_us": 500, "cpu/cpu.cfs_period_us": 1000}, 1),
        ({"membership": "2:cpu:/", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 1000}, 64),
    ],
)
def test_the_default_threads_keep_to_a_quota_which_ranks_share(groups, monkeypatch, files, cores):
    groups(files)
    monkeypatch.setattr(cpu, "_visible_cores", lambda: 64)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    assert (CpuDevice().workers, CpuDevice(100).workers) == (cores, 100)
    assert cpu.usable_cores(2) == math.ceil(cores / 2)


def test_blas_keeps_to_a_quota(groups):
    groups({"membership": "0::/", "cpu.max": "100000 100000"})
    with threadpoolctl.threadpool_limits(min(2, cpu._visible_cores())), CpuDevice().active():
        assert {library.num_threads for library in cpu._blas._libraries.lib_controllers} == {1}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_another_allocation_takes_the_host_memory_in_mid_run():
    code = """
import mmap, resource, networkx, psutil, qtensor_compress as qc
from qtensor_compress.storage import ledger
job = (networkx.random_regular_graph(3, 26, seed=0), *qc.qaoa.fixed_angles(4))
options = {"backend": "numpy_compressed", "route": "state", "memory": "1GiB", "threads": 1}
qc.qaoa.energy(networkx.cycle_graph(18), *job[1:], compress_above=12, **options)
exact, hoard = qc.qaoa.energy(*job, route="state", backend="numpy").value, []
ample = qc.qaoa.energy(*job, **options)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (1 << 30), resource.RLIM_INFINITY))
result = qc.qaoa.energy(*job, progress=lambda _: hoard or hoard.append(mmap.mmap(-1, 800 << 20)), **options)
assert "Memory ran out" in result.report.notes[0], result.report
assert result.report.compressed_tensors and abs(result.value - exact) < 0.039 and not ledger.held()
hoard.clear()
assert qc.qaoa.energy(*job, **options).value == ample.value
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
