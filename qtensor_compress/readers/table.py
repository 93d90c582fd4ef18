"""Lines cut into cells, at whichever separator the file uses."""

import ast
import csv
import dataclasses
import itertools
import re
import warnings
from typing import Any, NamedTuple

from .problems.graph import check_size
from .source import Source, quote
from .values import is_number

MAX_LINE_CHARACTERS = 10_000

_SAMPLE_LINES = 200
_WORD = re.compile(r'"([^"]*+)"|(\([^()]*+\)|\S++)')
_BRACKETED = re.compile(r"\s*+[(\[]([^()\[\]]*+)[)\]],?\s*+")
#: Only a mark that stands alone or follows a number begins a comment, so that "C#" and "Gate #2" are names.
_COMMENT = re.compile(r"\s(?:#|%|//)(?:\s|$)|(?<=[0-9}])\s{1,80}(?:#|//)|(?<=[0-9}])#\s")
_NUMPY_SCALAR = re.compile(r"\b(?:np|numpy)\.\w++\(([^()]*+)\)")


class Row(NamedTuple):
    line: int
    cells: list[str]
    #: The dictionary that NetworkX writes after an edge.
    attributes: dict[Any, Any] | None

    @property
    def quoted(self) -> str:
        return quote(" ".join(self.cells))


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows that are not empty, without empty cells at their ends or empty columns before them."""

    rows: list[Row]
    separator: str
    #: How many empty columns came first.
    margin: int


def read_table(source: Source) -> Table:
    check_size(source, edges=source.text.count("\n") - _SAMPLE_LINES)
    lines = []
    for number, line in source.lines():
        if len(line) > MAX_LINE_CHARACTERS:
            raise source.error(f"The line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters.", number)
        lines.append((number, *_split_attributes(source, number, line)))
    if lines and (declared := re.fullmatch(r'"?sep=([,;|\t ])"?', lines[0][1])):
        separator, lines = declared[1], lines[1:]
    else:
        sample = (text for _, text, _ in lines if text.strip(" \t,;|"))
        separator = _find_separator(list(itertools.islice(sample, _SAMPLE_LINES)))

    rows = [Row(number, cells, attributes) for number, text, attributes in lines if (cells := _cells(text, separator))]
    if margin := min((next(i for i, cell in enumerate(row.cells) if cell) for row in rows), default=0):
        rows = [row._replace(cells=row.cells[margin:]) for row in rows]
    return Table(rows, separator, margin)


def _split_attributes(source: Source, number: int, line: str) -> tuple[str, dict[Any, Any] | None]:
    start = re.search(r"""\{\s*+['"}]""", line)
    # A colour such as '#ff0000' inside the dictionary is no comment.
    comment = _COMMENT.search(line)
    if start and comment and start.start() < comment.start() <= line.rfind("}"):
        comment = _COMMENT.search(line, line.rfind("}"))
    line = line[: comment.start()] if comment else line
    if not start or start.start() >= len(line):
        return (bracketed[1] if (bracketed := _BRACKETED.fullmatch(line)) else line), None
    head, text = line[: start.start()], line[start.start() :].rstrip()
    if head.endswith('"') and text.endswith('"'):
        head, text = head[:-1], text[:-1].replace('""', '"')
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's parser remarks on odd spellings
            attributes = {} if text == "{}" else ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", text))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        attributes = None
    if not isinstance(attributes, dict):
        raise source.error(f"{quote(text)} is not a dictionary of plain values, such as {{'weight': 2}}.", number)
    return head, attributes


def _find_separator(sample: list[str]) -> str:
    def most(verdicts: list[bool]) -> bool:
        return 2 * sum(verdicts) >= len(verdicts)

    words = [_cells(line, " ") for line in sample]
    # Spaces and tabs may be mixed among numbers, and a comma in the third word alone is a decimal mark.
    spaced = [len(row) > 1 and all(map(is_number, row)) and "," not in row[0] + row[1] for row in words]
    if most(spaced):
        return " "
    spaced = [len(row) == 3 and is_number(row[2]) and not set(row[0] + row[1]) & set(",;|") for row in words]
    tuples = [len(row) > 1 and row[0].startswith("(") and row[1].startswith("(") for row in words]
    for separator in "\t;|,":
        if separator == "," and (all(spaced[len(spaced) // 2 :]) or most(tuples)):
            break
        splits = [sum(map(bool, _cells(line, separator))) > 1 for line in sample]
        if most(splits) or (splits[-1] and sum(splits) > 1):
            return separator
    return " "


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        plain = '"' not in line and "(" not in line
        cells = line.split() if plain else [quoted or word for quoted, word in _WORD.findall(line)]
    elif '"' in line:
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    else:
        cells = [cell.strip() for cell in line.split(separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells
