"""The mixers of QAOA. Each is a value that knows no problem until it is asked for its layers.

Every one is exp(-iβB) for a B whose highest state is the natural start, as |+...+> is of ΣX. So angles have the same
signs for all of them.
"""

import abc
import collections
import dataclasses
import functools
import itertools
import reprlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..circuits.circuit import AnyGate, Circuit
from ..circuits.conservation import Changes, kept_by
from ..circuits.evolutions import Evolution, Spectrum
from ..circuits.gates import Expression, Gate, Rotation
from ..circuits.observable import Observable, Term
from .graphs import graph_of, is_graph
from .initial import Initial, Plus, checked_circuit, warm_start
from .per_qubit import PerQubit
from .problem import Problem
from .terms import number_labels, support

_HOPPING = Spectrum(np.array([[0, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0.0]]))  # (XX + YY)/2
_ON_ZERO = Spectrum(np.diag([1.0, 0.0]))
#: An angle at which a mixer does nothing special.
_TYPICAL_ANGLE = 0.739


class Layer(NamedTuple):
    """A mixer on one problem."""

    #: What can have an angle of its own, and how many of those there are.
    part: str
    parts: int
    #: From the name of each part's angle.
    gates: Callable[[Sequence[str]], Iterable[AnyGate]]
    #: Beside the X mixer's, the size of a good β; and about how many bits one move flips.
    beta_scale: float = 1.0
    flips: float = 1.0
    #: The circuit that it was given as, for its notes.
    source: Circuit = Circuit(0)


class Mixer(abc.ABC):
    @abc.abstractmethod
    def layer(self, problem: Problem, initial: Initial) -> Layer: ...

    def ones(self, layer: Layer, qubits: int) -> Changes:
        """The groups that it passes ones around in."""
        circuit = Circuit(qubits, tuple(layer.gates(["beta"] * layer.parts)), parameters=("beta",))
        return kept_by(circuit.matrices([_TYPICAL_ANGLE]))


@dataclasses.dataclass(frozen=True)
class XMixer(Mixer):
    weights: PerQubit | None = None

    def layer(self, problem: Problem, initial: Initial) -> Layer:
        weights = self.weights.on(problem) if self.weights else [1.0] * problem.qubits
        # A qubit in no term stays |+>, where the mixer is only a phase.
        used = {q for _, own in problem.terms for q in own} if isinstance(initial, Plus) else range(problem.qubits)

        @functools.cache
        def generator(*qubits: int) -> Observable:
            terms = tuple(Term(weights[qubit], (qubit,), "X") for qubit in qubits if qubit in used and weights[qubit])
            return Observable(terms, sum(weights[qubit] for qubit in qubits if qubit not in used))

        def gates(angles: Sequence[str]) -> list[Rotation]:
            runs = itertools.groupby(range(problem.qubits), angles.__getitem__)
            return [Rotation(generator(*qubits), angle) for angle, qubits in runs]

        size = float(np.hypot.reduce([0.0, *weights]))
        return Layer("qubit", problem.qubits, gates, problem.qubits**0.5 / size if size else 1.0)


@dataclasses.dataclass(frozen=True)
class XYMixer(Mixer):
    pairs: str | tuple[tuple[Hashable, ...], ...]

    def _qubits(self, problem: Problem) -> list[tuple[int, ...]]:
        count = problem.qubits
        if self.pairs == "complete":
            return [*itertools.combinations(range(count), 2)]
        if self.pairs == "ring":
            path = [(qubit, qubit + 1) for first in (0, 1) for qubit in range(first, count - 1, 2)]
            return [*path, *[(0, count - 1)] * (count > 2)]
        qubit_of = number_labels(problem.labels)
        return [support(tuple(pair), qubit_of) for pair in self.pairs]

    def layer(self, problem: Problem, initial: Initial) -> Layer:
        pairs = self._qubits(problem)
        degree = max(collections.Counter(itertools.chain(*pairs)).values(), default=1)
        gates = functools.partial(map, functools.partial(Evolution, _HOPPING), pairs)
        return Layer("pair", len(pairs), gates, 2 / degree, 2.0)


@dataclasses.dataclass(frozen=True)
class WarmStartMixer(Mixer):
    state: Initial | None = None

    def layer(self, problem: Problem, initial: Initial) -> Layer:
        if (vectors := (self.state or initial).vectors(problem)) is None:
            raise ValueError(
                "The warm-start mixer turns each qubit about its initial state, so that must be a product: give "
                "initial=warm_start(relaxed), or give the mixer its own relaxed solution."
            )
        spectra = {own: Spectrum(2 * np.outer(own, np.conj(own)) - np.eye(2)) for own in dict.fromkeys(vectors)}

        def gates(angles: Sequence[str]) -> list[Evolution]:
            return [Evolution(spectra[vectors[qubit]], (qubit,), angle) for qubit, angle in enumerate(angles)]

        return Layer("qubit", problem.qubits, gates)


@dataclasses.dataclass(frozen=True)
class GroverMixer(Mixer):
    def layer(self, problem: Problem, initial: Initial) -> Layer:
        if not problem.qubits:
            raise ValueError("Grover's mixer needs a problem with at least one qubit.")
        there = initial.circuit(problem).matrices()
        back, others = [gate.inverse() for gate in reversed(there)], tuple((q, 0) for q in range(1, problem.qubits))

        def gates(angles: Sequence[str]) -> list[AnyGate]:
            return [*back, Evolution(_ON_ZERO, (0,), angles[0], others), *there]

        return Layer("mixer", 1, gates, 2.5, max(1.0, problem.qubits / 4))

    def ones(self, layer: Layer, qubits: int) -> Changes:
        """It only adds a multiple of the initial state."""
        return Changes(())


@dataclasses.dataclass(frozen=True)
class CircuitMixer(Mixer):
    given: Circuit

    def layer(self, problem: Problem, initial: Initial) -> Layer:
        circuit = checked_circuit(self.given, problem, "mixer's", 1)
        return Layer("mixer", 1, lambda angles: [_renamed(gate, angles[0]) for gate in circuit.gates], source=circuit)


def _renamed(gate: AnyGate, name: str) -> AnyGate:
    """With ``name`` for its one parameter, if it has any."""
    if isinstance(gate, Gate) or not gate.parameters:
        return gate
    if isinstance(gate, Evolution):
        return dataclasses.replace(gate, angle=name)
    angle = gate.angle._replace(parameters=(name,)) if isinstance(gate.angle, Expression) else name
    return Rotation(gate.generator, angle)


def x_mixer(weights: Any = None) -> Mixer:
    """exp(-iβ Σ w X), with a weight for each qubit: in their order, or in a mapping by their labels."""
    return XMixer(None if weights is None else PerQubit.of(weights, "weights"))


def xy_mixer(pairs: Any) -> Mixer:
    """exp(-iβ(XX + YY)/2) on each pair of labels, in the order given. It keeps the number of ones.

    ``pairs`` may also be a graph, ``"complete"``, or ``"ring"``: the qubits (0, 1), (2, 3) and so on, then (1, 2),
    (3, 4) and so on, then the last with the first.
    """
    wanted = "pairs is a list of pairs of labels, a graph, 'ring' or 'complete'"
    if isinstance(pairs, str):
        if pairs not in ("ring", "complete"):
            raise ValueError(f"{wanted}, not {pairs!r}.")
        return XYMixer(pairs)
    try:
        listed = tuple(edge[:2] for edge in graph_of(pairs).edges) if is_graph(pairs) else tuple(map(tuple, pairs))
        hash(listed)
    except TypeError:
        raise TypeError(f"{wanted}, not {reprlib.repr(pairs)}.") from None
    for pair in listed:
        if len(pair) != 2 or pair[0] == pair[1]:
            raise ValueError(f"A pair of the XY mixer is two different labels, not {reprlib.repr(pair)}.")
    if not listed:
        raise ValueError("The XY mixer has no pairs, so it would do nothing.")
    return XYMixer(listed)


def warm_start_mixer(relaxed: Any = None, epsilon: float = 0.0) -> Mixer:
    """exp(-iβ(2|s><s| - 1)) on each qubit, for its initial state s; or for its state in ``warm_start(relaxed)``."""
    if relaxed is None and epsilon:
        raise ValueError("epsilon changes a relaxed solution. Give one, or give epsilon to warm_start.")
    return WarmStartMixer(None if relaxed is None else warm_start(relaxed, epsilon))


def grover_mixer() -> Mixer:
    """exp(-iβ|s><s|), for the initial state s."""
    return GroverMixer()


def as_mixer(source: Any) -> Mixer:
    """``None`` is ΣX."""
    if source is None or isinstance(source, Mixer):
        return source or XMixer()
    if isinstance(source, Circuit):
        return CircuitMixer(source)
    raise TypeError(
        "A mixer comes from x_mixer(), xy_mixer(pairs), warm_start_mixer() or grover_mixer(), or is a circuit with one "
        f"parameter, not {reprlib.repr(source)}."
    )
