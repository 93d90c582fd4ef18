"""Starts the pass kernel of either device, and reads the sums that it leaves."""

import collections
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..codec.format import TILE_BITS
from ..codec.views import Sink, View
from ..storage.store import Store
from . import cpu_pass
from .instructions import HALF_TABLES, MOST_LOADS, Routine

_LOST_UNIT = 2.0**-48
_NO_VIEW, _NO_SINK = bytes(View()), bytes(Sink(View(), 0))


class Totals(NamedTuple):
    """Of a pass. The last three are for one in half precision: see ``runtime/halves.py``."""

    squared_norm: float
    squared_error: float  # in steps
    overlap: float  # the sum of the squares of the workers' shares of the squared norm
    even_overlap: float  # the same if all chunks had been alike
    lost: float


class Sums(NamedTuple):
    """In place of a sink: the address of some masks, their number, and the address of ``summing_rows`` rows of sums."""

    masks: int
    terms: int
    rows: int


def summing_rows(kind: str, workers: int) -> int:
    """Rows can be long, so a GPU gets only the two thread blocks that a multiprocessor runs at once."""
    return min(512, max(2, workers // 6)) if kind == "gpu" else workers


def summing_bytes(kind: str, workers: int, terms: int) -> int:
    """The masks and the rows, and the instructions of a pass that only loads."""
    return 8 * terms * (1 + summing_rows(kind, workers)) + (3072 if kind == "gpu" else 1024)


def measuring_bytes(workers: int, slots: int) -> int:
    """Each worker's sums, for passes that measure up to this many slots."""
    return 8 * workers * slots


def _overlap(weights: np.ndarray) -> float:
    return float(weights @ weights) / (float(weights.sum()) ** 2 or 1)


class Launcher:
    def __init__(self, store: Store, chunk_bits: int) -> None:
        self.device = device = store.device
        self.store = store
        #: For each pass that measured, its sums over its result's squared norm.
        self.measured: list[np.ndarray] = []
        self._totals_bytes = 16 * device.workers
        self._cursor, self._half = np.zeros(1, np.int64), (1, 0, 0)
        #: In half precision, the counted launches since the last totals, by their pairs of chunks and thread blocks.
        self._dealt = collections.Counter[tuple[int, int]]()
        #: The cursor, what half precision has lost, and two sets of each worker's totals.
        self._counters = store.allocate(16 + 2 * self._totals_bytes, "scratch")
        self.cursor = self._counters.address
        device.zero(self.cursor, self._counters.nbytes)
        if device.kind == "cpu":
            self._chunk_bytes = cpu_pass.scratch_bytes(chunk_bits)
            self._chunks = store.allocate(device.workers * self._chunk_bytes, "scratch")

    def prepare_to_measure(self, slots: int) -> None:
        """Comes before the first pass, because a run that spills takes all the room that it finds."""
        self._sums = self.store.allocate(measuring_bytes(self.device.workers, slots), "scratch")
        self.device.zero(self._sums.address, self._sums.nbytes)

    def round_tables(self, routine: Routine, program: int, tables: int, out: int, copies: int, seed: int) -> int:
        """Comes before a pass in half precision. Returns the address that it takes for its tables."""
        assert routine.half_tables is not None
        out, pitch, seed = out - 8 * routine.half_tables.start, len(routine.half_tables), seed % 2**32
        self._half = (copies, pitch, seed)
        arguments = (program, tables, out, pitch, copies, routine.chunk_bits - TILE_BITS, seed, self.cursor + 8)
        self.device.launch(HALF_TABLES, len(routine.words) * copies, 256, 0, *arguments)
        return out

    def blocks(self, routine: Routine, count: int, summing: bool) -> int:
        """The thread blocks that a GPU gives to so many chunks."""
        most = summing_rows("gpu", self.device.workers) if summing else self.device.workers
        return min(count >> (routine.half_tables is not None), most)

    def run(
        self,
        routine: Routine,
        program: int,
        tables: int,
        views: list[View],
        sink: Sink | Sums,
        first: int,
        count: int,
        within: int = 0,
        counted: bool = True,
    ) -> None:
        """Runs ``count`` chunks from ``first`` or, with ``within``, scattered over that many.

        Unless they are ``counted``, ``totals_later`` does not see their sums. Only a GPU can measure so.
        """
        chunks = (first, int(0.618034 * within) | 1, within - 1) if within else (first, 1, 2**32 - 1)
        rows, totals = 1 << routine.chunk_bits - 4, self.cursor + 16 + (0 if counted else self._totals_bytes)
        self._last, slots = routine, routine.slots
        #: A store drops the copies of a value, but sums do not.
        self._counted_copies = routine.copies if isinstance(sink, Sums) else 1
        measured = (self._sums.address * counted, slots) if slots else None
        stored, sums = (None, tuple(sink)) if isinstance(sink, Sums) else (sink, None)
        if self.device.kind == "cpu":
            operands = (*views, *[View()] * (MOST_LOADS - len(views)))
            scratch = (self._chunks.address, self._chunk_bytes)
            optional = (stored, measured, routine.wide or None, routine.diagonal or None, sums)
            function = cpu_pass.variant(*(argument is None for argument in optional))
            self.device.spread(function, count, program, tables, operands, chunks, rows, scratch, totals, *optional)
            return
        # The chunk, the encoder's mailboxes, and each warp's float for each slot.
        shared_bytes = 128 * (rows + 1) + rows // 8 * slots
        if shared_bytes > self.device.shared_bytes:
            raise ValueError(
                f"A pass of this gradient measures {slots} angles, whose sums do not fit in the GPU's shared memory. "
                "Let terms share angles, take each connected part of the problem by itself, or use the CPU."
            )
        half, target = routine.half_tables is not None, stored.target if stored else View()
        reads_coded = any(view.coded for view in views)
        kernel = routine.kernel(stored is None, bool(target.packed), bool(target.half), reads_coded, target.coded)
        ends = (
            b"".join(map(bytes, views)) + _NO_VIEW * (MOST_LOADS - len(views)),
            bytes(stored) if stored else _NO_SINK,
        )
        more = (*(measured or (0, 0)), struct.pack("3q", *(sums or (0, 0, 0))), *self._half)
        arguments = (program, tables, *ends, first >> half, count >> half, *chunks[1:], totals, *more)
        blocks = self.blocks(routine, count, bool(sums))
        if half and counted:
            self._dealt[count >> 1, blocks] += 1
        self.device.launch(kernel, blocks, rows, shared_bytes, *arguments)

    def set_cursor(self, words: int) -> None:
        self._cursor[0] = words
        self.device.write(self.cursor, self._cursor)

    def claimed_words(self) -> int:
        """Waits for the device."""
        return int(self.device.read(self.cursor, self._cursor)[0])

    def claimed_words_later(self) -> Callable[[], int]:
        """The function that it returns waits only for the launches so far."""
        fetch = self.device.read_later(self.cursor, np.zeros(1, np.int64))
        return lambda: int(fetch()[0])

    def _take_later(self, address: int, shape: tuple[int, ...]) -> Callable[[], np.ndarray]:
        rows = np.empty(shape)
        fetch = self.device.read_later(address, rows)
        self.device.zero(address, rows.nbytes)
        return fetch

    def totals_later(self, joined: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Callable[[], Totals]:
        """Starts to take them, since the last call. The workers' sums are ``joined`` with those of other ranks.

        The function that it returns waits for them. For a pass that measured, it also adds to ``measured``.
        """
        routine, copies, workers = self._last, self._counted_copies, self.device.workers
        dealt = [*self._dealt.items()]
        self._dealt.clear()
        totals = self._take_later(self.cursor + 8, (1 + 2 * workers,))
        sums = self._take_later(self._sums.address, (workers, routine.slots)) if routine.slots else None

        def finish() -> Totals:
            words = totals()
            (norms, errors), halves = joined(words[1:]).reshape(-1, 2).T, (0.0, 0.0, 0.0)
            norm, error = float(norms.sum()), float(errors.sum())
            if routine.half_tables is not None:
                pairs = np.zeros(workers)
                for (count, blocks), times in dealt:
                    pairs[:blocks] += times * (count // blocks + (np.arange(blocks) < count % blocks))
                halves = (_overlap(norms), _overlap(pairs), _LOST_UNIT * int(words.view(np.int64)[0]))
            if sums:
                self.measured.append(joined(sums().sum(axis=0)) / routine.copies / (norm / copies))
            return Totals(norm / copies, error / copies, *halves)

        return finish
