"""What the bits of a problem stand for in the model that it was made of, and that model's constraints."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

#: Pairs of a coefficient and the variables that it multiplies. One may occur twice, for its square.
Polynomial = tuple[tuple[float, tuple[Hashable, ...]], ...]
#: Relative to the size of a constraint's terms, what counts as rounding.
ROUNDING = 1e-12


class Variable(NamedTuple):
    """Its value is ``base``, plus the step of each of its qubits that is 1."""

    name: Hashable
    base: float
    qubits: tuple[int, ...]
    steps: tuple[float, ...]

    @classmethod
    def spin(cls, name: Hashable, qubit: int) -> "Variable":
        return cls(name, 1, (qubit,), (-2,))

    def values(self, table: np.ndarray) -> Any:
        """For strings along the last axis."""
        return self.base + table[..., list(self.qubits)] @ np.array(self.steps, type(self.base))


class Constraint(NamedTuple):
    """``low`` ≤ the sum of ``terms`` ≤ ``high``."""

    name: Hashable
    terms: Polynomial
    low: float = -math.inf
    high: float = math.inf

    def holds(self, values: Mapping[Hashable, Any]) -> Any:
        total = size = 0.0
        for coefficient, names in self.terms:
            term = math.prod((values[name] for name in names), start=float(coefficient))
            total, size = total + term, size + abs(term)
        return (self.low - ROUNDING * size <= total) & (total <= self.high + ROUNDING * size)
