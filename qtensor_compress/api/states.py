"""``simulate``, and the files of states and of compressed arrays."""

import os
from pathlib import Path
from typing import Any

from ..circuits import state as states
from ..circuits.state import Converters, State
from ..devices import open_device
from ..readers.objects.conversion import as_circuit, as_observable
from ..storage import files, state_files
from ..storage.packed import CompressedArray

CONVERTERS = Converters(as_circuit, as_observable)


def simulate(circuit: Any, parameters: Any = None, **options: Any) -> State:
    """The state that the circuit makes of |0...0>. It stays on the device, compressed if the budget needs that.

    The tolerance bounds its relative L2 error.
    """
    ours, converters = as_circuit(circuit), CONVERTERS
    if hasattr(circuit, "all_qubits"):  # Cirq's observables name qubits, which only their circuit can number
        frozen = circuit.freeze()
        converters = Converters(as_circuit, lambda observable, _: as_observable(observable, frozen))
    return states.simulate(ours, parameters, options, converters)


def save(path: str | os.PathLike[str], packed: State | CompressedArray) -> None:
    """Writes the same bytes whichever device holds it. A failure leaves an earlier file as it was."""
    if isinstance(packed, State):
        states.save(path, packed)
    elif isinstance(packed, CompressedArray):
        files.save(path, packed)
    else:
        raise TypeError(f"save takes a path and then a CompressedArray or a State, not {type(packed).__name__}.")


def load(path: str | os.PathLike[str], device: str = "cpu") -> Any:
    """Reads a saved ``State`` or ``CompressedArray``, whichever the file holds, onto the ``cpu`` or the ``gpu``."""
    if device not in ("cpu", "gpu"):
        raise ValueError(f"device must be 'cpu' or 'gpu', not {device!r}.")
    with Path(path).open("rb") as file:
        is_state = file.read(len(state_files.MAGIC)) == state_files.MAGIC
    return states.load(path, open_device(device), CONVERTERS) if is_state else files.load(path, device)
