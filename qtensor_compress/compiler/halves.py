"""Which passes of a state run in half precision, and how much error their rounding makes."""

import dataclasses
from collections.abc import Sequence

from ..codec.format import TILE_BITS
from .steps import Apply, Load, Pass

#: Of each table, the differently rounded copies. Chunks are dealt out by their number, so it is odd.
COPIES = 31
#: A pass scales the whole tensor to a norm of 2^8 or less, so only gates that magnify a peak 128 times can overflow.
NORM_BITS = 8
#: The relative variance of one rounding to 11 bits, and how many of those an operation and a pass's two ends add.
_VARIANCE = 0.54 * 2.0**-20 / 12
_VALUE_ROUNDINGS, _TABLE_ROUNDINGS, _END_ROUNDINGS = 2.0, 1.5, 4.0


def _suits(step: Pass, above: int) -> bool:
    """It must be large, have twins in each wave, and be a run of gates on its one operand."""
    result, applied = step.result, [operation for operation in step.operations if isinstance(operation, Apply)]
    first_loads = sum(isinstance(operation, Load) for operation in step.operations[:1])
    return (
        result.bits > above
        and 1 << len(step.outer) > result.segments
        and len(step.loads) == first_loads
        and all(target.new is not None for operation in applied for target in operation.targets)
        # The controls of a gate on the tensor cores go to the warp bits.
        and all(len({*op.wires.values()} & {*step.local}) <= len(step.local) - TILE_BITS for op in applied if op.more)
    )


def halved(steps: Sequence[Pass], above: int) -> list[Pass]:
    """The passes of a stem. A dense tensor between two in half precision is stored so too.

    A pass between two tensors in float32 is bound by their bytes, and stays as it is.
    """
    suits = [_suits(step, above) for step in steps]
    done = list[Pass]()
    for step, own, following in zip(steps, suits, [*suits[1:], False], strict=True):
        whole = len(step.columns) == len(step.local) + len(step.outer)
        result = dataclasses.replace(step.result, half=own and following and whole and not step.result.packed)
        operations = step.operations
        if done and done[-1].result.half:
            operations = (Load(done[-1].result, step.loads[0].columns), *operations[1:])
        step = dataclasses.replace(step, operations=operations, result=result)
        half = own and (result.rounded or any(load.tensor.rounded for load in step.loads))
        done.append(dataclasses.replace(step, half=half))
    return done


def variance(step: Pass, overlap: float, copies: int = COPIES) -> float:
    """What a pass adds to the variance of an expectation, over four times the observable's own.

    Thread blocks round independently. ``overlap`` is the sum of the squares of their shares of the squared norm.
    """
    tables = _TABLE_ROUNDINGS * len(step.operations)
    values = _VALUE_ROUNDINGS * len(step.operations) + _END_ROUNDINGS
    return _VARIANCE * ((values + tables) * overlap + tables / copies**2)
