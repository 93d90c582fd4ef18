"""Finds gates with many controls again in files that Qiskit wrote, where each is spelt out in hundreds of small ones.

The name only says what to look for. A gate is taken for one if its steps are those of Qiskit's own definition.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...circuits.gates import MAX_MATRIX_QUBITS, Gate

#: The gates that both versions of OpenQASM leave whole.
_BASIC = frozenset({"x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "p", "rx", "ry", "rz", "u", "cx", "cz", "ccx"})
_BASIC |= {"cp", "crx", "cry", "crz"}
#: Qiskit's writers round an angle to zero, or to a fraction of π, by up to this much.
_WRITTEN_RADIANS = 1e-8


def exported_gate(operation: Any) -> list[Gate] | None:
    """The gate with controls that a wide ``mcx`` or ``mcphase`` spells out, if it is sure to."""
    from qiskit.circuit import library

    controls = operation.num_qubits - 1
    if controls < MAX_MATRIX_QUBITS or not (name := re.fullmatch(r"mc(x|phase)(?:_\d+)?", operation.name)):
        return None
    if len(operation.params) != (name[1] == "phase") or operation.definition is None:
        return None
    meant = library.MCXGate(controls) if name[1] == "x" else library.MCPhaseGate(float(operation.params[0]), controls)
    found_phases: list[float] = []
    meant_phases: list[float] = []
    qubits = tuple(range(controls + 1))
    steps = _steps(operation.definition, qubits, found_phases), _steps(meant.definition, qubits, meant_phases)
    for found, wanted in itertools.zip_longest(*steps, fillvalue=("", (), ())):
        if found[:2] != wanted[:2] or not np.allclose(found[2], wanted[2], rtol=0, atol=_WRITTEN_RADIANS):
            return None
    # Qiskit's writers drop the global phase of a definition, so the file's gate may differ by one.
    phase = np.exp(1j * (sum(found_phases) - sum(meant_phases)))
    return [Gate(meant.base_gate.to_matrix(), [controls], dict.fromkeys(range(controls), 1)), Gate([[phase]], ())]


def _steps(circuit: Any, qubits: tuple[int, ...], phases: list[float]) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    """The basic gates of a definition, with their qubits and angles. Global phases are added to ``phases``."""
    phases.append(float(circuit.global_phase))
    number_of = dict(zip(circuit.qubits, qubits, strict=True))
    for step in circuit.data:
        own = tuple(number_of[qubit] for qubit in step.qubits)
        if step.is_standard_gate() and step.name in _BASIC:
            yield step.name, own, [float(angle) for angle in step.params]
        elif (definition := getattr(step.operation, "definition", None)) is not None:
            yield from _steps(definition, own, phases)
        else:
            yield "unknown", own, ()
