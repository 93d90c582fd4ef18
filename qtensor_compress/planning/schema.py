"""How a plan is saved. ``docs/format.md`` describes each key.

Every key is named here, so a file does not change when a class does. A new field takes a line where its record is
written, one where it is read, and, in the migration from each earlier version, the value that it had then.
"""

import collections
import dataclasses
import hashlib
import itertools
import json
import math
from collections.abc import Callable
from typing import Any, TypeVar

from ..compiler.machine import Machine
from ..network.network import CONSTANT, MOST_SYMMETRIES, ORDINARY, Diagonal, Form, Labels, Network
from ..network.tree import check_path
from ..storage.paging import LEAST_SEGMENT_BITS
from .contraction import Contraction, is_shareable
from .cost.ways import Way

T = TypeVar("T")
Document = dict[str, Any]

FORMAT, VERSION = "qtensor_compress plan", 2
_ROUTES = ("network", "cones", "state", "adjoint")
_METHODS = ("tape", "trip", "steps")
_NO_LIMIT = 1e3  # as a partial error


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
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise ValueError(f"{name} is a damaged plan: {error}.") from None


def digest(content: Any) -> str:
    """Of the content, so that a plan survives being reformatted. Tools differ on whether 1.0 keeps its point."""
    plain = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _network_from_version_1(old: Document) -> Document:
    """A round trip measured layer by layer, with a stop after each. The one symmetry was the flip of every label."""
    stops = old.get("stops", [])
    uses = collections.Counter(itertools.chain(*old["inputs"], old["output"]) if stops else ())
    # Only a projection has a label that nothing else has.
    groups = [
        CONSTANT if uses[old["inputs"][number][0]] == 1 else group
        for group, pair in enumerate(itertools.pairwise(stops[1:]))
        for number in range(*pair)
    ]
    symmetries = [sorted({*itertools.chain(*old["inputs"])})] if old["symmetric"] else []
    return old | {"forms": [], "stops": stops[:2], "groups": groups, "symmetries": symmetries, "diagonals": []}


def _from_version_1(old: Document) -> Document:
    """Version 1 kept the counts, and the numbers of the cones that took complex steps, in lists of their own."""
    entries, stepped = old["contractions"], set(old.get("stepped", ()))
    if len(old["counts"]) != len(entries) or not stepped <= set(range(len(entries))):
        raise ValueError("its parts do not agree")
    contractions = [
        entry
        | {
            "network": _network_from_version_1(entry["network"]),
            "summed": False,
            "half_above": None,
            "half_error": 0.0,
            "coded": False,
            "ranks": 1,
            "layout_ranks": 1,
            "partial_error": _NO_LIMIT if entry["network"].get("stops") else None,
            "count": count,
            "gradient": _way_document(Way("steps", 0, 0, 0, 1) if number in stepped else None),
        }
        for number, (entry, count) in enumerate(zip(entries, old["counts"], strict=True))
    ]
    return old | {"contractions": contractions, "machine": old["machine"] | {"gate_wires": 1, "half": False}}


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

    def power_of_two(self, key: str) -> int:
        return int(self._take(key, lambda _: self.whole(key, 1).bit_count() == 1))

    def has(self, key: str) -> bool:
        return self._values[key] is not None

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
    ways = plan.ways or [None] * len(plan.counts)
    return {
        "route": plan.route,
        "budget_bytes": plan.budget_bytes,
        "host_bytes": plan.host_bytes,
        "tolerance": plan.tolerance,
        "extra_bytes": plan.extra_bytes,
        "scratch_bytes": plan.scratch_bytes,
        "machine": _machine_document(plan.machine),
        "contractions": [
            _contraction_document(contraction) | {"count": count, "gradient": _way_document(way)}
            for contraction, count, way in zip(plan.contractions, plan.counts, ways, strict=True)
        ],
    }


def _read_plan(saved: _Record, plan_class: Callable[..., T]) -> T:
    machine, entries = _read_machine(saved.record("machine")), saved.records("contractions")
    ways = tuple(_read_way(entry.record("gradient")) if entry.has("gradient") else None for entry in entries)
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
        ways=ways if any(ways) else (),
    )


def _way_document(way: Way | None) -> Document | None:
    if way is None:
        return None
    sizes = {"peak_bytes": way.peak_bytes, "dense_peak_bytes": way.dense_peak_bytes, "slices": way.slices}
    return {"method": way.method, "seconds": way.seconds, **sizes}


def _read_way(saved: _Record) -> Way:
    sizes = saved.whole("peak_bytes"), saved.whole("dense_peak_bytes"), saved.whole("slices", 1)
    return Way(saved.choice("method", *_METHODS), saved.number("seconds"), *sizes)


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
        "gate_wires": machine.gate_wires,
        "half": machine.half,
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
        gate_wires=saved.whole("gate_wires", 1, 3),
        half=saved.flag("half"),
    )


def _network_document(network: Network) -> Document:
    return {
        "inputs": network.inputs,
        "forms": network.forms,
        "output": network.output,
        "state": network.state,
        "symmetries": [*map(sorted, network.symmetries)],
        "stops": network.stops,
        "groups": network.groups,
        "diagonals": [{"inputs": own.inputs, "masks": own.masks} for own in network.diagonals],
    }


def _read_network(saved: _Record) -> Network:
    network = Network(
        inputs=saved.rows("inputs"),
        forms=saved.integers("forms"),
        output=saved.integers("output"),
        state=saved.flag("state"),
        symmetries=tuple(map(frozenset, saved.rows("symmetries"))),
        stops=saved.integers("stops"),
        groups=saved.integers("groups"),
        diagonals=tuple(Diagonal(own.integers("inputs"), own.integers("masks")) for own in saved.records("diagonals")),
    )
    stops, groups, count = network.stops, network.groups, len(network.inputs)
    if len(network.forms) > count * network.state or not set(network.forms) <= set(Form):
        raise ValueError("it has impossible forms")
    if not all(before < after for before, after in itertools.pairwise([1, *stops, count]) if stops):
        raise ValueError("it has impossible stops")
    if groups and (len(stops) < 2 or len(groups) != count - stops[-1] or min(groups) < ORDINARY):
        raise ValueError("its round trip has impossible groups")
    if network.halvings > MOST_SYMMETRIES or (network.symmetries and not network.state):
        raise ValueError("it has impossible symmetries")
    for number, own in network.diagonal_of.items():
        fits = 0 <= number < count and all(0 < mask < 1 << min(63, len(network.inputs[number])) for mask in own.masks)
        if not (fits and own.masks and network.state) or groups:
            raise ValueError("it has an impossible diagonal")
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
        "summed": contraction.summed,
        "partial_error": contraction.partial_error,
        "half_above": contraction.half_above,
        "half_error": contraction.half_error,
        "coded": contraction.coded,
        "ranks": contraction.ranks,
        "layout_ranks": contraction.layout_ranks,
        "tail_bits": contraction.tail_bits,
    }


def _read_contraction(saved: _Record, machine: Machine) -> Contraction:
    made = Contraction(
        network=_read_network(saved.record("network")),
        machine=dataclasses.replace(machine, chunk_bits=saved.whole("chunk_bits", 12, min(machine.chunk_bits, 15))),
        path=tuple((first, second) for first, second in saved.rows("path")),
        sliced=saved.integers("sliced"),
        compress_above=saved.whole("compress_above") if saved.has("compress_above") else None,
        error=saved.number("error"),
        segment_bits=saved.whole("segment_bits", LEAST_SEGMENT_BITS, 40),
        keep=saved.flag("keep"),
        summed=saved.flag("summed"),
        partial_error=saved.number("partial_error") if saved.has("partial_error") else None,
        half_above=saved.whole("half_above") if saved.has("half_above") else None,
        half_error=saved.number("half_error"),
        coded=saved.flag("coded"),
        ranks=saved.power_of_two("ranks"),
        layout_ranks=saved.power_of_two("layout_ranks"),
        tail_bits=saved.number("tail_bits", -math.inf),
    )
    check_path(made.network, made.path)
    summed = {label for term in made.network.inputs for label in term} - set(made.network.output)
    if len(summed.intersection(made.sliced)) != len(made.sliced):
        raise ValueError("it slices a label that is not summed")
    if made.segment_bits < made.tree.width - 12 - made.network.halvings - (made.layout_ranks.bit_length() - 1):
        raise ValueError("its segments have an impossible size")
    if max(made.ranks, made.layout_ranks) > 1 and not is_shareable(made.network, made.keep, None):
        raise ValueError("it shares among ranks what is not a state")
    return made
