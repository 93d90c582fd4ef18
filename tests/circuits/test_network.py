import itertools

import numpy as np
import pytest

from qtensor_compress.circuits import Circuit, Gate, amplitude_network
from qtensor_compress.readers.objects.conversion import not_a_circuit
from tests.circuits.reference import amplitudes, state

H = np.array([[1, 1], [1, -1]]) / 2**0.5
CZ, CNOT, SWAP = np.diag([1, 1, 1, -1]), np.eye(4)[[0, 1, 3, 2]], np.eye(4)[[0, 2, 1, 3]]
ISWAP = SWAP * [1, 1j, 1j, 1]


def random_circuit(seed):
    rng = np.random.default_rng(seed)
    gates = []
    for _ in range(rng.integers(12)):
        dense = np.linalg.qr(rng.normal(size=(4, 4)) + 1j * rng.normal(size=(4, 4)))[0]
        matrix = [H, H, np.diag([1j, -1]), CZ, CNOT, SWAP, ISWAP, dense, np.eye(8)[rng.permutation(8)]][rng.integers(9)]
        gates.append(Gate(matrix, rng.permutation(4)[: len(matrix).bit_length() - 1]))
    return Circuit(4, gates)


def state_vector(circuit):
    psi = np.zeros((2,) * circuit.qubits, complex)
    psi.flat[0] = 1
    for gate in circuit.gates:
        front = np.moveaxis(psi, gate.qubits, range(len(gate.qubits)))
        front = (gate.matrix @ front.reshape(len(gate.matrix), -1)).reshape(psi.shape)
        psi = np.moveaxis(front, range(len(gate.qubits)), gate.qubits)
    return psi


@pytest.mark.parametrize("seed", range(25))
def test_network_gives_the_state_vector(seed):
    circuit = random_circuit(seed)
    psi = state_vector(circuit)
    assert state(circuit) == pytest.approx(psi.ravel())
    for a, b in itertools.product((0, 1), repeat=2):
        assert amplitudes(circuit, [a, b], open=[3, 0]) == pytest.approx(psi[:, a, b, :].T)
        assert amplitudes(circuit, f"{b}.{a}1", open=[1]) == pytest.approx(psi[b, :, a, 1])
        assert amplitudes(circuit, [a, b, b, a]) == pytest.approx(psi[a, b, b, a])


@pytest.mark.parametrize(("matrix", "new_wires"), [(CZ, 0), (SWAP, 0), (ISWAP, 0), (CNOT, 1), (np.kron(H, H), 2)])
def test_only_changed_qubits_get_new_wires(matrix, new_wires):
    network = amplitude_network(Circuit(2, [Gate(H, [0]), Gate(H, [1]), Gate(matrix, [0, 1])]), open=[0, 1])
    assert len(set().union(*network.inputs)) == 2 + new_wires


def test_shape_does_not_depend_on_the_bits():
    for seed in range(10):
        assert len({tuple(amplitude_network(random_circuit(seed), bits).inputs) for bits in ("0000", "1011")}) == 1


def test_idle_qubits_stay_zero():
    assert amplitudes(Circuit(3), "000") == 1
    assert amplitudes(Circuit(3), "010") == 0
    assert amplitudes(Circuit(3), open=[2]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bits": "01"}, "needs 3"),
        ({"bits": "012"}, "0 or 1"),
        ({"bits": 5}, "text such as"),
        ({"bits": {0: 1, 1: 0}, "open": [2]}, "text such as"),
        ({"open": [3]}, "cannot be open"),
        ({"open": [-1]}, "cannot be open"),
        ({"open": [1, 1]}, "twice"),
        ({"open": 2}, "list of qubit numbers"),
    ],
)
def test_bad_bits_and_open_qubits_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        amplitude_network(Circuit(3), **arguments)


@pytest.mark.parametrize(
    ("matrix", "qubits", "message"),
    [(H, [0, 1], "4 by 4"), (CZ, [1, 1], "twice"), (H * np.nan, [0], "not finite"), (H, [2], "no qubit 2")],
)
def test_bad_gates_are_refused(matrix, qubits, message):
    with pytest.raises(ValueError, match=message):
        Circuit(2, [Gate(matrix, qubits)])


def multiplied_out(gate):
    size, first = len(gate.matrix), int("0" + "".join(str(bit) for _, bit in gate.controls), 2) * len(gate.matrix)
    matrix = np.eye(size << len(gate.controls), dtype=complex)
    matrix[first : first + size, first : first + size] = gate.matrix
    return Gate(matrix, gate.all_qubits)


def controlled_circuit(seed):
    rng = np.random.default_rng(seed)
    gates = [Gate(H, [qubit]) for qubit in rng.permutation(6)[:5]]
    for _ in range(6):
        order, count = rng.permutation(6), rng.integers(5)
        controls = dict(zip(order[2 : 2 + count], rng.integers(2, size=count), strict=True))
        for _ in range(rng.integers(1, 3)):
            matrix = [H, np.eye(1) * 1j, np.diag([1j, -1]), CNOT, SWAP, ISWAP][rng.integers(6)]
            gates.append(Gate(matrix, order[: len(matrix).bit_length() - 1], controls))
    return Circuit(6, gates), Circuit(6, list(map(multiplied_out, gates)))


@pytest.mark.parametrize("seed", range(10))
def test_few_controls_give_the_network_of_the_whole_matrix(seed):
    ours, whole = (amplitude_network(circuit, open=[1, 4]) for circuit in controlled_circuit(seed))
    assert ours[1:] == whole[1:] and all(map(np.array_equal, ours.arrays, whole.arrays))


@pytest.mark.parametrize("seed", range(20))
def test_chained_controls_give_the_state_vector(seed, monkeypatch):
    monkeypatch.setattr("qtensor_compress.circuits.amplitudes.MAX_MATRIX_QUBITS", 0)
    circuit, whole = controlled_circuit(seed)
    psi = state_vector(whole)
    assert state(circuit) == pytest.approx(psi.ravel())
    assert amplitudes(circuit, "101", open=[0, 2, 4]) == pytest.approx(psi[:, 1, :, 0, :, 1])


@pytest.mark.parametrize(("controls", "message"), [({0: 1}, "twice"), ({2: 1}, "no qubit 2"), ([1], "a bit for each")])
def test_bad_controls_are_refused(controls, message):
    with pytest.raises(ValueError, match=message):
        Circuit(2, [Gate(H, [0], controls)])


def test_a_quimb_circuit_is_told_how_to_convert():
    quimb_circuit = type("Circuit", (), {"__module__": "quimb.tensor.circuit.exact"})()
    assert "not quimb's Circuit" in str(not_a_circuit(quimb_circuit))
    assert str(not_a_circuit([])).endswith("not list.")
