"""bqpjson: JSON whose cost is scale × (offset + linear terms + quadratic terms), over spins or bits.

The format's own package only checks what ``json`` has read, and cannot be installed beside a current jsonschema.
"""

import reprlib
from collections.abc import Hashable, Iterator
from typing import Any

from ...qaoa.models import Conversion, Domain, Kind, Model
from ...qaoa.terms import finite_real, number_labels
from ..source import Source, quote
from .graph import ProblemFile, check_size
from .jsonterms import parsed

_DOMAINS = {"spin": Domain(Kind.SPIN), "boolean": Domain()}
_ENDS = {"linear_terms": ("id",), "quadratic_terms": ("id_tail", "id_head")}
_LISTS = ("variable_ids", *_ENDS)


def read_bqpjson(source: Source) -> ProblemFile:
    if not isinstance(document := parsed(source), dict):
        raise source.error('A bqpjson file is one object, with keys such as "variable_ids".')
    if missing := [key for key in ("variable_domain", "scale", "offset", *_LISTS) if key not in document]:
        raise source.error(f"A bqpjson file needs the key {quote(missing[0])}.")
    if not (version := str(document.get("version", "1."))).startswith("1."):
        raise source.error(f"The version of bqpjson must be 1.0.0, not {quote(version)}.")
    if (domain := _DOMAINS.get(str(document["variable_domain"]).strip().lower())) is None:
        raise source.error(
            f"The variable_domain must be spin or boolean, not {quote(str(document['variable_domain']))}."
        )
    if wrong := [key for key in _LISTS if not isinstance(document[key], list)]:
        raise source.error(f"{quote(wrong[0])} must be a list.")
    names = document["variable_ids"]
    check_size(source, len(names), sum(len(document[key]) for key in _ENDS))
    if not all(map(_is_id, names)):
        raise source.error(f"The variable_ids must be whole numbers, not {reprlib.repr(names)}.")
    domains = dict.fromkeys(number_labels(map(int, names)), domain)
    scale, offset = (_number(source, document[key], key) for key in ("scale", "offset"))
    if scale < 0:
        raise source.error(f"The scale must not be negative, but is {scale:g}.")
    terms = [(offset, ()), *(term for key in _ENDS for term in _terms(source, document[key], key, domains))]
    if domain.kind is Kind.SPIN:
        source.notes.append("Bit 0 is the spin +1, and bit 1 is -1.")
    model = Model(domains, tuple((scale * value, ends) for value, ends in terms))
    return ProblemFile(model.problem(Conversion()), notes=tuple(source.notes))


def _is_id(value: Any) -> bool:
    return type(value) in (int, float) and value % 1 == 0


def _number(source: Source, value: Any, key: str) -> float:
    if type(value) not in (int, float):
        raise source.error(f"The {key} must be a number, not {reprlib.repr(value)}.")
    return finite_real(value, "The key", key)


def _terms(source: Source, terms: list[Any], key: str, known: Any) -> Iterator[tuple[float, tuple[Hashable, ...]]]:
    seen = set()
    for number, term in enumerate(terms, 1):
        about = f"Entry {number} of {key}"
        if not isinstance(term, dict) or not term.keys() >= {*_ENDS[key], "coeff"}:
            raise source.error(f"{about} must have {', '.join(_ENDS[key])} and coeff, but is {reprlib.repr(term)}.")
        ends = tuple(term[end] for end in _ENDS[key])
        if unknown := [end for end in ends if not _is_id(end) or end not in known]:
            raise source.error(f"{about} names {reprlib.repr(unknown[0])}, which is not among the variable_ids.")
        if ends in seen or len({*ends}) < len(ends):
            raise source.error(
                f"{about} repeats {'an earlier one' if ends in seen else 'its id'}, which bqpjson forbids."
            )
        seen.add(ends)
        yield _number(source, term["coeff"], "coeff"), ends
