"""The MPI ranks that hold one state, within ``ranks.on_all``.

No wait is blind: each also listens for another rank's failure, so that all come to the meeting which raises it.
"""

import functools
import itertools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..runtime.shards import Team
from . import ranks

_POLLS, _TAGS = 256, 1 << 15
_numbers = itertools.count()
#: The requests of abandoned runs, with their buffers, which MPI may still touch.
_abandoned: list[Any] = []


class Abandoned(Exception):
    """Another rank has failed."""


@functools.cache
def _communicator() -> Any:
    return ranks._running_mpi().Intracomm(ranks.start().comm).Dup()


class MpiTeam(Team):
    """All ranks make one together. Its own tag keeps it from the leftovers of a run that was abandoned."""

    def __init__(self) -> None:
        self._comm, self._tag = _communicator(), next(_numbers) % _TAGS
        self.rank, self.size = self._comm.rank, self._comm.size

    def _transfer(self, sent: Sequence[tuple[np.ndarray, int]], received: Sequence[tuple[np.ndarray, int]]) -> None:
        requests = [self._comm.Irecv(array.reshape(-1).view(np.uint8), rank, self._tag) for array, rank in received]
        requests += [self._comm.Isend(array.reshape(-1).view(np.uint8), rank, self._tag) for array, rank in sent]
        try:
            for poll in itertools.count(1):
                if ranks._running_mpi().Request.Testall(requests):
                    return
                os.sched_yield()
                if not poll % _POLLS and ranks.another_has_failed():
                    raise Abandoned
        except BaseException:
            for request in filter(None, requests[: len(received)]):
                request.Cancel()
            _abandoned.append((requests, sent, received))
            raise

    def gather(self, values: np.ndarray) -> list[np.ndarray]:
        values, others = np.ascontiguousarray(values), [rank for rank in range(self.size) if rank != self.rank]
        everyone = [values if rank == self.rank else np.empty_like(values) for rank in range(self.size)]
        self._transfer([(values, rank) for rank in others], [(everyone[rank], rank) for rank in others])
        return everyone

    def trade(self, partner: int, sent: np.ndarray | None, received: np.ndarray | None) -> None:
        self._transfer(*([] if array is None else [(array, partner)] for array in (sent, received)))
