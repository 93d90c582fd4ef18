"""Finds the groups of qubits whose number of ones a run of gates fixes, or keeps.

Single gates need not keep it: RXX and RYY do so only together. So gates are multiplied out into a *block* until that
changes the number by one amount, whatever it is given. A block that grows too large first, or never does, is a *leak*.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from .gates import Gate
from .sectors import Group, Sector

_MOST_ENTRIES = 1 << 16
_ROUNDING = 1e-12


class Changes(NamedTuple):
    """Qubits that pass ones among them, with how many are added; and those of which nothing is known."""

    groups: Sequence[Group]
    leaks: frozenset[int] = frozenset()


class _Block(NamedTuple):
    """A matrix, whose columns are the strings that it may be given, with the ``ones`` of each."""

    qubits: tuple[int, ...]
    matrix: np.ndarray
    ones: np.ndarray

    def joined(self, other: "_Block") -> "_Block":
        ones = np.add.outer(self.ones, other.ones).ravel()
        return _Block(self.qubits + other.qubits, np.kron(self.matrix, other.matrix), ones)

    def after(self, gate: Gate) -> "_Block":
        tensor = self.matrix.reshape((2,) * len(self.qubits) + (-1,)).astype(complex)
        axes = [self.qubits.index(qubit) for qubit in gate.all_qubits]
        acted = np.moveaxis(tensor, axes, range(len(axes)))[tuple(bit for _, bit in gate.controls)]
        acted[...] = (gate.matrix @ acted.reshape(len(gate.matrix), -1)).reshape(acted.shape)
        return self._replace(matrix=tensor.reshape(self.matrix.shape))

    def added(self) -> int | None:
        rows, columns = np.nonzero(np.abs(self.matrix) > _ROUNDING)
        amounts = np.bitwise_count(rows) - self.ones[columns]
        return None if np.ptp(amounts) else int(amounts[0])


def _changes(gates: Iterable[Gate], zeros: Iterable[int], eager: bool) -> Changes:
    """``zeros`` start as |0>. Unless it is ``eager``, blocks stay open to the end, and so forget nothing."""
    fresh, groups, leaks, open_at = set(zeros), list[Group](), set[int](), dict[int, _Block]()

    def close(block: _Block) -> bool:
        if (added := block.added()) is not None:
            groups.append(Group(block.qubits, added))
        return added is not None

    for gate in gates:
        qubits = gate.all_qubits
        if open_at.keys().isdisjoint(qubits) and np.count_nonzero(gate.matrix) == np.count_nonzero(
            gate.matrix.diagonal()
        ):
            continue
        sizes = {qubit: 1 if qubit in fresh else 2 for qubit in qubits if qubit not in open_at}
        parts = [*{id(open_at[qubit]): open_at[qubit] for qubit in qubits if qubit in open_at}.values()]
        parts += [_Block((qubit,), np.eye(2, size), np.arange(size)) for qubit, size in sizes.items()]
        touched = [qubit for part in parts for qubit in part.qubits]
        fresh.difference_update(touched)
        for qubit in touched:
            open_at.pop(qubit, None)
        if not leaks.isdisjoint(touched) or np.prod([float(part.matrix.size) for part in parts]) > _MOST_ENTRIES:
            leaks.update(touched)
            continue
        block = parts[0]
        for part in parts[1:]:
            block = block.joined(part)
        block = block.after(gate)
        if not (eager and close(block)):
            open_at |= dict.fromkeys(touched, block)
    for block in {id(block): block for block in open_at.values()}.values():
        if not close(block):
            leaks.update(block.qubits)
    return Changes(groups, frozenset(leaks))


def made_by(gates: Sequence[Gate], qubits: int) -> Changes:
    """Of gates on |0...0>."""
    whole = _changes(gates, range(qubits), False)
    return min(whole, _changes(gates, range(qubits), True), key=lambda own: len(own.leaks)) if whole.leaks else whole


def kept_by(gates: Sequence[Gate]) -> Changes:
    """Of gates on any state. Being unitary, they can add nothing."""
    return _changes(gates, (), True)


def sector_after(runs: Sequence[Changes], qubits: int) -> Sector:
    """Of the state after all ``runs``, of which the first starts from |0...0>."""
    graph, groups = nx.empty_graph(qubits), [group for run in runs for group in run.groups]
    ones, leaks = np.zeros(qubits, int), {qubit for run in runs for qubit in run.leaks}
    for own, added in groups:
        nx.add_path(graph, own)
        ones[own[0]] += added
    parts = (sorted(part) for part in nx.connected_components(graph) if leaks.isdisjoint(part))
    return Sector(tuple(Group(tuple(part), int(ones[part].sum())) for part in parts))
