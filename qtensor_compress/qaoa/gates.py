"""The arrays of a QAOA circuit, named so that networks can be built before the angles are known."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..network.network import Labels

#: A term on more qubits is written as cos - i sin Z...Z, with one more label that chooses between the two.
WIDEST_TERM = 6
_FIXED = {"z": np.array([1.0, -1.0]), "half": np.array([0.5, 0.5]), "sign": np.array([[1.0, 1.0], [1.0, -1.0]])}


class Gate(NamedTuple):
    kind: str  # phase, choice, mixer, first mixer (which also carries the norm of |+>), or one of _FIXED
    layer: int = 0
    conjugate: bool = False
    coefficient: float = 0.0
    order: int = 0

    def array(self, gamma: np.ndarray, beta: np.ndarray) -> np.ndarray:
        if self.kind in _FIXED:
            return _FIXED[self.kind]
        angle = (beta[self.layer] if "mixer" in self.kind else gamma[self.layer] * self.coefficient) * (
            -1
        ) ** self.conjugate
        cos, sin = np.cos(angle), -1j * np.sin(angle)
        if self.kind == "choice":
            return np.array([cos, sin])
        if self.kind == "phase":
            odd = np.bitwise_count(np.arange(1 << self.order)) & 1
            return np.where(odd, cos - sin, cos + sin).reshape((2,) * self.order)
        return np.array([[cos, sin], [sin, cos]]) * (0.5**0.5 if self.kind == "first mixer" else 1)


def phase_tensors(labels: Labels, spare: "itertools.count[int]") -> Iterator[tuple[str, Labels]]:
    """The kinds and labels of the tensors of one term's phase. ``spare`` gives unused labels."""
    if len(labels) <= WIDEST_TERM:
        yield "phase", labels
    else:
        choice = next(spare)
        yield from (("sign", (choice, label)) for label in labels)
        yield "choice", (choice,)


def phase_gate(kind: str, layer: int, conjugate: bool, coefficient: float, order: int) -> Gate:
    return Gate(kind) if kind in _FIXED else Gate(kind, layer, conjugate, coefficient, order)


class GateList:
    """Numbers distinct gates as they are met."""

    def __init__(self) -> None:
        self._numbers: dict[Gate, int] = {}

    def __getitem__(self, gate: Gate) -> int:
        return self._numbers.setdefault(gate, len(self._numbers))

    def __iter__(self) -> Iterator[Gate]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def arrays(self, gamma: np.ndarray, beta: np.ndarray) -> list[np.ndarray]:
        return [gate.array(gamma, beta) for gate in self._numbers]
