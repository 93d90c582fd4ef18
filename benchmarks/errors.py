"""What the benchmarks of error estimates share: problems of many kinds, and the tally of their runs."""

import collections

import networkx as nx
import numpy as np

from qtensor_compress import qaoa

QUBITS = 20
TOLERANCES = (1e-2, 1e-3, 1e-4)


def problems(qubits=QUBITS):
    rng = np.random.default_rng(0)
    graphs = {
        "3-regular": nx.random_regular_graph(3, qubits, seed=1),
        "8-regular": nx.random_regular_graph(8, qubits, seed=1),
        "ring": nx.cycle_graph(qubits),
        "grid": nx.grid_2d_graph(4, qubits // 4),
        "star": nx.star_graph(qubits - 1),
        "bipartite": nx.complete_bipartite_graph(qubits // 2, qubits // 2),
        "clique": nx.complete_graph(qubits),
    }
    made = {name: qaoa.Problem.maxcut(graph) for name, graph in graphs.items()}
    made["spin glass"] = qaoa.Problem.from_terms((rng.normal(), edge) for edge in graphs["clique"].edges)
    terms = [*graphs["3-regular"].edges, *((qubit,) for qubit in range(qubits))]
    made["4 qubits a term"] = qaoa.Problem.from_terms((1, rng.choice(qubits, 4, replace=False)) for _ in range(40))
    return made | {"fields": qaoa.Problem.from_terms((rng.normal(), term) for term in terms)}


def lossy(backend, tolerance):
    return {"backend": f"{backend}_compressed", "compress_above": QUBITS - 5, "tolerance": tolerance, "route": "state"}


class Scores:
    def __init__(self):
        self.count, self._rows = 0, collections.defaultdict(list)

    def add(self, name, error, allowed, report):
        """A shallow state may never be stored, and then has no error to estimate."""
        if not report.compressed_tensors:
            return
        self.count += 1
        self._rows[name].append((error / report.error_estimate, error / allowed, bool(report.notes)))

    def show(self):
        for name, rows in self._rows.items():
            print(f"{name:23} at worst {max(rows)[0]:.2f} estimates, median {np.median(rows, axis=0)[0]:.2f}")
        estimates, tolerances, repeated = np.concatenate(list(self._rows.values())).T
        print(
            f"{self.count} runs: off by {estimates.min():.2f} to {estimates.max():.2f} estimates, median "
            f"{np.median(estimates):.2f}, {np.sum(estimates > 3)} beyond 3; at worst {tolerances.max():.2f} of the "
            f"tolerance; {repeated.sum():.0f} repeated"
        )
