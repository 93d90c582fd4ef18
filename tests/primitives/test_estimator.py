"""The Estimator beside Qiskit's own."""

import concurrent.futures
import pickle
import threading

import networkx as nx
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import MCXGate, efficient_su2, qaoa_ansatz, real_amplitudes
from qiskit.primitives import BaseEstimatorV2, StatevectorEstimator
from qiskit.providers import JobStatus
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp
from qiskit.transpiler import CouplingMap, generate_preset_pass_manager

from qtensor_compress import Options
from qtensor_compress.circuits import as_circuit, as_observable, sweep
from qtensor_compress.circuits.lowering import Lowered
from qtensor_compress.driver import planner
from qtensor_compress.qiskit import Estimator
from qtensor_compress.storage.ledger import held
from tests.circuits.random_circuits import heisenberg, random_circuit, random_observable, reach

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")


def result_of(pub, **options):
    return Estimator(**options).run([pub]).result()[0]


def exact(pub):
    return StatevectorEstimator().run([pub[:3]]).result()[0].data.evs


def cut_of(graph):
    return SparsePauliOp.from_sparse_list([("ZZ", edge, 0.5) for edge in graph.edges], len(graph))


@pytest.mark.parametrize("seed", range(6))
def test_random_circuits_agree(seed, atol):
    circuit, values = random_circuit(seed, 3 + seed, 40, parameters=4)
    pub = circuit, [[random_observable(10 * seed + n, 3 + seed, 6)] for n in range(2)], [values, -values, 2 * values]
    found = result_of(pub)
    assert found.data.shape == (2, 3)
    np.testing.assert_allclose(found.data.evs, exact((circuit.decompose(["PauliEvolution"]), *pub[1:])), atol=atol)
    assert found.metadata["report"].tolerance_met and not held()


def test_many_controls_and_wide_phases(atol):
    circuit = real_amplitudes(12, reps=1)
    circuit.append(MCXGate(10, ctrl_state=0b1101111011), [*range(1, 11), 0])
    circuit.compose(qaoa_ansatz(SparsePauliOp("IIZZZZZZZZII")), inplace=True)
    values = np.full(circuit.num_parameters, 1.1)
    pub = circuit, ["I" * 11 + "Z", "IIYZIIIIIIXI", "X" * 12], values
    np.testing.assert_allclose(result_of(pub).data.evs, exact(pub), atol=atol)


@pytest.mark.parametrize(
    ("sets", "observables"),
    [((), ()), ((), (3,)), ((4,), ()), ((3,), (3,)), ((2, 1), (1, 3)), ((3, 1, 2), (4, 2)), ((1,), (2, 2)), ((0,), ())],
)
def test_broadcasting(sets, observables, atol):
    circuit = efficient_su2(3, reps=1)
    array = np.empty(observables, object)
    for n, at in enumerate(np.ndindex(observables)):
        array[at] = random_observable(n, 3, 3) + SparsePauliOp("XYZ")
    pub = circuit, array.tolist(), np.random.default_rng(0).normal(size=(*sets, circuit.num_parameters))
    found, wanted = result_of(pub).data, exact(pub)
    assert found.evs.shape == found.stds.shape == found.shape == wanted.shape
    np.testing.assert_allclose(found.evs, wanted, atol=atol)


def test_every_form_of_observable_and_of_values():
    a, b = Parameter("a"), Parameter("b")
    circuit = QuantumCircuit(2, metadata={"name": "mine"})
    circuit.ry(b, 0), circuit.rx(a, 1), circuit.cx(0, 1)
    forms = ["IZ", Pauli("-YZ"), {"ZI": 2, "II": 3}, SparsePauliOp("II", 7), SparseObservable("ZX")]
    pub = circuit, [[form] for form in forms], {"b": [0.1, 0.2], a: [0.7, 0.9]}
    found = result_of(pub)
    np.testing.assert_allclose(found.data.evs, exact(pub), atol=1e-12)
    assert found.metadata["circuit_metadata"] == {"name": "mine"} and isinstance(Estimator(), BaseEstimatorV2)
    assert result_of((circuit, "01", [0, 1.0])).data.evs == pytest.approx(0, abs=1e-15)
    assert result_of((circuit, "11", [0, 1.0])).data.evs == pytest.approx(np.sin(0.5) ** 2)
    assert pickle.loads(pickle.dumps(found)).metadata["report"] == found.metadata["report"]


def test_more_observables_than_one_run_takes(monkeypatch, atol):
    monkeypatch.setattr(sweep, "_MOST_OBSERVABLES", 4)
    circuit = efficient_su2(3, reps=1)
    values = np.random.default_rng(0).normal(size=(10, circuit.num_parameters))
    scaled = [SparsePauliOp(["XXI", "IZZ"], [1, n + 1]) for n in range(10)]
    for pub in (circuit, scaled, values), (circuit, scaled, values[:2, None]):
        np.testing.assert_allclose(result_of(pub).data.evs, exact(pub), atol=10 * atol)


def test_a_circuit_transpiled_for_a_wide_device(atol):
    circuit, observable = efficient_su2(6, reps=2, entanglement="circular"), heisenberg(6)
    values = np.random.default_rng(1).normal(size=(2, circuit.num_parameters))
    coupling = CouplingMap.from_heavy_hex(5)
    device = GenericBackendV2(57, ["ecr", "rz", "sx", "x"], coupling_map=coupling, seed=1)
    placed = generate_preset_pass_manager(2, device, seed_transpiler=1, scheduling_method="alap").run(circuit)
    found = result_of((placed, observable.apply_layout(placed.layout), values))
    np.testing.assert_allclose(found.data.evs, exact((circuit, observable, values)), atol=10 * atol)


def test_a_pub_plans_once(monkeypatch):
    plans, search = [], planner.choose
    monkeypatch.setattr(planner, "choose", lambda *given, **named: plans.append(1) or search(*given, **named))
    graph = nx.random_regular_graph(3, 18, seed=41)
    circuit, values = qaoa_ansatz(cut_of(graph), reps=4), np.random.default_rng(0).normal(size=(5, 8))
    result_of((circuit, cut_of(graph), values[0]), memory="60MiB")
    once = len(plans)
    result_of((circuit, [cut_of(graph) * (n + 1) for n in range(5)], values), memory="61MiB")
    assert len(plans) == 2 * once > 0


def test_precision_is_absolute_and_stds_cover_compression(library):
    graph = nx.random_regular_graph(3, 18, seed=1)
    circuit, cut = qaoa_ansatz(cut_of(graph), reps=5), cut_of(graph)
    pub = circuit, [[cut], [cut * 10]], np.random.default_rng(0).uniform(0.2, 0.6, (3, 10))
    wanted = exact((circuit, cut, pub[2])) * [[1], [10]]
    estimator = Estimator(backend=f"{library}_compressed", compress_above=12, default_precision=0.2)
    for found, precision in zip(estimator.run([pub, (*pub, 0.01)]).result(), (0.2, 0.01), strict=True):
        assert found.metadata["report"].ratio > 2 and found.metadata["target_precision"] == precision
        assert (np.abs(found.data.evs - wanted) < 4 * found.data.stds).all()
        assert (found.data.stds > 0).all() and (found.data.stds < precision).all()
        np.testing.assert_allclose(found.data.stds[1], 10 * found.data.stds[0])
    unchecked = result_of((circuit, cut, pub[2][0]), compress_above=12, estimate=False)
    assert np.isnan(unchecked.data.stds)
    assert not result_of((circuit, cut, pub[2][0], 0)).metadata["report"].compressed_tensors


@pytest.mark.parametrize("options", [{}, {"compress_above": 12}], ids=["float32", "compressed"])
def test_finite_differences_see_the_gradient_and_not_the_rounding(options):
    graph = nx.random_regular_graph(3, 16, seed=2)
    circuit, cut, at = qaoa_ansatz(cut_of(graph), reps=4), cut_of(graph), np.linspace(0.2, 0.9, 8)
    estimator, step = Estimator(**options), 1.5e-8
    first, *moved = (estimator.run([(circuit, cut, x)]).result()[0] for x in (at, *(at + step * np.eye(8))))
    assert first.metadata["report"].precision == "complex64"
    assert bool(first.metadata["report"].compressed_tensors) == bool(options)
    wanted = exact((circuit, cut, [at, *(at + 1e-6 * np.eye(8))]))
    found = [(each.data.evs - first.data.evs) / step for each in moved]
    np.testing.assert_allclose(found, (wanted[1:] - wanted[0]) / 1e-6, atol=1e-3 * reach(cut))


def test_a_nearby_point_of_another_function_is_run_itself(atol):
    def circuit(fixed):
        own = real_amplitudes(3, reps=1)
        own.ry(own.parameters[0] + fixed, 1)
        return own

    estimator, values = Estimator(), np.linspace(0.1, 1, 6)
    pubs = [(circuit(0.3), "IZI"), (circuit(0.9), "IZI"), (circuit(0.9), {"IZI": 1, "III": 2}), (circuit(0.9), "IXI")]
    for n, pub in enumerate(pubs):
        pub = (*pub, values + n * 1e-9)
        assert estimator.run([pub]).result()[0].data.evs == pytest.approx(exact(pub), abs=atol)


def test_without_a_gradient_nearby_values_are_run_and_noted(monkeypatch):
    def refuse(*_):
        raise MemoryError("No room.")

    monkeypatch.setattr(sweep.Request, "solve", refuse)
    pub = real_amplitudes(4, reps=1), heisenberg(4), [[0.5] * 8, [0.5 + 1e-9] * 8]
    found = result_of(pub, compress_above=20)
    np.testing.assert_allclose(found.data.evs, exact(pub), atol=1e-5)
    assert any("No room." in note for note in found.metadata["report"].notes)


def test_a_gpu_backend_does_not_run_on_the_host(emulated):
    circuit, observable, values = pub = efficient_su2(4, reps=1), heisenberg(4), np.linspace(0, 1, 16)
    own = sweep.Sweep(Lowered(as_circuit(circuit)), values[None], Options(backend="cupy"))
    found = own.expectations([as_observable(observable)], np.zeros((1, 1), int), {})
    assert own.report.device == "gpu" and found.values[0, 0] == pytest.approx(exact(pub), abs=1e-5)


@pytest.mark.gpu
def test_only_a_small_circuit_stays_off_the_gpu():
    for qubits, device in (4, "cpu"), (20, "gpu"):
        pub = efficient_su2(qubits, reps=1), heisenberg(qubits), np.linspace(0, 1, 4 * qubits)
        found = result_of(pub)
        assert found.metadata["report"].device == device and found.data.evs == pytest.approx(exact(pub), abs=1e-4)


def test_a_checkpoint_resumes_each_pub(tmp_path):
    circuit = efficient_su2(4, reps=1)
    pubs = [(circuit, heisenberg(4), np.full((2, 16), angle) * [[1], [2]]) for angle in (0.3, 0.4)]
    first, again = (Estimator(checkpoint=tmp_path).run(pubs).result() for _ in range(2))
    for one, other in zip(first, again, strict=True):
        assert (one.data.evs == other.data.evs).all()
        assert not one.metadata["report"].resumed_parts and other.metadata["report"].resumed_parts


def test_a_job_can_be_watched_and_cancelled():
    started, release, fractions = threading.Event(), threading.Event(), []

    def progress(fraction):
        fractions.append(fraction)
        started.set()
        release.wait(60)

    circuit = real_amplitudes(2, reps=1)
    pub = circuit, "ZZ", np.ones((4, 4))
    running = Estimator(progress=progress).run([pub])
    assert started.wait(60)
    waiting, wanted = Estimator(progress=fractions.append).run([pub, pub]), exact(pub)
    circuit.x(0)
    assert running.running() and waiting.status() == JobStatus.QUEUED and running.cancel()
    release.set()
    with pytest.raises(concurrent.futures.CancelledError):
        running.result()
    np.testing.assert_allclose(waiting.result()[1].data.evs, wanted, atol=1e-12)
    assert running.cancelled() and running.in_final_state() and waiting.done() and not waiting.cancel()
    assert fractions == sorted(fractions) and fractions[-1] == 1 and not held()


def test_bad_input_is_named():
    circuit = real_amplitudes(2, reps=1)
    with pytest.raises(TypeError, match="Did you mean 'memory'"):
        Estimator(memry="1GiB")
    with pytest.raises(ValueError, match="precision must be finite"):
        Estimator().run([(circuit, "ZZ", [1] * 4)], precision=np.nan)
    with pytest.raises(ValueError, match="Compression was asked for"):
        Estimator(compress_above=3).run([(circuit, "ZZ", [1] * 4)], precision=0)
    job = Estimator().run([(circuit, "ZZ", [1, 1, np.nan, 1])])
    with pytest.raises(ValueError, match=r"θ\[2\].* is not finite"):
        job.result()
    assert job.status() == JobStatus.ERROR and not held()
    measured = QuantumCircuit(1, 1)
    measured.h(0), measured.measure(0, 0), measured.h(0)
    with pytest.raises(ValueError, match="a measurement in the middle"):
        Estimator().run([(measured, "Z")])
