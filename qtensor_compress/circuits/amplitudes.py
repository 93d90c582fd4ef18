"""The tensor network of a circuit's amplitudes.

A *wire* is the index that holds a qubit's value at one moment. Where a gate hands an input to an output unchanged
(a diagonal gate, a control, either side of a swap) the two share a wire, so only the rest of the gate opens new ones.
Wires with a known value, the inputs and the closed outputs, are sliced away.

A gate with many controls would be a tensor with an index for each. Instead a chain of small tensors, one for each
control, carries a *flag*: a wire that is 1 where all controls so far hold. The last flag is the gate's only control.
"""

import itertools
import numbers
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .circuit import Circuit
from .gates import MAX_MATRIX_QUBITS, all_hold, unchanged_inputs

Tensor = NDArray[np.complex128]
Labelled = tuple[Tensor, tuple[int, ...]]
Bits = str | Sequence[int] | None


class Arguments(NamedTuple):
    """The arguments of ``contract``. The first array is a scalar; the others follow in time order."""

    arrays: list[Tensor]
    inputs: list[tuple[int, ...]]
    output: tuple[int, ...]


def amplitude_network(circuit: Circuit, bits: Bits = None, open: Iterable[int] = ()) -> Arguments:
    """The network of <bits|circuit|0...0>, with one output index for each qubit of ``open``, in that order.

    Its shape does not depend on ``bits``, so one plan serves every bit string.
    """
    if circuit.phase_doubt:
        raise ValueError(circuit.phase_doubt)
    opened = _check_open(open, circuit.qubits)
    closed = closed_bits(bits, opened, circuit.qubits)
    tensors, wires = _trace_wires(circuit)
    known = {wires[qubit]: bit for qubit, bit in closed.items()} | dict.fromkeys(range(circuit.qubits), 0)
    # A wire that runs from an input to an output cannot end as 1.
    factor = complex(all(known[wires[qubit]] == bit for qubit, bit in closed.items()))

    arrays, inputs = [], []
    for tensor, labels in tensors:
        tensor = tensor[tuple(known.get(label, slice(None)) for label in labels)]
        if tensor.ndim:
            arrays.append(tensor)
            inputs.append(tuple(label for label in labels if label not in known))
        else:
            factor *= complex(tensor)
    # An open qubit that still holds its input wire is |0>. That wire is gone from every tensor, so its label is free.
    for qubit in opened:
        if wires[qubit] in known:
            arrays.append(np.array([1, 0], np.complex128))
            inputs.append((wires[qubit],))
    return Arguments([np.array(factor), *arrays], [(), *inputs], tuple(wires[qubit] for qubit in opened))


def _trace_wires(circuit: Circuit) -> tuple[list[Labelled], list[int]]:
    """Each gate's tensor with its wires, and each qubit's last wire. Qubit q starts on wire q."""
    wires = list(range(circuit.qubits))
    fresh = itertools.count(circuit.qubits)
    tensors: list[Labelled] = []
    # The parts of a controlled subcircuit follow each other, and share one chain.
    chained: dict[int, int] = {}
    for gate in circuit.matrices():
        controls = {wires[qubit]: bit for qubit, bit in gate.controls}
        if len(controls) > 1 and len(controls) + len(gate.qubits) > MAX_MATRIX_QUBITS:
            if controls != chained:
                tensors += _chain(chained := controls, fresh)
                flag = tensors[-1][1][0]
            controls = {flag: 1}
        matrices = np.stack([np.eye(len(gate.matrix)), gate.matrix]) if controls else gate.matrix
        sources = unchanged_inputs(matrices, len(gate.qubits))
        before = [wires[qubit] for qubit in gate.qubits]
        after = [next(fresh) if source is None else before[source] for source in sources]
        for qubit, wire in zip(gate.qubits, after, strict=True):
            wires[qubit] = wire
        labels = [*controls, *after, *before]
        axis_of = {wire: axis for axis, wire in enumerate(dict.fromkeys(labels))}
        full: Any = (matrices[all_hold(list(controls.values()))] if controls else matrices).reshape((2,) * len(labels))
        tensor = np.einsum(full, [axis_of[wire] for wire in labels], list(axis_of.values()))
        if None in sources or (tensor != 1).any():
            tensors.append((np.asarray(tensor), tuple(axis_of)))
    return tensors, wires


def _chain(controls: dict[int, int], fresh: Iterator[int]) -> Iterator[Labelled]:
    """Tensors whose first wire is a flag. The last flag is 1 where each wire of ``controls`` holds its bit."""
    (flag, wanted), *others = controls.items()
    for wire, bit in others:
        both, labels = all_hold([wanted, bit]), (next(fresh), flag, wire)
        yield np.array([1 - both, both], np.complex128), labels
        flag, wanted = labels[0], 1


def _check_open(open: Iterable[int], qubits: int) -> dict[int, None]:
    if isinstance(open, str) or not isinstance(open, Iterable):
        raise TypeError(f"open must be a list of qubit numbers, such as [0, 3], not {open!r}.")
    opened: dict[int, None] = {}
    for qubit in open:
        if isinstance(qubit, bool) or not isinstance(qubit, numbers.Integral) or not 0 <= int(qubit) < qubits:
            raise ValueError(f"Qubit {qubit!r} cannot be open: the circuit has {qubits}, numbered from 0.")
        if qubit in opened:
            raise ValueError(f"Qubit {qubit} is listed twice in open.")
        opened[int(qubit)] = None
    return opened


def closed_bits(bits: Bits, opened: dict[int, None], qubits: int) -> dict[int, int]:
    closed = [qubit for qubit in range(qubits) if qubit not in opened]
    if bits is None:
        return dict.fromkeys(closed, 0)
    if not isinstance(bits, Iterable) or isinstance(bits, Mapping | Set):
        raise TypeError(f"bits must be text such as '0110' or a list of 0 and 1, not {bits!r}.")
    given: list[Any] = list(bits)
    if len(given) == qubits:
        given = [given[qubit] for qubit in closed]
    elif len(given) != len(closed):
        also = f", or {len(closed)} for the closed ones alone" if opened else ""
        raise ValueError(f"bits has length {len(given)}, but needs {qubits}, one for each qubit{also}.")
    if any(bit not in (0, 1, "0", "1") for bit in given):
        raise ValueError(f"bits must be 0 or 1 for every qubit that is not open, but is {reprlib.repr(bits)}.")
    return dict(zip(closed, map(int, given), strict=True))
