"""An energy from light cones: each term needs only the gates that do not cancel between ket and bra."""

import collections
import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from ..driver.job import Job, digest
from ..driver.pilot import tail_bits
from ..execution import results
from ..execution.inputs import Inputs
from ..execution.work import Task
from ..planning.choice import rough_seconds
from ..planning.demand import Demand, Limits
from ..planning.network import Labels, Network
from ..planning.plan import Plan
from ..planning.tree import Tree
from .gates import Gate, GateList, phase_gate, phase_tensors
from .problem import Problem

_PLANNING_SECONDS = 5e-5  # for each tensor of a cone
#: A term's error is far smaller than its intermediates', whose noise averages out.
ERROR_PER_TOLERANCE = 3


class Shape(NamedTuple):
    """A cone with its qubits renumbered outwards from the observed term, so that equal cones mostly compare equal."""

    observed: int  # how many qubits; they are the first
    depths: Labels  # for each qubit, the layers whose mixer acts on it
    terms: tuple[Labels, ...]


class Cone(NamedTuple):
    """A shape with its weights: a problem on the cone's own qubits."""

    problem: Problem
    depths: Labels
    observed: Labels


def _shape(problem: Problem, touching: dict[int, list[int]], term: int, layers: int) -> tuple[Shape, list[int]]:
    """Also gives the problem's number for each term of the shape."""
    root = problem.terms[term][1]
    depth, frontier, inside = dict.fromkeys(root, layers), root, set[int]()
    for remaining in range(layers - 1, -1, -1):
        reached = {number for qubit in frontier for number in touching[qubit]} - inside
        inside |= reached
        frontier = tuple({qubit for number in reached for qubit in problem.terms[number][1] if qubit not in depth})
        depth.update(dict.fromkeys(frontier, remaining))
    degree = collections.Counter(qubit for number in inside for qubit in problem.terms[number][1])
    queue = sorted(root, key=lambda qubit: -degree[qubit])
    place, numbers = {qubit: n for n, qubit in enumerate(queue)}, []

    def rank(number: int) -> list[tuple[int, int]]:
        return sorted((place.get(qubit, len(depth)), -degree[qubit]) for qubit in problem.terms[number][1])

    for qubit in queue:
        for number in sorted(inside.intersection(touching[qubit]), key=lambda n: (rank(n), n)) if depth[qubit] else ():
            inside.remove(number)
            numbers.append(number)
            for other in problem.terms[number][1]:
                if other not in place:
                    place[other] = len(queue)
                    queue.append(other)
    terms = tuple(tuple(sorted(place[qubit] for qubit in problem.terms[number][1])) for number in numbers)
    return Shape(len(root), tuple(depth[qubit] for qubit in queue), terms), numbers


def _network(shape: Shape) -> tuple[Network, list[tuple[Gate, int | None]]]:
    """With each tensor's gate and, for a phase, the term that gives its coefficient. Kets come first, in time order."""
    spare = itertools.count()
    kets = [[next(spare) for _ in range(depth + 1)] for depth in shape.depths]
    bras = [[*(next(spare) for _ in ket[1:]), ket[-1]] for ket in kets]
    tensors: list[tuple[Labels, Gate, int | None]] = [((ket[0],), Gate("half"), None) for ket in kets if len(ket) == 1]
    for conjugate, wires in enumerate((kets, bras)):
        side: list[tuple[Labels, Gate, int | None]] = []
        for layer in range(shape.depths[0]):
            for number, term in enumerate(shape.terms):
                if shape.depths[term[0]] > layer:
                    for kind, labels in phase_tensors(tuple(wires[qubit][layer] for qubit in term), spare):
                        side.append(
                            (
                                labels,
                                phase_gate(kind, layer, bool(conjugate), 0, len(term)),
                                None if kind == "sign" else number,
                            )
                        )
            mixer = Gate("mixer" if layer else "first mixer", layer, bool(conjugate))
            side += [((wire[layer + 1], wire[layer]), mixer, None) for wire in wires if len(wire) > layer + 1]
        tensors += (
            reversed(side) if conjugate else side + [((ket[-1],), Gate("z"), None) for ket in kets[: shape.observed]]
        )
    return Network(tuple(labels for labels, _, _ in tensors)), [(gate, number) for _, gate, number in tensors]


class Cones:
    """The cones of a problem at one depth. Equal shapes share a network; with equal weights too, a task."""

    def __init__(self, problem: Problem, layers: int) -> None:
        self.problem, self.layers = problem, layers
        self.touching: dict[int, list[int]] = collections.defaultdict(list)
        for number, (_, qubits) in enumerate(problem.terms):
            for qubit in qubits:
                self.touching[qubit].append(number)
        self.gates = GateList()
        self._cones: dict[int, Cone] = {}

    @functools.cached_property
    def busiest(self) -> Network:
        """The cone of the term with the most neighbours."""
        terms = self.problem.terms
        term = max(range(len(terms)), key=lambda n: sum(len(self.touching[qubit]) for qubit in terms[n][1]))
        return _network(_shape(self.problem, self.touching, term, self.layers)[0])[0]

    def cone(self, task: int) -> Cone:
        if task not in self._cones:
            term = int(np.argmax(self.merged[2] == task))
            shape, members = _shape(self.problem, self.touching, term, self.layers)
            own = Problem.from_terms(zip((self.problem.terms[n][0] for n in members), shape.terms, strict=True))
            self._cones[task] = Cone(own, shape.depths, tuple(range(shape.observed)))
        return self._cones[task]

    @functools.cached_property
    def merged(self) -> tuple[list[Network], list[Task], np.ndarray]:
        """The networks, the tasks, and each term's task."""
        shapes: dict[Shape, tuple[int, Network, list[tuple[Gate, int | None]]]] = {}
        numbers: dict[tuple[int, tuple[float, ...]], int] = {}
        tasks, task_of = list[Task](), []
        for term in range(len(self.problem.terms)):
            shape, members = _shape(self.problem, self.touching, term, self.layers)
            if shape not in shapes:
                shapes[shape] = (len(shapes), *_network(shape))
            network, _, gates = shapes[shape]
            weights = tuple(self.problem.terms[member][0] for member in members)
            if (network, weights) not in numbers:
                numbers[network, weights] = len(tasks)
                weighted = (
                    g if n is None else Gate(g.kind, g.layer, g.conjugate, weights[n], g.order) for g, n in gates
                )
                tasks.append(Task(network, np.array([self.gates[gate] for gate in weighted])))
            task_of.append(numbers[network, weights])
        return [network for _, network, _ in shapes.values()], tasks, np.array(task_of, int)


cones_of = functools.lru_cache(maxsize=4)(Cones)


class ConesJob(Job):
    """Its result is the expectation of each term's product of Z."""

    route = "cones"

    def __init__(self, problem: Problem, gamma: np.ndarray, beta: np.ndarray, uses: int) -> None:
        """The time to plan so many cones counts against this route, shared among the plan's ``uses``."""
        self.problem, self.angles, self.cones = problem, (gamma, beta), cones_of(problem, len(gamma))
        self.uses, self.structure, self.finish = uses, (self.route, problem, len(gamma), uses), results.dense

    def probe(self, limits: Limits, tolerance: float) -> Demand | None:
        return Demand(self.cones.busiest, ERROR_PER_TOLERANCE * tolerance) if self.problem.terms else None

    def rough_seconds(self, limits: Limits, tolerance: float) -> float:
        if not (busiest := self.probe(limits, tolerance)):
            return 0.0
        planning = _PLANNING_SECONDS * len(busiest.network.inputs) / self.uses
        return (rough_seconds(busiest, limits.machine) + planning) * len(self.problem.terms)

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        networks, tasks, _ = self.cones.merged
        counts, repeats = collections.Counter(task.contraction for task in tasks), 2 if len(tasks) > 8 else 5
        error = ERROR_PER_TOLERANCE * tolerance
        pilots = {task.contraction: functools.partial(self._tail_bits, task) for task in tasks}
        return [Demand(x, error, count=counts[n], repeats=repeats, pilot=pilots[n]) for n, x in enumerate(networks)]

    def _tail_bits(self, task: Task, error: float, tree: Tree) -> float:
        gates = list(self.cones.gates)
        return tail_bits([gates[number].array(*self.angles) for number in task.sources], error, tree)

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
