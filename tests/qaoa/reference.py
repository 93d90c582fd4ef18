"""A plain complex128 state vector, which shares nothing with the engine. Qubit 0 is the highest bit of an index."""

import networkx as nx
import numpy as np

from qtensor_compress.qaoa import Problem
from tests.support.reference import remembered


@remembered
def costs(problem):
    index = np.arange(1 << problem.qubits)
    total = np.full(len(index), problem.constant)
    for coefficient, qubits in problem.terms:
        mask = sum(1 << problem.qubits - 1 - qubit for qubit in qubits)
        total += np.where(np.bitwise_count(index & mask) & 1, -coefficient, coefficient)
    return total


def probabilities(problem, gamma, beta, cost=None):
    cost = costs(problem) if cost is None else cost
    state = np.full(len(cost), len(cost) ** -0.5, complex)
    for cost_angle, mixer_angle in zip(gamma, beta, strict=True):
        state *= np.exp(-1j * cost_angle * cost)
        for start in range(0, problem.qubits, 4):
            matrix = np.ones((1, 1))
            for _ in range(min(4, problem.qubits - start)):
                matrix = np.kron(matrix, np.cos(mixer_angle) * np.eye(2) - 1j * np.sin(mixer_angle) * np.eye(2)[::-1])
            # The highest qubits are mixed and become the lowest, so that a whole layer restores the order.
            state = (state.reshape(len(matrix), -1).T @ matrix).ravel()
    return abs(state) ** 2


@remembered
def energy(problem, gamma, beta):
    return probabilities(problem, gamma, beta) @ costs(problem)


@remembered
def finite_differences(problem, gamma, beta, step=1e-5):
    """The energy, then its derivatives by gamma, then those by beta."""
    angles, cost = np.array([*gamma, *beta], float), costs(problem)

    def at(point):
        return probabilities(problem, *np.split(point, 2), cost) @ cost

    slopes = [(at(angles + move) - at(angles - move)) / (2 * step) for move in step * np.eye(len(angles))]
    return np.array([at(angles), *slopes])


def regular(qubits, degree=3, weighted=False):
    graph, rng = nx.random_regular_graph(degree, qubits, seed=1), np.random.default_rng(1)
    edges = ((u, v, rng.uniform(0.5, 1.5) if weighted else 1) for u, v in graph.edges)
    return Problem.from_edges(edges, range(qubits))


def with_fields(qubits):
    """A ring with chords, which has no symmetry."""
    rng = np.random.default_rng(2)
    couplings = [(rng.normal(), (n, (n + gap) % qubits)) for gap in (1, 3) for n in range(qubits)]
    return Problem.from_terms([*couplings, *((rng.normal(), (n,)) for n in range(qubits))], 1.5)
