"""A gradient and its error, from what a round trip read on its way; and the noise that a trip can afford.

Each sign gives a row of *readings* at ψ, one after the turn, and one after each layer's mixers are undone. A row holds
the state's mean square, <C> and <ΣX>, all freed of the noise; then the noise so far, as it was made, as it would be if
it were even, and per element (see ``Noise``). Checkpoints store these rows. ``docs/accuracy.md`` derives the error.
"""

import math
from collections.abc import Sequence

import numpy as np

from .round_trip import RoundTrip

SIGNS = (1, -1)
COST, MIXER, NOISE, COLUMNS = 1, 2, slice(3, 6), 6
#: Past this share of the state, more noise saves few bits and drowns the small amplitudes that make blocks short.
_MOST_NOISE = 0.2
#: Of an open trip, the bias of a derivative, relative to its size, for each unit of noise that small amplitudes lack.
_UNEVEN_BIAS = 0.5


class Readings:
    """The columns of both signs' rows, as arrays by sign and row. Derivatives by γ are divided by ``weight``."""

    def __init__(self, rows: Sequence[np.ndarray], trip: RoundTrip, weight: float) -> None:
        columns = np.concatenate(rows).reshape(len(SIGNS), -1, COLUMNS).transpose(2, 0, 1)
        mean_square, self.cost, self.mixer, self.made, self.even, self.per_element = columns
        self.trip, self.weight, self.growth = trip, weight, float(np.mean(mean_square[:, 1] / mean_square[:, 0]))
        #: From a difference of normalised expectations to a derivative.
        self.leverage = self.growth * trip.turn.leverage

    def gradient(self) -> np.ndarray:
        """The expectation, then its derivatives by γ, then those by β."""
        by_gamma, by_beta = ((plus - minus)[:1:-1] * self.leverage for plus, minus in (self.cost, self.mixer))
        return np.array([self.cost[:, 0].mean(), *by_gamma / self.weight, *by_beta])

    def error(self) -> float:
        """One standard deviation of the gradient's norm, for a trip of the whole state."""
        turn, offset = self.trip.turn, 0.0 if self.trip.closed else float(self.cost[:, 0].mean())
        deviation = max(turn.spread, turn.cost_deviation(self.growth, offset))
        means = (self.mixer**2 + (self.cost / self.weight) ** 2)[:, 2:]
        # Noise is a second population, in which every generator has a mean of zero.
        variances = self.trip.mixer_variance + (deviation / self.weight) ** 2 + self.made[:, 2:] * means
        # That of the way out is the same for both signs, and so escapes the leverage.
        spared = self.per_element[:, :1] * max(0, 1 - (deviation / self.leverage) ** 2) * self.trip.closed
        scatter = self.leverage * math.sqrt(2 * np.sum(variances * (self.per_element[:, 2:] - spared)))
        size = max(float(np.hypot.reduce(self.gradient())), turn.spread)
        return math.hypot(scatter, _UNEVEN_BIAS * np.abs(self.even - self.made).max() * size)


def affordable_noise(trip: RoundTrip, weight: float, error: float, compress_above: int | None) -> float:
    """The share of noise, in all roundings together, at which ``Readings.error`` should come to ``error``."""
    bits, turn = trip.qubits - trip.network.symmetric, trip.turn
    elements = 2.0 ** min(bits, bits if compress_above is None else compress_above + 6)
    leverage = (1 + (turn.kappa * turn.spread) ** 2 * turn.coherence) / (2 * turn.kappa)
    phases = sum((coefficient / weight) ** 2 for coefficient, _ in trip.first_cost)
    variance = trip.mixer_variance + phases * trip.coherence
    # It solves noise * (variance + noise * means) = budget.
    budget, means = (error / leverage) ** 2 * elements / (4 * trip.layers), trip.qubits**2
    return min(_MOST_NOISE, 2 * budget / (variance + math.sqrt(variance**2 + 4 * means * budget)))
