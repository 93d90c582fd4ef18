"""Amplitudes of a circuit, through the planner and the executor."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..options import Options
from ..report import Result
from .circuit import Circuit, not_a_circuit
from .cirq_objects import from_cirq
from .network import Bits, amplitude_network
from .qiskit_objects import from_qiskit

if TYPE_CHECKING:
    from ..planning.plan import Plan


def amplitude(circuit: Any, bits: Bits = None, open: Iterable[int] = (), *, wait: bool = True, **options: Any) -> Any:
    """<bits|circuit|0...0>, as an array with one axis for each qubit of ``open``, in that order.

    ``bits`` has qubit 0 leftmost and is all zeros by default. It holds a bit for every qubit, where those of open
    qubits are ignored, or for the closed qubits alone. ``options`` are those of ``contract``; with
    ``compressed_result=True`` the value is a ``CompressedArray``, and with ``wait=False`` the result is a ``Future``.
    """
    from ..contraction import contract
    from ..driver.background import in_background

    circuit = as_circuit(circuit)
    network = amplitude_network(circuit, bits, open)
    own = {name: options.pop(name) for name in ("order", "start", "scale", "compressed_result") if name in options}

    def run(settings: Options) -> Result:
        result = contract(*network, **own | vars(settings))
        result.report.notes += circuit.notes
        return result

    checked = Options.of(**options)
    return run(checked) if wait else in_background(run, checked)


def plan(circuit: Any, bits: Bits = None, open: Iterable[int] = (), **options: Any) -> "Plan":
    """What ``amplitude`` would do. Pass it back as ``plan=`` for any ``bits`` of the same circuit and ``open``."""
    from ..contraction import plan as plan_network

    return plan_network(*amplitude_network(as_circuit(circuit), bits, open), **options)


def as_circuit(source: Any) -> Circuit:
    """One of our circuits as it is, a path read, or a Qiskit or Cirq circuit converted."""
    if isinstance(source, Circuit):
        return source
    if isinstance(source, str | os.PathLike):
        from ..readers import read_circuit

        return read_circuit(source)
    # Judged by name, so that neither library is imported for the other's circuits.
    ancestors = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(source).__mro__}
    if ("qiskit", "QuantumCircuit") in ancestors:
        return from_qiskit(source)
    if ("cirq", "AbstractCircuit") in ancestors:
        return from_cirq(source)
    raise not_a_circuit(source)
