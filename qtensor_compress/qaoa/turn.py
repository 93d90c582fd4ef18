"""Multiplies a state by 1 ± iκC, as a chain of small tensors.

A network can only multiply, and C is a sum. So the chain carries one more bit, which says whether a term has been
chosen yet: each link keeps that bit or, at the price of its terms, sets it. In a symmetric network the bit is stored
XOR one qubit, so that flipping all labels leaves it alone.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ..planning.network import Labels

_LINK_QUBITS = 8
_SHRINK = 3**-0.5  # leaves a typical state's norm near one, as the encoder expects

Term = tuple[float, Labels]


def _links(terms: Sequence[Term], reference: Labels) -> list[tuple[set[int], list[Term]]]:
    links: list[tuple[set[int], list[Term]]] = []
    for term in sorted(terms, key=lambda term: sorted(term[1])):
        fitting = [link for link in links if len(link[0].union(term[1])) <= _LINK_QUBITS]
        if not fitting:
            links.append((set(reference), []))
        labels, members = min(fitting or links[-1:], key=lambda link: len(set(term[1]) - link[0]))
        labels.update(term[1])
        members.append(term)
    return links


class Turn:
    def __init__(self, terms: Sequence[Term], spare: "itertools.count[int]", symmetric: bool) -> None:
        sizes = np.abs([coefficient for coefficient, _ in terms])
        # Noise matters least where κ is the inverse of the energy, which lies between these two.
        self.kappa = 1 / (max(math.sqrt(sizes @ sizes), sizes.sum() / 2) or 1)
        #: From the difference of two unnormalised expectations to a derivative; and about the same for normalised ones.
        self.leverage, self.gain = 1 / (2 * self.kappa * _SHRINK**2), 2 / self.kappa
        reference = terms[0][1][:1] if symmetric else ()
        flag = next(spare)
        self.inputs: list[Labels] = [(flag, *reference)]
        # Each array is its first part, plus ±iκ times its second.
        self._parts = [(_SHRINK * (np.eye(2) if symmetric else np.array([1.0, 0.0])), np.zeros(1))]
        for labels, members in _links([term for term in terms if len(term[1]) <= _LINK_QUBITS], reference):
            flag, old = next(spare), flag
            self._link(flag, old, (*reference, *sorted(labels - set(reference))), members, symmetric)
        for coefficient, qubits in (term for term in terms if len(term[1]) > _LINK_QUBITS):
            flag, old = next(spare), flag
            self._wide_link(flag, old, next(spare), coefficient, qubits)

    def _link(self, new: int, old: int, labels: Labels, members: list[Term], symmetric: bool) -> None:
        after, before, *bits = np.indices((2,) * (2 + len(labels)))
        if symmetric:
            after, before = after ^ bits[0], before ^ bits[0]
        cost = sum(c * (-1.0) ** sum(bits[labels.index(label)] for label in qubits) for c, qubits in members)
        self.inputs.append((new, old, *labels))
        self._parts.append((after == before, (after > before) * cost))

    def _wide_link(self, new: int, old: int, chosen: int, coefficient: float, qubits: Labels) -> None:
        """A term too wide for one table, which a symmetric network never has, puts a Z on each qubit if ``chosen``."""
        after, taken, before = np.indices((2, 2, 2))
        self.inputs += [(new, chosen, old), *((chosen, label) for label in qubits)]
        self._parts.append(((after == before) & (taken == 0), (after > before) * taken * coefficient))
        self._parts += [(np.array([[1.0, 1.0], [1.0, -1.0]]), np.zeros(1))] * len(qubits)

    def cost_deviation(self, growth: float, mean: float) -> float:
        """Of C, in a state whose squared norm the turn multiplied by ``growth``. That is 1 + κ²<C²>, shrunk."""
        return math.sqrt(max(0.0, growth / _SHRINK**2 - 1 - (self.kappa * mean) ** 2)) / self.kappa

    def arrays(self, sign: int) -> list[np.ndarray]:
        return [plain + sign * 1j * self.kappa * cost for plain, cost in self._parts]
