"""Passes that measure as they go: the way back of a round trip (``Network.stops``).

The way back is a circuit in *stages*, counted from 0. A stage undoes the phases exp(-iγ c Z...Z) of one layer, and then
the mixers exp(-iβX) of the layer before. A gate's generator commutes with the gate, and with whatever a pass takes out
of turn, so its expectation is summed where the gate is undone. Each stage has two sums: the *cost*, Σ c <Z...Z> over
its phases, and the *flips*, Σ <X> / 2 over its mixers.

An entry of a table is four floats: f cos γw, f sin γw, w and tan β. Here w is the cost of the operation's phases, and f
is cos β in a gate and otherwise 1. Every phase of a gate has the gate's own label, so an entry is for the value 0 of
that label, and the value 1 has -w. With cos β taken out, a mixer is (1, i tan β), and a gate takes twelve multiply-adds
where a matrix takes sixteen. That pays for most of the six that measure.

The last stage of a closed trip has *projections* onto |+> in place of mixers. With β = π/4, and π/4 added to its phase,
a gate leaves (a + b) / √2 where its wire is 0, and the store drops the other half. Until then the pass keeps its norm.
Its result does not, so it also measures its input's: as the cost 1, in a stage after the last.
"""

import bisect
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..network.network import Network
from .steps import Apply, Pass, Undo


class UndoTables:
    """Where the tables of a program's ``Undo`` operations lie, and the phases that each holds."""

    def __init__(self) -> None:
        self._tables: list[tuple[int, ...]] = []
        self._terms: list[tuple[int, int]] = []

    def add(self, undo: Undo, offset: int, bits: int, planar: bool, places: Mapping[int, int]) -> None:
        """``places`` gives each wire's bit in the number of an entry. Wires that share a bit put their parity there."""
        start = len(self._terms)
        for node, labels in undo.terms:
            # The gate's own label and a symmetric tensor's pin have no place, and count as 0.
            wires = {wire for label, wire in undo.wires.items() if label in labels} & places.keys()
            self._terms.append((node, sum({1 << places[wire] for wire in wires})))
        self._tables.append((offset, bits, planar, undo.stage, undo.wire is not None, start, len(self._terms)))

    @functools.cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of ``offset, bits, planar, stage, is a gate, first term, end of terms``, and terms: ``input, mask``."""
        return np.array(self._tables, np.int64).reshape(-1, 7), np.array(self._terms, np.int64).reshape(-1, 2)


def _stage(operation: Apply, network: Network) -> int:
    return bisect.bisect_right(network.stops, operation.nodes[0]) - 2


def _undoing(operations: Sequence[Apply], network: Network, first_stage: int) -> Iterator[Undo]:
    """A wide term comes as a run of operations that share a label, which the last one sums. They become one."""
    choices = {operation.summed for operation in operations if operation.new is None} - {None}
    for choice, group in itertools.groupby(operations, lambda op: choices.intersection([op.summed, *op.wires])):
        members = list(group)
        if choice:
            wires = {label: wire for op in members for label, wire in op.wires.items() if label not in choice}
            (node,) = (node for op in members for node in op.nodes if len(network.inputs[node]) == 1)
            stage = _stage(members[0], network)
            yield Undo((node,), wires, stage=stage, slot=stage - first_stage, terms=((node, tuple(wires)),), wide=True)
            continue
        for op in members:
            stage = _stage(op, network)
            terms = tuple((node, network.inputs[node]) for node in op.nodes if op.new not in network.inputs[node])
            yield Undo(**vars(op), stage=stage, slot=stage - first_stage, terms=terms)


def measured(step: Pass, network: Network) -> tuple[Pass, range, int]:
    """A pass of the way back in terms of ``Undo``, its stages and its projections. Any other pass stays as it is."""
    applied = [operation for operation in step.operations if isinstance(operation, Apply)]
    # A sum with no tensor of its own ends a projection.
    operations = [operation for operation in applied if operation.nodes]
    # Whatever the host has contracted is on the way out.
    if not network.stops or not any(
        network.stops[1] <= node < len(network.inputs) for op in operations for node in op.nodes
    ):
        return step, range(0), 0
    stages = [_stage(operation, network) for operation in operations]
    first, last, projections = min(stages), max(stages), len(applied) - len(operations)
    undoing = [*_undoing(operations, network, first)]
    if projections:
        last += 1
        undoing.append(Undo((), {}, stage=last, slot=last - first, terms=((len(network.inputs), ()),)))
    return dataclasses.replace(step, operations=(*step.loads, *undoing)), range(first, last + 1), projections
