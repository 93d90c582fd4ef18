"""Collects a circuit from the statements of a program or the operations of another library."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..circuits.circuit import Circuit, Measurement, check_range, check_size
from ..circuits.gates import Controls, Gate, Rotation
from ..circuits.observable import Observable, Term
from .steps import Step


class CircuitBuilder:
    """Takes gates, final measurements and initial resets. Anything else is not unitary, and is refused."""

    def __init__(self, qubits: int) -> None:
        check_size(qubits=qubits)
        self.qubits = qubits
        self.steps: list[Step] = []
        #: What was last written to each classical bit. The keys sort into the order of a sample.
        self.bits: dict[Any, Measurement | None] = {}
        self._used: set[int] = set()
        #: For each qubit that may have no more gates, the reason.
        self._ended: dict[int, str] = {}

    def apply(self, name: str, matrix: ArrayLike, qubits: Iterable[int], controls: Controls = ()) -> None:
        self.add(name, Gate(matrix, qubits, controls))

    def add(self, name: str, step: Step) -> None:
        check_range(touched := step.all_qubits, self.qubits)
        check_size(gates=len(self.steps) + 1)
        if self._ended and (ended := self._ended.keys() & touched):
            raise not_unitary(f"{self._ended[min(ended)]} in the middle (qubit {min(ended)}, before {name!r})")
        self._used.update(touched)
        self.steps.append(step)

    def shift_phase(self, radians: float) -> None:
        if radians:
            self.apply("global phase", [[np.exp(1j * radians)]], ())

    def measure(self, qubit: int, bit: Any = None, inverted: bool = False) -> None:
        """Without a ``bit``, the result goes to a new one at the end."""
        self.end("a measurement", (qubit,))
        self.bits[len(self.bits) if bit is None else bit] = Measurement(qubit, inverted)

    def end(self, what: str, qubits: tuple[int, ...]) -> None:
        check_range(qubits, self.qubits)
        self._ended |= dict.fromkeys(qubits, what)

    def untouched(self, qubits: Iterable[int]) -> bool:
        """Whether these qubits are still |0>, since no gate has acted on them."""
        return self._used.isdisjoint(qubits)

    def reset(self, qubit: int) -> None:
        if qubit in self._used:
            raise not_unitary(f"a reset of qubit {qubit} after its first gate")

    def finish(self, notes: Iterable[str] = (), parameters: Iterable[Hashable] = ()) -> Circuit:
        bits = tuple(self.bits[key] for key in sorted(self.bits)) if any(self.bits.values()) else ()
        return Circuit(self.qubits, _joined(self.steps), tuple(notes), parameters=tuple(parameters), measurements=bits)


@dataclasses.dataclass(slots=True)
class _Layer:
    angle: Any
    terms: list[Term]
    #: Each qubit's Pauli matrix, or "?" where its terms have several.
    letters: dict[int, str]


def _joined(steps: list[Step]) -> tuple[Gate | Rotation, ...]:
    """Neighbours with one parameter and one letter on each qubit become one rotation, as a layer of QAOA is."""
    layers: list[Gate | _Layer] = []
    phases: dict[Any, float] = {}
    for step in steps:
        if isinstance(step, Gate):
            layers.append(step)
            continue
        terms, letters = [], dict[int, str]()
        for term in step.terms:
            if not term.qubits:
                phases[step.angle] = phases.get(step.angle, 0.0) + term.coefficient
                continue
            terms.append(term)
            for qubit, letter in zip(term.qubits, term.paulis, strict=True):
                if letters.setdefault(qubit, letter) != letter:
                    letters[qubit] = "?"
        last = layers[-1] if layers else None
        if (
            isinstance(last, _Layer)
            and last.angle == step.angle
            and all(q not in last.letters or last.letters[q] == letter != "?" for q, letter in letters.items())
        ):
            last.terms += terms
            last.letters |= letters
        elif terms:
            layers.append(_Layer(step.angle, terms, letters))

    shared: dict[tuple[tuple[Term, ...], float], Observable] = {}

    def rotation(terms: Iterable[Term], angle: Any) -> Rotation:
        # A global phase commutes with everything, so the first rotation by its angle can carry it.
        if (key := (tuple(terms), phases.pop(angle, 0.0))) not in shared:
            shared[key] = Observable(*key)
        return Rotation(shared[key], angle)

    gates = [layer if isinstance(layer, Gate) else rotation(layer.terms, layer.angle) for layer in layers]
    return (*gates, *(rotation((), angle) for angle in [*phases]))


def not_unitary(what: str) -> ValueError:
    return ValueError(f"The circuit is not unitary: it has {what}. Only gates and final measurements are simulated.")
