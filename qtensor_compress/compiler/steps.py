"""The steps of a schedule.

A *pass* streams one large tensor through the device and absorbs a run of others. Each bit of its working index is a
*wire*. A wire is named for the label it starts with; when that label is summed, a new one takes the wire over, or
the wire falls empty and holds each value twice. *Local* wires span a chunk, which one worker holds at a time; *outer*
wires number the chunks. Only a local wire can be summed. The top outer wires number the *waves*: one launch each,
which writes one segment of the result and lets go of the input segments that no later wave reads.

An operand is addressed by *columns*: its index is the XOR of the columns of the wires that are 1.
"""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..network.network import Labels
from .pins import Pin

Columns = Mapping[int, int]
#: Columns from here up put an index outside any tensor, which is how a store drops what it does not want.
OUTSIDE_BIT = 48


@dataclasses.dataclass(frozen=True)
class Stored:
    """A tensor on the device."""

    number: int
    labels: Labels  # fastest first
    segment_bits: int
    packed: bool = False
    #: Of a symmetric tensor we store the part where these labels are 0: see ``pins.py``.
    pins: tuple[Pin, ...] = ()
    #: It takes no room: its pass only sums its squares, in waves as if it had segments.
    summed: bool = False
    #: Its further symmetries, which the layout had no room to use.
    unpinned: int = 0
    #: It is dense, in half precision.
    half: bool = False

    @property
    def rounded(self) -> bool:
        return self.packed or self.half

    @property
    def bits(self) -> int:
        return len(self.labels)

    @property
    def free_bits(self) -> int:
        """Of the values that no symmetry repeats."""
        return self.bits - self.unpinned

    @property
    def segments(self) -> int:
        return 1 << self.bits - self.segment_bits

    def columns(self) -> dict[int, int]:
        return {label: 1 << place for place, label in enumerate(self.labels)} | dict(self.pins)


@dataclasses.dataclass(frozen=True)
class Load:
    """Multiplies by a stored tensor."""

    tensor: Stored
    columns: Columns


class Target(NamedTuple):
    """A wire whose label is summed, and the label that takes it over."""

    wire: int
    summed: int
    new: int | None


@dataclasses.dataclass(frozen=True)
class Apply:
    """Multiplies by small tensors from the host. A *gate* also sums one label, whose wire ``new`` takes over.

    A *wide* gate does so on ``more`` wires at once. The host sums the ``inner`` labels, which join folded gates.
    """

    nodes: tuple[int, ...]
    wires: Mapping[int, int]  # for the labels that stay
    wire: int | None = None
    summed: int | None = None
    new: int | None = None
    more: tuple[Target, ...] = ()
    inner: Labels = ()

    @staticmethod
    def of(nodes: tuple[int, ...], wires: Mapping[int, int], targets: Sequence[Target]) -> "Apply":
        return Apply(nodes, wires, *targets[0], tuple(targets[1:])) if targets else Apply(nodes, wires)

    @property
    def targets(self) -> tuple[Target, ...]:
        return (
            () if self.wire is None or self.summed is None else (Target(self.wire, self.summed, self.new), *self.more)
        )


class Cost(NamedTuple):
    """A phase that is measured: see ``measuring.py``."""

    node: int
    group: int
    wires: Mapping[int, int]  # for its labels


@dataclasses.dataclass(frozen=True, kw_only=True)
class Measure(Apply):
    """Changes nothing, and adds each cost to the sum of its group."""

    costs: tuple[Cost, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Phases(Apply):
    """Multiplies by its one node, which is a ``Diagonal`` of so many terms."""

    terms: int


@dataclasses.dataclass(frozen=True, eq=False)
class Pass:
    local: tuple[int, ...]
    outer: tuple[int, ...]
    operations: tuple[Load | Apply, ...]
    result: Stored
    columns: Columns  # of the result, for the wires that it has
    half: bool = False  # it computes in half precision: see ``halves.py``

    @functools.cached_property
    def sums(self) -> int:
        return sum(len(operation.targets) for operation in self.operations if isinstance(operation, Apply))

    @functools.cached_property
    def loads(self) -> list[Load]:
        return [operation for operation in self.operations if isinstance(operation, Load)]

    def store_columns(self) -> dict[int, int]:
        return {wire: 1 << OUTSIDE_BIT + place for place, wire in enumerate(self.local)} | dict(self.columns)

    @functools.cached_property
    def reads(self) -> list[tuple[Stored, np.ndarray]]:
        waves = self.outer[len(self.outer) - (self.result.bits - self.result.segment_bits) :]
        return [(load.tensor, _segments_read(load.tensor, load.columns, waves)) for load in self.loads]


@dataclasses.dataclass(frozen=True, eq=False)
class Upload:
    """Brings in an input that is too large for a table."""

    node: int
    result: Stored

    @property
    def reads(self) -> list[tuple[Stored, np.ndarray]]:
        return []


@dataclasses.dataclass(frozen=True, eq=False)
class Held(Upload):
    """Stands for an input that an earlier run has left on the device. It comes first, and does nothing."""


@dataclasses.dataclass(frozen=True, eq=False)
class Product:
    """A batched matrix product on decoded pieces. The four groups give one piece's labels, fastest first."""

    left: Stored
    right: Stored
    batch: Labels
    rows: Labels
    columns: Labels
    summed: Labels
    #: The summed labels that do not fit in a piece.
    accumulated: Labels
    result: Stored

    @functools.cached_property
    def reads(self) -> list[tuple[Stored, np.ndarray]]:
        waves = self.result.labels[self.result.segment_bits :]
        return [(tensor, _segments_read(tensor, tensor.columns(), waves)) for tensor in (self.left, self.right)]


Step = Pass | Upload | Product


def _span(columns: Iterable[int]) -> np.ndarray:
    span = np.zeros(1, np.int64)
    for column in columns:
        span = np.concatenate([span, span ^ column])
    return span


def _segments_read(tensor: Stored, columns: Columns, waves: tuple[int, ...]) -> np.ndarray:
    """Row w lists the segments of ``tensor`` that wave w reads."""
    shift = tensor.segment_bits
    within = np.unique(_span(c >> shift for wire, c in columns.items() if wire not in waves and c >> shift))
    return _span(columns.get(wire, 0) >> shift for wire in waves)[:, None] ^ within


def last_waves(tensor: Stored, read: np.ndarray) -> np.ndarray:
    """For each segment, the row of ``read`` after which it can go, or -1 if none reads it."""
    last = np.full(tensor.segments, -1)
    np.maximum.at(last, read, np.arange(len(read))[:, None])
    return last
