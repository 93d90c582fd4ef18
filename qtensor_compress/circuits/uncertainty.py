"""What the roundings of a state do to the mean of a function of its strings. ``docs/accuracy.md`` derives it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..runtime.norms import Noise


def kept_share(noise: Sequence[Noise]) -> float:
    """Of a state's squared norm, what is not noise."""
    return math.prod(1 - made for made, _, _ in noise)


def lopsided_share(noise: Sequence[Noise], size: int) -> float:
    """Times a sum's deviation in a uniform state, this bounds what noise adds to it.

    Noise on a state that lacks d wires is uniform only on the others. It then holds 2^d - 1 Pauli strings' worth.
    """
    return sum(made * math.sqrt(max(0, size / own - 1)) + abs(even - made) for made, even, own in noise)


class Moments(NamedTuple):
    """Of a function, or in arrays of several."""

    variance: Any
    #: Over all strings alike: the variance, and the mean distance from the mean.
    uniform_variance: Any
    uniform_distance: Any
    #: The mean in the state, less the uniform one.
    shift: Any

    @classmethod
    def of(cls, values: np.ndarray, chances: np.ndarray, shares: np.ndarray) -> "Moments":
        """For bins with these probabilities, and these ``shares`` of all strings."""
        centred = values - shares @ values
        shift = chances @ centred
        return cls(chances @ (centred - shift) ** 2, shares @ centred**2, shares @ np.abs(centred), shift)

    @classmethod
    def of_sets(cls, chances: Any, shares: Any) -> "Moments":
        """Of the functions that are 1 on a set of strings, and 0 elsewhere."""
        return cls(chances * (1 - chances), shares * (1 - shares), 2 * shares * (1 - shares), chances - shares)


class Uncertainty(NamedTuple):
    #: Of the squared norm, what is not noise.
    kept: float = 1.0
    #: The scatter's variance has these times the variance, the uniform variance and the squared shift.
    cross: float = 0.0
    square: float = 0.0
    norm: float = 0.0
    #: Each bounds the bias from states that were not whole: times the uniform deviation, and the uniform distance.
    lopsided: float = 0.0
    peaked: float = 0.0
    #: The relative L2 error of the arithmetic, and the most that the histogram moves a square, over the mean one.
    arithmetic: float = 0.0
    grain: float = 0.0

    @classmethod
    def of(cls, noise: Sequence[Noise], size: int) -> "Uncertainty":
        """After these roundings of a state that has ``size`` independent amplitudes when it is whole."""
        before, cross, square, norm, peaked = 1.0, 0.0, 0.0, 0.0, 0.0
        for made, _, own in noise:
            after = before / (1 - made)  # squared norms, of which 1 is the state's
            with_state, with_noise = 2 * (after - before) / own, ((after - 1) ** 2 - (before - 1) ** 2) / own
            cross, square = cross + with_state, square + with_noise
            norm += (with_state * (after - 1) ** 2 + with_noise) / after**2
            peaked += (after - before) * size / own / 2 * (own < size)
            before = after
        return cls(kept_share(noise), cross, square, norm, lopsided_share(noise, size), peaked)

    def within(self, share: float) -> "Uncertainty":
        """For a share of the strings that holds all of the state, and so only that share of the noise."""
        return self._replace(kept=self.kept / (self.kept + share * (1 - self.kept)))

    def scatter(self, variance: Any, uniform_variance: Any, shift: Any) -> Any:
        return np.sqrt(self.cross * variance + self.square * uniform_variance + self.norm * shift**2)

    def from_compression(self, moments: Moments) -> Any:
        variance, uniform_variance, uniform_distance, shift = moments
        bias = np.minimum(self.lopsided * np.sqrt(uniform_variance), self.peaked * uniform_distance)
        return np.hypot(self.scatter(variance, uniform_variance, shift), bias)

    def error(self, moments: Moments) -> Any:
        """One standard deviation, from all causes."""
        rounded = self.grain / self.kept * (moments.uniform_distance + np.abs(moments.shift))
        return np.hypot(self.from_compression(moments), 2 * self.arithmetic * np.sqrt(moments.variance) + rounded)
