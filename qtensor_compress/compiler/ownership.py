"""Chooses which rank writes each segment of a state, so that few segments have to change ranks.

Each bit of a rank's number is the *parity* of some labels that number the segments. Most parities are of one label. In
a symmetric state they take in the pins, so that an element and its images agree. A parity *lives* for as long as the
tensors keep its labels among those that number their segments. A pass that keeps all the parities sends nothing, and
one that replaces k of them sends 1 - 2^-k of the state. So when one has to go, it may pay to replace others with it.

A parity is an integer with a bit for each label. A *span* is a list of independent ones, and stands for all their XORs.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .steps import Stored

Span = list[int]

#: The ways to come to each tensor that are followed further.
_BEAM = 6
_DENSE_PRICE = 4  # of sending an element, beside a compressed one


class _Echelon:
    """Gaussian elimination. Each row has a tag, which is XORed along with it."""

    def __init__(self, parities: Iterable[int] = ()) -> None:
        self._rows: list[tuple[int, int]] = []
        for parity in parities:
            self.add(parity)

    def reduced(self, parity: int, tag: int = 0) -> tuple[int, int]:
        for row, own in self._rows:
            if parity ^ row < parity:
                parity, tag = parity ^ row, tag ^ own
        return parity, tag

    def add(self, parity: int, tag: int = 0) -> bool:
        """Whether it was independent of the rows."""
        row = self.reduced(parity, tag)
        self._rows += [row] * bool(row[0])
        return bool(row[0])


def _common(first: Span, second: Span) -> Span:
    rows = _Echelon(second)
    return [rows.reduced(parity, parity)[1] for parity in first if not rows.add(parity, parity)]


def _beyond(span: Span, parities: Iterable[int], size: int) -> Span:
    """The first of the ``parities`` that bring the ``span`` to this size."""
    return [*itertools.islice(filter(_Echelon(span).add, parities), size - len(span))]


def _in_place_of(old: Span, new: Span) -> Span:
    """The span of ``new``, in a basis that gives each parity which stays the value that it had on each rank."""
    staying, rows = _common(old, new), _Echelon()
    for parity in staying:
        rows.add(parity)
    for gone, come in zip(_beyond(staying, old, len(old)), _beyond(staying, new, len(new)), strict=True):
        rows.add(gone, gone ^ come)
    return [parity ^ rows.reduced(parity)[1] for parity in old]


def _parities(tensor: Stored) -> Span:
    places = range(tensor.segment_bits, tensor.bits)
    return [sum([1 << pin for pin, column in tensor.pins if column >> n & 1], 1 << tensor.labels[n]) for n in places]


def _owners(tensor: Stored, parities: Span) -> np.ndarray:
    labels, numbers = tensor.labels[tensor.segment_bits :], np.arange(tensor.segments)
    masks = [sum((parity >> label & 1) << place for place, label in enumerate(labels)) for parity in parities]
    return np.sum([np.bitwise_count(numbers & mask).astype(int) % 2 << bit for bit, mask in enumerate(masks)], axis=0)


class _Way(NamedTuple):
    sent: float
    spans: tuple[Span, ...]  # for each tensor so far


def owners(tensors: Sequence[Stored], rank_bits: int) -> list[np.ndarray]:
    """For each tensor, the rank of each segment. Each is made from the one before, and has a segment for every rank."""
    # For each tensor, the parities that live on for at least 0, 1, 2... passes.
    lives: list[list[Span]] = [[]]
    for own in map(_parities, reversed(tensors)):
        lives.append([own, *itertools.takewhile(bool, (_common(own, later) for later in lives[-1]))])
    lives = lives[:0:-1]
    ways = [_Way(0.0, (_beyond([], itertools.chain(*reversed(lives[0])), rank_bits),))]
    for source, before, after in zip(tensors, lives, lives[1:], strict=False):
        # A parity that the source lacks makes two ranks read the same segments, so it is the last resort.
        wanted = [*itertools.chain(*reversed(before[1:]), *reversed(after))]
        size, found = 2**source.bits * (1 if source.packed else _DENSE_PRICE), dict[frozenset[int], _Way]()
        for sent, spans in ways:
            for lasting in (*before[1:], []):
                kept = _common(spans[-1], lasting)
                new = _in_place_of(spans[-1], kept + _beyond(kept, wanted, rank_bits))
                copies, replaced = (rank_bits - len(_common(new, other)) for other in (before[0], spans[-1]))
                way = _Way(sent + size * 2**copies * (1 - 2**-replaced), (*spans, new))
                found[frozenset(new)] = min(way, found.get(frozenset(new), way))
                if not replaced:
                    break
        ways = sorted(found.values())[:_BEAM]
    return [*map(_owners, tensors, ways[0].spans)]
