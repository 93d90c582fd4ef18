"""Divides a tree into the host's subtrees, matrix products and stems. Candidates that share a tree share this too."""

import functools

from ..network.tree import Tree
from .fusion import Side
from .machine import HOST_BITS, PRODUCT_BITS


class Stems:
    def __init__(self, tree: Tree, leaf_bits: int, result_bits: float, keep: bool, given: frozenset[int]) -> None:
        """The host takes inputs and results of up to so many bits, but none that is ``given``, or is to ``keep``."""
        self._tree = tree
        # A state is one stem, so its pairs each absorb one more input.
        self._stops = {tree.leaves + count - 2 for count in tree.network.stops}
        self.on_host = [len(tree.labels[leaf]) <= leaf_bits and leaf not in given for leaf in range(tree.leaves)]
        # A diagonal comes from the host whatever its width, but only a pass can apply it.
        self._terms = {leaf: len(diagonal.masks) for leaf, diagonal in tree.network.diagonal_of.items()}
        for leaf in self._terms:
            self.on_host[leaf] = True
        for node, (left, right) in enumerate(tree.path, tree.leaves):
            ready = self.on_host[left] and self.on_host[right] and node not in self._stops
            ready = ready and left not in self._terms and right not in self._terms
            self.on_host.append(ready and len(tree.labels[node]) <= result_bits and tree.work_bits[node] <= HOST_BITS)
        if keep:
            self.on_host[tree.root] = False
        self.host = tuple(node for node in range(tree.leaves, tree.root + 1) if self.on_host[node])
        self._sides: dict[int, tuple[Side, ...]] = {}

    def is_product(self, node: int) -> bool:
        tree = self._tree
        if tree.network.state or self.on_host[node]:
            return False
        first, second = tree.children(node)
        left, right, kept = tree.labels[first], tree.labels[second], tree.labels[node]
        if min(len(left), len(right)) < 2 * PRODUCT_BITS:
            return False
        groups = ((left & right) - kept, left - right, right - left)
        return min(map(len, groups)) >= PRODUCT_BITS and left ^ right <= kept

    def sides(self, node: int) -> tuple[Side, ...]:
        """The start of the stem that ends in ``node``, then what it absorbs. None says yet how it is stored."""
        if node not in self._sides:
            tree, on_host, labels = self._tree, self.on_host, self._tree.labels
            start, others = node, []
            while start >= tree.leaves and not on_host[start] and not self.is_product(start):
                start, other = tree.children(start)
                larger = (len(labels[other]), on_host[start]) > (len(labels[start]), on_host[other])
                # The width of a diagonal is no reason to start from it.
                if other not in self._terms and (not on_host[other] if start in self._terms else larger):
                    start, other = other, start
                if self._stops and not on_host[other]:
                    start, other = other, start
                others.append(other)
                if start in self._stops:
                    break
            members = (start, *reversed(others))
            self._sides[node] = tuple([Side(n, labels[n], None, self._terms.get(n, 0)) for n in members])
        return self._sides[node]


stems_of = functools.lru_cache(maxsize=4)(Stems)
