"""Turns a cost's coefficients into integers, whose sums the kernels get exactly."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

_MOST_REACH = 2**31 - 1
#: Relative to the sum of the coefficients, a difference this small is float64's own.
_NEGLIGIBLE = 2.0**-46


def _common_parts(sizes: np.ndarray, most: int) -> int:
    """Into how many parts to cut the last of ``sizes``, so that each is a whole number of them; or else 0."""
    parts, largest = 1, Fraction(sizes[-1])
    for size in sizes:
        parts = math.lcm(parts, (Fraction(size) / largest).limit_denominator(most).denominator)
        if parts > most:
            return 0
    return parts


class Lattice(NamedTuple):
    """The coefficients are ``unit`` times ``weights``. No cost is moved by more than ``rounding``."""

    unit: float
    weights: np.ndarray
    rounding: float

    @classmethod
    def of(cls, coefficients: np.ndarray) -> "Lattice":
        """Exact for multiples of a common unit, such as integers or short decimals. One at least is not zero."""
        sizes = np.abs(coefficients)
        largest, total = float(sizes.max()), float(sizes.sum())
        # Rounding adds up to a half to each weight.
        most = int((_MOST_REACH - len(sizes)) * (largest / total))
        parts = _common_parts(np.unique(sizes), most) or most
        weights = np.rint(coefficients / largest * parts).astype(np.int64)
        rounding = float(np.abs(coefficients - weights * (largest / parts)).sum())
        return cls(largest / parts, weights, rounding if rounding > _NEGLIGIBLE * total else 0.0)

    @property
    def slack(self) -> int:
        """The most levels, of two units each, that can lie between strings of equal cost."""
        return int(self.rounding / self.unit)

    def costs(self, sums: np.ndarray, constant: float) -> np.ndarray:
        """From signed sums of the weights. One that may be zero is, so that an empty cut is not negative."""
        costs = constant + self.unit * sums
        doubt = self.rounding + _NEGLIGIBLE * self.unit * np.abs(self.weights).sum()
        return np.where(np.abs(costs) <= min(doubt, self.rounding + self.unit / 2), 0.0, costs)
