"""A circuit as elementary operations on the all-ones state, apart from the values that they will have.

They act on *wires*. A wire starts as the qubit of its number, and a swap only renames two of them. An operation is
diagonal on the wires that it *keeps*, and so opens no new label for them in a network.
"""

import collections
import dataclasses
import enum
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..devices import compiling
from ..driver.job import digest
from ..network.network import Form, Labels
from .diagonals import Terms
from .wiring import ALONG_X, AXIS_OF, LAYER, Wiring, walk_back

#: A phase on more wires is written as cos - i sin Z...Z, with one more label that chooses between the two.
WIDEST_PHASE = 6


class Kind(enum.IntEnum):
    PHASE = 0  # exp(-iθc Z...Z)
    CHOICE = 1  # the cosine and the sine of a wide phase
    MIXER = 2  # exp(-iθc X)
    MATRIX = 3  # one of the circuit's own
    CONSTANT = 4
    DIAGONAL = 5  # exp(-iθ Σ c Z...Z), whose array is as in ``Diagonal``


class Values(NamedTuple):
    """What ``Source.number`` refers to."""

    angles: np.ndarray
    matrices: Sequence[np.ndarray]


class Source(NamedTuple):
    """Says how to make a tensor, whose axes are the kept wires, the changed ones after, and the same before."""

    kind: Kind
    number: int = 0  # of its angle or its matrix
    coefficient: float = 0.0
    order: int = 0  # a phase's wires
    varies: bool = False  # whether its angle depends on parameters
    #: What it commutes with, on each changed wire.
    axes: Labels = ()
    #: Masks of a matrix's wires. It commutes with the strings of X that have an even overlap with each.
    checks: Labels = ()
    #: The bits that the first kept wires must have, if they are too many for one tensor. It then has a flag for them.
    chained: Labels = ()
    data: bytes = b""  # a constant's entries
    conjugate: bool = False
    halvings: int = 0  # of its square, for wires that start as |+> and not as ones
    terms: Terms | None = None  # a diagonal's

    @classmethod
    def phase(cls, angle: int, coefficient: float, order: int, varies: bool) -> "Source":
        return cls(Kind.PHASE, angle, coefficient, order, varies)

    @classmethod
    def constant(cls, array: ArrayLike) -> "Source":
        return cls(Kind.CONSTANT, data=np.asarray(array, complex).tobytes())

    @property
    def generator(self) -> tuple[int, float | None] | None:
        """Rotations for which this is equal can be measured in one sum. It is ``None`` if nothing varies."""
        return (self.number, self.coefficient if self.kind == Kind.MIXER else None) if self.varies else None

    def form(self, labels: int) -> Form:
        """Of its tensor, which has so many labels."""
        if self.halvings or self.kind == Kind.CHOICE:
            return Form.ANY
        if self.kind == Kind.CONSTANT:
            return _constant_form(self.data, labels)
        if self.kind == Kind.PHASE or (self.kind == Kind.MATRIX and not self.axes):
            return Form.PHASES
        if (labels, len(self.axes)) != (2, 1):
            return Form.ANY
        return Form.X_UNITARY if self.axes == (ALONG_X,) else Form.UNITARY

    def array(self, values: Values, slope: bool = False) -> np.ndarray:
        """With ``slope``, a rotation's derivative by its angle: a quarter turn on, as for sin and cos."""
        if self.kind == Kind.MATRIX:
            array = values.matrices[self.number]
        elif self.kind == Kind.CONSTANT:
            array = np.frombuffer(self.data, complex).reshape((2,) * (len(self.data).bit_length() - 5))
        elif self.terms:
            assert not slope, "a gradient expands its diagonals"
            array = np.exp(-1j * values.angles[self.number + self.terms.offsets] * self.terms.coefficients)
        else:
            return self.rotations(values.angles[self.number], self.coefficient, slope)
        return self._finished(array)

    def rotations(self, angles: Any, coefficients: Any, slope: bool = False) -> np.ndarray:
        """The array of a phase, a choice or a mixer like this one. Vectors give a stack of them."""
        cos, sin = np.cos(angles * coefficients), -1j * np.sin(angles * coefficients)
        if slope:
            cos, sin = -1j * sin * coefficients, -1j * cos * coefficients
        if self.kind == Kind.PHASE:
            return self._finished(np.array([cos + sin, cos - sin]).T.take(_odd(self.order), -1))
        return self._finished(np.array([cos, sin]).T.take(_odd(1 if self.kind == Kind.CHOICE else 2), -1))

    def _finished(self, array: np.ndarray) -> np.ndarray:
        array = array.conj() if self.conjugate else array
        return array * 0.5 ** (self.halvings / 2) if self.halvings else array


@functools.lru_cache(maxsize=256)
def _constant_form(data: bytes, labels: int) -> Form:
    entries, same = np.frombuffer(data, complex), functools.partial(np.allclose, rtol=0, atol=1e-12)
    if len(entries) == 1 << labels and same(np.abs(entries), 1):
        return Form.PHASES
    if (labels, len(entries)) != (2, 4) or not same(entries.reshape(2, 2) @ entries.reshape(2, 2).T.conj(), np.eye(2)):
        return Form.ANY
    return Form.X_UNITARY if same(entries, entries[::-1]) else Form.UNITARY


@functools.cache
def _odd(order: int) -> np.ndarray:
    return (np.bitwise_count(np.arange(1 << order)) & 1).reshape((2,) * order)


ONES, SIGN = Source.constant([1, 1]), Source.constant([[1, 1], [1, -1]])


def tensors(source: Source, kept: Labels, changed: Labels, spare: Iterator[int]) -> Iterator[tuple[Source, Labels]]:
    """Of one operation, from the labels of its axes. ``spare`` gives unused ones."""
    if source.kind == Kind.PHASE and len(kept) > WIDEST_PHASE:
        choice = next(spare)
        yield from ((SIGN, (choice, label)) for label in kept)
        yield source._replace(kind=Kind.CHOICE), (choice,)
    elif source.chained:
        flag, wanted = kept[0], source.chained[0]
        for label, bit in zip(kept[1:], source.chained[1:], strict=False):
            both = np.outer(np.eye(2)[wanted], np.eye(2)[bit])
            yield Source.constant([1 - both, both]), (after := next(spare), flag, label)
            flag, wanted = after, 1
        yield source, (flag, *kept[len(source.chained) :], *changed)
    else:
        yield source, (*kept, *changed)


class _Batch(NamedTuple):
    like: Source
    places: Labels
    numbers: np.ndarray
    coefficients: np.ndarray


def _batches(sources: Iterable[Source]) -> list[_Batch]:
    alike = collections.defaultdict[Source, list[tuple[int, int, float]]](list)
    for place, source in enumerate(sources):
        if source.kind <= Kind.MIXER:
            like = Source(source.kind, order=source.order, conjugate=source.conjugate, halvings=source.halvings)
            alike[like].append((place, source.number, source.coefficient))
    columns = (zip(*rows, strict=True) for rows in alike.values())
    return [_Batch(like, places, *map(np.array, rest)) for like, (places, *rest) in zip(alike, columns, strict=True)]


class SourceList:
    """Numbers distinct sources as they are met."""

    def __init__(self) -> None:
        self._numbers: dict[Source, int] = {}
        self._batches: tuple[int, list[_Batch]] = (0, [])

    def __getitem__(self, source: Source) -> int:
        return self._numbers.setdefault(source, len(self._numbers))

    def __iter__(self) -> Iterator[Source]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def arrays(self, values: Values) -> list[np.ndarray]:
        """Rotations of one shape are made together, since each may have an angle of its own."""
        if self._batches[0] != len(self):
            self._batches = len(self), _batches(self)
        arrays: list[Any] = [source.array(values) if source.kind > Kind.MIXER else None for source in self]
        for like, places, numbers, coefficients in self._batches[1]:
            for place, array in zip(places, like.rotations(values.angles[numbers], coefficients), strict=True):
                arrays[place] = array
        return arrays


class Operation(NamedTuple):
    source: int
    kept: Labels
    changed: Labels = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Operations:
    """In time order. Circuits that differ only in their values compare equal."""

    sources: Sequence[Source]
    members: Sequence[Operation]

    @functools.cached_property
    def name(self) -> str:
        return digest([*map(tuple, self.sources)], [*map(tuple, self.members)])

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operations) and self.name == other.name

    @functools.cached_property
    def has_diagonals(self) -> bool:
        numbers = {n for n, source in enumerate(self.sources) if source.terms}
        return bool(numbers) and any(operation.source in numbers for operation in self.members)

    @property
    def expanded(self) -> "Operations":
        """With a phase for each term of a diagonal. Only the whole state can do without."""
        return self._expanded if any(source.terms for source in self.sources) else self

    @functools.cached_property
    def _expanded(self) -> "Operations":
        sources, members = SourceList(), []
        for operation in self.members:
            if terms := (source := self.sources[operation.source]).terms:
                each = zip(terms.offsets.tolist(), terms.coefficients.tolist(), terms.on(operation.kept), strict=True)
                for offset, coefficient, wires in each:
                    phase = Source.phase(source.number + offset, coefficient, len(wires), source.varies)
                    members.append(Operation(sources[phase], wires))
            else:
                members.append(operation._replace(source=sources[source]))
        return Operations(tuple(sources), members)

    def supports(self) -> Iterator[Labels]:
        """The distinct sets of wires that the ``expanded`` operations act on."""
        distinct = dict.fromkeys((self.sources[n].terms, kept + changed) for n, kept, changed in self.members)
        return iter(dict.fromkeys(own for terms, wires in distinct for own in (terms.on(wires) if terms else [wires])))

    @functools.cached_property
    def on_wire(self) -> Mapping[int, list[int]]:
        """For each wire that has any, the numbers of its operations."""
        found: dict[int, list[int]] = {}
        for number, (_, kept, changed) in enumerate(self.members):
            for wire in kept + changed:
                found.setdefault(wire, []).append(number)
        return found

    @functools.cached_property
    def wiring(self) -> Wiring:
        return Wiring.of(self.members, [source.axes for source in self.sources])

    @functools.cached_property
    def layers(self) -> list[int]:
        """For each operation, as early as can be."""
        return self.wiring.operations[:-1, LAYER].tolist()

    def cone(self, observed: Iterable[tuple[int, str]]) -> list[int]:
        """The operations that Pauli letters on these wires depend on, in time order."""
        rows = np.array([(wire, AXIS_OF[letter]) for wire, letter in observed], np.int64).reshape(-1, 2)
        held = np.zeros(len(self.wiring.last) + 1, np.int64)
        return compiling.call(walk_back, *self.wiring, rows, 0, held)[::-1].tolist()

    def seen_by(self, observed: Sequence[tuple[int, str]]) -> "Operations":
        """Those of the ``cone``. Diagonals stay whole, unless that takes in more wires."""
        numbers, seen = self.cone(observed), self
        if len(numbers) < len(self.members):
            seen = Operations(self.sources, [self.members[n] for n in numbers])
        if seen.has_diagonals and seen.on_wire.keys() - (wires := {wire for wire, _ in observed}):
            narrow = seen.expanded.seen_by(observed)
            return narrow if seen.on_wire.keys() - wires - narrow.on_wire.keys() else seen
        return seen
