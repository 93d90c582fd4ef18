"""A real sum of Pauli strings, and its text form: ``0.5 X0 Z3 - Y2``."""

import dataclasses
import functools
import math
import numbers
import operator
import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

_NUMBER = r"(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?"
_FACTOR = re.compile(r"([IXYZ])_?(\d{1,9})(?!\d)")
_TERM = re.compile(
    rf"\s*+(?P<signs>(?:[-+][ \t]*+)*+)(?P<number>{_NUMBER})?(?P<factors>(?:[ \t]*+\*?[ \t]*+[IXYZ]_?\d{{1,9}}(?!\d))*)"
    r"(?P<identity>[ \t]*+\*?[ \t]*+(?-i:I))?[ \t\r]*+(?=[-+\n]|$)",
    re.IGNORECASE | re.ASCII,
)
#: An imaginary part below this share of the largest coefficient is rounding.
_ROUNDING = 1e-12


class Term(NamedTuple):
    """``paulis`` has a letter, X, Y or Z, for each of ``qubits``, which ascend. With none it is a constant."""

    coefficient: float
    qubits: tuple[int, ...]
    paulis: str

    @classmethod
    def of(cls, coefficient: float, factors: Iterable[tuple[int, str]]) -> "Term":
        """From pairs of a qubit and a letter, in any order. An I is left out."""
        pairs = sorted((operator.index(qubit), letter) for qubit, letter in factors if letter != "I")
        term = cls(coefficient, tuple(qubit for qubit, _ in pairs), "".join(letter for _, letter in pairs))
        if len(set(term.qubits)) < len(pairs):
            raise ValueError(f"The term {term.name} has two letters on one qubit. Multiply them out.")
        if term.paulis.strip("XYZ") or len(term.paulis) != len(pairs) or min(term.qubits, default=0) < 0:
            raise ValueError(f"A term has X, Y or Z on qubits that are numbered from 0, not {term.name}.")
        return term

    @property
    def name(self) -> str:
        return " ".join(f"{letter}{qubit}" for qubit, letter in zip(self.qubits, self.paulis, strict=False)) or "I"

    @property
    def is_diagonal(self) -> bool:
        return not self.paulis.strip("Z")

    @property
    def masks(self) -> tuple[int, int]:
        """The qubits with X or Y, and those with Z or Y, as bits."""
        pairs = [*zip(self.qubits, self.paulis, strict=True)]
        return sum(1 << q for q, p in pairs if p != "Z"), sum(1 << q for q, p in pairs if p != "X")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Observable:
    """``constant`` plus its ``terms``, which stay as they were given. Build one with ``of``.

    The tolerance of its expectation is relative to ``scale``, by default Σ|c| over the terms that are not constants.
    """

    terms: tuple[Term, ...]
    constant: float = 0.0
    scale: float = 0.0

    def __post_init__(self) -> None:
        reach = sum(abs(term.coefficient) for term in self.terms if term.qubits)
        if not math.isfinite(reach + abs(self.constant) + sum(abs(term.coefficient) for term in self.terms)):
            raise ValueError("The observable's coefficients must be finite, and so must their sum.")
        object.__setattr__(self, "scale", float(self.scale or reach))

    @classmethod
    def of(cls, source: "Observable | str | Mapping[str, Any]") -> "Observable":
        """From text such as ``"0.5 X0 Z3 - Y2"``, or a mapping such as ``{"X0 Z3": 0.5, "Y2": -1}``."""
        if isinstance(source, Observable):
            return source
        if isinstance(source, str):
            return cls(tuple(parse_terms(source)))
        if not isinstance(source, Mapping):
            raise TypeError(f"An Observable is made of text or a mapping, not {type(source).__name__}.")
        return cls.from_terms((value, _factors_of_key(key)) for key, value in source.items())

    @classmethod
    def from_terms(cls, terms: Iterable[tuple[Any, Iterable[tuple[int, str]]]]) -> "Observable":
        """From coefficients, each with its pairs of a qubit and a letter."""
        given = [(value, Term.of(0.0, factors)) for value, factors in terms]
        for value, term in given:
            if not isinstance(value, numbers.Complex):
                raise TypeError(f"The coefficient of {term.name} must be a number, not {reprlib.repr(value)}.")
        largest = max((abs(value) for value, _ in given), default=0)
        for value, term in given:
            if abs(value.imag) > _ROUNDING * largest or not math.isfinite(value.imag):
                raise ValueError(
                    f"The coefficient of {term.name} is {value}, but an observable is Hermitian, so its coefficients "
                    "are real. Pass the real and the imaginary part as two observables."
                )
        return cls(tuple(term._replace(coefficient=float(value.real)) for value, term in given))

    @functools.cached_property
    def qubits(self) -> tuple[int, ...]:
        """Those that it acts on, ascending."""
        return tuple(sorted({qubit for term in self.terms for qubit in term.qubits}))

    def __str__(self) -> str:
        terms = [*self.terms, *[Term(self.constant, (), "")] * bool(self.constant or not self.terms)]
        signed = (f"{'-' if term.coefficient < 0 else '+'} {abs(term.coefficient)} {term.name}" for term in terms)
        return " ".join(signed).removeprefix("+ ")

    def __repr__(self) -> str:
        return f"<Observable: {len(self.terms)} terms on {len(self.qubits)} qubits>"


def _not_a_term(text: str) -> ValueError:
    dense = re.search(r"(?<![a-z])[IXYZ]+(?![\w])", text, re.IGNORECASE)
    return ValueError(
        f"{reprlib.repr(text.strip())} is not a term. Write a number, if any, and then each letter with its qubit, as "
        "in 0.5 X0 Z3" + (". A string such as ZZI does not say which end is qubit 0." if dense else ".")
    )


def _factors(text: str) -> list[tuple[int, str]]:
    return [(int(qubit), letter) for letter, qubit in _FACTOR.findall(text.upper())]


def _factors_of_key(key: Any) -> list[tuple[int, str]]:
    if not isinstance(key, str):
        raise TypeError(f"An observable's keys are text such as 'X0 Z3', not {reprlib.repr(key)}.")
    if (match := _TERM.fullmatch(key.strip())) is None or match["signs"] or match["number"]:
        raise _not_a_term(key)
    return _factors(match["factors"])


def parse_terms(text: str) -> list[Term]:
    """Terms are apart by a sign or by a new line."""
    text, terms, at = text.replace("\N{MINUS SIGN}", "-").rstrip(), [], 0
    while at < len(text):
        match = _TERM.match(text, at)
        if match is None or not (match["number"] or match["factors"] or match["identity"]):
            raise _not_a_term(text[at:].strip().partition("\n")[0])
        coefficient = (-1) ** match["signs"].count("-") * float(match["number"] or 1)
        terms.append(Term.of(coefficient, _factors(match["factors"])))
        at = match.end()
    if not terms:
        raise ValueError("The observable has no terms. Write them as in 0.5 X0 Z3 - Y2.")
    return terms
