"""The round trip that older plans and checkpoints hold. It is kept so that they run as they were saved.

It is *open*: its way back ends at a whole state, where the first layer's cost is read. Its turn has a mean of 0, its
rounding noise is not even, and a sign that makes ψ again rounds it anew.
"""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..network.network import Labels
from .round_trip import RoundTrip
from .turn import LINK_QUBITS, Link, Turn
from .variances import Term


class _OpenTurn(Turn):
    shrink = 3**-0.5

    def _reach(self, terms: Sequence[Term]) -> float:
        sizes = np.abs([coefficient for coefficient, _ in terms])
        return max(math.sqrt(sizes @ sizes), sizes.sum() / 2) or 1

    def _links(self, terms: list[Term], reference: Labels) -> Iterator[Link]:
        links: list[Link] = []
        for term in sorted(terms, key=lambda term: sorted(term[1])):
            fitting = [link for link in links if len(link[0].union(term[1])) <= LINK_QUBITS]
            if not fitting:
                links.append((set(reference), []))
            labels, members = min(fitting or links[-1:], key=lambda link: len(set(term[1]) - link[0]))
            labels.update(term[1])
            members.append(term)
        return iter(links)


class OpenTrip(RoundTrip):
    closed, turn_kind = False, _OpenTurn


open_trip = functools.lru_cache(maxsize=4)(OpenTrip)
