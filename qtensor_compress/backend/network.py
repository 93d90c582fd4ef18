"""QTensor's buckets, read into arrays and labels."""

import dataclasses
import hashlib
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

_WHOLE = slice(None)


@dataclasses.dataclass(frozen=True)
class HostTensor:
    """One tensor of the host, sliced. Its labels are the host's variable ids, which are its elimination order."""

    array: np.ndarray
    labels: tuple[int, ...]
    #: The name of the input or output variable that it has, if any.
    wire_end: str
    #: The array before slicing.
    whole: np.ndarray


def read_gate(tensor: Any, data_dict: Mapping[Any, Any], slice_dict: Mapping[Any, Any]) -> tuple[HostTensor, list[Any]]:
    """A host tensor as a gate, and the host variables that it keeps, in ascending order as the host's router needs."""
    whole = tensor.data if tensor.data_key is None else data_dict[tensor.data_key]
    if getattr(whole, "requires_grad", False):
        raise TypeError("This backend cannot carry PyTorch gradients. Use qtensor_compress.qaoa for gradients.")
    # By variable, never by id: the keys of open qubits keep stale ids, which collide with those of others.
    cuts = tuple(slice_dict.get(variable, _WHOLE) for variable in tensor.indices)
    whole = np.array(whole, dtype=complex)
    array = np.asarray(whole[cuts])
    kept = [v for v, cut in zip(tensor.indices, cuts, strict=True) if not isinstance(cut, numbers.Integral)]
    variables = [v if v.size == size else v.copy(size=size) for v, size in zip(kept, array.shape, strict=True)]
    wire_end = "".join(v.name for v in tensor.indices if v.name.startswith(("i_", "o_")))
    return HostTensor(array, tuple(map(int, variables)), wire_end, whole), sorted(variables, key=int)


class Feynman(NamedTuple):
    """Slice ``number``, of the ``slices`` whose sum is the network of ``gates``."""

    gates: list[HostTensor]
    number: int
    slices: int


def read_feynman(tensors: Sequence[Any], data_dict: Mapping[Any, Any], slice_dict: Mapping[Any, Any]) -> Feynman | None:
    """The host fixes the variables of a Feynman slice with whole numbers, and the ends of wires with ranges."""
    fixed = {variable: cut for variable, cut in slice_dict.items() if isinstance(cut, numbers.Integral)}
    if not fixed:
        return None
    number, count = 0, 1
    for variable in sorted(fixed, key=int):
        number, count = number + count * int(fixed[variable]), count * variable.size
    ends = {variable: cut for variable, cut in slice_dict.items() if variable not in fixed}
    return Feynman([read_gate(tensor, data_dict, ends)[0] for tensor in tensors], number, count)


def open_labels(tensors: Sequence[Any], slice_dict: Mapping[Any, Any]) -> frozenset[int]:
    """The labels of the batch qubits. Their keys in ``slice_dict`` have stale ids, but the right names."""
    names = {variable.name for variable, cut in slice_dict.items() if isinstance(cut, slice) and cut == _WHOLE}
    return frozenset(int(v) for tensor in tensors for v in tensor.indices if v.name in names)


def first_labels(gates: Sequence[HostTensor]) -> list[int]:
    """Where the qubits' wires begin. Buckets are in elimination order, so this is all that is left of time order."""
    return [label for gate in gates if gate.wire_end.startswith("i_") for label in gate.labels]


def fingerprint(gates: Sequence[HostTensor], output: Sequence[int]) -> str:
    """Equal for contractions of equal arrays in equal places."""
    digest = hashlib.sha256(repr(([(gate.labels, gate.array.shape) for gate in gates], output)).encode())
    for gate in gates:
        digest.update(gate.array.tobytes())
    return digest.hexdigest()[:32]
