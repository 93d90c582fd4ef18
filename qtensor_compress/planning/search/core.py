"""The core of a network: what is left once every pair that no search would question has been joined."""

import collections
import dataclasses

from ...network.network import Network
from ...network.tree import Path


@dataclasses.dataclass(frozen=True)
class Core:
    whole: Network
    #: The pairs of the whole that were joined, and the node of the whole that each of the core's inputs is.
    joined: Path
    nodes: tuple[int, ...]
    network: Network

    def expand(self, path: Path) -> Path:
        """A path of the whole, from one of a core that has two inputs or more."""
        first = len(self.whole.inputs) + 1 + len(self.joined)
        node_of = (*self.nodes, len(self.whole.inputs), *range(first, first + len(path)))
        return (*self.joined, *((node_of[left], node_of[right]) for left, right in path))


def core_of(network: Network) -> Core:
    """Joins a tensor with one that has all its labels, or with which it sums a label and makes nothing larger."""
    opened = frozenset(network.output)
    labels = {node: frozenset(term) for node, term in enumerate(network.inputs)}
    holders: dict[int, set[int]] = collections.defaultdict(set)
    for node, term in labels.items():
        for label in term:
            holders[label].add(node)

    def product(node: int, other: int) -> frozenset[int]:
        return frozenset(x for x in labels[node] | labels[other] if x in opened or not holders[x] <= {node, other})

    def partner(node: int) -> int | None:
        term = labels[node]
        around = set.intersection(*sorted((holders[x] for x in term), key=len)) if term else labels.keys()
        if (other := next((other for other in sorted(around) if other != node), None)) is not None:
            return other
        for label in sorted(term - opened):
            if len(holders[label]) == 2:
                (other,) = holders[label] - {node}
                if len(product(node, other)) <= max(len(term), len(labels[other])):
                    return other
        return None

    queue, joined = collections.deque(sorted(labels, key=lambda node: len(labels[node]))), []
    while queue:
        node = queue.popleft()
        if node in labels and (other := partner(node)) is not None:
            joined.append((node, other))
            made = len(network.inputs) + len(joined)
            labels[made] = product(node, other)
            for label in labels.pop(node) | labels.pop(other):
                holders[label] -= {node, other}
            for label in labels[made]:
                holders[label].add(made)
            queue.append(made)
    inputs = tuple(tuple(sorted(term)) for term in labels.values())
    return Core(network, tuple(joined), tuple(labels), Network(inputs, network.output))
