"""Takes a compressed tensor out of a run's memory, a segment at a time and without decoding it."""

import numpy as np

from ..codec.format import tile_count
from ..devices import Buffer, CpuDevice
from . import canonical
from .store import Store, Tensor


def _line_up(store: Store, tensor: Tensor) -> None:
    """Sorts the pages, so that whole slabs fall empty as the segments leave, from the last to the first."""
    device, page_bytes = store.device, store.paging.page_bytes
    with store.scratch(page_bytes) as spare:

        def swap(one: int, other: int) -> None:
            for target, source in ((spare.address, one), (one, other), (other, spare.address)):
                device.copy(target, source, page_bytes)

        for arena, spilled in ((store.arena, False), (store.host_arena, True)):
            segments = [segment for segment in sorted(tensor.pages) if (segment in tensor.spilled) == spilled]
            moved = iter(arena.line_up([page for segment in segments for page in tensor.pages[segment]], swap))
            for segment in segments:
                store.map(tensor, segment, [next(moved) for _ in tensor.pages[segment]])
            arena.shrink()


def take_out(store: Store, tensor: Tensor) -> list[Buffer]:
    """A buffer on the host for each segment, of exactly its size. The tensor, the run's only one, is used up.

    On the CPU the buffers count against the run's budgets, and take the room that the pages leave.
    """
    counted, host, tiles = store.device.kind == "cpu", CpuDevice(), tile_count(1 << tensor.segment_bits)
    if counted and tensor.pages:
        _line_up(store, tensor)
    pages = tensor.pages or {0: [tensor.buffer.address]}
    page_bytes = store.paging.page_bytes if tensor.pages else tensor.buffer.nbytes
    shape = (max(map(len, pages.values())), page_bytes // 4)
    store.account.charge(counted * shape[0] * page_bytes, "scratch")
    staged, buffers = np.empty(shape, np.uint32), []
    for segment in reversed(range(len(pages))):
        for page, row in zip(pages[segment], staged, strict=False):
            store.device.read(page, row)
        store.release(tensor, segment)
        words = canonical.word_count(staged.ravel(), tiles)
        if counted:
            store.arena.shrink()
            store.host_arena.shrink()
            nbytes = host.rounded(4 * words)
            spills = nbytes > store.account.room_bytes and store.host_account.limit_bytes
            (store.host_account if spills else store.account).charge(nbytes, "result")
        buffers.append(host.allocate(4 * words))
        canonical.close_up(staged.ravel(), tiles, host.array(buffers[-1], (words,), np.uint32))
    store.account.discharge(counted * staged.nbytes, "scratch")
    store.destroy(tensor)
    return buffers[::-1]
