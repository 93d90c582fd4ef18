"""The MPI ranks that hold one state, within ``ranks.on_all``.

No wait is blind: each also listens for another rank's failure, so that all come to the meeting which raises it. MPI may
touch a buffer until its request is complete, and cannot call a message back. So an open request keeps its memory, and
after a failure the ranks ``clear`` what is left.
"""

import collections
import ctypes
import functools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..devices import Buffer
from ..runtime.shards import Message, Team
from . import ranks

_PATIENCE_SECONDS, _NAP_SECONDS = 0.1, 1e-4
#: Before MPI 4, a count is a C int.
_MOST_MESSAGE_BYTES = 1 << 30


class Abandoned(Exception):
    """Another rank has failed."""


class _Request(NamedTuple):
    handle: Any
    buffer: Buffer
    #: Of a receive: the rank that sends it, and how many messages from there come before it.
    source: tuple[int, int] | None


def takes_device_memory(mpi: Any) -> bool:
    """Only if the library says so. Before version 5, Open MPI may say how it was built, and not how it runs."""
    name, version = mpi.get_vendor()
    query = getattr(ctypes.CDLL(mpi.__file__), "MPIX_Query_cuda_support", None)
    return query is not None and not (name == "Open MPI" and version < (5,)) and query() == 1


def _pieces(messages: Sequence[Message]) -> Iterator[Message]:
    for (address, nbytes, owner), rank in messages:
        for start in range(0, nbytes, _MOST_MESSAGE_BYTES):
            yield Buffer(address + start, min(_MOST_MESSAGE_BYTES, nbytes - start), owner), rank


class MpiTeam(Team):
    """Two ranks post their messages to each other in the same order, which MPI keeps. So one tag serves them all."""

    def __init__(self, plain_memory: bool = True) -> None:
        """A GPU's memory that is not ``plain`` is never given to MPI."""
        world = ranks.start()
        self._mpi, self._comm, self._plain_memory = ranks.running_mpi(), world.trading, plain_memory
        self.rank, self.size = world.rank, world.size
        self._sent, self._received = collections.Counter[int](), collections.Counter[int]()
        self._open: list[_Request] = []

    @functools.cached_property
    def takes_device_memory(self) -> bool:  # type: ignore[override]
        return self._plain_memory and takes_device_memory(self._mpi)

    def _start(self, call: Callable[..., Any], buffer: Buffer, rank: int, source: tuple[int, int] | None) -> None:
        memory = self._mpi.buffer.fromaddress(buffer.address, buffer.nbytes)
        self._open.append(_Request(call([memory, self._mpi.BYTE], rank, 0), buffer, source))

    def post(self, sent: Sequence[Message], received: Sequence[Message]) -> Callable[[], None]:
        for buffer, rank in _pieces(received):
            self._start(self._comm.Irecv, buffer, rank, (rank, self._received[rank]))
            self._received[rank] += 1
        for buffer, rank in _pieces(sent):
            self._start(self._comm.Isend, buffer, rank, None)
            self._sent[rank] += 1
        return self._wait

    def _wait(self) -> None:
        """A message may move only while it is polled. But when none has ended for long, the other rank is busy."""
        handles, moved_at = [request.handle for request in self._open], time.monotonic()
        while (ended := self._mpi.Request.Testsome(handles)) is not None:
            if ended:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at < _PATIENCE_SECONDS:
                os.sched_yield()
            elif ranks.another_has_failed():
                raise Abandoned
            else:
                time.sleep(_NAP_SECONDS)
        self._open = []

    def clear(self) -> None:
        """All ranks call it after a failure. It completes every request, and drops the messages that none awaits."""
        counts = [own[self.rank] for own in ranks.on_all(lambda: self._sent, "the end of a job that failed")]
        for handle, _, source in self._open:
            if source and source[1] >= counts[source[0]]:
                handle.Cancel()
        for rank, count in enumerate(counts):
            for _ in range(self._received[rank], count):
                self._comm.Probe(rank, 0, status := self._mpi.Status())
                self._comm.Recv(bytearray(status.Get_count(self._mpi.BYTE)), rank, 0)
        self._mpi.Request.Waitall([request.handle for request in self._open])
        self._open = []
