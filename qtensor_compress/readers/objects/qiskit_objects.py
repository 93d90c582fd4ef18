"""Qiskit's circuits as ours. Qubit i is ``circuit.qubits[i]``, so our bit strings are the reverse of Qiskit's.

An operation means what it does to Qiskit's ``Statevector``: its matrix if it has one, and otherwise its definition.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...circuits.circuit import Circuit, CircuitBuilder, check_size, not_unitary
from ...circuits.gates import MAX_MATRIX_QUBITS, Gate
from .qiskit_evolution import exact_evolution, holds_product_formula
from .qiskit_exports import exported_gate
from .qiskit_modifiers import modified_gates
from .qiskit_states import exact_preparation

#: Operations of Qiskit's, or gates of ours, each with the circuit's qubits that its own are.
Operations = Iterator[tuple[Any, tuple[int, ...]]]


def from_qiskit(circuit: Any) -> Circuit:
    """Convert a ``QuantumCircuit``, global phase included. Barriers, delays and final measurements are dropped."""
    if circuit.parameters:
        names = ", ".join(repr(parameter.name) for parameter in circuit.parameters[:5])
        raise ValueError(f"The circuit has parameters without values: {names}. Assign them first.")
    builder = CircuitBuilder(circuit.num_qubits)
    return _collect(_operations(circuit, tuple(range(circuit.num_qubits)), builder), builder)


def _collect(operations: Operations, builder: CircuitBuilder) -> Circuit:
    # An explicit stack, since definitions may nest more deeply than Python recurses.
    stack = [operations]
    visited = 0
    while stack:
        if (step := next(stack[-1], None)) is None:
            stack.pop()
            continue
        check_size(gates=(visited := visited + 1))
        if (inner := _add(*step, builder)) is not None:
            stack.append(inner)
    return builder.finish()


def _operations(circuit: Any, qubits: tuple[int, ...], builder: CircuitBuilder) -> Operations:
    builder.shift_phase(float(circuit.global_phase))
    number_of = dict(zip(circuit.qubits, qubits, strict=True))
    for instruction in circuit.data:
        yield instruction.operation, tuple(number_of[qubit] for qubit in instruction.qubits)


def _add(operation: Any, qubits: tuple[int, ...], builder: CircuitBuilder) -> Operations | None:
    """Hand an operation to the builder, or return the operations that it consists of."""
    from qiskit import circuit as kinds

    if isinstance(operation, Gate):
        controls = [(qubits[qubit], bit) for qubit, bit in operation.controls]
        builder.apply("gate", operation.matrix, [qubits[qubit] for qubit in operation.qubits], controls)
    elif isinstance(operation, kinds.Measure):
        builder.measure(qubits)
    elif isinstance(operation, kinds.Reset):
        builder.reset(qubits[0])
    elif isinstance(operation, kinds.ForLoopOp):
        return _unrolled(operation, qubits, builder)
    elif isinstance(operation, kinds.ControlFlowOp) and operation.name == "box":
        return _operations(operation.blocks[0], qubits, builder)
    elif isinstance(operation, kinds.IfElseOp) or getattr(operation, "condition", None) is not None:
        word = "while" if isinstance(operation, kinds.WhileLoopOp) else "if"
        raise not_unitary(f"an operation that depends on a measurement ({word!r})")
    elif isinstance(operation, kinds.Barrier | kinds.Delay):
        pass
    elif (matrix := _matrix(operation)) is not None:
        builder.apply(operation.name, matrix, qubits[::-1])
    elif (parts := _own_parts(operation, builder.untouched(qubits))) is not None:
        return ((part, qubits) for part in parts)
    elif (definition := _definition(operation)) is not None:
        return _operations(definition, qubits, builder)
    elif isinstance(operation, kinds.Gate):
        raise ValueError(f"The gate {operation.name!r} is opaque: it has neither a matrix nor a definition.")
    else:
        raise not_unitary(f"the instruction {operation.name!r}")
    return None


def _unrolled(loop: Any, qubits: tuple[int, ...], builder: CircuitBuilder) -> Operations:
    values, variable, body = loop.params
    check_size(gates=len(values) * _least_operations(body))
    for value in values:
        bound = body if variable is None else body.assign_parameters({variable: value}, strict=False)
        yield from _operations(bound, qubits, builder)


def _least_operations(body: Any) -> int:
    loops = (instruction.operation.params for instruction in body.data if instruction.name == "for_loop")
    return max(len(body.data), 1) + sum(len(values) * _least_operations(inner) for values, _, inner in loops)


def _matrix(operation: Any) -> Any:
    """The operation's own matrix. One that Qiskit would multiply out of a definition makes a worse network."""
    from qiskit.circuit import library

    wide = operation.num_qubits > MAX_MATRIX_QUBITS
    if str(type(operation).__module__).startswith("qiskit.qasm2") or not hasattr(operation, "__array__"):
        return None
    if wide and not isinstance(operation, library.UnitaryGate | library.HamiltonianGate):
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


def _unitary_gates(operation: Any, qubits: tuple[int, ...]) -> list[Gate]:
    """The gates of an operation that may meet any state. The identities put first mark its qubits as used."""
    if operation.num_clbits:
        raise not_unitary(f"the instruction {operation.name!r}")
    builder = CircuitBuilder(max(qubits, default=-1) + 1)
    for qubit in qubits:
        builder.apply("id", np.eye(2), [qubit])
    return list(_collect(iter([(operation, qubits)]), builder).gates[len(qubits) :])


def _definition(operation: Any) -> Any:
    from qiskit import QuantumCircuit, transpile
    from qiskit.circuit import Instruction

    if isinstance(operation, Instruction):
        return operation.definition
    # Annotated operations and Cliffords get their gates only from the transpiler.
    holder = QuantumCircuit(operation.num_qubits)
    holder.append(operation, holder.qubits)
    return transpile(holder, basis_gates=["u", "p", "cx"], optimization_level=0, qubits_initially_zero=False)
