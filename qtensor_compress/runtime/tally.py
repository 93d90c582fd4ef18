"""What a part of a job did, in a form that travels between processes and into a checkpoint."""

import dataclasses
import math
import operator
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
    "exchanged_bytes",
    "resumed_steps",
)
#: A part's record in a checkpoint (``docs/format.md``).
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
#: These have arrays of their own, unless they are zero.
_RARE = ("exchanged_bytes", "resumed_steps")
_recorded = operator.attrgetter(*_RECORD.names or ())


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
    exchanged_bytes: int = 0
    resumed_steps: int = 0

    def add(self, other: "Tally") -> None:
        add_up(self, other)

    def add_errors(self, likely: float, suspected: float) -> None:
        self.float32_error = math.hypot(self.float32_error, likely)
        self.float32_suspicion = math.hypot(self.float32_suspicion, suspected)

    def as_arrays(self) -> dict[str, np.ndarray]:
        record = np.array(_recorded(self), _RECORD)
        rare = {name: np.array(count) for name in _RARE if (count := getattr(self, name))}
        return {"statistics": record, "trace": np.array(self.trace, np.int64), **rare}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Tally":
        record = _from_format_1(arrays) if "tally" in arrays else arrays["statistics"]
        if record.dtype != _RECORD:
            raise ValueError("A part's statistics are not laid out as their format says.")
        rare: dict[str, Any] = {name: int(arrays[name]) for name in _RARE if name in arrays}
        return cls(**dict(zip(_RECORD.names or (), record.item(), strict=True)) | rare, trace=arrays["trace"].tolist())


def _from_format_1(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Format 1 held the counts by position. A part that says nothing of its suspected error is suspected."""
    names = "peak_bytes host_peak_bytes spilled_bytes moved_bytes reused_bytes compressed_tensors"
    names += " compressed_dense_bytes compressed_held_bytes transfer_seconds"
    unsaid = {"float32_error": 0.0, "float32_suspicion": math.inf, "underflowed": False}
    saved = unsaid | arrays | dict(zip(names.split(), arrays["tally"], strict=True))
    return np.array(tuple(saved[name] for name in _RECORD.names or ()), _RECORD)
