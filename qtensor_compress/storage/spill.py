"""Moves segments between the device and pinned host memory, on two side streams.

Kernels can read pinned memory, so a page table always points at valid data, and fetching only makes reading faster.
A page changes hands only after the main stream has been made to wait for the copy that read it.
"""

import collections
from collections.abc import Collection
from typing import Any, NamedTuple

from .store import Store, Tensor

#: The side streams.
OUT, IN = 0, 1
_GOLDEN = 0.6180339887498949
_MOST_LEAVING = 3

Segment = tuple[Tensor, int]


class _Move(NamedTuple):
    segment: Segment
    pages: list[int]
    event: Any


class Spiller:
    def __init__(self, store: Store) -> None:
        self.store, self.spilled_bytes = store, 0
        self._leaving: collections.deque[_Move] = collections.deque()
        self._coming: dict[Segment, _Move] = {}

    def _start(self, segment: Segment, lane: int) -> _Move:
        (tensor, number), store = segment, self.store
        sources = tensor.pages[number]
        targets = (store.host_arena if lane == OUT else store.arena).take(len(sources), tensor.owner)
        copies = [(target, source, store.paging.page_bytes) for target, source in zip(targets, sources, strict=True)]
        return _Move(segment, targets, store.device.copy_aside(lane, copies))

    def _finish(self, move: _Move, lane: int) -> None:
        tensor, number = move.segment
        self.store.device.wait(move.event)
        self.store.release(tensor, number)
        self.store.map(tensor, number, move.pages)
        if lane == OUT:
            tensor.spilled.add(number)

    def _evict(self, tensor: Tensor, number: int) -> bool:
        if self.store.host_arena.room_pages < len(tensor.pages[number]):
            return False
        self._leaving.append(self._start((tensor, number), OUT))
        self.spilled_bytes += len(tensor.pages[number]) * self.store.paging.page_bytes
        return True

    def settle(self, most_leaving: int = 0) -> None:
        while len(self._leaving) > most_leaving:
            self._finish(self._leaving.popleft(), OUT)

    def make_room(self, pages: int, busy: Collection[Segment]) -> None:
        """Evicts, newest first, until ``pages`` can be taken or nothing more can go."""
        while self.store.arena.room_pages < pages:
            if not self._leaving:
                resident = (
                    (t, n) for t in reversed(self.store.tensors) for n in reversed(t.pages) if n not in t.spilled
                )
                victim = next((segment for segment in resident if segment not in busy), None)
                if victim is None or not self._evict(*victim):
                    return
            self.settle(len(self._leaving) - 1)

    def written(self, tensor: Tensor, number: int, share: float) -> None:
        """Sends ``share`` of a tensor's segments away as they are made, evenly, so that copies overlap all the work."""
        leaving = number in tensor.spilled or any(move.segment == (tensor, number) for move in self._leaving)
        if not leaving and number * _GOLDEN % 1 < share:
            self._evict(tensor, number)
        self.settle(_MOST_LEAVING)

    def prefetch(self, tensor: Tensor, number: int, spare_pages: int) -> bool:
        """Starts to fetch a segment if it is away. False if there is no room for it yet."""
        if number in tensor.spilled and (tensor, number) not in self._coming:
            if self.store.arena.room_pages < len(tensor.pages[number]) + spare_pages:
                return False
            self._coming[tensor, number] = self._start((tensor, number), IN)
        return True

    def arrive(self, segment: Segment) -> None:
        if segment in self._coming:
            self._finish(self._coming.pop(segment), IN)
