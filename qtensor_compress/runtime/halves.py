"""Follows the error of a run's passes in half precision.

An error δ moves an expectation by 2 Re <δ|(C - <C>)ψ>, and thread blocks round independently. So a pass whose errors
have a squared norm ε², of which t² is the tables', adds 4 Var C (ε² Σ p² + t² / copies²) to the variance. The p are
the thread blocks' shares of the squared norm less its noise, which the pass measures: Σ p² is under 1e-3 for an even
state, and near 1 for a GHZ-like one. The errors' own squared norm is a bias of up to ε² |<C>|. This takes each error
to point the worst way.

A change of under 2^-11 of a value is rounded away every time, so very small angles make a bias. For a table's entry of
size s, that is counted as s below 2^-11, and as 2^-33 / s² above. The tensor cores round a row's sum only once, so
there s is the row's distance from multiples of 1/4. These add up over the gates.
"""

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
