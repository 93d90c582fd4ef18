"""Anyone's circuits and observables, as ours."""

import os
from typing import Any

from ...circuits.circuit import Circuit, not_a_circuit
from ...circuits.observable import Observable
from ..formats import read_circuit
from .cirq_objects import from_cirq
from .qiskit_objects import from_qiskit


def as_circuit(source: Any) -> Circuit:
    """One of our circuits as it is, a path read, or a Qiskit or Cirq circuit converted."""
    if isinstance(source, Circuit):
        return source
    if isinstance(source, str | os.PathLike):
        return read_circuit(source)
    # Judged by name, so that neither library is imported for the other's circuits.
    ancestors = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(source).__mro__}
    if ("qiskit", "QuantumCircuit") in ancestors:
        return from_qiskit(source)
    if ("cirq", "AbstractCircuit") in ancestors:
        return from_cirq(source)
    raise not_a_circuit(source)


def as_observable(source: Any) -> Observable:
    return Observable.of(source)
