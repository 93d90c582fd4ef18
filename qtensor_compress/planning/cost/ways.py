"""What a gradient costs, beside the contractions that it rests on."""

from typing import NamedTuple

from ..contraction import Contraction


class Way(NamedTuple):
    """How the light cones of one contraction are differentiated, and the predictions for each of them."""

    method: str
    seconds: float
    peak_bytes: int
    dense_peak_bytes: int
    slices: int


def share_with_both_signs(trip: Contraction) -> float:
    """The time of a round trip that keeps its final state, to turn it and go back twice, over that for one sign."""
    each = trip.forecast.step_seconds
    return 1 + sum(each[trip.legs[-2].start :]) / sum(each)
