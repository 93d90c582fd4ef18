"""Bit strings as users write them: text with qubit 0 leftmost, or 0 and 1 along the last axis."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def bit_table(bits: ArrayLike, qubits: int) -> NDArray[np.bool_]:
    table = np.asarray(bits)
    if table.dtype.kind == "U":
        if (np.char.str_len(table) != qubits).any():
            raise ValueError(f"A bit string needs {qubits} characters, one for each qubit.")
        table = np.array([[ord(c) - ord("0") for c in text] for text in table.flat]).reshape(*table.shape, qubits)
    if table.shape[-1:] != (qubits,):
        raise ValueError(f"The last axis of bits must have length {qubits}, but the shape is {table.shape}.")
    if not ((table == 0) | (table == 1)).all():
        raise ValueError("Bits must be 0 or 1. For spins s, pass (1 - s) // 2.")
    return table.astype(bool)
