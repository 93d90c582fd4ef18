"""How ranks share a schedule: the waves that each runs, and when each segment changes ranks.

A tensor with a segment for every rank is *shared*. Every rank makes the whole of any other. During a pass, the segments
of its operand travel in *trades*: in each, a rank receives at most one segment and, as a rule, sends one. A trade
lasts for one wave, and ends just before its segment is read. So a rank holds hardly more than its share.
"""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..storage.paging import LEAST_SEGMENT_BITS
from .ownership import owners
from .steps import Pass, Step, Stored

#: Each rank should have 2^4 segments of a tensor. None may be smaller than a page, nor cut a tensor that is not paged.
_OWN_BITS, _MOST_SHRINKING_BITS, _UNPAGED_BITS = 4, 6, 3


def segment_bits_of(bits: int, segment_bits: int, ranks: int) -> int:
    """For ranks, a state has smaller segments while it is small, or each would have to hold all of it."""
    if ranks == 1 or bits <= segment_bits - _UNPAGED_BITS:
        return min(bits, segment_bits)
    wanted = bits - _OWN_BITS - (ranks.bit_length() - 1)
    return min(bits, segment_bits, max(wanted, segment_bits - _MOST_SHRINKING_BITS, LEAST_SEGMENT_BITS))


class Trades(NamedTuple):
    """Of one pass. Waves are counted in each rank's own order, from 0."""

    tensor: Stored
    #: By rank and trade: the segment that it receives and the rank that sends it, or -1.
    segments: np.ndarray
    senders: np.ndarray
    #: For each trade, the wave before which it must end. The first with each deadline runs beside the wave before.
    deadlines: np.ndarray
    #: For each wave, the most segments that any rank holds during it.
    held: np.ndarray

    @property
    def sent(self) -> int:
        return int((self.senders >= 0).sum())

    @property
    def overlapped(self) -> int:
        return len(np.unique(self.deadlines[self.deadlines > 0]))


@dataclasses.dataclass(frozen=True)
class Sharding:
    """By the number of a result."""

    #: If it is shared, a row for each rank, with its waves in the order in which it runs them.
    waves: Mapping[int, np.ndarray] = dataclasses.field(default_factory=dict)
    #: If it is made from one that is shared.
    trades: Mapping[int, Trades] = dataclasses.field(default_factory=dict)

    def own(self, tensor: Stored, rank: int) -> list[int]:
        shared = self.waves.get(tensor.number)
        return [*range(tensor.segments)] if shared is None else shared[rank].tolist()


def _ordered(ranks: np.ndarray, read: np.ndarray | None, holders: np.ndarray | None) -> np.ndarray:
    """Waves that read the same segments go together. The order of partners is one in which they all pair off."""
    keys = [] if read is None else [read.min(axis=1)]
    if read is not None and holders is not None:
        keys.append((holders[read] ^ ranks[:, None]).min(axis=1))
    return np.lexsort([*keys, ranks]).reshape(ranks.max() + 1, -1)


def _trades(tensor: Stored, read: np.ndarray, holders: np.ndarray, waves: np.ndarray) -> Trades:
    count, ranks = waves.shape[1], np.arange(len(waves))[:, None]
    # Two waves read the same segments, or none in common. Those that are alike come in the same places on every rank.
    _, firsts, groups = np.unique(read[waves[0]].min(axis=1), return_index=True, return_inverse=True)
    lasts = np.zeros(len(firsts), int)
    np.maximum.at(lasts, groups, np.arange(count))
    order = np.argsort(firsts)
    needed = read[waves[:, firsts[order]]]
    needed = np.take_along_axis(needed, np.argsort(holders[needed] ^ ranks[..., None], kind="stable"), 2)
    needed, (firsts, lasts) = needed.reshape(len(waves), -1), np.repeat([firsts[order], lasts[order]], read.shape[1], 1)
    foreign = holders[needed] != ranks
    traded = foreign.any(axis=0)
    steps = np.arange(traded.sum()) * min(1, count / max(1, traded.sum()))
    deadlines = np.zeros(len(traded), int)
    deadlines[traded] = np.maximum(0, np.minimum.accumulate((firsts[traded] - steps)[::-1])[::-1] + steps + 1e-6)
    begins = deadlines.copy()
    begins[traded] -= np.diff(deadlines[traded], prepend=0) > 0
    # The wave before which each segment leaves its first rank.
    leaves, changes = np.zeros(tensor.segments, int), np.zeros((len(waves), count + 1), int)
    np.maximum.at(leaves, needed.ravel(), np.where(foreign, deadlines, lasts + 1).ravel())
    np.add.at(changes, (holders, leaves), -1)
    np.add.at(changes, (ranks, begins), foreign)
    np.subtract.at(changes, (ranks, lasts + 1), foreign)
    held = tensor.segments // len(waves) + np.cumsum(changes, axis=1).max(axis=0)[:-1]
    segments, senders = (np.where(foreign, own, -1)[:, traded] for own in (needed, holders[needed]))
    return Trades(tensor, segments, senders, deadlines[traded], held)


def _stem(steps: tuple[Step, ...]) -> list[tuple[Pass, np.ndarray | None]]:
    """The passes that lead to the result, each with the segments that its waves read of the one before."""
    passes = {step.result.number: step for step in steps if isinstance(step, Pass)}
    stem, step = list[tuple[Pass, np.ndarray | None]](), passes.get(steps[-1].result.number)
    while step:
        tensor, read = next((own for own in step.reads if own[0].number in passes), (None, None))
        stem.append((step, read))
        step = passes[tensor.number] if tensor else None
    return stem[::-1]


def sharding(steps: tuple[Step, ...], ranks: int) -> Sharding:
    return _shared(steps, ranks) if ranks > 1 else Sharding()


@functools.lru_cache(maxsize=2)
def _shared(steps: tuple[Step, ...], ranks: int) -> Sharding:
    """The planner asks again for each error that it tries."""
    stem, holders = _stem(steps), dict[int, np.ndarray]()
    for shared, run in itertools.groupby((step.result for step, _ in stem), lambda own: own.segments >= ranks):
        if shared and (tensors := [*run]):
            holders.update(zip([own.number for own in tensors], owners(tensors, ranks.bit_length() - 1), strict=True))
    waves, trades, source = {}, {}, stem[0][0].result
    for step, read in stem:
        number, before = step.result.number, None if read is None else holders.get(source.number)
        if number in holders:
            waves[number] = _ordered(holders[number], read, before)
        if read is not None and before is not None:
            everyone = np.tile(np.arange(len(read)), (ranks, 1))
            trades[number] = _trades(source, read, before, waves.get(number, everyone))
        source = step.result
    return Sharding(waves, trades)
