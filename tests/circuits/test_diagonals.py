"""Generators with many products of Z, which stay one operation on the way to a whole state."""

import functools
import itertools
import json

import networkx as nx
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, ControlModifier, ParameterVector
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp, Statevector, random_unitary

import qtensor_compress as qc
from qtensor_compress import qaoa
from qtensor_compress.api.expectations import expectation_plan
from qtensor_compress.circuits import Circuit, Gate, Observable, Rotation, diagonals
from qtensor_compress.circuits.gates import HADAMARD
from qtensor_compress.circuits.operations import Operations
from qtensor_compress.circuits.state_job import state_of
from qtensor_compress.compiler import schedule
from qtensor_compress.driver import pilot
from qtensor_compress.network.tree import Tree
from qtensor_compress.planning import schema
from qtensor_compress.planning.search.orders import in_time_order
from qtensor_compress.qaoa.ansatz import Ansatz, ansatz_of
from tests.qaoa import reference

GAMMA, BETA = [0.02, 0.05], [-0.2, -0.15]
LABS = qaoa.Problem.labs(14)


def diagonals_in(plan):
    return len(plan.contractions[0].network.diagonal_of)


@pytest.fixture
def expanding(monkeypatch):
    """Calls a function as the first release would have: with a phase for each term."""

    def call(function, *arguments, **options):
        ansatz_of.cache_clear()
        with monkeypatch.context() as patch:
            patch.setattr(diagonals, "LEAST_NEIGHBOURS", 100)
            try:
                return function(*arguments, **options)
            finally:
                ansatz_of.cache_clear()

    return call


@functools.cache
def mixed_circuit(seed, qubits=15):
    """Ours and Qiskit's: terms of any width, between swaps and gates on two qubits."""
    random, gates, theirs = np.random.default_rng(seed), [], QuantumCircuit(qubits)
    for layer in range(3):
        for qubit in range(qubits):
            pair = [qubit, int(qubit + random.integers(1, qubits)) % qubits]
            matrix = np.eye(4)[[0, 2, 1, 3]] if qubit % 5 == 4 else random_unitary(4, seed=random).data
            gates.append(Gate(matrix, pair))
            theirs.unitary(matrix, pair[::-1])
        # Qubit 0 has the only terms that are not Z.
        supports = [1 + random.permutation(qubits - 1)[: random.integers(1, qubits)] for _ in range(30)]
        terms = [*(("Z" * len(own), own.tolist(), random.normal()) for own in supports), ("X", [0], 0.3), ("", [], 0.7)]
        generator = Observable.from_terms((c, zip(own, letters, strict=True)) for letters, own, c in terms)
        gates.append(Rotation(generator, 0.4 + layer))
        theirs.append(PauliEvolutionGate(SparsePauliOp.from_sparse_list(terms, qubits), 0.4 + layer), range(qubits))
    return Circuit(qubits, tuple(gates)), Statevector(theirs.decompose("PauliEvolution"))


@pytest.mark.parametrize("seed", range(2))
def test_any_circuit_matches_qiskit(library, seed):
    circuit, exact = mixed_circuit(seed)
    terms = [("ZZ", [0, 9], 1), ("XY", [3, 4], 1), ("X", [9], 1)]
    arguments, options = (circuit, "Z0 Z9 + X3 Y4 + X9"), {"route": "state", "backend": library}
    assert diagonals_in(expectation_plan(*arguments, **options)) >= 2
    wanted = [exact.expectation_value(SparsePauliOp.from_sparse_list([term], 15)).real for term in terms]
    assert qc.expectation(*arguments, **options).terms == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("cut", [0, 15, 31, 47])
def test_a_state_evolves_through_them_with_its_global_phase(library, cut):
    circuit, exact = mixed_circuit(1)
    state = qc.simulate(Circuit(15, circuit.gates[:cut]), backend=library)
    state.evolve(Circuit(15, circuit.gates[cut:]))
    found = state.amplitudes(np.arange(500)[:, None] * 61 >> np.arange(15) & 1).value
    assert found == pytest.approx(exact.data[np.arange(500) * 61], abs=1e-7)


def test_a_diagonal_alone_takes_the_global_phase(library):
    state = qc.simulate(Circuit(14, tuple(Gate(HADAMARD, [n]) for n in range(14))), backend=library)
    state.evolve(Circuit(14, (Rotation(qaoa.ansatz.observable_of(LABS), 0.3),)))
    bits = np.random.default_rng(0).integers(2, size=(50, 14))
    assert 128 * state.amplitudes(bits).value == pytest.approx(np.exp(-0.3j * LABS.cost(bits)), abs=1e-6)


@pytest.mark.parametrize("values", [None, GAMMA])
def test_qiskits_evolution_of_a_dense_operator_is_one(values):
    cost = SparsePauliOp.from_sparse_list([("Z" * len(own), own, c) for c, own in LABS.terms], 14)
    circuit = QuantumCircuit(14)
    circuit.h(range(14))
    for gamma, beta in zip(ParameterVector("gamma", 2) if values else GAMMA, BETA, strict=True):
        circuit.append(PauliEvolutionGate(cost, gamma), range(14))
        circuit.rx(2 * beta, range(14))
    assert diagonals_in(expectation_plan(circuit, cost, values, backend="numpy")) == 2
    value = qc.expectation(circuit, cost, values, backend="numpy").value
    assert value + LABS.constant == pytest.approx(reference.energy(LABS, GAMMA, BETA), abs=1e-4)


def test_a_dense_evolution_takes_any_number_of_controls():
    cost = SparsePauliOp.from_sparse_list([("Z" * len(own), own, c) for c, own in qaoa.Problem.labs(11).terms], 11)
    circuit = QuantumCircuit(23)
    circuit.x(range(12))
    circuit.append(AnnotatedOperation(PauliEvolutionGate(cost, 0.1), ControlModifier(12)), range(23))
    assert qc.amplitude(circuit, "1" * 12 + "0" * 11).value == pytest.approx(np.exp(-0.1j * cost.coeffs.sum()))


def test_neighbouring_rotations_by_one_angle_are_one():
    gates, cost = [Gate(HADAMARD, [n]) for n in range(14)], qaoa.ansatz.observable_of(LABS)
    for gamma, beta in zip(GAMMA, BETA, strict=True):
        gates += [Rotation(Observable((term,)), gamma) for term in cost.terms]
        gates += [Rotation(f"X{n}", beta) for n in range(14)]
    circuit = Circuit(14, tuple(gates))
    assert diagonals_in(expectation_plan(circuit, cost)) == 2
    assert qc.expectation(circuit, cost).value == pytest.approx(reference.energy(LABS, GAMMA, BETA), abs=1e-4)


def test_short_runs_spare_a_pass_in_each_layer():
    plan = qaoa.plan(nx.complete_graph(30), [0.1] * 8, [0.2] * 8, machine="h100")
    assert len(plan.contractions[0].schedule.steps) <= 2 * 8 + 2


@pytest.mark.parametrize("short_runs", [False, True])
def test_a_compressed_energy_is_within_its_estimate(kernels, short_runs, monkeypatch):
    monkeypatch.setattr(schedule, "_WORTH_SHORT_RUNS", 2 * short_runs)
    problem = qaoa.Problem.labs(17 + short_runs)
    result = qaoa.energy(problem, GAMMA, BETA, backend=f"{kernels}_compressed", compress_above=12)
    assert result.report.compressed_tensors
    assert abs(result.value - reference.energy(problem, GAMMA, BETA)) < 4 * result.report.error_estimate


def test_planning_expands_nothing(monkeypatch):
    monkeypatch.setattr(Operations, "_expanded", property(lambda _: pytest.fail("it was expanded")))
    plan = qaoa.plan(qaoa.Problem.labs(28), [0.01] * 6, [0.2] * 6, machine="h100", compress_above=24)
    assert len(plan.contractions[0].network.inputs) == 6 * (28 + 1)


def test_expanding_gives_the_operations_of_single_phases(expanding):
    whole = Ansatz(LABS, 3).lowered.operations
    assert whole.has_diagonals and whole.expanded == expanding(lambda: Ansatz(LABS, 3).lowered).operations


def test_the_pilot_sees_what_it_would_of_single_phases():
    ansatz = Ansatz(qaoa.Problem.maxcut(nx.complete_graph(16)), 1)
    values, found = ansatz.at(([0.15], [-0.4])).values, []
    for compact in (True, False):
        state = state_of(ansatz.experiment.question, compact=compact)
        tree, arrays = Tree(state.network, in_time_order(state.network)), state.sources.arrays(values)
        fixed = {label: label % 2 for term in state.network.inputs for label in term if label % 16 in (3, 8, 9, 14)}
        (sample,) = pilot._samples([arrays[n] for n in state.numbers], tree, fixed, {tree.root})
        found.append(np.sort(np.abs(sample).ravel()))
    assert found[0] == pytest.approx(found[1]) and found[0].std() > 0.01


def test_a_sparse_generator_stays_apart():
    assert not diagonals_in(qaoa.plan(nx.random_regular_graph(4, 20, seed=0), GAMMA, BETA, route="state"))


def test_a_diagonal_does_not_widen_the_state():
    """The observable sees one of two cliques."""
    pairs = [pair for start in (0, 20) for pair in itertools.combinations(range(start, start + 20), 2)]
    generator = Observable.of({f"Z{a} Z{b}": 1 for a, b in pairs})
    circuit = Circuit(40, (*(Gate(HADAMARD, [n]) for n in range(40)), Rotation(generator, 0.1)))
    assert qc.circuits.lowering.Lowered(circuit).operations.has_diagonals
    result = qc.expectation(circuit, "X0", route="state", backend="numpy", memory="64MiB")
    assert result.value == pytest.approx(np.cos(0.2) ** 19, abs=1e-5)


def test_cones_gradients_and_complex128_agree():
    exact = reference.finite_differences(LABS, GAMMA, BETA)
    found = qaoa.gradient(LABS, GAMMA, BETA, route="state", backend="numpy")
    assert [found.value, *found.d_gamma, *found.d_beta] == pytest.approx(exact, rel=1e-3)
    precise = qaoa.energy(LABS, GAMMA, BETA, route="state", backend="numpy", tolerance=1e-12)
    assert precise.report.precision == "complex128" and precise.value == pytest.approx(exact[0], abs=1e-9)
    for problem in (qaoa.Problem.labs(13), qaoa.Problem.maxcut(nx.complete_graph(16))):
        value = qaoa.energy(problem, [0.03], [0.2], route="cones", backend="numpy").value
        assert value == pytest.approx(reference.energy(problem, [0.03], [0.2]), abs=1e-3)


@pytest.mark.parametrize(("tolerance", "error"), [(1e-3, 1e-5), (1e-11, 1e-11)])
def test_probabilities_match(tolerance, error):
    bits = np.arange(0, 1 << 14, 97)[:, None] >> np.arange(14)[::-1] & 1
    found = qaoa.probability(LABS, GAMMA, BETA, bits, backend="numpy", tolerance=tolerance).value
    assert found == pytest.approx(reference.probabilities(LABS, GAMMA, BETA)[::97], rel=error, abs=error * 1e-4)


def test_plans_of_both_forms_are_saved_and_run(expanding):
    exact = reference.energy(LABS, GAMMA, BETA)
    plans = [call(qaoa.plan, LABS, GAMMA, BETA, route="state") for call in (expanding, lambda f, *a, **k: f(*a, **k))]
    assert [*map(diagonals_in, plans)] == [0, 2]
    for plan in plans:
        saved = qc.Plan.from_json(plan.to_json())
        assert saved.contractions[0].network == plan.contractions[0].network
        assert qaoa.energy(LABS, GAMMA, BETA, plan=saved).value == pytest.approx(exact, abs=1e-4)
        zeros = qaoa.probability(LABS, GAMMA, BETA, "0" * 14, plan=saved).value
        assert zeros == pytest.approx(reference.probabilities(LABS, GAMMA, BETA)[0], rel=1e-4)


def test_a_checkpoint_of_single_phases_resumes(expanding, tmp_path):
    first = expanding(qaoa.energy, LABS, GAMMA, BETA, route="state", checkpoint=tmp_path)
    again = qaoa.energy(LABS, GAMMA, BETA, route="state", checkpoint=tmp_path)
    assert again.report.resumed_parts and again.value == first.value


@pytest.mark.parametrize("damage", [{"masks": [1 << 14]}, {"masks": []}, {"inputs": [999]}])
def test_an_impossible_diagonal_is_refused(damage):
    document = json.loads(qaoa.plan(LABS, GAMMA, BETA, route="state").to_json())
    document["plan"]["contractions"][0]["network"]["diagonals"][0] |= damage
    with pytest.raises(ValueError, match="impossible diagonal"):
        qc.Plan.from_json(json.dumps(document | {"sha256": schema.digest(document["plan"])}))
