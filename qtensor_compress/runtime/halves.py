"""Follows the error of a run's passes in half precision. ``docs/accuracy.md`` derives it."""

import dataclasses
import math

from ..codec.views import View
from ..compiler import halves
from ..compiler.steps import Pass
from ..kernels.launcher import Totals
from ..storage.store import Tensor


class BeyondHalf(ArithmeticError):
    """Half precision will not do for these values. The message says why."""


def lowered(step: Pass, operands: list[Tensor]) -> tuple[View, int]:
    """As ``normalised``, for the operand of a pass in half precision. A state's true root mean square is one."""
    exponent = (len(step.local) + len(step.outer) + 1) // 2 - halves.NORM_BITS
    view, own = (operands[0].view, operands[0].exponent) if operands else (View(), 0)
    return view._replace(scale=2.0 ** (own - exponent)), exponent


@dataclasses.dataclass
class HalfError:
    """Twice an observable's own deviation, times ``scatter`` or ``lost``, is what each does to its expectation.

    The errors also hold a ``share`` of the squared norm, in which the expectation may be gone.
    """

    allowed: float
    scatter: float = 0.0
    lost: float = 0.0
    share: float = 0.0

    def add(self, step: Pass, copies: int, totals: Totals, swelling: float) -> None:
        if not math.isfinite(totals.squared_norm):
            raise BeyondHalf("The state left the range of half precision")
        # Noise is even, and hides how uneven the state is. The tables' copies add a little unevenness.
        excess = max(0.0, totals.overlap - totals.even_overlap * (1 + 4 * halves.variance(step, 1.0)))
        overlap = min(1.0, totals.overlap + (swelling**2 - 1) * excess)
        self.scatter = math.sqrt(self.scatter**2 + halves.variance(step, overlap, copies))
        self.lost += totals.lost
        self.share += halves.variance(step, 1.0)
        if math.hypot(self.scatter, self.lost) > self.allowed:
            cause = "Some angles are too small" if self.lost > self.scatter else "The state is too peaked"
            raise BeyondHalf(f"{cause} for half precision")
