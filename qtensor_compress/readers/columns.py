"""Where an edge list's rows begin, and which of its columns are the two ends and the weight."""

import re
from collections import Counter
from typing import NamedTuple

from .source import Source, quote
from .table import Row
from .values import is_number

_MAX_HEADING_ROWS = 20
_NOUN = "(?:node|vertex|vert|qubit|spin|id|name|label|index)"
_FIRST_END = re.compile(rf"{_NOUN}?(?:source|src|from|start|origin|tail|first|u|i){_NOUN}?|(?:{_NOUN}|[nv])[1a]|row")
_SECOND_END = re.compile(
    rf"{_NOUN}?(?:target|tgt|dst|dest|destination|to|end|head|second|v|j){_NOUN}?|(?:{_NOUN}|[nv])[2b]|col(?:umn)?"
)
_WEIGHT = re.compile("(?:edge)?(?:weights?|wt|wgt|w|wij)")
_NEVER_WEIGHT = re.compile("|unnamed0|(?:edge|row)?(?:id|index|key|no|type|label|name)|time(?:stamp|set)?|date|year")


class Columns(NamedTuple):
    u: int
    v: int
    weight: int | None
    #: No row may have more cells.
    width: int


def without_spacers(source: Source, rows: list[Row]) -> list[Row]:
    """Drops the columns that are empty in every row. In a lone row, an empty cell may be a missing one."""
    used = {column for row in rows for column, cell in enumerate(row.cells) if cell}
    if len(rows) < 2 or len(used) > max(used):
        return rows
    source.notes.append("A column is empty in every row, and is skipped.")
    return [row._replace(cells=[cell for column, cell in enumerate(row.cells) if column in used]) for row in rows]


def find_columns(source: Source, rows: list[Row], guessed: bool) -> tuple[Columns, list[Row]]:
    """The columns, and the rows that are edges. Unless the format was ``guessed``, a row in doubt is an edge."""
    start = _first_edge(source, rows, guessed)
    heading, body = rows[:start], rows[start:]
    if not body:
        raise source.error("The file has no edges. Write two vertices a line, and a weight if there is one.")
    width = _usual_width(body)
    header = heading.pop() if heading and _is_header(heading[-1], width) else None
    source.notes += [f"Line {row.line} is taken as a title: {quote(' '.join(row.cells))}." for row in heading]
    if header is None and (header := _commented_header(source, body[0].line, width)):
        source.notes.append(f"The comment on line {header.line} is taken as a header: {quote(' '.join(header.cells))}.")
    if header is None:
        if width > 3:
            raise source.error(
                f"There are {width} columns. Give two vertices and a weight, or a header with source, target and "
                "weight. Matrices and adjacency lists are not read.",
                body[0].line,
            )
        return Columns(0, 1, 2 if any(len(row.cells) > 2 for row in body) else None, 3), body
    body = [row for row in body if row.cells != header.cells]
    return _named_columns(source, header, body), body


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def _names(row: Row) -> list[str]:
    return [re.sub(r"\([^()]*+\)|[\W_]", "", cell.lower()) for cell in row.cells]


def _named_ends(row: Row) -> tuple[int, int] | None:
    first, second = ([i for i, n in enumerate(_names(row)) if end.fullmatch(n)] for end in (_FIRST_END, _SECOND_END))
    return (first[0], second[0]) if len(first) == len(second) == 1 else None


def _is_header(row: Row, width: int) -> bool:
    return _named_ends(row) is not None or len(row.cells) == width


def _commented_header(source: Source, first_line: int, width: int) -> Row | None:
    """As NumPy writes one: just above the edges, with a known name for each column, and not in the usual order."""
    number, text = source.line_above(first_line)
    row = Row(number, re.findall(r'[^\s,;|#%/"]++', text), None)
    if len(row.cells) != width or (ends := _named_ends(row)) is None:
        return None
    others = [name for column, name in enumerate(_names(row)) if column not in ends]
    usual = max(ends) == 1 and len(others) <= 1 and all(map(_WEIGHT.fullmatch, others))
    known = all(name and (_WEIGHT.fullmatch(name) or _NEVER_WEIGHT.fullmatch(name)) for name in others)
    return row if known and not usual else None


def _first_edge(source: Source, rows: list[Row], guessed: bool) -> int:
    if not rows:
        return 0
    width = _usual_width(rows)
    uses = Counter(cell for row in rows for cell in row.cells[:2])
    top = rows[:_MAX_HEADING_ROWS]
    for index, row in enumerate(top):
        # Vertices may be called u and v, or v1 and v2. They then recur, in rows that are not this one repeated.
        copies = sum(other.cells == row.cells for other in rows)
        recurs = any(uses[cell] > copies for cell in row.cells[:2] if cell and not is_number(cell))
        words = row.attributes is None and not any(map(is_number, row.cells))
        if words and not recurs and _named_ends(row) and not _is_edge_among_like_names(row, rows):
            return index + 1
        if row.cells[:2] == ["", "0"]:
            return index + 1
        if recurs or row.attributes is not None or (len(row.cells) > 1 and all(map(is_number, row.cells))):
            break

    for index, row in enumerate(top):
        ends = row.cells[:2]
        numbered = [is_number(cell) for cell in ends]
        recurring = [uses[cell] > 1 for cell in ends]
        if row.attributes is not None or numbered == [True, True] or recurring == [True, True]:
            return index
        lone_count = len(row.cells) == 1 and row.cells[0] in (str(len(uses) - (not recurring[0])), str(len(rows) - 1))
        if not lone_count and all(is_number(cell) for cell in row.cells if cell):
            return index
        named_end_recurs = any(again and not number for again, number in zip(recurring, numbered, strict=True))
        if len(row.cells) != width or (width > 2 and not is_number(row.cells[-1])) or not all(ends):
            if named_end_recurs and len(ends) == 2 and all(ends):
                return index
            continue
        below = rows[index + 1 :]
        if named_end_recurs or not below:
            return index
        if below[0].attributes is not None:
            continue
        numbers_below = all(
            is_number(cell) for other in below[_MAX_HEADING_ROWS:] or below[-1:] for cell in other.cells
        )
        if numbers_below and width == 2 and not any(numbered):
            continue
        if guessed and (numbers_below or (width == 2 and not any(recurring) and index == 0)):
            raise source.error(
                f"{quote(' '.join(row.cells))} may be a heading or an edge. Put # before a heading; for an edge, "
                "give the format 'edges'.",
                row.line,
            )
        return index
    return len(top)


def _is_edge_among_like_names(row: Row, rows: list[Row]) -> bool:
    """Whether a row such as "v1 v2" is an edge because the last row is "v7 v8"."""
    stems = [[cell.rstrip("0123456789") for cell in other.cells] for other in (row, rows[-1])]
    return row is not rows[-1] and stems[0] == stems[1]


def _named_columns(source: Source, header: Row, body: list[Row]) -> Columns:
    names = _names(header)
    if body and all(len(row.cells) == len(names) + 1 and row.cells[0] == str(n) for n, row in enumerate(body, 1)):
        raise source.error("Each row has one cell more than the header. Save the table without row names.", header.line)
    weights = [i for i, name in enumerate(names) if _WEIGHT.fullmatch(name)]
    others = [i for i, name in enumerate(names) if i not in weights and not _NEVER_WEIGHT.fullmatch(name)]
    if (ends := _named_ends(header)) is None:
        if len(names) == 2:
            others = [0, 1]
        if len(others) < 2 or len(others) + len(weights) > 3:
            raise source.error("The header does not say which columns are source, target and weight.", header.line)
        ends = (others[0], others[1])
    # Short names, such as u and v, could have been vertices.
    if _named_ends(header) is None or (len(names) == 2 and max(map(len, names)) <= 2):
        source.notes.append(f"Line {header.line} is taken as a header: {quote(' '.join(header.cells))}.")
    if not weights:
        spare = (i for i in range(len(names)) if i not in ends)
        numeric = [i for i in spare if any(is_number("".join(row.cells[i : i + 1])) for row in body)]
        weights = [i for i in numeric if i in others]
        source.notes += [f"The column {quote(header.cells[i])} is taken as the weight." for i in weights]
        if numeric and not weights:
            unused = ", ".join(quote(header.cells[i]) if header.cells[i] else f"column {i + 1}" for i in numeric)
            source.notes.append(f"No column is named 'weight', so every edge counts 1; unused: {unused}.")
    if len(weights) > 1:
        both = " or ".join(quote(header.cells[i]) for i in weights[:2])
        raise source.error(f"The weight may be {both}. Name one column 'weight'.", header.line)
    return Columns(*ends, weights[0] if weights else None, len(names))
