import subprocess
import sys

import pytest

from qtensor_compress.devices import host_memory

MIB = 1 << 20


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Writes a tree of control groups, and makes it the one that this process is in."""
    monkeypatch.setattr(host_memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(host_memory, "_GROUPS", tmp_path)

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
    ],
    ids=["version 2", "version 1"],
)
def test_an_outer_groups_limit_counts_and_its_file_cache_does_not(groups, files):
    groups(files)
    assert host_memory.free_bytes() == 40 * MIB
    with pytest.raises(MemoryError, match="The host has only 40 MiB free"):
        host_memory.mapped(64 * MIB)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_another_allocation_takes_the_host_memory_in_mid_run():
    code = """
import mmap, resource, networkx, psutil, qtensor_compress as qc
from qtensor_compress.storage import ledger
job = (networkx.random_regular_graph(3, 26, seed=0), *qc.qaoa.fixed_angles(2))
options = {"backend": "numpy_compressed", "route": "state", "memory": "1GiB"}
qc.qaoa.energy(networkx.cycle_graph(18), *job[1:], compress_above=12, **options)
exact, hoard = qc.qaoa.energy(*job, route="cones", backend="numpy").value, []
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
