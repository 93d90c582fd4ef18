import sys

import networkx as nx
import pytest

from qtensor_compress import qaoa
from tests.support.processes import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")


def energy_within(mib, kind="AS", threads=None):
    """With that much beyond what the imports have mapped."""
    return run_python(f"""
import os, resource, networkx, psutil, qtensor_compress as qc
job = (networkx.random_regular_graph(3, 22, seed=0), *qc.qaoa.fixed_angles(2))
used = getattr(psutil.Process().memory_info(), {"vms" if kind == "AS" else "data"!r})
resource.setrlimit(resource.RLIMIT_{kind}, (used + ({mib} << 20), resource.RLIM_INFINITY))
before = dict(os.environ)
result = qc.qaoa.energy(*job, route="state", backend="numpy", threads={threads})
assert os.environ == before
print(result.value, result.report.budget_bytes)
""")


@pytest.mark.parametrize(("mib", "kind"), [(30, "AS"), (60, "AS"), (90, "AS"), (120, "AS"), (30, "DATA")])
def test_a_limit_in_which_blas_would_hang_is_named(mib, kind):
    done = energy_within(mib, kind)
    assert done.returncode == 1
    assert f"MemoryError: `ulimit -{'v' if kind == 'AS' else 'd'}` allows" in done.stderr


@pytest.mark.parametrize("threads", [None, 64])
def test_threads_and_the_default_budget_keep_within_a_limit(threads):
    done = energy_within(400, threads=threads)
    assert done.returncode == 0, done.stderr
    value, budget_bytes = map(float, done.stdout.split())
    exact = qaoa.energy(nx.random_regular_graph(3, 22, seed=0), *qaoa.fixed_angles(2), route="cones").value
    assert value == pytest.approx(exact, abs=1e-4) and budget_bytes < 400 << 20
