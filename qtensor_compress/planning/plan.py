"""A plan: every decision for a job, as immutable data. ``docs/format.md`` describes its JSON."""

import dataclasses
import functools
import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any, TypeVar

from ..atomic import replacing
from ..compiler.machine import Machine
from ..network.network import Network
from ..network.tree import check_path
from ..storage.paging import LEAST_SEGMENT_BITS
from . import display
from .contraction import Contraction
from .cost.legs import share_with_both_signs
from .cost.spilling import run_seconds, spill_bytes

T = TypeVar("T")
FORMAT, FORMAT_VERSION = "qtensor_compress plan", 1
_ROUTES = ("network", "cones", "state", "adjoint")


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
    stepped: tuple[int, ...] = ()  # the light cones that a gradient differentiates by complex steps

    @property
    def room_bytes(self) -> int:
        return self.budget_bytes - self.extra_bytes

    @functools.cached_property
    def costs(self) -> tuple[float, ...]:
        """Predicted seconds of each contraction, with all its slices."""
        both_signs = self.route == "adjoint" and self.counts == (1,)
        return tuple(
            run_seconds(c, c.forecast, self.room_bytes) * (share_with_both_signs(c) if both_signs else 1)
            for c in self.contractions
        )

    @property
    def predicted_seconds(self) -> float:
        return sum(cost * count for cost, count in zip(self.costs, self.counts, strict=True))

    @functools.cached_property
    def wanted_bytes(self) -> int:
        """The peak if nothing is spilled."""
        return max((c.forecast.peak_bytes for c in self.contractions), default=0) + self.extra_bytes

    @property
    def predicted_peak_bytes(self) -> int:
        return min(self.wanted_bytes, self.budget_bytes)

    @property
    def predicted_host_bytes(self) -> int:
        return int(max((spill_bytes(c.forecast, self.room_bytes) for c in self.contractions), default=0))

    @functools.cached_property
    def dense_peak_bytes(self) -> int:
        return max((c.dense_peak_bytes for c in self.contractions), default=0) + self.extra_bytes

    @property
    def compressed_tensors(self) -> int:
        return sum(len(c.schedule.packed) * c.slices * n for c, n in zip(self.contractions, self.counts, strict=True))

    @property
    def slices(self) -> int:
        return max((c.slices for c in self.contractions), default=1)

    def as_dict(self) -> dict[str, Any]:
        """The predictions, for programs to read."""
        names = ("route", "budget_bytes", "tolerance", "predicted_seconds", "predicted_peak_bytes")
        names += ("predicted_host_bytes", "dense_peak_bytes", "compressed_tensors", "slices")  # type: ignore[assignment]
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

    def _content(self) -> dict[str, Any]:
        decisions = ("path", "sliced", "compress_above", "error", "segment_bits", "keep", "tail_bits")
        return {
            **{name: getattr(self, name) for name in ("route", "budget_bytes", "host_bytes", "tolerance", "counts")},
            "extra_bytes": self.extra_bytes,
            "scratch_bytes": self.scratch_bytes,
            **({"stepped": self.stepped} if self.stepped else {}),
            "machine": dataclasses.asdict(self.machine),
            "contractions": [
                {"network": dataclasses.asdict(c.network), "chunk_bits": c.machine.chunk_bits}
                | {name: getattr(c, name) for name in decisions}
                for c in self.contractions
            ],
        }

    def to_json(self) -> str:
        content = self._content()
        return json.dumps({"format": FORMAT, "version": FORMAT_VERSION, "sha256": _digest(content), "plan": content})

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(self.to_json().encode() + b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Plan":
        return cls.from_json(Path(path).read_bytes(), os.fspath(path))

    @classmethod
    def from_json(cls, text: str | bytes, name: str = "The text") -> "Plan":
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{name} is not a saved plan, or is cut short: {error}.") from None
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError(f"{name} is not a saved plan. Write one with --save-plan or Plan.save.")
        if document.get("version") != FORMAT_VERSION:
            raise ValueError(
                f"{name} has plan version {document.get('version')!r}; this release reads {FORMAT_VERSION}."
            )
        try:
            if _digest(content := document["plan"]) != document["sha256"]:
                raise ValueError("its checksum does not match")
            machine = _checked(Machine(**content.pop("machine")))
            if machine.kind not in ("cpu", "gpu") or machine.workers < 1:
                raise ValueError("it is for an impossible machine")
            contractions = tuple(_contraction(machine, **entry) for entry in content.pop("contractions"))
            content |= {"counts": tuple(content["counts"]), "stepped": tuple(content.get("stepped", ()))}
            plan = _checked(cls(machine=machine, contractions=contractions, **content))
            numbered = len(plan.counts) == len(contractions) and set(plan.stepped) <= set(range(len(contractions)))
            if not (numbered and all(map(_is_size, plan.counts)) and plan.route in _ROUTES):
                raise ValueError("its parts do not agree")
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ValueError(f"{name} is a damaged plan: {error}.") from None
        return plan


def _digest(content: Any) -> str:
    """Of the content, so that a plan survives being reformatted. Tools differ on whether 1.0 keeps its point."""
    plain = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _is_size(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


def _checked(record: T) -> T:
    """A dataclass whose plain fields are as annotated. Of its numbers, only ``tail_bits`` may be negative."""
    for field in dataclasses.fields(record):  # type: ignore[arg-type]
        value = getattr(record, field.name)
        if field.type in (str, bool):
            fits = type(value) is field.type
        elif field.type in (int, float) or (field.type == int | None and value is not None):
            fits = _is_size(abs(value) if field.name == "tail_bits" else value)
        else:
            continue
        if not fits:
            raise ValueError(f"its {field.name} is impossible")
    return record


def _contraction(machine: Machine, network: dict[str, Any], path: Any, sliced: Any, **decisions: Any) -> Contraction:
    inputs, output = tuple(tuple(term) for term in network.pop("inputs")), tuple(network.pop("output"))
    network["stops"] = tuple(network.get("stops", ()))
    if (chunk_bits := decisions.pop("chunk_bits")) not in range(12, min(machine.chunk_bits, 15) + 1):
        raise ValueError("its chunks have an impossible size")
    machine = dataclasses.replace(machine, chunk_bits=chunk_bits)
    whole = _checked(Network(inputs, output, **network))
    made = _checked(Contraction(whole, machine, tuple(map(tuple, path)), tuple(sliced), **decisions))
    check_path(made.network, made.path)
    if len(made.network.stops) in (1, 2) or not all(0 < stop <= len(inputs) for stop in made.network.stops):
        raise ValueError("its round trip has impossible stages")
    summed = {label for term in inputs for label in term} - set(output)
    if len(summed.intersection(sliced)) != len(sliced):
        raise ValueError("it slices a label that is not summed")
    if not max(LEAST_SEGMENT_BITS, made.tree.width - 12) <= made.segment_bits <= 40:
        raise ValueError("its segments have an impossible size")
    return made
