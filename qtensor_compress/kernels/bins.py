"""How integer costs fall into bins.

A cost is a sum of signed integers, so any two differ by an even number. Its *level* is half its distance from the
least. The lowest and the highest levels have a bin each to themselves, so that an optimum is never lost among its
neighbours, and the others share the rest evenly.
"""

from typing import NamedTuple

import numpy as np

#: What the kernels add to for each bin. The lowest level is kept inverted, so that zeros are an empty row.
TOTAL = np.dtype([("mass", np.uint64), ("count", np.uint64), ("highest", np.uint32), ("inverted_lowest", np.uint32)])


class Bins(NamedTuple):
    """``cuda/histogram.cu`` starts its own with the same fields."""

    least: int  # the cost at level 0
    slack: int  # the first bin has the levels up to this
    upper: int  # and the last has those from this
    width: int  # the levels in any other
    last: int
    merged: int  # 0 if each level is its own bin

    @classmethod
    def between(cls, least: int, greatest: int, slack: int, most: int) -> "Bins":
        """At ``most`` so many, which is 3 or more. Levels within ``slack`` of an end count as that end."""
        upper = max(slack + 1, (greatest - least) // 2 - slack)
        inner = upper - slack - 1
        width = max(1, -(-inner // (most - 2)))
        return cls(least, slack, upper, width, 1 + -(-inner // width), int(slack > 0 or width > 1))


def bin_of(bins: Bins, level: int) -> int:
    if level <= bins.slack:
        return 0
    return bins.last if level >= bins.upper else 1 + (level - bins.slack - 1) // bins.width
