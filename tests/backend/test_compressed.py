"""The real QTensor with our backend, against itself with its own."""

import contextlib
import copy
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.planning import search

qtensor = pytest.importorskip("qtensor")
qtree = pytest.importorskip("qtree")

GAMMA, BETA = [0.07, 0.13, 0.15], [0.19, 0.14, 0.07]
TOLERANCE = 1e-3
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])


def cubic(vertices):
    return nx.random_regular_graph(3, vertices, seed=1)


def ansatz(graph, p=3):
    composer = qtensor.DefaultQAOAComposer(graph, gamma=GAMMA[:p], beta=BETA[:p])
    composer.ansatz_state()
    return composer.circuit


def lossy(device="cpu", **options):
    return qc.CompressedBackend(device, **{"compress_above": 8, "tolerance": TOLERANCE, **options})


def exact():
    return qc.get_backend("numpy")


def energy(graph, p=3, composer=qtensor.DefaultQAOAComposer, **settings):
    return qtensor.QAOAQtreeSimulator(composer, **settings).energy_expectation(graph, GAMMA[:p], BETA[:p])


def assert_close(ours, theirs, tolerance=1e-5):
    assert isinstance(ours, np.ndarray)
    assert ours.shape == theirs.shape
    assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs)


class Borrowed:
    """Gives the host one pool again and again, since importing QTensor in a new process is slow."""

    def __init__(self, pool):
        self.pool = pool

    def __call__(self, processes):
        return contextlib.nullcontext(self.pool)

    def __reduce__(self):  # The Feynman simulator pickles its kind of pool along with itself.
        return object, ()


@pytest.fixture(scope="module")
def worker():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool


@pytest.fixture
def spawn(monkeypatch, worker):
    """The host's pools would fork this process, whose threads and CUDA context do not survive that."""
    for module in ("QAOASimulator", "FeynmanSimulator"):
        monkeypatch.setattr(sys.modules[f"qtensor.{module}"], "Pool", Borrowed(worker))


@devices
@pytest.mark.parametrize("batch", [0, 3, [7, 2, 11]], ids=str)
def test_amplitudes_match_with_tensors_compressed(device, batch):
    circuit, backend = ansatz(cubic(20)), lossy(device)
    ours = qtensor.QtreeSimulator(backend=backend).simulate_batch(circuit, batch)
    assert_close(ours, qtensor.QtreeSimulator().simulate_batch(circuit, batch), 3 * TOLERANCE)
    assert backend.report.compressed_tensors
    assert backend.report.device == device
    assert backend.totals.error_estimate == pytest.approx(backend.report.error_estimate)


@devices
def test_energy_matches_with_tensors_compressed(device):
    graph, backend = cubic(12), lossy(device)
    ours, theirs = energy(graph, backend=backend), energy(graph)
    totals = backend.totals
    assert ours.shape == (1,)
    assert totals.contractions == graph.number_of_edges()
    assert totals.compressed_tensors
    assert totals.ratio > 1
    assert abs(ours - theirs) <= TOLERANCE * graph.number_of_edges()
    assert abs(ours - theirs) <= 4 * totals.error_estimate / 2


def test_cnot_composer():
    settings = {"graph": cubic(6), "p": 2, "composer": qtensor.QtreeQAOAComposer}
    assert_close(energy(backend=exact(), **settings), energy(**settings))


def test_same_seed_gives_the_same_result():
    circuit = ansatz(cubic(20))
    values = [qtensor.QtreeSimulator(backend=lossy(seed=seed)).simulate(circuit)[0] for seed in (5, 5, 6)]
    assert values[0] == values[1] != values[2]


@pytest.mark.parametrize("batch", [0, 2, 7])
def test_disconnected_circuit_with_a_target_state(batch):
    graph = nx.disjoint_union_all([nx.path_graph(2), nx.cycle_graph(3), nx.empty_graph(2)])
    values = []
    for simulator in (qtensor.QtreeSimulator(backend=exact()), qtensor.QtreeSimulator()):
        simulator.target_state = 0 if batch == 7 else 5
        values.append(simulator.simulate_batch(ansatz(graph, 2), batch))
    assert_close(*values)


def test_long_chain_needs_no_recursion_and_leaves_the_simulator_picklable():
    circuit = [qtree.operators.XPhase(0, alpha=0.01)] * 1200
    simulator = qtensor.QtreeSimulator(backend=exact())
    assert_close(simulator.simulate(circuit), qtensor.QtreeSimulator().simulate(circuit), 1e-3)
    assert pickle.loads(pickle.dumps(simulator)).backend.options == simulator.backend.options


@pytest.mark.parametrize(("pool", "batch"), [("thread", 0), ("thread", 2), ("process", 2)])
def test_feynman_slices(spawn, pool, batch):
    circuit, backend = ansatz(cubic(12), 2), exact()
    optimizer = qtensor.optimisation.SlicesOptimizer(max_tw=5, tw_bias=0)
    simulator = qtensor.FeynmanSimulator(backend=backend, optimizer=optimizer, pool_type=pool, n_processes=3)
    assert_close(simulator.simulate(circuit, batch), qtensor.QtreeSimulator().simulate_batch(circuit, batch))
    assert simulator.parallel_vars
    assert backend.totals.contractions == (2 ** len(simulator.parallel_vars) if pool == "thread" else 0)


def test_energy_on_a_process_pool(spawn):
    simulator = qtensor.QAOAQtreeSimulator(qtensor.DefaultQAOAComposer, backend=exact())
    assert_close(simulator.energy_expectation_parallel(cubic(6), GAMMA[:2], BETA[:2], 1), energy(cubic(6), 2))


@pytest.mark.parametrize("batch", [0, 1, 3])
def test_merged_buckets(batch):
    circuit = ansatz(cubic(10), 2)
    ours = qtensor.MergedSimulator.MergedSimulator(backend=exact()).simulate_batch(circuit, batch)
    assert_close(ours, qtensor.QtreeSimulator().simulate_batch(circuit, batch))


def test_threads_share_a_backend():
    backend, circuits = exact(), [ansatz(cubic(vertices), 2) for vertices in (4, 6, 8, 10)] * 3
    with ThreadPoolExecutor(4) as pool:
        values = pool.map(lambda circuit: qtensor.QtreeSimulator(backend=backend).simulate(circuit), circuits)
    for value, circuit in zip(values, circuits, strict=True):
        assert_close(value, qtensor.QtreeSimulator().simulate(circuit))
    assert backend.totals.contractions == len(circuits)


def test_probe_of_the_compression_branch_does_not_disturb_the_network():
    circuit, backend = ansatz(cubic(6), 2), exact()
    simulator = qtensor.QtreeSimulator(backend=backend)
    simulator.prepare_buckets(circuit)
    a, b = qtree.optimizer.Var(1), qtree.optimizer.Var(2)
    probe = [[qtree.optimizer.Tensor("T", [b, a], data_key="k")]]
    [[answer]] = backend.get_sliced_buckets(probe, {"k": np.eye(2)}, {a: slice(None), b: slice(None)})
    assert answer.indices == (a, b)
    result = qtree.optimizer.bucket_elimination(simulator.buckets, backend.process_bucket)
    assert_close(result.data.flatten(), qtensor.QtreeSimulator().simulate(circuit))
    backend.get_result_data(result)
    assert backend.totals.contractions == 1
    with pytest.raises(ValueError, match="contracted once"):
        qtree.optimizer.bucket_elimination(simulator.buckets, backend.process_bucket)


def test_profile_prints_the_totals(capsys):
    energy(cubic(4), 1, backend=exact(), profile=True)
    assert "contractions 6" in capsys.readouterr().out


def test_light_cones_resume_from_one_checkpoint(tmp_path):
    backend = qc.get_backend("numpy", checkpoint=tmp_path)
    assert energy(cubic(6), 2, backend=backend) == energy(cubic(6), 2, backend=backend)
    assert backend.report.resumed_parts


def test_copy_keeps_the_options_and_starts_its_own_totals():
    backend = lossy(memory="1GiB", scale=2)
    qtensor.QtreeSimulator(backend=backend).simulate(ansatz(cubic(4), 1))
    for twin in (pickle.loads(pickle.dumps(backend)), copy.deepcopy(backend)):
        assert (repr(twin), twin.report, twin.totals.contractions) == (repr(backend), None, 0)
    backend.reset()
    assert (backend.report, backend.totals.contractions) == (None, 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "cuda"}, "auto, cpu, gpu"),
        ({"device": "cpu", "backend": "cupy"}, "not both"),
        ({"memory": "lots"}, "8GiB"),
        ({"scale": 0}, "above 0"),
        ({"tolerence": 1}, "Did you mean 'tolerance'"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qc.CompressedBackend(**settings)


def test_making_a_backend_needs_neither_qtensor_nor_cupy():
    code = (
        "import sys; sys.modules.update(qtensor=None, qtree=None, cupy=None)\n"
        "import qtensor_compress as qc; qc.CompressedBackend(); qc.Compressor(); qc.get_backend('numpy')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_deep_circuit_keeps_its_time_order(monkeypatch):
    """Without a search, which would hide a poor first order."""
    monkeypatch.setattr(search.Search, "anneal", lambda *arguments: None)
    composer = qtensor.DefaultQAOAComposer(cubic(18), gamma=GAMMA * 5, beta=BETA * 5)
    composer.ansatz_state()
    backend = exact()
    qtensor.QtreeSimulator(backend=backend).simulate(composer.circuit)
    assert backend.report.peak_bytes < 4 * (8 << 18)


def test_an_energy_bears_angles_that_leave_only_rounding_residue():
    simulator = qtensor.QAOAQtreeSimulator(qtensor.DefaultQAOAComposer, backend=exact())
    graph = nx.random_regular_graph(5, 18, seed=0)
    assert simulator.energy_expectation(graph, [-0.25] * 2, [0.25] * 2) == pytest.approx(22.5, abs=1e-4)
