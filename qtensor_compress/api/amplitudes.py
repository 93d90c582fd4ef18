"""Amplitudes of a circuit, through the planner and the executor."""

from collections.abc import Iterable
from typing import Any

from ..circuits.amplitudes import Bits, amplitude_network
from ..driver.background import in_background
from ..driver.contraction import contract
from ..driver.contraction import plan as plan_network
from ..options import Options
from ..planning.plan import Plan
from ..readers.objects.conversion import as_circuit
from ..report import Result


def amplitude(circuit: Any, bits: Bits = None, open: Iterable[int] = (), *, wait: bool = True, **options: Any) -> Any:
    """<bits|circuit|0...0>, as an array with one axis for each qubit of ``open``, in that order.

    ``bits`` has qubit 0 leftmost and is all zeros by default. It holds a bit for every qubit, where those of open
    qubits are ignored, or for the closed qubits alone. ``options`` are those of ``contract``; with
    ``compressed_result=True`` the value is a ``CompressedArray``, and with ``wait=False`` the result is a ``Future``.
    """
    circuit = as_circuit(circuit)
    network = amplitude_network(circuit, bits, open)
    own = {name: options.pop(name) for name in ("order", "start", "scale", "compressed_result") if name in options}

    def run(settings: Options) -> Result:
        result = contract(*network, **own | vars(settings))
        result.report.notes += circuit.notes
        return result

    checked = Options.of(**options)
    return run(checked) if wait else in_background(run, checked)


def plan(circuit: Any, bits: Bits = None, open: Iterable[int] = (), **options: Any) -> Plan:
    """What ``amplitude`` would do. Pass it back as ``plan=`` for any ``bits`` of the same circuit and ``open``."""
    return plan_network(*amplitude_network(as_circuit(circuit), bits, open), **options)
