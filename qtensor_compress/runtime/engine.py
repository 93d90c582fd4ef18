"""Carries out the device steps of one contraction."""

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..codec.format import Quantiser
from ..codec.views import Sink, View, scrambled
from ..compiler.halves import COPIES
from ..compiler.program import Extraction
from ..compiler.steps import Held, Pass, Step, Stored, Upload
from ..devices import Buffer, Device
from ..kernels.launcher import Launcher
from ..planning.contraction import Contraction
from ..planning.cost.forecast import SPARE_SHARE
from ..storage.ledger import Account
from ..storage.paging import Paging
from ..storage.spill import Spiller
from ..storage.store import Store, Tensor
from .halves import HalfError, lowered
from .host.small import HostRun
from .norms import Drifted, Noise, Norms, normalised
from .pieces import Source, multiplied_pieces, uploaded_pieces
from .rounding import floor, joint_mean_square
from .shards import Team
from .summing import Groups
from .tally import Tally
from .trading import Trader, port_for
from .waves import Waves
from .writer import Rounding, Writer

#: Each operand of a step, its record, and the segments that each wave reads of it.
_Reads = list[tuple[Tensor, Stored, np.ndarray]]


def _whole(views: list[View]) -> Source:
    return lambda wave: views


class Resumed(NamedTuple):
    """What a run held before this step."""

    step: int
    tensors: dict[int, Tensor]
    noise: list[Noise]


class Keeper(Protocol):
    """Saves a run between its steps."""

    def resume(self, engine: "Engine") -> Resumed | None: ...

    def is_due(self, engine: "Engine", tensors: Mapping[int, Tensor]) -> bool: ...

    def save(self, engine: "Engine", step: int, tensors: Mapping[int, Tensor]) -> None: ...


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
        probing: bool = False,
        team: Team | None = None,
        keeper: Keeper | None = None,
    ) -> None:
        """A run that is ``probing`` puts noise where rounding or underflow could leave zeros, to see if it matters.

        The ``team`` has the contraction's ranks. With a ``keeper``, no step runs twice in one lap.
        """
        self.team, self._keeper = team or Team(), keeper
        #: What the caller has made of earlier calls of ``contract``. It is saved with the tensors, as JSON.
        self.memo: dict[str, Any] = {}
        #: So are the tensors that it keeps for later calls, by number, and how often it has gone back to earlier steps.
        self.kept, self.laps = dict[int, Tensor](), 0
        self.device, self.contraction, self.tally = device, contraction, Tally()
        forecast = contraction.forecast
        self._excess_bytes, self._extra_bytes = max(0, forecast.peak_bytes - room_bytes), extra_bytes
        account = Account(device.place, room_bytes + extra_bytes, min(room_bytes, forecast.peak_bytes) + extra_bytes)
        self.store = Store(device, account, Account("host", host_bytes), paging or forecast.paging)
        if self._excess_bytes:
            self.store.arena.most_bytes = room_bytes - forecast.outside_bytes
        self.spiller = Spiller(self.store)
        self._port = port_for(self.store, self.team)
        steps = (*contraction.schedule.steps, *contraction.schedule.reordering) if self._excess_bytes else ()
        self._read_first = {
            tensor.number: {*read[self.own(step.result)[0]].tolist()}.intersection(self.own(tensor))
            for step in steps
            for tensor, read in step.reads
        }
        #: For each rounding of the last slice.
        self.noise: list[Noise] = []
        #: Of all the steps so far.
        self.half_error = HalfError(contraction.half_error)
        self._ahead, self._probing = device.kind == "gpu" and not probing, probing
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> "Engine":
        with self._stack as stack:
            stack.enter_context(self.device.active())
            stack.callback(self._close)
            self._check_team()
            self.device.prepare(self.contraction.program.kernels(self.contraction.coded_sizes))
            self.device.hand_over_cache(self.store.paging.slab_bytes)
            self.store.account.charge(self.contraction.host_bytes + self._extra_bytes, "workspace")
            self.launcher = Launcher(self.store, self.contraction.machine.chunk_bits)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.close()

    def _check_team(self) -> None:
        """Ranks add up their sums worker by worker."""
        if self.team.size > 1 and np.ptp(workers := np.ravel(self.team.gather(np.array([self.device.workers])))):
            raise ValueError(
                f"Ranks that share a state need devices of one kind, but theirs have {workers.tolist()} workers."
            )

    def own(self, stored: Stored) -> list[int]:
        """The segments that this rank writes, in that order."""
        return self.contraction.sharding.own(stored, self.team.rank)

    def sharers(self, stored: Stored) -> Team:
        """The ranks whose segments make up the tensor."""
        return self.team if stored.number in self.contraction.sharding.waves else Team()

    def _close(self) -> None:
        store, tally = self.store, self.tally
        try:
            self.device.synchronize()
            tally.transfer_seconds = self.device.aside_seconds()
        finally:
            tally.peak_bytes, tally.host_peak_bytes = store.account.peak_bytes, store.host_account.peak_bytes
            tally.host_peak_bytes += self._port.close()
            tally.spilled_bytes = self.spiller.spilled_bytes
            tally.reused_bytes = max(0, store.arena.taken_pages - store.arena.grown_pages) * store.paging.page_bytes
            self.__dict__.pop("launcher", None)
            store.close()
            store.account.close()
            store.host_account.close()
        self.device.hand_over_cache(store.paging.slab_bytes)

    @functools.cached_property
    def resumed(self) -> Resumed | None:
        """Loads what the keeper has, with ``memo`` and ``laps``. The next call of ``contract`` goes on from there."""
        return self._keeper.resume(self) if self._keeper else None

    def contract(
        self,
        host: HostRun,
        seed: int,
        advance: Callable[[float], None],
        only: slice = slice(None),
        given: Mapping[int, Tensor] | None = None,
        borrowed: Collection[Tensor] = (),
        groups: Groups = (),
    ) -> Tensor:
        """One slice. ``advance`` is told the predicted seconds of each wave that has been issued.

        With ``only``, just those steps run. ``given`` holds, by number, the tensors that they read and do not make;
        reading uses them up, unless they are ``borrowed``.

        The result of a ``summed`` contraction has no values. Its ``sums`` are what ``parities`` would give for the
        ``groups``, in the scale of its ``squared_norm``. They need ``summing_bytes`` of scratch.
        """
        given, noise = given or {}, list[Noise]()
        if (resumed := self.resumed) and resumed.tensors:
            # It cannot go back to the start, should sizes drift.
            self._ahead = False
            given, noise, only = dict(resumed.tensors), resumed.noise, slice(resumed.step, only.stop)
            self.tally.resumed_steps = resumed.step * (not self.team.rank)
            resumed.tensors.clear()
            advance(sum(self.contraction.forecast.step_seconds[: resumed.step]))
        held, tally = set(self.store.tensors), copy.copy(self.tally)
        try:
            return self._run(host, seed, advance, only, dict(given), borrowed, groups, noise)
        except Drifted:
            assert all(tensor in borrowed for tensor in given.values()), "only states are used up, and they keep a size"
        self._ahead, self.tally = False, tally
        for tensor in [tensor for tensor in self.store.tensors if tensor not in held]:
            self.store.destroy(tensor)
        return self._run(host, seed, advance, only, dict(given), borrowed, groups, [])

    def _run(
        self,
        host: HostRun,
        seed: int,
        advance: Callable[[float], None],
        only: slice,
        tensors: dict[int, Tensor],
        borrowed: Collection[Tensor],
        groups: Groups,
        noise: list[Noise],
    ) -> Tensor:
        contraction, store = self.contraction, self.store
        norms = Norms(self.launcher, self._ahead, self.half_error)
        self.noise, norms.noise, self.tally.trace = noise, noise, []
        table_bytes, half_bytes = 8 * contraction.program.table_size, 8 * COPIES * contraction.program.half_table_size
        with store.scratch(table_bytes + half_bytes, "tables") as tables:
            batch = None
            for number, step in [*enumerate(contraction.schedule.steps)][only]:
                if isinstance(step, Held):
                    result = tensors[step.result.number]
                    continue
                if self._keeper and tensors and self._keeper.is_due(self, tensors | self.kept):
                    norms.catch_up()
                    self._keeper.save(self, number, tensors | self.kept)
                code, reads = contraction.program.codes[number], [(tensors.pop(s.number), s, r) for s, r in step.reads]
                if code.batch != batch:
                    # The copy is queued behind the passes that read the last batch.
                    self.device.write(tables.address, host.tables(batch := code.batch))
                norms.before(step)
                read = [tensor for tensor, _, _ in reads]
                self.tally.moved_bytes += sum(map(store.held_bytes, read))
                scaled = [lowered(code.step, read)] if code.step.half else [*map(normalised, read)]
                views = [view for view, _ in scaled]
                exponent = sum(own for _, own in scaled) + host.exponent(step, code)
                operands = [(tensor, view.scale) for tensor, view in zip(read, views, strict=False)]
                stored, trader = step.result, self._trader(step.result, reads, borrowed)
                reads = [own for own in reads if own[0] not in borrowed or (trader and own[0] is trader.tensor)]
                result = tensors[stored.number] = (
                    store.create_summed(stored.bits, stored.segment_bits, exponent, len(groups))
                    if stored.summed
                    else store.create(stored.bits, stored.segment_bits, stored.packed, exponent, stored.half)
                )
                result.loan = contraction.forecast.loans.get(stored.number, result.loan)
                result.swelling, table_gain = math.prod(tensor.swelling for tensor in read), host.table_gain(code)
                if self._probing:
                    result.view = result.view._replace(floor=floor(step, table_gain))
                with store.uploaded(code.words) as program, self._source(number, step, views, host) as source:
                    writer = Writer(self.launcher, code, program, tables.address, source, result)
                    if code.step.half:
                        writer.round_tables(tables.address + table_bytes, scrambled(seed, number, 1))
                    rounding = writer.rounding(contraction, scrambled(seed, number), joint_mean_square(operands))
                    waves = self._waves(reads, stored, result, trader)
                    for _ in writer.sum(waves, groups) if stored.summed else writer.write(waves, rounding):
                        advance(contraction.forecast.step_seconds[number] / len(waves.own))
                        # The device is busy now, and will be idle between two compressed passes.
                        if stored.packed and number + 1 < (only.stop or len(contraction.program.codes)):
                            host.tables(contraction.program.codes[number + 1].batch)
                if result.sums is not None:
                    result.sums = self.sharers(stored).total(result.sums)
                self._count(stored, result, writer.most_live_bytes)
                norms.after(step, table_gain, operands, result, writer.copies, self.sharers(stored))
                self.spiller.settle()
                for tensor in read:
                    if tensor not in borrowed:
                        store.destroy(tensor)
                store.arena.shrink(SPARE_SHARE)
        norms.catch_up()
        return result

    def _trader(self, stored: Stored, reads: _Reads, borrowed: Collection[Tensor]) -> Trader | None:
        if (trades := self.contraction.sharding.trades.get(stored.number)) is None:
            return None
        ((tensor, read),) = [(tensor, read) for tensor, own, read in reads if own.number == trades.tensor.number]
        trader = Trader(self.team, self._port, self.spiller, tensor, trades, read[self.own(stored)], tensor in borrowed)
        self.tally.exchanged_bytes += trader.sent_bytes
        return trader

    def _waves(self, reads: _Reads, stored: Stored, result: Tensor, trader: Trader | None = None) -> Waves:
        read_first = self._read_first.get(stored.number, ())
        return Waves(self.store, self.spiller, reads, result, self._excess_bytes, read_first, self.own(stored), trader)

    def reorder(self, tensor: Tensor, scale: float, quantiser: Quantiser) -> tuple[Tensor, float]:
        """Runs the schedule's reordering on the result of its steps, times ``scale``. ``tensor`` is left empty.

        Returns the new tensor, and the squared error that was added.
        """
        store, source, view, added = self.store, tensor, tensor.view._replace(scale=scale), 0.0
        for code in self.contraction.program.reordering:
            stored, reads = code.step.result, [(source, *code.step.reads[0])]
            self.tally.moved_bytes += store.held_bytes(source)
            result = store.create(stored.bits, stored.segment_bits, True, 0)
            with store.uploaded(code.words) as program:
                writer = Writer(self.launcher, code, program, 0, _whole([view]), result)
                for _ in writer.write(self._waves(reads, stored, result), Rounding(quantiser)):
                    pass
            added += self.launcher.totals_later()().squared_error * quantiser.step**2
            self.tally.trace.append(writer.most_live_bytes)
            self.tally.moved_bytes += store.held_bytes(result)
            self.spiller.settle()
            (store.empty if source is tensor else store.destroy)(source)
            source, view = result, result.view
        return source, added

    def _count(self, stored: Stored, result: Tensor, most_live_bytes: int) -> None:
        tally, held = self.tally, self.store.held_bytes(result)
        tally.trace.append(most_live_bytes)
        tally.moved_bytes += held
        if result.packed or result.view.half:
            tally.compressed_tensors += not self.team.rank
            tally.compressed_dense_bytes += len(self.own(stored)) * 8 << result.segment_bits
            tally.compressed_held_bytes += held

    def _source(self, number: int, step: Step, views: list[View], host: HostRun) -> Any:
        """A context that gives a function from a wave to the views which its pass loads."""
        if isinstance(step, Pass):
            return contextlib.nullcontext(_whole(views))
        if isinstance(step, Upload):
            return uploaded_pieces(self.store, step, host)
        return multiplied_pieces(self.store, self.extractor, step, views, self.contraction.program.operands[number])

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
                        code.routine,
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
