"""Amplitudes of anyone's circuit."""

from collections.abc import Iterable
from typing import Any

from ..circuits.amplitudes import amplitude_network
from ..circuits.batches import batch_jobs, is_batch
from ..circuits.circuit import Circuit
from ..driver.background import in_background
from ..driver.contraction import contract
from ..driver.contraction import plan as plan_network
from ..driver.job import Job
from ..driver.runner import plan_only
from ..driver.solve import solve
from ..options import Options
from ..planning.plan import Plan
from ..readers.objects.conversion import as_circuit
from ..report import Result

_OF_ONE_NETWORK = ("order", "start", "scale", "compressed_result")


def _batch(circuit: Circuit, bits: Any, open: Iterable[int], own: dict[str, Any]) -> list[Job]:
    if given := [name for name, value in {**own, "open": [*open], "scale": None}.items() if value]:
        raise ValueError(f"{given[0]} applies to one string of bits, and not to a list of them.")
    return batch_jobs(circuit, bits, own.get("scale"))


def amplitude(
    circuit: Any,
    bits: Any = None,
    open: Iterable[int] = (),
    *,
    parameters: Any = None,
    wait: bool = True,
    **options: Any,
) -> Any:
    """<bits|circuit|0...0>, as an array with one axis for each qubit of ``open``, in that order.

    ``bits`` has qubit 0 leftmost and is all zeros by default. It holds a bit for every qubit, where those of open
    qubits are ignored, or for the closed qubits alone. A list of whole strings gives an array with an entry for each.
    ``options`` are those of ``contract``; with ``compressed_result=True`` the value is a ``CompressedArray``, and with
    ``wait=False`` the result is a ``Future``.
    """
    bound = as_circuit(circuit).bound(parameters)
    own = {name: options.pop(name) for name in _OF_ONE_NETWORK if name in options}
    task: Any = _batch(bound, bits, open, own) if is_batch(bits) else amplitude_network(bound, bits, open)

    def run(settings: Options) -> Result:
        result = solve(task, settings) if is_batch(bits) else contract(*task, **own | vars(settings))
        result.report.notes += bound.notes
        return result

    checked = Options.of(**options)
    return run(checked) if wait else in_background(run, checked)


def plan(circuit: Any, bits: Any = None, open: Iterable[int] = (), *, parameters: Any = None, **options: Any) -> Plan:
    """What ``amplitude`` would do. Pass it back as ``plan=`` for any one string of the same circuit and ``open``."""
    bound = as_circuit(circuit).bound(parameters)
    if not is_batch(bits):
        return plan_network(*amplitude_network(bound, bits, open), **options)
    own = {name: options.pop(name) for name in _OF_ONE_NETWORK if name in options}
    return plan_only(_batch(bound, bits, open, own), Options.of(**options))
