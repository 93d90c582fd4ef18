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
from qtensor_compress.backend import compressed
from qtensor_compress.planning.search import search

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


def weighted_energy(graph, method="energy_expectation", **settings):
    simulator = sys.modules["qtensor.QAOASimulator"].WeightedQAOASimulator(qtensor.WeightedQAOAComposer, **settings)
    return getattr(simulator, method)(graph, [gamma / 13 for gamma in GAMMA], BETA)


def test_the_error_bar_of_a_weighted_energy_holds():
    graph = cubic(10)
    nx.set_edge_attributes(graph, {edge: 5 + number for number, edge in enumerate(graph.edges)}, "weight")
    backends = [lossy(seed=seed, compress_above=6) for seed in range(4)]
    theirs, ours = weighted_energy(graph), [weighted_energy(graph, backend=backend) for backend in backends]
    assert 0.15 < np.sqrt(np.mean([((value - theirs) / value.error_estimate) ** 2 for value in ours])) < 2
    with pytest.raises(ValueError, match="Read error_estimate of the energy"):
        _ = backends[0].totals.error_estimate
    assert "see error_estimate" in backends[0].gen_report()


def test_an_energy_from_other_processes_has_the_same_error_bar(spawn):
    here, there = lossy(compress_above=6), lossy(compress_above=6)
    serial = energy(cubic(8), backend=here)
    simulator = qtensor.QAOAQtreeSimulator(qtensor.DefaultQAOAComposer, backend=there)
    spread = simulator.energy_expectation_parallel(cubic(8), GAMMA, BETA, 1)
    assert serial.error_estimate == pytest.approx(here.totals.error_estimate / 2) != 0
    assert 0.2 < spread.error_estimate / serial.error_estimate < 5
    with pytest.raises(ValueError, match="other processes"):
        _ = there.totals.error_estimate


def test_an_exact_weighted_energy_has_no_error():
    graph, backend = cubic(4), exact()
    nx.set_edge_attributes(graph, 13, "weight")
    assert weighted_energy(graph, backend=backend).error_estimate == backend.totals.error_estimate == 0


@pytest.mark.parametrize("kind", ["angles", "weights", "matrices"])
def test_gates_that_the_host_confuses_are_refused(kind):
    class Given(qtree.operators.Gate):
        _changes_qubits = (0,)

        def __init__(self, qubit, matrix):
            self.gen_tensor = lambda: matrix
            super().__init__(qubit)

    path = nx.Graph([(0, 1, {"weight": -1}), (1, 2, {"weight": -2})])
    composer = qtensor.WeightedQAOAComposer(path, gamma=[0.5], beta=[0.2])
    composer.ansatz_state()
    circuit = {
        "angles": [qtree.operators.XPhase(0, alpha=-1), qtree.operators.XPhase(1, alpha=-2)],
        "weights": composer.circuit,
        "matrices": [Given(0, np.eye(2)), Given(1, np.eye(2)[::-1])],
    }[kind]
    with pytest.raises(ValueError, match=r"the matrix of another .* Add 1e-12"):
        qtensor.QtreeSimulator(backend=exact()).simulate(circuit)


@pytest.mark.parametrize(("second", "size"), [(-1, 1), (-2 + 1e-12, 0)])
def test_angles_that_the_host_tells_apart_or_that_are_equal_run(second, size):
    circuit = [qtree.operators.XPhase(0, alpha=alpha) for alpha in (-1, second)]
    assert abs(qtensor.QtreeSimulator(backend=exact()).simulate(circuit)) == pytest.approx(size, abs=1e-9)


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


class OneSlice:
    """An optimizer that slices the variable of the circuit's only ZPhase gate."""

    def optimize(self, network):
        order, network = qtensor.optimisation.GreedyOptimizer().optimize(network)
        (fixed,) = [tensor.indices[0] for bucket in network.buckets for tensor in bucket if tensor.name == "ZPhase"]
        sliced = [variable for variable in order if int(variable) == int(fixed)]
        return [variable for variable in order if variable not in sliced] + sliced, sliced, network


@pytest.mark.parametrize("pool", ["thread", "process"])
@pytest.mark.parametrize(("turn", "cancels"), [(1 - 1e-4, True), (0.0, False)])
def test_the_sum_of_feynman_slices_keeps_the_tolerance(spawn, pool, turn, cancels):
    """Qubit 20 splits the circuit into two equal halves, which a phase of nearly π turns against each other."""
    gates, backend = qtree.operators, lossy()
    circuit = [*ansatz(cubic(20)), gates.H(20), gates.ZPhase(20, alpha=turn), gates.H(20)]
    simulator = qtensor.FeynmanSimulator(backend=backend, optimizer=OneSlice(), pool_type=pool)
    ours, theirs = simulator.simulate(circuit), qtensor.QtreeSimulator().simulate(circuit)
    assert_close(ours, theirs, TOLERANCE)
    assert 0 < ours.error_estimate < TOLERANCE * abs(theirs) / 2
    if pool == "thread":
        assert backend.totals.contractions == 2 + cancels
        assert backend.totals.error_estimate == pytest.approx(ours.error_estimate, rel=1e-3)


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


def test_a_checkpoint_that_holds_a_cone_as_an_amplitude_resumes(tmp_path, monkeypatch):
    backend = qc.get_backend("numpy", checkpoint=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(compressed, "is_expectation", lambda gates: False)
        first = energy(cubic(6), 1, backend=backend)
    assert energy(cubic(6), 1, backend=backend) == first and backend.report.resumed_parts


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
