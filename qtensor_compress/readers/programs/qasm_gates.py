"""The gates that an OpenQASM 3 program may use without defining them, as Qiskit's gates."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit import Gate, library


class KnownGate(NamedTuple):
    build: Callable[..., Any]
    angles: int
    qubits: int


QISKIT = {
    name: KnownGate(gate.base_class, len(gate.params), gate.num_qubits)
    for name, gate in library.get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate) and gate.num_qubits
}

#: Amazon Braket writes these, and includes no file.
BRAKET = {
    theirs: QISKIT[ours]
    for theirs, ours in {
        "i": "id",
        "si": "sdg",
        "ti": "tdg",
        "v": "sx",
        "vi": "sxdg",
        "prx": "r",
        "phaseshift": "p",
        "cphaseshift": "cp",
        "cnot": "cx",
        "cv": "csx",
        "ccnot": "ccx",
        "xx": "rxx",
        "yy": "ryy",
        "zz": "rzz",
    }.items()
} | {"xy": KnownGate(lambda theta: library.XXPlusYYGate(-theta), 1, 2)}


def _shifted_u(phase: float, theta: float, phi: float, lam: float) -> Any:
    definition = QuantumCircuit(1, global_phase=phase)
    definition.u(theta, phi, lam, 0)
    return definition.to_gate()


#: The gates to which the specification gives another phase than Qiskit does, as the specification has them.
SPECIFIED: dict[str, Callable[..., Any]] = {
    "U": lambda theta, phi, lam: _shifted_u(theta / 2, theta, phi, lam),
    "u2": lambda phi, lam: _shifted_u(-(phi + lam) / 2, math.pi / 2, phi, lam),
    "u3": lambda theta, phi, lam: _shifted_u(-(phi + lam) / 2, theta, phi, lam),
}
