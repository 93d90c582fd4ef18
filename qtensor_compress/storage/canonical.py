"""A compressed array as one run of words on the host, with its tiles in order: the form that is saved."""

from collections.abc import Iterator

import numpy as np

from ..codec import simd
from ..codec.format import ROW_WORDS, Quantiser, is_uniform, row_word_counts, tile_count
from ..devices import Buffer, Device, compiling
from .packed import CompressedArray


def _starts(rows: np.ndarray) -> np.ndarray:
    return rows.view(np.int64)[:, 0]


@simd.kernel
def _gather(words: np.ndarray, starts: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    done = 0
    for tile in range(len(counts)):
        for word in range(counts[tile]):
            out[done + word] = words[starts[tile] + word]
        done += counts[tile]


def _rows(words: np.ndarray, tiles: int) -> np.ndarray:
    return words[: tiles * ROW_WORDS].reshape(-1, ROW_WORDS)


def _place(rows: np.ndarray) -> None:
    """Sets the offsets for payloads that follow the rows in order."""
    counts = row_word_counts(rows)
    np.copyto(_starts(rows), rows.size + np.cumsum(counts) - counts, where=~is_uniform(rows))


def word_count(words: np.ndarray, tiles: int) -> int:
    """Of a segment's rows and payloads, without the gaps between them."""
    return tiles * ROW_WORDS + int(row_word_counts(_rows(words, tiles)).sum())


def close_up(words: np.ndarray, tiles: int, out: np.ndarray) -> np.ndarray:
    """Copies a segment to ``out``, which has ``word_count`` words, with its payloads in order."""
    rows = _rows(out, tiles)
    rows[:] = _rows(words, tiles)
    compiling.call(_gather, words, _starts(rows).copy(), row_word_counts(rows), out[rows.size :])
    _place(rows)
    return out


def _read(device: Device, run: list[Buffer], count: int) -> np.ndarray:
    """The first ``count`` words."""
    words, done = np.empty(count, np.uint32), 0
    with device.active():
        for buffer in run:
            if done < count:
                device.read(buffer.address, words[done : done + buffer.nbytes // 4])
            done += buffer.nbytes // 4
    return words


def saved_rows(packed: CompressedArray) -> np.ndarray:
    """With their offsets cleared."""
    device, runs, tiles = packed.open_device(), packed._runs, tile_count(packed.size)
    rows = _rows(np.concatenate([_read(device, run, tiles // len(runs) * ROW_WORDS) for run in runs]), tiles)
    _starts(rows)[~is_uniform(rows)] = 0
    return rows


def saved_payloads(packed: CompressedArray) -> Iterator[np.ndarray]:
    """In tile order, a segment at a time."""
    device, runs = packed.open_device(), packed._runs
    tiles = tile_count(packed.size) // len(runs)
    for run in runs:
        words = _read(device, run, sum(buffer.nbytes for buffer in run) // 4)
        yield close_up(words, tiles, np.empty(word_count(words, tiles), np.uint32))[tiles * ROW_WORDS :]


def check(rows: np.ndarray, payload_words: int) -> None:
    """Raises ``ValueError`` unless a decoder can follow these rows without leaving the payload."""
    one, two, four, eight, sixteen, exact = rows[:, 2:].T
    uniform = is_uniform(rows)
    unknown = exact & (one | four | eight | sixteen) | sixteen & four & two & one
    if unknown[~uniform].any() or (rows[uniform, 2:] != np.array([0, 0, 0, 1, 1, 1], np.uint32) * 0xFFFFFFFF).any():
        raise ValueError("a block has an unknown code")
    if row_word_counts(rows).sum() != payload_words:
        raise ValueError("the rows do not match the length of the payload")


def assemble(
    device: Device,
    shape: tuple[int, ...],
    abs_error: float,
    squared_error: float,
    step: float,
    rows: np.ndarray,
    payload: np.ndarray,
) -> CompressedArray:
    """From the saved form. It fills in the offsets of ``rows``."""
    packed = CompressedArray(device, shape, abs_error, Quantiser(step))
    packed._squared_error = squared_error
    _place(rows)
    if packed.size:
        with device.active():
            words = rows.size + payload.size
            packed.lend(device, words, words)
            address = packed.buffers[0].address
            for piece in (rows, payload):
                device.write(address, piece)
                address += piece.nbytes
            device.synchronize()
    return packed
