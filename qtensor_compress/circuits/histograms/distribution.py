"""The probabilities of a cost's values, and the figures that follow from them.

Bins of probability p, over which a function varies by Δ, add sqrt(Σ p² Δ² / 12) to the error of its mean. The
tolerance leaves that out: more ``bins`` lower it. CVaR is t plus the mean of (C - t) / alpha over the costs better than
the quantile t. An error in t has no effect to first order, so it has the estimate of that mean.
"""

import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from ...options import SIGMAS
from ...report import Report
from ..uncertainty import Moments
from .job import Binned


class Estimate(float):
    """A float that also has an ``error_estimate``, which is one standard deviation."""

    error_estimate: float

    def __new__(cls, value: float, error_estimate: float = 0.0) -> "Estimate":
        self = super().__new__(cls, value)
        self.error_estimate = float(error_estimate)
        return self

    @property
    def value(self) -> float:
        return float(self)


def checked_alpha(alpha: Any) -> float:
    if isinstance(alpha, bool) or not isinstance(alpha, numbers.Real):
        raise TypeError(f"alpha must be a number, not {type(alpha).__name__}.")
    if not 0 < float(alpha) <= 1:
        raise ValueError(f"alpha is the share of the best outcomes: above 0, and at most 1. It cannot be {alpha}.")
    return float(alpha)


def _applied(function: Callable[[np.ndarray], Any], costs: np.ndarray) -> np.ndarray:
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(function(costs.copy()))
    except (TypeError, ValueError) as error:
        error.add_note("mean calls its function with an array of costs. For one that takes a number, use np.vectorize.")
        raise
    if values.shape != costs.shape:
        raise ValueError(
            f"The function must give one value for each cost, in an array of shape {costs.shape}, not {values.shape}."
        )
    if values.dtype.kind not in "biuf":
        raise TypeError(f"The function must give real numbers, not {values.dtype}.")
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise ValueError(f"The function is {values[bad[0]]} at the cost {costs[bad[0]]:g}, so it has no mean.")
    return values.astype(np.float64)


def _first_half(unbiased: np.ndarray) -> np.ndarray:
    """Up to the median. What a bin lacks of zero comes off the next ones, so the sum over a tail stays as it was."""
    return np.diff(np.maximum.accumulate(np.cumsum(unbiased).clip(0, 0.5)), prepend=0)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CostDistribution:
    """Its arrays have an entry for each cost that some string has, or each bin of such costs, in ascending order."""

    #: The least and the greatest cost in each bin.
    lows: np.ndarray
    highs: np.ndarray
    #: The strings in each bin, whatever their probability.
    counts: np.ndarray
    #: Whether the best cost is the highest.
    maximize: bool
    #: The most that a cost is off by. It is 0 where the coefficients have a common unit.
    cost_error: float
    report: Report
    _binned: Binned

    def __repr__(self) -> str:
        kind, best = "bins" if self.binned else "costs", f"{self.optimum:g} has {self.optimum_probability:.4g}"
        return f"<CostDistribution: {len(self.lows)} {kind}, mean {self.value:.6g}; the optimum {best}>"

    @property
    def costs(self) -> np.ndarray:
        """Of a bin, its middle."""
        return self.lows + (self.highs - self.lows) / 2

    @property
    def binned(self) -> bool:
        """Whether any entry stands for more than one cost."""
        return bool((self.highs - self.lows > 2 * self.cost_error).any())

    @property
    def probabilities(self) -> np.ndarray:
        """They are never negative, and add up to 1.

        What a bin lacks of zero comes off its neighbours towards the median, which keeps the sums over tails.
        """
        unbiased = self._binned.unbiased
        return _first_half(unbiased) + _first_half(unbiased[::-1])[::-1]

    @property
    def error_estimates(self) -> np.ndarray:
        """Of each probability."""
        unbiased = self._binned.unbiased
        errors = self._binned.uncertainty.error(Moments.of_sets(unbiased.clip(0, 1), self._binned.shares))
        return np.hypot(errors, self.probabilities - unbiased.clip(0, 1))

    @property
    def _best(self) -> int:
        return -1 if self.maximize else 0

    @property
    def optimum(self) -> float:
        """The best cost of any string, however unlikely."""
        return float(self.costs[self._best])

    @property
    def optimum_probability(self) -> Estimate:
        return Estimate(self.probabilities[self._best], self.error_estimates[self._best])

    @property
    def value(self) -> Estimate:
        """The mean cost."""
        return self.mean()

    def mean(self, f: Callable[[np.ndarray], Any] = np.asarray) -> Estimate:
        """Of a function that takes an array of costs, and gives a real number for each.

        It is unbiased, so the mean of a function that is never negative may be, within its error.
        """
        if not callable(f):
            raise TypeError(f"mean takes a function of an array of costs, not {type(f).__name__}.")
        costs, binned, chances = self.costs, self._binned, self.probabilities
        values = _applied(f, costs)
        ends = [_applied(f, own) for own in (self.lows, self.highs)] if self.binned else []
        unit = np.abs([values, *ends]).max() or 1.0  # keeps the squares in range
        errors = [
            binned.uncertainty.error(Moments.of(values / unit, chances, binned.shares)),
            # A bin's mean may lie anywhere in its range.
            np.linalg.norm(chances * np.ptp(np.divide([values, *ends], unit), axis=0)) / math.sqrt(12),
        ]
        if self.cost_error:
            reach = self.cost_error / np.maximum(np.diff(costs), self.cost_error)
            errors.append((chances[1:] + chances[:-1]) / 2 @ (np.abs(np.diff(values / unit)) * reach))
        return Estimate(binned.unbiased @ values, unit * math.hypot(*errors))

    def _beyond(self, entry: int, alpha: float) -> Estimate:
        """The CVaR, if the best share ``alpha`` ends in this entry. To first order it does not matter which that is."""
        edge, nearer = self.costs[entry], np.maximum if self.maximize else np.minimum
        gain = self.mean(lambda costs: nearer(costs, edge) - edge)
        low, high = sorted((self.optimum, edge))
        most = high - low + self.highs[entry] - self.lows[entry]
        value, error = edge + float(gain) / alpha, math.hypot(min(most, gain.error_estimate / alpha), self.cost_error)
        return Estimate(min(max(value, low), high), error)

    def cvar(self, alpha: float) -> Estimate:
        """The conditional value at risk: the mean cost of the best share ``alpha`` of the outcomes."""
        alpha, binned = checked_alpha(alpha), self._binned
        order = np.arange(len(self.lows))[:: -1 if self.maximize else 1]
        chances, shares = (np.cumsum(own[order]).clip(0, 1) for own in (self.probabilities, binned.shares))
        # If noise has inflated the tail, the share ends later, and more of the tail's error counts.
        surely = chances - SIGMAS * binned.uncertainty.error(Moments.of_sets(chances, shares))
        likely, late = (
            self._beyond(order[np.argmax(np.append(own[:-1] > alpha, True))], alpha) for own in (chances, surely)
        )
        return Estimate(likely, max(likely.error_estimate, late.error_estimate))
