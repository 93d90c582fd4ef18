"""Qiskit's circuits and observables as ours.

Qubit i is ``circuit.qubits[i]`` and bit i is ``circuit.clbits[i]``, so our bit strings are the reverse of Qiskit's.
An operation means what it does to Qiskit's ``Statevector``: its matrix if it has one, and otherwise its definition.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...circuits.circuit import Circuit, check_size
from ...circuits.gates import MAX_MATRIX_QUBITS, Gate
from ...circuits.observable import Observable, Term
from ..builder import CircuitBuilder, not_unitary
from ..steps import Step, Turn, evolution, pauli_terms, placed, turns
from .qiskit_evolution import exact_evolution, holds_product_formula, symbolic_evolution
from .qiskit_exports import exported_gate
from .qiskit_modifiers import is_standard, modified_gates
from .qiskit_parameters import STANDARD, as_angle, has_parameters, standard_steps
from .qiskit_states import exact_preparation


class _Place(NamedTuple):
    """The circuit's qubits and bits that an operation's own are."""

    qubits: tuple[int, ...]
    bits: tuple[int, ...] = ()


#: Operations of Qiskit's, or steps of ours.
Operations = Iterator[tuple[Any, _Place]]


def from_qiskit(circuit: Any) -> Circuit:
    """Convert a ``QuantumCircuit``, with its global phase, parameters and final measurements."""
    builder = CircuitBuilder(circuit.num_qubits)
    builder.bits = dict.fromkeys(range(circuit.num_clbits))
    _collect(_operations(circuit, _Place(tuple(range(circuit.num_qubits)), tuple(builder.bits)), builder), builder)
    return builder.finish(parameters=[parameter.name for parameter in circuit.parameters])


def qiskit_observable(source: Any) -> Observable:
    """A ``SparsePauliOp``, a ``Pauli`` or a ``SparseObservable``, whose projectors are multiplied out."""
    from qiskit.quantum_info import Pauli, SparsePauliOp

    listed = (SparsePauliOp(source) if isinstance(source, Pauli) else source).to_sparse_list()
    if any(getattr(coefficient, "parameters", ()) for *_, coefficient in listed):
        raise ValueError("The observable's coefficients have parameters. Assign them first.")
    terms = (t for letters, qubits, c in listed for t in pauli_terms(complex(c), zip(qubits, letters, strict=True)))
    return Observable.from_terms((c, zip(qubits, paulis, strict=True)) for c, qubits, paulis in terms)


def _collect(operations: Operations, builder: CircuitBuilder) -> None:
    # An explicit stack, since definitions may nest more deeply than Python recurses.
    stack, evolutions = [operations], dict[int, Any]()
    visited = 0
    while stack:
        if (step := next(stack[-1], None)) is None:
            stack.pop()
            continue
        check_size(gates=(visited := visited + 1))
        if (inner := _add(*step, builder, evolutions)) is not None:
            stack.append(inner)


def _operations(circuit: Any, place: _Place, builder: CircuitBuilder) -> Operations:
    if getattr(circuit.global_phase, "parameters", ()):
        for step in standard_steps("global_phase", [circuit.global_phase], ()):
            builder.add("global phase", step)
    else:
        builder.shift_phase(float(circuit.global_phase))
    number_of = dict(zip(circuit.qubits, place.qubits, strict=True))
    bit_of = dict(zip(circuit.clbits, place.bits, strict=False))
    for instruction in circuit.data:
        qubits = tuple([number_of[qubit] for qubit in instruction.qubits])
        # An ansatz is mostly these, and Qiskit takes longer to make a gate's object than we do to convert it.
        if instruction.is_parameterized() and instruction.is_standard_gate() and (name := instruction.name) in STANDARD:
            for step in standard_steps(name, instruction.params, qubits):
                builder.add(name, step)
        else:
            yield instruction.operation, _Place(qubits, tuple([bit_of[bit] for bit in instruction.clbits]))


def _add(operation: Any, place: _Place, builder: CircuitBuilder, evolutions: dict[int, Any]) -> Operations | None:
    """Hand an operation to the builder, or return the operations that it consists of."""
    from qiskit import circuit as kinds

    qubits = place.qubits
    if isinstance(operation, Gate | Turn):
        builder.add("gate", placed(operation, qubits))
    elif isinstance(operation, kinds.Measure):
        builder.measure(qubits[0], place.bits[0])
    elif isinstance(operation, kinds.Reset):
        builder.reset(qubits[0])
    elif isinstance(operation, kinds.ForLoopOp):
        return _unrolled(operation, place, builder)
    elif isinstance(operation, kinds.ControlFlowOp) and operation.name == "box":
        return _operations(operation.blocks[0], place, builder)
    elif isinstance(operation, kinds.IfElseOp) or getattr(operation, "condition", None) is not None:
        word = "while" if isinstance(operation, kinds.WhileLoopOp) else "if"
        raise not_unitary(f"an operation that depends on a measurement ({word!r})")
    elif isinstance(operation, kinds.Barrier | kinds.Delay):
        pass
    elif operation.name.startswith("save_") and not isinstance(operation, kinds.Gate) and not _definition(operation):
        builder.end(f"Aer's {operation.name!r}", qubits)
    elif has_parameters(operation) and (steps := _symbolic_steps(operation, evolutions)) is not None:
        return ((step, place) for step in steps)
    elif (matrix := _matrix(operation)) is not None:
        builder.apply(operation.name, matrix, qubits[::-1])
    elif (parts := _own_parts(operation, builder.untouched(qubits))) is not None:
        return ((part, place) for part in parts)
    elif (definition := _definition(operation)) is not None:
        return _operations(definition, place, builder)
    elif isinstance(operation, kinds.Gate):
        raise ValueError(f"The gate {operation.name!r} is opaque: it has neither a matrix nor a definition.")
    else:
        raise not_unitary(f"the instruction {operation.name!r}")
    return None


def _symbolic_steps(operation: Any, evolutions: dict[int, Any]) -> list[Step] | None:
    """The steps of an operation with parameters, or ``None`` if it is made of other operations."""
    from qiskit import circuit as kinds
    from qiskit.circuit import library

    qubits = tuple(range(operation.num_qubits))
    if is_standard(operation) and operation.name in STANDARD:
        return standard_steps(operation.name, operation.params, qubits)
    if isinstance(operation, library.PauliEvolutionGate):
        return symbolic_evolution(operation, evolutions)
    if isinstance(operation, library.PauliProductRotationGate):
        string = Term.of(0.5, enumerate(operation.pauli().to_label()[::-1]))
        return turns((string,), as_angle(operation.params[0]))
    if isinstance(operation, library.HamiltonianGate) and len(qubits) <= MAX_MATRIX_QUBITS:
        return evolution(operation.params[0], qubits[::-1], as_angle(operation.params[1]))
    own_matrix = isinstance(operation, kinds.Gate) and type(operation).to_matrix is not kinds.Gate.to_matrix
    if (own_matrix or hasattr(operation, "__array__")) and not isinstance(operation, kinds.ControlledGate):
        raise ValueError(
            f"The gate {operation.name!r} has parameters, but is given by a matrix. Assign them first or, if its "
            "definition is exact, decompose() it."
        )
    return None


def _unrolled(loop: Any, place: _Place, builder: CircuitBuilder) -> Operations:
    values, variable, body = loop.params
    check_size(gates=len(values) * _least_operations(body))
    for value in values:
        bound = body if variable is None else body.assign_parameters({variable: value}, strict=False)
        yield from _operations(bound, place, builder)


def _least_operations(body: Any) -> int:
    loops = (instruction.operation.params for instruction in body.data if instruction.name == "for_loop")
    return max(len(body.data), 1) + sum(len(values) * _least_operations(inner) for values, _, inner in loops)


def _matrix(operation: Any) -> Any:
    """The operation's own matrix. One that Qiskit would multiply out of a definition makes a worse network."""
    from qiskit.circuit import library

    wide = operation.num_qubits > MAX_MATRIX_QUBITS
    if str(type(operation).__module__).startswith("qiskit.qasm2") or not hasattr(operation, "__array__"):
        return None
    if has_parameters(operation) or (wide and not isinstance(operation, library.UnitaryGate | library.HamiltonianGate)):
        return None
    return np.asarray(operation, np.complex128)


def _own_parts(operation: Any, untouched: bool) -> list[Any] | None:
    """What stands in for an operation whose definition is inexact or needlessly wide. ``None`` if it is neither."""
    from qiskit import circuit as kinds
    from qiskit.circuit import library

    if isinstance(operation, library.PauliEvolutionGate):
        return exact_evolution(operation)
    if isinstance(operation, library.PauliProductRotationGate):
        # Its definition leaves out the phase of the identity.
        pauli = operation.pauli()
        phase = np.exp(-0.5j * float(operation.params[0]) * (-1j) ** pauli.phase)
        return None if (pauli.x | pauli.z).any() else [Gate([[phase]], ())]
    if isinstance(operation, library.Initialize | library.StatePreparation):
        return exact_preparation(operation, untouched)
    if isinstance(operation, kinds.ControlledGate) and holds_product_formula(operation.base_gate):
        raise ValueError(
            f"The gate {operation.name!r} controls a PauliEvolutionGate, which Qiskit has replaced in it by a product "
            "formula. For the exact evolution, control it with annotated=True. For the formula, decompose() the "
            "evolution before it is controlled."
        )
    if isinstance(operation, kinds.ControlledGate | kinds.AnnotatedOperation):
        return modified_gates(operation, _unitary_gates)
    if isinstance(operation, kinds.Gate) and type(operation).to_matrix is not kinds.Gate.to_matrix:
        return _matrix_unless_defined(operation)
    return exported_gate(operation) if isinstance(operation, kinds.Gate) else None


def _matrix_unless_defined(gate: Any) -> list[Gate] | None:
    from qiskit.quantum_info import Operator

    if gate.num_qubits > MAX_MATRIX_QUBITS:
        raise ValueError(
            f"The gate {gate.name!r} has a matrix on more than {MAX_MATRIX_QUBITS} qubits. If its definition is "
            "exact, decompose() it."
        )
    matrix = Operator(gate).data
    if gate.definition is not None and np.allclose(Operator(gate.definition).data, matrix, rtol=1e-9, atol=1e-15):
        return None
    return [Gate(matrix, range(gate.num_qubits)[::-1])]


def _unitary_gates(operation: Any, qubits: tuple[int, ...]) -> list[Step]:
    """The gates of an operation that may meet any state. The identities put first mark its qubits as used."""
    if operation.num_clbits:
        raise not_unitary(f"the instruction {operation.name!r}")
    builder = CircuitBuilder(max(qubits, default=-1) + 1)
    for qubit in qubits:
        builder.apply("id", np.eye(2), [qubit])
    _collect(iter([(operation, _Place(qubits))]), builder)
    return builder.steps[len(qubits) :]


def _definition(operation: Any) -> Any:
    from qiskit import QuantumCircuit, transpile
    from qiskit.circuit import Instruction

    if isinstance(operation, Instruction):
        return operation.definition
    # Annotated operations and Cliffords get their gates only from the transpiler.
    holder = QuantumCircuit(operation.num_qubits)
    holder.append(operation, holder.qubits)
    return transpile(holder, basis_gates=["u", "p", "cx"], optimization_level=0, qubits_initially_zero=False)
