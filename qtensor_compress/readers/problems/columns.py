"""Which columns of an edge list are the two ends and the weight: as the user says, as a header says, or the first."""

import re
from typing import NamedTuple

from ..source import FileError, Source, flag, quote
from ..table import Row, Table
from ..values import is_number
from .heading import MAX_HEADING_ROWS, commented_headers, first_edge, named_ends, plain_names, usual_width

_WEIGHT = re.compile("(?:edge)?(?:weights?|wt|wgt|w|wij)")
_ROW_NUMBER = re.compile("|unnamed0|(?:edge|row)?(?:id|index|key|no)")
_TIME = re.compile(r"(?:unix)?time\w*|date(?:time)?|year|epoch|ts?")
_NEITHER = re.compile(f"{_ROW_NUMBER.pattern}|time(?:stamp|set)?|date|year|(?:edge|row)?(?:type|label|name)")


class Columns(NamedTuple):
    u: int
    v: int
    weight: int | None
    #: No row may have more cells.
    width: int
    #: Whether the user or a header has said which is which.
    named: bool = True
    #: Whether a header comes before the edges.
    headed: bool = True


def find_columns(source: Source, table: Table, guessed: bool, valued: bool = False) -> tuple[Columns, list[Row]]:
    """The columns, and the rows that are edges.

    Unless the format was ``guessed``, a row in doubt is an edge. ``valued`` says that the format has a number in every
    row, so that a lone column of numbers is that one under any name.
    """
    if source.columns and table.rows:
        return _chosen_columns(source, table, guessed)
    rows = _without_spacers(source, table.rows)
    start = first_edge(source, rows, guessed)
    heading, body = rows[:start], _edges(source, rows[start:])
    width = usual_width(body)
    header = heading.pop() if heading and (named_ends(heading[-1]) or len(heading[-1].cells) == width) else None
    _note_titles(source, heading)
    if header := header or _commented_header(source, rows, body[0].line):
        body = _edges(source, [row for row in body if row.cells != header.cells])
        return _named_columns(source, header, body, valued), body
    if width > 3:
        raise source.error(
            f"There are {width} columns. Say which are the two vertices and the weight, as in "
            f"{flag('columns', '1,2,4')}. Matrices and adjacency lists are not read.",
            body[0].line,
        )
    return Columns(0, 1, 2 if any(len(row.cells) > 2 for row in body) else None, 3, named=False, headed=False), body


def _edges(source: Source, rows: list[Row]) -> list[Row]:
    if not rows:
        raise source.error("The file has no edges. Write two vertices a line, and a weight if there is one.")
    return rows


def _note_titles(source: Source, rows: list[Row]) -> None:
    source.notes += [f"Line {row.line} is taken as a title: {row.quoted}." for row in rows]


def _without_spacers(source: Source, rows: list[Row]) -> list[Row]:
    """Drops the columns that are empty in every row. In a lone row, an empty cell may be a missing one."""
    used = {column for row in rows for column, cell in enumerate(row.cells) if cell}
    if len(rows) < 2 or len(used) > max(used):
        return rows
    source.notes.append("A column is empty in every row, and is skipped.")
    return [row._replace(cells=[cell for column, cell in enumerate(row.cells) if column in used]) for row in rows]


def _chosen_columns(source: Source, table: Table, guessed: bool) -> tuple[Columns, list[Row]]:
    rows = table.rows
    # After a dictionary of NetworkX's, the weight is one of its keys.
    chosen = source.columns[:2] if any(row.attributes is not None for row in rows) else source.columns
    header = None
    if names := [column for column in chosen if isinstance(column, str)]:
        top = rows[:MAX_HEADING_ROWS]
        candidates = [*top, *commented_headers(source, rows, top[-1].line)]
        header = next((row for row in candidates if all(_places(row, name) for name in names)), None)
        if header is None:
            nearest = max(candidates, key=lambda row: sum(bool(_places(row, name)) for name in names))
            missing = next(name for name in names if not _places(nearest, name))
            raise source.error(
                f"No column is named {quote(missing)} in {nearest.quoted}. Give its name, or its position from 1.",
                nearest.line,
            )
        if twice := [name for name in names if len(_places(header, name)) > 1]:
            raise source.error(f"Two columns are named {quote(twice[0])}. Give a position from 1.", header.line)
    places = [_places(header, c)[0] if header and isinstance(c, str) else int(c) - 1 - table.margin for c in chosen]

    if header is not None and header in rows[:MAX_HEADING_ROWS]:
        start = rows.index(header) + 1
        _note_titles(source, rows[: start - 1])
    else:
        wide = (row._replace(cells=[row.cells[i] for i in places]) if _has(row, places) else row for row in rows)
        start = first_edge(source, list(wide), guessed)
        source.notes += [f"Line {row.line} is taken as a heading: {row.quoted}." for row in rows[:start]]
    body = _edges(source, [row for row in rows[start:] if not start or row.cells != rows[start - 1].cells])
    width = len(header.cells) if header else max(len(row.cells) for row in body)
    if outside := [column for column, place in zip(chosen, places, strict=True) if not 0 <= place < width]:
        raise source.error(f"Column {outside[0]} holds nothing. Positions count from 1 to {table.margin + width}.")
    if len(set(places)) < len(places):
        raise source.error(f"The columns {', '.join(map(str, chosen))} name one column twice.")
    headed = header is not None or (start > 0 and _has(rows[start - 1], places))
    return Columns(places[0], places[1], places[2] if len(places) > 2 else None, width, headed=headed), body


def _has(row: Row, places: list[int]) -> bool:
    return all(0 <= place < len(row.cells) for place in places)


def _places(row: Row, name: str) -> list[int]:
    exact = [i for i, cell in enumerate(row.cells) if cell == name]
    return exact or [i for i, cell in enumerate(row.cells) if cell.casefold() == name.casefold()]


def _commented_header(source: Source, rows: list[Row], first_line: int) -> Row | None:
    """A comment that names the columns, unless it only confirms the usual ones. One that may do so is refused."""
    for row in commented_headers(source, rows, first_line):
        names, ends = plain_names(row), named_ends(row)
        weights = [column for column, name in enumerate(names) if _WEIGHT.fullmatch(name)]
        if len(names) < 3 or (len(names) == 3 and weights == [2]):
            return None
        others = [name for column, name in enumerate(names) if column not in (*(ends or ()), *weights)]
        if ends and (max(ends) == 1 or all(map(_NEITHER.fullmatch, others))):
            source.notes.append(f"The comment on line {row.line} is taken as a header: {row.quoted}.")
            return row
        if ends or weights or _ROW_NUMBER.fullmatch(names[0]) or any(map(_TIME.fullmatch, others)):
            raise _unclear(source, row, "This comment may be a header, but")
    return None


def _named_columns(source: Source, header: Row, body: list[Row], valued: bool) -> Columns:
    names = plain_names(header)
    if all(len(row.cells) == len(names) + 1 and row.cells[0] == str(n) for n, row in enumerate(body, 1)):
        raise source.error("Each row has one cell more than the header. Save the table without row names.", header.line)
    if header.cells in (["", "0", "1"], ["", "0", "1", "2"]):  # pandas' index, and columns without names.
        return Columns(1, 2, 3 if len(names) > 3 else None, len(names), named=False)
    weights = [i for i, name in enumerate(names) if _WEIGHT.fullmatch(name)]
    if (ends := named_ends(header)) is None:
        others = [i for i, name in enumerate(names) if i not in weights and not _NEITHER.fullmatch(name)]
        if len(names) > 2 and len(others) != 2:
            raise _unclear(source, header, "The header")
        ends = (others[0], others[1]) if len(names) > 2 else (0, 1)
    # Short names, such as u and v, could have been vertices.
    if named_ends(header) is None or (len(names) == 2 and max(map(len, names)) <= 2):
        source.notes.append(f"Line {header.line} is taken as a header: {header.quoted}.")

    def choice(*columns: int) -> str:
        return ",".join(
            header.cells[i] if re.fullmatch(r"[^\W\d]\w*+", header.cells[i]) else str(i + 1) for i in columns
        )

    if len(weights) > 1:
        remedy = flag("columns", *(choice(*ends, weight) for weight in weights[:2]))
        raise source.error(f"Two columns are named as weights. Give {remedy}.", header.line)
    spare = (
        i for i, name in enumerate(names) if i not in ends and not (_ROW_NUMBER.fullmatch(name) and (name or not i))
    )
    numeric = [] if weights else [i for i in spare if any(is_number("".join(row.cells[i : i + 1])) for row in body)]
    if len(numeric) > valued:
        raise source.error(
            f"No column is named 'weight', but {quote(header.cells[numeric[0]])} holds numbers. To use it as the "
            f"weight or to count every edge 1, give {flag('columns', choice(*ends, numeric[0]), choice(*ends))}.",
            header.line,
        )
    return Columns(*ends, next(iter(weights + numeric), None), len(names))


def _unclear(source: Source, header: Row, subject: str) -> FileError:
    return source.error(
        f"{subject} does not say which are the two vertices and the weight: {header.quoted}. Give their names or "
        f"positions, as in {flag('columns', '1,2,3')}, or only the vertices to count every edge 1.",
        header.line,
    )
