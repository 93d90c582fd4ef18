"""The ranks that share a state. ``compiler/sharding.py`` says what each does, and ``trading.py`` moves the segments."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..devices import Buffer

#: Some memory, and the rank that it goes to or comes from.
Message = tuple[Buffer, int]

_ADDED_AT_ONCE = 1 << 14


class Team:
    """This one is a rank alone."""

    rank, size = 0, 1
    #: Whether messages may lie in a GPU's memory.
    takes_device_memory = False

    def post(self, sent: Sequence[Message], received: Sequence[Message]) -> Callable[[], None]:
        """Starts the messages, and returns a function that waits for them. Between two ranks they keep their order."""
        assert not (sent or received)
        return lambda: None

    def gather(self, values: np.ndarray) -> list[np.ndarray]:
        """Every rank's, which all have one shape and type."""
        values = np.ascontiguousarray(values)
        everyone = [values if rank == self.rank else np.empty_like(values) for rank in range(self.size)]
        buffers = [Buffer(own.ctypes.data, own.nbytes, own) for own in everyone]
        others = [rank for rank in range(self.size) if rank != self.rank]
        self.post([(buffers[self.rank], rank) for rank in others], [(buffers[rank], rank) for rank in others])()
        return everyone

    def total(self, values: np.ndarray) -> np.ndarray:
        """Every rank's, added by rank, whoever came first."""
        if self.size == 1:
            return values
        pieces = np.split(values.ravel(), range(_ADDED_AT_ONCE, values.size, _ADDED_AT_ONCE))
        return np.concatenate([np.sum(self.gather(piece), axis=0) for piece in pieces]).reshape(values.shape)


def in_runs(segments: Sequence[int]) -> Iterator[range]:
    """The same segments, ascending, with neighbours joined."""
    for _, members in itertools.groupby(enumerate(sorted(segments)), lambda pair: pair[1] - pair[0]):
        run = [segment for _, segment in members]
        yield range(run[0], run[-1] + 1)
