"""What a part of a job did, in a form that travels between processes and into a checkpoint."""

import dataclasses
import math

import numpy as np

#: A checkpoint holds them in this order.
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
        if other.peak_bytes > self.peak_bytes:
            self.trace = other.trace
        self.add_errors(other.float32_error, other.float32_suspicion)
        self.underflowed |= other.underflowed
        for name in COUNTS:
            mine, theirs = getattr(self, name), getattr(other, name)
            setattr(self, name, max(mine, theirs) if name.endswith("peak_bytes") else mine + theirs)

    def add_errors(self, likely: float, suspected: float) -> None:
        self.float32_error = math.hypot(self.float32_error, likely)
        self.float32_suspicion = math.hypot(self.float32_suspicion, suspected)

    def as_arrays(self) -> dict[str, np.ndarray]:
        return {
            "tally": np.array([getattr(self, name) for name in COUNTS], float),
            "trace": np.array(self.trace, np.int64),
            "float32_error": np.array(self.float32_error),
            "float32_suspicion": np.array(self.float32_suspicion),
            "underflowed": np.array(self.underflowed),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Tally":
        """A checkpoint's part that says nothing of its suspected error is suspected."""
        *whole, seconds = arrays["tally"].tolist()
        return cls(
            **dict(zip(COUNTS, (*map(int, whole), seconds), strict=True)),
            trace=arrays["trace"].tolist(),
            float32_error=float(arrays.get("float32_error", 0)),
            float32_suspicion=float(arrays.get("float32_suspicion", math.inf)),
            underflowed=bool(arrays.get("underflowed", False)),
        )
