"""A tensor network whose indices all have size 2, and how any other network becomes one."""

import collections
import dataclasses
import enum
import functools
import hashlib
import reprlib
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from .padding import bits_for, in_bits

Labels = tuple[int, ...]
CONSTANT, ORDINARY = -1, -2
#: A planner counts on each, but one on few wires may fail to halve a tensor. This bounds how far it can be misled.
MOST_SYMMETRIES = 4


class Form(enum.IntEnum):
    """What an input is known to be, whatever its values. A unitary's labels are its new one and its old one."""

    ANY = 0
    PHASES = 1  # every entry has size 1
    UNITARY = 2
    X_UNITARY = 3  # it also commutes with X


@dataclasses.dataclass(frozen=True)
class Diagonal:
    """Inputs of a state that are products of many phases, and are never written out as tensors.

    Bit i of a term's mask stands for an input's label i. The input's array has one number of size 1 for each term: its
    factor where an even number of the term's labels are 1. Elsewhere the factor is the conjugate.
    """

    inputs: Labels
    masks: Labels

    @functools.cached_property
    def _bits(self) -> np.ndarray:
        return np.array(self.masks, np.int64)[:, None] >> np.arange(max(self.masks).bit_length()) & 1

    def moved(self, columns: Sequence[int]) -> np.ndarray:
        """For each term, the sum of its labels' ``columns``."""
        return self._bits @ np.array(columns[: self._bits.shape[1]], np.int64)


@dataclasses.dataclass(frozen=True)
class Network:
    """``inputs`` gives each tensor's labels, slowest axis first, with no label twice in one tensor."""

    inputs: tuple[Labels, ...]
    output: Labels = ()
    #: The inputs are a circuit on the all-ones state, in time order, and the output is its state. Every intermediate
    #: then has a root mean square of one, and the result stays in storage, where it may be compressed.
    state: bool = False
    #: Independent sets of labels. Flipping those of a set leaves every input as it is, so each halves an intermediate.
    symmetries: tuple[frozenset[int], ...] = ()
    #: Of a state, numbers of inputs after which a pass ends. They cut its contraction into *legs*.
    stops: Labels = ()
    #: The last leg of a round trip measures as it goes. For each of its inputs, this is the number of the sum that it
    #: adds to, or ``CONSTANT`` or ``ORDINARY``: see ``compiler/measuring.py``.
    groups: Labels = ()
    diagonals: tuple[Diagonal, ...] = ()
    #: Of a state, the ``Form`` of each of its first inputs. They only make passes cheaper: see ``compiler/shears.py``.
    forms: Labels = dataclasses.field(default=(), kw_only=True)

    def form(self, node: int) -> int:
        return self.forms[node] if node < len(self.forms) else Form.ANY

    def group(self, node: int) -> int:
        """``ORDINARY`` for any but the inputs of a way back."""
        return self.groups[node - self.stops[-1]] if 0 < len(self.inputs) - node <= len(self.groups) else ORDINARY

    @functools.cached_property
    def diagonal_of(self) -> dict[int, Diagonal]:
        """For each input that is one."""
        return {number: diagonal for diagonal in self.diagonals for number in diagonal.inputs}

    @functools.cached_property
    def digest(self) -> str:
        """Checkpoints hold it, so it names its fields. It leaves out the ``groups``, which follow from them."""
        diagonals = [(own.inputs, own.masks) for own in self.diagonals]
        fields = (
            self.inputs,
            self.output,
            self.state,
            [*map(sorted, self.symmetries)] or False,
            self.stops,
            *diagonals,
        )
        return hashlib.sha256(repr(fields).encode()).hexdigest()

    @property
    def halvings(self) -> int:
        """The bits that symmetries take off the whole state."""
        return len(self.symmetries)

    def has_symmetry(self, labels: frozenset[int]) -> bool:
        """Whether they are a combination of its own."""
        span = [frozenset[int]()]
        for string in self.symmetries:
            span += [string ^ other for other in span]
        return labels in span

    def without(self, sliced: Iterable[int]) -> "Network":
        gone = set(sliced)
        if not gone:
            return self
        inputs = tuple(tuple(x for x in t if x not in gone) for t in self.inputs)
        return dataclasses.replace(self, inputs=inputs, symmetries=())


@dataclasses.dataclass(frozen=True)
class Binary:
    """A user's network in bits. An index of size 3 becomes two bits, with zeros in the unused place."""

    network: Network
    arrays: list[np.ndarray]
    order: Labels
    shape: tuple[int, ...]
    start: Labels = ()

    def restore(self, flat: np.ndarray) -> np.ndarray:
        """The result, from the padded one."""
        padded = flat.reshape([1 << bits_for(size) for size in self.shape])
        used: Any = (*(slice(size) for size in self.shape), ...)
        return padded[used]


def _on_host(array: Any) -> np.ndarray:
    return np.asarray(array.get() if hasattr(array, "__cuda_array_interface__") and hasattr(array, "get") else array)


def _numeric(arrays: Iterable[Any]) -> list[np.ndarray]:
    values = [array if type(array) is np.ndarray else _on_host(array) for array in arrays]
    for number in [number for number, array in enumerate(values) if array.dtype.kind not in "biufc"]:
        raise TypeError(f"Array {number} holds {values[number].dtype}, not numbers.")
    return values


def _in_bits(values: np.ndarray, labels: Sequence[Hashable]) -> np.ndarray:
    if values.size == 0:
        return values
    kept = [label for label, size in zip(labels, values.shape, strict=True) if size != 1]
    values = values.squeeze()
    if len(distinct := list(dict.fromkeys(kept))) < len(kept):
        values = np.einsum(values, [distinct.index(label) for label in kept], range(len(distinct)))
    return in_bits(values)


_Names = tuple[Hashable, ...]


def _not_an_order(order: _Names) -> ValueError:
    return ValueError(
        f"order lists labels in the order of their summing, but {reprlib.repr(order)} has none of the arrays' labels. "
        "A contraction path, as opt_einsum and cotengra give, is not taken: leave it out, and the planner finds one."
    )


@functools.lru_cache(maxsize=4)
def _structure(
    shapes: tuple[tuple[int, ...], ...], terms: tuple[_Names, ...], opened: _Names, order: _Names, start: _Names
) -> tuple[Binary, list[int]]:
    """All but the values, and which arrays are not in bits yet. On a GPU this can outlast the contraction."""
    sizes: dict[Hashable, int] = {}
    for number, (shape, term) in enumerate(zip(shapes, terms, strict=True)):
        if len(shape) != len(term):
            raise ValueError(f"Array {number} has {len(shape)} axes, but {len(term)} labels: {term}.")
        for label, size in zip(term, shape, strict=True):
            if sizes.setdefault(label, size) != size:
                raise ValueError(f"Label {label!r} has size {size} in array {number}, and {sizes[label]} before it.")
    # An order is a hint, and may well name labels that the caller has sliced away.
    if order and not any(label in sizes for label in order) and sizes.keys() - set(opened):
        raise _not_an_order(order)
    order = tuple(label for label in order if label in sizes)
    for name, labels in (("output", opened), ("order", order)):
        for label, count in collections.Counter(labels).items():
            if label not in sizes or count > 1:
                raise ValueError(
                    f"Label {label!r} of the {name} " + ("is repeated." if count > 1 else "is on no array.")
                )
    numbers = iter(range(sum(map(bits_for, sizes.values()))))
    bits = {label: tuple(next(numbers) for _ in range(bits_for(size))) for label, size in sizes.items()}

    def expand(labels: Iterable[Hashable]) -> Labels:
        return tuple(bit for label in labels for bit in bits[label])

    inputs = tuple(() if 0 in shape else expand(dict.fromkeys(term)) for shape, term in zip(shapes, terms, strict=True))
    others = [n for n, shape in enumerate(shapes) if not shape.count(2) == len(shape) == len(inputs[n])]
    shape, begin = tuple(sizes[label] for label in opened), expand(label for label in start if label in sizes)
    return Binary(Network(inputs, expand(opened)), [], expand(order), shape, begin), others


def binarise(
    arrays: Iterable[Any], inputs: Iterable[Any], output: Iterable[Hashable], order: Any = None, start: Any = ()
) -> Binary:
    if isinstance(arrays, str) or (isinstance(inputs, str) and ("," in inputs or "->" in inputs)):
        raise TypeError(
            "An einsum string is not taken. Give the arrays, their labels and the output's apart: for 'ij,jk->ik', "
            "that is contract([a, b], ['ij', 'jk'], 'ik')."
        )
    values, terms = _numeric(arrays), tuple(map(tuple, inputs))
    if len(values) != len(terms) or not values:
        raise ValueError(
            f"Give one list of labels for each array, and at least one: got {len(terms)} for {len(values)}."
        )
    shapes, order = tuple([array.shape for array in values]), () if order is None else tuple(order)
    if any(issubclass(kind, list) for kind in set(map(type, order))):
        raise _not_an_order(order)
    binary, others = _structure(shapes, terms, tuple(output), order, tuple(start))
    for number in others:
        values[number] = _in_bits(values[number], terms[number])
    return dataclasses.replace(binary, arrays=values)
