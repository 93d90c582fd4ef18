"""Random phases on a network's tensors that leave its value as it is, but change how everything rounds.

Each tensor gets a phase, and one more for the value 1 of each of its labels. The phases of all tensors multiply to one,
and so do those of each label. Entries that were equal no longer are, so what cancelled exactly leaves a residue.
"""

import collections
import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from ...network.network import Labels, Network


def _bits(count: int) -> np.ndarray:
    """Column i has the bits of i, slowest first."""
    return np.arange(1 << count) >> np.arange(count)[::-1, None] & 1


def reaches_every_sum(network: Network) -> bool:
    """A label that only one tensor has can take no phase, so what cancels along it still does so exactly."""
    return 1 not in collections.Counter(itertools.chain(*network.inputs, network.output)).values()


class Gauge:
    def __init__(self, inputs: Sequence[Labels], seed: int) -> None:
        self._inputs, self._ranks = inputs, np.array([len(term) for term in inputs])
        self._starts = np.cumsum(self._ranks) - self._ranks
        labels, random = np.fromiter(itertools.chain.from_iterable(inputs), np.int64), np.random.default_rng(seed)
        own, by_label = (random.uniform(-np.pi, np.pi, count) for count in (len(inputs), len(labels)))
        self._own = own - own.mean()
        self._by_label = by_label - np.bincount(labels, by_label)[labels] / np.bincount(labels)[labels]

    def apply(self, flat: np.ndarray, offsets: np.ndarray, numbers: np.ndarray) -> None:
        """Turns the tensors with these ``numbers``, which lie whole in ``flat``."""
        for rank in np.unique(self._ranks[numbers]):
            alike = numbers[self._ranks[numbers] == rank][:, None]
            angles = self._own[alike] + self._by_label[self._starts[alike] + np.arange(rank)] @ _bits(rank)
            flat[offsets[alike] + np.arange(1 << rank)] *= np.exp(1j * angles)

    def phase(self, number: int, fixed: Mapping[int, int]) -> complex:
        """What all entries of a tensor's slice have in common."""
        angles = zip(self._inputs[number], self._by_label[self._starts[number] :], strict=False)
        return np.exp(1j * (self._own[number] + sum(angle * fixed.get(label, 0) for label, angle in angles)))

    def apply_rest(self, number: int, fixed: Mapping[int, int], piece: np.ndarray) -> None:
        """Turns a slice by all but its ``phase``, in place and with little scratch."""
        free = self._by_label[[self._starts[number] + n for n, x in enumerate(self._inputs[number]) if x not in fixed]]
        rows, columns = (np.exp(1j * half @ _bits(len(half))).astype(piece.dtype) for half in np.array_split(free, 2))
        grid = piece.reshape(len(rows), len(columns))
        grid *= rows[:, None]
        grid *= columns
