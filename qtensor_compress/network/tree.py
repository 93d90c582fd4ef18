"""A contraction tree: which pairs meet, and which labels each result keeps."""

import collections
import functools
import itertools
from collections.abc import Iterable

from .network import Labels, Network

#: Pairs of node numbers. The inputs are nodes 0 to n - 1, node n is the scalar one, and each pair adds a node.
Path = tuple[tuple[int, int], ...]


class Tree:
    def __init__(self, network: Network, path: Path) -> None:
        self.network, self.path = network, path
        self.leaves = len(network.inputs) + 1
        uses = collections.Counter(itertools.chain(*network.inputs, network.output))
        #: The labels of each node, and how many meet in the step that makes it.
        self.labels: list[frozenset[int]] = [*map(frozenset, network.inputs), frozenset()]
        self.work_bits = [*map(len, self.labels)]
        # For each result that is still to be used, how many of its inputs have each label.
        counts: dict[int, dict[int, int]] = {}
        for node, (left, right) in enumerate(path, self.leaves):
            less, more = (left, right) if len(self.labels[left]) <= len(self.labels[right]) else (right, left)
            small = counts.pop(less, {}) or dict.fromkeys(self.labels[less], 1)
            large = counts[node] = counts.pop(more, {}) or dict.fromkeys(self.labels[more], 1)
            for label, count in small.items():
                large[label] = large.get(label, 0) + count
            self.work_bits.append(met := len(large))
            # Only an input can have a label that nothing else has.
            for label in [*large] if more < self.leaves else small:
                if large[label] == uses[label]:
                    del large[label]
            # Most steps of a deep circuit change no label, and a set for each would outweigh the state.
            self.labels.append(self.labels[more] if met == len(large) == len(self.labels[more]) else frozenset(large))

    @property
    def root(self) -> int:
        return len(self.labels) - 1

    @functools.cached_property
    def width(self) -> int:
        return max(map(len, self.labels))

    def children(self, node: int) -> tuple[int, int]:
        return self.path[node - self.leaves]

    @functools.cached_property
    def pair_sizes(self) -> collections.Counter[tuple[int, ...]]:
        """How many pairs have these bits: in the smaller operand, in the larger, in the result, and in all."""
        bits = [*map(len, self.labels)]
        lefts, rights = [bits[left] for left, _ in self.path], [bits[right] for _, right in self.path]
        operands = (map(min, lefts, rights), map(max, lefts, rights))
        return collections.Counter(zip(*operands, bits[self.leaves :], self.work_bits[self.leaves :], strict=True))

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
