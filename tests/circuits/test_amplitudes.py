import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.circuits import Circuit, Gate, plan
from tests.circuits.reference import qiskit_state

H = np.array([[1, 1], [1, -1]]) / 2**0.5


def random_circuit(qubits, depth, seed):
    return pytest.importorskip("qiskit.circuit.random").random_circuit(qubits, depth, max_operands=3, seed=seed)


@pytest.mark.parametrize("seed", range(4))
def test_amplitudes_match_qiskit(seed):
    circuit = random_circuit(6, 10, seed)
    exact = qiskit_state(circuit).reshape((2,) * 6)
    assert qc.amplitude(circuit, "010011", backend="numpy").value == pytest.approx(exact[0, 1, 0, 0, 1, 1], abs=1e-5)
    batch = qc.amplitude(circuit, "010011", open=[4, 0], backend="numpy").value
    assert batch == pytest.approx(exact[:, 1, 0, 0, :, 1].T, abs=1e-5)


def test_compressed_state_is_within_the_tolerance():
    circuit = random_circuit(14, 14, 0)
    result = qc.amplitude(circuit, open=range(14), backend="numpy_compressed", compress_above=10, tolerance=1e-2)
    assert result.report.compressed_tensors > 0
    assert np.linalg.norm(result.value.ravel() - qiskit_state(circuit)) < 1e-2


def test_one_plan_serves_every_bit_string():
    circuit = random_circuit(4, 8, 1)
    shared, exact = plan(circuit, backend="numpy"), qiskit_state(circuit)
    values = [complex(qc.amplitude(circuit, f"{i:04b}", plan=shared, backend="numpy").value) for i in range(16)]
    assert values == pytest.approx(exact, abs=1e-5)


def test_tiny_amplitude_does_not_underflow():
    circuit = Circuit(260, [Gate(H, [qubit]) for qubit in range(260)])
    assert complex(qc.amplitude(circuit, backend="numpy").value) * 2.0**130 == pytest.approx(1, rel=1e-4)


def test_idle_qubits_and_empty_circuits():
    assert qc.amplitude(Circuit(2), backend="numpy").value == 1
    assert qc.amplitude(Circuit(2), "01", backend="numpy").value == 0
    assert qc.amplitude(Circuit(2, [Gate(H, [1])]), open=[0], backend="numpy").value == pytest.approx([2**-0.5, 0])


def test_path_is_read_and_its_notes_reach_the_report(tmp_path):
    (tmp_path / "circuit").write_text("1\n0 rx 0 1.0\n")
    result = qc.amplitude(tmp_path / "circuit", backend="numpy")
    assert result.value == pytest.approx(np.cos(0.5))
    assert "radians" in str(result.report)


def test_a_compressed_result_counts_the_rounding_of_its_constant_blocks(library):
    circuit, exact = Circuit(12, [Gate(H, [qubit]) for qubit in range(11)]), np.tile([2**-5.5, 0], 1 << 11)
    options = {"backend": f"{library}_compressed", "compressed_result": True, "tolerance": 0.1}
    result = qc.amplitude(circuit, open=range(12), **options)
    error = np.linalg.norm(qc.decompress(result.value).ravel() - exact)
    assert error > 1e-4
    assert [result.report.error_estimate, result.value.squared_error**0.5] == pytest.approx([error] * 2, rel=0.05)


@pytest.mark.parametrize(("qubits", "opened"), [(16, 4), (18, 13)])
def test_a_compressed_result_counts_the_error_that_closed_qubits_magnify(library, qubits, opened):
    edges, gates = nx.random_regular_graph(3, qubits, seed=1).edges, [Gate(H, [qubit]) for qubit in range(qubits)]
    for gamma, beta in zip(*qc.qaoa.fixed_angles(6), strict=True):
        gates += [Gate(np.diag(np.exp(-1j * gamma * np.array([0, 1, 1, 0]))), ends) for ends in edges]
        gates += [Gate(H @ np.diag(np.exp([-1j * beta, 1j * beta])) @ H, [qubit]) for qubit in range(qubits)]
    state = np.eye(1, 1 << qubits, dtype=complex).reshape((2,) * qubits)
    for gate in gates:
        state = np.moveaxis(state, gate.qubits, range(len(gate.qubits)))
        state = (gate.matrix @ state.reshape(len(gate.matrix), -1)).reshape(state.shape)
        state = np.moveaxis(state, range(len(gate.qubits)), gate.qubits)
    exact, options = state.reshape(1 << opened, -1)[:, 0], {"backend": f"{library}_compressed"}
    result = qc.amplitude(Circuit(qubits, gates), open=range(opened), compressed_result=True, **options)
    error = np.linalg.norm(qc.decompress(result.value).ravel() - exact)
    assert result.report.compressed_tensors > 1 and result.report.tolerance_met
    assert error < 1e-3 * np.linalg.norm(exact)
    assert 0.3 < error / result.report.error_estimate < 2


def test_amplitude_need_not_wait(tmp_path):
    (tmp_path / "circuit").write_text("1\n0 rx 0 1.0\n")
    result = qc.amplitude(tmp_path / "circuit", backend="numpy", scale=1, wait=False).result()
    assert result.value == pytest.approx(np.cos(0.5)) and "radians" in str(result.report)


def test_a_gate_with_many_controls_is_a_thin_network():
    circuit = pytest.importorskip("qiskit").QuantumCircuit(40)
    circuit.x(range(39))
    circuit.mcx(list(range(39)), 39)
    assert qc.amplitude(circuit, "1" * 40, backend="numpy", memory="4MiB").value == pytest.approx(1)
