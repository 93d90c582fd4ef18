"""Where an edge list's edges begin, and what the rows and comments above them call the columns."""

import re
from collections import Counter

from ..source import Source, flag
from ..table import Row
from ..values import is_number

MAX_HEADING_ROWS = 20

_NOUN = "(?:node|vertex|vert|qubit|spin|id|name|label|index)"
_FIRST_END = re.compile(rf"{_NOUN}?(?:source|src|from|start|origin|tail|first|u|i){_NOUN}?|(?:{_NOUN}|[nv])[1a]|row")
_SECOND_END = re.compile(
    rf"{_NOUN}?(?:target|tgt|dst|dest|destination|to|end|head|second|v|j){_NOUN}?|(?:{_NOUN}|[nv])[2b]|col(?:umn)?"
)


def usual_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def plain_names(row: Row) -> list[str]:
    """The cells in lower case, less units and punctuation."""
    return [re.sub(r"\([^()]*+\)|[\W_]", "", cell.lower()) for cell in row.cells]


def named_ends(row: Row) -> tuple[int, int] | None:
    names = plain_names(row)
    first, second = ([i for i, name in enumerate(names) if end.fullmatch(name)] for end in (_FIRST_END, _SECOND_END))
    # In the header "i j J", the coupling is no second end.
    second = second[:1] if row.cells[1:] == ["j", "J"] else second
    return (first[0], second[0]) if len(first) == len(second) == 1 else None


def commented_headers(source: Source, rows: list[Row], before: int) -> list[Row]:
    """The comments before a line that have a word for each column, as NumPy writes a header; the nearest first."""
    width, found = usual_width(rows), []
    for number, text in source.lines_above(before)[:MAX_HEADING_ROWS]:
        words = re.findall(r'[^\s,;|#%/"]++', re.sub(r"\([^()]*+\)", "", text).rpartition(":")[2])
        cells = [word for word in words if re.search(r"\w", word)]
        if len(cells) == width and all(number != row.line for row in rows[:MAX_HEADING_ROWS]):
            found.append(Row(number, cells, None))
    return found


def first_edge(source: Source, rows: list[Row], guessed: bool) -> int:
    """How many rows are titles or a header. Unless the format was ``guessed``, a row in doubt is an edge."""
    if not rows:
        return 0
    width = usual_width(rows)
    uses = Counter(cell for row in rows for cell in row.cells[:2])
    top = rows[:MAX_HEADING_ROWS]
    for index, row in enumerate(top):
        # Vertices may be called u and v, or v1 and v2. They then recur, in rows that are not this one repeated.
        copies = sum(other.cells == row.cells for other in rows)
        recurs = any(uses[cell] > copies for cell in row.cells[:2] if cell and not is_number(cell))
        words = row.attributes is None and not any(map(is_number, row.cells))
        if words and not recurs and named_ends(row) and not _is_edge_among_like_names(row, rows):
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
        numbers_below = all(is_number(cell) for other in below[MAX_HEADING_ROWS:] or below[-1:] for cell in other.cells)
        if numbers_below and width == 2 and not any(numbered):
            continue
        if guessed and (numbers_below or (width == 2 and not any(recurring))):
            raise source.error(
                f"{row.quoted} may be a heading or an edge. Put # before a heading; for an edge, give "
                f"{flag('format', 'edges')}.",
                row.line,
            )
        return index
    return len(top)


def _is_edge_among_like_names(row: Row, rows: list[Row]) -> bool:
    """Whether a row such as "v1 v2" is an edge because the last row is "v7 v8"."""
    stems = [[cell.rstrip("0123456789") for cell in other.cells] for other in (row, rows[-1])]
    return row is not rows[-1] and stems[0] == stems[1]
