"""The bits that a real or imaginary part takes in storage, rows included, at a relative L2 error."""

import math

from ...codec.format import ROW_WORDS, TILE

GAUSSIAN_TOP = 2.3  # a block's largest part, in deviations
LOSSY_MARGIN = 1.08  # on a predicted peak, for data that compress a little worse than their sample
_PLAIN_PACKED_BITS = 22
_ROW_BITS = 32 * ROW_WORDS / (2 * TILE)
#: A coded block ends on a nibble and a tile on a word, and some tiles are cut off by the end of a page.
_CODED_ENDS_BITS = 0.08
#: Past this deviation, in steps, many tiles have a block that the entropy code cannot take.
_MOST_CODED_DEVIATION = 6.0
#: What the sizes leave to spare, measured on LABS, whose state is nearly Gaussian.
_SLACK_BITS, _LEAST_LIKELY_BITS = 0.35, 1.0
#: Measured on MaxCut and LABS: a coded state takes as many bits as noise would with a step that is so much coarser.
_CODED_GAIN = 1.3


def bits_per_part(error: float, tail_bits: float = 0.0) -> float:
    """For Gaussian noise, in planes.

    Among tensors of one norm this is close to the worst: a block's width is concave in its size. The step is
    sqrt(6) errors for random rounding, a block's largest part is 2.3 deviations, and a sign and rounding up add 1.5.
    """
    width = math.log2(1 + GAUSSIAN_TOP * 2**-tail_bits / (math.sqrt(6) * error)) + 1.5 if error else math.inf
    return (width + (width > 16) / 2 if width <= _PLAIN_PACKED_BITS else 32) + _ROW_BITS


def can_code(error: float) -> bool:
    return math.sqrt(6) * error * _MOST_CODED_DEVIATION >= 1


def coded_bits_per_part(error: float) -> float:
    """For Gaussian noise, with even rounding. A symbol is then twice a decoded part's size in steps, rounded down."""
    spread = math.sqrt(8 * (1 / (6 * error**2) + 1 / 12))
    lengths = (planes + sum(math.erfc((zeros << planes) / spread) for zeros in range(48)) for planes in range(5))
    return min(lengths) + _ROW_BITS + _CODED_ENDS_BITS


def likely_bits_per_part(error: float, tail_bits: float, coded: bool) -> float:
    """The sizes above must hold for the worst of a state's tensors. This is for their mean, which is what ranks send.

    The pilot is wary, and QAOA's states save about twice its ``tail_bits``. In a coded one, noise fills the tails in.
    """
    if coded:
        return coded_bits_per_part(_CODED_GAIN * error)
    tail_bits = max(0.0, tail_bits)
    return max(_LEAST_LIKELY_BITS, bits_per_part(error, tail_bits) - tail_bits - _SLACK_BITS)
