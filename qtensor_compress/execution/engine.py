"""Carries out the device steps of one contraction.

The host waits for the device once in a dense pass, to learn the result's norm, and once in each wave of a compressed
one, to take back the pages that it did not fill.
"""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from ..codec.format import ROW_WORDS, Quantiser, tile_count
from ..codec.views import Sink, View, scrambled
from ..devices import Buffer, Device
from ..planning.contraction import Contraction
from ..planning.forecast import SAMPLED_SHARE, SPARE_SHARE
from ..planning.program import Code, Extraction, extraction
from ..planning.steps import Pass, Step, Stored, Upload
from ..storage.ledger import Account
from ..storage.paging import Paging
from ..storage.spill import Spiller
from ..storage.store import Store, Tensor
from . import rounding
from .launcher import Launcher
from .pieces import multiplied_pieces, uploaded_pieces
from .small import HostRun
from .tally import Tally
from .waves import Waves

_SPARE_CACHE_BYTES = 1 << 25
_COUNTED_ELEMENTS = 1 << 22  # enough to know the squared error of a rounding to a part in a thousand
#: Mean squares below which float32 loses a tensor's norm, and then its values.
_FAINT, _LOST, _MAGNIFIED = 2.0**-110, 2.0**-220, 2.0**85
_OUT_OF_RANGE = "A tensor left the range of float32 within one pass: the inputs' entries span too many orders."


def normalised(tensor: Tensor) -> tuple[View, int]:
    """A view whose values have a root mean square near one, and its exponent."""
    shift = round(math.log2(tensor.squared_norm) - tensor.bits) // 2 if tensor.squared_norm else 0
    return tensor.view._replace(scale=2.0**-shift), tensor.exponent + shift


class Engine:
    """Holds the memory of a run, which it gives back on leaving its ``with`` block, however that ends."""

    def __init__(
        self,
        device: Device,
        contraction: Contraction,
        room_bytes: int,
        host_bytes: int,
        extra_bytes: int = 0,
        paging: Paging | None = None,
    ) -> None:
        self.device, self.contraction, self.tally = device, contraction, Tally()
        forecast = contraction.forecast
        self._excess_bytes, self._extra_bytes = max(0, forecast.peak_bytes - room_bytes), extra_bytes
        account = Account(device.place, room_bytes + extra_bytes, min(room_bytes, forecast.peak_bytes) + extra_bytes)
        self.store = Store(device, account, Account("host", host_bytes), paging or forecast.paging)
        if self._excess_bytes:
            self.store.arena.most_bytes = room_bytes - forecast.outside_bytes
        self.spiller = Spiller(self.store)
        steps = contraction.schedule.steps if self._excess_bytes else ()
        self._read_first = {tensor.number: read[0].tolist() for step in steps for tensor, read in step.reads}
        #: For each rounding of the last slice: its squared error over the squared norm, the same if it had been the
        #: full step^2 / 6 in every part, and the number of elements.
        self.noise: list[tuple[float, float, int]] = []
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> "Engine":
        with self._stack as stack:
            stack.enter_context(self.device.active())
            stack.callback(self._close)
            self.device.drop_cache(self.store.paging.slab_bytes, _SPARE_CACHE_BYTES)
            self.store.account.charge(self.contraction.host_bytes + self._extra_bytes, "workspace")
            self.launcher = Launcher(self.store, self.contraction.machine.chunk_bits)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.close()

    def _close(self) -> None:
        store, tally = self.store, self.tally
        try:
            self.device.synchronize()
            tally.transfer_seconds = self.device.aside_seconds()
        finally:
            tally.peak_bytes, tally.host_peak_bytes = store.account.peak_bytes, store.host_account.peak_bytes
            tally.spilled_bytes = self.spiller.spilled_bytes
            tally.reused_bytes = max(0, store.arena.taken_pages - store.arena.grown_pages) * store.paging.page_bytes
            self.__dict__.pop("launcher", None)
            store.close()
            store.account.close()
            store.host_account.close()
        self.device.drop_cache(store.paging.slab_bytes, _SPARE_CACHE_BYTES)

    def contract(
        self,
        host: HostRun,
        seed: int,
        advance: Callable[[float], None],
        only: slice = slice(None),
        given: Mapping[int, Tensor] | None = None,
        borrowed: Collection[Tensor] = (),
    ) -> Tensor:
        """One slice. ``advance`` is told the predicted seconds of each wave that is done.

        With ``only``, just those steps run. ``given`` holds, by number, the tensors that they read and do not make;
        reading uses them up, unless they are ``borrowed``.
        """
        contraction, store = self.contraction, self.store
        tensors = dict(given or {})
        self.noise, self.tally.trace = [], []
        with store.uploaded(host.tables, "tables") as tables:
            for number, step in [*enumerate(contraction.schedule.steps)][only]:
                code, reads = contraction.program.codes[number], [(tensors.pop(s.number), s, r) for s, r in step.reads]
                self.tally.moved_bytes += sum(store.held_bytes(tensor) for tensor, _, _ in reads)
                views, exponents = zip(*(normalised(t) for t, _, _ in reads), strict=True) if reads else ((), ())
                exponent = sum(exponents) + host.exponent(step, code)
                operands = [(read[0], view.scale) for read, view in zip(reads, views, strict=True)]
                stored, reads = step.result, [read for read in reads if read[0] not in borrowed]
                result = tensors[stored.number] = store.create(
                    stored.bits, stored.segment_bits, stored.packed, exponent
                )
                with store.uploaded(code.words) as program, self._source(number, step, list(views), host) as source:
                    writer = _Writer(self, code, program, tables, source, result)
                    waves = Waves(
                        store, self.spiller, reads, result, self._excess_bytes, self._read_first.get(stored.number, ())
                    )
                    for _ in writer.write(waves, scrambled(seed, number)):
                        advance(contraction.forecast.step_seconds[number] / stored.segments)
                result.rounding_variance = rounding.variance(step, operands, result)
                self.spiller.settle()
                for tensor, _, _ in reads:
                    store.destroy(tensor)
                store.arena.shrink(SPARE_SHARE)
        return result

    def _source(self, number: int, step: Step, views: list[View], host: HostRun) -> Any:
        """A context that gives a function from a wave to the views which its pass loads."""
        if isinstance(step, Pass):
            return contextlib.nullcontext(lambda wave: views)
        if isinstance(step, Upload):
            return uploaded_pieces(self.store, step, host)
        return multiplied_pieces(self, step, views, self.contraction.program.operands[number])

    @contextlib.contextmanager
    def extractor(self, view: View, which: Extraction) -> Iterator[Callable[[Mapping[int, int]], Buffer]]:
        """Gives a function that fills one buffer, again and again, with the piece at the given labels' values."""
        code, size = which.code, 1 << which.code.step.result.bits
        with self.store.scratch(8 * size) as piece, self.store.uploaded(code.words) as program:
            held = None

            def extract(values: Mapping[int, int]) -> Buffer:
                nonlocal held
                if held != (origins := which.origins(values)):
                    held = origins
                    sink = Sink(View(piece.address, origin=origins[1]), size)
                    self.launcher.run(
                        code,
                        program,
                        0,
                        [view._replace(origin=origins[0])],
                        sink,
                        0,
                        1 << len(code.step.outer),
                        counted=False,
                    )
                return piece

            yield extract


class _Writer:
    """Writes the result of one step, wave by wave."""

    def __init__(
        self, engine: Engine, code: Code, program: int, tables: int, source: Callable[[int], list[View]], result: Tensor
    ) -> None:
        self.engine, self.launcher, self.code, self.source, self.result = engine, engine.launcher, code, source, result
        self.addresses = (program, tables)
        stored: Stored = code.step.result
        # A step that works on pieces has a pass over one segment only.
        self.whole = len(code.step.columns) == stored.bits
        self.wave_chunks = (1 << len(code.step.outer)) // (stored.segments if self.whole else 1)

    def _launch(self, wave: int, sink: Sink, count: int, within: int = 0) -> None:
        views = self.source(wave)
        if not self.whole:
            sink = sink._replace(target=sink.target._replace(origin=wave << self.result.segment_bits))
        self.launcher.run(self.code, *self.addresses, views, sink, wave * self.wave_chunks * self.whole, count, within)

    def _mean_square(self) -> float:
        """Known for a state, and otherwise measured on a sample of chunks."""
        if self.engine.contraction.network.state:
            return 4.0**-self.result.exponent
        chunks = 1 << len(self.code.step.outer)
        count = min(chunks, max(8, chunks // SAMPLED_SHARE))
        self._launch(0, Sink(View(), 1 << self.result.bits, measure=1), count, chunks)
        elements = 2 ** len(self.code.step.columns) * count / chunks
        return self._totals()[0] / elements

    def _totals(self) -> tuple[float, float]:
        totals = self.launcher.take_totals()
        if not math.isfinite(totals[0]):
            raise OverflowError(_OUT_OF_RANGE)
        return totals

    def _faint_norm(self) -> float:
        """Squares underflow in float32 long before values do, so a faint result is measured again, magnified."""
        result, stored = self.result, self.code.step.result
        code = extraction(stored, stored.labels, self.engine.contraction.machine).code
        view, sink = result.view._replace(scale=_MAGNIFIED), Sink(View(), 1 << result.bits, measure=1)
        with self.engine.store.uploaded(code.words) as program:
            self.launcher.run(code, program, 0, [view], sink, 0, 1 << len(code.step.outer))
            norm = self._totals()[0] / _MAGNIFIED**2
        if 0 < norm < _LOST * 2**result.bits:
            raise OverflowError(_OUT_OF_RANGE)
        return norm

    def write(self, waves: Waves, seed: int) -> Iterator[None]:
        engine, store, result = self.engine, self.engine.store, self.result
        size, most_live = 1 << result.bits, 0
        sink = Sink(result.view, size, self.launcher.cursor)
        if result.packed:
            # Random rounding adds step^2 / 6 to each of two parts.
            quantiser = Quantiser.near(
                engine.contraction.tensor_errors[result.bits] * math.sqrt(3 * self._mean_square()), seed
            )
            result.quantise(quantiser)
            sink = sink.packed_with(quantiser)._replace(error_share=min(1.0, max(1 / 16, _COUNTED_ELEMENTS / size)))
        for wave in range(size >> result.segment_bits):
            waves.before(wave)
            capacity = store.lend(result, wave)
            most_live = max(most_live, store.account.live.total())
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
        result.squared_norm, error = self._totals()
        if result.squared_norm < _FAINT * size:
            result.squared_norm = self._faint_norm()
        self._count(most_live, error)

    def _count(self, most_live: int, error: float) -> None:
        result, tally = self.result, self.engine.tally
        held = self.engine.store.held_bytes(result)
        tally.trace.append(most_live)
        tally.moved_bytes += held
        if result.packed:
            tally.compressed_tensors += 1
            tally.compressed_dense_bytes += 8 << result.bits
            tally.compressed_held_bytes += held
            unit = result.view.step**2 / (result.squared_norm or 1)
            self.engine.noise.append((error * unit, 2**result.bits / 3 * unit, 1 << result.bits))
