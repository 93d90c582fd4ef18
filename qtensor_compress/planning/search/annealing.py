"""Simulated annealing of a tree together with the labels to slice.

A rotation is judged by the ratio of the two costs that it changes, so cheap parts of the tree improve as readily as
dear ones. Between stages of rotations a label is sliced if some pair lacks room, and else one is given back.
"""

import copy
import math

import numpy as np

from ...devices import compiling
from ...network.network import Labels
from ...network.tree import Path, Tree
from ..cost.pairs import Rates, TapeRates, slice_seconds
from . import orders, rotations
from .core import Core
from .rotations import COST, HELD

_STAGES, _COLD = 64, 0.04
#: Quantiles of the exponential distribution, in place of a logarithm for each rotation.
_QUANTILES = -np.log((np.arange(256) + 0.5) / 256)
_DEAREST_NODES, _TRIED_LABELS = 96, 4


class Annealing:
    """A tree of a core. Nodes are numbered as in a path, less the scalar one, but a parent may precede its child."""

    def __init__(self, core: Core, order: Labels, rates: Rates | TapeRates) -> None:
        self.core, self.rates, self.room = core, rates, math.inf
        path, leaves = orders.from_elimination(core.network, order), len(core.network.inputs)
        self._names = sorted({label for term in core.network.inputs for label in term})
        self._place = {label: place for place, label in enumerate(self._names)}
        nodes = Tree(core.network, path).labels
        self._labels = np.array([self._row(labels) for labels in nodes[:leaves] + nodes[leaves + 1 :]])
        self._children = np.array([(0, 0)] * leaves + list(path), np.int32)
        self._children -= self._children > leaves
        self._summed = self._row(frozenset(self._names).difference(core.network.output))
        self._facts = np.zeros((3, len(self._labels)))
        self._sliced: tuple[int, ...] = ()
        #: Of all slices, with the fines of pairs that lack room.
        self.seconds = self._settle(())

    def _row(self, labels: frozenset[int]) -> np.ndarray:
        bits = sum(1 << self._place[label] for label in labels)
        return np.frombuffer(bits.to_bytes(8 * (len(self._names) // 64 + 1), "little"), np.int64)

    @property
    def words(self) -> int:
        return len(self._summed)

    @property
    def sliced(self) -> Labels:
        return tuple(self._names[place] for place in self._sliced)

    @property
    def held(self) -> float:
        """The most elements that a pair holds."""
        return float(self._facts[HELD].max())

    def path(self) -> Path:
        """For the whole network."""
        children, leaves = self._children.tolist(), len(self.core.nodes)
        backwards, stack = [], [len(children) - 1]
        while stack:
            if (node := stack.pop()) >= leaves:
                backwards.append(node)
                stack += children[node]
        number = {node: place for place, node in enumerate(reversed(backwards), leaves + 1)}
        pairs = (children[node] for node in number)
        return self.core.expand(tuple((number.get(left, left), number.get(right, right)) for left, right in pairs))

    def _copy(self) -> "Annealing":
        other = copy.copy(self)
        other._labels, other._children, other._facts = self._labels.copy(), self._children.copy(), self._facts.copy()
        return other

    def _settle(self, sliced: tuple[int, ...], sweeps: int = 0, heat: float = 0.0, seed: int = 0) -> float:
        free = np.frombuffer(
            (~sum(1 << place for place in sliced)).to_bytes(self._summed.nbytes, "little", signed=True), np.int64
        )
        arrays, allowances = (self._children, self._labels, free, self._facts), np.exp(heat * _QUANTILES)
        rates = (tuple(self.rates), isinstance(self.rates, TapeRates))
        compiling.call(rotations.rotate, *arrays, *rates, self.room, sweeps, allowances, seed)
        each = float(self._facts[COST].sum())
        if isinstance(self.rates, Rates):
            each += slice_seconds(len(self.core.joined), self.held > 0, self.rates)
        self._sliced, self.seconds = sliced, each * 2.0 ** min(len(sliced), 600)
        return self.seconds

    def _slice_another(self) -> bool:
        """One that a pair without room has, and that leaves the least work."""
        costs, cramped = self._facts[COST], self._facts[HELD] > self.room
        weights = costs * (1 + cramped / 2)
        nodes = np.append(np.argsort(-weights, kind="stable")[:_DEAREST_NODES], self._facts[HELD].argmax())
        rows = np.bitwise_or.reduce(self._labels[self._children[nodes]], axis=1) & self._summed
        met = np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little")
        gains = (weights[nodes, None] * met).sum(axis=0) * met[cramped[nodes]].any(axis=0)
        gains[list(self._sliced)] = 0
        places = [int(place) for place in np.argsort(-gains, kind="stable")[:_TRIED_LABELS] if gains[place]]
        if places:
            self._settle(min([(*self._sliced, place) for place in places], key=self._settle))
        return bool(places)

    def _give_one_back(self) -> None:
        sliced = self._sliced
        if sliced:
            self._settle(min([sliced[:n] + sliced[n + 1 :] for n in range(len(sliced))], key=self._settle))

    def _make_room(self, most_sliced: int) -> None:
        while self.held > self.room and len(self._sliced) < most_sliced and self._slice_another():
            pass

    def _rank(self) -> tuple[bool, float]:
        return self.held > self.room, self.seconds

    def annealed(
        self, sweeps: int, heat: float, seed: int, room: float = math.inf, most_sliced: int = 0
    ) -> "Annealing":
        """The best tree met on the way down from ``heat``. Its pairs hold ``room`` elements at most, if that can be."""
        state = self._copy()
        state.room = room
        state._settle(state._sliced)
        best = state._copy()
        best._make_room(most_sliced)
        for stage, temperature in enumerate(np.geomspace(heat, _COLD, _STAGES)):
            state._settle(state._sliced, -(-sweeps // _STAGES), temperature, seed * _STAGES + stage)
            fitted = state.held <= room
            if not fitted:
                state._give_one_back()
                state._make_room(min(most_sliced, len(state._sliced) + 2))
            if state._rank() < best._rank():
                best = state._copy()
            if fitted:
                state._give_one_back()
        state._make_room(most_sliced)
        return min(best, state, key=Annealing._rank)
