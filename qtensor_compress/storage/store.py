"""The tensors of one run, and the memory that they lie in.

A segment is lent pages while it is written, and keeps those it used. With those for its worst case a kernel cannot run
out of room: a shortage shows before a wave starts, while its input is still whole. Pages that are given back may be
lent again at once, because all kernels of a run are on one stream.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..codec.format import Quantiser, worst_case_words
from ..codec.views import View
from ..devices import Buffer, Device
from .arena import Arena, HostArena
from .ledger import Account
from .paging import Paging


class Doubts(NamedTuple):
    """Mean squares of float32's error in stored values: from rounding, likely and if wary; and lost to underflow."""

    likely: float = 0.0
    wary: float = 0.0
    lost: float = 0.0


@dataclasses.dataclass(eq=False)
class Tensor:
    """Its true values are the stored ones times 2^exponent."""

    bits: int
    segment_bits: int
    packed: bool
    exponent: int
    view: View
    #: The values themselves or, for a paged tensor, its page table.
    buffer: Buffer
    pages: dict[int, list[int]] = dataclasses.field(default_factory=dict)
    spilled: set[int] = dataclasses.field(default_factory=set)
    squared_norm: float = 0.0
    #: The pages that a wave which writes it is lent at first.
    loan: int = 0
    #: Of a state with even noise: its squared norm over that of the state alone, as planned.
    swelling: float = 1.0
    doubts: Doubts = dataclasses.field(default_factory=Doubts)
    #: Of a tensor that was summed and not stored. Like ``squared_norm``, their true values are 4^exponent times these.
    sums: np.ndarray | None = None

    @property
    def segments(self) -> int:
        return 1 << self.bits - self.segment_bits

    @property
    def owner(self) -> str:
        return "compressed tensors" if self.packed else "dense tensors"

    def quantise(self, quantiser: Quantiser) -> None:
        self.view = self.view.packed_with(quantiser)


def _slab(device: Device, account: Account, nbytes: int) -> Buffer:
    device.trim_cache(account.room_bytes, nbytes)
    return device.allocate(nbytes)


class Store:
    def __init__(self, device: Device, account: Account, host_account: Account, paging: Paging) -> None:
        self.device, self.account, self.host_account, self.paging = device, account, host_account, paging
        self.arena = Arena(functools.partial(_slab, device, account), account, paging)
        self.host_arena = HostArena(device, host_account, paging.page_bytes)
        self.tensors: dict[Tensor, None] = {}

    def allocate(self, nbytes: int, owner: str) -> Buffer:
        nbytes = self.device.rounded(max(nbytes, 1))
        if nbytes > self.account.room_bytes:
            self.arena.shrink()
        self.account.charge(nbytes, owner)
        self.device.trim_cache(self.account.room_bytes, small_bytes=nbytes)
        return self.device.allocate_small(nbytes)

    def free(self, buffer: Buffer, owner: str) -> None:
        self.account.discharge(buffer.nbytes, owner)

    @contextlib.contextmanager
    def scratch(self, nbytes: int, owner: str = "scratch") -> Iterator[Buffer]:
        buffer = self.allocate(nbytes, owner)
        try:
            yield buffer
        finally:
            self.free(buffer, owner)

    @contextlib.contextmanager
    def uploaded(self, values: np.ndarray, owner: str = "programs") -> Iterator[int]:
        with self.scratch(values.nbytes, owner) as buffer:
            self.device.write(buffer.address, values)
            yield buffer.address

    def create(self, bits: int, segment_bits: int, packed: bool, exponent: int, half: bool = False) -> Tensor:
        pitch = self.paging.pitch(segment_bits, packed, half) if self.paging.is_paged(bits) else 0
        own_bytes = 4 * worst_case_words(1 << bits) if packed else 8 << bits - half
        tensor = Tensor(bits, segment_bits, packed, exponent, View(), Buffer(0, 0, None))
        tensor.buffer = self.allocate(8 * pitch << bits - segment_bits if pitch else own_bytes, tensor.owner)
        page_bits = self.paging.page_bytes.bit_length() - 3
        tensor.view = View(tensor.buffer.address, pitch, page_bits, segment_bits, int(packed), half=int(half))
        tensor.loan, self.tensors[tensor] = pitch, None
        return tensor

    def create_summed(self, bits: int, segment_bits: int, exponent: int, groups: int) -> Tensor:
        """A tensor that has no values."""
        tensor = Tensor(bits, segment_bits, False, exponent, View(), Buffer(0, 0, None), sums=np.zeros(groups))
        self.tensors[tensor] = None
        return tensor

    def map(self, tensor: Tensor, segment: int, pages: list[int]) -> None:
        tensor.pages[segment] = pages
        self.device.write(tensor.buffer.address + 8 * segment * tensor.view.pitch, np.array(pages, np.int64))

    def lend(self, tensor: Tensor, segment: int, pages: int = 0) -> int:
        """Room to write a segment: so many ``pages``, or else its worst case. Returns its size in words."""
        if not tensor.view.pitch:
            return tensor.buffer.nbytes // 4
        self.map(tensor, segment, self.arena.take(pages or tensor.view.pitch, tensor.owner))
        return len(tensor.pages[segment]) * self.paging.page_bytes // 4

    def trim(self, tensor: Tensor, segment: int, words: int) -> None:
        """Takes back what a compressed segment did not use."""
        if tensor.view.pitch:
            used, pages = -(-4 * words // self.paging.page_bytes), tensor.pages[segment]
            self.arena.give(pages[used:], tensor.owner)
            self.arena.taken_pages -= len(pages) - used
            del pages[used:]
        else:
            exact = self.allocate(4 * words, tensor.owner)
            self.device.copy(exact.address, tensor.buffer.address, 4 * words)
            self.free(tensor.buffer, tensor.owner)
            tensor.buffer, tensor.view = exact, tensor.view._replace(pages=exact.address)

    def release(self, tensor: Tensor, segment: int) -> None:
        arena = self.host_arena if segment in tensor.spilled else self.arena
        arena.give(tensor.pages.pop(segment, []), tensor.owner)
        tensor.spilled.discard(segment)

    def empty(self, tensor: Tensor) -> None:
        """Gives back its memory, ahead of its owner's ``destroy``."""
        for segment in list(tensor.pages):
            self.release(tensor, segment)
        self.free(tensor.buffer, tensor.owner)
        tensor.buffer = Buffer(0, 0, None)

    def destroy(self, tensor: Tensor) -> None:
        self.empty(tensor)
        del self.tensors[tensor]

    def held_bytes(self, tensor: Tensor) -> int:
        return tensor.buffer.nbytes + self.paging.page_bytes * sum(map(len, tensor.pages.values()))

    def close(self) -> None:
        """Lets go of everything, also in the middle of a step. The device must have finished its work."""
        for tensor in self.tensors:
            tensor.buffer = Buffer(0, 0, None)
        self.tensors.clear()
        self.arena.close()
        self.host_arena.close()
