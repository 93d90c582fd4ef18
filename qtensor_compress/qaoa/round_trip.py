"""The network of the adjoint method: out to the final state, the turn, and back. ``adjoint.py`` explains it."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..network.network import Labels, Network
from .problem import Problem
from .state import State
from .turn import Turn
from .variances import coherence, mixer_variance


class RoundTrip:
    """For the gradient of <C> or, given a light cone's ``depths``, of the product of Z on the ``observed`` qubits."""

    #: A last stage undoes the first phases, and projects each qubit onto |+>. See also ``open_trip.py``.
    closed, turn_kind = True, Turn

    def __init__(self, problem: Problem, layers: int, depths: Labels | None = None, observed: Labels = ()) -> None:
        self.state = state = State(problem, layers, depths)
        outward, self.qubits, self.layers = state.network, len(state.qubits), layers
        # The way back mirrors the way out, with new labels for all but the final state's.
        shift = 1 + max(max(labels) for labels in outward.inputs)
        back = {x: x if x in outward.output else x + shift for labels in outward.inputs for x in labels}
        #: What is measured in the final state, and the cost of the first layer: coefficients and labels.
        self.observable = [(c, state.labels(qubits)) for c, qubits in ([(1.0, observed)] if depths else problem.terms)]
        self.first_cost = [(c, tuple(back[state.place[q]] for q in qubits)) for c, qubits in problem.terms]
        spare = itertools.count(2 * shift)
        self.turn = self.turn_kind(self.observable, spare, outward.symmetric)
        #: How many stages of the way back measure. A closed trip adds its projections, and their norm.
        self.stages = layers + 2 * self.closed
        inputs = [*outward.inputs, *self.turn.inputs]
        stops, undone = [len(outward.inputs), len(inputs)], list[int]()
        #: For each input of the way out, the one that undoes it; and for each place, the one that projects it.
        self._undoing: dict[int, int] = {}
        self._projecting: dict[int, int] = {}
        for layer in reversed(range(-self.closed, layers)):
            for place in range(self.qubits):
                if layer < 0 or (layer, place) in state.mixers:
                    mixer = [state.mixers[layer, place]] if layer >= 0 else []
                    for number in (*state.phases.get((layer + 1, place), ()), *mixer):
                        self._undoing[number] = len(inputs)
                        inputs.append(tuple(back[x] for x in outward.inputs[number]))
                        undone.append(number)
                if layer < 0:
                    # It has the shape of a mixer, whose new label is summed at once.
                    self._projecting[place] = len(inputs)
                    inputs.append((next(spare), back[place]))
                    undone.append(min(state.mixers.values()))
            stops.append(len(inputs))
        output = () if self.closed else tuple(back[place] for place in range(self.qubits))
        self.network = Network(tuple(inputs), output, True, outward.symmetric, tuple(stops))

        gates, links = [*state.gates], np.arange(len(self.turn.inputs))
        #: For each sign, each input's number among ``arrays``. Passes that measure read ``coefficients`` instead.
        self.sources = {
            sign: np.concatenate([state.sources, len(gates) + len(links) * (sign < 0) + links, state.sources[undone]])
            for sign in (1, -1)
        }
        #: The coefficient of each input of the way back, in a ``unit`` that suits float32; then the scalar one's.
        self.unit = max(abs(coefficient) for coefficient, _ in problem.terms) or 1.0
        returning = (gates[n].coefficient / self.unit for n in state.sources[undone])
        self.coefficients = np.array([*[0.0] * stops[1], *returning, 1.0])

    @functools.cached_property
    def coherence(self) -> float:
        """Of the problem's cost. The turn's own is that of what is observed."""
        return coherence(self.first_cost)

    @functools.cached_property
    def mixer_variance(self) -> float:
        return mixer_variance(self.first_cost, self.qubits, self.coherence)

    def _way_back(self) -> Iterator[int]:
        state = self.state
        for place, mixers in reversed(state.stretches):
            for layer, mixed in sorted(mixers, key=lambda mixer: -mixer[0]):
                yield from map(
                    self._undoing.__getitem__, (*state.phases_at(layer + 1, mixed), state.mixers[layer, mixed])
                )
            yield from map(self._undoing.__getitem__, state.phases_at(0, place))
            yield self._projecting[place]

    @functools.cached_property
    def order(self) -> Labels:
        """The inputs, such that the state grows late and shrinks early."""
        turn = range(*self.network.stops[:2])
        return (*self.state.order, *turn, *dict.fromkeys(self._way_back())) if self.closed else ()

    def arrays(self, gamma: np.ndarray, beta: np.ndarray) -> list[np.ndarray]:
        return [*self.state.gates.arrays(gamma, beta), *self.turn.arrays(1), *self.turn.arrays(-1)]

    def centred(self, arrays: Sequence[np.ndarray], mean: float) -> list[np.ndarray]:
        """The same ``arrays``, for a turn by C - ``mean``."""
        return [*arrays[: -2 * len(self.turn.inputs)], *self.turn.arrays(1, mean), *self.turn.arrays(-1, mean)]

    def stage_angles(self, gamma: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """γ, for coefficients in their unit; β; and the offset of a gate's phase. See ``compiler/measuring.py``."""
        angles = np.zeros((self.layers + 2, 3))
        angles[1:-1, 0], angles[:-2, 1], angles[-2, 1:] = self.unit * gamma[::-1], beta[::-1], np.pi / 4
        return angles


round_trip = functools.lru_cache(maxsize=4)(RoundTrip)
