"""The circuit and the observable of QAOA. Its parameters are every γ, and then every β."""

import functools

import numpy as np

from ..circuits.circuit import Circuit
from ..circuits.expectations import Request
from ..circuits.gates import HADAMARD, Gate, Rotation
from ..circuits.lowering import Lowered, Point
from ..circuits.observable import Observable, Term
from ..circuits.question import Experiment
from .angles import Angles
from .problem import Problem, typical_weight


def observable_of(problem: Problem) -> Observable:
    terms = tuple(Term(coefficient, qubits, "Z" * len(qubits)) for coefficient, qubits in problem.terms)
    return Observable(terms, problem.constant, problem.scale)


class Ansatz:
    """A qubit in no term stays |+>, so it needs no mixer."""

    def __init__(self, problem: Problem, layers: int) -> None:
        self.problem, cost = problem, observable_of(problem)
        mixer = Observable(tuple(Term(1.0, (qubit,), "X") for qubit in cost.qubits))
        gammas, betas = ([f"{name}[{layer}]" for layer in range(layers)] for name in ("gamma", "beta"))
        gates: list[Gate | Rotation] = [Gate(HADAMARD, [qubit]) for qubit in range(problem.qubits)]
        for gamma, beta in zip(gammas, betas, strict=True):
            gates += Rotation(cost, gamma), Rotation(mixer, beta)
        self.lowered = Lowered(Circuit(problem.qubits, tuple(gates), parameters=(*gammas, *betas)))
        self.experiment = Experiment(self.lowered, [cost], problem.terms)
        self._units = np.repeat([typical_weight(problem), 1.0], layers)

    def at(self, angles: Angles) -> Point:
        """Derivatives by γ count over the typical weight."""
        return self.lowered.at(np.concatenate(angles), self._units)


ansatz_of = functools.lru_cache(maxsize=2)(Ansatz)


def request(problem: Problem, angles: Angles, route: str, sloped: bool = False) -> Request:
    if not len(angles[0]):
        angles = (np.zeros(1), np.zeros(1))  # depth 0 is one layer that does nothing
    ansatz = ansatz_of(problem, len(angles[0]))
    return Request(ansatz.experiment, ansatz.at(angles), route, sloped)
