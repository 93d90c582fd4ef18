"""Qiskit's ``PauliEvolutionGate`` as exp(-itH) itself. Its definition is a product formula, which may be far from that.

The terms of H fall into groups that commute with each other, so the exponential is the product of the groups'. A term
on its own has an exact definition at any width, and a larger group becomes one matrix.
"""

from typing import Any, NamedTuple

import numpy as np

from ...circuits.gates import MAX_MATRIX_QUBITS, Gate
from ...circuits.observable import Term
from ..steps import Step, evolution, pauli_terms, turns
from .qiskit_parameters import as_angle

#: Each of Qiskit's letters is a Pauli matrix, or a projector on one of its eigenvectors.
_AXIS = {letter: axis for axis, letters in enumerate(("X+-", "Yrl", "Z01"), 1) for letter in letters}
#: With so many products of Z for each qubit an evolution stays one rotation, which a pass may apply at once.
_MANY_TERMS = 5


class _Term(NamedTuple):
    letters: dict[int, str]
    coefficient: float


def exact_evolution(gate: Any) -> list[Any] | None:
    """Operations on the gate's qubits whose product is its matrix, or ``None`` if its definition is exact."""
    from qiskit.circuit import AnnotatedOperation, ControlModifier
    from qiskit.circuit.library import PauliEvolutionGate

    terms = _terms(gate)
    # Qiskit controls an evolution by putting projectors on the first qubits of every term.
    bits = ""
    while len(bits) < gate.num_qubits - 1 and {term.letters.get(len(bits)) for term in terms} in ({"0"}, {"1"}):
        bits += terms[0].letters[len(bits)]
    if len(bits) > 1 and gate.num_qubits > MAX_MATRIX_QUBITS:
        inner = PauliEvolutionGate(_observable(terms, range(len(bits), gate.num_qubits)), gate.time)
        return [AnnotatedOperation(inner, ControlModifier(len(bits), bits[::-1]))]

    if len(terms) >= _MANY_TERMS * gate.num_qubits and all({*term.letters.values()} <= {"Z"} for term in terms):
        return turns(tuple(Term.of(term.coefficient, term.letters.items()) for term in terms), as_angle(gate.time))
    groups = _narrow_groups(terms)
    if len(groups) == len(terms) and _has_plain_formula(gate):
        return None
    parts = [_exponential(group, float(gate.time)) for group in groups if len(group) > 1]
    if alone := [group[0] for group in groups if len(group) == 1]:
        return [*parts, PauliEvolutionGate(_observable(alone, range(gate.num_qubits)), gate.time)]
    return parts


def symbolic_evolution(gate: Any, known: dict[int, Any]) -> list[Step]:
    """The same for a time with parameters. ``known`` keeps the work on each operator, for other layers."""
    if id(gate.operator) not in known:
        groups = _narrow_groups(_terms(gate))
        alone = [group[0] for group in groups if len(group) == 1]
        terms = tuple(term for one in alone for term in pauli_terms(one.coefficient, one.letters.items()))
        known[id(gate.operator)] = gate.operator, terms, [_hermitian(group) for group in groups if len(group) > 1]
    (_, terms, matrices), time = known[id(gate.operator)], as_angle(gate.time)
    return [*(step for matrix, qubits in matrices for step in evolution(matrix, qubits, time)), *turns(terms, time)]


def _narrow_groups(terms: list[_Term]) -> list[list[_Term]]:
    if (groups := _groups(terms)) is None:
        raise ValueError(
            f"A PauliEvolutionGate has terms that do not commute on more than {MAX_MATRIX_QUBITS} qubits, which is too "
            "wide for its exact matrix. To simulate its product formula instead, pass "
            "circuit.decompose('PauliEvolution')."
        )
    return groups


def holds_product_formula(operation: Any) -> bool:
    """Whether the operation is, or is made of, an evolution whose definition is not exact."""
    from qiskit.circuit.library import PauliEvolutionGate
    from qiskit.synthesis import MatrixExponential

    pending = [operation]
    while pending:
        if isinstance(operation := pending.pop(), PauliEvolutionGate):
            terms = _terms(operation)
            exact = _has_plain_formula(operation) and len(_groups(terms) or ()) == len(terms)
            if not exact and not isinstance(operation.synthesis, MatrixExponential):
                return True
        elif inner := getattr(operation, "base_gate", None) or getattr(operation, "base_op", None):
            pending.append(inner)
        elif not hasattr(operation, "__array__") and getattr(operation, "definition", None) is not None:
            pending += [step.operation for step in operation.definition.data if not step.is_standard_gate()]
    return False


def _has_plain_formula(gate: Any) -> bool:
    """Whether the definition is exact for terms that commute. That of ``QDrift``, say, is not."""
    from qiskit.synthesis import LieTrotter, SuzukiTrotter

    return type(gate.synthesis) in (LieTrotter, SuzukiTrotter) and gate.synthesis.atomic_evolution is None


def _terms(gate: Any) -> list[_Term]:
    operators = gate.operator if isinstance(gate.operator, list) else [gate.operator]
    return [
        _Term(dict(zip(qubits, letters, strict=True)), complex(coefficient).real)
        for operator in operators
        for letters, qubits, coefficient in operator.to_sparse_list()
        if coefficient
    ]


def _groups(terms: list[_Term]) -> list[list[_Term]] | None:
    """The smallest groups that are sure to commute with each other, or ``None`` if one is too wide for a matrix.

    Two terms commute if their axes differ on an even number of qubits, and neither has a projector on any of those.
    """
    axes_on: dict[int, set[int]] = {}
    for term in terms:
        for qubit, letter in term.letters.items():
            axes_on.setdefault(qubit, set()).add(_AXIS[letter])
    row_of = {qubit: row for row, qubit in enumerate(qubit for qubit, axes in axes_on.items() if len(axes) > 1)}
    axes, projects = np.zeros((len(row_of), len(terms)), np.int8), np.zeros((len(row_of), len(terms)), bool)
    for number, term in enumerate(terms):
        for qubit in term.letters.keys() & row_of.keys():
            axes[row_of[qubit], number] = _AXIS[term.letters[qubit]]
            projects[row_of[qubit], number] = term.letters[qubit] not in "XYZ"

    groups, free = [], np.ones(len(terms), bool)
    for first in range(len(terms)):
        members, qubits = [first] if free[first] else [], set[int]()
        free[first] = False
        for member in members:
            qubits.update(terms[member].letters)
            if len(members) > 1 and len(qubits) > MAX_MATRIX_QUBITS:
                return None
            if rows := [row_of[qubit] for qubit in terms[member].letters if qubit in row_of]:
                differ = (axes[rows] != 0) & (axes[rows] != axes[rows, member, None])
                projected = differ & (projects[rows] | projects[rows, member, None])
                found = np.flatnonzero(free & (np.logical_xor.reduce(differ) | projected.any(axis=0)))
                free[found] = False
                members += found.tolist()
        if members:
            groups.append([terms[member] for member in members])
    return groups


def _observable(terms: list[_Term], qubits: range | list[int]) -> Any:
    """The terms' letters on ``qubits``, which are numbered afresh."""
    from qiskit.quantum_info import SparseObservable

    place_of = {qubit: place for place, qubit in enumerate(qubits)}
    kept = [{place_of[qubit]: letter for qubit, letter in term.letters.items() if qubit in place_of} for term in terms]
    listed = [("".join(own.values()), list(own), term.coefficient) for own, term in zip(kept, terms, strict=True)]
    return SparseObservable.from_sparse_list(listed, len(qubits))


def _hermitian(group: list[_Term]) -> tuple[Any, list[int]]:
    from qiskit.quantum_info import SparsePauliOp

    qubits = sorted({qubit for term in group for qubit in term.letters})
    return SparsePauliOp.from_sparse_observable(_observable(group, qubits)).to_matrix(), qubits[::-1]


def _exponential(group: list[_Term], time: float) -> Gate:
    from scipy.linalg import expm

    hamiltonian, qubits = _hermitian(group)
    return Gate(expm(-1j * time * hamiltonian), qubits)
