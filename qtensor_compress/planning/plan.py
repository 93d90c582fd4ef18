"""A plan: every decision for a job, as immutable data. ``schema.py`` saves it."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

from ..atomic import replacing
from ..compiler.machine import Machine
from . import display, schema
from .contraction import Contraction
from .cost.sizes import LOSSY_MARGIN
from .cost.spilling import run_seconds, spill_bytes
from .cost.ways import Way, share_with_both_signs

#: The slices of one contraction are dealt out in up to so many runs.
MOST_PARTS = 64


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    route: str  # network, cones, state or adjoint
    machine: Machine
    budget_bytes: int
    host_bytes: int
    tolerance: float
    contractions: tuple[Contraction, ...]
    counts: tuple[int, ...]  # how many times each is contracted
    extra_bytes: int = 0  # held on the device beside them: a result, or sums
    scratch_bytes: int = 0  # the part of those that a run allocates for itself
    #: Of a gradient by light cones, one for each contraction. Format 1 left some open.
    ways: tuple[Way | None, ...] = ()

    @property
    def retired(self) -> bool:
        """It is a gradient's from before round trips ended in a projection. Its job is planned anew."""
        return self.route == "adjoint" and any(contraction.network.output for contraction in self.contractions)

    @functools.cached_property
    def _each(self) -> list[Way]:
        """The predictions for a run of each contraction."""
        return [
            way if way and way.seconds else Way("", cost, c.forecast.peak_bytes, 0, c.slices)
            for c, cost, way in zip(self.contractions, self.costs, self.ways or [None] * len(self.counts), strict=True)
        ]

    @property
    def room_bytes(self) -> int:
        return self.budget_bytes - self.extra_bytes

    @property
    def _both_signs(self) -> bool:
        """Whether it is a round trip that keeps its final state."""
        return self.route == "adjoint" and self.counts == (1,)

    @functools.cached_property
    def costs(self) -> tuple[float, ...]:
        """Predicted seconds of each contraction, with all its slices."""
        return tuple(
            run_seconds(c, c.forecast, self.room_bytes) * (share_with_both_signs(c) if self._both_signs else 1)
            for c in self.contractions
        )

    @property
    def predicted_seconds(self) -> float:
        return sum(way.seconds * count for way, count in zip(self._each, self.counts, strict=True))

    @functools.cached_property
    def wanted_bytes(self) -> int:
        """The peak if nothing is spilled."""
        return max((way.peak_bytes for way in self._each), default=0) + self.extra_bytes

    @property
    def predicted_peak_bytes(self) -> int:
        return min(self.wanted_bytes, self.budget_bytes)

    @property
    def predicted_host_bytes(self) -> int:
        return int(max((spill_bytes(c.forecast, self.room_bytes) for c in self.contractions), default=0))

    @functools.cached_property
    def dense_peak_bytes(self) -> int:
        pairs = zip(self._each, self.contractions, strict=True)
        return max((way.dense_peak_bytes or c.dense_peak_bytes for way, c in pairs), default=0) + self.extra_bytes

    @property
    def compressed_tensors(self) -> int:
        return sum(len(c.schedule.rounded) * c.slices * n for c, n in zip(self.contractions, self.counts, strict=True))

    @property
    def ranks(self) -> int:
        """Those that share its state."""
        return max((contraction.ranks for contraction in self.contractions), default=1)

    @property
    def predicted_exchanged_bytes(self) -> int:
        if self.ranks == 1:
            return 0
        (state,) = self.contractions
        each = state.forecast.step_exchanged_bytes
        return self.counts[0] * sum(each) + (sum(each[state.legs[-2].start :]) if self._both_signs else 0)

    def on_ranks(self, ranks: int) -> "Plan":
        """With its state shared among them, if it has one that can be."""
        if self.route not in ("state", "adjoint") or self.retired:
            return self
        made = dataclasses.replace(self, contractions=tuple(own.on_ranks(ranks) for own in self.contractions))
        if made.ranks == self.ranks:
            return self
        more = made.contractions[0].kept_bytes - self.contractions[0].kept_bytes if self._both_signs else 0
        return dataclasses.replace(made, extra_bytes=self.extra_bytes + more, scratch_bytes=self.scratch_bytes + more)

    def seconds_on(self, ranks: int) -> float:
        """Those of all the ranks together, with the time that any stand idle because the parts are too few."""
        if self.ranks > 1:
            return self.predicted_seconds
        longest = max((way.seconds / min(way.slices, MOST_PARTS) for way in self._each), default=0.0)
        return max(self.predicted_seconds, ranks * longest)

    def fastest_on(self, ranks: int, budget_bytes: int) -> "Plan":
        """Its state is shared, unless one rank has room for all of it, and dealing out its parts is faster."""
        if (shared := self.on_ranks(ranks)).ranks == 1:
            return shared
        dealt = self.on_ranks(1)
        need_bytes = dealt.wanted_bytes * (LOSSY_MARGIN if dealt.compressed_tensors else 1)
        fits = need_bytes <= min(budget_bytes, self.budget_bytes)
        return dealt if fits and dealt.seconds_on(ranks) < shared.seconds_on(ranks) else shared

    @property
    def slices(self) -> int:
        return max((way.slices for way in self._each), default=1)

    def as_dict(self) -> dict[str, Any]:
        """The predictions, for programs to read."""
        names = ("route", "budget_bytes", "tolerance", "predicted_seconds", "predicted_peak_bytes")
        names += ("predicted_host_bytes", "dense_peak_bytes", "compressed_tensors", "slices")  # type: ignore[assignment]
        names += ("ranks", "predicted_exchanged_bytes") * (self.ranks > 1)  # type: ignore[assignment]
        return {"device": self.machine.kind, "machine": self.machine.name} | {
            name: getattr(self, name) for name in names
        }

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        return f"Plan({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"

    def _repr_html_(self) -> str:
        return display.as_html(self)

    def memory_trace(self) -> tuple[int, ...]:
        """Predicted live bytes during each step of the largest contraction."""
        return display.largest(self).forecast.step_bytes if self.contractions else ()

    def to_json(self) -> str:
        return schema.dumps(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(self.to_json().encode() + b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Plan":
        return cls.from_json(Path(path).read_bytes(), os.fspath(path))

    @classmethod
    def from_json(cls, text: str | bytes, name: str = "The text") -> "Plan":
        return schema.loads(text, name, cls)
