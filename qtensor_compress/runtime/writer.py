"""Writes the result of one step, wave by wave.

A compressed result makes the host wait for the device after each wave, to take back the pages that it did not fill.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..codec.format import ROW_WORDS, Quantiser, tile_count
from ..codec.views import Sink, View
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


class Rounding(NamedTuple):
    quantiser: Quantiser
    counted_share: float = 1.0  # of the tiles, whose error a GPU counts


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

    def _launch(self, wave: int, sink: Sink | Sums, count: int, within: int = 0) -> None:
        views = self.source(wave)
        if not self.whole and isinstance(sink, Sink):
            sink = sink._replace(target=sink.target._replace(origin=wave << self.result.segment_bits))
        first = wave * self.wave_chunks * self.whole
        self.launcher.run(self.code.routine, *self.addresses, views, sink, first, count, within)

    def _sampled_mean_square(self, share: int) -> float:
        chunks = 1 << len(self.code.step.outer)
        count = min(chunks, max(8, chunks // share))
        self._launch(0, Sink(View(), 1 << self.result.bits, measure=1), count, chunks)
        elements = 2 ** len(self.code.step.columns) * count / chunks
        return finite(self.launcher.totals_later()()[0]) / elements

    def _mean_square(self, network: Network, operand_mean_square: float) -> float:
        if self.code.sums:
            return operand_mean_square * 2**self.code.projections
        if network.state:
            return 4.0**-self.result.exponent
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
        step = contraction.tensor_errors[self.result.bits] * math.sqrt((6 if self._probing else 3) * mean_square)
        quantiser = Quantiser.near(max(step, 4 * self.result.view.floor), seed)
        if self._probing or contraction.partial_error is not None:
            return Rounding(quantiser._replace(even=True), 0.0)
        if schedule.reordering and self.code.step.result is schedule.steps[-1].result:
            return Rounding(quantiser)  # the user is told this error
        return Rounding(quantiser, min(1.0, max(1 / 16, _COUNTED_ELEMENTS / 2**self.result.bits)))

    def sum(self, waves: Waves, groups: Groups) -> Iterator[None]:
        """In place of ``write``, for a result that is not stored."""
        assert self.result.sums is not None
        with summing(self.launcher, self.code, groups, self.result.sums) as sink:
            self.most_live_bytes = self.launcher.store.account.live.total()
            for wave in range(self.code.step.result.segments):
                waves.before(wave)
                self._launch(wave, sink, self.wave_chunks)
                waves.during(wave)
                waves.after(wave)
                yield

    def write(self, waves: Waves, rounding: Rounding | None) -> Iterator[None]:
        """Yields after each wave."""
        store, result = self.launcher.store, self.result
        size = 1 << result.bits
        sink = Sink(result.view, size, self.launcher.cursor)
        if rounding:
            result.quantise(rounding.quantiser)
            sink = sink.packed_with(rounding.quantiser)._replace(error_share=rounding.counted_share)
        for wave in range(size >> result.segment_bits):
            waves.before(wave)
            capacity = store.lend(result, wave)
            self.most_live_bytes = max(self.most_live_bytes, store.account.live.total())
            if result.packed:
                self.launcher.set_cursor(tile_count(1 << result.segment_bits) * ROW_WORDS)
            self._launch(wave, sink._replace(capacity=capacity), self.wave_chunks)
            waves.during(wave)
            if result.packed:
                words = self.launcher.claimed_words()
                assert words <= capacity, "a segment outgrew its worst case"
                store.trim(result, wave, words)
            waves.after(wave)
            yield
