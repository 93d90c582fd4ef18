"""Cirq's circuits and observables as ours."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...circuits.circuit import Circuit
from ...circuits.gates import MAX_MATRIX_QUBITS
from ...circuits.observable import Observable
from ..builder import CircuitBuilder, not_unitary
from ..steps import controlled
from .cirq_parameters import exact_parts, symbolic_steps

#: A wider gate is taken apart if it can be, which makes a better network than its matrix.
_WHOLE_GATE_QUBITS = 4
#: The widest state on which a gate is compared with its decomposition.
_PROBE_QUBITS = 22


def from_cirq(circuit: Any, qubit_order: Sequence[Any] | None = None) -> Circuit:
    """Convert a ``cirq.Circuit``. Qubits are sorted, as in Cirq, or in ``qubit_order``; parameters by their names.

    A sample has the bits of each measurement key in turn, with the keys sorted: q(2) comes before q(10).
    """
    import cirq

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
            _measure(operation.gate, qubits, builder)
        elif isinstance(operation.gate, cirq.ResetChannel):
            builder.reset(qubits[0])
        elif isinstance(operation, cirq.ClassicallyControlledOperation):
            raise not_unitary("an operation that depends on a measurement (a classical control)")
        elif cirq.is_parameterized(operation) and not isinstance(operation, cirq.CircuitOperation):
            if cases := _controlled_cases(operation, qubits):
                pending += [(inner, controls | case) for inner, case in cases]
            elif (steps := symbolic_steps(operation.gate, qubits)) is not None:
                for step in steps:
                    builder.add(name, controlled(step, controls))
            else:
                pending += [(part, controls) for part in exact_parts(operation, name)[::-1]]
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
    # Cirq does not list the symbols of every gate: not those of a PhasedFSimGate, for one.
    converted = builder.finish()
    return dataclasses.replace(
        converted, parameters=tuple(sorted({*converted.parameters, *cirq.parameter_names(circuit)}, key=str))
    )


def cirq_observable(source: Any, order: Sequence[Any]) -> Observable:
    """A ``PauliSum`` or a ``PauliString``, on qubits that are numbered in ``order``."""
    import cirq

    number_of = {qubit: number for number, qubit in enumerate(order)}
    if missing := [qubit for qubit in source.qubits if qubit not in number_of]:
        raise ValueError(f"The observable acts on {missing[0]}, but the circuit does not. Add cirq.I on that qubit.")
    return Observable.from_terms(
        (string.coefficient, [(number_of[qubit], str(pauli)) for qubit, pauli in string.items()])
        for string in (source if isinstance(source, cirq.PauliSum) else [source])
    )


def _measure(gate: Any, qubits: tuple[int, ...], builder: CircuitBuilder) -> None:
    if gate.confusion_map:
        raise not_unitary(f"noise in the measurement {gate.key!r} (a confusion_map)")
    words = tuple(int(word) if place % 2 else word for place, word in enumerate(re.split("([0-9]+)", gate.key)))
    for qubit, inverted in zip(qubits, gate.full_invert_mask(), strict=True):
        builder.measure(qubit, (words, gate.key, len(builder.bits)), bool(inverted))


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
