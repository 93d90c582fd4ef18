"""Expectations of any circuit, against Qiskit's ``Statevector``."""

import concurrent.futures

import networkx as nx
import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import library
from qiskit.quantum_info import SparsePauliOp, random_unitary

import qtensor_compress as qc
from qtensor_compress import circuits, qaoa
from qtensor_compress.circuits import Circuit, Gate, Observable, Rotation, bases
from qtensor_compress.circuits.cones.numbering import Numbering
from qtensor_compress.circuits.lowering import Lowered
from tests.circuits.random_circuits import expectation, heisenberg, random_circuit, random_observable, reach, state

ROUTES = pytest.mark.parametrize("route", ["cones", "state"])


@ROUTES
@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_match(route, seed):
    circuit, values = random_circuit(seed, qubits := 1 + seed, 40, 3)
    observable = random_observable(seed, qubits, 9, most=3 + seed)
    result = qc.expectation(circuit, observable, values, route=route, backend="numpy")
    assert result.terms == pytest.approx([expectation(circuit, term, values) for term in observable], abs=1e-5)
    assert result.value == pytest.approx(result.terms.sum())


@pytest.mark.parametrize("above", [None, 9])
@pytest.mark.parametrize("seed", range(2))
def test_each_set_of_kernels_reads_every_basis(kernels, seed, above):
    (circuit, values), observable = random_circuit(seed, 16, 70, 2), random_observable(seed, 16, 12, most=9)
    result = qc.expectation(
        circuit, observable, values, route="state", backend=f"{kernels}_compressed", compress_above=above
    )
    error, report = abs(result.value - expectation(circuit, observable, values)), result.report
    assert bool(report.compressed_tensors) == bool(above) and report.peak_bytes <= 1.1 * report.predicted_peak_bytes
    assert error < 3 * report.error_estimate + 1e-5 < 2e-3 * reach(observable)


def ghz(qubits):
    """It is mixed and unmixed, so that its roundings meet both flat and peaked states. A GPU fits four rounds
    of that into one pass, and would store nothing."""
    circuit = QuantumCircuit(qubits)
    circuit.ry(1.0, 0)
    for sign in (0, *(1, -1) * 5):
        circuit.rx(0.9 * sign, range(qubits))
        for n in range(qubits - 1) if sign <= 0 else reversed(range(qubits - 1)):
            circuit.cx(n, n + 1) if sign == 0 else circuit.rzz(0.01, n, n + 1)
    return circuit


@pytest.fixture(scope="module")
def peaked():
    return state(ghz(18))


@pytest.mark.parametrize("name", ["magnetisation", "last", "parity"])
def test_the_estimate_holds_for_a_peaked_state(library, peaked, name):
    terms = {
        "magnetisation": [("Z", [n], 1) for n in range(18)],
        "last": [("Z", [17], 1)],
        "parity": [("X" * 18, range(18), 1)],
    }
    circuit, observable = ghz(18), SparsePauliOp.from_sparse_list(terms[name], 18)
    options = {"route": "state", "backend": f"{library}_compressed", "compress_above": 10, "tolerance": 1e-2}
    results = [qc.expectation(circuit, observable, seed=n, **options) for n in range(12)]
    exact = peaked.expectation_value(observable).real
    assert all(result.report.compressed_tensors and result.report.tolerance_met for result in results)
    assert np.sqrt(np.mean([((r.value - exact) / r.report.error_estimate) ** 2 for r in results])) < 1.6


@ROUTES
def test_a_list_of_observables_gives_an_array_and_each_keeps_its_tolerance(route):
    circuit, _ = random_circuit(3, 14, 40)
    observables = [random_observable(n, 14, 3) * 10.0 ** (3 * n) for n in range(6)]
    result = qc.expectation(circuit, observables, route=route, compress_above=4)
    assert result.report.compressed_tensors and [len(terms) for terms in result.terms] == [3] * 6
    for value, observable in zip(result.value, observables, strict=True):
        assert value == pytest.approx(expectation(circuit, observable), abs=1e-3 * reach(observable))


@ROUTES
def test_a_tolerance_beyond_float32_is_met_in_complex128(route):
    (circuit, _), observable = random_circuit(5, 14, 120), heisenberg(14)[:6]
    result = qc.expectation(circuit, observable, route=route, tolerance=1e-11, backend="numpy")
    assert result.report.precision == "complex128"
    assert result.value == pytest.approx(expectation(circuit, observable), abs=6e-11)


@ROUTES
def test_large_matrices_and_many_controls_are_taken(route):
    circuit, _ = random_circuit(1, 13, 15)
    circuit.append(library.RYGate(0.7).control(11, ctrl_state=5, annotated=True), range(12))
    circuit.unitary(random_unitary(128, 1), [5, 1, 12, 3, 11, 7, 0])
    circuit.mcp(1.1, list(range(1, 13)), 0)
    circuit.unitary(random_unitary(16, 2), [2, 11, 4, 0])
    observable = random_observable(2, 13, 4)
    assert qc.expectation(circuit, observable, route=route).value == pytest.approx(
        expectation(circuit, observable), abs=1e-4
    )


@pytest.mark.parametrize("form", ["as built", "bound", "transpiled"])
@ROUTES
def test_qiskits_qaoa_gets_the_plan_of_ours(form, route):
    graph, (gamma, beta) = nx.random_regular_graph(3, 20, seed=1), qaoa.fixed_angles(2)
    cost = SparsePauliOp.from_sparse_list([("ZZ", edge, -0.5) for edge in graph.edges], 20)
    circuit, values = library.qaoa_ansatz(cost, 2), [*beta, *gamma]
    if form == "bound":
        circuit, values = circuit.assign_parameters(values), None
    elif form == "transpiled":
        circuit = transpile(circuit, basis_gates=["cx", "rz", "rx", "h"], optimization_level=0)
    result, ours = qc.expectation(circuit, cost, values, route=route), qaoa.energy(graph, gamma, beta, route=route)
    assert result.value + 15 == pytest.approx(ours.value, abs=1e-4)
    plans = circuits.expectation_plan(circuit, cost, values, route=route), qaoa.plan(graph, gamma, beta, route=route)
    widest = [max(plan.contractions, key=lambda c: len(c.network.inputs)).network for plan in plans]
    assert len({(len(network.inputs), network.halvings) for network in widest}) == 1


def test_an_odd_string_is_zero_in_a_symmetric_state():
    circuit = library.qaoa_ansatz(
        SparsePauliOp.from_sparse_list([("ZZ", [n, (n + 1) % 17], 1) for n in range(17)], 17), 9
    )
    job = (circuit, "Z0 + Z0 Z1 + Z2 Z5 Z9", [0.3] * 18)
    assert circuits.expectation_plan(*job, route="state").contractions[0].network.halvings
    first, second, third = qc.expectation(*job, route="state").terms
    assert first == third == 0 != second


def test_a_cone_leaves_out_what_commutes():
    gates = [Gate(np.eye(2)[::-1], [n + 1], {n: 1}) for n in range(9)]
    gates = [Rotation(f"Y{n}", 0.3) for n in range(10)] + gates + [Rotation("Z3 Z7", 0.2), Rotation("X8", 0.2)]
    operations = Lowered(Circuit(10, gates)).operations
    numbering = Numbering(operations, 10)
    assert [numbering(((qubit,), letter))[0] for qubit, letter in [(0, "Z"), (3, "Z"), (9, "X")]] == [1, 4, 1]


def test_qubits_that_nothing_depends_on_take_no_room():
    circuit = QuantumCircuit(500)
    circuit.h(range(500))
    circuit.cz(range(499), range(1, 500))
    assert qc.expectation(circuit, "Z7 X8 Z9 + 0.5 X100 + 2", route="state").terms == pytest.approx([1, 0, 2], abs=1e-6)


def test_terms_that_commute_share_a_reading():
    def readings(text):
        return len(bases.bases([term[1:] for term in Observable.of(text).terms]))

    assert readings("Z0 Z1 + X2 + Z0 X2 Y3") == readings("X0 X1 + Y0 Y1 + Z0 Z1") == 1
    assert readings("X0 + Z0") == 2
    assert readings(" + ".join(f"{p}{n} {p}{n + 1}" for n in range(23) for p in "XYZ")) <= 3


def test_the_last_pass_stores_nothing():
    circuit = QuantumCircuit(24)
    circuit.rx(0.4, range(24))
    circuit.cz(range(23), range(1, 24))
    result = qc.expectation(circuit, " + ".join(f"Z{n}" for n in range(24)), route="state", backend="numpy")
    assert result.value == pytest.approx(24 * np.cos(0.4), abs=1e-4) and result.report.peak_bytes < 0.6 * (8 << 24)


@ROUTES
def test_plans_checkpoints_and_executors_serve_other_values(route, tmp_path):
    (circuit, values), observable = random_circuit(2, 9, 30, 3), heisenberg(9)
    circuits.expectation_plan(circuit, observable, 0 * values, route=route).save(tmp_path / "plan")
    options = {"route": route, "plan": tmp_path / "plan", "checkpoint": tmp_path / "parts"}
    with concurrent.futures.ThreadPoolExecutor(2) as executor:
        first = qc.expectation(circuit, observable, values, executor=executor, wait=False, **options).result()
    assert first.value == pytest.approx(expectation(circuit, observable, values), abs=1e-4)
    assert qc.expectation(circuit, observable, values, **options).report.resumed_parts
    with pytest.raises(ValueError, match="another problem"):
        qc.expectation(circuit, observable, values + 1, **options)


@pytest.mark.parametrize(
    ("circuit", "observable", "parameters", "message"),
    [
        (Circuit(2), "X0 Z2", None, "term X0 Z2 names qubit 2, but the circuit has 2"),
        (Circuit(2), [], None, "list of observables is empty"),
        (Circuit(1, [Rotation("X0", "θ")]), "Z0", None, r"\['θ'\] have no value"),
        (Circuit(1, [Rotation("X0", "θ")]), "Z0", [1, 2], "has 1 parameters"),
        (Circuit(1, [Gate([[1, 0], [0, 2]], [0])]), "Z0", None, "not unitary"),
    ],
)
def test_bad_input_is_named(circuit, observable, parameters, message):
    with pytest.raises(ValueError, match=message):
        qc.expectation(circuit, observable, parameters)


@ROUTES
def test_circuits_and_observables_may_be_empty(route):
    assert qc.expectation(Circuit(3), ["Z1", "X2", "1.5", {}], route=route).value == pytest.approx(
        [1, 0, 1.5, 0], abs=1e-6
    )
    assert qc.expectation(Circuit(0), "2", route=route).value == 2
