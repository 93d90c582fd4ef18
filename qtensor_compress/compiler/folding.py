"""Folds an operation into a neighbour's table, where that neighbour already sums every wire that it does.

The host multiplies the two, and the device is spared one. Consecutive gates on the same wires fold, and so do gates on
one wire, and diagonals, beside a wider gate. Operations are neighbours if one commutes with all that lie between.
Two gates that can be shears stay apart, which is cheaper.
"""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from ..network.network import Network
from .fusion import Draft
from .shears import can_shear
from .steps import Apply, Load, Phases, Target

#: Folding may make a gate on one wire touch this many. Beyond that its table is slower to read than a second gate.
_MOST_WIRES = 6


class _Reach(NamedTuple):
    summed: frozenset[int] = frozenset()
    touched: frozenset[int] = frozenset()  # those too that it only depends on

    @classmethod
    def of(cls, operation: Apply) -> "_Reach":
        summed = frozenset([target.wire for target in operation.targets])
        return cls(summed, summed.union(operation.wires.values()))

    def joined(self, other: "_Reach") -> "_Reach":
        return _Reach(self.summed | other.summed, self.touched | other.touched)

    def commutes(self, other: "_Reach") -> bool:
        return self.summed.isdisjoint(other.touched) and other.summed.isdisjoint(self.touched)

    def holds(self, other: "_Reach") -> bool:
        if len(self.summed) == 1 and self.summed == other.summed and len(self.touched | other.touched) <= _MOST_WIRES:
            return True
        return other.summed <= self.summed and other.touched <= self.touched


def _joined(first: Apply, second: Apply) -> Apply:
    targets = {target.wire: target for target in first.targets}
    inner = tuple(target.summed for target in second.targets if target.wire in targets)
    for wire, summed, new in second.targets:
        targets[wire] = Target(wire, targets[wire].summed if wire in targets else summed, new)
    wires = {label: wire for label, wire in {**first.wires, **second.wires}.items() if wire not in targets}
    both = Apply.of(first.nodes + second.nodes, wires, [*targets.values()])
    return dataclasses.replace(both, inner=first.inner + inner + second.inner)


def _add(run: list[tuple[Apply, _Reach]], operation: Apply, network: Network) -> None:
    reach, between = _Reach.of(operation), _Reach()
    for place in reversed(range(len(run))):
        earlier, other = run[place]
        if (reach.holds(other) or other.holds(reach)) and not (
            can_shear(operation, network) and can_shear(earlier, network)
        ):
            both = _joined(earlier, operation), reach.joined(other)
            if reach.commutes(between) and other.holds(reach):
                run[place] = both
                return
            if other.commutes(between):
                operation, reach = both
                del run[place]
                continue
        between = between.joined(other)
    run.append((operation, reach))


def _fold(operations: Iterable[Apply | Load], network: Network) -> list[Apply | Load]:
    done, run = list[Apply | Load](), list[tuple[Apply, _Reach]]()
    for operation in operations:
        # Nothing moves past a load or a diagonal, or past a sum that leaves its wire empty for any label to take.
        if isinstance(operation, Load | Phases) or (operation.wire is not None and operation.new is None):
            done += [*(each for each, _ in run), operation]
            run.clear()
        else:
            _add(run, operation, network)
    return done + [each for each, _ in run]


def folded(draft: Draft, network: Network) -> Draft:
    return dataclasses.replace(draft, operations=_fold(draft.operations, network))
