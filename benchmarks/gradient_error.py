"""A compressed gradient's error beside its estimate and its tolerance, on problems of many kinds."""

import argparse
import itertools

import networkx as nx
import numpy as np

from qtensor_compress import qaoa
from qtensor_compress.qaoa.optimizer import first_angles
from qtensor_compress.qaoa.problem import typical_weight

QUBITS = 20


def problems():
    rng = np.random.default_rng(0)
    graphs = {
        "3-regular": nx.random_regular_graph(3, QUBITS, seed=1),
        "8-regular": nx.random_regular_graph(8, QUBITS, seed=1),
        "ring": nx.cycle_graph(QUBITS),
        "grid": nx.grid_2d_graph(4, QUBITS // 4),
        "star": nx.star_graph(QUBITS - 1),
        "bipartite": nx.complete_bipartite_graph(QUBITS // 2, QUBITS // 2),
        "clique": nx.complete_graph(QUBITS),
    }
    made = {name: qaoa.Problem.maxcut(graph) for name, graph in graphs.items()}
    made["spin glass"] = qaoa.Problem.from_terms((rng.normal(), edge) for edge in graphs["clique"].edges)
    terms = [*graphs["3-regular"].edges, *((qubit,) for qubit in range(QUBITS))]
    made["4 qubits a term"] = qaoa.Problem.from_terms((1, rng.choice(QUBITS, 4, replace=False)) for _ in range(40))
    return made | {"fields": qaoa.Problem.from_terms((rng.normal(), term) for term in terms)}


def vector(result, problem):
    return np.array([result.value, *result.d_gamma / typical_weight(problem), *result.d_beta])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    backend, rng, rows = parser.parse_args().backend, np.random.default_rng(1), []
    for name, problem in problems().items():
        for depth, spread in itertools.product((2, 4, 8), (0, 0.5)):
            start = first_angles(problem, depth, True)
            job = (problem, *(angles * (1 + spread * rng.normal(size=depth)) for angles in start))
            exact = vector(qaoa.gradient(*job, route="state", backend=backend), problem)
            for tolerance in (1e-2, 1e-3, 1e-4):
                lossy = {"backend": f"{backend}_compressed", "compress_above": QUBITS - 5, "tolerance": tolerance}
                result = qaoa.gradient(*job, route="state", seed=len(rows), **lossy)
                report, error = result.report, np.linalg.norm(vector(result, problem) - exact)
                assert report.compressed_tensors
                rows.append((error / report.error_estimate, error / (tolerance * problem.scale), bool(report.notes)))
        print(f"{name:15} at worst {np.max(rows[-18:], axis=0)[0]:.2f} estimates", flush=True)
    estimates, tolerances, repeated = np.transpose(rows)
    print(
        f"{len(rows)} runs: off by {estimates.min():.2f} to {estimates.max():.2f} estimates, median "
        f"{np.median(estimates):.2f}; at worst {tolerances.max():.2f} of the tolerance; {repeated.sum():.0f} repeated"
    )


if __name__ == "__main__":
    main()
