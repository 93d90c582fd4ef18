"""The same expectation here, in QOKit and in qsim, as far as those can be imported.

``first`` is a whole first call, after the imports: planning or tabulating the cost, compiling, and the run. ``warm`` is
the best of the calls after it. Our kernels come from the cache on disk if they are there, and each row says what
compiling took. Our second row shares the first one's analysis of the circuit.
"""

import argparse
import importlib
import itertools
import sys
import time
from functools import partial

import numpy as np

import qtensor_compress as qc
from benchmarks import common
from qtensor_compress.circuits import Circuit, Gate
from qtensor_compress.devices.cpu import usable_cores
from qtensor_compress.qaoa import Problem
from qtensor_compress.units import format_bytes

#: Of the scale, for the peers' own float32.
ROUNDING = 1e-5


class Qaoa:
    def __init__(self, problem, gamma, beta):
        self.problem, self.angles = problem, (np.asarray(gamma), np.asarray(beta))
        self.qubits, self.terms, self.constant = problem.qubits, problem.terms, problem.constant

    def ours(self, **options):
        return lambda: qc.qaoa.energy(self.problem, *self.angles, **options)

    def circuit(self):
        gates = [Gate(np.array([[1, 1], [1, -1]]) / 2**0.5, [n]) for n in range(self.qubits)]
        for gamma, beta in zip(*self.angles, strict=True):
            for coefficient, qubits in self.terms:
                signs = np.where(np.bitwise_count(np.arange(1 << len(qubits))) % 2, -1, 1)
                gates.append(Gate(np.diag(np.exp(-1j * gamma * coefficient * signs)), qubits))
            mixer = np.cos(beta) * np.eye(2) - 1j * np.sin(beta) * np.eye(2)[::-1]
            gates += [Gate(mixer, [n]) for n in range(self.qubits)]
        return Circuit(self.qubits, gates)


class File:
    """Its observable is a sum of Z on every qubit, each with another weight."""

    def __init__(self, path):
        self._circuit = qc.readers.read_circuit(path)
        self.qubits, self.constant = self._circuit.qubits, 0.0
        self.terms = [(1 + n / self.qubits, (n,)) for n in range(self.qubits)]

    def ours(self, **options):
        return lambda: qc.expectation(self._circuit, {f"Z{n}": weight for weight, (n,) in self.terms}, **options)

    def circuit(self):
        return self._circuit


def work_of(name, subject, depth):
    if name == "file":
        return File(subject)
    if name == "maxcut":
        problem = common.cubic(int(subject)) if subject.isdigit() else qc.readers.read_problem(subject).problem
        return Qaoa(problem, *qc.qaoa.fixed_angles(depth))
    qubits, ramp = int(subject), (np.arange(depth) + 0.5) / depth
    if name == "labs":
        return Qaoa(Problem.labs(qubits), (0.2 + 0.5 * ramp) / qubits, 0.08 * ramp - 0.21)
    random, pairs = np.random.default_rng(0), itertools.combinations(range(qubits), 2)
    problem = Problem.from_terms((random.choice([-1.0, 1.0]), pair) for pair in pairs)
    return Qaoa(problem, (0.2 + 0.5 * ramp) / qubits**0.5, 0.45 * ramp - 0.55)


def qokit(fur, work, gpu, threads):
    """In complex128. On the CPU it is the C simulator, whose threads OMP_NUM_THREADS sets."""
    if not isinstance(work, Qaoa):
        raise ImportError("it runs only QAOA")
    name = "gpu" if gpu else "c"
    if name not in fur.get_available_simulator_names():
        raise ImportError(f"its simulator {name!r} is not available")
    simulator, (gamma, beta) = fur.choose_simulator(name)(work.qubits, terms=work.terms), work.angles
    # Its phases are exp(-iγC/2).
    return lambda: simulator.get_expectation(simulator.simulate_qaoa(2 * gamma, beta), preserve_state=False)


def qsim(qsimcirq, work, gpu, threads):
    """In complex64, with gates fused to four qubits. It gets the circuit as matrices."""
    import cirq

    if gpu and qsimcirq.qsim_gpu is None:
        raise ImportError("it was built without CUDA")
    line = cirq.LineQubit.range(work.qubits)
    circuit = cirq.Circuit(
        cirq.MatrixGate(gate.matrix, unitary_check=False)
        .on(*(line[n] for n in gate.qubits))
        .controlled_by(*(line[n] for n, _ in gate.controls), control_values=[bit for _, bit in gate.controls])
        for gate in work.circuit().gates
    )
    observable = cirq.PauliSum.from_pauli_strings(
        [cirq.PauliString({line[n]: cirq.Z for n in qubits}, coefficient=weight) for weight, qubits in work.terms]
    )
    options = qsimcirq.QSimOptions(max_fused_gate_size=4, cpu_threads=threads, use_gpu=gpu)
    simulator = qsimcirq.QSimSimulator(options, circuit_memoization_size=1)
    return lambda: simulator.simulate_expectation_values(circuit, observable, qubit_order=line)[0].real


PEERS = {"qokit": ("qokit.fur", qokit), "qsim": ("qsimcirq", qsim)}


def timed(prepare, repeats):
    """The first result, the time to it, and the best time of a later call. Each call waits for its value."""
    start, times = time.perf_counter(), []
    call = prepare()
    result = call()
    first = time.perf_counter() - start
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return result, first, min(times, default=float("nan"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=("maxcut", "complete", "labs", "file"))
    parser.add_argument("subject", help="the number of qubits; or the path of a graph, or of a circuit")
    parser.add_argument("--p", type=int, default=8)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[*PEERS])
    arguments = parser.parse_args()
    work, gpu, threads = work_of(arguments.work, arguments.subject, arguments.p), arguments.gpu, arguments.threads
    scale, library = sum(abs(weight) for weight, _ in work.terms), "cupy" if gpu else "numpy"
    print(common.describe(gpu), f"\n{work.qubits} qubits, {len(work.terms)} terms; {threads} threads")
    print(f"{'':16}{'value':>14}{'off by':>10}{'first':>10}{'warm':>10}")
    exact, misses, repeats = None, [], arguments.repeats

    def row(name, value, first, seconds, allowed, note=""):
        misses.extend([name] * (not abs(value - exact) <= allowed * scale))
        print(f"{name:16}{value:14.6f}{abs(value - exact):10.1e}{first:8.3f} s{seconds:8.3f} s  {note}", flush=True)

    ways = {"ours": {"backend": library}}
    ways["ours, compressed"] = {"backend": f"{library}_compressed", "compress_above": max(0, work.qubits - 6)}
    for name, options in ways.items():
        options |= {"route": "state", "threads": threads}
        result, *times = timed(partial(work.ours, **options), repeats)
        exact, report = result.value if exact is None else exact, result.report
        note = f"peak {format_bytes(report.peak_bytes)}; planning {report.plan_seconds:.2f} s"
        row(name, result.value, *times, 1e-3, f"{note}, compiling {report.compile_seconds:.2f} s")
    for name in arguments.peers:
        if gpu:
            common.array_module(gpu).get_default_memory_pool().free_all_blocks()
        try:
            module, prepare = PEERS[name]
            value, *times = timed(partial(prepare, importlib.import_module(module), work, gpu, threads), repeats)
        except ImportError as error:
            print(f"{name:16}left out: {error}")
        else:
            row(name, value + work.constant, *times, ROUNDING)
    if misses:
        sys.exit(f"These values disagree with ours: {', '.join(misses)}.")


if __name__ == "__main__":
    main()
