"""One QAOA energy through Qiskit's objects and through QAOASimulator, each beside qaoa.energy."""

import argparse
import statistics
import time
import warnings

import networkx as nx

import qtensor_compress as qc
from benchmarks import common
from qtensor_compress.units import format_bytes


def direct(graph, gamma, beta, options):
    def run():
        result = qc.qaoa.energy(graph, gamma, beta, **options)
        return result.value, result.report

    return {"qaoa.energy": run}


def through_qiskit(graph, gamma, beta, options):
    from qiskit.circuit.library import QAOAAnsatz, qaoa_ansatz
    from qiskit.quantum_info import SparsePauliOp

    terms = [("ZZ", edge, -0.5) for edge in graph.edges] + [("", [], len(graph.edges) / 2)]
    cut = SparsePauliOp.from_sparse_list(terms, len(graph))
    # An observable's tolerance is relative to Σ|c|, which for a cut is half of the Σ|w| that an energy's is.
    options = options | {"tolerance": 2 * qc.Options().tolerance}

    def runner(circuit):
        def run():
            result = qc.expectation(circuit, cut, [*beta, *gamma], **options)
            return result.value, result.report

        return run

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return {ansatz.__name__: runner(ansatz(cut, reps=len(gamma))) for ansatz in (QAOAAnsatz, qaoa_ansatz)}


def through_qtensor(graph, gamma, beta, options):
    import qtensor

    simulator = qc.QAOASimulator(qtensor.DefaultQAOAComposer, **options)
    gamma, beta = qc.qaoa.to_qtensor(gamma, beta)

    def compose():
        qtensor.DefaultQAOAComposer(graph, gamma=gamma, beta=beta).ansatz_state()

    print(f"The composer's own time: {common.median_seconds(compose, gpu=False):.4f} s")
    return {"QAOASimulator": lambda: (simulator.energy_expectation(graph, gamma, beta)[0], simulator.report)}


DOORS = {"qiskit": through_qiskit, "qtensor": through_qtensor}


def load(name):
    if name.isdigit():
        problem = common.cubic(int(name))
    elif set((problem := qc.readers.read_problem(name).problem).term_constants) != {0.5}:
        raise SystemExit("The graph must have no weights, since QTensor's energy counts none.")
    graph = nx.empty_graph(problem.qubits)
    graph.add_edges_from(qubits for _, qubits in problem.terms)
    return graph


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", help="a graph's file, or the vertex count of a random 3-regular graph")
    parser.add_argument("--p", type=int, default=8)
    parser.add_argument("--doors", nargs="+", choices=DOORS, default=[*DOORS])
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each, after one that also plans")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--memory")
    arguments = parser.parse_args()
    graph, angles = load(arguments.graph), qc.qaoa.fixed_angles(arguments.p)
    options = {"backend": arguments.backend, "memory": arguments.memory}
    gpu = qc.qaoa.energy(common.cubic(18), *angles, route="state", backend=arguments.backend).report.device == "gpu"
    print(f"{common.describe(gpu)}; {len(graph)} qubits, p = {arguments.p}")

    runs = direct(graph, *angles, options)
    for door in arguments.doors:
        runs |= DOORS[door](graph, *angles, options)
    seconds, peaks, results = {name: [] for name in runs}, dict.fromkeys(runs, 0), {}
    # In turns, so that a change in the machine's load meets all alike.
    for turn in range(1 + arguments.runs):
        for name, run in runs.items():
            with common.watched_memory(gpu) as memory:
                started = time.perf_counter()
                results[name] = run()
                seconds[name].append(time.perf_counter() - started)
            if turn:
                peaks[name] = max(peaks[name], memory.peak_bytes)

    print(f"{'':14} {'energy':>11} {'route':>6} {'first s':>8} {'median s':>9} {'ratio':>6} {'peak':>10} {'seen':>10}")
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name, (value, report) in results.items():
        print(
            f"{name:14} {value:11.6f} {report.route:>6} {seconds[name][0]:8.3f} {medians[name]:9.4f} "
            f"{medians[name] / medians['qaoa.energy']:6.2f} {format_bytes(report.peak_bytes):>10} "
            f"{format_bytes(peaks[name]):>10}"
        )


if __name__ == "__main__":
    main()
