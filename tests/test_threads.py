"""Jobs in threads of the user's, or of ours, while the process ends or forks."""

import networkx as nx
import pytest

import qtensor_compress as qc
from tests.support.processes import run_python

JOB = """
import multiprocessing, threading, networkx, qtensor_compress as qc
def energy(vertices=20, p=3, **options):
    graph = networkx.random_regular_graph(3, vertices, seed=1)
    return qc.qaoa.energy(graph, *qc.qaoa.fixed_angles(p), backend="numpy", threads=2, **options)
"""


def printed(code):
    done = run_python(JOB + code)
    assert done.stdout, done.stderr
    return float(done.stdout)


def exact(vertices=20, p=3):
    graph = nx.random_regular_graph(3, vertices, seed=1)
    return pytest.approx(qc.qaoa.energy(graph, *qc.qaoa.fixed_angles(p), backend="numpy").value, abs=1e-4)


@pytest.mark.parametrize(("vertices", "p", "route"), [(20, 3, "state"), (30, 4, "cones")])
def test_a_thread_may_make_its_first_call_after_the_main_one_has_ended(vertices, p, route):
    assert printed(f"""
def job():
    threading.main_thread().join()
    print(energy({vertices}, {p}, route="{route}").value)
threading.Thread(target=job).start()
""") == exact(vertices, p)


def test_a_script_may_end_before_its_job_in_the_background():
    code = "energy(route='state', wait=False).add_done_callback(lambda done: print(done.result().value))"
    assert printed(code) == exact()


def test_a_worker_forked_while_a_thread_compiles_can_compile():
    code = """
import time
from numba.core.compiler_lock import global_compiler_lock
qc.qaoa.energy
held = threading.Event()
@global_compiler_lock
def compile_slowly():
    held.set()
    time.sleep(1)
threading.Thread(target=compile_slowly).start()
held.wait()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(energy).get(90).value)
"""
    assert printed(code) == exact()
