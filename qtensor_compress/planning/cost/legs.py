"""The three legs of a round trip's contraction, and the time that they take. ``qaoa/adjoint.py`` explains the trip."""

from ...compiler.steps import Apply
from ..contraction import Contraction


def legs(contraction: Contraction) -> tuple[slice, slice, slice]:
    """The steps of the way out, of the turn, and of the way back."""
    codes, network = contraction.program.codes, contraction.network
    links = range(*network.stops[:2])
    turn = next(
        number
        for number, code in enumerate(codes)
        if any(node in links for op in code.step.operations if isinstance(op, Apply) for node in op.nodes)
    )
    back = next(number for number, code in enumerate(codes) if code.stages)
    return slice(0, turn), slice(turn, back), slice(back, len(codes))


def share_with_both_signs(contraction: Contraction) -> float:
    """The time of a run that keeps the final state, to turn it and go back twice, over that of a run for one sign."""
    each = contraction.forecast.step_seconds
    return 1 + sum(each[legs(contraction)[0].stop :]) / sum(each)
