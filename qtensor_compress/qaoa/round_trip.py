"""The network of the adjoint method: out to the final state, the turn, and back. ``adjoint.py`` explains it."""

import functools
import itertools

import numpy as np

from ..planning.network import Labels, Network
from .problem import Problem
from .state import State
from .turn import Turn


class RoundTrip:
    """For the gradient of <C> or, given a light cone's ``depths``, of the product of Z on the ``observed`` qubits."""

    def __init__(self, problem: Problem, layers: int, depths: Labels | None = None, observed: Labels = ()) -> None:
        state = State(problem, layers, depths)
        outward, count, self.layers, self.gates = state.network, len(state.qubits), layers, state.gates
        # The way back mirrors the way out, with new labels for all but the final state's.
        shift = 1 + max(max(labels) for labels in outward.inputs)
        back = {x: x if x in outward.output else x + shift for labels in outward.inputs for x in labels}
        #: What is measured in the final state, and the cost at the end of the way back: coefficients and labels.
        self.observable = [(c, state.labels(qubits)) for c, qubits in ([(1.0, observed)] if depths else problem.terms)]
        self.last_cost = [(c, tuple(back[state.place[q]] for q in qubits)) for c, qubits in problem.terms]
        self.turn = Turn(self.observable, itertools.count(2 * shift), outward.symmetric)
        stops = [len(outward.inputs), len(outward.inputs) + len(self.turn.inputs)]
        # On the way out, each mixer follows the phases that start at its qubit. Going back keeps that pattern.
        returning: list[int] = []
        for layer in reversed(range(layers)):
            for place in range(count):
                if (layer, place) in state.mixers:
                    returning += [*state.phases.get((layer + 1, place), ()), state.mixers[layer, place]]
            stops.append(stops[1] + len(returning))
        inputs = (*outward.inputs, *self.turn.inputs, *(tuple(back[x] for x in outward.inputs[n]) for n in returning))
        output = tuple(back[label] for label in range(count))
        self.network = Network(inputs, output, True, outward.symmetric, tuple(stops))

        gates, links, undone = [*self.gates], np.arange(len(self.turn.inputs)), state.sources[returning]
        #: For each sign, each input's number among ``arrays``. Passes that measure read ``coefficients`` instead.
        self.sources = {
            sign: np.concatenate([state.sources, len(gates) + len(links) * (sign < 0) + links, undone])
            for sign in (1, -1)
        }
        #: The coefficient of each input of the way back, in a ``unit`` that suits float32.
        self.unit = max(abs(coefficient) for coefficient, _ in problem.terms) or 1.0
        self.coefficients = np.array([0.0] * stops[1] + [gates[n].coefficient / self.unit for n in undone])

    def arrays(self, gamma: np.ndarray, beta: np.ndarray) -> list[np.ndarray]:
        return [*self.gates.arrays(gamma, beta), *self.turn.arrays(1), *self.turn.arrays(-1)]

    def stage_angles(self, gamma: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """γ, for coefficients in their unit, and β. The first stage has no phases."""
        return np.stack([np.append(0.0, self.unit * gamma[:0:-1]), beta[::-1]], axis=1)


round_trip = functools.lru_cache(maxsize=4)(RoundTrip)
