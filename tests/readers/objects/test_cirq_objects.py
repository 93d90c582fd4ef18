import numpy as np
import pytest

from qtensor_compress.circuits import as_circuit, from_cirq
from tests.circuits.reference import amplitudes, state

cirq = pytest.importorskip("cirq")


@pytest.mark.parametrize("seed", range(5))
def test_random_circuits_match_cirq(seed):
    circuit = cirq.testing.random_circuit(cirq.GridQubit.rect(2, 2), 8, 0.9, random_state=seed)
    assert state(as_circuit(circuit)) == pytest.approx(circuit.final_state_vector())


def test_subcircuits_and_wide_gates_keep_their_phases():
    q = cirq.LineQubit.range(5)
    inner = cirq.FrozenCircuit(cirq.rx(0.3)(q[0]), cirq.FSimGate(0.2, 0.9)(q[3], q[0]), cirq.global_phase_operation(1j))
    circuit = cirq.Circuit(
        cirq.H.on_each(q[:3]),
        cirq.CircuitOperation(inner, repetitions=3, use_repetition_ids=False).with_tags("loop"),
        cirq.qft(*q),
        cirq.Y(q[0]).controlled_by(*q[1:], control_values=[0, 1, 1, 0]),
    )
    expected = circuit.final_state_vector(qubit_order=q[::-1])
    assert state(from_cirq(circuit + cirq.measure(*q), q[::-1])) == pytest.approx(expected)


def test_what_is_not_unitary_is_refused_by_name():
    q = cirq.LineQubit(0)
    for operations, message in [
        ([cirq.measure(q), cirq.H(q)], "measurement in the middle"),
        ([cirq.H(q), cirq.reset(q)], "reset"),
        ([cirq.depolarize(0.1)(q)], "DepolarizingChannel"),
        ([cirq.measure(q, key="m"), cirq.X(q + 1).with_classical_controls("m")], "classical control"),
        ([cirq.IdentityGate(qid_shape=(3,))(cirq.LineQid(0, 3))], "3 levels"),
    ]:
        with pytest.raises(ValueError, match=message):
            as_circuit(cirq.Circuit(operations))


def test_gates_with_many_controls_match_cirq():
    q = cirq.LineQubit.range(12)
    inner = cirq.CircuitOperation(
        cirq.FrozenCircuit(cirq.rx(0.3)(q[0]), cirq.CZ(*q[:2]), cirq.global_phase_operation(1j))
    )
    circuit = cirq.Circuit(
        [cirq.ry(1 + qubit.x / 9)(qubit) for qubit in q],
        cirq.H(q[0]).controlled_by(*q[1:], control_values=[0, 1, (0, 1), *[1] * 8]),
        cirq.ISWAP.controlled(10, control_values=[1, 0] * 5).on(*q),
        cirq.Y(q[5]).controlled_by(*q[:5], *q[6:], control_values=cirq.SumOfProducts([[1] * 11, [0] * 11])),
        inner.controlled_by(*q[2:]),
    )
    assert state(as_circuit(circuit)) == pytest.approx(circuit.final_state_vector())


def test_many_controls_make_a_thin_network():
    q = cirq.LineQubit.range(40)
    circuit = as_circuit(cirq.Circuit(cirq.X.on_each(q[:39]), cirq.X(q[39]).controlled_by(*q[:39])))
    assert len(circuit.gates) == 40 and amplitudes(circuit, "1" * 40) == 1


def test_a_wide_gate_keeps_the_phase_that_its_decomposition_drops():
    class Flip(cirq.Gate):
        def _num_qubits_(self):
            return 11

        def _unitary_(self):
            return 1j * np.eye(2**11)[::-1]

        def _decompose_(self, qubits):
            return cirq.X.on_each(qubits)

    assert amplitudes(as_circuit(cirq.Circuit(Flip().on(*cirq.LineQubit.range(11)))), "1" * 11) == pytest.approx(1j)
