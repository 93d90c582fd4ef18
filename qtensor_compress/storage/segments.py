"""A stored tensor's segments as they lie in files: without gaps, and without decoding."""

from collections.abc import Callable, Iterator

import numpy as np

from ..codec.format import ROW_WORDS, is_uniform, row_word_counts, tile_count
from ..devices import Device
from . import canonical
from .paging import Paging
from .store import Store, Tensor

#: Gives the next so many words of a file.
Take = Callable[[int], np.ndarray]


def pieces(device: Device, paging: Paging, tensor: Tensor, segment: int) -> Iterator[np.ndarray]:
    """Each is valid until the next."""
    own_bytes = tensor.buffer.nbytes if tensor.packed else 8 << tensor.bits - tensor.view.half
    pages = tensor.pages.get(segment, [tensor.buffer.address])
    page_words = (paging.page_bytes if tensor.pages else own_bytes) // 4
    staged = np.empty((len(pages) if tensor.packed else 1, page_words), np.uint32)
    if not tensor.packed:
        yield from (device.read(page, staged[0]) for page in pages)
        return
    for page, row in zip(pages, staged, strict=True):
        device.read(page, row)
    tiles = tile_count(1 << tensor.segment_bits)
    words = canonical.close_up(staged.ravel(), tiles, np.empty(canonical.word_count(staged.ravel(), tiles), np.uint32))
    canonical.set_starts(words[: tiles * ROW_WORDS].reshape(-1, ROW_WORDS), 0)
    yield words


def load(take: Take, store: Store, tensor: Tensor, segment: int) -> None:
    """Raises ``ValueError`` for words that no kernel should see."""
    (_load_packed if tensor.packed else _load_dense)(take, store, tensor, segment)


def _load_dense(take: Take, store: Store, tensor: Tensor, segment: int) -> None:
    store.lend(tensor, segment)
    pages, half = tensor.pages.get(segment, [tensor.buffer.address]), tensor.view.half
    for page in pages:
        parts = take((2 << tensor.segment_bits - half) // len(pages))
        if not np.isfinite(parts.view("<f2" if half else "<f4")).all():
            raise ValueError("it holds NaN or infinity")
        store.device.write(page, parts)


def _load_packed(take: Take, store: Store, tensor: Tensor, segment: int) -> None:
    """No tile's payload may cross the end of a page."""
    rows = take(tile_count(1 << tensor.segment_bits) * ROW_WORDS).reshape(-1, ROW_WORDS).copy()
    edges = np.concatenate([[0], np.cumsum(row_word_counts(rows))])
    canonical.check(rows, edges[-1], tensor.view.coded)
    if canonical.starts_of(rows)[~is_uniform(rows)].any():
        raise ValueError("a row has an offset")
    payload = take(int(edges[-1]))
    if tensor.view.coded:
        canonical.check_coded(rows, payload)
    page_words = store.paging.page_bytes // 4 if tensor.view.pitch else rows.size + payload.size
    runs, first, cursor = [], 0, rows.size
    while first < len(rows):
        page_end = cursor - cursor % page_words + page_words
        last = int(np.searchsorted(edges, edges[first] + page_end - cursor, "right")) - 1
        # An empty tile at the very end would point past the last page.
        starts = np.where(np.diff(edges[first : last + 1]), cursor + edges[first:last] - edges[first], 0)
        canonical.set_starts(rows[first:last], starts)
        runs.append((cursor, payload[edges[first] : edges[last]]))
        first, cursor = last, page_end
    runs += [(start, rows.ravel()[start : start + page_words]) for start in range(0, rows.size, page_words)]
    words = max(start + run.size for start, run in runs)
    if tensor.view.pitch:
        store.map(tensor, segment, store.arena.take(-(-words // page_words), tensor.owner))
    pages = tensor.pages.get(segment, [tensor.buffer.address])
    for start, run in runs:
        if run.size:
            store.device.write(pages[start // page_words] + 4 * (start % page_words), run)
    if not tensor.view.pitch:
        store.trim(tensor, segment, words)
