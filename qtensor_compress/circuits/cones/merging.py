"""The light cones of many strings. Those of one shape share a network, and those of equal values also a task."""

import functools
import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from ...cluster.work import Task
from ...compiler.machine import Machine
from ...driver.cache import SizedCache
from ...network.network import Network
from ...planning.choice import rough_seconds
from ...planning.demand import Demand
from ...planning.search import orders
from ..bases import String
from ..operations import Operations, SourceList
from ..question import Question
from ..wiring import WIRE
from .numbering import Numbering
from .shapes import Cone, numbered_cone

#: The planner does not search from a tree that is wider.
HOPELESS_BITS = 96
#: Merging first shows what it has found after cones of this many tensors in all, and then whenever they double.
_FIRST_TENSORS = 1 << 15
#: What is held for each operation, tensor of a network, and distinct source; and for all but the latest question.
_OPERATION_BYTES, _TENSOR_BYTES, _SOURCE_BYTES, _CACHED_BYTES = 400, 80, 250, 32 << 20


class Merged(NamedTuple):
    """The distinct cones of the strings that have been gone through."""

    networks: list[Network]
    tasks: list[Task]
    sources: SourceList
    task_of: list[int]


class Cones:
    def __init__(self, question: Question) -> None:
        self._compact, self.strings = question.compact, question.strings
        sizes = [len(source.terms.masks) if source.terms else 1 for source in self._compact.sources]
        self._members = sum(sizes[operation.source] for operation in self._compact.members)
        self._whole: Merged | None = None
        self._questions: dict[int, Question] = {}
        self._seconds: dict[tuple[int, Machine], float] = {}

    @property
    def operations(self) -> Operations:
        return self._compact.expanded

    @property
    def nbytes(self) -> int:
        """Roughly, with the circuit."""
        own = sum(len(question.operations.members) for question in list(self._questions.values()))
        tensors = sum(len(task.sources) for task in self._whole.tasks) if self._whole else 0
        tensors += len(self.busiest.inputs) if "busiest" in vars(self) else 0
        sources = len(self._whole.sources) if self._whole else 0
        return _OPERATION_BYTES * (self._members + own) + _TENSOR_BYTES * tensors + _SOURCE_BYTES * sources

    @functools.cached_property
    def _wires(self) -> int:
        return 1 + max((wires[-1] for wires, _ in self.strings), default=0)

    @functools.cached_property
    def _numbering(self) -> Numbering:
        return Numbering(self.operations, self._wires)

    def cone(self, string: String, first_layer: int = 0) -> Cone:
        return numbered_cone(self._numbering(string, first_layer), len(string[0]), self.operations.sources)

    @functools.cached_property
    def _busiest_string(self) -> String:
        counts = np.bincount(self.operations.wiring.entries[:, WIRE], minlength=self._wires).tolist()
        return max(self.strings, key=lambda string: sum(map(counts.__getitem__, string[0])))

    @functools.cached_property
    def busiest(self) -> Network:
        """The cone of the string whose wires have the most operations."""
        return self.cone(self._busiest_string).network()

    @functools.cached_property
    def least_tensors(self) -> int:
        """A first guess at a cone's, in which a diagonal counts as one, and so need not be expanded."""
        return 2 * len(self._compact.cone(zip(*self.strings[0], strict=True))) if self._compact.has_diagonals else 0

    @functools.cached_property
    def busiest_tensors(self) -> int:
        """About how many: each operation comes in the ket and in the bra."""
        return 2 * len(self.operations.cone(zip(*self._busiest_string, strict=True)))

    def busiest_seconds(self, machine: Machine) -> Iterator[float]:
        """For its last 2, 4, 8... layers, and then for all. It ends early, at infinity, if no order can be found."""
        depth = 1 + max(self.operations.layers, default=0)
        for layers in [*(1 << n for n in range(1, (depth - 1).bit_length())), depth]:
            if (layers, machine) not in self._seconds:
                cone = self.cone(self._busiest_string, depth - layers)
                network = self.busiest if layers == depth else cone.network()
                hopeless = _is_hopeless(cone, network)
                self._seconds[layers, machine] = math.inf if hopeless else rough_seconds(Demand(network, 0), machine)
            yield self._seconds[layers, machine]
            if self._seconds[layers, machine] == math.inf:
                return

    def question(self, task: int) -> Question:
        """A task's cone as a circuit of its own, with one string of weight 1."""
        if task not in self._questions:
            letters, _, operations = self.cone(self.strings[self.merged.task_of.index(task)])
            self._questions[task] = Question(operations, [(tuple(range(len(letters))), letters)], np.ones((1, 1)), 1.0)
        return self._questions[task]

    def merging(self) -> Iterator[Merged]:
        """Now and then what has been found so far, which goes on growing, and at last the whole. Only that is kept."""
        if self._whole is None:
            shapes: dict[Hashable, int] = {}
            known: dict[Hashable, tuple[int, int]] = {}  # each distinct cone's task, and its tensors
            found, tensors, pause = Merged([], [], SourceList(), []), 0, _FIRST_TENSORS
            for string in self.strings:
                if tensors > pause:
                    pause = 2 * tensors
                    yield found
                numbered = self._numbering(string)
                if (key := (len(string[0]), numbered.tobytes())) not in known:
                    cone = numbered_cone(numbered, key[0], self.operations.sources)
                    shape, (sources, inputs) = (
                        shapes.setdefault(cone.shape, len(shapes)),
                        zip(*cone.tensors(), strict=True),
                    )
                    known[key] = len(found.tasks), 2 * len(cone.operations.members)
                    found.tasks.append(Task(shape, np.array([found.sources[source] for source in sources])))
                    found.networks.extend([Network(inputs)] * (shape == len(found.networks)))
                found.task_of.append(known[key][0])
                tensors += known[key][1]
            self._whole = found
        yield self._whole

    @property
    def merged(self) -> Merged:
        *_, whole = self.merging()
        return whole


def _is_hopeless(cone: Cone, network: Network) -> bool:
    """Time order holds every wire at once, and the greedy order gives up. Their trees could take gigabytes."""
    if cone.wires <= HOPELESS_BITS:
        return False
    labels = {label for term in network.inputs for label in term}
    return len(orders.greedy_elimination(network, HOPELESS_BITS)) < len(labels)


_cache = SizedCache[Cones](lambda cones: cones.nbytes)


def cones_of(question: Question) -> Cones:
    return _cache.use(question.name, _cache.get(question.name) or Cones(question), _CACHED_BYTES)
