"""The inner loop of annealing: rotations of a tree, in Numba.

A rotation turns ((a, b), c) into ((a, c), b). It changes the labels of one node and the costs of two. Labels are bits
in rows of 64-bit words, and ``free`` has the bits of those that are not sliced.
"""

import numpy as np

from ...codec import simd
from ..cost.pairs import pair_cost, taped_cost

_pair_cost, _taped_cost = simd.inlined(pair_cost), simd.inlined(taped_cost)
_Setting = tuple[float, float, tuple[float, ...], bool]
_POWERS = np.exp2(np.minimum(np.arange(1024.0), 300))
#: The rows of ``facts``, which has a column for each node.
SIZE, COST, HELD = range(3)


@simd.inlined
def _cost(one: float, other: float, kept: float, met_bits: int, setting: _Setting) -> tuple[float, float]:
    """Seconds, with a fine on a pair that holds more elements than there is room for; and what it holds."""
    largest, room, rates, taped = setting
    met = _POWERS[min(met_bits, 1023)]
    if taped:
        seconds, held = min(_taped_cost(max(one, other, kept), met, rates)), one + other + max(one, other, kept)
    else:
        seconds, held = _pair_cost(min(one, other), max(one, other), kept, met, largest, rates)
    return seconds * 2 * held / room if held > room else seconds, held


@simd.kernel
def rotate(
    children: np.ndarray,
    labels: np.ndarray,
    free: np.ndarray,
    facts: np.ndarray,
    rates: tuple[float, ...],
    taped: bool,
    room: float,
    sweeps: int,
    allowances: np.ndarray,
    seed: int,
) -> None:
    """Tries a rotation under each node, ``sweeps`` times over, and leaves ``facts`` up to date.

    One is kept if it multiplies the two costs by less than a random one of the 256 ``allowances``.
    """
    nodes, words = labels.shape
    leaves = (nodes + 1) // 2
    largest = 0.0
    for node in range(nodes):
        count = 0
        for word in range(words):
            count += simd.count_ones(labels[node, word] & free[word])
        facts[SIZE, node] = _POWERS[min(count, 1023)]
        largest = max(largest, facts[SIZE, node])
    setting = (largest, room, rates, taped)
    for node in range(leaves, nodes):
        a, b, count = children[node, 0], children[node, 1], 0
        for word in range(words):
            count += simd.count_ones((labels[a, word] | labels[b, word]) & free[word])
        facts[COST, node], facts[HELD, node] = _cost(facts[SIZE, a], facts[SIZE, b], facts[SIZE, node], count, setting)
    for _ in range(sweeps):
        for top in range(leaves, nodes):
            seed = seed * 6364136223846793005 + 1442695040888963407
            side, turn = seed >> 62 & 1, seed >> 61 & 1
            side ^= children[top, side] < leaves
            middle, c = children[top, side], children[top, 1 - side]
            if middle < leaves:
                continue
            a, b = children[middle, turn], children[middle, 1 - turn]
            kept = below = above = 0
            for word in range(words):
                met = (labels[a, word] | labels[c, word]) & free[word]
                left = met & (labels[b, word] | labels[top, word])
                below += simd.count_ones(met)
                kept += simd.count_ones(left)
                above += simd.count_ones(left | labels[b, word] & free[word])
            size = _POWERS[min(kept, 1023)]
            lower = _cost(facts[SIZE, a], facts[SIZE, c], size, below, setting)
            upper = _cost(size, facts[SIZE, b], facts[SIZE, top], above, setting)
            if lower[0] + upper[0] <= (facts[COST, middle] + facts[COST, top]) * allowances[seed >> 48 & 255]:
                for word in range(words):
                    labels[middle, word] = (labels[a, word] | labels[c, word]) & (labels[b, word] | labels[top, word])
                children[middle, 1 - turn], children[top, 1 - side] = c, b
                facts[SIZE, middle] = size
                facts[COST, middle], facts[HELD, middle] = lower
                facts[COST, top], facts[HELD, top] = upper
