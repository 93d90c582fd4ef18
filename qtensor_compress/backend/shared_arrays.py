"""Finds gates that the host has given the array of another.

It keeps one array for each name and hash of the parameters, and Python hashes -1 and -2 alike. The buckets cannot show
that, since they look the same when the angles are equal. The circuit can, and the calling simulator still has it.
"""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np


def _circuit() -> Iterable[Any]:
    """That of the host's simulator from which the backend was called, if it was called from one."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("qtensor.") and (
            gates := getattr(frame.f_locals.get("self"), "all_gates", None)
        ):
            return gates  # type: ignore[no-any-return]
    return ()


def _entries(array: Any) -> bytes:
    return np.asarray(array, dtype=complex).tobytes()


def check_arrays(tensors: Sequence[Any], data_dict: Mapping[Any, Any]) -> None:
    keys = {(tensor.name, tensor.data_key) for tensor in tensors if tensor.data_key is not None}
    names, present = {name for name, _ in keys}, {(name, _entries(data_dict[key])) for name, key in keys}
    for gate in _circuit():
        if gate.name in names and (gate.name, _entries(gate.gen_tensor())) not in present:
            raise ValueError(
                f"QTensor has given the gate {gate} the matrix of another {gate.name} gate, so the result would be "
                "wrong with any backend. It tells gates apart by their name and a hash of their parameters, and -1 and "
                "-2 have the same hash. Add 1e-12 to such an angle, or give gates that differ different names."
            )
