"""Rewrites unitary gates on one wire as phases and shears, which take a third of the arithmetic.

Up to phases before and after, such a gate is a rotation about X, and that is two shears after a scaling::

    [c  is]   [1     0] [1  isc] [c    0]
    [is  c] = [is/c  1] [0    1] [0  1/c]

A gate whose c is small is such a rotation and then a swap. The scaling joins the phases *before*, and those join all
others that are due in one table (see ``rounds.py``). The phases *after* wait for the gate that sums the new label,
which may be in a later pass: only at the end of a leg must a stored state have them all. A gate that commutes with X
has none, so a symmetric state stays symmetric.
"""

import dataclasses
from collections.abc import Iterator, Sequence

from ..network.network import ORDINARY, Form, Network
from .steps import Apply, Load, Pass


def factor(node: int, after: bool) -> int:
    """The number that stands, among nodes, for a gate's phases before or after."""
    return ~(2 * node + after)


def gate_of(number: int) -> tuple[int, bool]:
    """The inverse of ``factor``."""
    return ~number >> 1, bool(~number & 1)


@dataclasses.dataclass(frozen=True)
class Term(Apply):
    """One node that is phases, or a gate's factor."""

    #: It must go in its own gate's stage. Its scaling is not unitary, so nothing can be measured between the two.
    late: bool = False


@dataclasses.dataclass(frozen=True)
class Shear(Apply):
    """One node that is a gate, less its factors."""

    #: Of a way back. From 0 up, its flips are measured.
    group: int = ORDINARY


def can_shear(operation: Apply, network: Network) -> bool:
    """Whether it is nothing but phases, and at most one unitary on its one wire."""
    if type(operation) is not Apply or operation.more or operation.inner or not network.forms:
        return False
    others = [node for node in operation.nodes if network.form(node) != Form.PHASES]
    if operation.wire is None:
        return not others
    ends = (operation.new, operation.summed)
    if len(others) != 1 or network.form(others[0]) == Form.ANY or network.inputs[others[0]] != ends:
        return False
    return sum(set(ends) <= set(network.inputs[node]) for node in operation.nodes) == 1


class Shearing:
    """Takes the passes of a state in their order."""

    def __init__(self, network: Network) -> None:
        self._network = network
        #: For each label, the phases after its gate that the state still lacks.
        self._owed: dict[int, int] = {}

    def _terms(self, nodes: Sequence[int], wires: dict[int, int]) -> Iterator[Term]:
        return (Term((node,), {x: wires[x] for x in self._network.inputs[node] if x in wires}) for node in nodes)

    def _split(self, operation: Apply) -> Iterator[Apply]:
        network, targets = self._network, operation.targets
        owed = [(self._owed.pop(summed), {summed: wire}) for wire, summed, _ in targets if summed in self._owed]
        if not can_shear(operation, network):
            yield dataclasses.replace(operation, nodes=(*[node for node, _ in owed], *operation.nodes))
        elif not targets:
            yield from self._terms(operation.nodes, dict(operation.wires))
        else:
            ((wire, summed, new),), wires = targets, dict(operation.wires)
            assert new is not None
            (gate,) = (node for node in operation.nodes if network.form(node) != Form.PHASES)
            later = [node for node in operation.nodes if node != gate and new in network.inputs[node]]
            yield from (Term((node,), own) for node, own in owed)
            yield Term((factor(gate, False),), {summed: wire}, late=network.group(gate) != ORDINARY)
            yield from self._terms([n for n in operation.nodes if n != gate and n not in later], wires | {summed: wire})
            yield Shear((gate,), {}, wire, summed, new, group=network.group(gate))
            yield from self._terms(later, wires | {new: wire})
            if network.form(gate) == Form.UNITARY:
                self._owed[new] = factor(gate, True)

    def __call__(self, step: Pass, settle: bool) -> Pass:
        """The result lacks no phases if it is to ``settle``, unless only its squares are wanted."""
        operations = [own for op in step.operations for own in ([op] if isinstance(op, Load) else self._split(op))]
        if settle:
            wire_of = {step.result.labels[column.bit_length() - 1]: wire for wire, column in step.columns.items()}
            if not step.result.summed:
                operations += [Term((node,), {label: wire_of[label]}) for label, node in self._owed.items()]
            self._owed = {}
        return dataclasses.replace(step, operations=tuple(operations))
