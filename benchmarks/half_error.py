"""Expectations in half precision on a GPU: their errors beside their estimates and their tolerances.

Each case is given too little memory for float32, and then so little that it is also coded.
"""

import argparse
import functools
import itertools

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import random_unitary

import qtensor_compress as qc
from benchmarks import errors
from benchmarks.energy_error import schedules

QUBITS = 26


def energies(rng, depths):
    for (name, problem), depth in itertools.product(errors.problems(QUBITS).items(), depths):
        for angles in schedules(problem, depth, rng):
            yield name, functools.partial(qc.qaoa.energy, problem, *angles), problem.scale


def circuit_of(kind, rng):
    circuit, pairs = QuantumCircuit(QUBITS), [(n, (n + step) % QUBITS) for step in (1, 7) for n in range(QUBITS)]
    if kind == "near GHZ":
        circuit.h(0)
        for qubit in range(1, QUBITS):
            circuit.cx(qubit - 1, qubit)
    if kind == "brickwork":
        for layer in range(12):
            for first, second in pairs[layer % 2 : QUBITS : 2]:
                circuit.unitary(random_unitary(4, rng), [first, second])
        return circuit
    circuit.ry(rng.uniform(0, 1.6) * (kind != "near GHZ"), range(QUBITS))
    steps, size = (100, 10 ** rng.uniform(-4, -1)) if kind == "depth 100" else (6, 10 ** rng.uniform(-4, -0.3))
    for _ in range(steps):
        for pair in pairs:
            circuit.rzz(size, *pair)
        circuit.rx(size, range(QUBITS))
    return circuit


def expectations(rng, repeats):
    observables = [{"Z3": 1}, {f"Z{n}": 1 for n in range(QUBITS)}, {f"X{n} X{n + 1}": 1 for n in range(QUBITS - 1)}]
    for kind, _ in itertools.product(("near GHZ", "brickwork", "small steps", "depth 100"), range(repeats)):
        circuit = circuit_of(kind, rng)
        for observable in observables:
            yield kind, functools.partial(qc.expectation, circuit, observable), len(observable)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depths", type=int, nargs="*", default=[2, 8])
    parser.add_argument("--circuits", type=int, default=6, help="of each kind")
    arguments, rng, scores, refused = parser.parse_args(), np.random.default_rng(3), errors.Scores(), 0
    for name, call, scale in itertools.chain(energies(rng, arguments.depths), expectations(rng, arguments.circuits)):
        exact = call(route="state", backend="cupy")
        for tolerance, share in itertools.product((1e-3, 1e-1), (0.7, 0.4)):
            options = {"backend": "cupy_compressed", "tolerance": tolerance, "seed": scores.count}
            try:
                result = call(route="state", memory=int(share * exact.report.peak_bytes), **options)
            except (MemoryError, qc.AccuracyError):
                continue
            refused += any("half precision" in note for note in result.report.notes)
            if result.report.precision == "complex32":
                scores.add(name, abs(result.value - exact.value), tolerance * scale, result.report)
    scores.show()
    print(f"{refused} more began in half precision, and went on in float32")


if __name__ == "__main__":
    main()
