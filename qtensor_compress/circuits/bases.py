"""Sorts Pauli strings into groups that commute, and finds the gates that make each group diagonal.

A group is then read from the state at once. Strings that agree on every wire need only gates on single wires. Others
take a Clifford circuit, whose tableau is updated as in Aaronson and Gottesman, arXiv:quant-ph/0406196.
"""

import collections
import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..network.network import Labels
from .fusing import Action
from .gates import HADAMARD
from .operations import Source

#: Wires, ascending, and a letter for each.
String = tuple[Labels, str]
#: A source, with the wires that it keeps and those that it changes.
Step = tuple[Source, Labels, Labels]

_MATRICES = {"h": HADAMARD, "s": np.diag([1, 1j]), "cx": np.eye(4)[[0, 1, 3, 2]], "cz": np.diag([1, 1, 1, -1])}
_READING_GATES = 12  # a reading takes as long as this many gates


class Basis(NamedTuple):
    """After its ``gates``, string ``members[i]`` is ``signs[i]`` times Z on ``wires[i]``."""

    gates: list[tuple[str, Labels]]
    members: list[int]
    wires: list[Labels]
    signs: np.ndarray


COMPUTATIONAL = Basis([], [], [], np.zeros(0))


class _Tableau:
    def __init__(self, strings: Sequence[String]) -> None:
        self.wires = sorted({wire for wires, _ in strings for wire in wires})
        column = {wire: n for n, wire in enumerate(self.wires)}
        self.x, self.z = np.zeros((2, len(self.wires), len(strings)), bool)
        for row, (wires, letters) in enumerate(strings):
            for wire, letter in zip(wires, letters, strict=True):
                self.x[column[wire], row], self.z[column[wire], row] = letter != "Z", letter != "X"
        self.negative, self.gates = np.zeros(len(strings), bool), list[tuple[str, Labels]]()

    def apply(self, name: str, a: int, b: int = -1) -> None:
        x, z = self.x, self.z
        self.gates.append((name, (self.wires[a],) if b < 0 else (self.wires[a], self.wires[b])))
        if name == "cx":
            self.negative ^= x[a] & z[b] & ~(x[b] ^ z[a])
            x[b], z[a] = x[b] ^ x[a], z[a] ^ z[b]
        elif name == "cz":
            self.negative ^= x[a] & x[b] & (z[a] ^ z[b])
            z[a], z[b] = z[a] ^ x[b], z[b] ^ x[a]
        else:
            self.negative ^= x[a] & z[a]
            x[a], z[a] = (z[a].copy(), x[a].copy()) if name == "h" else (x[a], z[a] ^ x[a])

    def diagonalise(self) -> None:
        x, z = self.x, self.z
        for a in np.flatnonzero(x.any(axis=1)).tolist():
            if (x[a] == z[a]).all():
                self.apply("s", a)
            if not z[a].any():
                self.apply("h", a)
        # Each string in turn becomes X on one wire, on which those before it then have no Z, since they commute.
        for row in range(len(self.negative)):
            if x[:, row].any():
                a, *others = np.flatnonzero(x[:, row]).tolist()
                for b in others:
                    self.apply("cx", a, b)
                for b in np.flatnonzero(z[:, row]).tolist():
                    self.apply("s", a) if b == a else self.apply("cz", a, b)
                self.apply("h", a)


def _basis(strings: Sequence[String], members: list[int]) -> Basis:
    tableau = _Tableau([strings[member] for member in members])
    tableau.diagonalise()
    wires = [tuple(tableau.wires[n] for n in np.flatnonzero(column)) for column in tableau.z.T]
    return Basis(tableau.gates, members, wires, np.where(tableau.negative, -1.0, 1.0))


def _grouped(strings: Sequence[String], wire_by_wire: bool) -> list[Basis]:
    """Each group in turn takes every string that fits. Sets of strings are the bits of a number.

    Diagonal strings come first, and then the longest, which are the hardest to place.
    """
    order = sorted(range(len(strings)), key=lambda n: (bool(strings[n][1].strip("Z")), -len(strings[n][0])))
    #: For each wire and letter, the strings that have another letter there.
    others = collections.defaultdict[tuple[int, str], int](int)
    for bit, number in enumerate(order):
        for wire, letter in zip(*strings[number], strict=True):
            for other in "XYZ".replace(letter, ""):
                others[wire, other] |= 1 << bit
    groups, left = [], (1 << len(order)) - 1
    while fitting := left:
        members = []
        while first := fitting & -fitting:
            members.append(order[first.bit_length() - 1])
            clashes = (others[pair] for pair in zip(*strings[members[-1]], strict=True))
            left ^= first
            fitting &= ~(first | functools.reduce(operator.or_ if wire_by_wire else operator.xor, clashes, 0))
        groups.append(_basis(strings, members))
    return groups


def _work(grouping: list[Basis]) -> int:
    changes = (change(*pair) for pair in zip([COMPUTATIONAL, *grouping], grouping, strict=False))
    return sum(_READING_GATES + sum(bool(changed) for _, _, changed in steps) for steps in changes)


def bases(strings: Sequence[String]) -> list[Basis]:
    """Each string is in one of them."""
    if not any(letters.strip("Z") for _, letters in strings):
        return [Basis([], list(range(len(strings))), [wires for wires, _ in strings], np.ones(len(strings)))]
    simple = _grouped(strings, True)
    return simple if len(simple) == 1 else min(simple, _grouped(strings, False), key=_work)


def change(old: Basis, new: Basis) -> list[Step]:
    """From one basis to another, but for a phase."""
    gates = [(_MATRICES[name].conj().T, wires) for name, wires in reversed(old.gates)]
    gates += [(_MATRICES[name], wires) for name, wires in new.gates]
    merged: list[tuple[np.ndarray, Labels]] = []
    pending: dict[int, np.ndarray] = {}
    for matrix, wires in gates:
        if len(wires) == 1:
            pending[wires[0]] = matrix @ pending.get(wires[0], np.eye(2))
        else:
            merged += [*((pending.pop(wire), (wire,)) for wire in wires if wire in pending), (matrix, wires)]
    steps = []
    for matrix, wires in (*merged, *((matrix, (wire,)) for wire, matrix in pending.items())):
        if step := _step(matrix.astype(complex).tobytes(), len(matrix)):
            source, kept, changed = step
            steps.append((source, tuple(wires[n] for n in kept), tuple(wires[n] for n in changed)))
    return steps


@functools.lru_cache(maxsize=1024)
def _step(entries: bytes, size: int) -> Step | None:
    """Of a matrix on its own wires, unless it is only a phase. The same few come again and again."""
    matrix = np.frombuffer(entries, complex).reshape(size, size)
    if np.allclose(matrix, matrix[0, 0] * np.eye(size)):
        return None
    tensor, kept, changed, _ = Action.of(matrix)
    return Source.constant(tensor), kept, changed
