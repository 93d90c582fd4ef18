"""Operations whose definition in Qiskit is inexact, or needlessly wide, against Qiskit's matrices."""

import numpy as np
import pytest

from qtensor_compress.circuits import amplitude_network, as_circuit
from tests.circuits.reference import amplitudes, qiskit_state, state

pytest.importorskip("qiskit")

from qiskit import QuantumCircuit, synthesis
from qiskit.circuit import Gate, Parameter, library
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp, random_unitary

Evolution = library.PauliEvolutionGate
ISING = SparsePauliOp(["ZZ", "XI", "IX"], [0.9, 0.6, 0.6])


def holding(*operations, stir=True):
    circuit = QuantumCircuit(max(operation.num_qubits for operation in operations))
    for qubit in range(circuit.num_qubits if stir else 0):
        circuit.u(1 + qubit / 7, 0.3 * qubit, 0.5, qubit)
    for operation in operations:
        circuit.append(operation, range(operation.num_qubits))
    return circuit


def wrapped(*operations):
    return holding(*operations, stir=False).to_gate()


class Rounded(Gate):
    def __init__(self):
        super().__init__("rounded", 1, [])
        self.definition = holding(library.RXGate(0.3), stir=False)

    def to_matrix(self):
        return library.RXGate(0.31).to_matrix()


def test_an_evolution_is_no_trotter_step():
    assert amplitudes(as_circuit(holding(Evolution(ISING, 0.8), stir=False))) == pytest.approx(0.5570817 - 0.6093041j)


OPERATIONS = {
    "list": lambda: Evolution([SparsePauliOp(["XY", "II"]), SparsePauliOp("ZY")], 0.7),
    "projectors": lambda: Evolution(SparseObservable.from_list([("1+r", 0.3), ("XZ0", 0.5), ("IYl", 1)]), 0.7),
    "random formula": lambda: Evolution(SparsePauliOp(["ZZ", "XX"], [1, 0.4]), 0.7, synthesis=synthesis.QDrift(seed=1)),
    "nested": lambda: wrapped(wrapped(Evolution(ISING, 0.8))).inverse(),
    "controlled": lambda: Evolution(ISING, 0.8).control(2, ctrl_state=1),
    "annotated": lambda: wrapped(Evolution(ISING, 0.8)).control(2, ctrl_state=1, annotated=True).inverse().control(1),
    "whole power": lambda: wrapped(Evolution(ISING, 0.8), library.SGate()).power(-3, annotated=True),
    "root": lambda: wrapped(Evolution(ISING, 0.8)).power(2, annotated=True).control(1).power(0.5),
    "nearly a swap": lambda: library.UnitaryGate(Operator(library.SwapGate()).power(1 + 1e-5)).inverse(annotated=True),
    "identity rotation": lambda: library.PauliProductRotationGate(Pauli("II"), 0.3),
    "own matrix": Rounded,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_is_its_matrix(name):
    circuit = holding(OPERATIONS[name]())
    assert state(as_circuit(circuit)) == pytest.approx(qiskit_state(circuit), abs=1e-12)


def test_a_wide_evolution_is_exact_where_its_groups_are_narrow():
    from scipy.sparse.linalg import expm_multiply

    terms = [(letters, [q, q + 1], 0.1 * q + 0.2) for q in range(0, 10, 2) for letters in ("ZZ", "XI")]
    hamiltonian = SparsePauliOp.from_sparse_list([*terms, ("ZZZZZYY", [1, 3, 5, 7, 9, 10, 11], 0.4)], 12)
    start = qiskit_state(holding(Evolution(hamiltonian, 0)).decompose("PauliEvolution")).reshape((2,) * 12).T
    expected = expm_multiply(-0.8j * hamiltonian.to_matrix(sparse=True), start.ravel()).reshape((2,) * 12).T
    assert state(as_circuit(holding(Evolution(hamiltonian, 0.8)))) == pytest.approx(expected.ravel(), abs=1e-12)


def test_terms_that_commute_keep_the_network_of_their_definition():
    gate = Evolution(SparsePauliOp(["Z" * 30, "X" * 30, "I" * 28 + "YY"]), 0.3)
    ours, theirs = (amplitude_network(as_circuit(holding(each))) for each in (gate, gate.definition.to_gate()))
    assert ours.inputs == theirs.inputs


def test_an_evolution_that_cannot_be_exact_is_refused_with_a_remedy():
    chain = [(letters, [q, q + 1], 1.0) for q in range(11) for letters in ("ZZ", "XI")]
    circuit = holding(Evolution(SparsePauliOp.from_sparse_list(chain, 12), 0.3))
    with pytest.raises(ValueError, match=r"do not commute.*decompose\('PauliEvolution'\)"):
        as_circuit(circuit)
    formula = circuit.decompose("PauliEvolution")
    assert state(as_circuit(formula)) == pytest.approx(qiskit_state(formula))
    with pytest.raises(ValueError, match=r"product formula.*annotated=True"):
        as_circuit(holding(wrapped(Evolution(ISING, 0.8)).control(1, annotated=False)))


@pytest.mark.parametrize("qubits", [1, 3, 7, 11])
@pytest.mark.parametrize("kind", [library.Initialize, library.StatePreparation])
def test_a_prepared_state_is_the_one_given(qubits, kind):
    rng = np.random.default_rng(0)
    for vector in (1 + 1e-6j * rng.normal(size=2**qubits), 10.0 ** -rng.integers(14, size=2**qubits)):
        vector = vector / np.linalg.norm(vector)
        ours = state(as_circuit(holding(kind(vector), stir=False))).reshape((2,) * qubits).T.ravel()
        assert ours == pytest.approx(vector, abs=1e-12)


def test_a_preparation_that_misses_its_state_is_refused_where_nothing_can_stand_in():
    gate = library.StatePreparation([0.6, 0.8])
    assert state(as_circuit(holding(gate, gate.inverse(), stir=False))) == pytest.approx([1, 0])
    gate.definition = holding(library.HGate(), stir=False)
    with pytest.raises(ValueError, match="miss its state"):
        as_circuit(holding(gate))


def two_steps(angle):
    inner = QuantumCircuit(2)
    inner.rx(angle, 0), inner.cp(2 * angle, 0, 1)
    return inner


@pytest.mark.parametrize("annotated", [False, True])
def test_parameters_may_be_assigned_after_a_gate_is_controlled(annotated):
    late, early = (holding(two_steps(a).to_gate().control(9, annotated=annotated)) for a in (Parameter("a"), 0.4))
    assert state(as_circuit(late.assign_parameters([0.4]))) == pytest.approx(state(as_circuit(early)))


@pytest.mark.parametrize(
    ("control", "target"),
    [
        (lambda bits: library.MCXGate(10, ctrl_state=bits), library.XGate()),
        (lambda bits: library.MCPhaseGate(0.3, 10, ctrl_state=bits), library.PhaseGate(0.3)),
        (lambda bits: library.MCMTGate(library.HGate(), 10, 2, ctrl_state=bits), Operator.from_label("HH")),
        (lambda bits: library.SwapGate().control(10, ctrl_state=bits, annotated=False), library.SwapGate()),
        (lambda bits: library.CUGate(1, 2, 3, 4).control(10, None, bits, annotated=False), library.CUGate(1, 2, 3, 4)),
        (lambda bits: library.CYGate(ctrl_state=0).control(10, None, bits, False), library.CYGate(ctrl_state=0)),
        (lambda bits: library.UnitaryGate(random_unitary(4, 1)).control(10, None, bits, True), random_unitary(4, 1)),
        (lambda bits: Evolution(ISING, 0.8).control(10, ctrl_state=bits), Evolution(ISING, 0.8)),
        (lambda bits: two_steps(0.4).to_gate().control(10, None, bits, False), two_steps(0.4)),
    ],
)
def test_many_controls_stay_controls(control, target):
    bits = 0b1011001110
    gate = control(bits)
    expected = qiskit_state(holding(QuantumCircuit(gate.num_qubits).to_gate()))
    expected = expected.reshape((2,) * gate.num_qubits).T.reshape(-1, 2**10).copy()
    expected[:, bits] = Operator(target).data @ expected[:, bits]
    ours = as_circuit(holding(gate))
    assert len(ours.gates) <= gate.num_qubits + 3
    assert state(ours).reshape((2,) * gate.num_qubits).T.ravel() == pytest.approx(expected.ravel(), abs=1e-12)
