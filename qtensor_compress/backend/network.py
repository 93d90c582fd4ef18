"""QTensor's buckets, read into arrays and labels."""

import dataclasses
import hashlib
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_WHOLE = slice(None)


@dataclasses.dataclass(frozen=True)
class Gate:
    """One tensor of the host, sliced. Its labels are the host's variable ids, which are its elimination order."""

    name: str
    array: np.ndarray
    labels: tuple[int, ...]
    #: The name of the input or output variable that it has, if any.
    wire_end: str


def read_gate(tensor: Any, data_dict: Mapping[Any, Any], slice_dict: Mapping[Any, Any]) -> tuple[Gate, list[Any]]:
    """A host tensor as a gate, and the host variables that it keeps, in ascending order as the host's router needs."""
    whole = tensor.data if tensor.data_key is None else data_dict[tensor.data_key]
    if getattr(whole, "requires_grad", False):
        raise TypeError("This backend cannot carry PyTorch gradients. Use qtensor_compress.qaoa for gradients.")
    # By variable, never by id: the keys of open qubits keep stale ids, which collide with those of others.
    cuts = tuple(slice_dict.get(variable, _WHOLE) for variable in tensor.indices)
    array = np.array(np.asarray(whole)[cuts], dtype=complex)
    kept = [v for v, cut in zip(tensor.indices, cuts, strict=True) if not isinstance(cut, numbers.Integral)]
    variables = [v if v.size == size else v.copy(size=size) for v, size in zip(kept, array.shape, strict=True)]
    wire_end = "".join(v.name for v in tensor.indices if v.name.startswith(("i_", "o_")))
    return Gate(tensor.name, array, tuple(map(int, variables)), wire_end), sorted(variables, key=int)


def open_labels(tensors: Sequence[Any], slice_dict: Mapping[Any, Any]) -> frozenset[int]:
    """The labels of the batch qubits. Their keys in ``slice_dict`` have stale ids, but the right names."""
    names = {variable.name for variable, cut in slice_dict.items() if isinstance(cut, slice) and cut == _WHOLE}
    return frozenset(int(v) for tensor in tensors for v in tensor.indices if v.name in names)


def first_labels(gates: Sequence[Gate]) -> list[int]:
    """Where the qubits' wires begin. Buckets are in elimination order, so this is all that is left of time order."""
    return [label for gate in gates if gate.wire_end.startswith("i_") for label in gate.labels]


def fingerprint(gates: Sequence[Gate], output: Sequence[int]) -> str:
    """Equal for contractions of equal arrays in equal places."""
    digest = hashlib.sha256(repr(([(gate.labels, gate.array.shape) for gate in gates], output)).encode())
    for gate in gates:
        digest.update(gate.array.tobytes())
    return digest.hexdigest()[:32]
