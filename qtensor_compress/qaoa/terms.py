"""Checks the coefficients and labels of a cost function's terms, and numbers the labels as qubits."""

import math
import numbers
import reprlib
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

MAX_TERMS = 2_000_000
_MOST_LAYERS = 100_000


def finite_real(value: Any, role: str, owner: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{role} {reprlib.repr(owner)} must be a real number, not {reprlib.repr(value)}.")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"{role} {reprlib.repr(owner)} must be finite, but is {number}.")
    return number


def whole(value: Any, name: str, least: int = 1, most: int = sys.maxsize) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}.")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}, but is {reprlib.repr(value)}.")
    return int(value)


def depth(p: Any) -> int:
    return whole(p, "p", most=_MOST_LAYERS)


def checked_term(term: Any) -> tuple[float, tuple[Hashable, ...]]:
    try:
        coefficient, names = term
        if isinstance(names, str):
            raise TypeError
        names = tuple(names)
        hash(names)
    except (TypeError, ValueError):
        raise TypeError(
            f"A term is a coefficient and a list of labels, such as (2.0, [0, 1]), not {reprlib.repr(term)}. "
            "For a list of edges, pass networkx.Graph(edges)."
        ) from None
    return finite_real(coefficient, "The coefficient of term", names), names


def labels_of(groups: Iterable[Iterable[Any]]) -> list[Any]:
    found = list(dict.fromkeys(label for group in groups for label in group))
    try:
        return sorted(found)
    except TypeError:
        return found


def number_labels(labels: Iterable[Hashable]) -> dict[Hashable, int]:
    qubit_of: dict[Hashable, int] = {}
    for qubit, label in enumerate(labels):
        if qubit_of.setdefault(label, qubit) != qubit:
            raise ValueError(f"The label {reprlib.repr(label)} is given to two qubits.")
    return qubit_of


def support(names: tuple[Hashable, ...], qubit_of: Mapping[Hashable, int]) -> tuple[int, ...]:
    """The qubits that occur an odd number of times."""
    try:
        qubits = [qubit_of[name] for name in names]
    except KeyError as error:
        raise ValueError(f"{reprlib.repr(names)} names {error}, which is not among the labels.") from None
    if len(set(qubits)) < len(qubits):
        qubits = [qubit for qubit, count in Counter(qubits).items() if count % 2]
    return tuple(sorted(qubits))
