"""Writes the result of one step, wave by wave.

A compressed segment's size is known only after its wave. If it is lent its worst case, the host waits for the device to
take back the pages that it did not fill. So where a GPU's segments come out far smaller, each is lent a little more
than the largest so far, and the next wave is queued behind it. Together they hold less than one worst case. Their input
is kept until they are known to fit, and a wave that did not fit runs again. A coded run has no room for
worst cases, so there the plan says what a wave is lent, and that grows when one does not fit.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..codec.format import ROW_WORDS, Quantiser, tile_count
from ..codec.views import Sink, View
from ..compiler.halves import COPIES
from ..compiler.program import Code
from ..kernels.launcher import Launcher, Sums
from ..network.network import Network
from ..planning.contraction import Contraction
from ..planning.cost.forecast import SAMPLED_SHARE
from ..storage.store import Tensor
from .norms import finite
from .pieces import Source
from .summing import Groups, summing
from .waves import Waves

_COUNTED_ELEMENTS = 1 << 22  # enough to know the squared error of a rounding to a part in a thousand
_SPARSE = 2.0**-10  # a sample's mean square, over a typical one
_MOST_JOINED = 16  # waves in a launch, which progress and Ctrl-C wait for
_MARGIN = 1.25  # of a loan, over the largest segment so far


class Rounding(NamedTuple):
    quantiser: Quantiser
    counted_share: float = 1.0  # of the tiles, whose error a GPU counts


class _Queued(NamedTuple):
    wave: int
    capacity: int
    words: Callable[[], int]


class Writer:
    def __init__(
        self, launcher: Launcher, code: Code, program: int, tables: int, source: Source, result: Tensor
    ) -> None:
        self.launcher, self.code, self.source, self.result = launcher, code, source, result
        self.addresses, stored = (program, tables), code.step.result
        # A step that works on pieces has a pass over one segment only.
        self.whole = len(code.step.columns) == stored.bits
        self.wave_chunks = (1 << len(code.step.outer)) // (stored.segments if self.whole else 1)
        self.most_live_bytes, self._probing = 0, bool(result.view.floor)
        self._started, self._largest_pages, self._queue = set[int](), 0, list[_Queued]()
        self.copies = 1

    def round_tables(self, out: int, seed: int) -> None:
        """For a pass in half precision. Every copy is used."""
        routine, launcher = self.code.routine, self.launcher
        self.copies = min(COPIES, launcher.blocks(routine, self.wave_chunks, self.code.step.result.summed))
        self.addresses = self.addresses[0], launcher.round_tables(routine, *self.addresses, out, self.copies, seed)

    def _launch(self, wave: int, sink: Sink | Sums, count: int, within: int = 0, counted: bool = True) -> None:
        views = self.source(wave)
        if not self.whole and isinstance(sink, Sink):
            sink = sink._replace(target=sink.target._replace(origin=wave << self.result.segment_bits))
        first = wave * self.wave_chunks * self.whole
        self.launcher.run(self.code.routine, *self.addresses, views, sink, first, count, within, counted)

    def _sampled_mean_square(self, share: int) -> float:
        chunks = 1 << len(self.code.step.outer)
        count = min(chunks, max(8, chunks // share))
        self._launch(0, Sink(View(), 1 << self.result.bits, measure=1), count, chunks)
        elements = 2 ** len(self.code.step.columns) * count / chunks
        return finite(self.launcher.totals_later()().squared_norm) / elements

    def _mean_square(self, network: Network, operand_mean_square: float) -> float:
        if self.code.sums:
            return operand_mean_square * 2**self.code.projections
        if network.state:
            return 4.0**-self.result.exponent * self.result.swelling
        sampled = self._sampled_mean_square(SAMPLED_SHARE)
        # In a sparse tensor a probe's sample may hold only its own noise, and a step for that would fill the memory.
        if self._probing and sampled < _SPARSE * operand_mean_square:
            return self._sampled_mean_square(1)
        return sampled

    def rounding(self, contraction: Contraction, seed: int, operand_mean_square: float) -> Rounding | None:
        """Random rounding adds step^2 / 6 to each of two parts. A probe's adds as much, but evenly, even to zeros."""
        if not self.result.packed:
            return None
        mean_square, schedule = self._mean_square(contraction.network, operand_mean_square), contraction.schedule
        error = contraction.tensor_errors[self.result.bits]
        step = error * math.sqrt((6 if self._probing else 3) * mean_square)
        quantiser = Quantiser.near(max(step, 4 * self.result.view.floor), seed)
        if contraction.partial_error is not None:
            self.result.swelling *= 1 + error**2 / 2
            quantiser = quantiser._replace(coded=self.result.bits in contraction.coded_sizes)
        if self._probing or contraction.partial_error is not None:
            return Rounding(quantiser._replace(even=True), 0.0)
        if schedule.reordering and self.code.step.result is schedule.steps[-1].result:
            return Rounding(quantiser)  # the user is told this error
        return Rounding(quantiser, min(1.0, max(1 / 16, _COUNTED_ELEMENTS / 2**self.result.bits)))

    def sum(self, waves: Waves, groups: Groups) -> Iterator[None]:
        """In place of ``write``, for a result that is not stored."""
        assert self.result.sums is not None
        with summing(self.launcher, self.code, groups, self.result.sums) as sink:
            yield from self._uncoded(waves, sink)

    def _uncoded(self, waves: Waves, sink: Sink | Sums) -> Iterator[None]:
        """Its sizes are known, so the host waits for nothing."""
        store = self.launcher.store
        for run in waves.runs(_MOST_JOINED if self.whole else 1):
            for wave in run:
                waves.before(wave)
                store.lend(self.result, wave)
            self.most_live_bytes = max(self.most_live_bytes, store.account.live.total())
            self._launch(run.start, sink, len(run) * self.wave_chunks)
            for wave in run:
                waves.during(wave)
                waves.after(wave)
                yield

    def _start(self, wave: int, sink: Sink, pages: int) -> int:
        """Returns the wave's capacity. One that runs again has been counted."""
        store, result = self.launcher.store, self.result
        capacity = store.lend(result, wave, pages)
        self.most_live_bytes = max(self.most_live_bytes, store.account.live.total())
        self.launcher.set_cursor(tile_count(1 << result.segment_bits) * ROW_WORDS)
        self._launch(wave, sink._replace(capacity=capacity), self.wave_chunks, counted=wave not in self._started)
        self._started.add(wave)
        return capacity

    def _end(self, waves: Waves, wave: int, words: int) -> None:
        self.launcher.store.trim(self.result, wave, words)
        self._largest_pages = max(self._largest_pages, len(self.result.pages.get(wave, ())))
        waves.after(wave)

    def _alone(self, waves: Waves, wave: int, sink: Sink) -> None:
        result = self.result
        waves.before(wave)
        capacity = self._start(wave, sink, result.loan)
        waves.during(wave)
        while (words := self.launcher.claimed_words()) > capacity:
            assert result.loan < result.view.pitch, "a segment outgrew its worst case"
            self.launcher.store.release(result, wave)
            result.loan = min(result.view.pitch, math.ceil(_MARGIN * result.loan * words / capacity))
            waves.before(wave, again=True)
            capacity = self._start(wave, sink, result.loan)
        self._end(waves, wave, words)

    def _settle(self, waves: Waves, sink: Sink, keep: int = 0) -> None:
        """Ends all queued waves but the last ``keep``."""
        while len(self._queue) > keep:
            wave, capacity, words = self._queue[0]
            if (used := words()) <= capacity:
                self._end(waves, self._queue.pop(0).wave, used)
                continue
            again, self._queue = [queued.wave for queued in self._queue], []
            for wave in again:
                self.launcher.store.release(self.result, wave)
            for wave in again:
                self._alone(waves, wave, sink)

    def _loan(self, waves: Waves) -> int:
        """The pages for a wave that is queued now, or 0 if it cannot be."""
        pages = math.ceil(_MARGIN * self._largest_pages)
        held = sum(len(self.result.pages[wave]) + waves.leaving_pages(wave) for wave, _, _ in self._queue)
        return pages if pages + max(pages, held) <= self.result.loan and waves.has_room(pages) else 0

    def write(self, waves: Waves, rounding: Rounding | None) -> Iterator[None]:
        """Yields after each wave."""
        result, launcher = self.result, self.launcher
        size = 1 << result.bits
        sink = Sink(result.view, size, launcher.cursor)
        if not rounding:
            yield from self._uncoded(waves, sink)
            return
        result.quantise(rounding.quantiser)
        sink = sink.packed_with(rounding.quantiser)._replace(error_share=rounding.counted_share)
        # The work on a piece cannot run twice.
        queues = launcher.device.kind == "gpu" and self.whole
        alike = (own for own, _ in waves.reads if own.packed and own.segment_bits == result.segment_bits)
        self._largest_pages = max((len(pages) for own in alike for pages in own.pages.values()), default=0)
        for wave in waves.own:
            if queues and not self._loan(waves):
                self._settle(waves, sink)
            if queues and (pages := self._loan(waves)):
                self._queue.append(_Queued(wave, self._start(wave, sink, pages), launcher.claimed_words_later()))
                self._settle(waves, sink, 1)
            else:
                self._alone(waves, wave, sink)
            yield
        self._settle(waves, sink)
