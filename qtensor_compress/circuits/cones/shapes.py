"""One string's light cone, and its network.

Plans and checkpoints hold these networks, so the numbering and the order of the inputs are part of their format.
"""

import collections
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...network.network import Labels, Network
from ..gates import PAULIS
from ..operations import ONES, Operation, Operations, Source, tensors
from ..wiring import AXIS_OF

_HALF = ONES._replace(halvings=2)
_LETTERS = {axis: letter for letter, axis in AXIS_OF.items()}
_OBSERVED = {
    letter: Source.constant(matrix.diagonal() if letter == "Z" else matrix) for letter, matrix in PAULIS.items()
}


class Cone(NamedTuple):
    """Its wires are numbered outwards from those that are observed, so that equal cones mostly compare equal."""

    letters: str  # of the first wires
    wires: int
    operations: Operations

    @property
    def shape(self) -> Hashable:
        """Equal for cones that differ only in their values, and so share networks: the energy's and the gradient's."""
        sources, members = self.operations.sources, self.operations.members
        groups: dict[Hashable, int] = {}
        roles = {number: _role(sources[number], groups) for number in dict.fromkeys([op[0] for op in members])}
        return self.letters, tuple([(roles[source], kept, changed) for source, kept, changed in members])

    def tensors(self) -> Iterator[tuple[Source, Labels]]:
        """Kets come first, in time order."""
        depths, spare = collections.Counter(n for op in self.operations.members for n in op.changed), itertools.count()
        kets = [[next(spare) for _ in range(depths[wire] + 1)] for wire in range(self.wires)]
        letters = self.letters.ljust(self.wires, "Z")
        bras = [
            [*(next(spare) for _ in ket[1:]), ket[-1] if letter == "Z" else next(spare)]
            for ket, letter in zip(kets, letters, strict=True)
        ]
        yield from ((_HALF, (ket[0],)) for ket in kets if len(ket) == 1)
        yield from self._side(kets, False, spare)
        for letter, ket, bra in zip(self.letters, kets, bras, strict=False):
            yield _OBSERVED[letter], (ket[-1],) if letter == "Z" else (bra[-1], ket[-1])
        yield from reversed([*self._side(bras, True, spare)])

    def _side(self, labels: list[list[int]], conjugate: bool, spare: Iterator[int]) -> Iterator[tuple[Source, Labels]]:
        depths, variants = [0] * self.wires, dict[tuple[int, int], Source]()
        for number, kept, changed in self.operations.members:
            before = [labels[wire][depths[wire]] for wire in changed]
            if (key := (number, sum([not depths[wire] for wire in changed]))) not in variants:
                variants[key] = self.operations.sources[number]._replace(conjugate=conjugate, halvings=key[1])
            for wire in changed:
                depths[wire] += 1
            own, after = (tuple([labels[wire][depths[wire]] for wire in each]) for each in (kept, changed))
            yield from tensors(variants[key], own, (*after, *before), spare)

    def network(self) -> Network:
        return Network(tuple([labels for _, labels in self.tensors()]))


def _role(source: Source, groups: dict[Hashable, int]) -> Hashable:
    group = groups.setdefault(source.generator, len(groups))
    return source.kind, group, source.checks, len(source.chained)


def numbered_cone(numbered: np.ndarray, observed: int, sources: Sequence[Source]) -> Cone:
    """From what ``Numbering`` gives for a string on so many wires."""
    numbers, members = iter(numbered.tolist()), []
    wires, letters = next(numbers), "".join([_LETTERS[axis] for axis in itertools.islice(numbers, observed)])
    for source, kept, count in zip(numbers, numbers, numbers, strict=True):
        own = tuple(itertools.islice(numbers, count))
        members.append(Operation(source, own[:kept], own[kept:]))
    return Cone(letters, wires, Operations(sources, members))
