"""An energy from the whole state, contracted gate by gate.

Rounding noise of squared norm P adds nothing, on average, to a sum of |amplitude|^2 signed by a product of Z, but it
adds P to the norm. So each term is divided by the norm less P. ``docs/accuracy.md`` derives the error that remains.
"""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import networkx as nx
import numpy as np

from ..cluster.work import Task
from ..driver.job import Job, digest
from ..network.network import Labels, Network
from ..planning.demand import Demand, Limits
from ..planning.plan import Plan
from ..runtime import parities, rounding
from ..runtime.engine import Engine
from ..runtime.host.inputs import Inputs
from ..storage.store import Tensor
from .gates import WIDEST_TERM, Gate, GateList, phase_gate, phase_tensors
from .ordering import Stretch, stretches
from .pilot import tail_bits
from .problem import Problem
from .variances import coherence

_MOST_NOISE = 0.03
#: The bias, for each unit of the energy's distance from its mean: shares of the noise that was made, times the size of
#: a layer's steps, and of the noise that small amplitudes did not get. They are fitted to exact runs.
_COARSE_BIAS, _UNEVEN_BIAS = 0.23, 0.28


def _worst_bias(layers: int) -> float:
    """As a share of the planned noise. More layers round more often and more finely, which spares small amplitudes."""
    return min(0.06, max(0.02, 0.14 / layers))


class State:
    """The network of a problem's state. Output label i is ``qubits[i]``; a qubit in no term is left out.

    With ``depths`` it is a light cone's: qubit q is mixed in its first ``depths[q]`` layers only, and a layer has only
    the terms that meet a qubit which it mixes.
    """

    def __init__(self, problem: Problem, layers: int, depths: Labels | None = None) -> None:
        graph = nx.Graph()
        for _, qubits in problem.terms:
            nx.add_path(graph, qubits)
        # Neighbours close together let the state grow late, and let a layer start before the last has ended.
        self.qubits: list[int] = list(nx.utils.cuthill_mckee_ordering(graph))
        self.place = {qubit: n for n, qubit in enumerate(self.qubits)}
        count, self.gates = len(self.qubits), GateList()
        starting: list[list[tuple[float, Labels]]] = [[] for _ in self.qubits]
        self._terms = [(c, tuple(sorted(self.place[qubit] for qubit in qubits))) for c, qubits in problem.terms]
        for coefficient, places in self._terms:
            starting[places[0]].append((coefficient, places))
        inputs, sources, spare = list[Labels](), [], itertools.count((layers + 1) * count)
        self._depth = depth = [layers if depths is None else depths[qubit] for qubit in self.qubits]
        #: The inputs that are the phases which start at a place in a layer, and the one that is its mixer, if any.
        self.phases: dict[tuple[int, int], range] = {}
        self.mixers: dict[tuple[int, int], int] = {}
        self._meeting: dict[tuple[int, int], list[range]] = collections.defaultdict(list)
        for layer, n in itertools.product(range(layers), range(count)):
            first = len(inputs)
            for coefficient, places in starting[n]:
                if any(depth[place] > layer for place in places):
                    start = len(inputs)
                    for kind, labels in phase_tensors(tuple(layer * count + place for place in places), spare):
                        inputs.append(labels)
                        sources.append(self.gates[phase_gate(kind, layer, False, coefficient, len(places))])
                    for place in places:
                        self._meeting[layer, place].append(range(start, len(inputs)))
            self.phases[layer, n] = range(first, len(inputs))
            if depth[n] > layer:
                self.mixers[layer, n] = len(inputs)
                inputs.append(((layer + 1) * count + n, layer * count + n))
                sources.append(self.gates[Gate("mixer", layer)])
        symmetric = all(len(qubits) % 2 == 0 and len(qubits) <= WIDEST_TERM for _, qubits in problem.terms)
        self.network = Network(tuple(inputs), tuple(depth[n] * count + n for n in range(count)), True, symmetric)
        self.sources = np.array(sources)

    @functools.cached_property
    def stretches(self) -> list[Stretch]:
        """With places for qubits."""
        return stretches([places for _, places in self._terms], self._depth)

    def phases_at(self, layer: int, place: int) -> Iterator[int]:
        """The inputs of the terms that meet a place, term by term."""
        return itertools.chain.from_iterable(self._meeting.get((layer, place), ()))

    @functools.cached_property
    def order(self) -> Labels:
        """The inputs, such that the state grows late."""
        mixers = (mixer for stretch in self.stretches for mixer in stretch.mixers)
        return tuple(dict.fromkeys(n for mixer in mixers for n in (*self.phases_at(*mixer), self.mixers[mixer])))

    def pilot(self, gamma: np.ndarray, beta: np.ndarray, noise: float = 0.0) -> Callable[..., float]:
        """It is asked only when a plan is made, so a plan goes by the first angles that it was made for."""
        return lambda *_: tail_bits(self._terms, len(self.qubits), gamma, beta, noise)

    def labels(self, qubits: Sequence[int]) -> Labels:
        return tuple(self.network.output[self.place[qubit]] for qubit in qubits)


state_of = functools.lru_cache(maxsize=4)(State)


def _measure(groups: Sequence[Labels], engine: Engine, tensor: Tensor) -> np.ndarray:
    """The noise as made, as it would be if even, and per element; then each group's corrected expectation."""
    norm, *sums = parities.parities(engine, tensor, [(), *groups])
    kept = math.prod(1 - made for made, _, _ in engine.noise)
    even, per_element = sum(u for _, u, _ in engine.noise), sum(u / size for _, u, size in engine.noise)
    return np.array([sum(made for made, _, _ in engine.noise), even, per_element, *np.divide(sums, norm * kept)])


def squares(dense: np.ndarray) -> np.ndarray:
    """|amplitude|^2 of a flat state in complex128, in its place."""
    real, imag = dense.real, dense.imag
    return np.square(np.hypot(real, imag, out=real), out=real)


class StateJob(Job):
    """Its result is the expectation of each term's product of Z."""

    route = "state"

    def __init__(self, problem: Problem, gamma: np.ndarray, beta: np.ndarray) -> None:
        self.problem, self.angles, self.state = problem, (gamma, beta), state_of(problem, len(gamma))
        self.structure = (self.route, problem, len(gamma))
        self.finish = functools.partial(_measure, [self.state.labels(qubits) for _, qubits in problem.terms])
        self.coefficients = np.array([coefficient for coefficient, _ in problem.terms])

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        """The noise at which each part of the error should stay below a quarter of the tolerance."""
        network, allowed = self.state.network, tolerance * self.problem.scale / 4
        bits = len(network.output) - network.symmetric
        # Tensors that are still growing have fewer elements to average over.
        smallest = min(bits, bits - 4 if limits.compress_above is None else limits.compress_above + 3)
        spread, reach = float(np.hypot.reduce(self.coefficients)), float(np.abs(self.coefficients).sum())
        noise = 0.0
        if reach:
            noise = min(
                _MOST_NOISE,
                allowed / (_worst_bias(len(self.angles[0])) * reach),
                (allowed / spread) ** 2 * 2**smallest / 2,
            )
        scratch = parities.scratch_bytes(limits.machine.kind, limits.machine.workers, len(self.coefficients) + 1)
        pilot = self.state.pilot(*self.angles)
        return [Demand(network, math.sqrt(noise), self.state.order, keep=True, scratch_bytes=scratch, pilot=pilot)]

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return Inputs(self.state.gates.arrays(*self.angles)), [Task(0, self.state.sources)]

    def identity(self) -> str:
        return digest(self.route, self.problem.terms, arrays=self.angles)

    def result(self, values: list[Any]) -> np.ndarray:
        return values[0][3:]

    def scale(self, values: list[Any]) -> float:
        return self.problem.scale

    def float32_error(self, errors: list[float]) -> float:
        return rounding.state_error(len(self.state.network.inputs)) * float(np.hypot.reduce(self.coefficients))

    def read(self, dense: np.ndarray) -> np.ndarray:
        chances = squares(dense).reshape((2,) * len(self.state.qubits))
        sums = []
        for _, qubits in ((1.0, ()), *self.problem.terms):
            axes = [self.state.place[qubit] for qubit in qubits]
            marginal = np.einsum(chances, range(chances.ndim), axes).ravel()
            sums.append(marginal @ np.where(np.bitwise_count(np.arange(marginal.size)) & 1, -1.0, 1.0))
        return np.array([0, 0, 0, *np.divide(sums[1:], sums[0])])

    def known_error(self, values: list[Any]) -> float:
        made, even, per_element = values[0][:3]
        spread, distance = np.hypot.reduce(self.coefficients), abs(self.coefficients @ self.result(values))
        coarseness = math.sqrt(made / max(1, len(self.angles[0])))
        bias = (_COARSE_BIAS * coarseness * made + _UNEVEN_BIAS * abs(even - made)) * max(distance, spread)
        return math.hypot(spread * math.sqrt(2 * per_element * coherence(self.problem.terms)), bias)
