"""The angles that a search may try: those within bounds, or those with few frequencies."""

import reprlib
from typing import Any

import numpy as np

from .angles import Angles, shaped
from .schedules import waves
from .terms import whole


def _checked_bounds(bounds: Any, p: int) -> np.ndarray:
    """By γ or β, by layer, and by lower or upper."""
    wanted = f"bounds is a pair (low, high) for γ and one for β, or one for each of the {2 * p} angles"
    try:
        pairs = [(-np.inf if low is None else low, np.inf if high is None else high) for low, high in bounds]
        array = np.array(pairs, float)
    except (TypeError, ValueError):
        raise ValueError(f"{wanted}, not {reprlib.repr(bounds)}.") from None
    if array.shape not in ((2, 2), (2 * p, 2)):
        raise ValueError(f"{wanted}, but has {len(array)} pairs.")
    if not ((array[:, 0] <= array[:, 1]) & (array[:, 0] < np.inf) & (array[:, 1] > -np.inf)).all():
        raise ValueError(f"Each lower bound must be at most its upper bound, but they are {reprlib.repr(bounds)}.")
    return np.broadcast_to(array.reshape(2, -1, 2), (2, p, 2))


class Limits:
    """For angles of depth ``p``. Shallower ones have the bounds of the first layers, and a row has its layer's."""

    def __init__(self, p: int, bounds: Any, frequencies: int | None) -> None:
        if bounds is not None and frequencies is not None:
            raise ValueError("A search over frequencies moves all layers together, so it cannot keep bounds. Give one.")
        self.bounded = bounds is not None
        self._bounds = _checked_bounds([(None, None)] * 2 if bounds is None else bounds, p)
        self._frequencies = frequencies if frequencies is None else whole(frequencies, "frequencies")

    def ends(self, like: Angles) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper bounds of every γ, and then every β."""
        rows = (np.repeat(own[: len(x)], x[0].size, axis=0) for own, x in zip(self._bounds, like, strict=True))
        low, high = np.concatenate([*rows]).T
        return low, high

    def directions(self, layers: int) -> Angles:
        """For γ and for β, orthonormal columns that span the layers' angles."""
        if self._frequencies is None:
            return np.eye(layers), np.eye(layers)
        sines, cosines = waves(layers, min(layers, self._frequencies))
        return sines * (2 / layers) ** 0.5, cosines * (2 / layers) ** 0.5

    def nearest(self, angles: Angles) -> Angles:
        if self._frequencies is not None:
            gamma, beta = (own @ (own.T @ x) for own, x in zip(self.directions(len(angles[0])), angles, strict=True))
            return gamma, beta
        return shaped(np.clip(np.concatenate(angles, axis=None), *self.ends(angles)), angles)

    def checked(self, angles: Angles) -> Angles:
        """A start that the user gave."""
        flat, (low, high) = np.concatenate(angles, axis=None), self.ends(angles)
        for n in np.flatnonzero((flat < low) | (flat > high)):
            name = "gamma" if n < angles[0].size else "beta"
            raise ValueError(f"The start has a {name} of {flat[n]:g}, outside its bounds of {low[n]:g} to {high[n]:g}.")
        return self.nearest(angles)
