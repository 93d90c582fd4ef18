"""Finds the strings of X that commute with every operation of a circuit. Each one halves its state.

A string is a mask of wires. An operation lets it through if it has an even overlap with each of the operation's
*checks*: a phase has one, its own wires, and a mixer has none. So the strings are a null space over GF(2). MaxCut has
one for each connected part, and LABS has two: all qubits, and every other one.

No string flips a wire that is read as X or Y, that is in a lone rotation about over six Z, or that a gate on over ten
qubits touches. A dense matrix on over six qubits rules them all out.
"""

import collections
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..compiler.machine import TABLE_BITS
from ..network.network import MOST_SYMMETRIES, Labels
from .operations import ONES, WIDEST_PHASE, Kind, Source


def mask_of(wires: Iterable[int]) -> int:
    return sum([1 << wire for wire in wires])


def checks_of(source: Source, wires: Labels) -> list[int]:
    """``wires`` are those that it keeps, then those that it changes."""
    if source.kind == Kind.MIXER or source == ONES:
        return []
    if source.terms:
        return [*map(mask_of, source.terms.on(wires))]
    if source.kind == Kind.MATRIX and not source.chained:
        return [mask_of(wire for n, wire in enumerate(wires) if check >> n & 1) for check in source.checks]
    if source.kind == Kind.PHASE and len(wires) <= WIDEST_PHASE:
        return [mask_of(wires)]
    # Each tensor must be symmetric by itself, and those of a wide phase or of a chain of controls are not.
    return [1 << wire for wire in wires]


def null_space(rows: Iterable[int], count: int) -> list[int]:
    """A basis of the masks of ``count`` bits that have an even overlap with every row."""
    basis = [1 << n for n in range(count)]
    for row in rows:
        if odd := next((mask for mask in basis if (mask & row).bit_count() % 2), 0):
            basis = [mask ^ odd if (mask & row).bit_count() % 2 else mask for mask in basis if mask != odd]
    return basis


def _invariances(tensor: np.ndarray, kept: int, changed: int, within: float) -> Iterator[int]:
    """A basis of the strings that leave a tensor as it is."""
    flat, masks = tensor.ravel(), np.arange(1, 1 << kept + changed)
    strides = [1 << tensor.ndim - 1 - n for n in range(kept + changed)]
    strides[kept:] = [stride | stride >> changed for stride in strides[kept:]]
    moves = (masks[:, None] >> np.arange(kept + changed) & 1) @ np.array(strides, np.int64)
    while len(masks):
        gaps = np.abs(flat[np.arange(flat.size) ^ moves[0]] - flat)
        if gaps[worst := gaps.argmax()] < within:
            yield (found := int(masks[0]))
            left = masks & (found & -found) == 0
        else:
            left = np.abs(flat[worst ^ moves] - flat[worst]) < within
            left[0] = False
        masks, moves = masks[left], moves[left]


def matrix_checks(tensor: np.ndarray, kept: int, changed: int, within: float) -> Labels:
    """For ``Source.checks``. One that is too large for a table is not searched."""
    strings = _invariances(tensor, kept, changed, within) if tensor.ndim <= TABLE_BITS else ()
    return tuple(null_space(strings, kept + changed))


def symmetries(checks: Iterable[int], count: int) -> list[int]:
    """The strings to use: the widest. The flip of all wires comes first, if it is one."""
    rows, everything = set(checks), (1 << count) - 1
    basis = sorted(null_space(sorted(rows), count), key=int.bit_count, reverse=True)
    if not any(row.bit_count() % 2 for row in rows):
        # Each mask has a wire that no other has, so this is their sum, and can stand in for any of them.
        basis = [everything, *basis[:-1]]
    return basis[:MOST_SYMMETRIES]


def interleaved(strings: Sequence[int], count: int) -> dict[int, float]:
    """Turns for the wires that spread each string evenly. A pass that holds all of a string does twice the work."""
    kinds = collections.defaultdict[Labels, list[int]](list)
    for wire in range(count):
        kinds[tuple(string >> wire & 1 for string in strings)].append(wire)
    return {wire: (n + 0.5) / len(wires) for wires in kinds.values() for n, wire in enumerate(wires)}
