"""A job cut into parts that can run anywhere: each is a contraction, or a run of its slices."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..codec.views import scrambled
from ..devices import Device, open_device
from ..planning.contraction import Contraction
from ..planning.plan import MOST_PARTS, Plan
from ..runtime import results, rounding
from ..runtime.engine import Engine
from ..runtime.host.inputs import Inputs
from ..runtime.host.small import HostRun
from ..runtime.pieces import bits_of
from ..runtime.shards import Team
from ..runtime.tally import Tally
from ..storage.store import Tensor
from . import ranks
from .snapshots import Snapshots

_LEAST_PART_SECONDS, _LEAST_SAVED_SECONDS = 0.1, 0.3

Finish = Callable[[Engine, Tensor], Any]


class Task(NamedTuple):
    """One of the plan's contractions, on given arrays."""

    contraction: int
    sources: np.ndarray


class Part(NamedTuple):
    task: int
    slices: range
    seconds: float


class Place(NamedTuple):
    """How a worker, which may be another process, opens its device."""

    kind: str
    threads: int | None = None
    stream: Any = None
    by_rank: bool = False
    compressible: bool = False
    number: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A stream stays behind: its handle means nothing in another process."""
        return Place, tuple(self._replace(stream=None))

    def open(self) -> Device:
        number = ranks.local_rank() if self.by_rank else self.number
        return open_device(
            self.kind, threads=self.threads, stream=self.stream, number=number, compressible=self.compressible
        )


def _ignore(seconds: float) -> None:
    pass


@dataclasses.dataclass
class Work:
    plan: Plan
    place: Place
    inputs: Inputs
    tasks: list[Task]
    finish: Finish
    seed: int
    #: Told the predicted seconds of whatever is done. It stays behind when the work is sent to another process.
    advance: Callable[[float], None] = _ignore
    only_lossy: bool = False
    #: As in ``Engine``.
    probing: bool = False
    #: These stay behind too.
    team: Team | None = None
    snapshots: Snapshots | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "advance": _ignore, "team": None, "snapshots": None}

    def engine(self, number: int, room_bytes: int, extra_bytes: int = 0) -> Engine:
        """For a part. One that is a single long contraction is saved between its steps."""
        task, slices, seconds = self.parts[number]
        long = len(slices) == 1 and seconds >= _LEAST_SAVED_SECONDS
        keeper = self.snapshots.of_part(number) if self.snapshots and long else None
        contraction, device = self.plan.contractions[self.tasks[task].contraction], self.place.open()
        return Engine(
            device,
            contraction,
            room_bytes,
            self.plan.host_bytes,
            extra_bytes,
            probing=self.probing,
            team=self.team,
            keeper=keeper,
        )

    def with_only(self, contractions: Mapping[int, Contraction]) -> "Work":
        """A copy that can run the parts of these contractions, given by number, and holds none of the others."""
        work, held = copy.copy(self), tuple(map(contractions.get, range(len(self.plan.counts))))
        work.parts, work.plan = self.parts, dataclasses.replace(self.plan, contractions=held)  # type: ignore[arg-type]
        return work

    @functools.cached_property
    def parts(self) -> list[Part]:
        parts = []
        for number, task in enumerate(self.tasks):
            contraction, seconds = self.plan.contractions[task.contraction], self.plan.costs[task.contraction]
            if contraction.lossy or not self.only_lossy:
                slices = contraction.slices
                for n in range(count := max(1, min(slices, MOST_PARTS, int(seconds / _LEAST_PART_SECONDS)))):
                    parts.append(Part(number, range(slices * n // count, slices * (n + 1) // count), seconds / count))
        return parts

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        part, plan = self.parts[number], self.plan
        task = self.tasks[part.task]
        contraction = plan.contractions[task.contraction]
        hosts = (HostRun(contraction, self.inputs, task.sources, bits_of(n, contraction.sliced)) for n in part.slices)
        total: Any = None
        if not contraction.schedule.steps:
            tally = Tally(contraction.host_bytes + plan.extra_bytes)
            for host in hosts:
                total = accumulate(total, results.scaled(*host.result()))
                tally.underflowed |= host.underflowed
            return {"value": total, **tally.as_arrays()}
        room, held = plan.room_bytes + plan.scratch_bytes, plan.extra_bytes - plan.scratch_bytes
        with self.engine(number, room, held) as engine:
            for index, host in zip(part.slices, hosts, strict=True):
                tensor = engine.contract(host, scrambled(self.seed, part.task, index), self.advance)
                total = accumulate(total, self.finish(engine, tensor))
                engine.tally.add_errors(*rounding.errors(tensor))
                engine.tally.underflowed |= host.underflowed
                engine.store.destroy(tensor)
        return {"value": total, **engine.tally.as_arrays()}


def accumulate(total: Any, value: Any) -> Any:
    """The sum, in place where that loses nothing."""
    if total is None:
        return value
    return np.add(total, value, out=total if total.dtype == np.result_type(total, value) else None)
