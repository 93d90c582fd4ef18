"""Expectations from the whole state, which is turned to each basis in turn and read there.

Rounding is *even*: its noise does not depend on the values, so it is a second population of known weight, in which
every Pauli string has a mean of zero. Each sum is divided by the share of the norm that is not noise.
``docs/accuracy.md`` derives the error that remains.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..cluster.work import Place, Task, Work
from ..codec.views import scrambled
from ..driver.job import Contract, Job, Solution
from ..kernels.launcher import summing_bytes
from ..network.network import Labels
from ..planning.demand import Demand, Limits
from ..planning.plan import Plan
from ..runtime import parities, results, rounding
from ..runtime.engine import Engine
from ..runtime.host.inputs import Inputs
from ..runtime.host.small import HostRun
from ..runtime.norms import Noise
from ..storage.store import Tensor
from .bases import COMPUTATIONAL, change
from .operations import Values
from .question import Question
from .state_network import StateNetwork
from .uncertainty import Uncertainty, kept_share, lopsided_share

#: Past this share of the state, more noise saves few bits in planes. More is taken only to fit, with the entropy code.
MOST_NOISE = 0.2
#: In quarters of the tolerance, the scatter of half precision.
_HALF_SHARE = 1.2
#: The variance of up to so many observables is measured, each on so many pairs of its strings.
_MOST_VARIANCES, _PAIRS = 4, 128


@functools.lru_cache(maxsize=4)
def state_of(question: Question, respected: tuple[Labels, ...] = (), compact: bool = False) -> StateNetwork:
    changes = [change(*pair) for pair in itertools.pairwise([COMPUTATIONAL, *question.bases])]
    operations = question.relevant_compact if compact else question.relevant
    return StateNetwork(operations, question.wires, changes, respected=respected)


def error_of(noise: float) -> float:
    """For a ``Demand`` whose even noise is to have this squared norm, over the state's."""
    return math.sqrt(2 * math.log1p(noise))


def _noise_for(scatter: float, size: float) -> float:
    """For a scatter in units of the spread. Noise v has a variance of (2 v 4^2 + v^2) / size.

    The second term counts twice, which costs next to no bits, and leaves room for half precision and the bias.
    """
    squares = scatter**2 * size
    return squares / (16 + math.sqrt(256 + 2 * squares))


def partial_error(allowed_share: float) -> float:
    """For a ``Demand``, such that ``lopsided_share`` comes to about half of what is allowed."""
    return math.sqrt(2 * allowed_share / 8)


class Reading(NamedTuple):
    """The strings of one basis. ``pairs`` samples each observable's products of two, with a weight for each."""

    members: list[int]
    labels: list[Labels]
    signs: np.ndarray
    weights: np.ndarray
    pairs: list[tuple[np.ndarray, np.ndarray, np.ndarray]]

    def groups(self, lossy: bool) -> list[Labels]:
        pairs = (pair for first, second, _ in self.pairs * lossy for pair in zip(first, second, strict=True))
        return [(), *self.labels, *(tuple({*self.labels[i]} ^ {*self.labels[j]}) for i, j in pairs)]

    def variances(self, means: np.ndarray, products: np.ndarray) -> np.ndarray:
        """Of each observable's share. Noise has that of a uniform state, so none counts as less."""
        if len(self.pairs) < len(self.weights):
            return np.abs(self.weights).sum(axis=1) ** 2
        each = np.split(products, np.cumsum([len(own) for _, _, own in self.pairs])[:-1])
        shared = [own @ (both - means[i] * means[j]) for (i, j, own), both in zip(self.pairs, each, strict=True)]
        return np.maximum((self.weights**2) @ (1 - means**2) + shared, (self.weights**2).sum(axis=1))


def _pairs(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    used = np.flatnonzero(weights)
    if len(used) * (len(used) - 1) // 2 <= _PAIRS:
        first, second = (used[each] for each in np.triu_indices(len(used), 1))
        return first, second, 2 * weights[first] * weights[second]
    reach = np.abs(weights).sum()
    first, second = np.random.default_rng(0).choice(len(weights), (2, _PAIRS), p=np.abs(weights) / reach)
    return first, second, np.sign(weights[first] * weights[second]) * (first != second) * reach**2 / _PAIRS


@functools.lru_cache(maxsize=4)
def readings_of(question: Question, state: StateNetwork) -> list[Reading]:
    """With weights in units of the question's scale, so that their squares stay in range."""
    readings = []
    for number, (_, members, wires, signs) in enumerate(question.bases):
        weights = question.weights[:, members] * signs / (question.scale or 1)
        pairs = [_pairs(row) for row in weights] if len(weights) <= _MOST_VARIANCES else []
        readings.append(Reading(members, [state.labels(own, number) for own in wires], signs, weights, pairs))
    return readings


class Read(NamedTuple):
    """The errors are for each observable, relative to the scale."""

    tensor: Tensor
    noise: list[Noise]
    expectations: np.ndarray
    bias: np.ndarray
    scatter: np.ndarray


def follow(
    engine: Engine,
    host: HostRun,
    leg: slice,
    tensor: Tensor | None,
    seed: int,
    advance: Callable[[float], None],
    *,
    keep: bool = False,
    groups: Sequence[Labels] = (),
) -> Tensor:
    """Runs a leg from the result of the one before, if any, which it uses up unless it is to ``keep`` it."""
    trace, steps = engine.tally.trace, engine.contraction.schedule.steps
    given = {steps[leg.start - 1].result.number: tensor} if tensor else {}
    result = engine.contract(host, seed, advance, leg, given, [*given.values()] * keep, groups)
    engine.tally.trace = trace + engine.tally.trace
    return result


def read(engine: Engine, host: HostRun, readings: list[Reading], seed: int, advance: Callable[[float], None]) -> Read:
    """Runs a leg for each reading."""
    contraction, noise = engine.contraction, list[Noise]()
    expectations = np.zeros(sum(len(reading.members) for reading in readings))
    bias, scatter = np.zeros((2, len(readings[0].weights)))
    tensor, start = None, engine.resumed.step if engine.resumed else 0
    if engine.memo:
        expectations[:], bias[:], scatter[:] = engine.memo["sums"]
        noise = [(made, even, size) for made, even, size in engine.memo["noise"]]
    for reading, leg in zip(readings, contraction.legs, strict=False):
        if leg.stop <= start:
            continue
        groups = reading.groups(contraction.lossy)
        tensor = follow(engine, host, leg, tensor, seed, advance, groups=groups)
        sums = parities.parities(engine, tensor, groups, leg.stop - 1) if tensor.sums is None else tensor.sums
        kept = kept_share(noise := noise + engine.noise)
        for string in contraction.network.symmetries:
            sums *= [1 - len(string.intersection(group)) % 2 for group in groups]
        means, products = np.split(sums[1:] / (sums[0] * kept), [len(reading.members)])
        expectations[reading.members] = reading.signs * means
        if contraction.lossy:
            variances, shifts = reading.variances(means, products), np.abs(reading.weights @ means)
            half, even = engine.half_error, Uncertainty.of([(own, own, size) for _, own, size in noise], 1)
            of_noise = even.scatter(variances, (reading.weights**2).sum(axis=1), shifts)
            scatter += np.hypot(of_noise, 2 * np.sqrt(variances) * half.scatter)
            bias += 2 * np.sqrt(variances) * half.lost + shifts * half.share
            bias += np.linalg.norm(reading.weights, axis=1) * lopsided_share(noise, 1 << contraction.whole_bits)
        engine.memo = {"sums": [expectations.tolist(), bias.tolist(), scatter.tolist()], "noise": noise}
    assert tensor
    return Read(tensor, noise, expectations, bias, scatter)


def scratch_bytes(question: Question, limits: Limits) -> int:
    most = (
        max(len(basis.members) for basis in question.bases) + 1 + _PAIRS * min(len(question.weights), _MOST_VARIANCES)
    )
    return summing_bytes(limits.machine.kind, limits.machine.workers, most)


def spread_of(question: Question) -> float:
    """The largest deviation of an observable in a uniform state, relative to the scale."""
    return float(np.linalg.norm(question.weights / (question.scale or 1), axis=1).max())


@dataclasses.dataclass(kw_only=True)
class _Readings(Work):
    """Its value is the noise, the same plus the bias, and half the variance, for a spread of 1; then the strings."""

    readings: list[Reading]
    spread: float

    def __call__(self, number: int) -> dict[str, np.ndarray]:
        plan, (contraction,) = self.plan, self.plan.contractions
        host = HostRun(contraction, self.inputs, self.tasks[0].sources, {})
        with self.engine(number, plan.budget_bytes) as engine:
            found = read(engine, host, self.readings, scrambled(self.seed, 0, 0), self.advance)
        noise, bias, scatter = 1 - kept_share(found.noise), found.bias.max(), found.scatter.max()
        errors = [noise, noise + bias / (self.spread or 1), (scatter / (self.spread or 1)) ** 2 / 2]
        return {"value": np.concatenate([errors, found.expectations]), **engine.tally.as_arrays()}


def squares(dense: np.ndarray) -> np.ndarray:
    """|amplitude|^2 of a flat state in complex128, in its place."""
    real, imag = dense.real, dense.imag
    return np.square(np.hypot(real, imag, out=real), out=real)


class StateJob(Job):
    """Its result is the expectation of each string."""

    route = "state"
    #: Its estimate is derived, and has no slack in it.
    margin = 3.0

    def __init__(
        self, question: Question, values: Values, identity: Callable[[str], str] = str, compact: bool = True
    ) -> None:
        self.question, self.values, self._identity, self._compact = question, values, identity, compact
        self.structure, self.finish = (self.route, question.name, compact), results.dense

    @property
    def state(self) -> StateNetwork:
        return state_of(self.question, compact=self._compact)

    def _expanded(self) -> "StateJob":
        """Complex128 has no passes, and neither had plans of version 1 any diagonals."""
        has_diagonals = self.question.relevant_compact.has_diagonals
        return StateJob(self.question, self.values, self._identity, False) if has_diagonals else self

    def as_planned(self, plan: Plan) -> Job:
        return self if any(own.network.diagonals for own in plan.contractions) else self._expanded()

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        """The noise at which the scatter should stay below a quarter of the tolerance, for four times the spread."""
        network, spread = self.state.network, spread_of(self.question) * len(self.question.bases) ** 0.5
        allowed = tolerance / 4 / spread if spread else 0.0
        most = _noise_for(allowed, 2 ** (len(network.output) - network.halvings))
        noise = min(MOST_NOISE, most)
        demand = Demand(
            network,
            error_of(noise),
            self.state.order,
            keep=True,
            scratch_bytes=scratch_bytes(self.question, limits),
            pilot=functools.partial(self.state.tail_bits, self.values, noise),
            summed=True,
            partial_error=partial_error(allowed),
            most_error=error_of(most),
            half_error=_HALF_SHARE * allowed / 2,
        )
        return [demand]

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return self.state.inputs(self.values, plan.contractions[0].uploaded), [Task(0, self.state.numbers)]

    def work(self, plan: Plan, place: Place, seed: int) -> Work:
        readings, spread = readings_of(self.question, self.state), spread_of(self.question)
        return _Readings(plan, place, *self.prepare(plan), self.finish, seed, readings=readings, spread=spread)

    def identity(self) -> str:
        return self._identity(self.route)

    def result(self, values: list[Any]) -> np.ndarray:
        return values[0][3:]

    def scale(self, values: list[Any]) -> float:
        return self.question.scale

    def known_error(self, values: list[Any]) -> float:
        noise, biased, half_variance = values[0][:3]
        return self.question.scale * spread_of(self.question) * math.hypot(biased - noise, math.sqrt(2 * half_variance))

    def float32_error(self, errors: list[float]) -> float:
        return rounding.state_error(self.state.network) * self.question.scale * spread_of(self.question)

    def in_complex128(self, contract: Contract) -> Solution:
        """A contraction for each basis."""
        question, expectations = self.question, np.zeros(len(self.question.strings))
        if len(question.bases) > 1:
            for _, members, _, _ in question.bases:
                strings = [question.strings[n] for n in members]
                own = dataclasses.replace(question, strings=strings, weights=question.weights[:, members])
                expectations[members] = StateJob(own, self.values).in_complex128(contract).result
            return Solution(expectations, question.scale, 0.0)
        job = self._expanded()
        chances = squares(contract(job, 1)[0]).reshape((2,) * len(job.state.wires))
        ((_, members, wires, signs),) = question.bases
        for member, string, sign in zip(members, wires, signs, strict=True):
            axes: Any = [*range(chances.ndim)], [*job.state.places(string)]
            marginal = np.einsum(chances, *axes).ravel()
            parity = np.where(np.bitwise_count(np.arange(marginal.size)) & 1, -1.0, 1.0)
            expectations[member] = sign * (marginal @ parity) / marginal.sum()
        return Solution(expectations, question.scale, 0.0)
