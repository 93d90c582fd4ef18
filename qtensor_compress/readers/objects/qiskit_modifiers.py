"""Qiskit's controlled, inverted and raised operations, as gates of ours that keep the controls as controls."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...circuits.circuit import check_size
from ...circuits.gates import MAX_MATRIX_QUBITS, Gate, Rotation
from ...circuits.observable import Observable
from ..steps import Step, controlled, inverted
from .qiskit_parameters import has_parameters


def modified_gates(operation: Any, gates_of: Callable[[Any, tuple[int, ...]], list[Step]]) -> list[Step] | None:
    """The operation's gates, or ``None`` if Qiskit's own serve. ``gates_of`` converts its base, on given qubits."""
    from qiskit import circuit as kinds
    from qiskit.quantum_info import Operator

    bits, base, exponents = _peeled(operation)
    if base is operation:
        return None
    # Qiskit's own gates are exact for a narrow gate that it has defined, and for a standard one with controls.
    standard = is_standard(base) and {*exponents} <= {-1}
    defined = standard or isinstance(operation, kinds.ControlledGate)
    symbolic = has_parameters(operation)
    if operation.num_qubits <= MAX_MATRIX_QUBITS and not symbolic and defined:
        return None
    targets = tuple(range(len(bits), operation.num_qubits))
    if all(exponent % 1 == 0 for exponent in exponents):
        gates = _repeated(gates_of(base, targets), int(math.prod(exponents)))
        if bits and not symbolic:
            # Each control would double a rotation's terms.
            gates = [gate for step in gates for gate in _matrices(step)]
    elif symbolic:
        raise ValueError(f"A fractional power of {base.name!r} needs its matrix. Assign its parameters first.")
    elif len(targets) <= MAX_MATRIX_QUBITS:
        whole = Operator(base)
        for exponent in exponents:
            whole = whole.power(int(exponent) if exponent % 1 == 0 else exponent)
        gates = [Gate(whole.data, targets[::-1])]
    else:
        raise ValueError(
            f"A fractional power of {base.name!r} needs its matrix, on more than {MAX_MATRIX_QUBITS} qubits."
        )
    return [controlled(gate, dict(enumerate(bits))) for gate in gates]


def _matrices(step: Step) -> Iterable[Gate]:
    return [step] if isinstance(step, Gate) else Rotation(Observable(step.terms), step.angle).gates(step.angle)


def is_standard(operation: Any) -> bool:
    return getattr(operation, "base_class", object).__module__.startswith("qiskit.circuit.library.standard_gates")


def _peeled(operation: Any) -> tuple[list[int], Any, list[float]]:
    """The bits that the leading qubits must hold, the operation on the others, and its exponents, innermost first."""
    from qiskit import circuit as kinds

    bits: list[int] = []
    exponents: list[float] = []
    while True:
        if isinstance(operation, kinds.AnnotatedOperation):
            base, modifiers = operation.base_op, operation.modifiers[::-1]
        elif isinstance(operation, kinds.ControlledGate) and (base := _controlled_part(operation)) is not None:
            modifiers = [operation]
        else:
            return bits, operation, exponents[::-1]
        for modifier in modifiers:
            if isinstance(modifier, kinds.ControlModifier | kinds.ControlledGate):
                bits += [modifier.ctrl_state >> place & 1 for place in range(modifier.num_ctrl_qubits)]
            else:
                exponents.append(-1 if isinstance(modifier, kinds.InverseModifier) else modifier.power)
        operation = base


def _controlled_part(gate: Any) -> Any:
    """What a ``ControlledGate`` does to its targets, or ``None`` if only its definition says."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import library

    base, part = gate.base_gate, QuantumCircuit(gate.num_qubits - gate.num_ctrl_qubits)
    # Assigning parameters reaches the controlled gate's definition, but not that of its base.
    if base is None or (base.params and not hasattr(base, "__array__") and getattr(base.definition, "parameters", ())):
        return None
    if isinstance(gate, library.MCMTGate):
        part.append(base, [part.qubits])
    elif isinstance(base, library.UGate) and len(gate.params) == 4:
        # The fourth angle of a CUGate is a phase, which its base gate does not have.
        part.u(*gate.params[:3], 0)
        part.global_phase = gate.params[3]
    else:
        return base if base.num_qubits == part.num_qubits else None
    return part.to_gate()


def _repeated(gates: list[Step], times: int) -> list[Step]:
    if times < 0:
        gates = [inverted(gate) for gate in reversed(gates)]
    if len(gates) == 1 and isinstance(gates[0], Gate):
        return [Gate(np.linalg.matrix_power(gates[0].matrix, abs(times)), gates[0].qubits, gates[0].controls)]
    check_size(gates=len(gates) * abs(times))
    return gates * abs(times)
