"""Follows one step through its waves: fetches input segments before they are read, and frees them after."""

import collections
from collections.abc import Collection, Iterator

import numpy as np

from ..compiler.steps import Stored, last_waves
from ..storage.spill import Segment, Spiller
from ..storage.store import Store, Tensor


class Waves:
    def __init__(
        self,
        store: Store,
        spiller: Spiller,
        reads: list[tuple[Tensor, Stored, np.ndarray]],
        result: Tensor,
        excess_bytes: int,
        read_first: Collection[int],
        own: range,
    ) -> None:
        """``excess_bytes`` is by how much the plan expects to pass the device's budget. The result's segments that are
        ``read_first`` by a later step stay, since no work could hide their fetching. This rank does its ``own`` waves.
        """
        self._read_first = read_first
        self._excess_bytes, self.own = excess_bytes, own
        self.store, self.spiller, self.result = store, spiller, result
        self.reads = [(tensor, read) for tensor, _, read in reads if tensor.pages]
        self.leaving: dict[int, list[Segment]] = collections.defaultdict(list)
        for tensor, stored, read in reads:
            for segment, wave in enumerate(
                last_waves(stored, read[own.start : own.stop]).tolist() if tensor.pages else ()
            ):
                self.leaving[own.start + wave].append((tensor, segment))
        #: The waves in a row that read the same segments; the next such group is fetched during this one.
        self.group = max((read.shape[1] for _, read in self.reads), default=1)
        self._fetched_to = own.start
        self._written_pages = 0
        self._idle_pages = sum(
            len(pages)
            for tensor in store.tensors
            if all(tensor is not read[0] for read in reads)
            for segment, pages in tensor.pages.items()
            if segment not in tensor.spilled
        )

    def _segments(self, wave: int) -> list[Segment]:
        return [(tensor, segment) for tensor, read in self.reads if wave in self.own for segment in read[wave].tolist()]

    def _fetch(self, last_wave: int) -> None:
        while self._fetched_to <= last_wave:
            segments = self._segments(self._fetched_to)
            if not all(self.spiller.prefetch(*segment, self.result.loan) for segment in segments):
                break
            self._fetched_to += 1

    def _send_away(self, wave: int) -> None:
        if self._excess_bytes and self.result.pages:
            self._written_pages += len(self.result.pages[wave])
            each = self._written_pages / (wave + 1 - self.own.start)
            pages = self.store.arena.most_bytes / self.store.paging.page_bytes - self._idle_pages
            # Room is kept for this group's outputs, the next group's inputs, and the segments that are leaving.
            staying = (pages - 2 * self.result.loan) / each - 2 * self.group - 4
            share = (len(self.own) - staying) / max(1, len(self.own) - len(self._read_first))
            self.spiller.written(self.result, wave, 0 if wave in self._read_first else share)

    def runs(self, most: int) -> Iterator[range]:
        """Waves that can be one launch at no cost in memory, since no segment leaves between them."""
        start, most = self.own.start, 1 if self.store.host_account.limit_bytes else most
        for wave in self.own:
            if wave + 1 in (start + most, self.own.stop) or (wave in self.leaving and self.result.sums is None):
                yield range(start, start := wave + 1)

    def leaving_pages(self, wave: int) -> int:
        return sum(len(tensor.pages[segment]) for tensor, segment in self.leaving.get(wave, ()))

    def has_room(self, pages: int) -> bool:
        """Whether a wave that is lent so many needs nothing of ``before`` and ``during``."""
        spilled = self.result.spilled or any(tensor.spilled for tensor, _ in self.reads)
        return not (self._excess_bytes or spilled) and self.store.arena.room_pages >= pages

    def before(self, wave: int) -> None:
        """The device is idle, so this does only what the wave cannot start without."""
        if not self.store.host_account.limit_bytes:
            return
        needed = self._segments(wave)
        lacking = sum(len(t.pages[n]) for t, n in needed if n in t.spilled and self._fetched_to <= wave)
        self.spiller.make_room(self.result.loan + lacking, needed)
        self._fetched_to = max(self._fetched_to, wave)
        self._fetch(wave)
        for segment in needed:
            self.spiller.arrive(segment)

    def during(self, wave: int) -> None:
        """The wave has been launched. Copies that are queued now start when it ends."""
        if not self.store.host_account.limit_bytes:
            return
        if wave > self.own.start:
            self._send_away(wave - 1)
        self._fetched_to = max(self._fetched_to, wave + 1)
        self._fetch(wave + self.group + 2)
        if self._excess_bytes:
            self.store.host_arena.prepare(self._excess_bytes / 2)

    def after(self, wave: int) -> None:
        for segment in self.leaving.pop(wave, ()):
            self.store.release(*segment)
        if wave == self.own[-1]:
            self._send_away(wave)
