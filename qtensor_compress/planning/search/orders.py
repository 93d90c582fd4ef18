"""Ways to find a contraction tree. Each is quick, and gives annealing a place to start."""

import collections
import heapq
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from ...network.network import Network
from ...network.tree import Path, complete


def in_time_order(network: Network, inputs: Sequence[int] = ()) -> Path:
    """One tensor absorbs the others: as they come, or in the order of ``inputs``."""
    made = itertools.chain(inputs[:1], itertools.count(len(network.inputs) + 1))
    return complete(network, zip(made, inputs[1:], strict=False))


def from_elimination(network: Network, order: Iterable[int]) -> Path:
    """Bucket elimination. Labels that ``order`` lacks come last."""
    labels = [set(term) for term in (*network.inputs, ())]
    holders: dict[int, set[int]] = collections.defaultdict(set)
    for node, term in enumerate(network.inputs):
        for label in term:
            holders[label].add(node)
    opened, path = set(network.output), []
    for label in (*order, *holders):
        if label in opened or len(holders.get(label, ())) < 2:
            continue
        bucket = sorted(holders[label], key=lambda node: (len(labels[node]), node))
        last, union = bucket[0], set().union(*(labels[node] for node in bucket))
        for node in bucket[1:]:
            path.append((last, node))
            last = len(labels)
            labels.append(union)
        for other in list(union):
            holders[other].difference_update(bucket)
            if holders[other] or other in opened:
                holders[other].add(last)
            else:
                union.remove(other)
    return complete(network, path)


def swept(network: Network, start: Iterable[int], widest: int = 96) -> list[int]:
    """An elimination order that moves one front away from ``start``: from a circuit's inputs, that is time order.

    It sums the label that widens the front least and, of those, has waited longest. It stops past ``widest``.
    """
    waiting: dict[int, set[int]] = collections.defaultdict(set)
    for node, term in enumerate(network.inputs):
        for label in term:
            waiting[label].add(node)
    front, opened, order = dict.fromkeys(start), set(network.output), []

    def reached(label: int) -> set[int]:
        return {other for node in waiting[label] for other in network.inputs[node]}

    def growth(label: int) -> int:
        others = reached(label) - {label}
        return len(others - front.keys()) - sum(waiting[other] <= waiting[label] for other in others - opened)

    while len(front) <= widest and (ready := [label for label in front if label not in opened]):
        order.append(label := min(ready, key=growth))
        nodes = set(waiting[label])
        for other in sorted(reached(label)):
            front.setdefault(other)
            waiting[other] -= nodes
        del front[label]
    return order


def random_greedy(network: Network, trials: int) -> Path:
    """The best of cotengra's noisy greedy trees. Without ``accel``, a release of it gives the same one anywhere."""
    from cotengra import RandomGreedyOptimizer

    search: Any = RandomGreedyOptimizer(trials, seed=0, simplify=False, accel=False, parallel=False)
    pairs = search.ssa_path(network.inputs, network.output, {x: 2 for term in network.inputs for x in term})
    leaves = len(network.inputs)
    return tuple((left + (left >= leaves), right + (right >= leaves)) for left, right in pairs)


def _neighbours(network: Network) -> dict[int, set[int]]:
    neighbours: dict[int, set[int]] = collections.defaultdict(set)
    for term in (*network.inputs, network.output):
        for label in term:
            neighbours[label].update(term)
    for label, others in neighbours.items():
        others.remove(label)
    return neighbours


def greedy_elimination(network: Network, widest: int = 96) -> list[int]:
    """Sums the label with the fewest neighbours. It stops past ``widest``."""
    neighbours = _neighbours(network)
    scores = {label: len(neighbours[label]) for label in neighbours.keys() - set(network.output)}
    heap, order = sorted((value, label) for label, value in scores.items()), []
    while heap:
        value, label = heapq.heappop(heap)
        if scores.get(label) != value:
            continue
        del scores[label]
        order.append(label)
        others = neighbours.pop(label)
        if len(others) > widest:
            break
        for other in others:
            neighbours[other] |= others
            neighbours[other] -= {label, other}
        for other in others & scores.keys():
            scores[other] = len(neighbours[other])
            heapq.heappush(heap, (scores[other], other))
    return order
