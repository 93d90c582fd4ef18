"""A gradient and its error, from what a round trip read on its way; and the noise that a trip can afford.

Each sign gives a row at ψ, one after the turn, and one for each angle. A row holds the state's mean square and an
expectation, both freed of the noise: of the observable at ψ, and otherwise of the angle's generator. Then come the
noise so far, its lopsided share, and its share for each element. Checkpoints store these rows.

A derivative is a difference of two expectations of a generator G, times a *leverage* near 1 / 2κ. Each scatters as
``docs/accuracy.md`` derives, with G for C. That is added up over parameters and signs, and its root is multiplied by
the leverage. The noise of the way out is the same for both signs, and so escapes it. Var C is measured, by the norm
after the turn, and Var G is guessed (``variances.py``).
"""

import math
from collections.abc import Sequence

import numpy as np

from ..lowering import Point
from ..state_job import MOST_NOISE
from .round_trip import RoundTrip

SIGNS = (1, -1)
MEAN, NOISE, COLUMNS = 1, slice(2, 5), 5


def _from_layers(rows: np.ndarray, layers: int) -> np.ndarray:
    """Format 1 of checkpoints has a row for each layer of QAOA, the last first, with a column for each generator."""
    rows = rows.reshape(-1, 2 + layers, COLUMNS + 1) * [1, 1, 1, 1, 0, 1]
    by_gamma, by_beta = np.delete(rows, 2, axis=2), np.delete(rows, 1, axis=2)
    return np.concatenate([by_gamma[:, :2], by_gamma[:, :1:-1], by_beta[:, :1:-1]], axis=1).reshape(-1, COLUMNS)


class Readings:
    """The columns of both signs' rows, as arrays by sign and row."""

    def __init__(self, parts: Sequence[np.ndarray], trip: RoundTrip, point: Point) -> None:
        rows = [part if part.shape[1] == COLUMNS else _from_layers(part, len(point.units) // 2) for part in parts]
        columns = np.concatenate(rows).reshape(len(SIGNS), -1, COLUMNS).transpose(2, 0, 1)
        mean_square, self.means, self.noise, self.lopsided, self.per_element = columns
        self.trip, self.point, self.growth = trip, point, float(np.mean(mean_square[:, 1] / mean_square[:, 0]))
        #: From a difference of normalised expectations to a derivative.
        self.leverage = self.growth * trip.turn.leverage

    def gradient(self) -> np.ndarray:
        """The expectation, then its derivatives."""
        plus, minus = self.means[:, 2:]
        return np.array([self.means[:, 0].mean(), *self.point.by_parameters((plus - minus) * self.leverage)])

    def error(self) -> float:
        """One standard deviation of the gradient's norm."""
        turn, sensitivities, (guesses, _, alike) = self.trip.turn, self.point.sensitivities, self.trip.variances
        deviation, variances = max(turn.spread, turn.cost_deviation(self.growth)), np.zeros(len(sensitivities))
        for angle, guess in guesses.items():
            variances[angle] = guess * ((deviation / turn.spread) ** 2 / turn.coherence if angle in alike else 1)
        # Noise is a second population, in which every generator has a mean of zero.
        variances = variances * sensitivities**2 + self.noise[:, 2:] * (self.means[:, 2:] * sensitivities) ** 2
        # That of the way out is the same for both signs, and so escapes the leverage.
        spared = self.per_element[:, :1] * max(0, 1 - (deviation / self.leverage) ** 2)
        scatter = self.leverage * math.sqrt(2 * np.sum(variances * np.maximum(0, self.per_element[:, 2:] - spared)))
        of_value = deviation * math.sqrt(2 * self.per_element[0, 0] * len(self.trip.readings))
        return math.hypot(scatter, of_value, 2 * turn.spread * self.lopsided[0, 0])


def affordable_noise(trip: RoundTrip, sensitivities: np.ndarray, error: float) -> float:
    """The share of noise, in all roundings together, at which the scatter should come to ``error``."""
    turn, elements = trip.turn, 2.0 ** (len(trip.state.wires) - trip.network.halvings)
    leverage = (1 + (turn.kappa * turn.spread) ** 2 * turn.coherence) / (2 * turn.kappa)
    variance, means = (sum(x * sensitivities[n] ** 2 for n, x in each.items()) for each in trip.variances[:2])
    # It solves noise * (variance + noise * means) = budget, with the value as one more generator.
    budget, variance = (error / leverage) ** 2 * elements / 4, variance + 1
    return min(MOST_NOISE, 2 * budget / (variance + math.sqrt(variance**2 + 4 * means * budget)))
