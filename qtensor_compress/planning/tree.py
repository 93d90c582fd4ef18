"""A contraction tree: which pairs meet, and which labels each result keeps."""

import collections
import functools
from collections.abc import Iterable

from .network import Labels, Network
from .pairs import TABLE_BITS, Rates, pair_cost, slice_seconds

#: Pairs of node numbers. The inputs are nodes 0 to n - 1, node n is the scalar one, and each pair adds a node.
Path = tuple[tuple[int, int], ...]


class Tree:
    def __init__(self, network: Network, path: Path) -> None:
        self.network, self.path = network, path
        self.leaves = len(network.inputs) + 1
        uses = collections.Counter(x for term in (*network.inputs, network.output) for x in term)
        counts = [dict.fromkeys(term, 1) for term in (*network.inputs, ())]
        #: The labels of each node, and how many meet in the step that makes it.
        self.labels: list[frozenset[int]] = [frozenset(count) for count in counts]
        self.work_bits = [len(labels) for labels in self.labels]
        for left, right in path:
            # Each node is used once, so its counts can be taken over.
            less, more = (left, right) if len(counts[left]) <= len(counts[right]) else (right, left)
            small, large = counts[less], counts[more]
            for label, count in small.items():
                large[label] = large.get(label, 0) + count
            self.work_bits.append(len(large))
            # Only an input can have a label that nothing else has.
            for label in [x for x in (large if more < self.leaves else small) if large[x] == uses[x]]:
                del large[label]
            counts.append(large)
            self.labels.append(frozenset(large))

    @property
    def root(self) -> int:
        return len(self.labels) - 1

    @functools.cached_property
    def width(self) -> int:
        return max(map(len, self.labels))

    def children(self, node: int) -> tuple[int, int]:
        return self.path[node - self.leaves]

    @functools.cached_property
    def _pair_sizes(self) -> collections.Counter[tuple[int, ...]]:
        bits = [len(labels) for labels in self.labels]
        return collections.Counter(
            (*sorted((bits[left], bits[right])), bits[node], self.work_bits[node])
            for node, (left, right) in enumerate(self.path, self.leaves)
        )

    def rough_seconds(self, rates: Rates) -> float:
        """A quick measure for comparing trees."""
        seconds, largest = slice_seconds(0, self.width > TABLE_BITS, rates), 2.0 ** min(self.width, 300)
        for sizes, count in self._pair_sizes.items():
            small, large, kept, met = (2.0 ** min(bits, 300) for bits in sizes)
            seconds += count * pair_cost(small, large, kept, met, largest, rates)[0]
        return seconds

    def elimination_order(self) -> Labels:
        labels = self.labels
        summed = ((labels[a] | labels[b]) - labels[node] for node, (a, b) in enumerate(self.path, self.leaves))
        return tuple(label for group in summed for label in sorted(group))


def complete(network: Network, pairs: Iterable[tuple[int, int]]) -> Path:
    """Joins whatever ``pairs`` leaves apart. The scalar one only partners a lone input."""
    path = list(pairs)
    one = len(network.inputs)
    used = {node for pair in path for node in pair}
    last, *others = [node for node in range(one + 1 + len(path)) if node not in used and (node != one or one == 1)]
    for node in others:
        path.append((last, node))
        last = one + len(path)
    return tuple(path)


def check_path(network: Network, path: Path) -> None:
    leaves = len(network.inputs) + 1
    in_order = all(len(pair) == 2 and max(pair) < leaves + number for number, pair in enumerate(path))
    wanted = [node for node in range(leaves + len(path) - 1) if node != leaves - 1 or leaves == 2]
    if not (path and in_order) or sorted(node for pair in path for node in pair) != wanted:
        raise ValueError("its steps do not use every tensor exactly once")
