"""Steps whose result is made dense, one segment at a time, before a pass stores it."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from ..codec.views import View
from ..compiler.program import Extraction
from ..compiler.steps import Product, Upload
from ..devices import Buffer
from ..storage.store import Store
from .host.small import HostRun

Source = Callable[[int], list[View]]
#: As ``Engine.extractor``.
Extractor = Callable[[View, Extraction], contextlib.AbstractContextManager[Callable[[Mapping[int, int]], Buffer]]]


def bits_of(number: int, labels: Sequence[int]) -> dict[int, int]:
    return {label: number >> place & 1 for place, label in enumerate(labels)}


@contextlib.contextmanager
def uploaded_pieces(store: Store, step: Upload, host: HostRun) -> Iterator[Source]:
    size, device = 1 << step.result.segment_bits, store.device
    with store.scratch(8 * size) as piece:
        staged = device.array(piece, (size,), np.complex64) if device.kind == "cpu" else np.empty(size, np.complex64)

        def source(wave: int) -> list[View]:
            host.piece(step.node, bits_of(wave, step.result.labels[step.result.segment_bits :]), staged)
            if device.kind != "cpu":
                device.write(piece.address, staged)
            return [View(piece.address)]

        yield source


@contextlib.contextmanager
def multiplied_pieces(
    store: Store, extractor: Extractor, step: Product, views: list[View], operands: Sequence[Extraction]
) -> Iterator[Source]:
    """BLAS or cuBLAS on decoded pieces, in plain float32 arithmetic.

    There is always a batch axis, because CuPy rounds a product without one to TF32 if ``CUPY_TF32`` is set.
    """
    device, xp = store.device, store.device.xp
    b, m, n, k = (1 << len(labels) for labels in (step.batch, step.rows, step.columns, step.summed))
    with contextlib.ExitStack() as stack:
        left, right = (stack.enter_context(extractor(*pair)) for pair in zip(views, operands, strict=True))
        buffers = [stack.enter_context(store.scratch(8 * b * m * n)) for _ in range(2 if step.accumulated else 1)]
        total, *term = (device.array(buffer, (b, m, n), np.complex64) for buffer in buffers)
        held = None

        def source(wave: int) -> list[View]:
            nonlocal held
            for turn in range(0 if held == wave else 1 << len(step.accumulated)):
                values = bits_of(wave, step.result.labels[step.result.segment_bits :]) | bits_of(turn, step.accumulated)
                x = device.array(left(values), (b, m, k), np.complex64)
                y = device.array(right(values), (b, k, n), np.complex64)
                xp.matmul(x, y, out=term[0] if turn else total)
                if turn:
                    xp.add(total, term[0], out=total)
            held = wave
            return [View(buffers[0].address)]

        yield source
