"""An observable from a file with a term on each line."""

import os
import re

from ..circuits.observable import Observable, Term, parse_terms
from ..qaoa.terms import MAX_TERMS
from .source import Source, quote, strip_comment
from .values import read_numbers

_NUMBER = r"(?P<number>[-+]?(?:\d++(?:[.,]\d++|\.)?|\.\d++)(?:e[-+]?\d++)?)"
_STRING = r"(?P<string>(?:[XYZI]_?\d++[ \t*]*?)+|(?-i:I))"
_NUMBER_FIRST = re.compile(rf"{_NUMBER}[\s*]*+(?:[,;|:][\s]*+)?{_STRING}", re.IGNORECASE | re.ASCII)
_NUMBER_LAST = re.compile(rf"{_STRING}(?P<gap> *+[,;|:\t]\s*+| ++){_NUMBER}", re.IGNORECASE | re.ASCII)
#: OpenFermion prints ``(0.5+0j) [X0 Z3] +``.
_OPENFERMION = re.compile(r"(?:\((\S+?)[-+]0j\)|(\S++)) \[([^\]]*+)\]")
_GAP = re.compile(r"[ \t]{2,}")
_CELL_ERROR = re.compile(r"#(?:N/A\b|[A-Z/0]{3,5}[!?])")
_HEADING = r"(?:coef\w*|weights?|values?|terms?|paulis?(?:[ _]strings?)?|strings?|operators?|observables?)"
_HEADER = re.compile(rf"{_HEADING}[\s,;|]++{_HEADING}", re.IGNORECASE)


def read_observable(path: str | os.PathLike[str]) -> Observable:
    """Read terms such as ``0.5 X0 Z3``, or a table of two columns with a coefficient and a string in either order."""
    source = Source.read(path)
    if source.text.count("\n") > MAX_TERMS:
        raise source.error(f"The limit is {MAX_TERMS:,} lines.")
    terms: list[Term] = []
    cells: dict[int, tuple[int | None, str]] = {}
    lines = [(number, line if _CELL_ERROR.search(line) else strip_comment(line)) for number, line in source.lines()]
    separators = ",;|" + "\t" * any("\t" in line.strip() for _, line in lines)
    for number, line in lines:
        text = (
            _GAP.sub(lambda gap: "\t" if "\t" in gap[0] else " ", line.replace('"', ""))
            .lstrip(" \t,;|")
            .rstrip(" \t,;|+")
        )
        if not text or (not terms and _HEADER.fullmatch(text)):
            continue
        if printed := _OPENFERMION.fullmatch(text):
            text = f"{printed[1] or printed[2]} {printed[3] or 'I'}"
        if row := _NUMBER_FIRST.fullmatch(text) or _NUMBER_LAST.fullmatch(text):
            if row["number"][0] in "+-" and row.re is _NUMBER_LAST and not row["gap"].strip(" "):
                raise source.error(f"{quote(text)} may be one term or two. Put the coefficient first.", number)
            cells[len(terms)], text = (number, row["number"]), row["string"].rstrip("* \t")
        elif any(mark in line for mark in separators):
            raise source.error(f"{quote(line)} is not a term. A row needs a coefficient and a string, or I.", number)
        try:
            terms += parse_terms(text)
        except ValueError as error:
            raise source.error(str(error), number) from None
    if not terms:
        raise source.error("The file has no terms. Write one on each line, as in 0.5 X0 Z3.")
    separator = ";" if ";" in source.text else " "
    for place, value in zip(cells, read_numbers(source, [*cells.values()], "coefficient", separator), strict=True):
        terms[place] = terms[place]._replace(coefficient=value)
    try:
        return Observable(tuple(terms))
    except ValueError as error:
        raise source.error(str(error)) from None
