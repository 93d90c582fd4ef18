"""What a run returns: its value, and an account of how it was reached."""

import dataclasses
import math
import operator
from collections.abc import Callable
from typing import Any

from .units import format_bytes, format_seconds


class AccuracyWarning(UserWarning):
    """A result may miss the tolerance, and the caller's options forbid the remedy."""


class AccuracyError(ArithmeticError):
    """No remedy in reach brings a result within the tolerance. ``result`` is the best one, if any could be had."""

    def __init__(self, message: str, result: Any = None, error_estimate: float = math.inf) -> None:
        super().__init__(message)
        self.result, self.error_estimate = result, error_estimate

    @property
    def value(self) -> Any:
        return getattr(self.result, "value", None)


@dataclasses.dataclass
class Report:
    """``docs/use.md`` describes each field. ``error_estimate`` is ``None`` for a lossy run with ``estimate=False``."""

    device: str = "cpu"
    route: str = "network"
    error_estimate: float | None = 0.0
    tolerance_met: bool | None = True
    seconds: float = 0.0
    plan_seconds: float = 0.0
    compile_seconds: float = 0.0
    estimate_seconds: float = 0.0
    total_seconds: float = 0.0
    predicted_seconds: float = 0.0
    budget_bytes: int = 0
    peak_bytes: int = 0
    predicted_peak_bytes: int = 0
    dense_peak_bytes: int = 0
    host_peak_bytes: int = 0
    spilled_bytes: int = 0
    moved_bytes: int = 0
    reused_bytes: int = 0
    transfer_seconds: float = 0.0
    compressed_tensors: int = 0
    compressed_dense_bytes: int = 0
    compressed_held_bytes: int = 0
    slices: int = 1
    resumed_parts: int = 0
    notes: list[str] = dataclasses.field(default_factory=list)
    #: The most bytes live on the device during each step of the largest part.
    memory_trace: list[int] = dataclasses.field(default_factory=list, repr=False)
    #: A rough figure for the error of float32 arithmetic.
    float32_estimate: float | None = None
    #: Of the large tensors, in the run that gave the value.
    precision: str = "complex64"
    exchanged_bytes: int = 0
    resumed_steps: int = 0

    @property
    def ratio(self) -> float:
        """Dense bytes over held bytes of the compressed tensors, all metadata counted; 1 if there were none."""
        return self.compressed_dense_bytes / self.compressed_held_bytes if self.compressed_held_bytes else 1.0

    def as_dict(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        del fields["memory_trace"]
        return {**fields, "ratio": self.ratio}

    def __str__(self) -> str:
        if not self.compressed_tensors:
            error, compression = "none from compression", "none"
        else:
            error = "not estimated" if self.error_estimate is None else f"about {self.error_estimate:.2g}"
            compression = f"{self.compressed_tensors} tensors, ratio {self.ratio:.2f}"
        if self.tolerance_met is False:
            error += ", ABOVE THE TOLERANCE" if self.compressed_tensors else ", but rounding's is ABOVE THE TOLERANCE"
        extras = {"planning": self.plan_seconds, "compiling": self.compile_seconds, "estimating": self.estimate_seconds}
        rows = [
            ("error", error),
            ("route", f"{self.route} on the {self.device}" + (f", {self.slices} slices" if self.slices > 1 else "")),
            ("compressed", compression),
            ("peak memory", f"{format_bytes(self.peak_bytes)} (uncompressed: {format_bytes(self.dense_peak_bytes)})"),
            (
                "time",
                ", ".join(
                    [format_seconds(self.seconds), *(f"{k} {format_seconds(v)}" for k, v in extras.items() if v)]
                ),
            ),
        ]
        if self.spilled_bytes:
            rows.append(("spilled", format_bytes(self.spilled_bytes)))
        if self.exchanged_bytes:
            rows.append(("exchanged", format_bytes(self.exchanged_bytes)))
        if self.resumed_parts or self.resumed_steps:
            counts = {"parts": self.resumed_parts, "steps": self.resumed_steps}
            rows.append(("resumed", ", ".join(f"{count} {name}" for name, count in counts.items() if count)))
        rows += [("note", note) for note in self.notes]
        return "\n".join(f"{name:<12} {text}" for name, text in rows)


def _unless_unknown(combine: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda one, other: None if one is None or other is None else combine(one, other)


_SUMMED = (
    *("seconds", "plan_seconds", "compile_seconds", "estimate_seconds", "total_seconds", "predicted_seconds"),
    *("transfer_seconds", "spilled_bytes", "moved_bytes", "reused_bytes", "resumed_parts"),
    *("exchanged_bytes", "resumed_steps"),
    *("compressed_tensors", "compressed_dense_bytes", "compressed_held_bytes"),
)
_LARGEST = ("budget_bytes", "peak_bytes", "predicted_peak_bytes", "dense_peak_bytes", "host_peak_bytes", "slices")
#: These describe the run that held the most.
_OF_THE_PEAK = ("device", "route", "precision", "memory_trace", "trace")
_COMBINED: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(_SUMMED, operator.add),
    **dict.fromkeys(_LARGEST, max),
    "error_estimate": _unless_unknown(max),
    "tolerance_met": lambda *both: False if False in both else None if None in both else True,
    "float32_estimate": lambda *both: max((each for each in both if each is not None), default=None),
    "float32_error": math.hypot,
    "float32_suspicion": math.hypot,
    "underflowed": operator.or_,
    "notes": lambda one, other: [*dict.fromkeys(one + other)],
}


def add_up(total: Any, run: Any) -> None:
    """Adds the figures of one more ``run`` to ``total``: a report, or any record with some of the same fields.

    Times and counts are summed. Peaks and error estimates are the worst of any run.
    """
    mine, higher = vars(total), run.peak_bytes > total.peak_bytes
    # Most figures of a small light cone are zero, which changes nothing.
    for name, value in [pair for pair in vars(run).items() if pair[1] != 0 or pair[1] is False]:
        if name in mine and (higher or name not in _OF_THE_PEAK):
            mine[name] = value if name in _OF_THE_PEAK else _COMBINED[name](mine[name], value)


@dataclasses.dataclass(frozen=True)
class Result:
    value: Any
    report: Report
