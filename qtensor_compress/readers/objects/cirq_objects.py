"""Cirq's circuits as ours."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...circuits.circuit import Circuit, CircuitBuilder, not_unitary
from ...circuits.gates import MAX_MATRIX_QUBITS

#: A wider gate is taken apart if it can be, which makes a better network than its matrix.
_WHOLE_GATE_QUBITS = 4
#: The widest state on which a gate is compared with its decomposition.
_PROBE_QUBITS = 22


def from_cirq(circuit: Any, qubit_order: Sequence[Any] | None = None) -> Circuit:
    """Convert a ``cirq.Circuit``, dropping final measurements. Qubits are sorted, as in Cirq, or in ``qubit_order``."""
    import cirq

    if cirq.is_parameterized(circuit):
        names = ", ".join(map(repr, sorted(cirq.parameter_names(circuit))[:5]))
        raise ValueError(f"The circuit has parameters without values: {names}. Resolve them first.")
    order = cirq.QubitOrder.as_qubit_order(qubit_order or cirq.QubitOrder.DEFAULT).order_for(circuit.all_qubits())
    if qudits := [qubit for qubit in order if qubit.dimension != 2]:
        raise ValueError(f"Only qubits are simulated, but {qudits[0]} has {qudits[0].dimension} levels.")
    number_of = {qubit: number for number, qubit in enumerate(order)}

    builder = CircuitBuilder(len(order))
    pending: list[Any] = [(operation, {}) for operation in circuit.all_operations()][::-1]
    while pending:
        operation, controls = pending.pop()
        operation = operation.untagged
        if not number_of.keys() >= set(operation.qubits):
            raise ValueError(f"The operation {operation} needs ancilla qubits. Decompose it in Cirq first.")
        qubits = tuple(number_of[qubit] for qubit in operation.qubits)
        name = type(operation.gate or operation).__name__
        if isinstance(operation.gate, cirq.MeasurementGate):
            builder.measure(qubits)
        elif isinstance(operation.gate, cirq.ResetChannel):
            builder.reset(qubits[0])
        elif isinstance(operation, cirq.ClassicallyControlledOperation):
            raise not_unitary("an operation that depends on a measurement (a classical control)")
        elif len(controls) + len(qubits) > MAX_MATRIX_QUBITS and (cases := _controlled_cases(operation, qubits)):
            pending += [(inner, controls | case) for inner, case in cases]
        elif (parts := _parts(operation)) is not None:
            pending += [(part, controls) for part in parts[::-1]]
        elif not cirq.has_unitary(operation):
            raise not_unitary(f"the operation {name!r}")
        elif len(qubits) > MAX_MATRIX_QUBITS:
            raise ValueError(f"{name!r} acts on more than {MAX_MATRIX_QUBITS} qubits and has no decomposition.")
        else:
            builder.apply(name, cirq.unitary(operation), qubits, controls)
    return builder.finish()


def _controlled_cases(operation: Any, qubits: tuple[int, ...]) -> list[tuple[Any, dict[int, int]]]:
    """What a controlled operation applies, once for each setting of its controls. The settings exclude each other."""
    import cirq

    if isinstance(operation, cirq.ControlledOperation):
        inner, values = operation.sub_operation, operation.control_values
    elif isinstance(gate := operation.gate, cirq.ControlledGate):
        inner, values = gate.sub_gate.on(*operation.qubits[gate.num_controls() :]), gate.control_values
    else:
        return []
    if isinstance(values, cirq.ProductOfSums):
        return [(inner, {qubit: bits[0] for qubit, bits in zip(qubits, values, strict=False) if len(bits) == 1})]
    return [(inner, dict(zip(qubits, bits, strict=False))) for bits in values.expand()]


def _parts(operation: Any) -> list[Any] | None:
    """What the operation consists of, or ``None`` if it is better taken whole."""
    import cirq

    width = len(operation.qubits)
    if isinstance(operation, cirq.CircuitOperation) or width > MAX_MATRIX_QUBITS:
        parts = cirq.decompose_once(operation, None)
        return parts and [*parts, *_lost_phase(operation, parts)]
    # Cirq's decompositions may lose the global phase, so up to that width only those known to keep it are used.
    exact = cirq.QuantumFourierTransformGate | cirq.IdentityGate | cirq.ParallelGate | cirq.QubitPermutationGate
    if width > _WHOLE_GATE_QUBITS and isinstance(operation.gate, exact):
        return cirq.decompose_once(operation, None)
    return None


def _lost_phase(operation: Any, parts: list[Any]) -> list[Any]:
    """What a decomposition lacks of its gate's own unitary. Cirq's own wide gates lack nothing."""
    import cirq

    kind, width = type(operation.gate or operation), len(operation.qubits)
    if kind.__module__.startswith("cirq.") or not (hasattr(kind, "_unitary_") or hasattr(kind, "_apply_unitary_")):
        return []
    if width > _PROBE_QUBITS:
        raise ValueError(
            f"{kind.__name__!r} is too wide to check its decomposition against its unitary. If the two have the same "
            "global phase, pass cirq.decompose_once of it."
        )
    start = cirq.testing.random_superposition(2**width, random_state=0)
    whole, pieced = (
        cirq.Circuit(each).final_state_vector(initial_state=start, qubit_order=operation.qubits)
        for each in (operation, parts)
    )
    phase = np.exp(1j * np.angle(np.vdot(pieced, whole)))
    if np.linalg.norm(whole - phase * pieced) > 1e-6:
        raise ValueError(
            f"The decomposition of {kind.__name__!r} is not its unitary, which is too wide to be used. If the "
            "decomposition is meant, pass cirq.decompose_once of it."
        )
    return [cirq.global_phase_operation(phase)]
