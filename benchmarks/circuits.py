"""Circuits other than QAOA, from Qiskit and from files: expectations, gradients and states."""

import argparse
import csv
import math
import time
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import SparsePauliOp, random_unitary

import qtensor_compress as qc
from benchmarks import common
from qtensor_compress.circuits import Circuit, Gate
from qtensor_compress.units import format_bytes

KICKED = {
    "weight_10": "X13 X29 X31 Y9 Y30 Z8 Z12 Z17 Z28 Z32",
    "weight_17": "X37 X41 X52 X56 X57 X58 X62 X79 Y75 Z38 Z40 Z42 Z63 Z72 Z80 Z90 Z91",
    "magnetisation": {f"Z{qubit}": 1 / 127 for qubit in range(127)},
}


def timed(function, *arguments, **options):
    """The result, and the whole call's time but for compiling."""
    start, result = time.perf_counter(), function(*arguments, **options)
    return result, time.perf_counter() - start - result.report.compile_seconds


def warm(repeats, *call, **options):
    """The best time after a first call. Only the last result is held."""
    times = [timed(*call, **options)[1] for _ in range(repeats)]
    result, seconds = timed(*call, **options)
    return result, min([seconds, *times[1:]])


def kicked_ising(arguments):
    """Kim et al., Nature 618, 500 (2023), beside the exact values of Begušić, Gray and Chan, arXiv:2308.05077.

    The folder has the lattice as eagle.edges, and exact.csv with θ in its first column.
    """
    edges, folder = np.loadtxt(arguments.path / "eagle.edges", int).tolist(), arguments.path
    rows = list(csv.DictReader((folder / "exact.csv").read_text().splitlines()))
    for row in (rows[len(rows) * n // 4] for n in (2, 3)):
        angle, circuit = float(next(iter(row.values()))), QuantumCircuit(127)
        for _ in range(5):
            circuit.rx(angle, range(127))
            for edge in edges:
                circuit.rzz(-math.pi / 2, *edge)
        for name, observable in KICKED.items():
            result, seconds = timed(qc.expectation, circuit, observable, tolerance=1e-5, backend=arguments.backend)
            miss = result.value - float(row[name])
            print(f"θ = {angle:.3f} {name:14} {result.value:11.8f}, off by {miss:8.1e}, {seconds:6.2f} s", flush=True)


def ansatz(arguments):
    """The gradient of efficient_su2 for a Heisenberg chain, beside its expectation."""
    qubits = arguments.qubits or 24
    circuit = efficient_su2(qubits, reps=5)
    chain = SparsePauliOp.from_sparse_list([(p * 2, [n, n + 1], 1) for n in range(qubits - 1) for p in "XYZ"], qubits)
    job = (circuit, chain, np.random.default_rng(0).uniform(-math.pi, math.pi, circuit.num_parameters))
    for route in ("auto", "state"):
        for above in (None, qubits - 4):
            options = {"route": route, "backend": arguments.backend, "compress_above": above}
            once = None
            for function in (qc.expectation, qc.gradient):
                result, seconds = warm(arguments.repeats, function, *job, **options)
                once, report = once or seconds, result.report
                row = f"{function.__name__:11} by {report.route:7} {seconds:7.3f} s, {seconds / once:.1f} expectations"
                print(f"route={route:5} {row}, ratio {report.ratio:.1f}, {format_bytes(report.peak_bytes)}", flush=True)


def state(arguments):
    """``simulate`` of a circuit file, dense and compressed, and an expectation of its whole state."""
    circuit, backend = qc.readers.read_circuit(arguments.path), arguments.backend
    for above in (None, circuit.qubits - 4):
        made, seconds = warm(arguments.repeats, qc.simulate, circuit, backend=backend, compress_above=above)
        print(f"simulate: {seconds:.3f} s, {format_bytes(made.nbytes)}, error {made.error_estimate:.1e}", flush=True)
        del made
        mean = {f"Z{qubit}": 1 for qubit in range(circuit.qubits)}
        options = {"route": "state", "backend": backend, "compress_above": above}
        result, seconds = warm(arguments.repeats, qc.expectation, circuit, mean, **options)
        print(f"expectation: {seconds:.3f} s, {result.value:.6f} ± {result.report.error_estimate:.1e}", flush=True)


def brickwork(arguments):
    """The passes that an H200 would take for 24 layers of random gates on pairs, and of CZ between gates on one."""
    qubits, random = arguments.qubits or 32, np.random.default_rng(0)
    pairs = [(n, n + 1) for layer in range(24) for n in range(layer % 2, qubits - 1, 2)]
    kinds = {
        "random": lambda pair: [Gate(random_unitary(4, random).data, pair)],
        "cz": lambda pair: [
            *(Gate(random_unitary(2, random).data, [n]) for n in pair),
            Gate(np.diag([1, 1, 1, -1]), pair),
        ],
    }
    for name, gates in kinds.items():
        circuit = Circuit(qubits, [gate for pair in pairs for gate in gates(pair)])
        (contraction,) = qc.circuits.sample_plan(circuit, backend="cupy", machine="h200").contractions
        steps = contraction.schedule.steps
        widest = max(len(step.local) + len(step.outer) for step in steps)
        whole = sum(step.result.bits == qubits for step in steps)
        print(f"{len(pairs)} {name} gates: {len(steps)} passes, {whole} of the whole state; at most {widest} bits")


def main():
    cases = {case.__name__: case for case in (kicked_ising, ansatz, state, brickwork)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("path", nargs="?", type=Path)
    parser.add_argument("--backend", default="numpy_compressed")
    parser.add_argument("--qubits", type=int)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    print(common.describe(arguments.backend.startswith("cupy")))
    cases[arguments.case](arguments)


if __name__ == "__main__":
    main()
