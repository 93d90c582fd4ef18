"""Grouping parts by predicted seconds: into batches for an executor, into rounds and shares for ranks."""

import heapq
import itertools
from collections.abc import Sequence

#: What any part costs, whatever was predicted. It also spreads parts that were all predicted to be free.
_OVERHEAD_SECONDS = 1e-5
#: Enough batches to keep a large pool busy, and so few that sending the work with each costs nothing.
_BATCHES = 256
_FEWEST_BATCHES = 16
_SHORTEST_BATCH_SECONDS = 0.05
#: A crash loses the batches in flight.
_LONGEST_BATCH_SECONDS = 10.0
#: Ranks wait for each other after a round, for about one part at worst.
_PARTS_PER_ROUND = 16
_SHORTEST_ROUND_SECONDS = 2.0


def batches(indices: Sequence[int], costs: Sequence[float]) -> list[list[int]]:
    """The costliest parts first and alone, then the small ones in groups."""
    total = sum(costs[index] + _OVERHEAD_SECONDS for index in indices)
    target = min(max(total / _BATCHES, _SHORTEST_BATCH_SECONDS), total / _FEWEST_BATCHES, _LONGEST_BATCH_SECONDS)
    groups: list[list[int]] = []
    filled = target
    for index in sorted(indices, key=lambda index: -costs[index]):
        if filled >= target:
            groups.append([])
            filled = 0.0
        groups[-1].append(index)
        filled += costs[index] + _OVERHEAD_SECONDS
    return groups


def rounds(indices: Sequence[int], costs: Sequence[float], rank_count: int) -> list[list[list[int]]]:
    """Cut ascending parts into rounds, after each of which results come out; a round is one share for each rank."""
    if not indices:
        return []
    seconds = [costs[index] + _OVERHEAD_SECONDS for index in indices]
    total = sum(seconds)
    count = max(int(total / rank_count / max(_PARTS_PER_ROUND * max(seconds), _SHORTEST_ROUND_SECONDS)), 1)
    runs: list[list[int]] = [[] for _ in range(count)]
    before = 0.0
    for index, part_seconds in zip(indices, seconds, strict=True):
        runs[min(int((before + part_seconds / 2) / total * count), count - 1)].append(index)
        before += part_seconds
    return [_balance(run, costs, rank_count) for run in runs]


def pooled(shares: Sequence[Sequence[int]]) -> list[int]:
    """A part from each share in turn, so the costliest still come first and the cheapest fill the gaps at the end."""
    return [index for turn in itertools.zip_longest(*shares) for index in turn if index is not None]


def _balance(indices: Sequence[int], costs: Sequence[float], rank_count: int) -> list[list[int]]:
    shares: list[list[int]] = [[] for _ in range(rank_count)]
    loads = [(0.0, rank) for rank in range(rank_count)]
    for index in sorted(indices, key=lambda index: -costs[index]):
        load, rank = loads[0]
        shares[rank].append(index)
        heapq.heapreplace(loads, (load + costs[index] + _OVERHEAD_SECONDS, rank))
    return shares
