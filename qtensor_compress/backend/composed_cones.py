"""The light cones that a user's composer builds: whether they are those of its whole ansatz, and what to do if not.

A composer numbers each cone's qubits afresh, so cones are compared by the *past* of their two qubits: a digest of every
gate that reaches them, in which diagonal gates may come in any order.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..circuits.circuit import Circuit
from ..circuits.gates import PAULIS, Gate
from ..circuits.observable import Term
from ..readers.steps import placed

_DIGITS = 12


class ComposedCone(NamedTuple):
    qubits: int
    gates: list[Gate]
    term: Term


def split_cone(circuit: Circuit) -> ComposedCone:
    """The state and the Pauli string of a circuit that is a state, a string, and the state's inverse."""
    gates: Any = circuit.gates
    size = next((n for n in range(len(gates) // 2) if not _undoes(gates[-1 - n], gates[n])), len(gates) // 2)
    factors = {
        gate.qubits[0]: letter
        for gate in gates[size : len(gates) - size]
        for letter, matrix in PAULIS.items()
        if np.array_equal(gate.matrix, matrix) and not gate.controls
    }
    if len(factors) != len(gates) - 2 * size:
        raise ValueError(
            "The composer's light cone is not a state, Pauli gates and the inverse of that state, so it is no "
            "expectation value. (QTensor's inverse exchanges the qubits of a gate on two.) To contract it as it is, "
            "use qtensor.QAOAQtreeSimulator(composer, backend=CompressedBackend())."
        )
    return ComposedCone(circuit.qubits, [*gates[:size]], Term.of(1.0, factors.items()))


def _undoes(last: Gate, first: Gate) -> bool:
    if (last.qubits, last.controls) != (first.qubits, first.controls):
        return False
    return bool(np.abs(last.matrix - first.matrix.conj().T).max() < 10**-_DIGITS)


def agrees_with_ansatz(cones: list[ComposedCone], ansatz: Circuit, terms: list[Term]) -> bool:
    whole = _pasts(ansatz.qubits, ansatz.gates)
    for cone, term in zip(cones, terms, strict=True):
        own = _pasts(cone.qubits, cone.gates)
        if cone.term.paulis != "ZZ" or sorted(own[q] for q in cone.term.qubits) != sorted(
            whole[q] for q in term.qubits
        ):
            return False
    return True


def side_by_side(cones: list[ComposedCone]) -> tuple[Circuit, list[Term]]:
    """One circuit in which each cone has qubits of its own, and their terms in it."""
    gates: list[Any] = []
    terms, start = [], 0
    for cone in cones:
        qubits = range(start, start := start + cone.qubits)
        gates += [placed(gate, qubits) for gate in cone.gates]
        terms.append(cone.term._replace(qubits=tuple(qubits[qubit] for qubit in cone.term.qubits)))
    return Circuit(start, tuple(gates)), terms


def _pasts(qubits: int, gates: Any) -> list[int]:
    """For each qubit, a digest of what decides its value of Z. Diagonal gates count only once another gate follows."""
    pasts, phases = [0] * qubits, [list[int]() for _ in range(qubits)]
    seen: dict[tuple[bytes, Any], tuple[bool, list[int]]] = {}
    for gate in _without_ladders(gates):
        if (key := (gate.matrix.tobytes(), gate.controls)) not in seen:
            seen[key] = _views(gate)
        (diagonal, views), own = seen[key], gate.all_qubits
        before = [pasts[q] if diagonal else hash((pasts[q], *sorted(phases[q]))) for q in own]
        for place, (qubit, view) in enumerate(zip(own, views, strict=True)):
            digest = hash((view, *before[place:], *before[:place]))
            if diagonal:
                phases[qubit].append(digest)
            else:
                pasts[qubit], phases[qubit] = digest, []
    return pasts


def _views(gate: Gate) -> tuple[bool, list[int]]:
    """Whether it is diagonal, and a digest of the gate as each of its qubits sees it, with that qubit first."""
    matrix, width = gate.matrix.round(_DIGITS) + 0, len(gate.qubits)
    diagonal = _is_diagonal(matrix)
    if gate.controls:
        bits = [bit for _, bit in gate.controls]
        return diagonal, [hash((matrix.tobytes(), place, *bits)) for place in range(len(gate.all_qubits))]
    orders = (np.roll(range(width), -place) for place in range(width))
    return diagonal, [hash(matrix.reshape((2,) * 2 * width).transpose(*o, *o + width).tobytes()) for o in orders]


def _without_ladders(gates: Any) -> Iterator[Gate]:
    """Gates in a row on one pair are multiplied out as soon as they make a diagonal gate, as CX, RZ and CX do."""
    at = 0
    while at < len(gates):
        first, product, taken = gates[at], gates[at].matrix, 1
        if len(first.qubits) == 2 and not first.controls and not _is_diagonal(product):
            for count, gate in enumerate(gates[at + 1 : at + 3], 2):
                if gate.controls or gate.qubits not in (first.qubits, first.qubits[1:]):
                    break
                product = np.kron(np.eye(4 // len(gate.matrix)), gate.matrix) @ product
                if _is_diagonal(product):
                    first, taken = Gate(product, first.qubits), count
                    break
        yield first
        at += taken


def _is_diagonal(matrix: Any) -> bool:
    return bool(np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()))
