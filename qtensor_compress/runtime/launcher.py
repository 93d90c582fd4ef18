"""Starts the pass kernel of either device, and reads the sums that it leaves."""

from collections.abc import Callable

import numpy as np

from ..codec.views import Sink, View
from ..compiler.fusion import MOST_LOADS
from ..compiler.program import Code
from ..devices.base import Kernel
from ..kernels import cpu_measuring, cpu_pass
from ..storage.store import Store

_KERNELS = (Kernel("pass", "pass_to_dense"), Kernel("pass", "pass_to_packed"))
_MEASURING_KERNELS = tuple(Kernel("measuring_pass", f"measuring_{kernel.name}") for kernel in _KERNELS)


def measuring_bytes(workers: int, stages: int) -> int:
    """Each worker's sums, for passes that measure up to this many stages."""
    return 16 * workers * stages


class Launcher:
    def __init__(self, store: Store, chunk_bits: int) -> None:
        self.device = device = store.device
        self.store = store
        #: For each pass that measured, its stages' costs and flips, over its result's squared norm.
        self.measured: list[np.ndarray] = []
        self._totals_bytes = 16 * device.workers
        self._cursor = np.zeros(1, np.int64)
        self._counters = store.allocate(16 + 2 * self._totals_bytes, "scratch")
        self.cursor = self._counters.address
        device.zero(self.cursor, self._counters.nbytes)
        if device.kind == "cpu":
            self._chunk_bytes = cpu_pass.scratch_bytes(chunk_bits)
            self._chunks = store.allocate(device.workers * self._chunk_bytes, "scratch")

    def prepare_to_measure(self, stages: int) -> None:
        """Comes before the first pass, because a run that spills takes all the room that it finds."""
        self._sums = self.store.allocate(measuring_bytes(self.device.workers, stages), "scratch")
        self.device.zero(self._sums.address, self._sums.nbytes)

    def run(
        self,
        code: Code,
        program: int,
        tables: int,
        views: list[View],
        sink: Sink,
        first: int,
        count: int,
        within: int = 0,
        counted: bool = True,
    ) -> None:
        """Runs ``count`` chunks from ``first`` or, with ``within``, scattered over that many.

        Unless they are ``counted``, their sums go where ``totals_later`` does not look.
        """
        chunks = (first, int(0.618034 * within) | 1, within - 1) if within else (first, 1, count - 1)
        operands = (*views, *[View()] * (MOST_LOADS - len(views)))
        rows, totals = 1 << len(code.step.local) - 4, self.cursor + 16 + (0 if counted else self._totals_bytes)
        self._last, stages = code, len(code.stages)
        sums = (self._sums.address, stages) if stages else ()
        if self.device.kind == "gpu":
            kernel = (_MEASURING_KERNELS if stages else _KERNELS)[sink.target.packed]
            shape = (min(count, self.device.workers), rows, 128 * (rows + 1 + stages))
            if shape[2] > self.device.shared_bytes:
                raise ValueError(
                    f"A pass of this gradient spans {stages} layers, whose sums do not fit in the GPU's shared memory. "
                    "Take the gradient of each connected part of the problem by itself, or use the CPU."
                )
            ends = (b"".join(map(bytes, operands)), bytes(sink))
            self.device.launch(kernel, *shape, program, tables, *ends, first, count, *chunks[1:], totals, *sums)
        else:
            function, source = (cpu_measuring.run_pass, views[0]) if stages else (cpu_pass.run_pass, operands)
            scratch = (self._chunks.address, self._chunk_bytes)
            self.device.spread(function, count, program, tables, source, sink, chunks, rows, scratch, totals, *sums)

    def set_cursor(self, words: int) -> None:
        self._cursor[0] = words
        self.device.write(self.cursor, self._cursor)

    def claimed_words(self) -> int:
        """Waits for the device."""
        return int(self.device.read(self.cursor, self._cursor)[0])

    def _take_later(self, address: int, shape: tuple[int, ...]) -> Callable[[], np.ndarray]:
        rows = np.empty(shape)
        fetch = self.device.read_later(address, rows)
        self.device.zero(address, rows.nbytes)
        return fetch

    def totals_later(self) -> Callable[[], tuple[float, float]]:
        """Starts to take the squared norm, and the squared error in steps, since the last call.

        The function that it returns waits for them. For a pass that measured, it also adds to ``measured``.
        """
        code, workers = self._last, self.device.workers
        totals = self._take_later(self.cursor + 16, (workers, 2))
        sums = self._take_later(self._sums.address, (workers, len(code.stages), 2)) if code.stages else None

        def finish() -> tuple[float, float]:
            norm, error = totals().T.copy().sum(axis=1)
            if sums:
                # Each wire that the result lacks holds every value twice, unless it is projected away.
                copies = 2 ** (len(code.step.local) + len(code.step.outer) - code.step.result.bits - code.projections)
                self.measured.append(sums().sum(axis=0) / copies / norm)
            return float(norm), float(error)

        return finish
