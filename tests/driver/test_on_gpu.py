import dataclasses
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress import devices
from qtensor_compress.compiler import fusion
from qtensor_compress.compiler.layout import Layout
from qtensor_compress.compiler.program import extraction
from qtensor_compress.compiler.steps import Stored
from qtensor_compress.network.network import Network
from qtensor_compress.planning.contraction import Contraction
from qtensor_compress.planning.search.orders import in_time_order
from qtensor_compress.runtime import parities
from qtensor_compress.runtime.calibration import known_machine
from qtensor_compress.runtime.engine import Engine
from qtensor_compress.runtime.host.inputs import Inputs
from qtensor_compress.runtime.host.small import HostRun
from qtensor_compress.runtime.norms import normalised

pytestmark = pytest.mark.gpu
GRAPH, ANGLES = nx.random_regular_graph(3, 28, seed=3), qc.qaoa.fixed_angles(6)


@pytest.mark.huge
def test_summing_one_label_of_a_rank_33_tensor_of_ones():
    """The planner would never store the ones, so the second step is added by hand."""
    device = devices.GpuDevice()
    machine, network = known_machine(device)[0], Network(tuple((x,) for x in range(33)), tuple(range(33)))
    contraction = Contraction(network, machine, in_time_order(network), (), None, 0, 26, False)
    steps = contraction.schedule.steps
    ones, summed = steps[-1].result, steps[-1].result.labels[-1]
    drafts = fusion.fuse(fusion.Side(0, frozenset(ones.labels), ones), (), frozenset(ones.labels) - {summed}, machine)
    (last,) = Layout(drafts, machine, 26).passes(ones, lambda labels, *_: Stored(999, labels, 26))
    contraction.__dict__["schedule"] = dataclasses.replace(contraction.schedule, steps=(*steps, last))
    host = HostRun(contraction, Inputs([np.ones(2)]), np.zeros(33, int), {})
    with Engine(device, contraction, 2**62, 0) as engine:
        tensor = engine.contract(host, 0, lambda _: None)
        view, exponent = normalised(tensor)
        assert (ones.bits, tensor.bits) == (33, 32)
        assert parities.parities(engine, tensor, [()])[0] * 4.0**exponent == 4 * 2**32
        with engine.extractor(view, extraction(last.result, last.result.labels[:20], machine)) as extract:
            end = device.array(extract(dict.fromkeys(range(33), 1)), (2**20,), np.complex64)
            assert bool((end * 2.0**exponent == 2).all())
    device.xp.get_default_memory_pool().free_all_blocks()


def test_a_small_buffer_does_not_hold_on_to_a_large_one_that_was_cached():
    device = devices.GpuDevice()
    pools = device._pools
    with device.active():
        device.allocate_small(1 << 26)
        kept = [device.allocate_small(nbytes) for nbytes in (512, 1 << 22)]
        device.trim_cache(0, small_bytes=1 << 23)
    held = sum(pool.total_bytes() for pool in pools._by_size.values())
    assert sum(buffer.nbytes for buffer in kept) <= held < 1 << 25


@pytest.mark.huge
def test_another_allocation_takes_the_room_in_mid_run():
    import cupy

    exact, hoard = qc.qaoa.energy(GRAPH, *ANGLES, backend="cupy").value, []

    def progress(_):
        if not hoard:
            cupy.get_default_memory_pool().free_all_blocks()
            hoard.append(cupy.cuda.Memory(cupy.cuda.runtime.memGetInfo()[0] - (350 << 20)))

    try:
        result = qc.qaoa.energy(GRAPH, *ANGLES, backend="cupy_compressed", memory="4GiB", progress=progress)
    finally:
        hoard.clear()
    assert "Memory ran out" in result.report.notes[0]
    assert result.value == pytest.approx(exact, abs=0.042)


@pytest.mark.filterwarnings("error")
def test_compressible_memory_gives_the_same_value_and_is_freed():
    import cupy

    plain = qc.qaoa.energy(GRAPH, *ANGLES, backend="cupy").value
    assert qc.qaoa.energy(GRAPH, *ANGLES, backend="cupy", compressible_memory=True).value == plain
    cupy.get_default_memory_pool().free_all_blocks()
    qc.qaoa.energy(GRAPH, *ANGLES, backend="cupy", compressible_memory=True)
    assert cupy.get_default_memory_pool().total_bytes() < 64 << 20


def test_compressible_memory_falls_back_with_a_reason():
    with pytest.warns(RuntimeWarning, match="Using ordinary memory, not compressible: it comes in units"):
        qc.qaoa.energy(nx.random_regular_graph(3, 20, seed=0), *ANGLES, backend="cupy", compressible_memory=True)


def test_a_card_that_cannot_read_registered_memory_spills_all_the_same(monkeypatch):
    job = (nx.random_regular_graph(3, 26, seed=0), *qc.qaoa.fixed_angles(3))
    exact, properties = qc.qaoa.energy(*job, backend="numpy", route="cones").value, devices.gpu._properties
    monkeypatch.setattr(devices.gpu, "_properties", lambda n: properties(n) | {"canUseHostPointerForRegisteredMem": 0})
    monkeypatch.delattr(devices.pinned, "order")
    result = qc.qaoa.energy(*job, backend="cupy", route="state", memory="200MiB", host_memory="400MiB")
    assert result.report.spilled_bytes and not result.report.notes
    assert result.value == pytest.approx(exact, abs=1e-5)


def test_products_keep_float32_when_cupy_is_told_to_use_tf32():
    code = """
import numpy as np, qtensor_compress as qc
a, b = np.random.default_rng(0).standard_normal((2, 2048, 2048))
job = ([a, b], ["ik", "kj"], "ij")
print(type(qc.plan(*job, backend="cupy").contractions[0].schedule.steps[-1]).__name__)
print(np.linalg.norm(qc.contract(*job, backend="cupy").value - a @ b) / np.linalg.norm(a @ b))
"""
    environment = {**os.environ, "CUPY_TF32": "1"}
    kind, error = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split()
    assert kind == "Product"
    assert float(error) < 1e-5


def write_five_late(value):
    import cupy

    source = 'extern "C" __global__ void late(float* x) { for (auto t = clock64(); clock64() - t < 1e9;); *x = 5; }'
    cupy.RawKernel(source, "late")((1,), (1,), (value,))


def test_a_background_job_on_another_stream_waits_for_the_callers():
    import cupy

    value, other = cupy.zeros((), np.float32), cupy.cuda.Stream(non_blocking=True)
    write_five_late(value)
    assert qc.contract([value], [""], "", backend="cupy", stream=other, wait=False).result().value == 5


def test_inputs_are_read_after_the_work_on_the_given_stream():
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as other:
        value = cupy.zeros((), np.float32)
        write_five_late(value)
    assert qc.contract([value], [""], "", backend="cupy", stream=other).value == 5


def test_an_input_may_be_numbas_array_on_the_gpu():
    cuda = pytest.importorskip("numba.cuda")
    assert qc.contract([cuda.to_device(np.arange(4.0))], ["i"], "", backend="cupy").value == 6


def test_a_job_in_the_background_sends_no_stream_to_other_processes():
    job = (nx.random_regular_graph(3, 30, seed=1), *qc.qaoa.fixed_angles(3))
    options = {"route": "cones", "backend": "cupy_compressed", "compress_above": 12, "memory": "1GiB"}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        away = qc.qaoa.energy(*job, executor=pool, wait=False, **options).result()
    assert away.report.compressed_tensors and away.value == qc.qaoa.energy(*job, **options).value
