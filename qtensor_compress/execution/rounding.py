"""Follows float32's own rounding through the steps of a contraction, from the norms that they measure anyway.

Rounding errors have random phases, so they come through a step as a *typical* tensor does. Where the true values cancel
and come out smaller than typical, their relative error grows by that factor.
"""

import math
from collections.abc import Sequence

from ..planning.steps import Pass, Product, Step
from ..storage.store import Tensor

_VARIANCE = 2.0**-50  # of one operation, relative


def mean_square(tensor: Tensor) -> float:
    return math.ldexp(tensor.squared_norm, -tensor.bits)


def joint_mean_square(operands: Sequence[tuple[Tensor, float]]) -> float:
    """Of a typical product of their elements. Each operand comes with the scale that it was read at."""
    return math.prod(mean_square(tensor) * scale**2 for tensor, scale in operands)


def variance(step: Step, operands: Sequence[tuple[Tensor, float]], result: Tensor) -> float:
    """Relative to the result's mean square."""
    if not (actual := mean_square(result)):
        return 0.0
    if isinstance(step, Pass):
        # Tables are scaled to leave a typical tensor's size as it was.
        typical, operations = 1.0, len(step.operations)
    elif isinstance(step, Product):
        typical, operations = 2.0 ** (len(step.summed) + len(step.accumulated)), len(step.summed)
    else:
        typical, operations = actual, 1
    typical *= joint_mean_square(operands)
    made = operations * _VARIANCE
    return max(made, typical / actual * (made + sum(tensor.rounding_variance for tensor, _ in operands)))


def error(tensor: Tensor) -> float:
    """The L2 norm of the error in the tensor's true values."""
    return math.sqrt(tensor.rounding_variance * tensor.squared_norm) * 2.0 ** min(tensor.exponent, 1000)
