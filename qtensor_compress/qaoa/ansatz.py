"""The circuit and the observable of QAOA. Its parameters are every γ, and then every β, layer by layer."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..circuits.circuit import AnyGate, Circuit
from ..circuits.conservation import sector_after
from ..circuits.evolutions import Evolution
from ..circuits.expectations import Request
from ..circuits.gates import Rotation
from ..circuits.lowering import Lowered, Point
from ..circuits.observable import Observable, Term
from ..circuits.question import Experiment
from ..circuits.sectors import EVERYTHING, Sector
from .angles import Angles
from .initial import Initial, Plus, as_initial
from .mixers import Layer, Mixer, XMixer, as_mixer
from .problem import Problem, typical_weight


class Variation(NamedTuple):
    mixer: Mixer = XMixer()
    initial: Initial = Plus()

    @classmethod
    def of(cls, mixer: Any, initial: Any) -> "Variation":
        return cls(as_mixer(mixer), as_initial(initial))


PLAIN = Variation()


def observable_of(problem: Problem) -> Observable:
    terms = tuple(Term(coefficient, qubits, "Z" * len(qubits)) for coefficient, qubits in problem.terms)
    return Observable(terms, problem.constant, problem.scale)


@functools.lru_cache(maxsize=2)
def layer_of(problem: Problem, variation: Variation) -> Layer:
    return variation.mixer.layer(problem, variation.initial)


@functools.lru_cache(maxsize=2)
def sector_of(problem: Problem, variation: Variation) -> Sector:
    """The strings that the state keeps to, at any angles."""
    if isinstance(variation.initial, Plus):
        return EVERYTHING
    kept = variation.mixer.ones(layer_of(problem, variation), problem.qubits)
    if len(kept.leaks) == problem.qubits:
        return EVERYTHING
    return sector_after([variation.initial.ones(problem), kept], problem.qubits)


def _names(name: str, layers: int, shape: tuple[int, ...], parts: int, part: str) -> list[list[str]]:
    """For each layer, the angle of each part."""
    if not shape:
        return [[f"{name}[{layer}]"] * parts for layer in range(layers)]
    if shape != (parts,):
        raise ValueError(
            f"{name} has shape {(layers, *shape)}. Give a flat list with an angle for each layer, or the shape "
            f"{(layers, parts)} for an angle for each {part} in each layer."
        )
    return [[f"{name}[{layer},{n}]" for n in range(parts)] for layer in range(layers)]


class Round(NamedTuple):
    """The gates of one layer, and the names of its mixer's angles."""

    phases: list[Rotation]
    mixing: list[AnyGate]
    betas: list[str]


class Ansatz:
    """``shapes`` are those of one layer's γ and β. If it is ``sloped``, it has the form that a gradient needs."""

    def __init__(
        self,
        problem: Problem,
        layers: int,
        variation: Variation = PLAIN,
        shapes: tuple[tuple[int, ...], ...] = ((), ()),
        sloped: bool = False,
    ) -> None:
        self.problem, self.variation, cost = problem, variation, observable_of(problem)
        start, mixer = variation.initial.circuit(problem), layer_of(problem, variation)
        gammas = _names("gamma", layers, shapes[0], len(cost.terms) if shapes[0] else 1, "term")
        betas = _names("beta", layers, shapes[1], mixer.parts if shapes[1] else max(1, mixer.parts), mixer.part)
        phases = [Observable((term,)) for term in cost.terms] if shapes[0] else [cost]
        self.start = start.gates
        self.layers = [
            Round([*map(Rotation, phases, gamma)], [*mixer.gates(beta[: mixer.parts])], beta)
            for gamma, beta in zip(gammas, betas, strict=True)
        ]
        gates = [*self.start, *(gate for layer in self.layers for gate in (*layer.phases, *layer.mixing))]
        if sloped:
            apart = (gate.rotations(problem.qubits) if isinstance(gate, Evolution) else [gate] for gate in gates)
            gates = [gate for own in apart for gate in own]
        by_gamma, by_beta = ([*dict.fromkeys(name for row in own for name in row)] for own in (gammas, betas))
        self.circuit = Circuit(
            problem.qubits + (sloped and any(problem.qubits in gate.all_qubits for gate in gates)),
            tuple(gates),
            start.notes + mixer.source.notes,
            parameters=(*by_gamma, *by_beta),
            phase_doubt=start.phase_doubt or mixer.source.phase_doubt,
        )
        #: What stands for the circuit in a checkpoint, unless that must be all of it.
        self.name = problem.terms if variation == PLAIN and not any(shapes) else None
        self._cost, self._units = cost, np.repeat([typical_weight(problem), 1.0], [len(by_gamma), len(by_beta)])

    @functools.cached_property
    def lowered(self) -> Lowered:
        return Lowered(self.circuit)

    @functools.cached_property
    def experiment(self) -> Experiment:
        return Experiment(self.lowered, [self._cost], self.name)

    @property
    def sector(self) -> Sector:
        return sector_of(self.problem, self.variation)

    @functools.cached_property
    def within_sector(self) -> Experiment:
        """It also observes each qubit that the sector counts, so that the state holds them all, and no symmetry."""
        cost, watched = self._cost, [Term(0.0, (q,), "Z") for group in self.sector.groups for q in group.qubits]
        observable = Observable((*cost.terms, *watched), cost.constant, cost.scale)
        return Experiment(self.lowered, [observable]) if watched else self.experiment

    def at(self, angles: Angles) -> Point:
        """Derivatives by γ count over the typical weight."""
        return self.lowered.at(np.concatenate(angles, axis=None), self._units)


ansatz_of = functools.lru_cache(maxsize=4)(Ansatz)


def ansatz_for(problem: Problem, angles: Angles, variation: Variation, sloped: bool = False) -> Ansatz:
    shapes = tuple(np.shape(own)[1:] for own in angles)
    same_form = isinstance(variation.mixer, XMixer)
    return ansatz_of(problem, len(angles[0]), variation, shapes, sloped and not same_form)


def request(
    problem: Problem, angles: Angles, route: str, sloped: bool = False, variation: Variation = PLAIN
) -> Request:
    if variation == PLAIN and not len(angles[0]):
        angles = (np.zeros(1), np.zeros(1))  # depth 0 is one layer that does nothing
    ansatz = ansatz_for(problem, angles, variation, sloped)
    return Request(ansatz.experiment, ansatz.at(angles), route, sloped)
