"""A compressed array as one run of words on the host, with its tiles in order: the form that is saved."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..codec import rice, simd
from ..codec.format import ROW_WORDS, TILE_WORDS, Quantiser, is_coded, is_uniform, row_word_counts, tile_count
from ..devices import Buffer, Device, compiling
from .packed import CompressedArray

_OFFSET = (1 << 63) - 1


def starts_of(rows: np.ndarray) -> np.ndarray:
    return rows.view(np.int64)[:, 0] & _OFFSET


def set_starts(rows: np.ndarray, starts: np.ndarray | int) -> None:
    np.copyto(rows.view(np.int64)[:, 0], np.where(is_coded(rows), ~_OFFSET, 0) | starts, where=~is_uniform(rows))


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
    set_starts(rows, rows.size + np.cumsum(counts) - counts)


def word_count(words: np.ndarray, tiles: int) -> int:
    """Of a segment's rows and payloads, without the gaps between them."""
    return tiles * ROW_WORDS + int(row_word_counts(_rows(words, tiles)).sum())


def close_up(words: np.ndarray, tiles: int, out: np.ndarray) -> np.ndarray:
    """Copies a segment to ``out``, which has ``word_count`` words, with its payloads in order."""
    rows = _rows(out, tiles)
    rows[:] = _rows(words, tiles)
    compiling.call(_gather, words, starts_of(rows), row_word_counts(rows), out[rows.size :])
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
    set_starts(rows, 0)
    return rows


def saved_payloads(packed: CompressedArray) -> Iterator[np.ndarray]:
    """In tile order, a segment at a time."""
    device, runs = packed.open_device(), packed._runs
    tiles = tile_count(packed.size) // len(runs)
    for run in runs:
        words = _read(device, run, sum(buffer.nbytes for buffer in run) // 4)
        yield close_up(words, tiles, np.empty(word_count(words, tiles), np.uint32))[tiles * ROW_WORDS :]


def check(rows: np.ndarray, payload_words: int, coded: bool = False) -> None:
    """Raises ``ValueError`` unless a decoder can follow these rows without leaving the payload."""
    one, two, four, eight, sixteen, exact = rows[:, 2:].T
    uniform, own_coded = is_uniform(rows), is_coded(rows) & coded
    unknown = exact & (one | four | eight | sixteen) | sixteen & (eight | four & two & one)
    if (
        unknown[~(uniform | own_coded)].any()
        or (is_coded(rows) & ~own_coded).any()
        or (rows[uniform, 2:] != np.array([0, 0, 0, 1, 1, 1], np.uint32) * 0xFFFFFFFF).any()
    ):
        raise ValueError("a block has an unknown code")
    if row_word_counts(rows).sum() != payload_words:
        raise ValueError("the rows do not match the length of the payload")


@simd.kernel
def _first_misfit(rows: np.ndarray, starts: np.ndarray, payload: np.ndarray) -> int:
    stage = np.zeros(TILE_WORDS, np.uint32)
    for tile in range(len(rows)):
        words, position = np.int64(payload.ctypes.data) + 4 * starts[tile], 0
        for block in range(32):
            nibbles: Any = 0
            for bit in range(6):
                nibbles |= (np.int64(rows[tile, 2 + bit]) >> block & 1) << bit
            real, imag = rice.unpack(words + 4 * (position >> 5), position & 31, nibbles)
            symbols = real | imag << simd.ints(16)
            if simd.any_bits(real | imag) > 255 or not rice.fits(symbols):
                return tile
            if rice.pack(symbols, np.int64(stage.ctypes.data), position) != nibbles:
                return tile
            position += 4 * nibbles
        for word in range(position + 31 >> 5):
            if stage[word] != payload[starts[tile] + word]:
                return tile
    return -1


def check_coded(rows: np.ndarray, payload: np.ndarray) -> None:
    """After ``check``. Raises ``ValueError`` unless each coded tile is just what an encoder makes of its symbols."""
    counts, coded = row_word_counts(rows), np.flatnonzero(is_coded(rows))
    if (misfit := compiling.call(_first_misfit, rows[coded], (np.cumsum(counts) - counts)[coded], payload)) >= 0:
        raise ValueError(f"tile {coded[misfit]} is not a valid entropy code")


def assemble(
    device: Device,
    shape: tuple[int, ...],
    abs_error: float,
    squared_error: float,
    quantiser: Quantiser,
    rows: np.ndarray,
    payload: np.ndarray,
) -> CompressedArray:
    """From the saved form. It fills in the offsets of ``rows``."""
    packed = CompressedArray(device, shape, abs_error, quantiser)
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
