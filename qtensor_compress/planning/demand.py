"""What the planner is asked for, and what it must keep within."""

import dataclasses
from collections.abc import Callable

from ..compiler.machine import Machine
from ..network.network import Labels, Network
from ..network.tree import Tree
from .given import Given


@dataclasses.dataclass(frozen=True)
class Demand:
    """A network, and how it will be used."""

    network: Network
    error: float  # as in Contraction
    #: In which to sum the labels or, for a state, another in which its inputs may act.
    order: Labels = ()
    count: int = 1  # how many times it is contracted
    repeats: int = 1  # how many runs it takes to estimate the error of a lossy one
    keep: bool = False
    scratch_bytes: int = 0  # what reading the result takes on the device
    result_bytes: int = 0  # one copy of the result, if the device holds it
    tail_bits: float = 0.0
    #: The labels on which a circuit begins, if its tensors are not in time order.
    start: Labels = ()
    #: Samples the values for more ``tail_bits``, given the error and a tree. It is asked only if compression may pay.
    pilot: Callable[[float, Tree], float] | None = None
    #: As in ``Contraction``.
    summed: bool = False
    partial_error: float | None = None
    half_error: float = 0.0
    #: With even noise, the ``error`` that the tolerance still allows, for a state that would not fit with less.
    most_error: float = 0.0
    held: Given | None = None

    def extra_bytes(self, sliced: bool) -> int:
        """A slice's result is added to its part's, and that to the total."""
        borrowed_bytes = self.held.borrowed_bytes if self.held else 0
        return self.scratch_bytes + self.result_bytes * (1 + 2 * sliced) + borrowed_bytes


@dataclasses.dataclass(frozen=True)
class Limits:
    machine: Machine
    budget_bytes: int
    host_bytes: int = 0
    strategy: str = "auto"
    compress_above: int | None = None
    #: Those that could share a state. The budgets are each one's.
    ranks: int = 1
    #: The bytes that each sends in a second, if not those of the machine's own link.
    link: int | None = None

    def __post_init__(self) -> None:
        if self.link:
            object.__setattr__(self, "machine", dataclasses.replace(self.machine, link_seconds=1 / self.link))
