"""How a plan is saved. ``docs/format.md`` describes each key.

Every key is named here, so a file does not change when a class does. A new field takes a line where its record is
written, one where it is read, and, in the migration from each earlier version, the value that it had then.
"""

import dataclasses
import hashlib
import json
import math
from collections.abc import Callable
from typing import Any, TypeVar

from ..compiler.machine import Machine
from ..network.network import Labels, Network
from ..network.tree import check_path
from ..storage.paging import LEAST_SEGMENT_BITS
from .contraction import Contraction

T = TypeVar("T")
Document = dict[str, Any]

FORMAT, VERSION = "qtensor_compress plan", 2
_ROUTES = ("network", "cones", "state", "adjoint")


def dumps(plan: Any) -> str:
    content = _plan_document(plan)
    return json.dumps({"format": FORMAT, "version": VERSION, "sha256": digest(content), "plan": content})


def loads(text: str | bytes, name: str, plan_class: Callable[..., T]) -> T:
    """From any version so far. ``name`` is what an error calls the text."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not a saved plan, or is cut short: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is not a saved plan. Write one with --save-plan or Plan.save.")
    if (version := document.get("version", 0)) not in range(1, VERSION + 1):
        raise ValueError(f"{name} has plan version {version!r}; this release reads 1 to {VERSION}.")
    try:
        if digest(content := document["plan"]) != document["sha256"]:
            raise ValueError("its checksum does not match")
        for migrate in _MIGRATIONS[int(version) - 1 :]:
            content = migrate(content)
        return _read_plan(_Record(content), plan_class)
    except KeyError as error:
        raise ValueError(f"{name} is a damaged plan: it lacks {error}.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ValueError(f"{name} is a damaged plan: {error}.") from None


def digest(content: Any) -> str:
    """Of the content, so that a plan survives being reformatted. Tools differ on whether 1.0 keeps its point."""
    plain = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _from_version_1(old: Document) -> Document:
    """Version 1 kept the counts, and the numbers of the cones that took complex steps, in lists of their own."""
    entries, stepped = old["contractions"], set(old.get("stepped", ()))
    if len(old["counts"]) != len(entries) or not stepped <= set(range(len(entries))):
        raise ValueError("its parts do not agree")
    contractions = [
        entry
        | {
            "network": {"stops": []} | entry["network"],
            "count": count,
            "gradient": "complex_steps" if number in stepped else None,
        }
        for number, (entry, count) in enumerate(zip(entries, old["counts"], strict=True))
    ]
    return old | {"contractions": contractions}


#: Each turns the content of one version into that of the next.
_MIGRATIONS = (_from_version_1,)


class _Record:
    """An object of the document, whose values are checked as they are taken."""

    def __init__(self, values: Document) -> None:
        self._values = values

    def _take(self, key: str, fits: Callable[[Any], bool]) -> Any:
        if not fits(value := self._values[key]):
            raise ValueError(f"its {key} is impossible")
        return value

    def text(self, key: str) -> str:
        return self._take(key, lambda value: type(value) is str)

    def flag(self, key: str) -> bool:
        return self._take(key, lambda value: type(value) is bool)

    def choice(self, key: str, *choices: Any) -> Any:
        return self._take(key, lambda value: value in choices)

    def number(self, key: str, least: float = 0) -> float:
        return float(self._take(key, lambda x: type(x) in (int, float) and math.isfinite(x) and x >= least))

    def whole(self, key: str, least: int = 0, most: float = math.inf) -> int:
        return int(self._take(key, lambda x: type(x) in (int, float) and least <= x <= most and x % 1 == 0))

    def whole_or_none(self, key: str) -> int | None:
        return None if self._values[key] is None else self.whole(key)

    def integers(self, key: str) -> Labels:
        return tuple(self._take(key, _are_integers))

    def rows(self, key: str) -> tuple[Labels, ...]:
        return tuple(map(tuple, self._take(key, lambda rows: type(rows) is list and all(map(_are_integers, rows)))))

    def record(self, key: str) -> "_Record":
        return _Record(self._take(key, lambda value: type(value) is dict))

    def records(self, key: str) -> list["_Record"]:
        return [*map(_Record, self._take(key, lambda value: type(value) is list))]


def _are_integers(values: Any) -> bool:
    return type(values) is list and all(type(value) is int for value in values)


def _plan_document(plan: Any) -> Document:
    stepped = set(plan.stepped)
    return {
        "route": plan.route,
        "budget_bytes": plan.budget_bytes,
        "host_bytes": plan.host_bytes,
        "tolerance": plan.tolerance,
        "extra_bytes": plan.extra_bytes,
        "scratch_bytes": plan.scratch_bytes,
        "machine": _machine_document(plan.machine),
        "contractions": [
            _contraction_document(contraction)
            | {"count": count, "gradient": "complex_steps" if number in stepped else None}
            for number, (contraction, count) in enumerate(zip(plan.contractions, plan.counts, strict=True))
        ],
    }


def _read_plan(saved: _Record, plan_class: Callable[..., T]) -> T:
    machine, entries = _read_machine(saved.record("machine")), saved.records("contractions")
    return plan_class(
        route=saved.choice("route", *_ROUTES),
        budget_bytes=saved.whole("budget_bytes"),
        host_bytes=saved.whole("host_bytes"),
        tolerance=saved.number("tolerance"),
        extra_bytes=saved.whole("extra_bytes"),
        scratch_bytes=saved.whole("scratch_bytes"),
        machine=machine,
        contractions=tuple(_read_contraction(entry, machine) for entry in entries),
        counts=tuple(entry.whole("count") for entry in entries),
        stepped=tuple(n for n, entry in enumerate(entries) if entry.choice("gradient", None, "complex_steps")),
    )


def _machine_document(machine: Machine) -> Document:
    return {
        "kind": machine.kind,
        "name": machine.name,
        "memory_bytes": machine.memory_bytes,
        "workers": machine.workers,
        "gate_seconds": machine.gate_seconds,
        "dense_seconds": machine.dense_seconds,
        "decode_seconds": machine.decode_seconds,
        "encode_seconds": machine.encode_seconds,
        "product_seconds": machine.product_seconds,
        "wave_seconds": machine.wave_seconds,
        "link_seconds": machine.link_seconds,
        "chunk_bits": machine.chunk_bits,
    }


def _read_machine(saved: _Record) -> Machine:
    return Machine(
        kind=saved.choice("kind", "cpu", "gpu"),
        name=saved.text("name"),
        memory_bytes=saved.whole("memory_bytes"),
        workers=saved.whole("workers", 1),
        gate_seconds=saved.number("gate_seconds"),
        dense_seconds=saved.number("dense_seconds"),
        decode_seconds=saved.number("decode_seconds"),
        encode_seconds=saved.number("encode_seconds"),
        product_seconds=saved.number("product_seconds"),
        wave_seconds=saved.number("wave_seconds"),
        link_seconds=saved.number("link_seconds"),
        chunk_bits=saved.whole("chunk_bits"),
    )


def _network_document(network: Network) -> Document:
    return {
        "inputs": network.inputs,
        "output": network.output,
        "state": network.state,
        "symmetric": network.symmetric,
        "stops": network.stops,
    }


def _read_network(saved: _Record) -> Network:
    network = Network(
        inputs=saved.rows("inputs"),
        output=saved.integers("output"),
        state=saved.flag("state"),
        symmetric=saved.flag("symmetric"),
        stops=saved.integers("stops"),
    )
    if len(network.stops) in (1, 2) or not all(0 < stop <= len(network.inputs) for stop in network.stops):
        raise ValueError("its round trip has impossible stages")
    return network


def _contraction_document(contraction: Contraction) -> Document:
    return {
        "network": _network_document(contraction.network),
        "chunk_bits": contraction.machine.chunk_bits,
        "path": contraction.path,
        "sliced": contraction.sliced,
        "compress_above": contraction.compress_above,
        "error": contraction.error,
        "segment_bits": contraction.segment_bits,
        "keep": contraction.keep,
        "tail_bits": contraction.tail_bits,
    }


def _read_contraction(saved: _Record, machine: Machine) -> Contraction:
    made = Contraction(
        network=_read_network(saved.record("network")),
        machine=dataclasses.replace(machine, chunk_bits=saved.whole("chunk_bits", 12, min(machine.chunk_bits, 15))),
        path=tuple((first, second) for first, second in saved.rows("path")),
        sliced=saved.integers("sliced"),
        compress_above=saved.whole_or_none("compress_above"),
        error=saved.number("error"),
        segment_bits=saved.whole("segment_bits", LEAST_SEGMENT_BITS, 40),
        keep=saved.flag("keep"),
        tail_bits=saved.number("tail_bits", -math.inf),
    )
    check_path(made.network, made.path)
    summed = {label for term in made.network.inputs for label in term} - set(made.network.output)
    if len(summed.intersection(made.sliced)) != len(made.sliced):
        raise ValueError("it slices a label that is not summed")
    if made.segment_bits < made.tree.width - 12:
        raise ValueError("its segments have an impossible size")
    return made
