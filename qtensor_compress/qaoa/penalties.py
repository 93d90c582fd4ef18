"""Constraints as terms of the cost: zero where they hold, and growing with the square of the miss.

Most sums take only values that are a whole number of some *unit* apart. An inequality then becomes an equation with a
slack variable, which counts those units on further qubits.
"""

import math
import reprlib
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .polynomials import ONE, Expander, Sum, counting_steps, spins_of
from .variables import ROUNDING, Constraint, Variable

_MOST_UNITS = 1 << 24
#: How much larger than the objective the cost may be, for float64 to keep six of the objective's digits.
_MOST_SWAMPING = 2.0**32


class _Allowed(NamedTuple):
    """The values of a sum that keep its constraint: ``first``, and then so many ``more`` that are a ``unit`` apart."""

    first: float
    unit: float | None
    more: int


def add_penalties(
    cost: Sum, constraints: Sequence[Constraint], penalty: Any, maximize: bool, expander: Expander, qubits: int
) -> list[str]:
    """Adds them to the objective ``cost``, and returns the labels of the slack qubits, which follow ``qubits`` others.

    With "auto", a miss by one unit costs more than the objective can gain, so the best string keeps every constraint.
    """
    reach, labels = _reach(cost), list[str]()
    for constraint in constraints:
        if (allowed := _allowed(constraint, expander.in_bits(constraint.terms))) is None:
            continue
        first, unit, count = allowed
        if unit is None and (count or penalty == "auto"):
            need = "no slack qubits can fill it" if count else "no weight is sure to keep it. Give one as the penalty"
            raise ValueError(
                f"The coefficients of the constraint {reprlib.repr(constraint.name)} have no common unit, so {need}. "
                "Rounding them to a few digits gives them one."
            )
        unit = unit or 1.0
        weight = (_just_above(reach / unit / unit) if penalty == "auto" else penalty) * (-1 if maximize else 1)
        miss = expander.in_spins(constraint.terms)
        if count == 1:
            # Two neighbouring values need no slack: (f - a)(f - b)/2 is zero at both, and unit² at the next.
            miss[ONE] -= first + unit / 2
            weight /= 2
            cost[ONE] -= weight * unit * unit / 4
        else:
            steps, start = tuple(unit * step for step in counting_steps(count)), qubits + len(labels)
            for own, value in spins_of(Variable("", first, tuple(range(start, start + len(steps))), steps)).items():
                miss[own] -= value
            labels += [f"{constraint.name}@slack{place}" for place in range(len(steps))]
        expander.add_square(cost, weight, {own: value for own, value in miss.items() if value})
    if 0 < reach * _MOST_SWAMPING < _reach(cost):
        raise ValueError(
            f"The penalties are {_reach(cost) / reach:.0e} times as large as the objective, which rounding would lose. "
            "Give a smaller penalty, or round the constraints' coefficients to fewer digits."
        )
    return labels


def _reach(spins: Sum) -> float:
    """A bound on the difference between any two of its values."""
    return 2 * sum(abs(value) for qubits, value in spins.items() if qubits)


def _just_above(number: float) -> float:
    """With few binary digits, so that costs which were exact stay so."""
    mantissa, exponent = math.frexp(1.01 * number)
    return math.ldexp(float(np.ceil(16 * mantissa)), exponent - 4) or 1.0


def _allowed(constraint: Constraint, bits: Sum) -> _Allowed | None:
    """``None`` if every string keeps it."""
    base, values = bits.pop(ONE, 0.0), [value for value in bits.values() if value]
    least, most = base + sum(min(value, 0) for value in values), base + sum(max(value, 0) for value in values)
    if not math.isfinite(most - least) or math.isnan(constraint.low) or math.isnan(constraint.high):
        raise ValueError(f"The constraint {reprlib.repr(constraint.name)} has a number that is not finite.")
    doubt = ROUNDING * max(abs(least), abs(most))
    if constraint.low <= least + doubt and most - doubt <= constraint.high:
        return None
    low, high = max(constraint.low, least), min(constraint.high, most)
    if values and low <= high + doubt:
        if (unit := _unit(values)) is None:
            return _Allowed(low, None, int(high - low > doubt))
        first, last = math.ceil((low - least - doubt) / unit), math.floor((high - least + doubt) / unit)
        if first <= last:
            return _Allowed(least + first * unit, unit, last - first)
    raise ValueError(f"No values that the variables can take keep the constraint {reprlib.repr(constraint.name)}.")


def _unit(values: list[float]) -> float | None:
    """The largest number that all of them are whole multiples of, unless it is far smaller than they are."""
    largest, units = max(map(abs, values)), 1
    for value in set(values):
        ratio = Fraction(value / largest).limit_denominator(_MOST_UNITS)
        units = math.lcm(units, ratio.denominator)
        if units > _MOST_UNITS or not math.isclose(ratio, value / largest, rel_tol=1e-14):
            return None
    return largest / units
