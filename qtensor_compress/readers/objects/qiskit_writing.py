"""Our gates and observables as Qiskit's, in the gates that its transpiler does best with. The global phase is kept."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import scipy.linalg

from ...circuits.circuit import AnyGate
from ...circuits.evolutions import Evolution
from ...circuits.gates import HADAMARD, PAULIS, TO_Z, Expression, Gate, Rotation
from ...circuits.observable import Observable, Term
from ...names import require

_ROUNDING = 1e-13
#: Where an angle's expression is tried, to see whether it is a straight line.
_PROBES = (0.37, -1.9, 5.3, -41.7)


def qiskit() -> Any:
    return require("qiskit", "qiskit", "Writing for Qiskit")


def sparse_pauli_op(observable: Observable, qubits: int) -> Any:
    terms = [(term.paulis, term.qubits, term.coefficient) for term in observable.terms]
    terms += [("", (), observable.constant)] * bool(observable.constant or not terms)
    return qiskit().quantum_info.SparsePauliOp.from_sparse_list(terms, qubits)


def append(circuit: Any, gates: Iterable[AnyGate], values: Mapping[Hashable, Any]) -> None:
    """``values`` has a number or one of Qiskit's parameters for each of ours."""
    for gate in gates:
        if isinstance(gate, Gate):
            _append_matrix(circuit, gate)
        elif isinstance(gate, Evolution):
            _append_evolution(circuit, gate, values[gate.angle])
        else:
            angle = _angle(gate, values)
            for term in (*gate.generator.terms, Term(gate.generator.constant, (), "")):
                if term.coefficient:
                    _append_rotation(circuit, term, 2 * term.coefficient * angle)


def _angle(gate: Rotation, values: Mapping[Hashable, Any]) -> Any:
    if not isinstance(gate.angle, Expression):
        return values.get(gate.angle, gate.angle)
    given = [values[name] for name in gate.parameters]
    if all(isinstance(value, float) for value in given):
        return gate.angle.evaluate(given)[0]
    offset, (slope,) = gate.angle.evaluate([0.0])
    if not all(math.isclose(gate.angle.evaluate([x])[0], offset + slope * x, abs_tol=1e-9) for x in _PROBES):
        raise ValueError("An angle of the mixer is not linear in β. Give the angles, or give the mixer as Qiskit's.")
    return float(slope) * given[0] + float(offset)


def _append_rotation(circuit: Any, term: Term, angle: Any) -> None:
    """exp(-i angle P / 2), for the term's string P."""
    if not term.qubits:
        circuit.global_phase -= angle / 2
    elif term.paulis in ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX"):
        getattr(circuit, f"r{term.paulis.lower()}")(angle, *term.qubits)
    else:
        there = [Gate(TO_Z[p], [q]) for q, p in zip(term.qubits, term.paulis, strict=True) if p != "Z"]
        there += [Gate(PAULIS["X"], [b], {a: 1}) for a, b in zip(term.qubits, term.qubits[1:], strict=False)]
        append(circuit, there, {})
        circuit.rz(angle, term.qubits[-1])
        append(circuit, (gate.inverse() for gate in reversed(there)), {})


def _append_evolution(circuit: Any, gate: Evolution, angle: Any) -> None:
    library, spectrum = qiskit().circuit.library, gate.spectrum
    if not gate.controls:
        if _same(spectrum.matrix(1.0), library.XXPlusYYGate(2.0).to_matrix()):
            circuit.append(library.XXPlusYYGate(2 * angle), gate.qubits)
        else:
            append(circuit, gate.rotations(circuit.num_qubits), {gate.angle: angle})
        return
    # In the eigenbasis, each eigenvalue is a phase on one string.
    there = Gate(spectrum.vectors.conj().T, gate.qubits)
    _append_matrix(circuit, there)
    for index in np.flatnonzero(spectrum.values):
        bits = [*gate.controls, *((q, index >> n & 1) for n, q in enumerate(reversed(gate.qubits)))]
        flips = [Gate(PAULIS["X"], [qubit]) for qubit, bit in bits if not bit]
        append(circuit, flips, {})
        circuit.mcp(-float(spectrum.values[index]) * angle, [qubit for qubit, _ in bits[:-1]], bits[-1][0])
        append(circuit, flips, {})
    _append_matrix(circuit, there.inverse())


def _append_matrix(circuit: Any, gate: Gate) -> None:
    """Qiskit's first qubit is the least significant bit of a matrix's indices, and ours the most."""
    library, matrix = qiskit().circuit.library, gate.matrix
    if _same(matrix, np.eye(len(matrix))):
        return
    if not gate.qubits:
        if not gate.controls:
            circuit.global_phase += float(np.angle(matrix[0, 0]))
            return
        (qubit, bit), *others = gate.controls
        _append_matrix(circuit, Gate(np.diag([1, matrix[0, 0]][:: 1 if bit else -1]), [qubit], others))
        return
    turns = 2 * np.arctan2(matrix[1::2, ::2].diagonal().real, matrix[::2, ::2].diagonal().real)
    if _same(matrix, PAULIS["X"]) or _same(matrix, HADAMARD):
        operation = library.HGate() if matrix[0, 0].real > 0.5 else library.XGate()
    elif _same(matrix, scipy.linalg.block_diag(*(library.RYGate(turn).to_matrix() for turn in turns))):
        operation = library.RYGate(turns[0]) if len(turns) == 1 else library.UCRYGate(turns.tolist())
    else:
        operation = library.UnitaryGate(matrix)
    flips = [Gate(PAULIS["X"], [qubit]) for qubit, bit in gate.controls if not bit]
    if gate.controls:
        operation = operation.control(len(gate.controls), annotated=operation.name not in ("x", "h", "ry"))
    append(circuit, flips, {})
    circuit.append(operation, [*(qubit for qubit, _ in gate.controls), *reversed(gate.qubits)])
    append(circuit, flips, {})


def _same(matrix: np.ndarray, other: np.ndarray) -> bool:
    return matrix.shape == other.shape and bool(np.abs(matrix - other).max() < _ROUNDING)
