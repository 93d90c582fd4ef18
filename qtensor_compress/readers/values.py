"""Numbers and vertex labels, as they are spelled in tables."""

import math
import re
import unicodedata
from collections.abc import Hashable, Mapping, Sequence

from .source import Source, quote

_NUMBER = re.compile(r"[+-]?(?:[0-9]++(?:[.,][0-9]*+)?|[.,][0-9]++)(?:[eE][+-]?[0-9]++)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_WHOLE = re.compile(r"[+-]?[0-9]{1,100}(?:[.,]0*+)?")
_SCIENTIFIC = re.compile(r"[+-]?[0-9](?:\.[0-9]++)?[eE][+-][0-9]{2}")
#: Labels that are really several numbers, an arrow, a piece of a list or a spreadsheet's error.
_DEBRIS = re.compile(r"[-+0-9.]*+[\s,;|][-+0-9.\s,;|]*+|[-<>=:]++|[0-9]++:|#[A-Z/0]++[!?]?|N/A|NaN|nan|NULL|null")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def whole_number(text: str) -> int | None:
    """The value of ``7``, ``7.0`` or ``7.000e+00`` (which ``numpy.savetxt`` writes), or ``None``."""
    if _WHOLE.fullmatch(text) and not _GROUPED.fullmatch(text):
        return int(re.split("[.,]", text)[0])
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    return None


def read_numbers(
    source: Source, cells: Sequence[tuple[int | None, str]], role: str, separator: str = " "
) -> list[float]:
    """The finite values of numbered cells, which all use a decimal point or all use a decimal comma."""
    cells = _without_thousands(cells)
    for line, text in cells:
        if not is_number(text) or not math.isfinite(float(text.replace(",", "."))):
            raise source.error(f"The {role} {quote(text)} is not a plain finite number, such as -1.5 or 2e-3.", line)
    if commas := [(line, text) for line, text in cells if "," in text]:
        line, text = commas[0]
        if point := next((cell for cell in cells if "." in cell[1]), None):
            raise source.error(
                f"The {role} {quote(text)} has a comma, but {quote(point[1])} has a point. "
                "Use one decimal mark, and none for thousands.",
                line,
            )
        if separator != ";" and all(_GROUPED.fullmatch(text) for _, text in commas):
            raise source.error(
                f"The {role} {quote(text)} is ambiguous. Write {text.replace(',', '.')} or {text.replace(',', '')}.",
                line,
            )
    return [float(text.replace(",", ".")) for _, text in cells]


def _without_thousands(cells: Sequence[tuple[int | None, str]]) -> Sequence[tuple[int | None, str]]:
    """Take out a mark for thousands, where some cell, such as 1.234,5, shows that it is one."""
    for mark, decimal in (",.", ".,", " ,", " ."):
        grouped = re.compile(rf"[+-]?[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})++([{decimal}][0-9]++)?")
        if any(mark in text and (match := grouped.fullmatch(text)) and (match[1] or mark == " ") for _, text in cells):
            return [(line, text.replace(mark, "") if grouped.fullmatch(text) else text) for line, text in cells]
    return cells


def read_labels(source: Source, first_lines: Mapping[str, int]) -> dict[str, Hashable]:
    """The vertex that each spelling names, in qubit order: numbers ascending, names as they first appear."""
    numbers = {text: number for text in first_lines if (number := whole_number(text)) is not None}
    for text, line in first_lines.items():
        unbalanced = any(text.count(left) != text.count(right) for left, right in ("()", "[]", "{}"))
        if text not in numbers and (unbalanced or _DEBRIS.fullmatch(text)):
            raise source.error(f"{quote(text)} is not a vertex. Write two vertices a line, with one separator.", line)
    _check_padding(source, numbers, first_lines)
    if len(numbers) == len(first_lines):
        return dict(sorted(numbers.items(), key=lambda item: item[1]))
    spellings: dict[str, str] = {}
    for text in first_lines:
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip(".,;:"), text)) != text:
            source.notes.append(f"{quote(other)} and {quote(text)} are nearly the same, but count as two vertices.")
            break
    return {text: numbers.get(text, text) for text in first_lines}


def _check_padding(source: Source, numbers: Mapping[str, int], first_lines: Mapping[str, int]) -> None:
    plain = {number: text for text, number in numbers.items() if text.isdigit()}
    for text, number in numbers.items():
        if text.isdigit() and plain[number] != text:
            raise source.error(
                f"{quote(plain[number])} and {quote(text)} on line {first_lines[text]} may be one vertex or two. "
                "Spell them alike, or put a letter before each.",
                first_lines[plain[number]],
            )
