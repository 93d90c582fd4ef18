"""What the planner knows of a state that is on the device before a contraction starts."""

from typing import NamedTuple

from ..compiler.steps import Stored
from ..network.network import Labels
from ..storage.paging import Paging
from ..storage.resident import Resident


class Given(NamedTuple):
    """Input 0 of a network. It is ``consumed``, so that the result takes over its room, or else borrowed."""

    stored: Stored
    consumed: bool
    #: The run keeps to it, so that pages can change hands.
    paging: Paging
    #: In pages that are in use, outside the pages, and in all.
    paged_bytes: int
    own_bytes: int
    nbytes: int

    @classmethod
    def of(cls, resident: Resident, labels: Labels, consumed: bool) -> "Given":
        """``labels`` are its own, fastest first."""
        tensor, paging = resident.tensor, resident.paging
        stored = Stored(-1, labels, tensor.segment_bits, tensor.packed)
        paged_bytes = paging.page_bytes * sum(map(len, tensor.pages.values()))
        return cls(stored, consumed, paging, paged_bytes, tensor.buffer.nbytes, resident.nbytes)

    @property
    def borrowed_bytes(self) -> int:
        return 0 if self.consumed else self.nbytes
