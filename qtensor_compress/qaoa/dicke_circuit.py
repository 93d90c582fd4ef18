"""Gates that make a Dicke state one qubit after another, so that few of them meet the whole state.

With m qubits to go and r ones still owed, the next qubit is 1 with probability r / m. The count r is kept in binary on
the last qubits, which are not needed for anything else until it has become small enough to spare them. Each qubit takes
about log2 k gates, on a state half the size of the next one's. So all of them cost about ten gates on the whole state,
where the usual circuit, which counts in unary, has k²/2 there.
"""

import numpy as np
import scipy.linalg

from ..circuits.gates import PAULIS, Gate

#: The count must fit the matrix of one gate.
_MOST_ONES = 127
#: From a count of 0, 1 or 2 to the last two qubits themselves.
_LAST_TWO = np.array([[1, 0, 0, 0], [0, 0.5**0.5, 0, 0.5**0.5], [0, 0.5**0.5, 0, -(0.5**0.5)], [0, 0, 1, 0]])


def dicke_gates(qubits: int, ones: int) -> list[Gate]:
    if 2 * ones > qubits:
        return [*dicke_gates(qubits, qubits - ones), *(Gate(PAULIS["X"], [qubit]) for qubit in range(qubits))]
    if ones > _MOST_ONES:
        raise ValueError(f"A Dicke state may have up to {_MOST_ONES} ones, or as many zeros, not {ones} of {qubits}.")
    if not ones:
        return []
    count = [qubits - 1 - bit for bit in range(ones.bit_length())]  # its lowest bit first
    gates = [Gate(PAULIS["X"], [qubit]) for bit, qubit in enumerate(count) if ones >> bit & 1]
    for qubit in range(qubits - 2):
        left = qubits - qubit
        count = count[: left.bit_length()]
        chances = np.minimum(1, np.arange(1 << len(count)) / left)
        turns = [[[cos, -sin], [sin, cos]] for cos, sin in zip(np.sqrt(1 - chances), np.sqrt(chances), strict=True)]
        gates.append(Gate(scipy.linalg.block_diag(*turns), [*reversed(count), qubit]))
        # Taking one off flips each bit that has only zeros below it.
        for bit in reversed(range(len(count))):
            gates.append(Gate(PAULIS["X"], [count[bit]], {qubit: 1} | dict.fromkeys(count[:bit], 0)))
    return [*gates, Gate(_LAST_TWO, [qubits - 2, qubits - 1])]
