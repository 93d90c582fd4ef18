"""Our Estimator beside Aer's, in turns and whole calls; and with --growth, how our primitives grow with their input."""

import argparse
import statistics
import time
import tracemalloc

import numpy as np
from qiskit.circuit.library import efficient_su2, qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp

import qtensor_compress as qc
from benchmarks import common, doors
from qtensor_compress.qiskit import Estimator, Sampler
from qtensor_compress.units import format_bytes


def chain(qubits):
    return SparsePauliOp.from_sparse_list([(p * 2, [n, n + 1], 1) for n in range(qubits - 1) for p in "XYZ"], qubits)


def su2(qubits, *sets):
    circuit = efficient_su2(qubits)
    return circuit, np.random.default_rng(0).uniform(-np.pi, np.pi, (*sets, circuit.num_parameters))


def random_paulis(qubits, count):
    """Distinct, and each on four qubits, as most terms of a molecule's are."""
    rng, found = np.random.default_rng(0), {}
    while len(found) < count:
        found["".join(rng.choice([*"XYZ"], 4)), tuple(np.sort(rng.permutation(qubits)[:4]))] = rng.normal()
    return SparsePauliOp.from_sparse_list([(*key, value) for key, value in found.items()], qubits)


def pubs(graph):
    cut = SparsePauliOp.from_sparse_list([("ZZ", edge, -0.5) for edge in graph.edges], len(graph))
    (gamma, beta), (circuit, sets) = qc.qaoa.fixed_angles(8), su2(8, 1000)
    return {
        f"QAOA, {len(graph)} qubits, p = 8": (qaoa_ansatz(cut, reps=8), cut, [*beta, *gamma]),
        "efficient_su2(8), 1,000 sets, Heisenberg": (circuit, chain(8), sets),
        "the same, one Z": (circuit, "IIIIIIIZ", sets),
        "the same, one set": (circuit, chain(8), sets[0]),
    }


def beside_aer(graph, runs, backend):
    from qiskit_aer.primitives import EstimatorV2

    print(f"{'':42} {'first s':>8} {'ours s':>8} {'Aer s':>8} {'ratio':>6} {'apart':>8}")
    for name, pub in pubs(graph).items():
        seconds, values = ([], []), [None, None]
        for _ in range(1 + runs):
            for side, estimator in enumerate((Estimator(backend=backend), EstimatorV2())):
                started = time.perf_counter()
                values[side] = estimator.run([pub]).result()[0].data.evs
                seconds[side].append(time.perf_counter() - started)
        ours, aer = (statistics.median(own[1:]) for own in seconds)
        apart = np.abs(values[0] - values[1]).max()
        print(f"{name:42} {seconds[0][0]:8.3f} {ours:8.4f} {aer:8.4f} {aer / ours:6.1f} {apart:8.1e}")


def growth(backend):
    """The second run of each gives the memory, since watching it is slow."""
    estimator, sampler = Estimator(backend=backend), Sampler(backend=backend)
    for qubits in (8, 16):
        circuit, values = su2(qubits)
        measured = circuit.measure_all(inplace=False)
        estimator.run([(circuit, chain(qubits), values)]).result(), sampler.run([(measured, values)]).result()
        for tenfold in (1, 10):
            terms = random_paulis(max(qubits, 10), 1000 * tenfold)
            wide, angles = su2(terms.num_qubits)
            cases = {
                f"{terms.size:,} terms": (estimator, (wide, terms, angles)),
                f"{terms.size:,} observables": (estimator, (wide, terms.paulis, angles)),
                f"{1000 * tenfold:,} sets": (estimator, (circuit, chain(qubits), su2(qubits, 1000 * tenfold)[1])),
                f"{10**6 * tenfold:,} shots": (sampler, (measured, values, 10**6 * tenfold)),
            }
            for name, (primitive, pub) in cases.items():
                started = time.perf_counter()
                primitive.run([pub]).result()
                seconds = time.perf_counter() - started
                tracemalloc.start()
                primitive.run([pub]).result()
                peak = format_bytes(tracemalloc.get_traced_memory()[1])
                tracemalloc.stop()
                print(f"{pub[0].num_qubits:3} qubits, {name:20} {seconds:8.2f} s {peak:>10}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", nargs="?", default="24", help="a graph's file, or the size of a 3-regular one")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each, after one that also plans")
    parser.add_argument("--backend", default="numpy_compressed")
    parser.add_argument("--growth", action="store_true")
    arguments = parser.parse_args()
    print(common.describe(arguments.backend.startswith("cupy")))
    if arguments.growth:
        growth(arguments.backend)
    else:
        beside_aer(doors.load(arguments.graph), arguments.runs, arguments.backend)


if __name__ == "__main__":
    main()
