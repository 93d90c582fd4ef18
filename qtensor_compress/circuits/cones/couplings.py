"""Phases on one or two qubits, as arrays, and products over the neighbours of its terms."""

from collections.abc import Mapping

import numpy as np


class Couplings:
    """A field is a coupling to the ``ghost``, a last qubit. Its one neighbour is itself, by a last term of 0."""

    def __init__(self, terms: Mapping[tuple[int, ...], float]) -> None:
        self.ghost, count = 1 + max(map(max, terms)), len(terms)
        self.coefficients = np.fromiter(terms.values(), float, count)
        #: Each term's two qubits, ascending.
        self.ends = np.fromiter(((*qubits, self.ghost)[:2] for qubits in terms), (np.int64, 2), count)
        own, others = self.ends.ravel(), self.ends[:, ::-1].ravel()
        order = np.lexsort((others, own))[: np.count_nonzero(own != self.ghost)]
        # Qubit q's neighbours ascend from _others[_starts[q]], and _terms has the term of each.
        self._others, self._terms = np.append(others[order], self.ghost), np.append(order // 2, count)
        self._starts = np.searchsorted(np.append(own[order], self.ghost), np.arange(self.ghost + 2))
        self.degrees = np.diff(self._starts)

    def _neighbours(self, terms: range, end: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of one end of each term, in a row: where each term's begin, keys that ascend, and the terms that lead there.

        The one of weight 0 stands in for the term itself.
        """
        qubits = self.ends[terms.start : terms.stop, end]
        counts = self.degrees[qubits]
        firsts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(terms.start, terms.stop), counts)
        places = np.repeat(self._starts[qubits] - firsts, counts) + np.arange(len(owners))
        ways = self._terms[places]
        ways[ways == owners] = len(self.ends)
        return firsts, owners * (self.ghost + 1) + self._others[places], ways

    def products(self, terms: range, cos: np.ndarray, sin: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each term (i, j): Π cos a_ik, Π cos a_jk, Π cos(a_ik + a_jk), and Π cos(a_ik - a_jk).

        k is each other qubit. ``cos`` and ``sin`` are those of each term's angle a, the last one's included.
        """
        (firsts_i, keys_i, of_i), (firsts_j, keys_j, of_j) = self._neighbours(terms, 0), self._neighbours(terms, 1)
        found = np.minimum(np.searchsorted(keys_j, keys_i), len(keys_j) - 1)
        shared_i = np.flatnonzero(keys_j[found] == keys_i)
        shared_j, cos_i, cos_j = found[shared_i], cos[of_i], cos[of_j]
        alone = np.multiply.reduceat(cos_i, firsts_i), np.multiply.reduceat(cos_j, firsts_j)
        even, odd = cos_i[shared_i] * cos_j[shared_j], sin[of_i[shared_i]] * sin[of_j[shared_j]]
        cos_j[shared_j] = 1
        only_j, together = np.multiply.reduceat(cos_j, firsts_j), []
        for factors in (even - odd, even + odd):
            cos_i[shared_i] = factors
            together.append(np.multiply.reduceat(cos_i, firsts_i) * only_j)
        return (*alone, *together)
