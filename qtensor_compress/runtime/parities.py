"""Sums of |amplitude|^2, signed by the parity of chosen labels, straight from a stored tensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..codec import blocks
from ..codec import simd as v
from ..codec.format import BLOCK
from ..codec.views import View
from ..devices.base import Kernel
from ..storage.store import Tensor
from .engine import Engine
from .norms import normalised

_CHUNK = 4096
_GPU_BLOCKS = 512
_BATCH = 512


def scratch_bytes(kind: str, workers: int, terms: int) -> int:
    return 8 * min(terms, _BATCH) * (1 + (_GPU_BLOCKS if kind == "gpu" else workers)) + 1024


def parities(engine: Engine, tensor: Tensor, groups: Sequence[Sequence[int]], step: int = -1) -> np.ndarray:
    """One sum for each group of labels, over the stored half of a symmetric tensor, in the scale of ``normalised``."""
    place = {label: 1 << bit for bit, label in enumerate(engine.contraction.schedule.steps[step].result.labels)}
    masks = np.array([sum(place.get(label, 0) for label in group) for group in groups], np.int64)
    return np.concatenate([_batch(engine, tensor, masks[n : n + _BATCH]) for n in range(0, len(masks), _BATCH)])


def _batch(engine: Engine, tensor: Tensor, masks: np.ndarray) -> np.ndarray:
    device, view, size = engine.device, normalised(tensor)[0], 1 << tensor.bits
    chunks = -(-size // _CHUNK)
    sums = np.zeros((min(chunks, _GPU_BLOCKS if device.kind == "gpu" else device.workers), len(masks)))
    with engine.store.uploaded(masks, "scratch") as at, engine.store.uploaded(sums, "scratch") as totals:
        if device.kind == "gpu":
            arguments = (bytes(view), size, at, len(masks), totals)
            device.launch(Kernel("parities", "parities"), len(sums), _CHUNK // BLOCK, 33 * _CHUNK // 8, *arguments)
        else:
            device.spread(_parities, chunks, view, size, at, len(masks), totals)
        return device.read(totals, sums).sum(axis=0)


@v.kernel
def _parities(worker: int, start: int, stop: int, view: View, size: int, masks: int, terms: int, sums: int) -> Any:
    """As ``cuda/parities.cu``, but the transform stops short of the lanes, which each term signs for itself."""
    scratch = np.zeros(_CHUNK + 2 * BLOCK + BLOCK * BLOCK, np.float32)
    for i in range(BLOCK * BLOCK):
        scratch[_CHUNK + 2 * BLOCK + i] = 1 - 2 * (v.count_ones(i // BLOCK & i) & 1)
    spectrum = np.int64(scratch.ctypes.data)
    padded, signs, scale = spectrum + 4 * _CHUNK, spectrum + 4 * _CHUNK + 8 * BLOCK, v.floats(view.scale)
    for first in range(start * _CHUNK, stop * _CHUNK, _CHUNK):
        for index in range(first, min(first + _CHUNK, size), BLOCK):
            if view.packed:
                payload, code = blocks.locate_block(view, index)
                real, imag = blocks.read_block(view, index, payload, code)
            else:
                address = blocks.word_at(view, 0, 2 * index)
                for element in range(size if size < BLOCK else 0):
                    v.poke64(padded + 8 * element, v.peek64(address + 8 * element))
                real, imag = blocks.load_interleaved(padded if size < BLOCK else address)
                real, imag = real * scale, imag * scale
            v.store(spectrum + 4 * (index - first), real * real + imag * imag)
        for bit in range(8):
            for pair in range(_CHUNK // BLOCK // 2):
                low = spectrum + 64 * (pair + (pair & (-1 << bit)))
                a, b = v.load(low), v.load(low + (64 << bit))
                v.store(low, a + b)
                v.store(low + (64 << bit), a - b)
        for term in range(terms):
            mask, total = v.peek64(masks + 8 * term), sums + 8 * (worker * terms + term)
            own = v.total(v.load(spectrum + 4 * (mask & (_CHUNK - BLOCK))) * v.load(signs + 64 * (mask % BLOCK)))
            v.poke_double(total, v.peek_double(total) + (-own if v.count_ones(mask & first) & 1 else own))
    return scratch
