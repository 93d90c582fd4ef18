"""Follows float32's own errors through the steps of a contraction, from the norms that they measure anyway.

Three figures follow each tensor. The *likely* error grows as a typical tensor does, since rounding errors have random
phases. The *wary* one also grows with what the true values gained, since errors may lie where the values do. What
*underflow* may have taken grows with the tables' operator norms, and is a bound. If the last two are within the
tolerance, the first is reported, at no cost. Otherwise probes measure the error.

All are mean squares, in the units of the tensor that they belong to.
A step's *gain* is what it multiplies a mean square by: a typical one, such as that of noise, or at most.
"""

import math
from collections.abc import Sequence

from ..compiler.steps import Pass, Product, Step
from ..network.network import Network
from ..storage.store import Doubts, Tensor

#: Each operand comes with the scale that it was read at.
Operands = Sequence[tuple[Tensor, float]]

_VARIANCE = 2.0**-50  # of one operation, relative
#: In operations: the sine and cosine of a diagonal, and the rounding of each term's angle to 2^-32 of a turn.
_SINE_GATES, _TERM_GATES = 2, (2 * math.pi / 2**32) ** 2 / 12 / _VARIANCE
#: An operation loses up to 2^-149 to underflow, and a table's entry as much times a value that may be 2^20 times the
#: typical one. The other factor of 2^20 covers the number of operations, and a probe that excites a part only faintly.
_UNDERFLOW = 2.0 ** (2 * -109)
#: The squares of values below 2^-63 underflow, so a smaller mean square is not known.
_FAINTEST = 2.0**-126
#: A step that closes many qubits of an uneven state often leaves a mean square this far below the typical one.
_USUAL_LOSS = 2.0**9
#: A larger gain would put a floor beyond float32.
_HUGE = 2.0**200


def mean_square(tensor: Tensor) -> float:
    return math.ldexp(tensor.squared_norm, -tensor.bits)


def joint_mean_square(operands: Operands) -> float:
    """Of a typical product of their elements."""
    return math.prod(mean_square(tensor) * scale**2 for tensor, scale in operands)


def _gains(step: Step, table_gain: float) -> tuple[float, float]:
    """Typical, and at most. Tables are scaled to leave a typical tensor's size as it was."""
    if isinstance(step, Product):
        typical = 2.0 ** (len(step.summed) + len(step.accumulated))
        return typical, typical**2 * 2.0 ** len(
            set(step.left.labels) & set(step.right.labels) & set(step.result.labels)
        )
    if not isinstance(step, Pass):
        return 1.0, 1.0
    # Operands that share wires can be large in the same places.
    wires = [wire for load in step.loads for wire in load.columns]
    return 1.0, min(_HUGE, table_gain * 2.0 ** (len(wires) - len(set(wires))))


def floor(step: Step, table_gain: float) -> float:
    """The most that underflow in this step can have changed an entry of its result by."""
    return math.sqrt(_UNDERFLOW * _gains(step, table_gain)[1])


def doubts(step: Step, table_gain: float, operands: Operands, result: Tensor) -> Doubts:
    actual, (typical_gain, most_gain) = mean_square(result), _gains(step, table_gain)
    sizes = [max(_FAINTEST, mean_square(tensor)) * scale**2 for tensor, scale in operands]

    # Each operand's error times the others, whose own errors may be all that they hold.
    carried = [0.0] * len(Doubts._fields)
    for which, own in enumerate(zip(*[tensor.doubts for tensor, _ in operands], strict=True)):
        padded = 1.0
        for size, doubt, (_, scale) in zip(sizes, own, operands, strict=True):
            error = doubt * scale**2
            carried[which] = (carried[which] and carried[which] * (size + error)) + (error and error * padded)
            padded *= size + error
    if isinstance(step, Pass | Product):
        typical = typical_gain * math.prod(sizes)
        made = _VARIANCE * len(step.operations if isinstance(step, Pass) else step.summed)
    else:
        typical, made = max(_FAINTEST, actual), _VARIANCE
    likely, wary = made * typical + typical_gain * carried[0], made * typical + typical_gain * carried[1]
    loss = min(_HUGE, typical / actual) if actual else _HUGE
    surprise = max(1 / loss, (loss / _USUAL_LOSS) ** 2)
    wary *= max(1.0, min(surprise, most_gain / typical_gain))
    lost = most_gain * (_UNDERFLOW * max(1.0, math.prod(sizes)) + carried[2])
    return Doubts(max(likely, made * actual), max(wary, made * actual), lost)


def errors(tensor: Tensor) -> tuple[float, float]:
    """The L2 norm of the likely error in the tensor's true values, and of the most that is suspected."""
    half = 2.0 ** min(1000, max(-1000, (tensor.exponent + tensor.bits / 2) / 2))
    likely, suspected = tensor.doubts.likely, tensor.doubts.wary + tensor.doubts.lost
    return math.sqrt(likely) * half * half, math.sqrt(suspected) * half * half


def state_error(network: Network, given: bool = False) -> float:
    """The relative L2 error that a state's gates make. Unitary gates pass on what earlier ones made.

    The first input is no gate if it is ``given``.
    """
    more = sum(len(own.inputs) * (_SINE_GATES + _TERM_GATES * len(own.masks)) for own in network.diagonals)
    gates = len(network.inputs) - given + more
    return math.sqrt(_VARIANCE * gates)
