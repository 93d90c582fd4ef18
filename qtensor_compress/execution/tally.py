"""What a part of a job did, in a form that travels between processes and into a checkpoint."""

import dataclasses
import math

import numpy as np

_PEAKS = ("peak_bytes", "host_peak_bytes")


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
    float32_error: float = 0.0

    def add(self, other: "Tally") -> None:
        if other.peak_bytes > self.peak_bytes:
            self.trace = other.trace
        self.float32_error = math.hypot(self.float32_error, other.float32_error)
        for name in COUNTS:
            mine, theirs = getattr(self, name), getattr(other, name)
            setattr(self, name, max(mine, theirs) if name in _PEAKS else mine + theirs)

    def as_arrays(self) -> dict[str, np.ndarray]:
        return {
            "tally": np.array([getattr(self, name) for name in COUNTS], float),
            "trace": np.array(self.trace, np.int64),
            "float32_error": np.array(self.float32_error),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Tally":
        *whole, seconds = arrays["tally"].tolist()
        rounding = float(arrays.get("float32_error", 0))
        return cls(*map(int, whole), seconds, arrays["trace"].tolist(), rounding)  # type: ignore[arg-type,call-arg]


COUNTS = tuple(field.name for field in dataclasses.fields(Tally))[:-2]
