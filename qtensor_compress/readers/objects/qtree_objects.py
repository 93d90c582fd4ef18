"""QTensor's circuits, which are lists of qtree's gates, as ours. A gate means what its tensor does to QTensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...circuits.circuit import Circuit
from ...circuits.gates import Gate
from ..builder import not_unitary

_SWAP = np.eye(4, dtype=complex)[[0, 2, 1, 3]]
#: qtree keeps some gates in complex64.
_SINGLE, _DOUBLE = 1e-6, 1e-14


def qtree_gates(source: Any) -> list[Any] | None:
    """The gates of a flat list or of a list of layers, or ``None`` if it is neither."""
    if not isinstance(source, list | tuple):
        return None
    gates = [gate for item in source for gate in (item if isinstance(item, list | tuple) else (item,))]
    return gates if gates and all(hasattr(gate, "gen_tensor") for gate in gates) else None


def from_qtree(gates: Sequence[Any], qubits: int = 0) -> Circuit:
    """The circuit has at least ``qubits``, and as many as its gates name."""
    matrices: dict[Any, NDArray[np.complex128]] = {}
    converted = []
    for gate in gates:
        if any(type(value).__name__ == "placeholder" for value in gate.parameters.values()):
            raise ValueError(f"The gate {gate.name!r} has a placeholder for a parameter. Give it a number.")
        tensor, changed = np.asarray(gate.gen_tensor(), np.complex128), gate.changed_qubits
        key = (type(gate), tensor.tobytes(), tuple([qubit in changed for qubit in gate.qubits]))
        if key not in matrices:
            matrices[key] = _matrix(gate, tensor, key[2])
        converted.append(Gate(matrices[key], gate.qubits))
    return Circuit(max([qubits, *(qubit + 1 for gate in converted for qubit in gate.qubits)]), tuple(converted))


def _matrix(gate: Any, tensor: NDArray[np.complex128], changes: tuple[bool, ...]) -> NDArray[np.complex128]:
    """A qubit has two axes, new and then old, or one where the gate is diagonal. A swap's tensor is a dummy."""
    if any(kind.__name__ == "SWAP" and kind.__module__.startswith("qtree.") for kind in type(gate).__mro__):
        return _SWAP
    width = len(changes)
    axes = [axis for place, changed in enumerate(changes) for axis in (place, width + place)[: 1 + changed]]
    if tensor.shape != (2,) * len(axes):
        raise ValueError(f"The gate {gate.name!r} needs a tensor of shape {(2,) * len(axes)}, not {tensor.shape}.")
    operands: list[Any] = [tensor, axes]
    for place in (place for place in range(width) if not changes[place]):
        operands += [np.eye(2), [place, width + place]]
    matrix = np.einsum(*operands, [*range(2 * width)]).reshape(2**width, -1)
    excess = matrix.conj().T @ matrix - np.eye(2**width)
    if not np.abs(excess).max() < _SINGLE:
        raise not_unitary(f"the gate {gate.name!r}, whose tensor is no unitary matrix in the order that qtree reads")
    # One step towards the nearest unitary, so that the rounding of many gates does not add up in the norm.
    return matrix if np.abs(excess).max() < _DOUBLE else matrix - matrix @ excess / 2
