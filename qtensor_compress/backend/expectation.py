"""Recognise a light cone, <ψ|ZZ|ψ>, which the host hands over just as it does an amplitude.

An energy needs each term to a fraction of 1, however near zero the term is, while an amplitude is needed to a fraction
of itself. Taking an amplitude for a term would loosen its tolerance, so the answer is yes only where the circuit is
shown to be unitary, and its own mirror image: the same when conjugated and run backwards, with only Z gates left over
on the mirror. A missed light cone merely gets more accuracy than it needs.
"""

import collections
import itertools
import math
from collections.abc import Hashable, Sequence

import numpy as np

from .network import HostTensor

_Z = np.array([1, -1], complex)
_ROUNDING = 1e-6  # the host keeps some gates in complex64


def is_expectation(gates: Sequence[HostTensor]) -> bool:
    """Whether these gates are a state, Z on some qubits, and the conjugate of the same state."""
    if not any(np.array_equal(gate.array, _Z) for gate in gates) or not (mirror := _mirror(gates)):
        return False
    own = [_placed(gate.array, gate.labels) for gate in gates]
    images = [_placed(gate.array.conj(), [mirror[label] for label in gate.labels]) for gate in gates]
    counts = collections.Counter(own)
    # A gate that is its own image belongs to the state, unless it has no twin.
    observed = [gate for gate, one, other in zip(gates, own, images, strict=True) if one == other and counts[one] % 2]
    only_z = bool(observed) and all(np.array_equal(gate.array, _Z) for gate in observed)
    return only_z and counts == collections.Counter(images)


def _placed(array: np.ndarray, labels: Sequence[int]) -> Hashable:
    """Equal for equal tensors, whatever the order of their axes. Adding zero turns -0.0 into 0.0."""
    axes = sorted(range(len(labels)), key=labels.__getitem__)
    return tuple(sorted(labels)), (array.transpose(axes) + 0).tobytes()


def _mirror(gates: Sequence[HostTensor]) -> dict[int, int] | None:
    """For each label, the one that is as far from the other end of its wire. ``None`` unless all ends are fixed."""
    following, axes_of = dict[int, int](), dict[bytes, list[int] | None]()
    for gate in gates:
        if (key := gate.whole.tobytes()) not in axes_of:
            axes_of[key] = _new_axes(gate.whole)
        if (axes := axes_of[key]) is None or gate.array.ndim != gate.whole.ndim:
            return None
        for axis in axes:
            if following.setdefault(gate.labels[axis + 1], gate.labels[axis]) != gate.labels[axis]:
                return None
    sizes = {label: size for gate in gates for label, size in zip(gate.labels, gate.array.shape, strict=True)}
    mirror, reached = dict[int, int](), set(following.values())
    if len(reached) < len(following):
        return None
    for wire in [[label] for label in following if label not in reached]:
        while wire[-1] in following:
            wire.append(following[wire[-1]])
        if [sizes[label] for label in wire] != [1, *[2] * (len(wire) - 2), 1]:
            return None
        mirror.update(zip(wire, reversed(wire), strict=True))
    return mirror if len(mirror) == len(sizes) else None


def _new_axes(array: np.ndarray) -> list[int] | None:
    """The host gives a qubit two axes, new and then old, or one where the gate is diagonal, and does not say which.

    This is the reading in which the gate is unitary or, of several, that in which its controls come first.
    """
    qubits = round(math.log2(max(1.0, float(np.vdot(array, array).real))))
    changed = array.ndim - qubits
    if changed < 0 or set(array.shape) != {2}:
        return None
    for chosen in reversed(list(itertools.combinations(range(qubits), changed))):
        new = [qubit + before for before, qubit in enumerate(chosen)]
        moved = np.moveaxis(array, [*new, *(axis + 1 for axis in new)], range(-2 * changed, 0))
        blocks = moved.reshape(-1, 1 << changed, 1 << changed)
        if np.abs(blocks @ blocks.conj().swapaxes(1, 2) - np.eye(1 << changed)).max() < _ROUNDING:
            return new
    return None
