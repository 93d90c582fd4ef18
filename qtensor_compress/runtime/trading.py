"""Carries out the trades of one pass, as ``compiler/sharding.py`` has ordered them. Pages travel as they are.

Where a trade begins and ends is fixed by the plan, so no rank's memory depends on how fast another is. On the CPU its
messages are posted before a wave, and awaited after it. For a GPU the host sends them while the wave runs.
"""

import collections
from collections.abc import Collection
from typing import Any

import numpy as np

from ..compiler.sharding import Trades
from ..devices import Buffer, Device
from ..storage.arena import Arena
from ..storage.ledger import Account
from ..storage.paging import Paging
from ..storage.spill import IN, OUT, Segment, Spiller
from ..storage.store import Store, Tensor
from .shards import Team

_STAGED = "segments between ranks"
_SLAB_PAGES = 16


def _finish(event: Any) -> None:
    if event is not None:
        event.synchronize()


class Port:
    """Sends pages from where they lie, and receives them in their place. It has one trade at a time."""

    def __init__(self, store: Store, team: Team) -> None:
        self._store, self._team = store, team

    def _buffer(self, page: int) -> Buffer:
        return (self._store.arena if page in self._store.arena else self._store.host_arena).buffer(page)

    def _post(self) -> None:
        sent, received = ([(self._buffer(page), rank) for page, rank in own] for own in (self._sent, self._received))
        self._wait = self._team.post(sent, received)

    def _prepare(self) -> Any:
        """An event after which the messages may start. MPI knows nothing of the streams that wrote or read a page."""
        return self._store.device.record()

    def begin(self, sent: list[tuple[int, int]], received: list[tuple[int, int]]) -> None:
        """Each is a page and a rank."""
        self._sent, self._received = sent, received
        self._ready = self._prepare()
        if self._ready is None:
            self._post()

    def end(self) -> None:
        """The pages that were sent are free. Those that came may be read after ``land``."""
        if self._ready is not None:
            _finish(self._ready)
            self._post()
        self._wait()

    def land(self) -> None:
        pass

    def close(self) -> int:
        """Returns the most that it held on the host. The device must have finished its work."""
        return 0


class StagedPort(Port):
    """For a GPU whose memory MPI does not take. Pages pass through pinned memory, on the side streams."""

    def __init__(self, store: Store, team: Team) -> None:
        super().__init__(store, team)
        self._device: Device = store.device
        self._account, paging = Account("host"), Paging(store.paging.page_bytes, _SLAB_PAGES)
        self._pinned = Arena(lambda nbytes: store.device.order_host(nbytes)(), self._account, paging)
        #: The copy of the last trade to the device, and the pinned pages that it reads.
        self._landing: tuple[Any, list[int]] = (None, [])

    def _buffer(self, page: int) -> Buffer:
        return self._twins[page]

    def _copy(self, lane: int, pairs: list[tuple[int, int]]) -> Any:
        return self._device.copy_aside(lane, [(*pair, self._store.paging.page_bytes) for pair in pairs])

    def _pin(self, pages: list[int]) -> dict[int, Buffer]:
        return dict(zip(pages, map(self._pinned.buffer, self._pinned.take(len(pages), _STAGED)), strict=True))

    def _prepare(self) -> Any:
        self._twins = self._pin([*dict(self._sent)])
        return self._copy(OUT, [(twin.address, page) for page, twin in self._twins.items()])

    def _post(self) -> None:
        _finish(self._landing[0])
        self._pinned.give(self._landing[1], _STAGED)
        self._twins |= self._pin([*dict(self._received)])
        super()._post()

    def end(self) -> None:
        super().end()
        pairs = [(page, self._twins.pop(page).address) for page, _ in self._received]
        self._landing = self._copy(IN, pairs), [twin for _, twin in pairs]
        self._pinned.give([twin.address for twin in self._twins.values()], _STAGED)
        self._twins.clear()

    def land(self) -> None:
        self._device.wait(self._landing[0])

    def close(self) -> int:
        self._pinned.close()
        self._account.close()
        return self._account.peak_bytes


def port_for(store: Store, team: Team) -> Port:
    staged = store.device.kind == "gpu" and team.size > 1 and not team.takes_device_memory
    return (StagedPort if staged else Port)(store, team)


class Trader:
    """Frees each segment of ``tensor`` when it has been read and sent. Of a ``borrowed`` one, only those that came."""

    def __init__(
        self, team: Team, port: Port, spiller: Spiller, tensor: Tensor, trades: Trades, read: np.ndarray, borrowed: bool
    ) -> None:
        """``read`` has the rows of this rank's waves, in their order."""
        self._rank, self._port, self._spiller, self._store = team.rank, port, spiller, spiller.store
        self.tensor, self._trades, self._read = tensor, trades, read
        own = np.concatenate(team.gather(np.array([(n, len(pages)) for n, pages in tensor.pages.items()])))
        self._pages: dict[int, int] = dict(own.tolist())
        leaving = trades.segments[trades.senders == team.rank].tolist()
        self.sent_bytes = self._store.paging.page_bytes * sum(map(self._pages.__getitem__, leaving))
        self._uses = collections.Counter([*leaving, *np.unique(read).tolist(), *[*tensor.pages] * borrowed])
        #: Whether any rank sends a segment in this pass.
        self.sends = bool(len(trades.deadlines))
        self._ended, self._last_come = 0, -1
        #: Of the trade in progress: the segments that go, and the pages of the one that comes.
        self._open: tuple[list[int], list[int]] | None = None
        for segment in [segment for segment in tensor.pages if not self._uses[segment]]:
            self._store.release(tensor, segment)

    def release(self, segment: int) -> None:
        self._uses[segment] -= 1
        if not self._uses[segment]:
            self._store.release(self.tensor, segment)

    def _is_due(self, wave: int) -> bool:
        return self._ended < len(self._trades.deadlines) and self._trades.deadlines[self._ended] <= wave

    def _begin(self, spare_pages: int, busy: Collection[Segment]) -> None:
        segments, senders = (own[:, self._ended].tolist() for own in (self._trades.segments, self._trades.senders))
        count = self._pages.get(segments[self._rank], 0)
        self._spiller.make_room(count + spare_pages, busy)
        going = [(segments[rank], rank) for rank, sender in enumerate(senders) if sender == self._rank]
        self._open = [segment for segment, _ in going], self._store.arena.take(count, self.tensor.owner)
        sent = [(page, rank) for segment, rank in going for page in self.tensor.pages[segment]]
        self._port.begin(sent, [(page, senders[self._rank]) for page in self._open[1]])

    def catch_up(self, wave: int, busy: Collection[Segment]) -> None:
        """Ends the trades that this wave must wait for."""
        while self._is_due(wave):
            self._begin(0, busy)
            self.end()
        if self._last_come in self._read[wave]:
            self._port.land()

    def begin(self, wave: int, spare_pages: int, busy: Collection[Segment]) -> None:
        """The trade that runs beside this wave, if there is one. No segment may move until its ``end``."""
        if self._is_due(wave + 1):
            self._begin(spare_pages, busy)

    def end(self) -> None:
        if self._open:
            self._port.end()
            (gone, pages), self._last_come = self._open, int(self._trades.segments[self._rank, self._ended])
            if pages:
                self._store.map(self.tensor, self._last_come, pages)
            # It may be spilled at any time, by a copy that waits only for the main stream.
            if self._store.host_account.limit_bytes:
                self._port.land()
            for segment in gone:
                self.release(segment)
            self._open, self._ended = None, self._ended + 1
