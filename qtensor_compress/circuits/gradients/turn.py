"""Multiplies a state by 1 ± iκ(C - mean), as a chain of small tensors.

A network can only multiply, and C is a sum. So the chain carries one more bit, which says whether a term has been
chosen yet: each link keeps that bit or, at the price of its terms, sets it. Between links the state is turned to the
next basis. Where flipping all labels is a symmetry, the bit is stored XOR one qubit, so that it flips with that one.
"""

import collections
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...network.network import Labels
from ..bases import Step
from ..operations import Values
from ..state_network import Tracer
from .variances import Term, coherence

LINK_QUBITS = 8

Link = tuple[set[int], list[Term]]


class Turn:
    #: It brings the norm near one, as the encoder expects.
    shrink = 1.5**-0.5

    def __init__(self, bases: Sequence[tuple[list[Term], list[Step]]], tracer: Tracer, symmetric: bool) -> None:
        """Each basis has its terms, on places, then the steps to the next. ``tracer`` follows the state's labels."""
        #: The deviation of C in a uniform state.
        self.spread = float(np.hypot.reduce([0.0, *(c for terms, _ in bases for c, _ in terms)])) or 1.0
        self.coherence = max(coherence(terms) for terms, _ in bases)
        # Noise matters least where 1/κ is the deviation of C. Twice that costs little, and steadies the norm.
        self.kappa = 1 / (2 * self.spread * math.sqrt(self.coherence))
        #: From the difference of two unnormalised expectations to a derivative.
        self.leverage = 1 / (2 * self.kappa * self.shrink**2)
        _, first_places = bases[0][0][0]
        self.reference = reference = (tracer.labels[first_places[0]],) if symmetric else ()
        flag, self.inputs = next(tracer.spare), tracer.inputs
        #: The labels of the bit, but for those after wide terms.
        self.flags = [flag]
        self.inputs.append((flag, *reference))
        self._unset = np.eye(2) if symmetric else np.array([1.0, 0.0])
        # Each array after the first is its first part, plus ±iκ times its second.
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []
        for placed, steps in bases:
            terms = [(c, tuple(tracer.labels[place] for place in places)) for c, places in placed]
            for labels, members in self._links([term for term in terms if len(term[1]) <= LINK_QUBITS], reference):
                flag, old = next(tracer.spare), flag
                self._link(flag, old, (*reference, *sorted(labels - set(reference))), members, symmetric)
            for coefficient, qubits in (term for term in terms if len(term[1]) > LINK_QUBITS):
                flag, old = next(tracer.spare), flag
                self._wide_link(flag, old, next(tracer.spare), coefficient, qubits)
            for source, kept, changed in steps:
                tracer.add(source, kept, changed)
                self._parts.append((source.array(Values(np.zeros(0), ())), np.zeros(1)))

    def _links(self, terms: list[Term], reference: Labels) -> Iterator[Link]:
        """A link takes, again and again, the labels that complete the most terms."""
        left = [(term, frozenset(term[1])) for term in sorted(terms, key=lambda term: sorted(term[1]))]
        while left:
            labels, members = set(reference), list[Term]()
            while True:
                lacking = [own - labels for _, own in left]
                members += [term for (term, _), more in zip(left, lacking, strict=True) if not more]
                left = list(itertools.compress(left, lacking))
                gains = collections.Counter(more for more in lacking if 0 < len(more) <= LINK_QUBITS - len(labels))
                if not gains:
                    break
                labels |= max(gains, key=lambda more: gains[more] / len(more))
            yield labels, members

    def _link(self, new: int, old: int, labels: Labels, members: list[Term], symmetric: bool) -> None:
        after, before, *bits = np.indices((2,) * (2 + len(labels)))
        if symmetric:
            after, before = after ^ bits[0], before ^ bits[0]
        cost = sum(c * (-1.0) ** sum(bits[labels.index(label)] for label in qubits) for c, qubits in members)
        self.inputs.append((new, old, *labels))
        self.flags.append(new)
        self._parts.append((after == before, (after > before) * cost))

    def _wide_link(self, new: int, old: int, chosen: int, coefficient: float, qubits: Labels) -> None:
        """A term too wide for one table, whose qubits no symmetry flips, puts a Z on each qubit if ``chosen``."""
        after, taken, before = np.indices((2, 2, 2))
        self.inputs += [(new, chosen, old), *((chosen, label) for label in qubits)]
        self._parts.append(((after == before) & (taken == 0), (after > before) * taken * coefficient))
        self._parts += [(np.array([[1.0, 1.0], [1.0, -1.0]]), np.zeros(1))] * len(qubits)

    def cost_deviation(self, growth: float) -> float:
        """Of C, in a state whose squared norm the turn multiplied by ``growth``."""
        return math.sqrt(max(0.0, growth / self.shrink**2 - 1)) / self.kappa

    def arrays(self, sign: int, mean: float = 0.0) -> list[np.ndarray]:
        start = (self.shrink * self._unset, self.shrink * mean * (self._unset - 1))
        return [plain + sign * 1j * self.kappa * cost for plain, cost in (start, *self._parts)]
