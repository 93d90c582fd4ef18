"""Values that a user gives for each qubit, before the problem is known: in the qubits' order, or by their labels."""

import reprlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from .problem import Problem
from .terms import number_labels, support


class PerQubit(NamedTuple):
    name: str
    values: tuple[Any, ...]
    labels: tuple[Hashable, ...] | None = None

    @classmethod
    def of(cls, given: Any, name: str, pairs: bool = False) -> "PerQubit":
        """From a sequence, a mapping or a pandas Series: of real numbers, or of ``pairs`` of complex ones."""
        labels = tuple(given.keys()) if hasattr(given, "keys") else None
        wanted = f"{name} must hold {'two amplitudes' if pairs else 'a real number'} for each qubit"
        try:
            array = np.asarray(given if labels is None else [value for _, value in given.items()])
        except ValueError:
            raise ValueError(f"{wanted}, but its entries differ in length.") from None
        if array.dtype.kind not in ("biufc" if pairs else "biuf"):
            raise TypeError(f"{wanted}, not {reprlib.repr(given)}.")
        if not array.ndim or array.shape[1:] != (2,) * pairs:
            raise ValueError(f"{wanted}, but has shape {array.shape}.")
        if not np.isfinite(array).all():
            raise ValueError(f"{name} must be finite, but is {reprlib.repr(given)}.")
        values = array.astype(complex if pairs else float).tolist()
        return cls(name, tuple(map(tuple, values) if pairs else values), labels)

    def on(self, problem: Problem) -> list[Any]:
        """In the order of its qubits."""
        if self.labels is None:
            if len(self.values) != problem.qubits:
                raise ValueError(
                    f"{self.name} has {len(self.values)} entries, but the problem has {problem.qubits} qubits."
                )
            return list(self.values)
        place, qubit_of = number_labels(self.labels), number_labels(problem.labels)
        support(self.labels, qubit_of)
        if missing := [label for label in problem.labels if label not in place]:
            raise ValueError(f"{self.name} has no entry for the qubits {reprlib.repr(missing)}.")
        return [self.values[place[label]] for label in problem.labels]
