"""Saves a long part between its passes, and resumes it there with any number of ranks. Format: ``docs/format.md``."""

import collections
import contextlib
import dataclasses
import hashlib
import re
import signal
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..compiler.steps import Stored
from ..runtime.engine import Engine, Resumed
from ..runtime.halves import HalfError
from ..storage import segments
from ..storage.store import Doubts, Tensor
from . import records
from .checkpoint import Checkpoint

#: A snapshot is taken when the work since the last one has taken this many times as long as it will.
_WORK_PER_COST = 10
_FIXED_SECONDS, _FIRST_BYTE_SECONDS = 0.01, 1e-8
_NAME = re.compile(r".*-(\d+)-(\d+)of(\d+)")
_COUNTS = ("compressed_tensors", "compressed_dense_bytes", "compressed_held_bytes", "moved_bytes", "exchanged_bytes")
_VIEW_FIELDS = ("packed", "step", "fine", "dither", "floor")


class _Termination:
    """SIGTERM ends the process by an exception, so that finished parts are saved. It waits for a part that can save."""

    def __init__(self) -> None:
        self.asked = self.postponed = False

    def _handle(self, *_: Any) -> None:
        self.asked = True
        if not self.postponed:
            self.exit_if_asked()

    def exit_if_asked(self) -> None:
        if self.asked:
            raise SystemExit(128 + signal.SIGTERM)

    @contextlib.contextmanager
    def handled(self) -> Iterator[None]:
        """A program's own handler stays."""
        ours = (
            threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        )
        if ours:
            signal.signal(signal.SIGTERM, self._handle)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
            self.exit_if_asked()


class Snapshots:
    """Of the parts of one stage."""

    def __init__(self, checkpoint: Checkpoint, stage: str) -> None:
        self.checkpoint, self.stage, self.termination = checkpoint, stage, _Termination()

    def of_part(self, part: int) -> "_Keeper":
        self.termination.exit_if_asked()
        self.termination.postponed = True
        return _Keeper(self.checkpoint, self.checkpoint.snapshot_prefix(self.stage, part), self.termination)

    def part_is_done(self) -> None:
        self.termination.postponed = False
        self.termination.exit_if_asked()


def _layouts(engine: Engine) -> str:
    """A release that lays the tensors or the measured sums out otherwise must not take these for its own."""
    results = [step.result for step in engine.contraction.schedule.steps]
    facts = [[own.number, own.segment_bits, own.packed, own.half, *own.labels, *sum(own.pins, ())] for own in results]
    facts += [[*sum(code.sums, ())] for code in engine.contraction.program.codes if code.sums]
    return hashlib.sha256(repr([[*map(int, own)] for own in facts]).encode()).hexdigest()[:16]


def _stored(engine: Engine, number: int) -> Stored:
    (stored,) = (step.result for step in engine.contraction.schedule.steps if step.result.number == number)
    return stored


def _described(tensor: Tensor) -> dict[str, Any]:
    own = {name: getattr(tensor, name) for name in ("exponent", "squared_norm", "swelling", "doubts")}
    return own | {name: getattr(tensor.view, name) for name in _VIEW_FIELDS}


def _created(engine: Engine, number: int, saved: dict[str, Any]) -> Tensor:
    stored = _stored(engine, number)
    tensor = engine.store.create(stored.bits, stored.segment_bits, stored.packed, int(saved["exponent"]), stored.half)
    if saved["packed"] not in ((1, 2) if stored.packed else (0,)):
        raise ValueError
    tensor.view = tensor.view._replace(**{name: type(getattr(tensor.view, name))(saved[name]) for name in _VIEW_FIELDS})
    tensor.squared_norm, tensor.swelling = float(saved["squared_norm"]), float(saved["swelling"])
    tensor.doubts, tensor.loan = Doubts(*saved["doubts"]), engine.contraction.forecast.loans.get(number, tensor.loan)
    return tensor


def _holding(engine: Engine, numbers: Iterable[int], rank: int) -> list[tuple[int, int]]:
    """Each segment that a rank has of these tensors, after its tensor's number."""
    return [(number, n) for number in numbers for n in engine.contraction.sharding.own(_stored(engine, number), rank)]


def _taker(words: np.ndarray) -> segments.Take:
    def take(count: int) -> np.ndarray:
        nonlocal words
        if count > len(words) or words.dtype != np.uint32:
            raise ValueError
        taken, words = words[:count], words[count:]
        return taken

    return take


class _Keeper:
    def __init__(self, checkpoint: Checkpoint, prefix: str, termination: _Termination) -> None:
        self._checkpoint, self._prefix, self._termination = checkpoint, prefix, termination
        self._since, self._byte_seconds, self._ending = time.monotonic(), _FIRST_BYTE_SECONDS, False

    def _path(self, engine: Engine, step: int, rank: int, size: int) -> Path:
        return self._checkpoint.directory / f"{self._prefix}{_layouts(engine)}-{step}-{rank}of{size}{records.SUFFIX}"

    def _latest(self, engine: Engine) -> tuple[int, int]:
        """The step and the ranks of the last snapshot that all of them finished, or zeros."""
        found = collections.Counter[tuple[int, int]]()
        for path in self._checkpoint.directory.glob(f"{self._prefix}{_layouts(engine)}-*{records.SUFFIX}"):
            if name := _NAME.fullmatch(path.stem):
                found[int(name[1]), int(name[3])] += 1
        return max((own for own, count in found.items() if count == own[1]), default=(0, 0))

    def resume(self, engine: Engine) -> Resumed | None:
        step, size = min(tuple(own.tolist()) for own in engine.team.gather(np.array(self._latest(engine))))
        if not step:
            return None
        first = engine.team.rank * size // engine.team.size
        header = self._checkpoint.header(path := self._path(engine, step, first, size))
        with records.understood(path):
            tensors = {int(number): _created(engine, int(number), own) for number, own in header["tensors"].items()}
            noise = [(float(made), float(even), int(count)) for made, even, count in header["noise"]]
            engine.memo = dict(header["memo"])
            engine.launcher.measured = [np.array(own, float) for own in header["measured"]]
            engine.half_error = HalfError(*map(float, header["half_error"]))
            for name in () if engine.team.rank else _COUNTS:
                setattr(engine.tally, name, int(header["counts"][name]))
            holdings = [[(int(number), int(n)) for number, n in own] for own in header["segments"]]
            missing = set(_holding(engine, tensors, engine.team.rank))
            if len(holdings) != size or missing.difference(*holdings):
                raise ValueError
        for rank in (*range(first, size), *range(first)):
            if missing.isdisjoint(holdings[rank]):
                continue
            with records.understood(path := self._path(engine, step, rank, size)):
                for (number, segment), words in zip(holdings[rank], records.each_array(path), strict=True):
                    if (number, segment) in missing:
                        missing.remove((number, segment))
                        engine.spiller.make_room(tensors[number].loan, ())
                        segments.load(_taker(words), engine.store, tensors[number], segment)
        self._since = time.monotonic()
        engine.laps, step = divmod(step, len(engine.contraction.schedule.steps))
        return Resumed(step, tensors, noise)

    def is_due(self, engine: Engine, tensors: Mapping[int, Tensor]) -> bool:
        seconds = _FIXED_SECONDS + self._byte_seconds * sum(map(engine.store.held_bytes, tensors.values()))
        votes = np.array([time.monotonic() - self._since >= _WORK_PER_COST * seconds, self._termination.asked])
        due, ending = np.transpose(engine.team.gather(votes))
        self._ending = bool(ending.any())
        return bool(due.all()) or self._ending

    def save(self, engine: Engine, step: int, tensors: Mapping[int, Tensor]) -> None:
        """The snapshot before it goes only when every rank has written this one."""
        store, team, start = engine.store, engine.team, time.monotonic()
        step += engine.laps * len(engine.contraction.schedule.steps)
        counts = np.sum(team.gather(np.array([getattr(engine.tally, name) for name in _COUNTS])), axis=0).tolist()
        header = {
            "tensors": {number: _described(tensor) for number, tensor in tensors.items()},
            "segments": [_holding(engine, tensors, rank) for rank in range(team.size)],
            "noise": engine.noise,
            "memo": engine.memo,
            "measured": [own.tolist() for own in engine.launcher.measured],
            "half_error": dataclasses.astuple(engine.half_error),
            "counts": dict(zip(_COUNTS, counts, strict=True)),
        }
        arrays = (
            np.concatenate([piece.copy() for piece in segments.pieces(store.device, store.paging, tensors[number], n)])
            for number, n in _holding(engine, tensors, team.rank)
        )
        self._checkpoint.write(self._path(engine, step, team.rank, team.size), header, arrays)
        team.gather(np.zeros(1))
        if not team.rank:
            kept = {self._path(engine, step, rank, team.size) for rank in range(team.size)}
            for path in set(self._checkpoint.directory.glob(f"{self._prefix}*{records.SUFFIX}")) - kept:
                path.unlink(missing_ok=True)
        team.gather(np.zeros(1))
        self._since = time.monotonic()
        self._byte_seconds = (self._since - start) / max(1 << 20, sum(map(store.held_bytes, tensors.values())))
        self._termination.asked |= self._ending
        if self._ending:
            self._termination.exit_if_asked()
