"""The job of contracting a network to a result that stays compressed."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from ..cluster.work import Place, Work
from ..codec.format import worst_case_words
from ..network.network import Binary
from ..options import Options
from ..planning.demand import Limits
from ..planning.plan import Plan
from ..runtime import results
from ..runtime.engine import Engine
from ..storage.packed import CompressedArray, compress
from ..storage.store import Tensor
from .attempt import norm
from .network_job import NetworkJob

_HELD_BITS = 16  # a result up to this size has room of its own in the budget


@dataclasses.dataclass
class _Kept:
    packed: CompressedArray | None
    size: float
    #: Of all roundings together, if the steps after each kept its share of the norm.
    made_error: float
    #: Whether only the result was rounded, so that its error is known.
    rounded_once: bool
    summary: np.ndarray


def _keep(shape: tuple[int, ...], made: list[_Kept], engine: Engine, tensor: Tensor) -> _Kept:
    size, summary = math.ldexp(math.sqrt(tensor.squared_norm), tensor.exponent), results.summarised(engine, tensor)
    packed, added = results.compressed(engine, tensor, shape)
    error = math.hypot(size * math.sqrt(sum(noise for noise, _, _ in engine.noise)), math.sqrt(added))
    made[:] = [_Kept(packed, size, error, len(engine.noise) <= tensor.packed, summary)]
    return made[0]


class CompressedJob(NetworkJob):
    def __init__(self, binary: Binary, scale: float | None, options: Options) -> None:
        super().__init__(binary, scale, keep=True)
        if math.prod(binary.shape) != 1 << len(binary.network.output):
            raise ValueError(f"A compressed result needs sizes that are powers of two, not {binary.shape}.")
        if options.checkpoint is not None or options.mpi or options.executor is not None:
            raise ValueError("A compressed result is made in one part, so checkpoint, mpi and executor do not apply.")
        self._made: list[_Kept] = []
        self.finish = functools.partial(_keep, binary.shape, self._made)
        self._tolerance, self._large = options.tolerance * options.lossy, len(binary.network.output) > _HELD_BITS

    def _held_bytes(self, limits: Limits, error: float) -> int:
        """A large result takes over the room of the last tensor."""
        return 0 if self._large else 4 * worst_case_words(1 << len(self.binary.network.output)) + 128

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        self._made.clear()
        self._work = super().work(plan, place, seed)
        return dataclasses.replace(self._work)  # the copy gets the progress bar

    def probe_run(self, work: Work, seed: int) -> Work:
        """On the CPU a probe needs the room of a large result, which ``result`` then makes again from the same seed."""
        for kept in self._made if self._large and work.place.kind == "cpu" else ():
            kept.packed = None
        return super().probe_run(work, seed)

    def result(self, values: list[Any]) -> Any:
        if values[0].packed is None:
            self._work(0)
            return self._made.pop().packed
        return values[0].packed

    def scale(self, values: list[Any]) -> float:
        return self._scale or values[0].size

    def contribution(self, task: int, value: Any) -> Any:
        return value.summary if isinstance(value, _Kept) else value

    def known_error(self, values: list[Any]) -> float | None:
        return values[0].made_error if values[0].rounded_once else None

    def least_error(self, values: list[Any]) -> float:
        return values[0].made_error

    def read(self, dense: np.ndarray) -> _Kept:
        """No part moves by more than its share of a quarter of the tolerance."""
        size = norm(dense)
        results.check_storable(size / math.sqrt(dense.size))
        bound = self._tolerance * (self._scale or size) / 4 / math.sqrt(2 * dense.size)
        packed = compress(dense.astype(np.complex64).reshape(self.binary.shape), bound)
        return _Kept(packed, size, math.hypot(math.sqrt(packed.squared_error), 2.0**-25 * size), True, dense[:0])
