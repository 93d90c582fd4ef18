"""A gate that is one matrix at every angle: exp(-iθH) for any small Hermitian H.

As rotations, XX + YY takes eight gates on one qubit, and a phase on one string takes a term for each set of its qubits.
As a matrix it is one operation. Gradients know only rotations, so they take it apart.
"""

import dataclasses
import functools
from collections.abc import Hashable, Iterator

import numpy as np
import scipy.linalg

from .gates import MAX_MATRIX_QUBITS, PAULIS, Gate, Rotation
from .observable import Observable, Term

Controls = tuple[tuple[int, int], ...]
#: Beyond these, the controls of a gate that is taken apart are gathered on a spare qubit.
_MOST_DIRECT_CONTROLS = 3
_ROUNDING = 1e-14


class Spectrum:
    """Of a Hermitian matrix. Gates with one generator share it."""

    def __init__(self, generator: np.ndarray) -> None:
        self.values, self.vectors = generator.diagonal().real, np.eye(len(generator))
        if np.count_nonzero(generator) > np.count_nonzero(self.values):
            self.values, self.vectors = np.linalg.eigh(generator)

    @functools.cached_property
    def projectors(self) -> np.ndarray:
        return np.einsum("ik,jk->kij", self.vectors, self.vectors.conj())

    def matrix(self, angle: float) -> np.ndarray:
        return np.tensordot(np.exp(-1j * angle * self.values), self.projectors, 1)

    @property
    def typical(self) -> np.ndarray:
        """At an angle where it has no zero and no symmetry that it lacks at others."""
        return self.matrix(1 / (np.abs(self.values).max() or 1))


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class Evolution:
    """Its qubits and controls are as a ``Gate``'s. The angle is the name of a parameter."""

    spectrum: Spectrum
    qubits: tuple[int, ...]
    angle: Hashable
    controls: Controls = ()

    @property
    def all_qubits(self) -> tuple[int, ...]:
        return (*(qubit for qubit, _ in self.controls), *self.qubits)

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        return (self.angle,)

    def gates(self, angle: float) -> Iterator[Gate]:
        yield Gate(self.spectrum.matrix(angle), self.qubits, self.controls)

    def rotations(self, spare: int) -> list[Gate | Rotation]:
        """The same as phases in its eigenbasis. With many controls it uses ``spare``, which is |0> before and after."""
        there, controls = list[Gate](), self.controls
        if len(controls) > _MOST_DIRECT_CONTROLS:
            there, controls = _gathered(controls, spare)
        if not np.array_equal(vectors := self.spectrum.vectors, np.eye(len(vectors))):
            there.append(Gate(vectors.conj().T, self.qubits))
        qubits = (*(qubit for qubit, _ in controls), *self.qubits)
        diagonal = functools.reduce(np.kron, [*(np.eye(2)[bit] for _, bit in controls), self.spectrum.values])
        coefficients = scipy.linalg.hadamard(len(diagonal)) @ diagonal / len(diagonal)
        terms = (
            Term.of(float(coefficients[mask]), [(q, "Z") for n, q in enumerate(reversed(qubits)) if mask >> n & 1])
            for mask in np.flatnonzero(np.abs(coefficients) > _ROUNDING * np.abs(diagonal).max())
        )
        return [*there, Rotation(Observable(tuple(terms)), self.angle), *(gate.inverse() for gate in reversed(there))]


def _gathered(controls: Controls, spare: int) -> tuple[list[Gate], Controls]:
    """Gates that each fit a table, and two controls at most that hold after them just where all held before.

    Once ``spare`` says that the first few hold, their bits are known, and so they can take the verdicts on the others.
    """
    size = MAX_MATRIX_QUBITS - 1
    known, rest = [*controls[:size]], [*controls[size:]]
    gates = [Gate(PAULIS["X"], [spare], known)]
    while len(rest) > 1:
        (qubit, bit), count = known.pop(), size if known else len(rest)
        gates.append(Gate(PAULIS["X"], [qubit], rest[:count]))
        rest = [*rest[count:], (qubit, 1 - bit)]
    return gates, ((spare, 1), *rest)
