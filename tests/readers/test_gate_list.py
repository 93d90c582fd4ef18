import numpy as np
import pytest

from qtensor_compress.readers import FileError, read_circuit
from tests.circuits.reference import amplitudes, state


def test_qsim_gates_match_cirq(file):
    cirq = pytest.importorskip("cirq")
    a, b, c = cirq.LineQubit.range(3)
    gates = {
        "h 0": cirq.H(a),
        "x_1_2 1": cirq.X(b) ** 0.5,
        "y_1_2 2": cirq.Y(c) ** 0.5,
        "t 0": cirq.T(a),
        "hz_1_2 1": cirq.PhasedXPowGate(phase_exponent=0.25, exponent=0.5)(b),
        "rx 0 -1": cirq.rx(-1)(a),
        "rx 1 -2": cirq.rx(-2)(b),
        "ry 2 1e-1": cirq.ry(0.1)(c),
        "cnot 2 0": cirq.CNOT(c, a),
        "rz 0 0.7": cirq.rz(0.7)(a),
        "is 0 1": cirq.ISWAP(a, b),
        "s 1": cirq.S(b),
        "rxy 1 0.3 0.8": cirq.PhasedXPowGate(phase_exponent=0.3 / np.pi, exponent=0.8 / np.pi, global_shift=-0.5)(b),
        "fs 1 2 0.4 0.9": cirq.FSimGate(0.4, 0.9)(b, c),
        "cp 0 2 0.6": cirq.CZ(a, c) ** (-0.6 / np.pi),
        "c 2 0 y 1": cirq.Y(b).controlled_by(c, a),
        "sw 0 2": cirq.SWAP(a, c),
    }
    text = "# mine\n3\n" + "".join(f"{time}\t{line} # gate\r\n\n" for time, line in enumerate(gates)) + "99 m 0 1 2"
    expected = cirq.Circuit(gates.values()).final_state_vector()
    assert state(read_circuit(file(text.encode("utf-16")))) == pytest.approx(expected)


def test_unit_of_rotations_follows_the_dialect_or_the_format(file):
    path = file("1\n0 x 0\n1 rz 0 0.5\n")
    with pytest.raises(FileError, match=r"radians.*--format qsim.*--format grcs"):
        read_circuit(path)
    assert state(read_circuit(path, "grcs"))[1] == pytest.approx(1j)
    assert state(read_circuit(path, "qsim"))[1] == pytest.approx(np.exp(0.25j))
    assert state(read_circuit(file("1\n0 rX 0 1.0\n1 rz 0 0.5\n"))) == pytest.approx([0, 1j])
    assert state(read_circuit(file("1\n0 s 0\n1 rz 0 0.5\n")))[0] == pytest.approx(np.exp(-0.25j))


def test_a_gate_may_have_any_number_of_controls(file):
    flips = "".join(f"0 x {qubit}\n" for qubit in range(39))
    circuit = read_circuit(file(f"40\n{flips}1 c {' '.join(map(str, range(39)))} ry 39 0.6\n"))
    assert amplitudes(circuit, "1" * 40) == pytest.approx(np.sin(0.3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\n0 h 2\n", "line 2: There is no qubit 2"),
        ("2\n0 cz 1 1\n", "line 2: .* twice"),
        ("2\n0 rz 1\n", "line 2: .*'rz QUBIT ANGLE'"),
        ("2\n0 rz 1 inf\n", "line 2: .* finite"),
        ("2\n0 foo 1\n", "line 2: 'foo'"),
        ("2\n0 rz(0.25) 1\n", "line 2: .* qFlex"),
        ("2\n0 h 0\n0 h 3\n", "line 3: .* qFlex"),
        ("1\n0 hz_1_2 0\n", "different phases.*--format"),
        ("2\n0 m 1\n1 h 1\n", "line 3: .* measurement in the middle"),
        ("2\n3 h 1\n1 t 1\n", "line 3: .* goes back"),
        ("99999999999\n", "line 1: .* 100,000 qubits"),
        ("0 1\n1 2\n", "not a circuit"),
    ],
)
def test_faulty_files_are_refused_by_cause(file, text, message):
    with pytest.raises(FileError, match=message):
        read_circuit(file(text))


def test_measurements_give_bits_in_the_order_of_the_file(file):
    assert [each.qubit for each in read_circuit(file("4\n0 h 0\n1 m 3 0\n2 m 1\n")).measurements] == [3, 0, 1]
