"""What the host's tensors hold in place of data, so that the whole network can be planned and run at the end.

Every variable is summed once, after all the tensors that have it were multiplied. So an intermediate is fully described
by the gates that went into it and the labels that are still open: no tree of steps is kept, however deep the circuit.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .network import Feynman, HostTensor


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """One amplitude, light cone or Feynman slice. All its state is here, since threads share the backend."""

    gates: list[HostTensor]
    batch_labels: frozenset[int]
    feynman: Feynman | None
    contract: Callable[[list[HostTensor], list[int], Feynman | None], np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class Deferred:
    """The product of some gates of a network, summed over all labels but ``labels``."""

    network: Recording = dataclasses.field(repr=False)
    #: Bit ``i`` is set if gate ``i`` is a factor.
    members: int = dataclasses.field(repr=False)
    labels: frozenset[int]
    #: Whether a merged simulator had a hand in it. Those sum the wrong variables of a batch.
    merged: bool = False

    #: For the host's memory profiler: nothing is held yet.
    nbytes = 0

    def __mul__(self, other: "Deferred") -> "Deferred":
        if not isinstance(other, Deferred):
            return NotImplemented
        if other.network is not self.network or self.members & other.members:
            raise ValueError("Each tensor can be contracted once, and only within its own network. Slice it again.")
        merged = self.merged or other.merged
        return Deferred(self.network, self.members | other.members, self.labels | other.labels, merged)

    def summed(self, labels: Iterable[int], *, merged: bool = False) -> "Deferred":
        return Deferred(self.network, self.members, self.labels.difference(labels), self.merged or merged)

    @functools.cached_property
    def value(self) -> np.ndarray:
        """Contract, once. The axes are in ascending order of label, which is the host's order of bits."""
        bits = reversed(f"{self.members:b}")
        gates = [gate for gate, bit in zip(self.network.gates, bits, strict=False) if bit == "1"]
        whole = len(gates) == len(self.network.gates)
        output = self.network.batch_labels if self.merged and whole and self.network.batch_labels else self.labels
        return self.network.contract(gates, sorted(output), self.network.feynman if whole else None)

    def flatten(self) -> np.ndarray:
        return self.value.flatten()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.value, dtype=dtype, copy=copy)
