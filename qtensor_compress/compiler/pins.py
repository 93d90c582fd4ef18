"""Which part of a symmetric tensor is stored.

A *string* is a set of labels whose flipping leaves the tensor as it is. Each independent string lets one of its labels
be a *pin*: only the half where that is 0 is stored. With the strings combined so that each has one pin, the half where
a pin is 1 is the stored one with the string's other labels flipped. That is the pin's column.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..network.network import Labels


class Pin(NamedTuple):
    label: int
    column: int


def pivots(strings: Iterable[frozenset[int]], labels: Labels) -> dict[int, frozenset[int]]:
    """Gaussian elimination on ``labels``, which are tried in turn. Each pivot has a string with no other pivot."""
    left, found = [string.intersection(labels) for string in strings], dict[int, frozenset[int]]()
    for label in labels:
        if own := next((string for string in left if label in string), None):
            left = [string ^ own if label in string else string for string in left]
            found = {pivot: string ^ own if label in string else string for pivot, string in found.items()}
            found[label] = own
    return found


def pins_of(strings: Mapping[int, frozenset[int]], stored: Labels) -> tuple[Pin, ...]:
    return tuple(
        Pin(pivot, sum([1 << place for place, label in enumerate(stored) if label in string]))
        for pivot, string in strings.items()
    )
