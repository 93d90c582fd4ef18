"""qbsolv's ``.qubo``: ``p qubo TOPOLOGY SIZE NODES COUPLERS``, then ``I J VALUE``, with comments after ``c``."""

import re

from ...qaoa.problem import Problem, bit_product
from ..source import Source, flag, quote, strip_comment
from ..values import is_number, read_numbers, whole_number
from .graph import Edge, ProblemFile, check_size, without_repeats

QBSOLV_HEADER = re.compile(r"^[ \t]*+p[ \t]++qubo\s", re.IGNORECASE | re.MULTILINE)
_HEADER = "'p qubo 0 SIZE NODES COUPLERS'"
#: The format has no place for these, so converters write them as comments.
_SETTING = re.compile(r"c\s++(offset|scale)\s*+[:=]\s*+([-+.\d]\S*+)", re.IGNORECASE)


def read_qbsolv(source: Source) -> ProblemFile:
    """The qubits are the nodes that occur, since SIZE is often that of a whole chip."""
    header, rows, settings = None, list[tuple[int, list[str]]](), dict[str, float]()
    for number, line in source.lines():
        cells = strip_comment(line).split()
        if setting := _SETTING.match(line.strip()):
            if (name := setting[1].lower()) in settings:
                raise source.error(f"The {name} is given twice.", number)
            (settings[name],) = read_numbers(source, [(number, setting[2])], name)
        elif cells[0][0] in "cC":
            continue
        elif header is not None:
            rows.append((number, cells))
            check_size(source, edges=len(rows), line=number)
        elif QBSOLV_HEADER.match(line):
            header = (number, *_counts(source, number, cells))
        elif is_number(cells[0]):
            raise source.error(f"A qbsolv file needs {_HEADER} before its entries.", number)
        else:
            source.notes.append(f"Line {number} is taken as a title: {quote(line)}.")
    if header is None:
        raise source.error(f"A qbsolv file needs the line {_HEADER}.")
    number, size, nodes, couplers = header
    entries = _entries(source, rows, size)
    if (found := sum(entry.u == entry.v for entry in entries), len(entries)) != (nodes, nodes + couplers):
        raise source.error(
            f"The header promises {nodes} nodes and {couplers} couplers, not {found} and {len(entries) - found}.",
            number,
        )
    scale, offset = settings.get("scale", 1.0), settings.get("offset", 0.0)
    if (scale, offset) != (1, 0):
        source.notes.append(
            f"As its comments say, the cost is {scale:.15g} times the sum of the QUBO and {offset:.15g}."
        )
    terms = (term for _, i, j, value in _counted(source, entries) for term in bit_product(scale * value, i, j))
    return ProblemFile(Problem.from_terms(terms, scale * offset), notes=tuple(source.notes))


def _counts(source: Source, line: int, cells: list[str]) -> list[int]:
    counts = [count for cell in cells[3:] if (count := whole_number(cell)) is not None and count >= 0]
    if len(cells) != 6 or len(counts) != 3:
        raise source.error(f"The header must be {_HEADER}.", line)
    check_size(source, counts[1], counts[1] + counts[2], line)
    return counts


def _entries(source: Source, rows: list[tuple[int, list[str]]], size: int) -> list[Edge]:
    for line, cells in rows:
        if len(cells) != 3:
            raise source.error(f"An entry is two nodes and a value, not {quote(' '.join(cells))}.", line)
        for cell in cells[:2]:
            if (node := whole_number(cell)) is None or not 0 <= node < size:
                raise source.error(f"{quote(cell)} is not a node from 0 to {size - 1}.", line)
    values = read_numbers(source, [(line, cells[2]) for line, cells in rows], "value")
    pairs = zip(rows, values, strict=True)
    return [Edge(line, whole_number(i), whole_number(j), value) for (line, (i, j, _)), value in pairs]


def _counted(source: Source, entries: list[Edge]) -> list[Edge]:
    if source.repeats:
        return without_repeats(source, entries)
    firsts: dict[frozenset[object], Edge] = {}
    for entry in entries:
        if (first := firsts.setdefault(frozenset(entry[1:3]), entry)) is not entry:
            raise source.error(
                f"The entry of {entry.u} and {entry.v} was on line {first.line} already, which qbsolv forbids. To "
                f"count it once or each time, give {flag('repeats', 'once', 'sum')}.",
                entry.line,
            )
    return entries
