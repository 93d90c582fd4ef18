"""Asks for the distribution of an experiment's one observable, which is a sum of products of Z."""

import dataclasses
import functools
import math
import numbers

import numpy as np

from ...driver.runner import plan_only
from ...driver.solve import solve
from ...kernels.histogram import Histogram
from ...options import Options
from ...planning.plan import Plan
from ...report import Report, Result
from ..lowering import Point
from ..question import Experiment
from ..sectors import EVERYTHING, Sector
from ..state_network import MOST_WIRES
from ..uncertainty import Uncertainty
from .distribution import CostDistribution
from .job import Binned, HistogramJob
from .lattice import Lattice

#: Enough for every cost of LABS on 46 qubits.
BINS = 1 << 13
_LEAST_BINS, _MOST_BINS = 3, 1 << 24


@dataclasses.dataclass(frozen=True)
class HistogramRequest:
    experiment: Experiment
    point: Point
    bins: int = BINS
    route: str = "auto"
    #: Only its strings count. The observable has a term on each of its qubits alone, if only with a coefficient of 0.
    sector: Sector = EVERYTHING

    def __post_init__(self) -> None:
        if self.route == "cones":
            raise ValueError("A distribution needs the whole state, as light cones give only means. Leave route out.")
        if self.route not in ("auto", "state"):
            raise ValueError(f"route must be auto or state, not {self.route!r}.")
        if isinstance(self.bins, bool) or not isinstance(self.bins, numbers.Integral):
            raise TypeError(f"bins must be a whole number, not {type(self.bins).__name__}.")
        if not _LEAST_BINS <= self.bins <= _MOST_BINS:
            raise ValueError(f"bins must be between {_LEAST_BINS} and {_MOST_BINS}, but is {self.bins}.")

    @functools.cached_property
    def _lattice(self) -> Lattice | None:
        """A constant cost has none."""
        (coefficients,) = self.experiment.question.weights
        return Lattice.of(coefficients) if coefficients.any() else None

    def _job(self, lattice: Lattice) -> HistogramJob:
        question, identity = self.experiment.question, functools.partial(self.experiment.identity, point=self.point)
        if (count := len(question.wires)) > MOST_WIRES:
            raise MemoryError(f"A distribution needs the whole state, which for {count} qubits has 2^{count} values.")
        wires = self.experiment.lowered.wires
        groups = tuple(own._replace(qubits=tuple(wires[q] for q in own.qubits)) for own in self.sector.groups)
        return HistogramJob(question, self.point.values, lattice, int(self.bins), identity, groups)

    def plan(self, options: Options) -> Plan:
        if not self._lattice:
            raise ValueError("The cost is the same for every string, so there is nothing to plan.")
        return plan_only([self._job(self._lattice)], options)

    def _presented(self, lattice: Lattice, maximize: bool, result: Result) -> CostDistribution:
        histogram, qubits = result.value.histogram, self.experiment.lowered.circuit.qubits
        constant = self.experiment.observables[0].constant
        lows, highs = (lattice.costs(sums, constant) for sums in (histogram.lows, histogram.highs))
        # An element stands for its images, and for any values of the qubits that the state leaves out.
        copies = self.sector.size(qubits) // int(histogram.counts.sum())
        counts = histogram.counts.astype(np.int64 if qubits < 63 else object) * copies
        # Symmetries give every bin a common factor. Any further optimum may be one only within the rounding.
        if lattice.rounding and (optima := counts[-1 if maximize else 0]) > math.gcd(*counts):
            doubt = f"Costs are known to within {lattice.rounding:.1g}"
            result.report.notes.append(f"{doubt}, so {optima} strings tie for the best, and all count as optimal.")
        return CostDistribution(lows, highs, counts, maximize, lattice.rounding, result.report, result.value)

    def solve(self, options: Options, maximize: bool) -> CostDistribution:
        if lattice := self._lattice:
            return solve([self._job(lattice)], options, functools.partial(self._presented, lattice, maximize))
        certain = Binned(Histogram(*np.array([[0], [0], [1], [1]])), Uncertainty())
        return self._presented(Lattice(1.0, np.zeros(0), 0.0), maximize, Result(certain, Report(route="state")))
