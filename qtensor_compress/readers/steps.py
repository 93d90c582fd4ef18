"""The steps of a circuit that is being read: gates, and rotations whose angles are other libraries' expressions."""

import cmath
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..circuits.gates import MAX_MATRIX_QUBITS, PAULIS, Expression, Gate
from ..circuits.observable import Term

#: A sum of factors, each times a parameter's name, an ``Expression`` or the number 1.
Angle = list[tuple[float, Any]]

#: Qiskit's letters for projectors. Each is (1 ± P)/2.
_PROJECTORS = {"0": ("Z", 1), "1": ("Z", -1), "+": ("X", 1), "-": ("X", -1), "r": ("Y", 1), "l": ("Y", -1)}
#: Pauli strings are looked for in a matrix up to this width. A wider one is diagonalised.
_PAULI_QUBITS = 3
_ROUNDING = 1e-14


class Turn(NamedTuple):
    """A ``Rotation`` that is not yet checked or joined to its neighbours. A term without qubits is a global phase."""

    terms: tuple[Term, ...]
    angle: Any

    @property
    def all_qubits(self) -> tuple[int, ...]:
        return self.terms[0].qubits if len(self.terms) == 1 else tuple({q for term in self.terms for q in term.qubits})


Step = Gate | Turn


def turns(terms: tuple[Term, ...], angle: Angle) -> list[Step]:
    """exp(-i · angle · Σ terms), for terms that commute."""
    return [Turn(terms if factor == 1 else _scaled(terms, factor), by) for factor, by in angle if factor and terms]


def _scaled(terms: tuple[Term, ...], factor: float) -> tuple[Term, ...]:
    return tuple([Term(factor * coefficient, qubits, paulis) for coefficient, qubits, paulis in terms])


def pauli_terms(coefficient: Any, factors: Iterable[tuple[int, str]]) -> list[Term]:
    """A product of Pauli matrices and projectors, multiplied out."""
    factors = list(factors)
    paulis = [(qubit, letter) for qubit, letter in factors if letter not in _PROJECTORS]
    projectors = [(qubit, *_PROJECTORS[letter]) for qubit, letter in factors if letter in _PROJECTORS]
    if len(projectors) > MAX_MATRIX_QUBITS:
        raise ValueError(
            f"A term or a gate with parameters may have {MAX_MATRIX_QUBITS} projectors or controls, since each doubles "
            f"its Pauli strings, but one has {len(projectors)}. Assign the gate's parameters first, or ask for the "
            "amplitude of the projector's bits."
        )
    share = coefficient / 2 ** len(projectors)
    return [
        Term.of(share * math.prod(sign for *_, sign in chosen), paulis + [(q, letter) for q, letter, _ in chosen])
        for size in range(len(projectors) + 1)
        for chosen in itertools.combinations(projectors, size)
    ]


def evolution(hermitian: NDArray[Any], qubits: Sequence[int], angle: Angle) -> list[Step]:
    """exp(-i · angle · hermitian). Unless its Pauli strings commute, it is turned in its own eigenbasis."""
    noise = _ROUNDING * np.abs(hermitian).max()
    if len(qubits) <= _PAULI_QUBITS:
        terms = [term for term in _pauli_strings(hermitian, qubits) if abs(term.coefficient) > noise]
        masks = [term.masks for term in terms]
        if not any((x & w ^ z & u).bit_count() % 2 for (x, z), (u, w) in itertools.combinations(masks, 2)):
            return turns(tuple(terms), angle)
    from scipy.linalg import hadamard

    values, basis = np.linalg.eigh(hermitian)
    diagonal = tuple(
        Term.of(float(coefficient), zip(qubits, letters, strict=True))
        for coefficient, letters in zip(
            hadamard(len(values)) @ values / len(values), itertools.product("IZ", repeat=len(qubits)), strict=True
        )
        if abs(coefficient) > noise
    )
    return [Gate(basis.conj().T, qubits), *turns(diagonal, angle), Gate(basis, qubits)]


def _pauli_strings(hermitian: NDArray[Any], qubits: Sequence[int]) -> Iterable[Term]:
    for letters in itertools.product("IXYZ", repeat=len(qubits)):
        string: Any = np.eye(1)
        for letter in letters:
            string = np.kron(string, PAULIS.get(letter, np.eye(2)))
        yield Term.of(float(np.vdot(string, hermitian).real) / len(string), zip(qubits, letters, strict=True))


def placed(step: Step, qubits: Sequence[int]) -> Step:
    """The step with each qubit q moved to ``qubits[q]``."""
    if isinstance(step, Gate):
        return Gate(step.matrix, [qubits[q] for q in step.qubits], [(qubits[q], bit) for q, bit in step.controls])
    if all(qubits[qubit] == qubit for qubit in step.all_qubits):
        return step
    terms = (Term.of(c, zip([qubits[q] for q in own], paulis, strict=True)) for c, own, paulis in step.terms)
    return Turn(tuple(terms), step.angle)


def controlled(step: Step, controls: Mapping[int, int]) -> Step:
    if not controls:
        return step
    if isinstance(step, Gate):
        return Gate(step.matrix, step.qubits, (*controls.items(), *step.controls))
    held = [(qubit, str(bit)) for qubit, bit in controls.items()]
    products = (pauli_terms(c, [*held, *zip(own, paulis, strict=True)]) for c, own, paulis in step.terms)
    return Turn(tuple(itertools.chain.from_iterable(products)), step.angle)


def inverted(step: Step) -> Step:
    if isinstance(step, Gate):
        return Gate(step.matrix.conj().T, step.qubits, step.controls)
    return Turn(_scaled(step.terms, -1), step.angle)


class Formula(NamedTuple):
    """Another library's expression. ``at(expression, symbols, values)`` gives its number, or that of a slope."""

    expression: Any
    symbols: tuple[Any, ...]
    slopes: tuple[Any, ...]
    at: Callable[[Any, Sequence[Any], Sequence[float]], Any]

    def evaluate(self, values: Sequence[float]) -> tuple[float, list[float]]:
        """The angle and its derivatives, which are NaN where it has none."""
        if math.isnan(angle := self._real(self.expression, values)):
            where = ", ".join(f"{symbol} = {value:g}" for symbol, value in zip(self.symbols, values, strict=True))
            raise ValueError(f"The angle {self.expression} has no finite real value{' at ' * bool(where)}{where}.")
        return angle, [self._real(slope, values) for slope in self.slopes]

    def angle(self, linear: bool) -> Angle:
        names = tuple(symbol.name for symbol in self.symbols)
        if not linear:
            return [(1.0, Expression(names, self.evaluate))]
        offset, slopes = self.evaluate([0.0] * len(names))
        if any(map(math.isnan, slopes)):
            raise ValueError(f"The angle {self.expression} is not real.")
        return [*zip(slopes, names, strict=True), (offset, 1.0)]

    def _real(self, expression: Any, values: Sequence[float]) -> float:
        try:
            number = complex(self.at(expression, self.symbols, values))
        except (ArithmeticError, TypeError, ValueError, RuntimeError):
            return math.nan
        real = cmath.isfinite(number) and abs(number.imag) <= _ROUNDING * max(1, abs(number))
        return number.real if real else math.nan
