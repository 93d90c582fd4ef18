"""Samples how well a QAOA state will compress, on a small copy of its problem.

At one norm, blocks of uneven size take fewer bits than Gaussian noise, and good angles make a state very uneven.
Each qubit adds its share, so the saving of a few qubits is scaled up to all of them.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..codec.format import BLOCK
from ..planning.cost.forecast import GAUSSIAN_TOP

_Terms = Sequence[tuple[float, Sequence[int]]]
_QUBITS = 12
#: Blocks fall less well in a run than in the sample, and the peak comes before the state is at its most uneven.
_TRUSTED_SHARE, _MOST_BITS = 0.75, 1.5


def _small_copy(terms: _Terms) -> Iterator[tuple[float, int]]:
    """The terms of the first qubits, as masks. Those that reach beyond are bent back, so each keeps its degree."""
    spare = collections.Counter(place for _, places in terms for place in places if place < _QUBITS)
    shared: collections.Counter[tuple[int, int]] = collections.Counter()
    for coefficient, places in sorted(terms, key=lambda term: max(term[1])):
        inside = [place for place in places if place < _QUBITS]
        if not inside or len(places) > _QUBITS or not all(spare[place] > 0 for place in inside):
            continue
        others = [place for place in range(_QUBITS) if place not in inside]
        others.sort(key=lambda place: (sum(shared[place, other] for other in inside), -spare[place]))
        inside += others[: len(places) - len(inside)]
        spare.subtract(inside)
        shared.update(itertools.product(inside, inside))
        yield coefficient, sum(1 << place for place in inside)


def _saving(terms: _Terms, gamma: np.ndarray, beta: np.ndarray, noise: float) -> float:
    """Of the small copy."""
    index, cost = np.arange(1 << _QUBITS), np.zeros(1 << _QUBITS)
    for coefficient, mask in _small_copy(terms):
        cost += np.where(np.bitwise_count(index & mask) & 1, -coefficient, coefficient)
    state = np.ones(1 << _QUBITS, complex)
    for layer in range(len(gamma)):
        state = state * np.exp(-1j * gamma[layer] * cost)
        for qubit in range(_QUBITS):
            state = np.cos(beta[layer]) * state - 1j * np.sin(beta[layer]) * state[index ^ 1 << qubit]
    tops = np.abs(state.view(np.float64)).reshape(-1, 2 * BLOCK).max(axis=1) / (GAUSSIAN_TOP * 0.5**0.5)
    return -np.log2(np.maximum(np.hypot(tops, noise**0.5), 1e-3)).mean()


def tail_bits(terms: _Terms, qubits: int, gamma: np.ndarray, beta: np.ndarray, noise: float = 0.0) -> float:
    """The bits that each part is expected to save. Even ``noise`` fills small blocks up."""
    if qubits <= _QUBITS:
        return 0.0
    layers = len(gamma) * 2 // 3 + 1
    saving = _saving(terms, gamma[:layers], beta[:layers], noise) * (qubits - 4) / (_QUBITS - 4)
    return float(np.clip(_TRUSTED_SHARE * saving, 0, _MOST_BITS))
