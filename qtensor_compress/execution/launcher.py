"""Starts the pass kernel of either device, and reads the sums that it leaves."""

import numpy as np

from ..codec.views import Sink, View
from ..devices.base import Kernel
from ..planning.fusion import MOST_LOADS
from ..planning.program import Code
from ..storage.store import Store
from . import cpu_measuring, cpu_pass

_KERNELS = (Kernel("pass", "pass_to_dense"), Kernel("pass", "pass_to_packed"))
_MEASURING_KERNELS = tuple(Kernel("measuring_pass", f"measuring_{kernel.name}") for kernel in _KERNELS)


def measuring_bytes(workers: int, stages: int) -> int:
    """Each worker's sums, for passes that measure up to this many stages."""
    return 16 * workers * stages


class Launcher:
    def __init__(self, store: Store, chunk_bits: int) -> None:
        self.device = device = store.device
        self._store = store
        self._last: Code | None = None
        #: For each pass that measured, its stages' costs and flips, over the state's squared norm.
        self.measured: list[np.ndarray] = []
        self._totals = np.zeros((device.workers, 2))
        self._cursor = np.zeros(1, np.int64)
        self._counters = store.allocate(16 + 2 * self._totals.nbytes, "scratch")
        self.cursor = self._counters.address
        device.zero(self.cursor, self._counters.nbytes)
        if device.kind == "cpu":
            self._chunk_bytes = cpu_pass.scratch_bytes(chunk_bits)
            self._chunks = store.allocate(device.workers * self._chunk_bytes, "scratch")

    def prepare_to_measure(self, stages: int) -> None:
        """Comes before the first pass, because a run that spills takes all the room that it finds."""
        self._sums = self._store.allocate(measuring_bytes(self.device.workers, stages), "scratch")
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

        Unless they are ``counted``, their sums go where ``take_totals`` does not look.
        """
        chunks = (first, int(0.618034 * within) | 1, within - 1) if within else (first, 1, count - 1)
        operands = (*views, *[View()] * (MOST_LOADS - len(views)))
        rows, totals = 1 << len(code.step.local) - 4, self.cursor + 16 + (0 if counted else self._totals.nbytes)
        self._last, stages = code, len(code.stages)
        sums = (self._sums.address, stages) if stages else ()
        if self.device.kind == "gpu":
            kernel = (_MEASURING_KERNELS if stages else _KERNELS)[sink.target.packed]
            shape = (min(count, self.device.workers), rows, 128 * (rows + 1 + stages))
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

    def take_totals(self) -> tuple[float, float]:
        """The squared norm, and the squared error in steps, since the last call. Waits for the device.

        After a pass that measures, it also adds that pass's sums to ``measured``.
        """
        norm, error = self.device.read(self.cursor + 16, self._totals).T.copy().sum(axis=1)
        self.device.zero(self.cursor + 16, self._totals.nbytes)
        if self._last and self._last.stages:
            self.measured.append(self._take_sums(self._last) / norm)
        return float(norm), float(error)

    def _take_sums(self, code: Code) -> np.ndarray:
        step, sums = code.step, np.empty((self.device.workers, len(code.stages), 2))
        self.device.read(self._sums.address, sums)
        self.device.zero(self._sums.address, sums.nbytes)
        # Each wire that the result lacks holds every value twice.
        return sums.sum(axis=0) / 2 ** (len(step.local) + len(step.outer) - step.result.bits)
