import pytest

from qtensor_compress.circuits import as_circuit
from tests.circuits.reference import qiskit_state, state

qiskit = pytest.importorskip("qiskit")


@pytest.mark.parametrize("seed", range(10))
def test_random_circuits_match_qiskit(seed):
    from qiskit.circuit.random import random_circuit

    circuit = random_circuit(5, 5, max_operands=4, seed=seed)
    assert state(as_circuit(circuit)) == pytest.approx(qiskit_state(circuit))


def test_composite_operations_keep_their_phases():
    from qiskit.circuit import library
    from qiskit.quantum_info import random_unitary

    inner = qiskit.QuantumCircuit(2, global_phase=0.3)
    inner.h(0)
    inner.cp(0.7, 0, 1)
    circuit = qiskit.QuantumCircuit(6, global_phase=1.1)
    circuit.initialize([0.6, 0.8j], 5)
    circuit.h(range(5))
    circuit.append(inner.to_gate(), [3, 1])
    circuit.append(inner.to_gate().control(2, ctrl_state=1, annotated=False), [0, 5, 2, 4])
    circuit.append(library.RYGate(0.4).control(2, annotated=True), [4, 0, 1])
    circuit.append(library.QFTGate(3), [2, 0, 5])
    circuit.unitary(random_unitary(4, seed=1), [4, 2])
    circuit.mcx([0, 1, 2, 3, 4], 5)
    assert state(as_circuit(circuit)) == pytest.approx(qiskit_state(circuit))


def test_final_measurements_and_barriers_are_dropped():
    circuit = qiskit.QuantumCircuit(2, 1)
    circuit.x(0)
    circuit.measure(0, 0)
    circuit.delay(5, 0)
    circuit.h(1)
    circuit.measure_all()
    assert state(as_circuit(circuit)) == pytest.approx([0, 0, 2**-0.5, 2**-0.5])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c: (c.measure(0, 0), c.h(0)), "measurement in the middle"),
        (lambda c: c.reset(0), "reset"),
        (lambda c: c.if_test((0, 1), c.copy(), [0], [0]), "'if'"),
        (lambda c: c.append(qiskit.circuit.Gate("magic", 1, []), [0]), "'magic' is opaque"),
    ],
)
def test_what_is_not_unitary_is_refused_by_name(spoil, message):
    circuit = qiskit.QuantumCircuit(1, 1)
    circuit.h(0)
    spoil(circuit)
    with pytest.raises(ValueError, match=message):
        as_circuit(circuit)
