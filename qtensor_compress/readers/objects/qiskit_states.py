"""Qiskit's ``Initialize`` and ``StatePreparation``, whose definitions round small angles and may miss the state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...circuits.gates import MAX_MATRIX_QUBITS, Gate

#: Distances from the wanted state: that of rounding in complex128, and the most where no exact gates can stand in.
_EXACT, _NEAR = 1e-13, 1e-5


def exact_preparation(operation: Any, untouched: bool) -> list[Gate] | None:
    """Gates that prepare the operation's state, or ``None`` if its definition serves.

    Only on ``untouched`` qubits, which are |0>, can other gates stand in. Elsewhere the rest of the matrix counts too.
    """
    if len(operation.params) == 1 or isinstance(operation.params[0], str):
        return None
    state = np.array(operation.params, np.complex128)
    inverted = operation.name.endswith("_dg")
    if untouched and not inverted:
        if operation.num_qubits <= MAX_MATRIX_QUBITS and _miss(operation, state, inverted) < _EXACT:
            return None
        return _schmidt_gates(state, operation.num_qubits)
    if operation.name != "initialize" and (miss := _miss(operation, state, inverted)) > _NEAR:
        raise ValueError(
            f"Qiskit's gates for {operation.name!r} miss its state by {miss:.2g}. Put it first on its qubits, where it "
            "is exact, or give it as a UnitaryGate."
        )
    return None


def _miss(operation: Any, state: NDArray[np.complex128], inverted: bool) -> float:
    from qiskit.quantum_info import Statevector

    definition = operation.definition.inverse() if inverted else operation.definition
    return float(np.linalg.norm(Statevector(definition).data - state))


def _schmidt_gates(state: NDArray[np.complex128], qubits: int) -> list[Gate]:
    """Put the singular values on the low half of the qubits, copy that half to the high one, and turn each."""
    half = qubits // 2
    left, values, right = np.linalg.svd(state.reshape(-1, 2**half))
    low, high = range(half)[::-1], range(half, qubits)[::-1]
    loader, triangle = np.linalg.qr(values[:, None], mode="complete")
    copies = [Gate([[0, 1], [1, 0]], [half + qubit], {qubit: 1}) for qubit in low]
    return [Gate(loader * triangle[0, 0], low), *copies, Gate(left, high), Gate(right.T, low)]
