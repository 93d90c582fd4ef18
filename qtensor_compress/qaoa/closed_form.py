"""The light cones of one layer, in closed form, for a problem whose terms have one or two qubits.

With J the couplings, h the fields, and products over the other qubits k,

    <Z_i>     = sin 2β sin 2γh_i Π cos 2γJ_ik
    <Z_i Z_j> = sin 4β sin 2γJ_ij (Π cos 2γJ_ik + Π cos 2γJ_jk) / 2
              - sin² 2β (Π cos 2γ(J_ik + J_jk) - Π cos 2γ(J_ik - J_jk)) / 2

where a field counts as a coupling to one more qubit, the *ghost*. Nothing is planned or compiled, and a term costs as
much as its qubits have neighbours. A term of more qubits ties the factors together, so such a problem needs networks.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ..cluster.work import Part, Place, Task, Work
from ..driver.job import Contract, Job, Solution
from ..options import Options
from ..planning.demand import Demand, Limits
from ..planning.plan import Plan
from ..runtime.host.inputs import Inputs
from ..runtime.tally import Tally
from .cones import ConesJob
from .couplings import Couplings

#: γ moves by i times this, so that each product's imaginary part carries its derivative, with nothing to cancel.
_STEP = 1e-20
#: A part's terms have about this many neighbours, which keeps its arrays to a MiB or two. Each takes this long.
_PART_NEIGHBOURS, _NEIGHBOUR_SECONDS = 1 << 15, 3e-8


@dataclasses.dataclass
class _Evaluation:
    """Stands in for a ``Work``. A part's value has a row of its terms' expectations.

    With a ``weight`` it has two more, of their derivatives by γ / ``weight`` and by β.
    """

    couplings: Couplings
    gamma: float
    beta: float
    weight: float | None
    advance: Callable[[float], None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "advance": None}

    @functools.cached_property
    def parts(self) -> list[Part]:
        """Their ``slices`` are terms."""
        before = np.concatenate([[0], np.cumsum(self.couplings.degrees[self.couplings.ends].sum(axis=1))])
        edges = np.unique(np.searchsorted(before, [*range(0, before[-1], _PART_NEIGHBOURS), before[-1]])).tolist()
        return [
            Part(number, range(first, last), _NEIGHBOUR_SECONDS * int(before[last] - before[first]))
            for number, (first, last) in enumerate(itertools.pairwise(edges))
        ]

    @functools.cached_property
    def _cos_and_sin(self) -> tuple[np.ndarray, np.ndarray]:
        coefficients = np.append(self.couplings.coefficients, 0)
        with np.errstate(over="ignore"):
            angles = coefficients * self.gamma * 2
        if not np.isfinite(angles).all():
            raise ValueError(f"γ = {self.gamma:g} times a weight is more than a float can hold. Scale them down.")
        cos, sin = np.cos(angles), np.sin(angles)
        steps = 0 if self.weight is None else coefficients / self.weight * (2j * _STEP)
        return cos - steps * sin, sin + steps * cos

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        own, terms, (cos, sin) = self.couplings, self.parts[number].slices, self._cos_and_sin
        first, second, plus, minus = own.products(terms, cos, sin)
        field, sines = own.ends[terms.start : terms.stop, 1] == own.ghost, sin[terms.start : terms.stop]
        single, double, squared = field * sines * first, ~field * sines * (first + second), ~field * (minus - plus)
        cos2, sin2 = np.cos(2 * self.beta), np.sin(2 * self.beta)
        rows = [values := sin2 * (single + cos2 * double + sin2 * squared / 2)]
        if self.weight is not None:
            rows += [values.imag / _STEP, 2 * (cos2 * single + (cos2**2 - sin2**2) * double + sin2 * cos2 * squared)]
        return {"value": np.array([row.real for row in rows]), **Tally().as_arrays()}


class ClosedFormJob(Job):
    """Has the result of ``networks``: an energy's or, with the ``weight`` that γ is scaled by, a gradient's.

    Its plan has no contractions. One that has them, as a saved plan or a checkpoint's may, is run by ``networks``.
    """

    route = "cones"
    structure = (route, "closed form")

    def __init__(self, networks: ConesJob, weight: float | None) -> None:
        self.networks, self.weight = networks, weight

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        return []

    def for_plan(self, plan: Plan) -> Job:
        return self.networks if plan.contractions else self

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return Inputs([]), []

    def _evaluation(self) -> _Evaluation:
        (gamma,), (beta,) = self.networks.angles
        return _Evaluation(self.networks.cones.couplings, gamma, beta, self.weight)

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        return cast(Work, self._evaluation())

    def identity(self) -> str:
        return self.networks.identity()

    def result(self, values: list[Any]) -> np.ndarray:
        table = np.concatenate(values, axis=1)
        return table[0] if self.weight is None else (table * self.networks.cones.couplings.coefficients).sum(axis=1)

    def scale(self, values: list[Any]) -> float:
        return self.networks.problem.scale

    def in_complex128(self, contract: Contract) -> Solution:
        evaluation = self._evaluation()
        values = [evaluation(number)["value"] for number in range(len(evaluation.parts))]
        return Solution(self.result(values), self.scale(values), 0.0)


def preferring_closed_form(jobs: list[Job], options: Options, weight: float | None = None) -> list[Job]:
    """Where it holds, no other route can win. The others stay only for a plan or a checkpoint that may name them."""
    cones, *others = jobs
    if not (isinstance(cones, ConesJob) and cones.cones.has_closed_form):
        return jobs
    return [ClosedFormJob(cones, weight), *(others if options.plan or options.checkpoint is not None else ())]
