"""What a contraction spills and how long it takes, given the room on the device."""

from ..contraction import Contraction
from .forecast import Forecast

_PART_SECONDS = 1.2e-4  # to hand out a contraction, and take its value
_PINNING_SECONDS = 1e-10  # for a byte of a GPU's host


def spill_bytes(forecast: Forecast, room_bytes: float) -> float:
    """What must lie on the host at the peak. Segments in transit need room on both sides."""
    over = forecast.peak_bytes - room_bytes
    return min(forecast.peak_bytes, over + 2 * forecast.working_bytes) if over > 0 else 0


def run_seconds(contraction: Contraction, forecast: Forecast, room_bytes: float) -> float:
    """All slices, with the transfers that arithmetic does not hide."""
    seconds, spilled = forecast.seconds, spill_bytes(forecast, room_bytes)
    if spilled:
        for step_seconds, live in zip(forecast.step_seconds, forecast.step_bytes, strict=True):
            moved = max(0, spilled - (forecast.peak_bytes - live))
            seconds += max(0, moved * contraction.machine.link_seconds - step_seconds) + step_seconds / 10
    pinning = spilled * _PINNING_SECONDS * (contraction.machine.kind == "gpu")
    return _PART_SECONDS + pinning + seconds * contraction.slices
