"""What a part of a job did, in a form that travels between processes and into a checkpoint."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..report import add_up

#: Those that a report has too.
COUNTS = (
    "peak_bytes",
    "host_peak_bytes",
    "spilled_bytes",
    "moved_bytes",
    "reused_bytes",
    "compressed_tensors",
    "compressed_dense_bytes",
    "compressed_held_bytes",
    "transfer_seconds",
)
#: A part's record in a checkpoint (``docs/clusters.md``).
_RECORD = np.dtype(
    [
        ("peak_bytes", "<i8"),
        ("host_peak_bytes", "<i8"),
        ("spilled_bytes", "<i8"),
        ("moved_bytes", "<i8"),
        ("reused_bytes", "<i8"),
        ("compressed_tensors", "<i8"),
        ("compressed_dense_bytes", "<i8"),
        ("compressed_held_bytes", "<i8"),
        ("transfer_seconds", "<f8"),
        ("float32_error", "<f8"),
        ("float32_suspicion", "<f8"),
        ("underflowed", "?"),
    ]
)


@dataclasses.dataclass
class Tally:
    peak_bytes: int = 0
    host_peak_bytes: int = 0
    spilled_bytes: int = 0
    moved_bytes: int = 0
    reused_bytes: int = 0
    compressed_tensors: int = 0
    compressed_dense_bytes: int = 0
    compressed_held_bytes: int = 0
    transfer_seconds: float = 0.0
    trace: list[int] = dataclasses.field(default_factory=list)
    #: The norm of float32's likely error in the value, and of the most that is suspected.
    float32_error: float = 0.0
    float32_suspicion: float = 0.0
    #: Whether a step on the host may have lost entries below complex128's range.
    underflowed: bool = False

    def add(self, other: "Tally") -> None:
        add_up(self, other)

    def add_errors(self, likely: float, suspected: float) -> None:
        self.float32_error = math.hypot(self.float32_error, likely)
        self.float32_suspicion = math.hypot(self.float32_suspicion, suspected)

    def as_arrays(self) -> dict[str, np.ndarray]:
        record = np.array(tuple(getattr(self, name) for name in _RECORD.names or ()), _RECORD)
        return {"statistics": record, "trace": np.array(self.trace, np.int64)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Tally":
        saved = _from_format_1(arrays) if "tally" in arrays else arrays["statistics"]
        return cls(
            peak_bytes=int(saved["peak_bytes"]),
            host_peak_bytes=int(saved["host_peak_bytes"]),
            spilled_bytes=int(saved["spilled_bytes"]),
            moved_bytes=int(saved["moved_bytes"]),
            reused_bytes=int(saved["reused_bytes"]),
            compressed_tensors=int(saved["compressed_tensors"]),
            compressed_dense_bytes=int(saved["compressed_dense_bytes"]),
            compressed_held_bytes=int(saved["compressed_held_bytes"]),
            transfer_seconds=float(saved["transfer_seconds"]),
            trace=arrays["trace"].tolist(),
            float32_error=float(saved["float32_error"]),
            float32_suspicion=float(saved["float32_suspicion"]),
            underflowed=bool(saved["underflowed"]),
        )


def _from_format_1(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Format 1 held the counts by position. A part that says nothing of its suspected error is suspected."""
    names = "peak_bytes host_peak_bytes spilled_bytes moved_bytes reused_bytes compressed_tensors"
    names += " compressed_dense_bytes compressed_held_bytes transfer_seconds"
    unsaid = {"float32_error": 0.0, "float32_suspicion": math.inf, "underflowed": False}
    return unsaid | arrays | dict(zip(names.split(), arrays["tally"], strict=True))
