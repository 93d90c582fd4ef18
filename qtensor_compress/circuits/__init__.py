"""Circuits, observables and states, and what can be asked of them. Qubit 0 is the leftmost bit.

The modules here take only our own types. The names below also include the doors, which take anyone's.
"""

from typing import Any

from ..names import lookup

_HOMES = {
    "Circuit": "circuits.circuit",
    "Gate": "circuits.gates",
    "Observable": "circuits.observable",
    "Rotation": "circuits.gates",
    "amplitude": "api.amplitudes",
    "amplitude_network": "circuits.amplitudes",
    "as_circuit": "readers.objects.conversion",
    "as_observable": "readers.objects.conversion",
    "expectation_plan": "api.expectations",
    "gradient_plan": "api.expectations",
    "sample_plan": "api.expectations",
    "from_cirq": "readers.objects.cirq_objects",
    "from_qiskit": "readers.objects.qiskit_objects",
    "plan": "api.amplitudes",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    return lookup(__name__, _HOMES, name)
