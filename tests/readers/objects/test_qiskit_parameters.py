import pickle

import networkx as nx
import numpy as np
import pytest

from qtensor_compress.circuits import Gate, Rotation, as_circuit
from qtensor_compress.circuits.circuit import Measurement
from tests.circuits.reference import qiskit_state, state

qiskit = pytest.importorskip("qiskit")
from qiskit import QuantumCircuit  # noqa: E402
from qiskit.circuit import Instruction, Parameter, ParameterVector, library  # noqa: E402
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp, random_hermitian  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::scipy.sparse.SparseEfficiencyWarning")
A, B, C, D = map(Parameter, "abcd")
STANDARD = {n: g for n, g in library.get_standard_gate_name_mapping().items() if g.params and n != "delay"}


def prepared(qubits):
    circuit = QuantumCircuit(qubits)
    for qubit, angles in enumerate(np.random.default_rng(qubits).uniform(0.4, 2, (qubits, 3))):
        circuit.u(*angles, qubit)
    return circuit


def holding(operation):
    circuit = prepared(operation.num_qubits + 1)
    circuit.append(operation, np.random.default_rng(3).permutation(circuit.num_qubits)[1:].tolist())
    return circuit


def assert_matches_qiskit(circuit):
    ours, values = as_circuit(circuit), np.random.default_rng(0).uniform(0.2, 2, circuit.num_parameters)
    assert ours.parameters == tuple(parameter.name for parameter in circuit.parameters)
    assert state(ours.bound(values)) == pytest.approx(qiskit_state(circuit.assign_parameters(values)), abs=1e-10)


@pytest.mark.parametrize("name", STANDARD)
@pytest.mark.parametrize("angles", [(D, C, B, A), (1 - 2 * A + B / 3, 0.7, A * B, B.sin())], ids=["plain", "mixed"])
def test_standard_gates_match_qiskit(name, angles):
    assert_matches_qiskit(holding(STANDARD[name].base_class(*angles[: len(STANDARD[name].params)])))


@pytest.mark.parametrize("name", STANDARD)
@pytest.mark.parametrize("annotated", [False, True])
def test_controlled_gates_match_qiskit(name, annotated):
    def build(angles):
        gate = STANDARD[name].base_class(*angles[: len(STANDARD[name].params)])
        return holding(gate.control(2, ctrl_state=1, annotated=annotated))

    values = [0.3, 0.5, 0.9, 1.4]
    try:
        circuit = build([A, B, C, D])
    except qiskit.QiskitError:
        pytest.skip("Qiskit cannot control this gate while it has parameters")
    ours = as_circuit(circuit).bound(values[: circuit.num_parameters])
    assert state(ours) == pytest.approx(qiskit_state(build(values)), abs=1e-10)


def composite():
    inner = QuantumCircuit(2, global_phase=A / 2 - B)
    inner.h(0)
    inner.crx(A * B, 0, 1, ctrl_state=0)
    inner.cu(A, 0.2, B, 2 * A, 1, 0, ctrl_state=0)
    inner.ryy(B + 1, 0, 1)
    return inner


@pytest.mark.parametrize(
    "build",
    [
        lambda: composite().to_gate(),
        lambda: composite().to_instruction().inverse(),
        lambda: composite().to_gate({A: C.cos(), B: A}),
        lambda: composite().to_gate().control(1, annotated=True),
        lambda: composite().to_gate().power(-2, annotated=True),
        lambda: library.real_amplitudes(2, reps=1).to_gate().control(2, annotated=False),
        lambda: library.MCPhaseGate(A, 4),
        lambda: library.MSGate(3, A),
        lambda: library.PauliProductRotationGate(Pauli("-XIYZ"), A),
        lambda: library.HamiltonianGate(random_hermitian(4, seed=1), A),
        lambda: library.PauliEvolutionGate(SparsePauliOp(["XXI", "YYI", "ZZY", "III"], [1, 2, 3, 4]), 2 * A + 1),
        lambda: library.PauliEvolutionGate(SparsePauliOp(["IZZ", "IXI", "IIX", "YII"], [0.9, 0.6, 0.5, 1]), A),
        lambda: library.PauliEvolutionGate(SparseObservable("1+l"), A),
        lambda: library.PauliEvolutionGate(SparsePauliOp(["XY", "YX"]), A).control(2, ctrl_state=2),
        lambda: library.zz_feature_map(3).to_gate(),
        lambda: library.excitation_preserving(3, "fsim", reps=1).to_gate(),
    ],
)
def test_library_and_composite_gates_match_qiskit(build):
    assert_matches_qiskit(holding(build()))


@pytest.mark.parametrize("ansatz", [library.QAOAAnsatz, library.qaoa_ansatz])
def test_qaoa_becomes_two_rotations_for_each_layer(ansatz):
    terms = [("ZZ", edge, -0.5) for edge in nx.circular_ladder_graph(3).edges]
    circuit = ansatz(SparsePauliOp.from_sparse_list([*terms, ("", [], 4.5)], 6), reps=3)
    ours = as_circuit(circuit)
    assert [type(gate) for gate in ours.gates] == [Gate] * 6 + [Rotation] * 6
    assert len({id(gate.generator) for gate in ours.gates[6:]}) == 2
    assert_matches_qiskit(circuit)


def test_only_rotations_that_commute_are_joined():
    circuit = prepared(3)
    circuit.rzz(A, 0, 1)
    circuit.rx(A, 2)
    circuit.rx(A, 1)
    circuit.append(library.XXPlusYYGate(A), [1, 2])
    circuit.append(library.XXPlusYYGate(A), [0, 1])
    assert [len(gate.generator.terms) for gate in as_circuit(circuit).gates[3:]] == [2, 1, 2, 2]
    assert_matches_qiskit(circuit)


def test_a_vector_keeps_its_order_and_takes_a_mapping():
    vector, circuit = ParameterVector("t", 12), QuantumCircuit(1)
    for element in reversed(vector):
        circuit.rx(element, 0)
    assert as_circuit(circuit).values({vector: range(12)}).tolist() == [*range(12)]


def test_an_expression_gives_its_derivatives_also_in_another_process():
    circuit = QuantumCircuit(1)
    circuit.rx(B.log() * A**2, 0)
    angle = pickle.loads(pickle.dumps(as_circuit(circuit))).gates[0].angle
    value, slopes = angle.evaluate([3.0, 2.0])
    assert angle.parameters == ("a", "b") and [value, *slopes] == pytest.approx([9 * np.log(2), 6 * np.log(2), 4.5])
    with pytest.raises(ValueError, match="no finite real value at a = 3, b = -2"):
        angle.evaluate([3.0, -2.0])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: library.RVGate(A, 0, 1), "'rv' has parameters"),
        (lambda: library.RXGate(A.sign()), "no derivative of the angle sign"),
        (lambda: library.RXGate(1j * A), "not real"),
        (lambda: composite().to_gate().power(0.5, annotated=True), "fractional power"),
        (lambda: library.MCPhaseGate(A, 14), "10 projectors or controls"),
        (lambda: library.PauliEvolutionGate(SparsePauliOp(["X" * 11, "Z" * 11]), A), "do not commute"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(build, message):
    with pytest.raises(ValueError, match=message):
        as_circuit(holding(build()))


def test_measurements_follow_registers_subcircuits_and_overwriting():
    inner = QuantumCircuit(2, 2)
    inner.measure([0, 1], [1, 0])
    circuit = QuantumCircuit(qiskit.QuantumRegister(4), qiskit.ClassicalRegister(2), qiskit.ClassicalRegister(3))
    assert as_circuit(circuit).measurements == ()
    circuit.measure([0, 3], [0, 4])
    circuit.append(inner.to_instruction(), [3, 1], [0, 3])
    assert as_circuit(circuit).measurements == (Measurement(1), None, None, Measurement(3), Measurement(3))


def test_measurements_of_a_transpiled_circuit_undo_its_layout():
    circuit = QuantumCircuit(3)
    circuit.x(0)
    circuit.cx(0, 2)
    circuit.measure_all()
    line = qiskit.transpiler.CouplingMap.from_line(5)
    ours = as_circuit(qiskit.transpile(circuit, coupling_map=line, initial_layout=[4, 2, 0], seed_transpiler=0))
    held = f"{np.abs(state(ours)).argmax():05b}"
    assert "".join(held[each.qubit] for each in ours.measurements) == "101"


def test_what_aer_saves_is_dropped_only_at_the_end():
    circuit = prepared(2)
    circuit.append(Instruction("save_statevector", 2, 0, []), [0, 1])
    assert len(as_circuit(circuit).gates) == 2
    circuit.h(0)
    with pytest.raises(ValueError, match="'save_statevector' in the middle"):
        as_circuit(circuit)
