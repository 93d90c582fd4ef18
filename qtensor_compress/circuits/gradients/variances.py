"""Guesses at the variances of sums of Z strings, and of X, which set how far rounding noise scatters their means."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ...network.network import Labels

Term = tuple[float, Labels]


def coherence(terms: Sequence[Term]) -> float:
    """How many times its value in a uniform state the variance of C may well be.

    It is large where many couplings can pull one way, as on a clique or a star, and near 1 on a sparse graph. A term of
    more than two qubits counts as shared among its pairs.
    """
    place = {label: n for n, label in enumerate({label for _, labels in terms for label in labels})}
    couplings, unit = np.zeros((len(place),) * 2), max(abs(coefficient) for coefficient, _ in terms) or 1
    for coefficient, labels in terms:
        for first, second in itertools.combinations(labels, 2):
            couplings[place[first], place[second]] += coefficient / unit / math.comb(len(labels), 2)
    strongest = np.linalg.norm(couplings + couplings.T, 2)
    # This is the degree of a regular graph with equal weights, and about 4 with random signs.
    degree = len(place) * strongest**2 / (2 * sum((coefficient / unit) ** 2 for coefficient, _ in terms) or 1)
    return max(1.0, float(degree) ** 2 / (float(degree) + 6))


def companions(terms: Sequence[Term]) -> float:
    """How many X may well move with any one. A phase flips all its qubits together, and coherent phases do too."""
    orders, sizes = np.array([(len(labels), abs(coefficient)) for coefficient, labels in terms]).T
    others = np.average(orders - 1, weights=orders * (sizes / sizes.max()) ** 2) if sizes.any() else 0
    return max(coherence(terms), float(others))
