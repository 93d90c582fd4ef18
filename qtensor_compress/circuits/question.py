"""What is asked of a circuit's state, apart from the values of its gates."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from ..driver.job import digest
from .bases import Basis, String, bases
from .lowering import Lowered, Point
from .observable import Observable
from .operations import Operations


@dataclasses.dataclass(frozen=True, eq=False)
class Question:
    """The expectations of distinct Pauli ``strings`` on wires. Those that can share a plan compare equal.

    A row of ``weights`` has an observable's coefficients, times what makes ``scale`` its own. So an error of
    ``weights @ expectations`` is judged by ``scale`` for all of them.
    """

    #: The operations, with diagonals of many terms kept whole.
    compact: Operations
    strings: Sequence[String]
    weights: np.ndarray
    scale: float

    @functools.cached_property
    def name(self) -> str:
        return digest(self.compact.name, self.strings, self.scale, arrays=[self.weights])

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Question) and self.name == other.name

    @functools.cached_property
    def observed(self) -> list[tuple[int, str]]:
        return list(dict.fromkeys(pair for string in self.strings for pair in zip(*string, strict=True)))

    @property
    def operations(self) -> Operations:
        return self.compact.expanded

    @functools.cached_property
    def relevant(self) -> Operations:
        """The operations that any string depends on."""
        return self.relevant_compact if self.operations is self.compact else self.operations.seen_by(self.observed)

    @functools.cached_property
    def relevant_compact(self) -> Operations:
        """These have the same wires."""
        return self.compact.seen_by(self.observed)

    @functools.cached_property
    def wires(self) -> list[int]:
        """Those that a whole state needs."""
        return sorted({*self.relevant_compact.on_wire, *(wire for wire, _ in self.observed)})

    @functools.cached_property
    def bases(self) -> list[Basis]:
        return bases(self.strings)


@functools.lru_cache(maxsize=2)
def _known(question: Question) -> Question:
    """An equal one from an earlier call, with all that it has worked out."""
    return question


class Experiment:
    """A circuit and observables. ``name`` stands for both in a checkpoint, if the caller has a shorter one."""

    def __init__(self, lowered: Lowered, observables: Sequence[Observable], name: object = None) -> None:
        self.lowered, self.observables, self._name = lowered, observables, name
        qubits, wires = lowered.circuit.qubits, lowered.wires
        numbers: dict[String, int] = {}
        #: For each observable, each term's coefficient and string. A constant has the string after the last.
        self._terms: list[tuple[np.ndarray, np.ndarray]] = []
        for observable in observables:
            if observable.qubits and observable.qubits[-1] >= qubits:
                term = next(term for term in observable.terms if term.qubits and term.qubits[-1] >= qubits)
                raise ValueError(
                    f"The observable's term {term.name} names qubit {term.qubits[-1]}, but the circuit has {qubits}, "
                    "numbered from 0."
                )
            strings = (_on_wires(own, letters, wires) for _, own, letters in observable.terms)
            found = [numbers.setdefault(string, len(numbers)) if string[0] else -1 for string in strings]
            self._terms.append((np.array([term.coefficient for term in observable.terms]), np.array(found, int)))
        scale = max((observable.scale for observable in observables), default=0.0)
        #: Of each observable, its scale over the largest, and its constant with the terms that are constants.
        self.shares = np.array([observable.scale / (scale or 1) for observable in observables])
        self.constants = np.array([own.constant + sum(c for c, on, _ in own.terms if not on) for own in observables])
        weights = np.zeros((len(observables), len(numbers) + 1))
        for row, observable, (coefficients, own) in zip(weights, observables, self._terms, strict=True):
            np.add.at(row, own, coefficients * (scale / observable.scale if observable.scale else 1))
        self.question = _known(Question(lowered.operations, list(numbers), weights[:, :-1].copy(), scale))

    def terms(self, expectations: np.ndarray) -> list[np.ndarray]:
        """For each observable, each term's share of its expectation, from those of the strings."""
        padded = np.append(expectations, 1.0)
        return [coefficients * padded[found] for coefficients, found in self._terms]

    def values(self, expectations: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Of the observables with these ``numbers``, from the expectations of the strings."""
        return self.constants[numbers] + self.shares[numbers] * (self.question.weights[numbers] @ expectations)

    def identity(self, route: str, point: Point) -> str:
        name = (self.lowered.name(point), self.question.name) if self._name is None else self._name
        return digest(route, name, arrays=[point.parameters])


def _on_wires(qubits: Sequence[int], letters: str, wires: Sequence[int]) -> String:
    pairs = sorted(zip([wires[qubit] for qubit in qubits], letters, strict=True))
    return tuple([wire for wire, _ in pairs]), "".join([letter for _, letter in pairs])
