"""Expectations of many kinds, for the benchmarks of error estimates. Each is a name, a call and its scale."""

import functools
import itertools

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import random_unitary

import qtensor_compress as qc
from benchmarks import errors
from qtensor_compress.qaoa.problem import typical_weight
from qtensor_compress.qaoa.starts import first_angles


def schedules(problem, depth, rng):
    """Good angles, and those that a search or a landscape also visits."""
    gamma, beta = first_angles(problem, depth, True)
    yield from ((gamma, beta), (gamma, -beta), (gamma / 10, beta), (gamma, beta / 10))
    yield gamma * (1 + rng.normal(size=depth) / 2), beta * (1 + rng.normal(size=depth) / 2)
    yield rng.uniform(0, np.pi, depth) / typical_weight(problem), rng.uniform(0, np.pi / 2, depth)


def energies(qubits, rng, depths):
    problems = errors.problems(qubits) | {"LABS": qc.qaoa.Problem.labs(qubits)}
    for (name, problem), depth in itertools.product(problems.items(), depths):
        chosen = [*schedules(problem, depth, rng)][:: 5 if depth > 12 else 1]
        if depth == 3 and qubits <= errors.QUBITS:
            best = qc.qaoa.optimize(problem, p=depth, route="state", tolerance=0)
            chosen.append((best.gamma, best.beta))
        for angles in chosen:
            yield name, functools.partial(qc.qaoa.energy, problem, *angles), problem.scale


def circuit_of(kind, qubits, rng):
    circuit, pairs = QuantumCircuit(qubits), [(n, (n + step) % qubits) for step in (1, 7) for n in range(qubits)]
    if kind == "near GHZ":
        circuit.h(0)
        for qubit in range(1, qubits):
            circuit.cx(qubit - 1, qubit)
    if kind == "brickwork":
        for layer in range(12):
            for first, second in pairs[layer % 2 : qubits : 2]:
                circuit.unitary(random_unitary(4, rng), [first, second])
        return circuit
    circuit.ry(rng.uniform(0, 1.6) * (kind != "near GHZ"), range(qubits))
    steps, size = (100, 10 ** rng.uniform(-4, -1)) if kind == "depth 100" else (6, 10 ** rng.uniform(-4, -0.3))
    for _ in range(steps):
        for pair in pairs:
            circuit.rzz(size, *pair)
        circuit.rx(size, range(qubits))
    return circuit


def expectations(qubits, rng, repeats):
    observables = [{"Z3": 1}, {f"Z{n}": 1 for n in range(qubits)}, {f"X{n} X{n + 1}": 1 for n in range(qubits - 1)}]
    for kind, _ in itertools.product(("near GHZ", "brickwork", "small steps", "depth 100"), range(repeats)):
        circuit = circuit_of(kind, qubits, rng)
        for observable in observables:
            yield kind, functools.partial(qc.expectation, circuit, observable), len(observable)
