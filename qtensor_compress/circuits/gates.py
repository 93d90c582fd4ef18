"""What a circuit is made of: matrices, and rotations whose angles may be parameters."""

import dataclasses
import functools
import itertools
import math
import numbers
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .observable import Observable, Term

#: A gate on more qubits is taken apart into its definition, since its matrix has 4^k entries.
MAX_MATRIX_QUBITS = 10
HADAMARD = np.array([[1, 1], [1, -1]], complex) * 0.5**0.5
PAULIS = {"X": np.array([[0, 1], [1, 0]], complex), "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1 + 0j])}
#: Each is a U for which U P U† = Z.
TO_Z = {"X": HADAMARD, "Y": HADAMARD @ np.diag([1, -1j])}

Controls = Mapping[int, int] | Iterable[tuple[int, int]]


@dataclasses.dataclass(frozen=True, eq=False, slots=True, init=False)
class Gate:
    """A 2^k by 2^k matrix on k distinct qubits, the first of which is the most significant bit of its indices.

    It acts only where each qubit of ``controls``, a mapping such as ``{0: 1, 5: 0}``, holds the bit given for it.
    """

    matrix: NDArray[np.complex128]
    qubits: tuple[int, ...]
    controls: tuple[tuple[int, int], ...]

    def __init__(self, matrix: ArrayLike, qubits: Iterable[int], controls: Controls = ()) -> None:
        matrix, qubits = np.asarray(matrix, np.complex128), tuple(map(operator.index, qubits))
        object.__setattr__(self, "matrix", matrix)
        object.__setattr__(self, "qubits", qubits)
        object.__setattr__(self, "controls", _checked_controls(controls))
        if len(set(touched := self.all_qubits)) < len(touched):
            raise ValueError(f"A gate acts on the same qubit twice: {touched}.")
        if matrix.shape != (size := 2 ** len(qubits), size):
            raise ValueError(f"A gate on qubits {qubits} needs a {size} by {size} matrix, not shape {matrix.shape}.")
        if not np.isfinite(matrix).all():
            raise ValueError(f"The gate on qubits {qubits} has an angle or an entry that is not finite.")

    @property
    def all_qubits(self) -> tuple[int, ...]:
        """The controls, then the qubits of the matrix."""
        return (*(qubit for qubit, _ in self.controls), *self.qubits) if self.controls else self.qubits

    def inverse(self) -> "Gate":
        """Of a unitary one."""
        return Gate(self.matrix.conj().T, self.qubits, self.controls)


def _checked_controls(controls: Controls) -> tuple[tuple[int, int], ...]:
    pairs = tuple(controls.items() if isinstance(controls, Mapping) else controls)
    if not all(isinstance(pair, tuple) and len(pair) == 2 and pair[1] in (0, 1) for pair in pairs):
        raise ValueError(f"controls must give a bit for each qubit, as in {{0: 1, 5: 0}}, not {controls!r}.")
    return tuple((operator.index(qubit), int(bit)) for qubit, bit in pairs)


class Expression(NamedTuple):
    """An angle that is a function of parameters. ``evaluate`` takes their values, and gives it with its derivatives."""

    parameters: tuple[Hashable, ...]
    evaluate: Callable[[Sequence[float]], tuple[float, Sequence[float]]]


@dataclasses.dataclass(frozen=True, eq=False, slots=True, init=False)
class Rotation:
    """exp(-i · angle · generator), for a sum of Pauli strings that commute: ``Rotation("0.5 X3", "θ")`` is RX(θ).

    The angle is a number, the name of a parameter, or an ``Expression``.
    """

    generator: Observable
    angle: Any

    def __init__(self, generator: Observable | str | Mapping[str, float], angle: float | Hashable | Expression) -> None:
        if isinstance(angle, numbers.Number):
            if not (isinstance(angle, numbers.Real) and math.isfinite(angle)):
                raise ValueError(f"A rotation's angle must be real and finite, not {angle}.")
            angle = float(angle)
        elif angle is None or not isinstance(angle, Hashable):
            raise TypeError(f"A rotation's angle is a number or the name of a parameter, not {angle!r}.")
        object.__setattr__(self, "generator", Observable.of(generator))
        object.__setattr__(self, "angle", angle)
        _check_commuting(self.generator)

    @property
    def all_qubits(self) -> tuple[int, ...]:
        return self.generator.qubits

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        if isinstance(self.angle, Expression):
            return self.angle.parameters
        return () if isinstance(self.angle, float) else (self.angle,)

    def gates(self, angle: float) -> Iterator[Gate]:
        """The same as matrices, at a given angle."""
        for term in (*self.generator.terms, *[Term(self.generator.constant, (), "")] * bool(self.generator.constant)):
            turn, (*others, last) = angle * term.coefficient, term.qubits or (0,)
            if len(others) < 2:
                string = np.kron(*[*(PAULIS[letter] for letter in term.paulis), np.eye(1), np.eye(1)][:2])
                yield Gate(math.cos(turn) * np.eye(len(string)) - 1j * math.sin(turn) * string, term.qubits)
                continue
            there = [Gate(TO_Z[p], [q]) for q, p in zip(term.qubits, term.paulis, strict=True) if p != "Z"]
            there += [Gate(PAULIS["X"], [last], {other: 1}) for other in others]
            yield from (*there, Gate(np.diag(np.exp([-1j * turn, 1j * turn])), [last]))
            yield from (gate.inverse() for gate in reversed(there))


@functools.lru_cache(maxsize=2)
def _check_commuting(generator: Observable) -> None:
    letters = {pair for term in generator.terms for pair in zip(term.qubits, term.paulis, strict=True)}
    if len(letters) == len(generator.qubits):
        return
    for (one, (x, z)), (other, (u, w)) in itertools.combinations([(t, t.masks) for t in generator.terms], 2):
        if (x & w ^ z & u).bit_count() % 2:
            raise ValueError(
                f"A rotation's terms must commute, but {one.name} and {other.name} do not. Give each a rotation of its "
                "own, in the order that you mean."
            )


def all_hold(bits: list[int]) -> NDArray[np.intp]:
    """An array with an axis for each of ``bits``, which is 1 at them and 0 elsewhere."""
    table = np.zeros((2,) * len(bits), np.intp)
    table[tuple(bits)] = 1
    return table


def unchanged_inputs(matrices: np.ndarray, width: int) -> list[int | None]:
    """For each output, the input that equals it in every nonzero entry, if there is one."""
    rows, columns = matrices.nonzero()[-2:]
    shifts = np.arange(width)[::-1, None]
    equal = ((rows >> shifts & 1)[:, None] == (columns >> shifts & 1)).all(axis=2)
    sources: list[int | None] = []
    for matches in equal.tolist():
        sources.append(next((i for i, match in enumerate(matches) if match and i not in sources), None))
    return sources
