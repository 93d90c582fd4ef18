"""One term's light cone, and its network: the gates that do not cancel between ket and bra."""

import collections
import itertools
from typing import NamedTuple

from ..network.network import Labels, Network
from .gates import Gate, phase_gate, phase_tensors
from .problem import Problem


class Shape(NamedTuple):
    """A cone with its qubits renumbered outwards from the observed term, so that equal cones mostly compare equal."""

    observed: int  # how many qubits; they are the first
    depths: Labels  # for each qubit, the layers whose mixer acts on it
    terms: tuple[Labels, ...]

    @property
    def tensors(self) -> int:
        """About how many its network has: each gate comes in the ket and in the bra."""
        return 2 * (sum(self.depths) + sum(self.depths[term[0]] for term in self.terms))


def shape_of(problem: Problem, touching: dict[int, list[int]], term: int, layers: int) -> tuple[Shape, list[int]]:
    """Also gives the problem's number for each term of the shape."""
    root = problem.terms[term][1]
    depth, frontier, inside = dict.fromkeys(root, layers), root, set[int]()
    for remaining in range(layers - 1, -1, -1):
        reached = {number for qubit in frontier for number in touching[qubit]} - inside
        inside |= reached
        frontier = tuple({qubit for number in reached for qubit in problem.terms[number][1] if qubit not in depth})
        depth.update(dict.fromkeys(frontier, remaining))
    degree = collections.Counter(qubit for number in inside for qubit in problem.terms[number][1])
    queue = sorted(root, key=lambda qubit: -degree[qubit])
    place, numbers = {qubit: n for n, qubit in enumerate(queue)}, []

    def rank(number: int) -> list[tuple[int, int]]:
        return sorted((place.get(qubit, len(depth)), -degree[qubit]) for qubit in problem.terms[number][1])

    for qubit in queue:
        for number in sorted(inside.intersection(touching[qubit]), key=lambda n: (rank(n), n)) if depth[qubit] else ():
            inside.remove(number)
            numbers.append(number)
            for other in problem.terms[number][1]:
                if other not in place:
                    place[other] = len(queue)
                    queue.append(other)
    terms = tuple(tuple(sorted(place[qubit] for qubit in problem.terms[number][1])) for number in numbers)
    return Shape(len(root), tuple(depth[qubit] for qubit in queue), terms), numbers


def network_of(shape: Shape) -> tuple[Network, list[tuple[Gate, int | None]]]:
    """With each tensor's gate and, for a phase, the term that gives its coefficient. Kets come first, in time order."""
    spare = itertools.count()
    kets = [[next(spare) for _ in range(depth + 1)] for depth in shape.depths]
    bras = [[*(next(spare) for _ in ket[1:]), ket[-1]] for ket in kets]
    tensors: list[tuple[Labels, Gate, int | None]] = [((ket[0],), Gate("half"), None) for ket in kets if len(ket) == 1]
    for conjugate, wires in enumerate((kets, bras)):
        side: list[tuple[Labels, Gate, int | None]] = []
        for layer in range(shape.depths[0]):
            for number, term in enumerate(shape.terms):
                if shape.depths[term[0]] > layer:
                    for kind, labels in phase_tensors(tuple(wires[qubit][layer] for qubit in term), spare):
                        side.append(
                            (
                                labels,
                                phase_gate(kind, layer, bool(conjugate), 0, len(term)),
                                None if kind == "sign" else number,
                            )
                        )
            mixer = Gate("mixer" if layer else "first mixer", layer, bool(conjugate))
            side += [((wire[layer + 1], wire[layer]), mixer, None) for wire in wires if len(wire) > layer + 1]
        tensors += (
            reversed(side) if conjugate else side + [((ket[-1],), Gate("z"), None) for ket in kets[: shape.observed]]
        )
    return Network(tuple(labels for labels, _, _ in tensors)), [(gate, number) for _, gate, number in tensors]
