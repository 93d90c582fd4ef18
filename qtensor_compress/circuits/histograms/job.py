"""Computes the whole state with even noise, and bins it where it is stored.

The tolerance is for the probability of any set of costs, so the job is judged by the worst such set.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...cluster.work import Place, Task, Work
from ...codec.views import scrambled
from ...driver.job import Contract, Job, Solution, digest
from ...kernels.histogram import Histogram, most_bins
from ...planning.demand import Demand, Limits
from ...planning.plan import Plan
from ...runtime import binning, results, rounding
from ...runtime.host.inputs import Inputs
from ...runtime.host.small import HostRun
from ..operations import Values
from ..question import Question
from ..sectors import Group
from ..state_job import MOST_NOISE, error_of, partial_error, state_of
from ..uncertainty import Moments, Uncertainty
from .lattice import Lattice

_DOUBLE_SHARE = 2.0**-29  # complex128's rounding over float32's


class Binned(NamedTuple):
    """A state's histogram, with its noise still in it."""

    histogram: Histogram
    uncertainty: Uncertainty

    @property
    def shares(self) -> np.ndarray:
        """Of all strings, in each bin."""
        return self.histogram.counts / self.histogram.counts.sum()

    @property
    def unbiased(self) -> np.ndarray:
        """The probabilities, less the noise's even share. They add up to 1, but some may be negative."""
        masses, kept = self.histogram.masses, self.uncertainty.kept
        return (masses / masses.sum() - (1 - kept) * self.shares) / kept

    def as_array(self) -> np.ndarray:
        """For checkpoints and other ranks. The floats travel as their bits."""
        return np.concatenate([np.array(self.uncertainty, np.float64).view(np.int64), *self.histogram])

    @classmethod
    def from_array(cls, array: np.ndarray) -> "Binned":
        floats, columns = np.split(array, [len(Uncertainty._fields)])
        histogram = Histogram(*np.split(columns, len(Histogram._fields)))
        return cls(histogram, Uncertainty(*floats.view(np.float64).tolist()))


def _value(histogram: Histogram, uncertainty: Uncertainty, arithmetic: float) -> np.ndarray:
    grain = histogram.counts.sum() / histogram.masses.sum() / 2
    return Binned(histogram, uncertainty._replace(arithmetic=arithmetic, grain=grain)).as_array()


@dataclasses.dataclass(kw_only=True)
class _Binning(Work):
    cost: binning.Cost

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        plan, (contraction,) = self.plan, self.plan.contractions
        host = HostRun(contraction, self.inputs, self.tasks[0].sources, {})
        with self.engine(number, plan.room_bytes, plan.scratch_bytes) as engine:
            tensor = engine.contract(host, scrambled(self.seed, 0, 0), self.advance)
            # The scratch's room was held until now, because a run that spills takes all that it finds.
            engine.store.account.discharge(plan.scratch_bytes, "workspace")
            histogram = binning.of_stored(engine, tensor, self.cost)
        uncertainty = Uncertainty.of(engine.noise, 1 << contraction.whole_bits)
        if self.cost.sector:
            uncertainty = uncertainty.within(histogram.counts.sum() / 2**tensor.bits)
        value = _value(histogram, uncertainty, rounding.state_error(contraction.network))
        return {"value": value, **engine.tally.as_arrays()}


class HistogramJob(Job):
    """Its result is ``Binned``. The question has one observable, of Z alone, whose coefficients ``lattice`` holds.

    Only the strings count that have the right number of ones on each group of wires in ``sector``.
    """

    route = "state"

    def __init__(
        self,
        question: Question,
        values: Values,
        lattice: Lattice,
        bins: int,
        identity: Callable[[str], str],
        sector: Sequence[Group] = (),
        compact: bool = True,
    ) -> None:
        self.values, self._identity = values, identity
        self._variant = functools.partial(HistogramJob, question, values, lattice, bins, identity, sector)
        wires = tuple(own for own, _ in question.strings)
        self.state = state_of(question, wires, compact)
        groups = [*map(self.state.labels, wires)]
        counted = [(self.state.labels(own), ones) for own, ones in sector]
        self.cost = binning.Cost(groups, lattice.weights, lattice.slack, most_bins(lattice.weights, bins), counted)
        self.structure, self.finish = ("histogram", question.name, self.cost.bins, compact), results.dense

    def _expanded(self) -> "HistogramJob":
        """As in ``StateJob``."""
        return self._variant(False) if self.state.network.diagonals else self

    def as_planned(self, plan: Plan) -> Job:
        return self if any(own.network.diagonals for own in plan.contractions) else self._expanded()

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        """A set's variance is 1/4 at most. Its scatter should stay below a quarter of the tolerance, as should bias."""
        network, machine = self.state.network, limits.machine
        size = 2.0 ** (len(network.output) - network.halvings)
        most = math.expm1(math.log1p(size * tolerance**2 / 4) / 2)
        noise = min(MOST_NOISE, most)
        demand = Demand(
            network,
            error_of(noise),
            self.state.order,
            keep=True,
            scratch_bytes=self.cost.scratch_bytes(machine.kind, machine.workers, len(network.output)),
            pilot=functools.partial(self.state.tail_bits, self.values, noise),
            partial_error=partial_error(tolerance / 2),
            most_error=error_of(most),
        )
        return [demand]

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return self.state.inputs(self.values, plan.contractions[0].uploaded), [Task(0, self.state.numbers)]

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        return _Binning(plan, place, *self.prepare(plan), self.finish, seed, cost=self.cost)

    def identity(self) -> str:
        return digest(self._identity("histogram"), self.cost.bins)

    def result(self, values: list[Any]) -> Binned:
        return Binned.from_array(values[0])

    def scale(self, values: list[Any]) -> float:
        return 1.0

    def known_error(self, values: list[Any]) -> float:
        binned = self.result(values)
        farthest = min(1.0, np.abs(binned.unbiased - binned.shares).sum() / 2)
        return float(binned.uncertainty.from_compression(Moments.of_sets(0.5, 0.5)._replace(shift=farthest)))

    def least_error(self, values: list[Any]) -> float:
        return self.result(values).uncertainty.grain

    def float32_error(self, errors: list[float]) -> float:
        return rounding.state_error(self.state.network)

    def in_complex128(self, contract: Contract) -> Solution:
        return Job.in_complex128(self._expanded(), contract)

    def read(self, dense: np.ndarray) -> np.ndarray:
        histogram = binning.of_dense(dense, self.state.network.output[::-1], self.cost)
        return _value(histogram, Uncertainty(), _DOUBLE_SHARE * self.float32_error([]))
