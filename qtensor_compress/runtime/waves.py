"""Follows one step through its waves: fetches input segments before they are read, and frees them after."""

import collections
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ..compiler.steps import Stored, last_waves
from ..storage.spill import Segment, Spiller
from ..storage.store import Store, Tensor
from .trading import Trader


class Waves:
    """This rank does its ``own`` waves, and a wave's *turn* is its place among them."""

    def __init__(
        self,
        store: Store,
        spiller: Spiller,
        reads: list[tuple[Tensor, Stored, np.ndarray]],
        result: Tensor,
        excess_bytes: int,
        read_first: Collection[int],
        own: Sequence[int],
        trader: Trader | None = None,
    ) -> None:
        """``excess_bytes`` is by how much the plan expects to pass the device's budget. The result's segments that are
        ``read_first`` by a later step stay, since no work could hide their fetching.
        """
        self._read_first, self._trader, self._trading = read_first, trader, bool(trader and trader.sends)
        self._excess_bytes, self.own = excess_bytes, own
        self._turns = {wave: turn for turn, wave in enumerate(own)}
        self.store, self.spiller, self.result = store, spiller, result
        self.reads = [(tensor, read) for tensor, _, read in reads if tensor.view.pitch]
        self.leaving: dict[int, list[Segment]] = collections.defaultdict(list)
        for tensor, stored, read in reads:
            for segment, turn in enumerate(last_waves(stored, read[own]).tolist() if tensor.view.pitch else ()):
                if turn >= 0:
                    self.leaving[own[turn]].append((tensor, segment))
        #: The waves in a row that read the same segments; the next such group is fetched during this one.
        self.group = max((read.shape[1] for _, read in self.reads), default=1)
        self._fetched_to = self._written_pages = 0
        self._idle_pages = sum(
            len(pages)
            for tensor in store.tensors
            if all(tensor is not read[0] for read in reads)
            for segment, pages in tensor.pages.items()
            if segment not in tensor.spilled
        )

    def _segments(self, turn: int) -> list[Segment]:
        waves = self.own[turn : turn + 1]
        return [(tensor, segment) for tensor, read in self.reads for wave in waves for segment in read[wave].tolist()]

    def _fetch(self, last_turn: int) -> None:
        while self._fetched_to <= last_turn:
            segments = self._segments(self._fetched_to)
            if not all(self.spiller.prefetch(*segment, self.result.loan) for segment in segments):
                break
            self._fetched_to += 1

    def _send_away(self, turn: int) -> None:
        if self._excess_bytes and self.result.pages:
            self._written_pages += len(self.result.pages[wave := self.own[turn]])
            each = self._written_pages / (turn + 1)
            pages = self.store.arena.most_bytes / self.store.paging.page_bytes - self._idle_pages
            # Room is kept for this group's outputs, the next group's inputs, and the segments that are leaving.
            staying = (pages - 2 * self.result.loan) / each - 2 * self.group - 4
            share = (len(self.own) - staying) / max(1, len(self.own) - len(self._read_first))
            self.spiller.written(self.result, wave, 0 if wave in self._read_first else share)

    def runs(self, most: int) -> Iterator[range]:
        """Neighbouring waves that can be one launch at no cost in memory, since no segment moves between them."""
        length, most = 0, 1 if self.store.host_account.limit_bytes or self._trading else most
        for wave, following in zip(self.own, [*self.own[1:], None], strict=True):
            length += 1
            if length == most or following != wave + 1 or (wave in self.leaving and self.result.sums is None):
                yield range(wave + 1 - length, wave + 1)
                length = 0

    def leaving_pages(self, wave: int) -> int:
        return sum(len(tensor.pages[segment]) for tensor, segment in self.leaving.get(wave, ()))

    def has_room(self, pages: int) -> bool:
        """Whether a wave that is lent so many needs nothing of ``before`` and ``during``."""
        spilled = self.result.spilled or any(tensor.spilled for tensor, _ in self.reads)
        return not (self._excess_bytes or spilled or self._trading) and self.store.arena.room_pages >= pages

    def before(self, wave: int, again: bool = False) -> None:
        """The device is idle, so this does only what the wave cannot start without. One that runs ``again`` has no
        ``during``.
        """
        turn, trader, spills = self._turns[wave], None if again else self._trader, self.store.host_account.limit_bytes
        needed = self._segments(turn) if spills else []
        if trader:
            trader.catch_up(turn, needed)
        if spills:
            lacking = sum(len(t.pages[n]) for t, n in needed if n in t.spilled and self._fetched_to <= turn)
            self.spiller.make_room(self.result.loan + lacking, needed)
            self._fetched_to = max(self._fetched_to, turn)
            self._fetch(turn)
            for segment in needed:
                self.spiller.arrive(segment)
        if trader:
            trader.begin(turn, self.result.loan, needed)

    def during(self, wave: int) -> None:
        """The wave has been launched. Copies that are queued now start when it ends."""
        if self._trader:
            self._trader.end()
        if not self.store.host_account.limit_bytes:
            return
        if turn := self._turns[wave]:
            self._send_away(turn - 1)
        self._fetched_to = max(self._fetched_to, turn + 1)
        self._fetch(turn + self.group + 2)
        if self._excess_bytes:
            self.store.host_arena.prepare(self._excess_bytes / 2)

    def after(self, wave: int) -> None:
        for tensor, segment in self.leaving.pop(wave, ()):
            if self._trader and tensor is self._trader.tensor:
                self._trader.release(segment)
            else:
                self.store.release(tensor, segment)
        if wave == self.own[-1]:
            self._send_away(len(self.own) - 1)
