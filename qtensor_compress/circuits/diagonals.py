"""Finds the generators whose products of Z are so many that a pass should apply them all at once."""

import collections
import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..compiler.machine import TABLE_BITS
from ..driver.job import digest
from ..network.network import Labels
from .circuit import AnyGate, Circuit
from .evolutions import Evolution
from .gates import Gate, Rotation
from .observable import Observable, Term

_MOST_QUBITS = 63  # of a mask
#: With fewer neighbours to a qubit, single phases cost less: they share tables, and let layers overlap in a pass.
LEAST_NEIGHBOURS = 10


class Terms:
    """Σ c Z...Z, on an operation's wires by their places in it. Every layer with this generator shares one.

    If it is ``stepping``, each term after the first has the next angle, and otherwise the same.
    """

    def __init__(self, terms: Sequence[Term], stepping: bool = False) -> None:
        self.qubits = tuple(sorted({qubit for term in terms for qubit in term.qubits}))
        place = {qubit: n for n, qubit in enumerate(self.qubits)}
        self.supports = [tuple([place[qubit] for qubit in term.qubits]) for term in terms]
        self.masks = tuple([sum([1 << n for n in support]) for support in self.supports])
        self.coefficients = np.array([term.coefficient for term in terms], float)
        self.offsets = np.arange(len(terms)) * stepping
        self._name = digest(self.masks, *[stepping] * stepping, arrays=[self.coefficients])

    def on(self, wires: Labels) -> list[Labels]:
        """Each term's wires, ascending."""
        return [tuple(sorted([wires[n] for n in support])) for support in self.supports]

    def __repr__(self) -> str:
        return f"<Terms {self._name}>"

    def __hash__(self) -> int:
        return hash(self._name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Terms) and self._name == other._name


class Split(NamedTuple):
    """A generator's terms that go as one diagonal, if any do, and those that go one by one."""

    diagonal: Terms | None
    others: Sequence[Term]

    @classmethod
    def of(cls, generator: Observable, qubits: int, stepping: bool = False) -> "Split":
        """In a circuit of so many ``qubits``. The host does a narrow one alone, in complex128."""
        own = [term for term in generator.terms if term.qubits and term.is_diagonal]
        if qubits <= TABLE_BITS or len(own) < len(generator.qubits):
            return cls(None, generator.terms)
        near = collections.defaultdict[int, set[int]](set)
        for term in own:
            for qubit in term.qubits:
                near[qubit].update(term.qubits)
        if not 0 < len(near) <= _MOST_QUBITS or sum(map(len, near.values())) < (1 + LEAST_NEIGHBOURS) * len(near):
            return cls(None, generator.terms)
        return cls(Terms(own, stepping), [term for term in generator.terms if not (term.qubits and term.is_diagonal)])


Piece = Gate | Evolution | tuple[Rotation, Split]


def split_gates(circuit: Circuit) -> Iterator[Piece]:
    """Neighbouring rotations about Z count as one, if together they make a diagonal.

    They must have one angle, or be single terms whose angles are parameters that follow each other.
    """
    return _by_steps(_by_angles(circuit), circuit)


def _by_steps(pieces: Iterable[Piece], circuit: Circuit) -> Iterator[Piece]:
    numbers = {name: number for number, name in enumerate(circuit.parameters)}
    split = functools.cache(lambda terms: Split.of(Observable(terms), circuit.qubits, stepping=True))

    def key(numbered: tuple[int, Piece]) -> int | None:
        place, piece = numbered
        if not isinstance(piece, tuple) or piece[0].parameters != (piece[0].angle,):
            return None
        terms, constant = piece[0].generator.terms, piece[0].generator.constant
        single = len(terms) == 1 and terms[0].qubits and terms[0].is_diagonal and not constant
        return numbers[piece[0].angle] - place if single else None

    for step, group in itertools.groupby(enumerate(pieces), key):
        run = [piece for _, piece in group]
        rotations = [] if step is None else [piece[0] for piece in run if isinstance(piece, tuple)]
        if len(rotations) > 1 and (whole := split(tuple([own.generator.terms[0] for own in rotations]))).diagonal:
            run = [(rotations[0], whole)]
        yield from run


def _by_angles(circuit: Circuit) -> Iterator[Piece]:
    split = functools.cache(functools.partial(Split.of, qubits=circuit.qubits))
    is_diagonal = functools.cache(lambda generator: all(term.is_diagonal for term in generator.terms))
    joined = functools.cache(Observable)

    def key(gate: AnyGate) -> tuple[Hashable] | None:
        return (gate.angle,) if isinstance(gate, Rotation) and is_diagonal(gate.generator) else None

    for angle, group in itertools.groupby(circuit.gates, key):
        gates = list(group)
        if angle and len(gates) > 1:
            generators = [gate.generator for gate in gates if isinstance(gate, Rotation)]
            terms = tuple([term for generator in generators for term in generator.terms])
            if split(whole := joined(terms, sum(generator.constant for generator in generators))).diagonal:
                gates = [Rotation(whole, *angle)]
        yield from ((gate, split(gate.generator)) if isinstance(gate, Rotation) else gate for gate in gates)
