"""One string's light cone, and its network.

Plans and checkpoints hold these networks, so the numbering and the order of the inputs are part of their format.
"""

import collections
import itertools
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ...network.network import Labels, Network
from ..bases import String
from ..gates import PAULIS
from ..operations import ONES, Kind, Operation, Operations, Source, tensors

_HALF = ONES._replace(halvings=2)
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


def cone_of(operations: Operations, string: String, first_layer: int = 0) -> Cone:
    sources, (root, letters) = operations.sources, string
    numbers = operations.cone(zip(*string, strict=True), first_layer)
    members = [operations.members[number] for number in numbers]
    # Only a wire that is changed, or observed across Z, leads on to others.
    leading = {wire for op in members for wire in op.changed} | {w for w, p in zip(*string, strict=True) if p != "Z"}
    supports = [kept + changed if kept or len(changed) > 1 else () for _, kept, changed in members]
    links = {support: n for n, support in enumerate(dict.fromkeys(supports)) if support}
    touching = collections.defaultdict(list)
    for link in links:
        for wire in link:
            touching[wire].append(link)
    queue = sorted(root, key=lambda wire: -len(touching[wire]))
    place, ranks = {wire: n for n, wire in enumerate(queue)}, dict[Labels, int]()

    def rank(link: Labels) -> tuple[list[tuple[int, int]], int]:
        return sorted([(place.get(wire, 1 << 62), -len(touching[wire])) for wire in link]), links[link]

    for wire in queue:
        for link in sorted([link for link in touching[wire] if link not in ranks], key=rank) if wire in leading else ():
            ranks[link] = len(ranks)
            for other in link:
                if other not in place:
                    place[other] = len(queue)
                    queue.append(other)
    placed = []
    for number, (source, kept, changed), support in zip(numbers, members, supports, strict=True):
        own, changed = [place[wire] for wire in kept], tuple([place[wire] for wire in changed])
        kept = tuple(sorted(own) if sources[source].kind == Kind.PHASE else own)
        key = (operations.layers[number], bool(changed), changed[0] if changed else ranks[support], number)
        placed.append((key, Operation(source, kept, changed)))
    letter_of = dict(zip(root, letters, strict=True))
    ordered = Operations(sources, [operation for _, operation in sorted(placed)])
    return Cone("".join([letter_of[wire] for wire in queue[: len(root)]]), len(queue), ordered)
