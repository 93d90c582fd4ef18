"""A result that misses the tolerance is computed again, more exactly, or refused."""

import concurrent.futures
import itertools
import math
import pickle
import re

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.driver import solve
from qtensor_compress.report import AccuracyWarning
from tests.qaoa import reference
from tests.support import hostile
from tests.support.reference import einsum, qaoa_energy, random_circuit, relative_error

pytestmark = pytest.mark.filterwarnings("error")


def ising(spins, beta):
    """The antiferromagnet on a complete graph, and its partition function."""
    pairs = list(itertools.combinations(range(spins), 2))
    exact = sum(math.comb(spins, k) * math.exp(-beta * ((spins - 2 * k) ** 2 - spins) / 2) for k in range(spins + 1))
    return ([np.exp(-beta * np.array([[1, -1], [-1, 1]]))] * len(pairs), pairs, ()), exact


def cancelling(bits=18):
    """Two vectors whose product is 1e-3."""
    a, b = np.random.default_rng(0).standard_normal((2, 1 << bits))
    return [a, b - (a @ b - 1e-3) / (a @ a) * a], ["i", "i"], ""


def state_of(circuit):
    from qiskit.quantum_info import Statevector

    return Statevector(circuit).data.reshape((2,) * circuit.num_qubits).T


@pytest.mark.parametrize("seed", range(48))
def test_a_hostile_network_is_right_or_refused(library, seed):
    network, options = hostile.draw(seed, 16)
    exact = hostile.long_einsum(*network)
    try:
        result = qc.contract(*network, backend=f"{library}_compressed", **options)
    except qc.AccuracyError as error:
        assert "memory" in options or options["tolerance"] < 1e-3, "the default settings have a remedy for these"
        assert "would do" in str(error) or "memory" in str(error)
    else:
        assert np.sum(np.abs(result.value - exact) ** 2) <= options["tolerance"] ** 2 * np.sum(np.abs(exact) ** 2)
        assert result.report.tolerance_met and result.report.peak_bytes <= result.report.budget_bytes


@pytest.mark.parametrize(("spins", "beta"), [(20, 2), (18, 1), (21, 3), (20, 0.3)])
def test_a_partition_function_is_not_lost_to_underflow(library, spins, beta):
    network, exact = ising(spins, beta)
    result = qc.contract(*network, backend=library)
    assert result.value == pytest.approx(exact, rel=1e-5)
    assert result.report.precision == ("complex64" if beta < 1 else "complex128")


@pytest.mark.parametrize(("spins", "beta"), [(20, 20), (14, 30)], ids=["in passes", "on the host"])
def test_entries_beyond_the_range_of_complex128_are_kept_too(library, spins, beta):
    network, exact = ising(spins, beta)
    result = qc.contract(*network, backend=library)
    assert result.value == pytest.approx(exact, rel=1e-12)
    assert "clongdouble" in result.report.notes[-1]


def test_entries_beyond_every_range_are_refused():
    with pytest.raises(qc.AccuracyError, match="range"):
        qc.contract([np.exp([[-650, 650], [650, -650]])] * 91, itertools.combinations(range(14), 2), ())


@pytest.mark.parametrize("small", [1e-36, 1e-60, 1e-320])
def test_a_small_row_of_a_large_input_can_be_picked(kernels, small):
    large = np.ones((2, 1 << 16)) * [[1e150], [small * 1e150]]
    assert qc.contract([large, [0, 1]], ["ij", "i"], "j", backend=kernels).value == pytest.approx(large[1], rel=1e-6)


@pytest.fixture(scope="module")
def echo():
    circuit, random = pytest.importorskip("qiskit").QuantumCircuit(19), np.random.default_rng(0)
    for layer in range(12):
        for qubit in range(19):
            circuit.u(*random.uniform(0, 2 * np.pi, 3), qubit)
        circuit.cz(range(layer % 2, 18, 2), range(layer % 2 + 1, 19, 2))
    back = circuit.inverse()
    circuit.rx(1e-6, 9)
    circuit.compose(back, inplace=True)
    return circuit, state_of(circuit)[(slice(None),) * 9 + (1, 0)]


@pytest.mark.parametrize("opened", [16, 17])
def test_an_echo_gives_what_a_slight_turn_changed(library, echo, opened):
    circuit, exact = echo
    qubits = [*range(17 - opened, 9), *range(11, 19)]
    result = qc.amplitude(circuit, "0" * 9 + "1" + "0" * 9, qubits, backend=library)
    assert relative_error(result.value, exact if opened == 17 else exact[0]) < 1e-6


@pytest.fixture(scope="module")
def rare_branch():
    circuit, random = pytest.importorskip("qiskit").QuantumCircuit(19), np.random.default_rng(0)
    circuit.ry(2e-8, 0)
    for count in random.integers(1, 4, 220):
        (circuit.x, circuit.cx, circuit.ccx)[count - 1](*random.permutation(19)[:count].tolist())
    return circuit, state_of(circuit)


@pytest.mark.parametrize("options", [{"compressed_result": True}, {"compress_above": 12}], ids=str)
def test_a_rare_branch_is_not_rounded_away(library, rare_branch, options):
    circuit, state = rare_branch
    common, rare = (np.unravel_index(index, state.shape) for index in np.argsort(-np.abs(state), None)[:2])
    closed = next(qubit for qubit in range(19) if common[qubit] != rare[qubit])
    opened = [qubit for qubit in range(19) if qubit != closed]
    result = qc.amplitude(circuit, [*map(int, rare)], opened, backend=f"{library}_compressed", **options)
    value = qc.decompress(result.value) if "compressed_result" in options else result.value
    assert relative_error(value, state.take(rare[closed], closed)) < 1e-3
    assert np.abs(value).max() == pytest.approx(1e-8)
    assert "compression's error" in result.report.notes[0]


def test_a_compressed_result_is_checked_against_float32(library):
    wires, steps = hostile.Wires(17), hostile.layers(np.random.default_rng(1), 17, 6, "random")
    wires.run(steps)
    wires.gate(hostile.rotation(1e-7), 3)
    wires.run(steps, backwards=True)
    network = wires.closed({3: 1, 4: 0})
    result = qc.contract(*network, backend=f"{library}_compressed", compressed_result=True)
    assert result.report.precision == "complex128" and result.value.ratio > 2
    assert relative_error(qc.decompress(result.value), einsum(*network)) < 1e-3


@pytest.mark.parametrize("options", [{}, {"tolerance": 0}, {"compress_above": 10}], ids=str)
def test_sums_that_cancel_beyond_float32_are_done_again(kernels, options):
    result = qc.contract(*cancelling(), backend=f"{kernels}_compressed", **options)
    assert result.value == pytest.approx(1e-3, rel=1e-8)
    assert result.report.precision == "complex128" and result.report.tolerance_met


def test_a_result_that_is_zero_is_simply_returned():
    arrays, inputs, output = random_circuit(2, 10, 5, 10)
    bra = [[label if label in output else ("bra", label) for label in term] for term in inputs]
    starts = [np.array([1, 1]), np.array([1, -1])]
    network = (arrays + [a.conj() for a in arrays] + starts, [*inputs, *bra, [(0, 0)], [("bra", (0, 0))]], [])
    result = qc.contract(*network, backend="numpy_compressed", compress_above=5, tolerance=0.05)
    assert result.report.tolerance_met and "is zero" in result.report.notes[-1]
    assert abs(result.value) < 1e-11


@pytest.mark.parametrize("opened", [4, 13])
def test_complex128_is_sliced_to_keep_the_budget(library, opened):
    network, memory = random_circuit(0, 16, 9, opened), 2 << 20
    result = qc.contract(*network, backend=library, tolerance=1e-9, memory=memory, threads=1)
    assert result.report.precision == "complex128" and result.report.slices > 1
    assert result.report.peak_bytes <= memory
    assert relative_error(result.value, einsum(*network)) < 1e-12


def test_complex128_runs_in_parts_that_are_shared_and_saved(tmp_path):
    network = random_circuit(0, 16, 9, 4)
    options = {"backend": "numpy", "tolerance": 1e-9, "memory": 2 << 20, "threads": 1, "checkpoint": tmp_path}
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        first = qc.contract(*network, executor=pool, **options)
    saved = set(tmp_path.iterdir())
    assert np.array_equal(qc.contract(*network, **options).value, first.value)
    assert first.report.precision == "complex128" and set(tmp_path.iterdir()) == saved


def test_the_error_carries_the_best_value_and_names_what_would_work(monkeypatch):
    monkeypatch.setattr(solve, "_REACH_SECONDS", 0.05)
    monkeypatch.setattr(solve, "_REACH_RUNS", 0)
    network, options = random_circuit(0, 16, 9, 15), {"backend": "numpy", "threads": 1, "memory": 3 << 19}
    with pytest.raises(qc.AccuracyError) as caught:
        qc.contract(*network, tolerance=1e-9, **options)
    error, exact = pickle.loads(pickle.dumps(caught.value)), einsum(*network)
    assert 0.2 < np.linalg.norm(error.value - exact) / error.error_estimate < 5
    assert error.result.report.tolerance_met is False
    tolerance = float(re.search(r"tolerance of (\S+) would do", str(error))[1])
    assert relative_error(qc.contract(*network, tolerance=tolerance, **options).value, exact) < tolerance


def test_a_state_too_large_for_complex128_names_the_memory():
    job = (nx.random_regular_graph(3, 18, seed=1), *qc.qaoa.fixed_angles(4))
    options = {"backend": "numpy", "route": "state", "tolerance": 1e-10}
    exact = qaoa_energy(qc.qaoa.Problem.maxcut(job[0]), *job[1:])
    with pytest.raises(qc.AccuracyError) as caught:
        qc.qaoa.energy(*job, memory="3MiB", threads=1, **options)
    assert caught.value.value == pytest.approx(exact, abs=5 * caught.value.error_estimate)
    memory = int(re.search(r"\((\d+) bytes\)", str(caught.value))[1])
    assert qc.qaoa.energy(*job, memory=memory, **options).value == pytest.approx(exact, abs=1e-11)


def test_a_tolerance_beyond_complex128_is_refused():
    with pytest.raises(qc.AccuracyError, match="No more precision"):
        qc.contract([np.ones(2) / 3], ["i"], "", tolerance=1e-20)


@pytest.mark.parametrize("options", [{"estimate": False}, {"strategy": "dense", "memory": "7MiB"}], ids=str)
def test_options_that_forbid_the_remedy_get_a_warning(options):
    with pytest.warns(AccuracyWarning, match=next(iter(options))):
        report = qc.contract(*cancelling(), backend="numpy", threads=1, **options).report
    assert report.tolerance_met is False and "ABOVE THE TOLERANCE" in str(report)


def test_an_ordinary_amplitude_runs_once(library):
    report = qc.contract(*random_circuit(0, 18, 10, 0), backend=library).report
    assert (report.estimate_seconds, report.precision, report.notes) == (0, "complex64", [])


@pytest.mark.parametrize("route", ["state", "cones"])
def test_energies_and_gradients_meet_a_tolerance_beyond_float32(library, route):
    problem, angles = qc.qaoa.Problem.maxcut(nx.complete_graph(14)), ([0.2, 0.3], [0.4, 0.1])
    options = {"backend": library, "route": route, "tolerance": 1e-10}
    energy, slope = qc.qaoa.energy(problem, *angles, **options), qc.qaoa.gradient(problem, *angles, **options)
    assert energy.report.precision == "complex128"
    assert [energy.value, slope.value] == pytest.approx([qaoa_energy(problem, *angles)] * 2, abs=1e-10)
    fine, coarse = (reference.finite_differences(problem, *angles, step)[1:] for step in (1e-4, 2e-4))
    assert np.linalg.norm([*slope.d_gamma, *slope.d_beta] - (4 * fine - coarse) / 3) < 1e-10 * problem.scale


def test_samples_meet_a_tolerance_beyond_float32(library):
    problem = qc.qaoa.Problem.from_terms([(1, edge) for edge in nx.cycle_graph(13).edges] + [(2, [0]), (-1, [5])])
    job, options = (problem, [0.3], [0.4]), {"backend": library, "tolerance": 1e-10}
    chances, strings = reference.probabilities(*job), ["0" * 13, "1010001010011"]
    found = qc.qaoa.probability(*job, strings, **options)
    assert found.value == pytest.approx(chances[[int(string, 2) for string in strings]], rel=1e-10)
    samples = qc.qaoa.sample(*job, 20000, **options)
    assert samples.report.precision == found.report.precision == "complex128"
    assert samples.costs.mean() == pytest.approx(qaoa_energy(*job), abs=0.1)
