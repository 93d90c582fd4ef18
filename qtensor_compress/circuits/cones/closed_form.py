"""The light cones of one layer, in closed form, where phases and strings of Z have one or two qubits.

With J the couplings, h the fields, and products over the other qubits k,

    <Z_i>     = sin 2β sin 2γh_i Π cos 2γJ_ik
    <Z_i Z_j> = sin 4β sin 2γJ_ij (Π cos 2γJ_ik + Π cos 2γJ_jk) / 2
              - sin² 2β (Π cos 2γ(J_ik + J_jk) - Π cos 2γ(J_ik - J_jk)) / 2

where a field counts as a coupling to one more qubit, the *ghost*. Nothing is planned or compiled, and a term costs as
much as its qubits have neighbours. A term of more qubits ties the factors together, so it needs networks.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from ...cluster.work import Part, Place, Task, Work
from ...driver.job import Contract, Job, Solution
from ...planning.demand import Demand, Limits
from ...planning.plan import Plan
from ...runtime.host.inputs import Inputs
from ...runtime.tally import Tally
from ..lowering import Point
from ..operations import Kind, Source
from ..question import Question
from .couplings import Couplings

#: γ moves by i times this, so that each product's imaginary part carries its derivative, with nothing to cancel.
_STEP = 1e-20
#: A part's terms have about this many neighbours, which keeps its arrays to a MiB or two. Each takes this long.
_PART_NEIGHBOURS, _NEIGHBOUR_SECONDS = 1 << 15, 3e-8


class Layer(NamedTuple):
    """Phases of one angle on |+...+>, then one mixer on every wire. The strings are the first of the couplings."""

    couplings: Couplings
    gamma: int
    mixer: Source


@functools.lru_cache(maxsize=2)
def layer_of(question: Question) -> Layer | None:
    """``None`` if the circuit or the strings are anything else."""
    if any(question.compact.layers):
        return None
    sources, members = question.operations.sources, question.operations.members
    mixers = [source for source in sources if source.kind != Kind.PHASE]
    gammas = {source.number for source in sources if source.kind == Kind.PHASE}
    if len(gammas) != 1 or [source.kind for source in mixers] != [Kind.MIXER]:
        return None
    terms = dict.fromkeys((wires for wires, _ in question.strings), 0.0)
    for source, kept, _ in members:
        if kept:
            terms[kept] = terms.get(kept, 0.0) + sources[source].coefficient
    mixed = {wire for operation in members for wire in operation.changed}
    simple = all(letters in ("Z", "ZZ") for _, letters in question.strings) and max(map(len, terms)) <= 2
    if not (question.strings and simple and mixed.issuperset(wire for wire, _ in question.observed)):
        return None
    return Layer(Couplings(terms), gammas.pop(), mixers[0])


@dataclasses.dataclass
class _Evaluation:
    """Stands in for a ``Work``. A part's value has a row of its strings' expectations.

    With a ``weight`` it has two more, of their derivatives by γ times ``weight`` and by β.
    """

    couplings: Couplings
    strings: int
    gamma: float
    beta: float
    weight: float | None
    advance: Callable[[float], None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "advance": None}

    @functools.cached_property
    def parts(self) -> list[Part]:
        """Their ``slices`` are terms."""
        before = np.concatenate(
            [[0], np.cumsum(self.couplings.degrees[self.couplings.ends[: self.strings]].sum(axis=1))]
        )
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
    """Has the result of ``networks``, the job of the same cones: expectations or, if it is ``sloped``, a gradient."""

    route = "cones"
    structure = (route, "closed form")

    def __init__(self, networks: Job, question: Question, layer: Layer, point: Point, sloped: bool) -> None:
        self.networks, self.question, self.layer, self.point = networks, question, layer, point
        self.weight = float(np.abs(layer.couplings.coefficients).max()) or 1.0 if sloped else None

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        return []

    def serves(self, plan: Plan) -> bool:
        return plan.route == self.route and not plan.contractions

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return Inputs([]), []

    def _evaluation(self) -> _Evaluation:
        (couplings, gamma, mixer), angles = self.layer, self.point.values.angles
        beta = angles[mixer.number] * mixer.coefficient
        return _Evaluation(couplings, len(self.question.strings), angles[gamma], beta, self.weight)

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        return cast(Work, self._evaluation())

    def identity(self) -> str:
        return self.networks.identity()

    def result(self, values: list[Any]) -> np.ndarray:
        table, (_, gamma, mixer) = np.concatenate(values, axis=1), self.layer
        if self.weight is None:
            return table[0]
        (value, by_gamma, by_beta), slopes = table @ self.question.weights[0], np.zeros(len(self.point.values.angles))
        slopes[gamma] += by_gamma * self.weight
        slopes[mixer.number] += by_beta * mixer.coefficient
        return np.array([value, *self.point.by_parameters(slopes)])

    def scale(self, values: list[Any]) -> float:
        return self.question.scale

    def float32_error(self, errors: list[float]) -> float:
        return 0.0

    def in_complex128(self, contract: Contract) -> Solution:
        evaluation = self._evaluation()
        values = [evaluation(number)["value"] for number in range(len(evaluation.parts))]
        return Solution(self.result(values), self.scale(values), 0.0)
