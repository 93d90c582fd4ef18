"""Seeded Qiskit circuits and observables, and what Qiskit's ``Statevector`` says of them."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, library
from qiskit.quantum_info import SparsePauliOp, Statevector, random_unitary

FIXED = ["h", "x", "y", "s", "t", "sx", "cx", "cz", "cy", "swap", "iswap", "ecr", "ccx", "cswap", "dcx"]
TURNS = ["rx", "ry", "rz", "p", "rzz", "rxx", "ryy", "rzx", "crx", "cry", "crz", "cp"]


def random_circuit(seed, qubits, gates, parameters=0):
    """Every kind of gate. Parameters are shared, scaled, and multiplied together."""
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(qubits)
    names, known = ParameterVector("t", parameters), library.get_standard_gate_name_mapping()

    def angle():
        if not parameters or rng.random() < 0.15:
            return rng.normal()
        one, other = (names[n] for n in rng.integers(parameters, size=2))
        return [one, one, rng.normal() * one + 0.3, one * other][rng.integers(4)]

    for qubit in range(qubits):
        circuit.h(qubit) if rng.random() < 0.4 else circuit.ry(angle(), qubit)
    for _ in range(gates):
        order, kind = rng.permutation(qubits).tolist(), rng.random()
        if kind < 0.1:
            width = min(qubits, rng.integers(1, 4))
            circuit.unitary(random_unitary(2**width, rng), order[:width])
        elif kind < 0.15 and qubits > 1:
            circuit.cx(*order[:2]), circuit.rz(angle(), order[1]), circuit.cx(*order[:2])
        elif kind < 0.2:
            letters = "".join(rng.choice(list("XYZZZ"), rng.integers(1, min(qubits, 8) + 1)))
            circuit.append(library.PauliEvolutionGate(SparsePauliOp(letters, 0.7), angle()), order[: len(letters)])
        elif (gate := known[rng.choice(FIXED if kind < 0.55 else TURNS)]).num_qubits <= qubits:
            circuit.append(gate.base_class(*(angle() for _ in gate.params)), order[: gate.num_qubits])
    return circuit, rng.normal(size=circuit.num_parameters)


def random_observable(seed, qubits, terms, letters="XYZ", most=4):
    rng, listed = np.random.default_rng(seed), []
    for _ in range(terms):
        own = rng.permutation(qubits)[: rng.integers(min(most, qubits) + 1)].tolist()
        listed.append(("".join(rng.choice(list(letters), len(own))), own, rng.normal()))
    return SparsePauliOp.from_sparse_list(listed, qubits)


def heisenberg(qubits):
    return SparsePauliOp.from_sparse_list([(p * 2, [n, n + 1], 1) for n in range(qubits - 1) for p in "XYZ"], qubits)


def reach(observable):
    return np.abs(observable.coeffs).sum()


def state(circuit, values=()):
    return Statevector(circuit.assign_parameters(values).decompose(["PauliEvolution"]))


def expectation(circuit, observable, values=()):
    return state(circuit, values).expectation_value(observable).real


def gradient(circuit, observable, values, step=1e-5):
    """The value, then central differences."""
    moves = step * np.eye(len(values))
    ahead, behind = ([expectation(circuit, observable, values + sign * move) for move in moves] for sign in (1, -1))
    return np.array([expectation(circuit, observable, values), *np.subtract(ahead, behind) / (2 * step)])
