"""A portfolio, as JSON with the arguments of ``Problem.portfolio``."""

import dataclasses
import reprlib
from typing import Any

from ...qaoa.problem import Problem
from ...qaoa.terms import number_labels
from ..source import Source, quote
from .graph import ProblemFile, check_size
from .jsonterms import parsed

_SETTINGS = ("risk", "budget", "penalty")
_KEYS = ("returns", "covariance", "assets", *_SETTINGS)


def _are(values: Any, count: int, *kinds: type) -> bool:
    return isinstance(values, list) and len(values) == count and all(type(value) in kinds for value in values)


def read_portfolio(source: Source) -> ProblemFile:
    document = parsed(source)
    if not isinstance(document, dict) or not isinstance(returns := document.get("returns"), list):
        raise source.error('A portfolio needs "returns", a list of numbers, and "covariance", a list of rows.')
    if unknown := [key for key in document if key not in _KEYS]:
        raise source.error(f"A portfolio has no key {quote(unknown[0])}. Its keys are {', '.join(_KEYS)}.")
    count, rows = len(returns), document.get("covariance", ())
    check_size(source, vertices=count, edges=count**2)
    if not _are(returns, count, int, float):
        raise source.error(f"The returns must be numbers, not {reprlib.repr(returns)}.")
    if not (_are(rows, count, list) and all(_are(row, count, int, float) for row in rows)):
        raise source.error(f"There are {count} returns, so the covariance must be {count} rows of {count} numbers.")
    if not _are(names := document.get("assets", [*range(count)]), count, str, int):
        raise source.error(f"There are {count} returns, so the assets must be {count} names.")
    place, settings = number_labels(names), {key: document[key] for key in _SETTINGS if key in document}
    problem = Problem.portfolio(returns, rows if count else {}, **settings)
    return ProblemFile(dataclasses.replace(problem, labels=tuple(place)), notes=tuple(source.notes))
