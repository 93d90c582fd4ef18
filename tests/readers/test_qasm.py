import re

import numpy as np
import pytest

from qtensor_compress.readers import FileError, read_circuit
from tests.circuits.reference import amplitudes, qiskit_state, state

pytest.importorskip("qiskit_qasm3_import")

TWO = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\ncreg c[2];\n'
THREE = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[2] q;\nbit[2] c;\n'
DOUBLING = "gate g0 a { h a; }\n" + "".join(f"gate g{i + 1} a {{ g{i} a; g{i} a; }}\n" for i in range(40))


@pytest.mark.parametrize(
    "text",
    [
        TWO + "h q[0]; cx q[0], q[1]; x q[1]; barrier q; measure q -> c;",
        ("// é\n" + TWO + "gate pair a, b { h a; cx a, b; }\npair q[0], q[1]; x q[0]; swap q[0], q[1];").encode(
            "utf-16"
        ),
        TWO + "gate swap a, b { cx a, b; x b; }\nh q[0]; swap q[0], q[1];",
        'include "qelib1.inc"; qreg a[1]; qreg b[1]; h a; x b; cx a, b;',
        THREE + "/* ; */ reset q; h q[0]; negctrl @ x q[0], q[1]; c = measure q;",
        THREE + "h q[0]; for int i in [0:2] { x q[1]; } cx q[0], q[1];",
    ],
)
def test_programs_prepare_the_same_state(file, text):
    assert state(read_circuit(file(text))) == pytest.approx(np.array([0, 1, 1, 0]) / 2**0.5)


def test_includes_come_from_the_same_folder(file):
    file("gate flip a { x a; } // mine\n", "mine.inc")
    assert state(read_circuit(file(TWO + 'include "mine.inc";\nflip q[0];'))) == pytest.approx([0, 0, 1, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO + "h r[0];", "line 5: 'r' is not defined"),
        (TWO + "measure q -> c; h q[0];", "not unitary.* measurement in the middle"),
        (TWO + "if (c == 1) x q[0];", "not unitary.*'if'"),
        (TWO + "h q; reset q[0];", "not unitary.* reset"),
        (TWO + "opaque magic a; magic q[0];", "'magic' is opaque"),
        (TWO + 'include "absent.inc";', "'absent.inc' is not in"),
        (TWO + 'include "input";', "included twice"),
        (TWO + "qreg big[4000000000];", "100,000 qubits"),
        (TWO + "creg big[4000000000];", "classical bits"),
        (TWO + "qreg big[90000];" + "h big;" * 30, "limit of 2,000,000 gates"),
        (TWO + DOUBLING + "g40 q[0];", "limit of 2,000,000 gates"),
        (TWO + "rx(" + "(" * 500 + "1" + ")" * 500 + ") q[0];", "nested"),
        (TWO + "rx(" + "-" * 5000 + "1) q[0];", "operators"),
        (TWO + "magic q[0];", "line 5: 'magic' is not defined.* Declare it"),
        ("OPENQASM 2.0; qreg q[1]; h q;", 'include "qelib1.inc"'),
        (THREE + "magic q[0];", "line 5: .*'magic' is not defined. Define it"),
        (THREE + "gate g a { g a; } g q[0];", "'g' is not defined"),
        (THREE + "gate g(t) a { rx(t) a; } g q[0];", "takes 1 angles, not 0"),
        (THREE + "pow(1/2) @ x q[0];", "line 5: 1/2 is 0 .* 1.0/2"),
        (THREE + "rx(arccos(2)) q[0];", "line 5: .* no finite real value"),
        (THREE + "x q[0:2];", "line 5: .* includes both ends"),
        (THREE + "int n = 1;", "line 5: .* put const"),
        (THREE + "const int[2] n = 5;", "does not fit"),
        (THREE + "const angle[4] a = 1.0;", "as a float"),
        (THREE + "const int n = 99 ** 99;", "64 bits"),
        (THREE + "const int n = 10 ** 9; qubit[n] big;", "100,000 qubits"),
        (THREE + "def f() {}", "subroutine definition is not read"),
        (THREE + "#pragma braket noise bit_flip(0.1) q[0]\n", "pragma may change"),
        (THREE + "h q[0]\nh q[1];", "line 6: "),
        (THREE + "input int turns; rx(turns) q[0];", "float or an angle. Make 'turns'"),
        (THREE + "input float w; pow(w) @ x q[0];", "cannot depend on an input"),
        (THREE + "input float w; rx(w % 2) q[0];", "% cannot take an input"),
        (THREE + "qubit[1000 * 1000 * 1000] big;", "100,000 qubits"),
        (THREE + "for int i in [0:9999] { for int j in [0:9999] { h q[0]; } }", "limit of 2,000,000 gates"),
        (THREE + "for int i in [0:99999999999999999999999] {}", "limit of 2,000,000 gates"),
        (THREE + DOUBLING, "limit of 2,000,000 gates"),
        (THREE + "h q[0]; ? h q[1];", "line 5: "),
        (THREE + "h r[0];", "line 5: .*'r'"),
        (THREE + "ctrl(100000) @ x q[0], q[1];", "controls"),
    ],
    ids=lambda value: value[-30:],
)
def test_faulty_programs_are_refused_by_cause(file, capfd, text, message):
    with pytest.raises(FileError, match=message):
        read_circuit(file(text))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("program", "plain"),
    [
        (
            "const int n = 3; qubit[n] q; for int i in [0:n - 2] { h q[i]; cx q[i], q[i + 1]; }",
            "h a; cx a,b; h b; cx b,c;",
        ),
        ("qubit[3] q; const float w = arccos(0.5); gate g a { ry(2 * w) a; } g q[5 % 3];", "ry(2*pi/3) c;"),
        (
            "qubit[3] q; for int i in {2, 0} { for int j in [i:-1:1] { rx(pi / 2**j) q[j]; } }",
            "rx(pi/4) c; rx(pi/2) b;",
        ),
        ("qubit[3] q; gate g(t, a) r { rx(t) r; rz(a) r; } g(0.1, 0.7) q[3 / 2];", "rx(0.1) b; rz(0.7) b;"),
        ("qubit[3] q; gate g(t) r { ry(sin(t)) r; } h q[0]; ctrl @ g(1) q[0], q[1];", "h a; cry(sin(1)) a,b;"),
        ("qubit[3] q; gate g r { ctrl @ gphase(1) r; } h q; ctrl @ g q[0], q[1];", "h a; h b; h c; cp(1) a,b;"),
        ("qubit[3] q; h q[2:-1:0]; t q[1:-1]; s q[:0];", "h a; h b; h c; t b; t c; s a;"),
        ("qubit[3] q; h q; negctrl @ gphase(0.4) q[1];", "h a; h b; h c; x b; p(0.4) b; x b;"),
        ("qubit[3] q; output bit[3] m; pow(1.0 / 2) @ x q[0]; rzz(1) q[0], q[1]; m = measure q;", "sx a; rzz(1) a,b;"),
        ("qubit[3] q; x q[0]; h q[1]; inv @ ctrl @ cu(1, 2, 3, 4) q[0], q[1], q[2];", "x a; h b; cu(-1,-3,-2,-4) b,c;"),
    ],
)
def test_version_3_means_what_the_plain_program_does(file, program, plain):
    from qiskit import QuantumCircuit

    expected = QuantumCircuit.from_qasm_str('include "qelib1.inc"; qreg a[1]; qreg b[1]; qreg c[1];' + plain)
    read = read_circuit(file('OPENQASM 3; include "stdgates.inc";' + program))
    assert state(read) == pytest.approx(qiskit_state(expected))


def test_gates_that_other_tools_take_as_standard_are_known(file):
    from qiskit import QuantumCircuit

    expected = QuantumCircuit(2)
    expected.sx(0), expected.cx(0, 1), expected.ryy(0.5, 0, 1), expected.iswap(0, 1), expected.tdg(1)
    two = TWO + "sx q[0]; cx q[0], q[1]; ryy(0.5) q[0], q[1]; iswap q[0], q[1]; tdg q[1];"
    braket = "OPENQASM 3.0;\nqubit[2] q;\nv q[0]; cnot q[0], q[1]; yy(0.5) q[0], q[1]; xy(pi) q[0], q[1]; ti q[1];\n"
    for text in (two, braket + "#pragma braket result state_vector\n"):
        assert state(read_circuit(file(text))) == pytest.approx(qiskit_state(expected))


@pytest.mark.parametrize(
    ("program", "qiskit", "specified"),
    [
        ("x q[0]; ctrl @ U(pi, 0, pi) q[0], q[1];", 1, 1j),
        ("gate g a { U(pi, 0, pi) a; } x q[0]; ctrl @ g q[0], q[1];", 1, 1j),
        ("x q[0]; ctrl @ u3(pi, 0, pi) q[0], q[1];", 1, -1j),
        ("x q[0]; U(pi, 0, pi) q[1]; gphase(-pi / 2);", -1j, 1),
    ],
)
def test_a_program_that_depends_on_the_phase_of_u_must_say_whose(file, program, qiskit, specified):
    path = file(THREE + program)
    with pytest.raises(FileError, match="--format qasm-qiskit or --format qasm-spec"):
        read_circuit(path)
    assert amplitudes(read_circuit(path, "qasm-qiskit"), "11") == pytest.approx(qiskit)
    assert amplitudes(read_circuit(path, "qasm-spec"), "11") == pytest.approx(specified)


def test_what_qiskit_writes_is_read_as_qiskit_reads_it(file):
    from qiskit import qasm3
    from qiskit.circuit.random import random_circuit

    text = qasm3.dumps(random_circuit(4, 8, max_operands=3, seed=1)) + "U(1, 2, 3) q[0];"
    assert state(read_circuit(file(text), "qasm-qiskit")) == pytest.approx(qiskit_state(qasm3.loads(text)))
    with pytest.raises(ValueError, match=r"an amplitude depends on .* --format qasm-qiskit"):
        amplitudes(read_circuit(file(text)), "0000")


@pytest.mark.parametrize(
    ("gate", "expected"),
    [
        ("negctrl @ ctrl(98) @ x", 1),
        ("pow(0.5) @ negctrl @ ctrl(98) @ x", 0.5 - 0.5j),
        ("negctrl @ inv @ ctrl(98) @ pow(3) @ g(0.2)", -np.sin(0.3)),
        ("ctrl(99) @ x", 0),
    ],
)
def test_a_gate_may_have_any_number_of_controls(file, gate, expected):
    qubits = ", ".join(f"q[{i}]" for i in range(100))
    text = f'include "stdgates.inc"; gate g(t) a {{ s a; rx(-t) a; sdg a; }} qubit[100] q; x q[1:98]; {gate} {qubits};'
    assert amplitudes(read_circuit(file(text)), "0" + "1" * 99) == pytest.approx(expected)


@pytest.mark.parametrize("text", [TWO + "h q;", "qreg q[1]; U(1, 2, 3) q;", THREE + "h q;" * 2000], ids=len)
def test_a_program_in_place_of_a_path_is_named(text):
    with pytest.raises(ValueError, match="text of a program, but a path is needed"):
        read_circuit(text)


@pytest.mark.parametrize(("version", "qubits"), [(2, 11), (2, 40), (3, 11), (3, 16)])
def test_many_controls_that_qiskit_has_spelt_out_are_found_again(file, version, qubits):
    from qiskit import QuantumCircuit, qasm2, qasm3

    circuit, controls = QuantumCircuit(qubits), list(range(qubits - 1))
    circuit.x(controls), circuit.mcx(controls, qubits - 1), circuit.mcp(0.3, controls, qubits - 1)
    writer = qasm2 if version == 2 else qasm3
    text = writer.dumps(circuit)
    read = read_circuit(file(text))
    assert len(read.gates) < qubits + 5 and abs(amplitudes(read, "1" * qubits)) == pytest.approx(1)
    if qubits == 11:
        options = {"custom_instructions": qasm2.LEGACY_CUSTOM_INSTRUCTIONS} if version == 2 else {}
        for each in (text, re.sub(r"(gate mcx[^{]*\{\s*)h ", r"\1sx ", text)):
            assert state(read_circuit(file(each))) == pytest.approx(
                qiskit_state(writer.loads(each, **options).decompose(reps=2))
            )
        assert each != text


def test_inputs_are_parameters_in_the_order_of_their_declaration(file):
    body = """gate g(m, k) a, b { rx(m / 2) a; cp(-k ** 2) a, b; gphase(k); }
        qubit[3] r; h r; g(w, sin(v) + 1) r[0], r[1]; ctrl @ inv @ g(2 / v, sqrt(w)) r[2], r[1], r[0];
        for int i in [1:2] { negctrl @ ry(i * w) r[0], r[i]; } pow(2) @ rz(v) r[1];"""
    start = 'OPENQASM 3; include "stdgates.inc";'
    circuit = read_circuit(file(f"{start} input float w; input float unused; input angle v; {body}"))
    fixed = read_circuit(file(f"{start} const float w = 0.7; const float v = 1.3; {body}"))
    assert circuit.parameters == ("w", "unused", "v")
    assert state(circuit.bound([0.7, 5, 1.3])) == pytest.approx(state(fixed))


@pytest.mark.parametrize(
    "text",
    [
        "OPENQASM 2.0; qreg q[3]; creg a[1]; creg b[2]; measure q[2] -> a[0]; measure q[0] -> b[1];",
        "OPENQASM 3; qubit[3] q; bit a; bit[2] b; b[1] = measure q[0]; a = measure q[2];",
    ],
)
def test_measurements_name_their_bits(file, text):
    assert read_circuit(file(text)).measurements == ((2, False), None, (0, False))
