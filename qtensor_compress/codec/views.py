"""How a kernel is told where a tensor lies. ``cuda/common.cuh`` has the same fields in the same order.

A tensor is cut into *segments* of 2^segment_bits elements. Each segment is a run of 32-bit words: the rows of its
tiles, then their payloads in any order. The run is cut into *pages* of 2^page_bits words, found through a table with
``pitch`` entries for each segment. A dense tensor is one run of its values.
"""

import math
import struct
from typing import NamedTuple

from .format import Quantiser

WHOLE = 62  # as segment_bits: one segment
_VIEW, _SINK = struct.Struct("q4iq3fIfi"), struct.Struct("3q2iq4f")


class View(NamedTuple):
    pages: int = 0  # the page table or, when pitch is 0, the one buffer
    pitch: int = 0
    page_bits: int = 0
    segment_bits: int = WHOLE
    packed: int = 0  # 2 if tiles may be entropy-coded
    origin: int = 0  # XORed into every index of a pass
    step: float = 0.0
    fine: float = 0.0
    scale: float = 1.0  # a power of two that multiplies the values as they are read
    dither: int = 0  # unless 0, the seed of a random rounding whose dither is subtracted as the values are read
    floor: float = 0.0  # added to every part that a pass loads, after the scale
    half: int = 0  # a dense tensor has its parts in half precision

    def __bytes__(self) -> bytes:
        return _VIEW.pack(*self)

    @property
    def coded(self) -> bool:
        return self.packed == 2

    def packed_with(self, quantiser: Quantiser) -> "View":
        dither = scrambled(quantiser.seed or 0) >> 31 | 1 if quantiser.even else 0
        return self._replace(packed=1 + quantiser.coded, step=quantiser.step, fine=quantiser.fine, dither=dither)


class Sink(NamedTuple):
    target: View
    size: int  # elements
    cursor: int = 0  # address of the 64-bit count of words claimed
    capacity: int = 0  # words that the segment has room for
    measure: int = 0  # count, and write nothing
    random: int = 0
    seed: int = 0
    inverse: float = 0.0
    fine_inverse: float = 0.0
    flat: float = 0.0  # parts closer than this to a block's first value may be stored as that value
    error_share: float = 1.0  # of the tiles, whose error a pass on the GPU counts

    def __bytes__(self) -> bytes:
        return bytes(self.target) + _SINK.pack(*self[1:])

    def packed_with(self, quantiser: Quantiser) -> "Sink":
        step, seed, target = quantiser.step, quantiser.seed, self.target.packed_with(quantiser)
        return self._replace(
            target=target,
            random=int(seed is not None),
            seed=target.dither or scrambled(seed or 0),
            inverse=1 / step if step else math.inf,
            fine_inverse=1 / quantiser.fine if step else math.inf,
            flat=step / 2 if seed is None else 0.0,
        )


def scrambled(*numbers: int) -> int:
    """63 well-mixed bits from some integers (the finaliser of SplitMix64)."""
    state, mask = 0, 2**64 - 1
    for number in numbers:
        state = (state + number + 0x9E3779B97F4A7C15) & mask
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & mask
        state = (state ^ state >> 27) * 0x94D049BB133111EB & mask
        state ^= state >> 31
    return state >> 1
