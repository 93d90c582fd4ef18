import numpy as np
import pytest

from qtensor_compress.circuits import as_circuit
from qtensor_compress.circuits.circuit import Measurement
from tests.circuits.reference import state

cirq, sympy = pytest.importorskip("cirq"), pytest.importorskip("sympy")
A, B = sympy.symbols("a b")
Q = cirq.LineQubit.range(4)
POWERS = [cirq.X, cirq.Y, cirq.Z, cirq.H, cirq.CZ, cirq.CX, cirq.SWAP, cirq.ISWAP, cirq.XX, cirq.ZZ, cirq.CCX]


@pytest.mark.parametrize(
    "gate",
    [
        *(gate ** (B / 2 - A + 0.1) for gate in POWERS),
        cirq.rx(A),
        cirq.rz(sympy.sin(A) * B),
        cirq.PauliStringPhasorGate(-cirq.DensePauliString("XZY"), exponent_neg=A, exponent_pos=B),
        cirq.ry(sympy.Abs(A - 1)),
        cirq.ms(A),
        cirq.givens(A),
        cirq.FSimGate(B, A),
        cirq.PhasedFSimGate(A, B, 0.3, A, 0.1),
        cirq.PhasedXPowGate(phase_exponent=A, exponent=B, global_shift=0.2),
        cirq.PhasedXZGate(x_exponent=A, z_exponent=B, axis_phase_exponent=0.3),
        cirq.PhasedISwapPowGate(phase_exponent=A, exponent=B),
        cirq.DiagonalGate([A, B, 0.2, A]),
        cirq.GlobalPhaseGate(sympy.exp(sympy.I * A)),
        cirq.ControlledGate(cirq.H**A, control_values=[0, 1]),
        cirq.ParallelGate(cirq.rx(A), 2),
        cirq.PauliStringPhasorGate(-cirq.DensePauliString("XIY"), exponent_neg=A, exponent_pos=B),
    ],
    ids=str,
)
def test_gates_with_symbols_match_cirq(gate):
    start = [cirq.PhasedXPowGate(phase_exponent=q.x / 7, exponent=0.3 + q.x / 9)(q) for q in Q]
    circuit = cirq.Circuit(start, gate.on(*[Q[2], Q[0], Q[3]][: cirq.num_qubits(gate)]))
    ours = as_circuit(circuit)
    values = {name: {"a": 0.37, "b": -1.21}[name] for name in ours.parameters}
    assert ours.parameters == tuple(sorted(ours.parameters))
    assert state(ours.bound(values)) == pytest.approx(cirq.resolve_parameters(circuit, values).final_state_vector())


def test_subcircuits_rename_their_symbols():
    inner = cirq.CircuitOperation(cirq.FrozenCircuit(cirq.rx(A)(Q[0]), cirq.CZ(*Q[:2]) ** A))
    circuit = cirq.Circuit(cirq.H.on_each(Q[:3]), inner.with_params({A: 2 * B}).repeat(2), inner.controlled_by(Q[2]))
    expected = cirq.resolve_parameters(circuit, {"a": 0.3, "b": 0.8}).final_state_vector()
    assert state(as_circuit(circuit).bound([0.3, 0.8])) == pytest.approx(expected)


def test_an_expression_gives_its_derivatives():
    value, slopes = as_circuit(cirq.Circuit(cirq.X(Q[0]) ** (B * A**2))).gates[0].angle.evaluate([3.0, 2.0])
    assert [value, *slopes] == pytest.approx([18, 12, 9])


def test_a_decomposition_that_loses_a_phase_is_refused():
    class Lossy(cirq.Gate):
        def __init__(self, t):
            self.t = t

        def _num_qubits_(self):
            return 1

        def _parameter_names_(self):
            return cirq.parameter_names(self.t)

        def _resolve_parameters_(self, resolver, recursive):
            return Lossy(resolver.value_of(self.t))

        def _unitary_(self):
            return np.diag([1, np.exp(1j * self.t)])

        def _decompose_(self, qubits):
            return cirq.rz(self.t).on(*qubits)

    with pytest.raises(ValueError, match="'Lossy' has parameters, but no exact decomposition"):
        as_circuit(cirq.Circuit(Lossy(A).on(Q[0])))


def test_measurements_are_sorted_by_key_and_keep_their_masks():
    first, second = cirq.measure(Q[3], Q[0], key="m2", invert_mask=(True,)), cirq.measure(Q[1], key="m10")
    circuit = cirq.Circuit(second, cirq.H.on_each(Q[0], Q[2]), first)
    assert as_circuit(circuit).measurements == (Measurement(3, True), Measurement(0), Measurement(1))
    with pytest.raises(ValueError, match="confusion_map"):
        as_circuit(cirq.Circuit(cirq.measure(Q[0], confusion_map={(0,): np.full((2, 2), 0.5)})))
