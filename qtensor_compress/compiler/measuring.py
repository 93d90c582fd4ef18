"""Passes that measure as they go: the way back of a round trip (``Network.groups``).

The way back undoes phases exp(-iθc Z...Z), mixers exp(-iβX), and ``ORDINARY`` tensors, by the same tables and shears as
any other pass. A rotation's generator commutes with it, and with whatever a pass takes out of turn. So <X> / 2, the
*flips*, is summed just after a mixer's shears. A phase's *cost*, c <Z...Z>, can be summed at any time that all its
labels are there, and one ``Measure`` takes the squares for as many phases as it can. Rotations of one *group* share a
sum.

A wire's last gate is a *projection* onto |+>: a Hadamard gate, of whose result the store keeps one half. Until then the
pass keeps its norm. Its result does not, so it also measures its input's, as the cost of the scalar one.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

from ..network.network import CONSTANT, ORDINARY, Diagonal, Form, Network
from .shears import Shearing
from .steps import Apply, Cost, Measure, Pass, Phases, Step


class WayBack:
    """Rewrites the passes of one, as shears and terms of its own ``network``."""

    def __init__(self, network: Network, steps: Iterable[Step]) -> None:
        self._given, self._inputs, self._diagonals = network, [*network.inputs], list[Diagonal]()
        self._forms = [*map(network.form, range(len(network.inputs)))]
        # Whatever the host has contracted is on the way out.
        nodes = range(network.stops[-1], len(network.inputs))
        self._operations = {
            step: [*self._rewritten(applied)]
            for step in steps
            if isinstance(step, Pass)
            and (applied := [operation for operation in step.operations if isinstance(operation, Apply)])
            and any(node in nodes for operation in applied for node in operation.nodes)
        }
        #: It knows the form of each rotation.
        self.network = dataclasses.replace(
            network, inputs=tuple(self._inputs), diagonals=tuple(self._diagonals), forms=tuple(self._forms)
        )
        self._shearing = Shearing(self.network)

    def __contains__(self, step: Pass) -> bool:
        return step in self._operations

    def _measure(self, node: int, wires: dict[int, int]) -> Iterator[Measure]:
        if (group := self._given.group(node)) != CONSTANT:
            own = {label: wires[label] for label in self._inputs[node] if label in wires}
            yield Measure((), {}, costs=(Cost(node, group, own),))

    def _split(self, operation: Apply) -> Iterator[Apply]:
        wires = {**operation.wires, **{target.summed: target.wire for target in operation.targets}}
        ordinary, mixes = tuple(node for node in operation.nodes if self._given.group(node) == ORDINARY), False
        for node in operation.nodes:
            if node in ordinary:
                continue
            if operation.new is None or operation.new not in self._inputs[node]:
                self._forms[node] = Form.PHASES
                yield from self._measure(node, wires)
                continue
            # Both matrices are symmetric, so their labels may come in either order.
            assert operation.summed is not None
            self._inputs[node], mixes = (operation.new, operation.summed), True
            self._forms[node] = Form.UNITARY if self._given.group(node) == CONSTANT else Form.X_UNITARY
        if mixes and ordinary:
            yield Apply(ordinary, {x: wires[x] for node in ordinary for x in self._inputs[node] if x in wires})
            operation = dataclasses.replace(operation, nodes=tuple(n for n in operation.nodes if n not in ordinary))
        yield operation

    def _rewritten(self, operations: Sequence[Apply]) -> Iterator[Apply]:
        """A wide phase comes as a run of operations that share a label, which the last one sums.

        The state has no meaning in the middle of it, so it becomes a diagonal of one term.
        """
        choices = {operation.summed for operation in operations if operation.new is None and operation.nodes} - {None}
        for choice, run in itertools.groupby(operations, lambda op: choices.intersection([op.summed, *op.wires])):
            members = list(run)
            if not choice:
                yield from itertools.chain.from_iterable(map(self._split, members))
                continue
            wires = {label: wire for op in members for label, wire in op.wires.items() if label not in choice}
            (node,) = (node for op in members for node in op.nodes if len(self._inputs[node]) == 1)
            assert self._given.group(node) != ORDINARY, "a gate of the way back was not applied in place"
            self._inputs[node] = tuple(wires)
            self._diagonals.append(Diagonal((node,), ((1 << len(wires)) - 1,)))
            yield from self._measure(node, wires)
            yield Phases((node,), wires, terms=1)

    def measured(self, step: Pass) -> tuple[Pass, int]:
        """The pass as it is to run, and the number of its projections."""
        sheared = self._shearing(dataclasses.replace(step, operations=(*step.loads, *self._operations[step])), False)
        # A sum that leaves its wire empty ends a projection.
        kept = [op for op in sheared.operations if not (isinstance(op, Apply) and op.targets and op.new is None)]
        projections = len(sheared.operations) - len(kept)
        begun = sum(self._forms[node] == Form.UNITARY for op in self._operations[step] for node in op.nodes)
        assert begun == projections, "a gate of the way back was not applied in place"
        if projections:
            kept.append(Measure((), {}, costs=(Cost(len(self._inputs), CONSTANT, {}),)))
        return dataclasses.replace(step, operations=tuple(kept)), projections
