"""Jobs that leave a state on the device, or that start from one which is there."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..cluster.work import Finish, Place, Task, Work
from ..codec.views import scrambled
from ..network.network import Labels, Network
from ..network.tree import Tree
from ..options import Options
from ..planning.demand import Demand
from ..planning.given import Given
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..runtime import rounding
from ..runtime.engine import Engine
from ..runtime.host.inputs import Inputs
from ..runtime.host.small import HostRun
from ..storage.resident import Resident, Wear
from .job import Contract, Job, Solution


class Sweep(NamedTuple):
    """A state's network, with an array for each input, and what takes a value from the tensor that it leaves.

    If it starts from a resident state, that is input 0, whose labels are as it is stored, fastest first, and
    whose array is not read.
    """

    network: Network
    arrays: Sequence[np.ndarray]
    finish: Finish
    #: As in ``Demand``.
    order: Labels = ()
    scratch_bytes: int = 0
    pilot: Callable[[float, Tree], float] | None = None
    #: If there are any, the last pass stores nothing, and leaves their signed sums: see ``Engine.contract``.
    groups: Sequence[Labels] = ()

    @classmethod
    def reading(cls, resident: Resident, finish: Finish, scratch_bytes: int) -> "Sweep":
        """Reads the state where it lies. Label i is qubit i."""
        qubits = tuple(range(len(resident.order)))
        return cls(Network((resident.order,), qubits, state=True), [np.ones(1)], finish, scratch_bytes=scratch_bytes)


def wear_of(engine: Engine) -> Wear:
    """What the engine's last contraction added."""
    return Wear(
        roundings=len(engine.noise),
        noise=sum(made for made, _, _ in engine.noise),
        element_noise=sum(even / size for _, even, size in engine.noise),
        float32_error=rounding.state_error(engine.contraction.network, engine.contraction.held is not None),
    )


def check_options(options: Options) -> None:
    if options.checkpoint is not None or options.mpi or options.executor is not None:
        raise ValueError("A State lives in one process, so checkpoint, mpi and executor do not apply. Use save.")
    if options.host_memory:
        raise ValueError(
            "A State stays whole on its device, so host_memory does not apply. The functions expectation and sample "
            "can spill."
        )


@dataclasses.dataclass(kw_only=True)
class _Work(Work):
    resident: Resident | None
    sweeps: Sequence[Sweep]

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        task, sweep = self.tasks[number], self.sweeps[number]
        contraction, resident = self.plan.contractions[task.contraction], self.resident
        host, given = HostRun(contraction, self.inputs, task.sources, {}), contraction.held
        borrowed_bytes = given.borrowed_bytes if given else 0
        # A state that is rounded again must not meet the dither that it was rounded with.
        seed = scrambled(self.seed, number, resident.wear.roundings if resident else 0)
        with Engine(self.place.open(), contraction, self.plan.budget_bytes - borrowed_bytes, 0) as engine:
            tensors, borrowed = {}, []
            if given and resident:
                tensors[given.stored.number] = resident.move_to(engine.store) if given.consumed else resident.tensor
                borrowed = [] if given.consumed else [resident.tensor]
            tensor = engine.contract(host, seed, self.advance, given=tensors, borrowed=borrowed, groups=sweep.groups)
            value = sweep.finish(engine, tensor)
        engine.tally.peak_bytes += borrowed_bytes
        engine.tally.trace = [live + borrowed_bytes for live in engine.tally.trace]
        return {"value": value, **engine.tally.as_arrays()}


class ResidentJob(Job):
    """A task for each sweep. All start from ``resident``, if there is one, and only a single one can consume it."""

    route = "state"

    def __init__(self, sweeps: Sequence[Sweep], resident: Resident | None, consumed: bool = False) -> None:
        self.sweeps, self.resident = sweeps, resident
        self._givens = [Given.of(resident, sweep.network.inputs[0], consumed) if resident else None for sweep in sweeps]
        shapes = tuple((own.network.digest, own.network.forms, own.order, own.scratch_bytes) for own in sweeps)
        self.structure = (type(self).__name__, shapes, tuple(self._givens))

    def demands_at(self, error: float) -> list[Demand]:
        """``error`` is the relative L2 error that each sweep may add."""
        return [
            Demand(
                sweep.network,
                error,
                sweep.order,
                keep=True,
                scratch_bytes=sweep.scratch_bytes,
                pilot=sweep.pilot,
                summed=bool(sweep.groups),
                held=given,
            )
            for sweep, given in zip(self.sweeps, self._givens, strict=True)
        ]

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        ends = np.cumsum([len(sweep.arrays) for sweep in self.sweeps])
        tasks = [Task(n, np.arange(ends[n] - len(sweep.arrays), ends[n])) for n, sweep in enumerate(self.sweeps)]
        return Inputs([array for sweep in self.sweeps for array in sweep.arrays]), tasks

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        if self.resident and self.resident.gone:
            raise Refusal("Memory ran out while the state was rewritten in place, so the run cannot be repeated.")
        return _Work(
            plan, place, *self.prepare(plan), self.sweeps[0].finish, seed, resident=self.resident, sweeps=self.sweeps
        )

    def identity(self) -> str:
        raise AssertionError("check_options refuses checkpoints and ranks")

    def scale(self, values: list[Any]) -> float:
        return 1.0

    def in_complex128(self, contract: Contract) -> Solution:
        raise Refusal("A State holds complex64. The functions expectation, sample and amplitude can go beyond that.")
