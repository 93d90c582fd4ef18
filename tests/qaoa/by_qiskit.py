"""Variations of QAOA, each as our arguments and as Qiskit's own gates. Qubit 0 is the highest bit of an index."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import Statevector

from qtensor_compress import qaoa
from tests.qaoa import reference


@functools.lru_cache(maxsize=1)
def _terms(problem):
    """Each term's value on each string, in Qiskit's order."""
    masks = np.array([sum(1 << qubit for qubit in qubits) for _, qubits in problem.terms], np.int32)
    odd = np.bitwise_count(np.arange(1 << problem.qubits, dtype=np.int32)[:, None] & masks) & 1
    return (1 - 2 * odd.astype(np.int8)) * np.array([coefficient for coefficient, _ in problem.terms])


class Case(NamedTuple):
    arguments: dict[str, Any]
    start: Statevector
    #: From a state and a row of angles to the next state.
    mix: Callable[[Statevector, np.ndarray], Statevector]
    parts: int
    ones: int | None = None

    def state(self, problem, gamma, beta):
        state, terms = self.start, _terms(problem)
        for own, row in zip(gamma, beta, strict=True):
            phases = terms @ own if np.ndim(own) else own * (terms.sum(axis=1) + problem.constant)
            state = self.mix(Statevector(state.data * np.exp(-1j * phases)), np.broadcast_to(row, self.parts))
        return state.reverse_qargs().data

    def chances(self, problem, gamma, beta):
        return np.abs(self.state(problem, gamma, beta)) ** 2

    def energy(self, problem, gamma, beta):
        return self.chances(problem, gamma, beta) @ reference.costs(problem)

    def slope(self, problem, angles, moves, step=1e-5):
        """Along a direction in the space of all angles."""
        ends = [[own + sign * step * move for own, move in zip(angles, moves, strict=True)] for sign in (1, -1)]
        return (self.energy(problem, *ends[0]) - self.energy(problem, *ends[1])) / (2 * step)


def all_strings(n):
    return np.arange(1 << n)[:, None] >> np.arange(n)[::-1] & 1


def portfolio(n):
    rng = np.random.default_rng(n)
    factors = rng.normal(size=(n, n))
    return qaoa.Problem.portfolio(rng.normal(1, 1, n), factors @ factors.T / n)


def _by_gates(n, add):
    def mix(state, row):
        circuit = QuantumCircuit(n)
        for part, angle in enumerate(row):
            add(circuit, part, angle)
        return state.evolve(circuit)

    return mix


def _xy(n, pairs):
    return _by_gates(n, lambda circuit, k, beta: circuit.append(XXPlusYYGate(2 * beta), pairs[k])), len(pairs)


def _about(start):
    def mix(state, row):
        return Statevector(state.data + np.expm1(-1j * row[0]) * np.vdot(start.data, state.data) * start.data)

    return mix, 1


def _product(vectors):
    state = np.ones(1)
    for vector in vectors:
        state = np.kron(vector, state)
    return Statevector(state)


def _dicke(n, k):
    inside = np.bitwise_count(np.arange(1 << n)) == k
    return Statevector(inside / np.sqrt(inside.sum()))


def _circuits(n, leaky):
    """A mixer whose single gates change the number of ones, and an entangled start with two."""
    beta, mixer, initial = Parameter("b"), QuantumCircuit(n), QuantumCircuit(n)
    for first in (0, 1):
        mixer.rxx(beta, range(first, n - 1, 2), range(first + 1, n, 2))
        mixer.ryy(beta * (0.5 if leaky else 1), range(first, n - 1, 2), range(first + 1, n, 2))
    mixer.rz(beta * beta + 0.3, 1)
    initial.x([1, n - 1])
    initial.ry(0.9, 2)
    initial.cx(2, 1)
    mix = _by_gates(n, lambda circuit, _, angle: circuit.compose(mixer.assign_parameters([angle]), inplace=True))
    return Case({"mixer": mixer, "initial": initial}, Statevector(initial), mix, 1, None if leaky else 2)


def case(name, n):
    rng, plus, k = np.random.default_rng(1), Statevector.from_label("+" * n), n // 2
    weights, relaxed = rng.uniform(-1, 2, n), rng.uniform(0.1, 0.9, n)
    vectors = rng.normal(size=(n, 2)) + 1j * rng.normal(size=(n, 2))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    thetas, bits = 2 * np.arcsin(np.sqrt(relaxed)), ("110" * n)[:n]
    ring = [(q, q + 1) for first in (0, 1) for q in range(first, n - 1, 2)] + [(n - 1, 0)]
    path = [(q + 1, q) for q in rng.permutation(n - 1).tolist()]

    def warm(circuit, qubit, beta):
        circuit.ry(-thetas[qubit], qubit), circuit.rz(2 * beta, qubit), circuit.ry(thetas[qubit], qubit)

    def made(mixer, initial, start, how, ones=None):
        return Case({"mixer": mixer, "initial": initial}, start, *how, ones)

    match name:
        case "plain":
            return made(None, None, plus, (_by_gates(n, lambda own, q, beta: own.rx(2 * beta, q)), n))
        case "weighted":
            mix = _by_gates(n, lambda own, q, beta: own.rx(2 * beta * weights[q], q))
            return made(qaoa.x_mixer(weights), qaoa.product_state(vectors), _product(vectors), (mix, n))
        case "warm":
            start = _product(np.sqrt([1 - relaxed, relaxed]).T)
            return made(qaoa.warm_start_mixer(), qaoa.warm_start(relaxed), start, (_by_gates(n, warm), n))
        case "ring":
            return made(qaoa.xy_mixer("ring"), qaoa.dicke(k), _dicke(n, k), _xy(n, ring), k)
        case "complete":
            pairs = [*itertools.combinations(range(n), 2)]
            return made(qaoa.xy_mixer("complete"), qaoa.dicke(n - 2), _dicke(n, n - 2), _xy(n, pairs), n - 2)
        case "pairs":
            return made(qaoa.xy_mixer(path), bits, Statevector.from_label(bits[::-1]), _xy(n, path), bits.count("1"))
        case "grover":
            return made(qaoa.grover_mixer(), None, plus, _about(plus))
        case "grover-dicke":
            return made(qaoa.grover_mixer(), qaoa.dicke(3), _dicke(n, 3), _about(_dicke(n, 3)), 3)
    return _circuits(n, {"circuits": False, "leaky": True}[name])


NAMES = ("plain", "weighted", "warm", "ring", "complete", "pairs", "grover", "grover-dicke", "circuits", "leaky")
