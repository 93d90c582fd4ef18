"""The gates of GRCS and qsim files, by name. The first qubit of a gate is the most significant bit of its matrix."""

import cmath
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class GateKind(NamedTuple):
    qubits: int
    angles: int
    matrix: Callable[..., Any]


def _fixed(matrix: Any) -> GateKind:
    matrix = np.array(matrix, np.complex128)
    matrix.flags.writeable = False
    return GateKind(len(matrix).bit_length() - 1, 0, lambda: matrix)


_I, _X, _Y, _Z = np.eye(2), np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
_W = (_X + _Y) / math.sqrt(2)
_CNOT = _fixed(np.eye(4)[[0, 1, 3, 2]])


def _rotation(axis: Any, radians: float) -> Any:
    return math.cos(radians / 2) * _I - 1j * math.sin(radians / 2) * axis


def _power(axis: Any, exponent: float) -> Any:
    return (_I + axis) / 2 + cmath.exp(1j * math.pi * exponent) * (_I - axis) / 2


def _fsim(theta: float, phi: float) -> Any:
    stay, hop = math.cos(theta), -1j * math.sin(theta)
    return [[1, 0, 0, 0], [0, stay, hop, 0], [0, hop, stay, 0], [0, 0, 0, cmath.exp(-1j * phi)]]


_COMMON = {
    "h": _fixed((_X + _Z) / math.sqrt(2)),
    "t": _fixed(_power(_Z, 0.25)),
    "x": _fixed(_X),
    "y": _fixed(_Y),
    "z": _fixed(_Z),
    "x_1_2": _fixed(_power(_X, 0.5)),
    "y_1_2": _fixed(_power(_Y, 0.5)),
    "cz": _fixed(np.diag([1, 1, 1, -1])),
    "cx": _CNOT,
    "is": _fixed([[1, 0, 0, 0], [0, 0, 1j, 0], [0, 1j, 0, 0], [0, 0, 0, 1]]),
    "fs": GateKind(2, 2, _fsim),
}

#: Angles are radians.
QSIM = _COMMON | {
    "p": GateKind(0, 1, lambda phi: [[cmath.exp(1j * phi)]]),
    "id1": _fixed(_I),
    "id2": _fixed(np.eye(4)),
    "s": _fixed(np.diag([1, 1j])),
    "hz_1_2": _fixed(_power(_W, 0.5)),
    "rx": GateKind(1, 1, lambda phi: _rotation(_X, phi)),
    "ry": GateKind(1, 1, lambda phi: _rotation(_Y, phi)),
    "rz": GateKind(1, 1, lambda phi: _rotation(_Z, phi)),
    "rxy": GateKind(1, 2, lambda theta, phi: _rotation(math.cos(theta) * _X + math.sin(theta) * _Y, phi)),
    "cnot": _CNOT,
    "sw": _fixed(np.eye(4)[[0, 2, 1, 3]]),
    "cp": GateKind(2, 1, lambda phi: np.diag([1, 1, 1, cmath.exp(-1j * phi)])),
}

#: As QTensor reads them: a rotation is a power of its Pauli matrix, so its angle is in units of π.
GRCS = _COMMON | {
    "i": _fixed(_I),
    "hz_1_2": _fixed(_rotation(_W, math.pi / 2)),
    "rx": GateKind(1, 1, lambda exponent: _power(_X, exponent)),
    "rz": GateKind(1, 1, lambda exponent: _power(_Z, exponent)),
}
