"""Running totals over a backend's contractions."""

import dataclasses
import math
from collections.abc import Mapping

from ..report import Report, add_up
from ..units import format_bytes, format_seconds

#: More than the light cones or slices of one job, and few enough that a long optimisation does not grow.
_REMEMBERED_NETWORKS = 4096


@dataclasses.dataclass
class Totals:
    """Sums of the reports' fields, and the largest of their peaks."""

    contractions: int = 0
    missed_tolerance: int = 0
    seconds: float = 0.0
    plan_seconds: float = 0.0
    compile_seconds: float = 0.0
    estimate_seconds: float = 0.0
    total_seconds: float = 0.0
    compressed_tensors: int = 0
    compressed_dense_bytes: int = 0
    compressed_held_bytes: int = 0
    spilled_bytes: int = 0
    peak_bytes: int = 0
    dense_peak_bytes: int = 0
    _variance: float = dataclasses.field(default=0.0, repr=False)
    _errors: dict[str, float] = dataclasses.field(default_factory=dict, repr=False)
    _lost: bool = dataclasses.field(default=False, repr=False)

    @property
    def error_estimate(self) -> float | None:
        """One standard deviation of the *sum* of all results; ``None`` if a lossy one had no estimate."""
        if self._lost:
            raise ValueError(
                "The totals cannot give this error: results were weighted before they were added up, or came from "
                "other processes. Read error_estimate of the energy or amplitude that the simulator returned."
            )
        return None if math.isnan(self._variance) else math.sqrt(max(0.0, self._variance))

    def lose_track(self) -> None:
        """The host has formed another sum than the plain one of these results, so their error would mislead."""
        self._lost = True

    @property
    def ratio(self) -> float:
        return self.compressed_dense_bytes / self.compressed_held_bytes if self.compressed_held_bytes else 1.0

    def add(self, report: Report, fingerprint: str) -> None:
        self.contractions += 1
        self.missed_tolerance += report.tolerance_met is False
        add_up(self, report)
        self._add_error(fingerprint, math.nan if report.error_estimate is None else report.error_estimate)

    def withdraw(self, errors: Mapping[str, complex]) -> None:
        """Takes out the errors of results that another has replaced."""
        for fingerprint in errors.keys() & self._errors.keys():
            self._add_error(fingerprint, -abs(errors[fingerprint]))

    def _add_error(self, fingerprint: str, error: float) -> None:
        """Different networks round independently. Equal ones make the very same error, which adds up linearly."""
        if error:
            earlier = self._errors.pop(fingerprint, 0.0)
            self._variance += error * (error + 2 * earlier)
            self._errors[fingerprint] = earlier + error
            if len(self._errors) > _REMEMBERED_NETWORKS:
                del self._errors[next(iter(self._errors))]

    def __str__(self) -> str:
        if self._lost:
            error = "see error_estimate of the simulator's result"
        elif not self.compressed_tensors:
            error = "none from compression"
        elif self.error_estimate is None:
            error = "not estimated"
        else:
            error = f"{self.error_estimate:.2g} (one sigma, of the sum)"
        if self.missed_tolerance:
            error += f", {self.missed_tolerance} ABOVE THE TOLERANCE"
        compressed = f"{self.compressed_tensors} tensors, ratio {self.ratio:.2f}" if self.compressed_tensors else "none"
        rows = {
            "contractions": self.contractions,
            "error": error,
            "compressed": compressed,
            "peak memory": f"{format_bytes(self.peak_bytes)} (uncompressed: {format_bytes(self.dense_peak_bytes)})",
            "time": f"{format_seconds(self.total_seconds)}, of which contracting {format_seconds(self.seconds)}",
        }
        return "\n".join(f"{name:<12} {text}" for name, text in rows.items())
