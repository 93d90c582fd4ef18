"""What one pair of a tree costs, from four sizes: quick enough to steer a search.

``small`` and ``large`` are the operands' elements, ``kept`` the result's, and ``met`` those of all their labels.
The forecast of a whole schedule has the last word. The costs are plain arithmetic, which Numba compiles too.
"""

import math
from typing import NamedTuple

from ...compiler.machine import GATE_PRICES, HOST_BITS, PRODUCT_BITS, TABLE_BITS, Machine
from ...network.tree import Tree
from ...storage.paging import LEAST_SEGMENT_BITS

HOST_STEP_SECONDS, HOST_ELEMENT_SECONDS, CALL_SECONDS = 1.5e-7, 2.8e-9, 6e-5


class Rates(NamedTuple):
    """As in ``Machine``."""

    gate: float
    dense: float
    product: float
    wave: float
    segments: float  # that the largest tensor is cut into

    @classmethod
    def of(cls, machine: Machine) -> "Rates":
        seconds = (machine.gate_seconds, machine.dense_seconds, machine.product_seconds, machine.wave_seconds)
        return cls(*seconds, 2.0 ** segment_count_bits(machine))


class TapeRates(NamedTuple):
    """Seconds for both sweeps of a step on a tape, which fuses nothing."""

    host: float  # for each product
    #: On the device: for the step, for each element of its widest tensor, and for each product.
    fixed: float
    element: float
    product: float
    small: float  # the most elements of a tensor that the host keeps


def segment_count_bits(machine: Machine) -> int:
    """The largest tensor has at least this many labels that number its segments, so that it is rewritten in place."""
    return 3 if machine.kind == "gpu" else 5


def pair_cost(
    small: float, large: float, kept: float, met: float, largest: float, rates: tuple[float, ...]
) -> tuple[float, float]:
    """Seconds, and the elements held on the device meanwhile. ``largest`` is the largest tensor of the tree."""
    gate, dense, product, wave, segments = rates
    widest = max(large, kept)
    if widest <= 2**TABLE_BITS and met <= 2**HOST_BITS:
        return HOST_STEP_SECONDS + HOST_ELEMENT_SECONDS * met, 0.0
    launches = wave * (1 + max(1.0, widest / max(2.0**LEAST_SEGMENT_BITS, largest / segments)))
    if met >= 2**PRODUCT_BITS * widest:
        return 5 * dense * (small + large + kept) + product * met + 4 * launches, small + large + kept
    # Each sum is a gate, and about a tenth of a pass. Those after the first work on less.
    sums = 0.0 if met == kept else 1.0 if met == 2 * kept else 1.7 if met == 4 * kept else 2.2
    each = sums * (gate + dense / 5)
    if small > 2**TABLE_BITS:
        return met * (each + gate + 1.5 * dense) + small * dense + launches, small + widest
    # A new label takes over the wire of a summed one, and the smallest factors share a table.
    width = met / 2 if met > widest else met
    for wires in (2, 3):
        if met >= 2**wires * widest:
            width, each = met / 2**wires, (GATE_PRICES[wires] + (met > 2**wires * kept)) * gate + wires * dense / 5
    return HOST_STEP_SECONDS + width * (each + gate * (0.1 if small <= 64 else 0.5)) + sums * launches / 8, widest


def taped_cost(widest: float, met: float, rates: tuple[float, ...]) -> tuple[float, float]:
    """Seconds on the host, infinite if it is too large for that, and on the device."""
    host, fixed, element, product, small = rates
    fits = widest <= small and met <= small * 2 ** (HOST_BITS - TABLE_BITS)
    return met * host if fits else math.inf, fixed + widest * element + met * product


def slice_seconds(host_steps: int, on_device: bool, rates: Rates) -> float:
    """What a slice costs besides its pairs."""
    return CALL_SECONDS + HOST_STEP_SECONDS * host_steps + 6 * rates.wave * on_device


def tree_seconds(tree: Tree, rates: Rates) -> float:
    """A quick measure for comparing trees."""
    seconds, largest = slice_seconds(0, tree.width > TABLE_BITS, rates), 2.0 ** min(tree.width, 300)
    for sizes, count in tree.pair_sizes.items():
        small, large, kept, met = (2.0 ** min(bits, 300) for bits in sizes)
        seconds += count * pair_cost(small, large, kept, met, largest, rates)[0]
    return seconds
