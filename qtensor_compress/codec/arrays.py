"""The codec on plain arrays, on either device. The caller lends all memory, and only ``value_range`` waits."""

from typing import Any

import numpy as np

from ..devices import Device
from ..devices.base import Kernel
from . import blocks
from . import simd as v
from .format import BLOCK, TILE, TILE_WORDS, tile_count
from .views import Sink, View

_THREADS, _WARPS = 256, 8
_SHARED_BYTES = _WARPS * 8 * (TILE + 32) + 64
_GRAIN = 1024  # tiles that are worth a thread


def _kernel(name: str, view: View) -> Kernel:
    return Kernel("codec", name, (("CODED", 2 * view.coded),))


def _blocks(device: Device, tiles: int) -> int:
    return max(1, min(device.workers, -(-tiles // _WARPS)))


def encode(device: Device, values: int, sink: Sink, totals: int, stride: int = 1) -> None:
    """Encodes one tile, picked at random, from each whole run of ``stride``.

    Worker w adds its squared error, in steps, to ``totals[w, 1]`` (float64).
    """
    tiles = tile_count(sink.size) // stride
    if device.kind == "gpu":
        arguments = (values, bytes(sink), tiles, stride, totals)
        device.launch(_kernel("encode", sink.target), _blocks(device, tiles), _THREADS, _SHARED_BYTES, *arguments)
    else:
        device.spread(_encode, tiles, values, sink, stride, totals, grain=_GRAIN)


def decode(device: Device, view: View, first_tile: int, count: int, out: int) -> None:
    """Decodes ``count`` elements from the start of a tile."""
    tiles = tile_count(count)
    if device.kind == "gpu":
        arguments = (bytes(view), first_tile, count, out)
        device.launch(_kernel("decode", view), max(1, -(-tiles // _WARPS)), _THREADS, _SHARED_BYTES, *arguments)
    else:
        device.spread(_decode, tiles, view, first_tile, count, out, grain=_GRAIN)


def value_range(device: Device, values: int, count: int) -> float:
    """The greatest finite part less the least, or 0 if none is finite."""
    tiles = tile_count(count)
    if device.kind == "gpu":
        pairs = np.empty((_blocks(device, tiles) * _WARPS, 2), np.float32)
        scratch = device.allocate_small(pairs.nbytes)
        device.launch(_kernel("extremes", View()), _blocks(device, tiles), _THREADS, 0, values, count, scratch.address)
        device.read(scratch.address, pairs)
    else:
        pairs = np.tile(np.array([np.inf, -np.inf], np.float32), (device.workers, 1))
        device.spread(_extremes, 2 * count, values, pairs, grain=_GRAIN * TILE_WORDS)
    return max(0.0, float(pairs[:, 1].max()) - float(pairs[:, 0].min()))


@v.kernel
def _encode(worker: int, start: int, stop: int, values: int, sink: Sink, stride: int, totals: int) -> Any:
    scratch = np.empty(3 * TILE_WORDS, np.uint32)
    tile: Any = np.int64(scratch.ctypes.data)
    stage, padded = tile + blocks.STAGE_BYTES, tile + 2 * blocks.STAGE_BYTES
    error = 0.0
    for number in range(start, stop):
        index = (number * stride + (v.first(blocks.mix(v.ints(number))) * stride >> 32)) * TILE
        source = values + 8 * index
        if sink.size - index < TILE:
            for word in range(TILE_WORDS):
                v.poke32(padded + 4 * word, v.peek32(source + 4 * word) if word < 2 * (sink.size - index) else 0)
            source = padded
        for offset in range(0, 8 * TILE, blocks.BLOCK_BYTES):
            real, imag = blocks.load_interleaved(source + offset)
            v.prefetch(source + offset + 8 * TILE)
            v.prefetch(source + offset + 8 * TILE + 64)
            v.store(tile + offset, real)
            v.store(tile + offset + 64, imag)
        error += blocks.encode_tile(sink, index, tile, stage)
    v.poke_double(totals + 16 * worker + 8, v.peek_double(totals + 16 * worker + 8) + error)
    return scratch  # Numba would free it after its last mention, while we still use its address


@v.kernel
def _decode(worker: int, start: int, stop: int, view: View, first_tile: int, count: int, out: int) -> Any:
    scratch = np.empty(2 * BLOCK, np.uint32)
    last = np.int64(scratch.ctypes.data)
    for done in range(start * TILE, min(stop * TILE, count), BLOCK):
        payload, code = blocks.locate_block(view, first_tile * TILE + done)
        real, imag = blocks.read_block(view, first_tile * TILE + done, payload, code)
        if count - done >= BLOCK:
            blocks.store_interleaved(out + 8 * done, real, imag)
        else:
            blocks.store_interleaved(last, real, imag)
            for element in range(count - done):
                v.poke64(out + 8 * (done + element), v.peek64(last + 8 * element))
    return scratch


@v.kernel
def _extremes(worker: int, start: int, stop: int, values: int, pairs: np.ndarray) -> None:
    low, high = pairs[worker]
    for first in range(start, stop, 2 * BLOCK):
        if first + 2 * BLOCK <= stop:
            a, b, least, most = (
                v.load(values + 4 * first),
                v.load(values + 4 * first + 64),
                v.floats(low),
                v.floats(high),
            )
            if not v.plane(v.less(a, least) | v.less(most, a), v.less(b, least) | v.less(most, b)):
                continue
        for part in range(first, min(first + 2 * BLOCK, stop)):
            x = v.peek_float(values + 4 * part)
            if (x < low or x > high) and abs(x) < np.inf:
                low, high = min(low, x), max(high, x)
    pairs[worker, 0], pairs[worker, 1] = low, high
