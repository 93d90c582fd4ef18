"""A circuit, its parameters, and the rules for what may go into one."""

import dataclasses
import operator
import reprlib
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .evolutions import Evolution
from .gates import Expression, Gate, Rotation

MAX_QUBITS = 100_000
MAX_GATES = 2_000_000
AnyGate = Gate | Rotation | Evolution


class Measurement(NamedTuple):
    qubit: int
    inverted: bool = False


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    """Gates in time order, applied to |0...0>. ``notes`` says what was assumed in reading it from a file.

    ``parameters`` are the names that its rotations use: by default in the order of their first use. ``measurements``
    has an entry for each bit of a sample, which is ``None`` if the bit stays 0. Without any, bit i is qubit i.
    """

    qubits: int
    gates: tuple[AnyGate, ...] = ()
    notes: tuple[str, ...] = ()
    _: dataclasses.KW_ONLY
    parameters: tuple[Hashable, ...] = ()
    measurements: tuple[Measurement | None, ...] = ()
    #: Why the global phase is unknown, if it is. Amplitudes are then refused with this message.
    phase_doubt: str = ""

    def __post_init__(self) -> None:
        check_size(qubits=operator.index(self.qubits))
        object.__setattr__(self, "gates", tuple(self.gates))
        used: dict[Hashable, None] = {}
        for gate in self.gates:
            if isinstance(gate, Rotation | Evolution):
                used |= dict.fromkeys(gate.parameters)
            elif not isinstance(gate, Gate):
                raise TypeError(f"A circuit holds Gates and Rotations, not {type(gate).__name__}.")
            check_range(gate.all_qubits, self.qubits)
        object.__setattr__(self, "parameters", tuple(self.parameters) or tuple(used))
        if len(set(self.parameters)) < len(self.parameters) or used.keys() - self.parameters:
            raise ValueError(f"parameters must name each of {reprlib.repr([*used])} once.")
        if not all(each is None or isinstance(each, Measurement) for each in self.measurements):
            raise TypeError(f"measurements holds a Measurement or None for each bit, not {self.measurements!r}.")
        object.__setattr__(self, "measurements", tuple(self.measurements))
        check_range(tuple(each.qubit for each in self.measurements if each), self.qubits)

    def __repr__(self) -> str:
        parameters = f", {len(self.parameters)} parameters" * bool(self.parameters)
        return f"<Circuit: {self.qubits} qubits, {len(self.gates)} gates{parameters}>"

    def values(self, given: Any) -> np.ndarray:
        """Of the parameters, from a sequence in their order, or from a mapping by the parameters or by their names."""
        names = [str(parameter) for parameter in self.parameters]
        if given is None or isinstance(given, Mapping):
            # A Qiskit ParameterVector stands for its elements.
            pairs = (
                pair
                for key, value in (given or {}).items()
                for pair in (zip(key, value, strict=True) if hasattr(key, "params") else [(key, value)])
            )
            by_name = {str(key): value for key, value in pairs}
            if unknown := sorted(by_name.keys() - names):
                raise ValueError(f"The circuit has no parameter {unknown[0]!r}. Its own are {reprlib.repr(names)}.")
            if missing := [name for name in names if name not in by_name]:
                raise ValueError(f"The circuit's parameters {reprlib.repr(missing)} have no value. Give parameters=.")
            given = [by_name[name] for name in names]
        values = np.atleast_1d(given)
        if values.dtype.kind not in "iuf":
            raise TypeError(f"parameters must hold real numbers, not {reprlib.repr(given)}.")
        if values.shape != (len(names),):
            raise ValueError(
                f"The circuit has {len(names)} parameters, {reprlib.repr(names)}, but the values have shape "
                f"{values.shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError(f"The parameter {names[int(np.argmin(np.isfinite(values)))]!r} is not finite.")
        return values.astype(np.float64)

    def bound(self, parameters: Any = None) -> "Circuit":
        """The same circuit at these values, made of ``Gate``s alone."""
        value_of = dict(zip(self.parameters, self.values(parameters).tolist(), strict=True))
        if not value_of and all(isinstance(gate, Gate) for gate in self.gates):
            return self
        gates: list[Gate | Rotation] = []
        for gate in self.gates:
            if isinstance(gate, Gate):
                gates.append(gate)
            elif isinstance(gate.angle, Expression):
                gates += gate.gates(gate.angle.evaluate([value_of[name] for name in gate.parameters])[0])
            else:
                gates += gate.gates(value_of.get(gate.angle, gate.angle))
        return dataclasses.replace(self, gates=tuple(gates), parameters=())

    def noted(self, result: Any) -> Any:
        """The result, with the notes in its report."""
        result.report.notes += self.notes
        return result

    def matrices(self, parameters: Any = None) -> list[Gate]:
        """The gates of ``bound``."""
        return [gate for gate in self.bound(parameters).gates if isinstance(gate, Gate)]


def check_size(qubits: int = 0, gates: int = 0) -> None:
    if not 0 <= qubits <= MAX_QUBITS:
        raise ValueError(f"A circuit may have 0 to {MAX_QUBITS:,} qubits, not {qubits:,}.")
    if gates > MAX_GATES:
        raise ValueError(f"The circuit expands to more than the limit of {MAX_GATES:,} gates.")


def check_range(qubits: tuple[int, ...], count: int) -> None:
    for qubit in qubits:
        if not 0 <= qubit < count:
            raise ValueError(f"There is no qubit {qubit}: the circuit has {count}, numbered from 0.")
