"""An energy from light cones: a network for each term, of which equal ones are contracted once."""

import collections
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..cluster.work import Task
from ..compiler.machine import Machine
from ..driver.cache import SizedCache
from ..driver.job import digest
from ..driver.many_networks import PLANNING_SECONDS, Guess, ManyNetworks
from ..driver.pilot import tail_bits
from ..network.network import Labels, Network
from ..network.tree import Tree
from ..planning.choice import rough_seconds
from ..planning.demand import Demand, Limits
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..planning.search import orders
from ..runtime import results
from ..runtime.host.inputs import Inputs
from .cone_shapes import Shape, network_of, shape_of
from .couplings import Couplings
from .gates import Gate, GateList
from .problem import Problem

#: A term's error is far smaller than its intermediates', whose noise averages out.
ERROR_PER_TOLERANCE = 3
#: The planner does not search from a tree that is wider.
_HOPELESS_BITS = 96
#: Merging first shows what it has found after cones of this many tensors in all, and then whenever they double.
_FIRST_TENSORS = 1 << 15
#: What is held for each term of a problem, tensor of a network, and distinct gate; and for all but the latest problem.
_TERM_BYTES, _TENSOR_BYTES, _GATE_BYTES, _CACHED_BYTES = 400, 80, 200, 32 << 20


class Cone(NamedTuple):
    """A shape with its weights: a problem on the cone's own qubits."""

    problem: Problem
    depths: Labels
    observed: Labels


class _Merging(NamedTuple):
    """The distinct cones of the terms that have been gone through."""

    networks: list[Network]
    tasks: list[Task]
    gates: GateList
    task_of: list[int]


class Cones:
    """The cones of a problem at one depth. Equal shapes share a network; with equal weights too, a task."""

    def __init__(self, problem: Problem, layers: int) -> None:
        self.problem, self.layers = problem, layers
        self._whole: _Merging | None = None
        self._cones: dict[int, Cone] = {}
        self._seconds: dict[tuple[int, Machine], float] = {}

    @property
    def nbytes(self) -> int:
        """Roughly, with the problem."""
        terms = len(self.problem.terms) + sum(len(cone.problem.terms) for cone in list(self._cones.values()))
        tensors = sum(len(task.sources) for task in self._whole.tasks) if self._whole else 0
        tensors += len(self.busiest.inputs) if "busiest" in vars(self) else 0
        gates = len(self._whole.gates) if self._whole else 0
        return _TERM_BYTES * terms + _TENSOR_BYTES * tensors + _GATE_BYTES * gates

    @functools.cached_property
    def name(self) -> str:
        """Stands for the problem where holding it would cost too much."""
        return digest(self.problem.terms, self.layers)

    @functools.cached_property
    def has_closed_form(self) -> bool:
        return self.layers == 1 and max((len(qubits) for _, qubits in self.problem.terms), default=0) in (1, 2)

    @functools.cached_property
    def couplings(self) -> Couplings:
        return Couplings(self.problem)

    @functools.cached_property
    def _touching(self) -> dict[int, list[int]]:
        touching = collections.defaultdict(list)
        for number, (_, qubits) in enumerate(self.problem.terms):
            for qubit in qubits:
                touching[qubit].append(number)
        return touching

    @functools.cached_property
    def _busiest_term(self) -> int:
        terms = self.problem.terms
        return max(range(len(terms)), key=lambda n: sum(len(self._touching[qubit]) for qubit in terms[n][1]))

    def _busiest_shape(self, layers: int) -> Shape:
        return shape_of(self.problem, self._touching, self._busiest_term, layers)[0]

    @functools.cached_property
    def busiest(self) -> Network:
        """The cone of the term with the most neighbours."""
        return network_of(self._busiest_shape(self.layers))[0]

    @functools.cached_property
    def busiest_tensors(self) -> int:
        return self._busiest_shape(self.layers).tensors

    def busiest_seconds(self, machine: Machine) -> Iterator[float]:
        """For its last 2, 4, 8... layers, and then for all. It ends early, at infinity, if no order can be found."""
        for layers in [*(1 << n for n in range(1, (self.layers - 1).bit_length())), self.layers]:
            if (layers, machine) not in self._seconds:
                shape = self._busiest_shape(layers)
                network = self.busiest if layers == self.layers else network_of(shape)[0]
                hopeless = _is_hopeless(shape, network)
                self._seconds[layers, machine] = math.inf if hopeless else rough_seconds(Demand(network, 0), machine)
            yield self._seconds[layers, machine]
            if self._seconds[layers, machine] == math.inf:
                return

    def cone(self, task: int) -> Cone:
        if task not in self._cones:
            term = int(np.argmax(self.merged[2] == task))
            shape, members = shape_of(self.problem, self._touching, term, self.layers)
            own = Problem.from_terms(zip((self.problem.terms[n][0] for n in members), shape.terms, strict=True))
            self._cones[task] = Cone(own, shape.depths, tuple(range(shape.observed)))
        return self._cones[task]

    def merging(self) -> Iterator[_Merging]:
        """Now and then what has been found so far, which goes on growing, and at last the whole. Only that is kept."""
        if self._whole is None:
            shapes: dict[Shape, tuple[int, list[tuple[Gate, int | None]]]] = {}
            numbers: dict[tuple[int, tuple[float, ...]], int] = {}
            found, tensors, pause = _Merging([], [], GateList(), []), 0, _FIRST_TENSORS
            for term in range(len(self.problem.terms)):
                if tensors > pause:
                    pause = 2 * tensors
                    yield found
                shape, members = shape_of(self.problem, self._touching, term, self.layers)
                if shape not in shapes:
                    made, gates = network_of(shape)
                    shapes[shape] = (len(shapes), gates)
                    found.networks.append(made)
                network, gates = shapes[shape]
                weights = tuple(self.problem.terms[member][0] for member in members)
                if (network, weights) not in numbers:
                    numbers[network, weights] = len(found.tasks)
                    weighted = (
                        g if n is None else Gate(g.kind, g.layer, g.conjugate, weights[n], g.order) for g, n in gates
                    )
                    found.tasks.append(Task(network, np.array([found.gates[gate] for gate in weighted])))
                found.task_of.append(numbers[network, weights])
                tensors += len(gates)
            self._whole = found
        yield self._whole

    @functools.cached_property
    def gates(self) -> GateList:
        *_, whole = self.merging()
        return whole.gates

    @functools.cached_property
    def merged(self) -> tuple[list[Network], list[Task], np.ndarray]:
        """The networks, the tasks, and each term's task."""
        *_, whole = self.merging()
        return whole.networks, whole.tasks, np.array(whole.task_of, int)


def _is_hopeless(shape: Shape, network: Network) -> bool:
    """Time order holds every qubit at once, and the greedy order gives up. Their trees could take gigabytes."""
    if len(shape.depths) <= _HOPELESS_BITS:
        return False
    labels = {label for term in network.inputs for label in term}
    return len(orders.greedy_elimination(network, _HOPELESS_BITS)) < len(labels)


_cache = SizedCache[Cones](lambda cones: cones.nbytes)


def cones_of(problem: Problem, layers: int) -> Cones:
    cones = _cache.get((problem, layers)) or Cones(problem, layers)
    return _cache.use((cones.problem, layers), cones, _CACHED_BYTES)


class ConesJob(ManyNetworks):
    """Its result is the expectation of each term's product of Z."""

    route = "cones"

    def __init__(self, problem: Problem, gamma: np.ndarray, beta: np.ndarray, uses: int) -> None:
        self.problem, self.angles, self.cones = problem, (gamma, beta), cones_of(problem, len(gamma))
        self.uses, self.structure, self.finish = uses, (self.route, self.cones.name), results.dense

    def probe(self, limits: Limits, tolerance: float) -> Demand | None:
        if not self.problem.terms:
            return None
        if math.inf in self.cones.busiest_seconds(limits.machine):
            refusal = Refusal(
                f"No order was found for the busiest light cone whose tensors stay within 2^{_HOPELESS_BITS} elements. "
                "No memory or tolerance helps: use a smaller depth or problem."
            )
            refusal.hopeless = True
            raise refusal
        return Demand(self.cones.busiest, ERROR_PER_TOLERANCE * tolerance)

    def guesses(self, limits: Limits) -> Iterator[Guess]:
        """As if each term had a cone of its own, like the busiest. A cone costs no less than its last few layers."""
        terms = len(self.problem.terms)
        planning = terms and terms * PLANNING_SECONDS * self.cones.busiest_tensors / self.uses
        yield Guess(planning, 0.0)
        for seconds in self.cones.busiest_seconds(limits.machine) if terms else ():
            yield Guess(planning, terms * seconds)

    def growing_demands(self, limits: Limits, tolerance: float) -> Iterator[tuple[list[Demand], float]]:
        error = ERROR_PER_TOLERANCE * tolerance
        for networks, tasks, gates, task_of in self.cones.merging():
            counts, repeats = collections.Counter(task.contraction for task in tasks), 2 if len(tasks) > 8 else 5
            pilots = {task.contraction: functools.partial(self._tail_bits, task, gates) for task in tasks}
            yield (
                [Demand(x, error, count=counts[n], repeats=repeats, pilot=pilots[n]) for n, x in enumerate(networks)],
                len(task_of) / max(1, len(self.problem.terms)),
            )

    def _tail_bits(self, task: Task, gates: GateList, error: float, tree: Tree) -> float:
        listed = list(gates)
        return tail_bits([listed[number].array(*self.angles) for number in task.sources], error, tree)

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        _, tasks, _ = self.cones.merged
        return Inputs(self.cones.gates.arrays(*self.angles)), tasks

    def identity(self) -> str:
        return digest(self.route, self.problem.terms, arrays=self.angles)

    def result(self, values: list[Any]) -> np.ndarray:
        return np.array([value[0].real for value in values])[self.cones.merged[2]]

    def scale(self, values: list[Any]) -> float:
        return self.problem.scale

    @functools.cached_property
    def _weights(self) -> np.ndarray:
        return np.bincount(self.cones.merged[2], [coefficient for coefficient, _ in self.problem.terms])

    def contribution(self, task: int, value: Any) -> np.ndarray:
        return self._weights[task] * value.real
