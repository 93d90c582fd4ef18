"""The inputs of the stored jobs.

A checkpoint names its problem by the bits of every number. So these come from whole numbers and one division each,
which every machine rounds alike, and never from a random generator, a sine or a factorisation.
"""

import itertools

import numpy as np

from qtensor_compress.circuits import Circuit, Gate
from qtensor_compress.qaoa import Problem

GAMMA, BETA = (0.4, 0.7, -0.3), (0.5, -0.3, 0.2)


def scattered(number):
    """A whole number from -50 to 50, with no pattern that matters here."""
    return pow(number + 2, 5, 10007) % 101 - 50


def tensor(number, shape):
    parts = [scattered(131 * number + n) / 64 for n in range(2 * np.prod(shape))]
    return np.array(parts).view(complex).reshape(shape)


def torus(side, opened=0):
    """A tensor on each site of a square lattice whose edges wrap around. The first ``opened`` have an open label."""
    inputs, sizes = [], {("down", 0, 0): 3}
    for row, column in itertools.product(range(side), repeat=2):
        down = [("down", r % side, column) for r in (row - 1, row)]
        right = [("right", row, c % side) for c in (column - 1, column)]
        inputs.append([*down, *right, *[len(inputs)] * (len(inputs) < opened)])
    arrays = [tensor(number, [sizes.get(label, 2) for label in term]) for number, term in enumerate(inputs)]
    return arrays, inputs, list(range(opened))[::-1]


def unitary(number, size):
    """The reflection 1 - 2|v><v| / <v|v>, which is dense."""
    vector = [(scattered(37 * number + 2 * n), scattered(37 * number + 2 * n + 1)) for n in range(size)]
    norm = sum(a * a + b * b for a, b in vector)
    parts = [
        (norm * (row == column) - 2 * (a * c + b * d), 2 * (a * d - b * c))
        for (row, (a, b)), (column, (c, d)) in itertools.product(enumerate(vector), repeat=2)
    ]
    return (np.array(parts) / norm).view(complex).reshape(size, size)


def controlled(matrix):
    whole = np.eye(2 * len(matrix), dtype=complex)
    whole[len(matrix) :, len(matrix) :] = matrix
    return whole


def circuit(qubits, layers):
    """Dense gates on pairs, with a controlled gate, a Toffoli, a swap and a diagonal gate in each layer."""
    flip, swap, diagonal = np.eye(2)[::-1], np.eye(4)[[0, 2, 1, 3]], np.diag([1, 1j, 0.6 + 0.8j, -1])
    gates = [Gate(unitary(qubit, 2), [qubit]) for qubit in range(qubits)]
    for layer in range(layers):
        order = sorted(range(qubits), key=lambda qubit: scattered(qubits * layer + qubit))
        gates += [Gate(unitary(len(gates) + n, 4), order[n : n + 2]) for n in range(0, qubits - 1, 2)]
        gates += [Gate(controlled(unitary(layer, 2)), order[1:3]), Gate(controlled(controlled(flip)), order[3:6])]
        gates += [Gate(swap, order[5:7]), Gate(diagonal, order[7:9])]
    return Circuit(qubits, gates)


def ring(qubits, *gaps):
    return [(n, (n + gap) % qubits) for gap in gaps for n in range(qubits)]


def clique(qubits):
    return list(itertools.combinations(range(qubits), 2))


def maxcut(edges, weighted=False):
    weights = [1 + weighted * scattered(n) / 128 for n in range(len(edges))]
    vertices = range(1 + max(map(max, edges)))
    return Problem.from_edges([(*edge, weight) for edge, weight in zip(edges, weights, strict=True)], vertices)


def terms(groups, qubits):
    """A weighted product of Z on each group, and a constant."""
    return Problem.from_terms(
        [((scattered(n) + 0.5) / 64, group) for n, group in enumerate(groups)], 1.5, range(qubits)
    )
