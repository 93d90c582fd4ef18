"""The states that QAOA can start from. Each is a value that knows no problem until it is asked for its circuit."""

import abc
import dataclasses
import math
import reprlib
from typing import Any

import numpy as np

from ..circuits.circuit import Circuit
from ..circuits.conservation import Changes, made_by
from ..circuits.gates import HADAMARD, Gate
from ..circuits.sectors import Group
from .dicke_circuit import dicke_gates
from .per_qubit import PerQubit
from .problem import Problem
from .terms import finite_real, whole

#: What a solver in float32 may leave of 0 and 1, or of a norm of 1.
_SLACK = 1e-6


class Initial(abc.ABC):
    @abc.abstractmethod
    def circuit(self, problem: Problem) -> Circuit:
        """It makes the state of |0...0>."""

    def ones(self, problem: Problem) -> Changes:
        return made_by(self.circuit(problem).matrices(), problem.qubits)

    def vectors(self, problem: Problem) -> list[Any] | None:
        """Each qubit's two amplitudes, if it is known to be a product."""
        return None


@dataclasses.dataclass(frozen=True)
class Plus(Initial):
    def circuit(self, problem: Problem) -> Circuit:
        return Circuit(problem.qubits, tuple(Gate(HADAMARD, [qubit]) for qubit in range(problem.qubits)))

    def ones(self, problem: Problem) -> Changes:
        return Changes((), frozenset(range(problem.qubits)))

    def vectors(self, problem: Problem) -> list[Any]:
        return [(0.5**0.5, 0.5**0.5)] * problem.qubits


@dataclasses.dataclass(frozen=True)
class Product(Initial):
    states: PerQubit

    def circuit(self, problem: Problem) -> Circuit:
        matrices = ([[a, -b.conjugate()], [b, a.conjugate()]] for a, b in self.vectors(problem))
        return Circuit(problem.qubits, tuple(Gate(matrix, [qubit]) for qubit, matrix in enumerate(matrices)))

    def vectors(self, problem: Problem) -> list[Any]:
        return self.states.on(problem)


@dataclasses.dataclass(frozen=True)
class Dicke(Initial):
    k: int

    def circuit(self, problem: Problem) -> Circuit:
        if self.k > problem.qubits:
            raise ValueError(
                f"A Dicke state with {self.k} ones needs as many qubits. The problem has {problem.qubits}."
            )
        return Circuit(problem.qubits, tuple(dicke_gates(problem.qubits, self.k)))

    def ones(self, problem: Problem) -> Changes:
        return Changes([Group(tuple(range(problem.qubits)), self.k)] if problem.qubits else [])


@dataclasses.dataclass(frozen=True)
class Prepared(Initial):
    given: Circuit

    def circuit(self, problem: Problem) -> Circuit:
        return checked_circuit(self.given, problem, "initial", 0)


def checked_circuit(circuit: Circuit, problem: Problem, role: str, parameters: int) -> Circuit:
    if circuit.qubits != problem.qubits:
        raise ValueError(f"The {role} circuit has {circuit.qubits} qubits, but the problem has {problem.qubits}.")
    if len(circuit.parameters) != parameters:
        raise ValueError(
            f"The {role} circuit must have {'one parameter, its β' if parameters else 'no parameters'}, but has "
            f"{reprlib.repr([*map(str, circuit.parameters)]) if circuit.parameters else 'none'}."
        )
    if circuit.measurements:
        raise ValueError(f"The {role} circuit has measurements, but more gates are to follow it. Remove them.")
    return circuit


def dicke(k: int) -> Initial:
    """The even superposition of all strings with ``k`` ones."""
    return Dicke(whole(k, "The number of ones", 0))


def product_state(states: Any) -> Initial:
    """From each qubit's amplitudes of 0 and of 1: in the qubits' order, or in a mapping by their labels."""
    given = PerQubit.of(states, "The product state", pairs=True)
    norms = [math.hypot(abs(a), abs(b)) for a, b in given.values]
    for vector, norm in zip(given.values, norms, strict=True):
        if abs(norm - 1) > _SLACK:
            raise ValueError(f"Each qubit's amplitudes must have a norm of 1, but {vector} has {norm:.7g}.")
    return Product(given._replace(values=tuple((a / n, b / n) for (a, b), n in zip(given.values, norms, strict=True))))


def warm_start(relaxed: Any, epsilon: float = 0.0) -> Initial:
    """The product state in which each qubit is 1 with its probability in ``relaxed``, a sequence or a mapping.

    Those are first moved to between ``epsilon`` and 1 - ``epsilon``: the warm-start mixer never flips a certain bit.
    """
    given = PerQubit.of(relaxed, "The relaxed solution")
    if not 0 <= finite_real(epsilon, "The argument", "epsilon") <= 0.5:
        raise ValueError(f"epsilon must be between 0 and 0.5, but is {epsilon}.")
    if outside := [value for value in given.values if not -_SLACK <= value <= 1 + _SLACK]:
        raise ValueError(f"A relaxed bit lies between 0 and 1, not at {outside[0]}. For spins s, pass (1 - s) / 2.")
    return _with_chances(given._replace(values=tuple(np.clip(given.values, epsilon, 1 - epsilon).tolist())))


def _with_chances(chances: PerQubit) -> Product:
    return Product(chances._replace(values=tuple((math.sqrt(1 - one), math.sqrt(one)) for one in chances.values)))


def as_initial(source: Any) -> Initial:
    """``None`` is |+...+>. Bits are text such as ``"0110"``, a sequence, or a mapping by labels."""
    if source is None or isinstance(source, Initial):
        return source or Plus()
    if isinstance(source, Circuit):
        return Prepared(source)
    digits = [ord(digit) - ord("0") for digit in source] if isinstance(source, str) else source
    bits = PerQubit.of(digits, "The initial bit string")
    if not {*bits.values} <= {0, 1}:
        raise ValueError(
            f"An initial bit string holds 0 and 1, not {reprlib.repr(source)}. For a relaxed solution, pass "
            "warm_start(relaxed), and for a vector of amplitudes a circuit that prepares it."
        )
    return _with_chances(bits)
