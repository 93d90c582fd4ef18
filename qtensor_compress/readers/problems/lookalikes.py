"""Files that have the shape of an edge list and may mean something else. Each check refuses; none picks a reading."""

from collections import Counter

from ..source import Source, flag, quote
from ..table import Row
from ..values import is_number, whole_number
from .columns import Columns
from .graph import Edge
from .gset import read_counts, split_titles

_FOOTERS = ("total", "totals", "sum", "grand total", "count", "end", "eof")
#: Dates such as 20240131, and seconds since 1970, are larger than this.
_LEAST_TIME = 1e7


def refuse_adjacency(source: Source, rows: list[Row]) -> None:
    """A matrix of three vertices, or rows of neighbours in which each vertex is listed by those that it lists."""
    rows = split_titles(rows)[1]
    cells = [tuple(row.cells) for row in rows]
    square = len(cells) == 3 and cells == list(zip(*cells, strict=False)) and len(cells[0]) == 3
    if square and not any(cells[i][i].strip("0.e+") for i in range(3)):
        what, format = "an adjacency matrix", "edges"
    elif max(map(len, cells), default=0) > 2 and _mutual([row[0] for row in cells], [row[1:] for row in cells]):
        what, format = "an adjacency list, with a vertex and its neighbours on each line", "edges"
    elif len(cells) > 4 and (counts := read_counts(rows[0])) and counts[0] == len(cells) - 1 and _numbered(cells[1:]):
        what, format = "a METIS graph, with the neighbours of one vertex on each line", "gset"
    elif len(cells) > 3 and _numbered(cells):
        what, format = "an adjacency list, with the neighbours of one vertex on each line", "edges"
    else:
        return
    raise source.error(
        f"This looks like {what}, which is not read. Write an edge a line; if that is what the file has, give "
        f"{flag('format', format)}."
    )


def _numbered(neighbours: list[tuple[str, ...]]) -> bool:
    return any(_mutual(list(map(str, range(first, first + len(neighbours)))), neighbours) for first in (0, 1))


def _mutual(vertices: list[str], neighbours: list[tuple[str, ...]]) -> bool:
    of = dict(zip(vertices, neighbours, strict=True))
    return len(of) == len(vertices) and all(u != v and u in of.get(v, ()) for u in of for v in of[u])


def refuse_numbered_header(source: Source, rows: list[Row], columns: Columns, remedy: str) -> None:
    """pandas heads unnamed columns with 0,1,2. Since 0,1 is the commonest first edge, it needs a further sign."""
    first = rows[0]
    numbered = first.cells == [str(i) for i in range(len(first.cells))] and first.attributes is None
    if columns.headed or not numbered or len(rows) < 2:
        return
    if " " in source.lines_above(first.line + 1)[0][1].strip():
        return
    if len(first.cells) == 2:
        degrees = Counter(row.cells[column] for row in rows for column in (columns.u, columns.v))
        leaves = {vertex for vertex, degree in degrees.items() if degree == 1}
        if leaves != {"0"} and not leaves >= {"0", "1"}:
            return
    raise source.error(
        f"{first.quoted} may be the header that pandas writes over columns without names. Put # before a header; "
        f"{remedy}.",
        first.line,
    )


def refuse_times(source: Source, edges: list[Edge]) -> None:
    if all(edge.weight > _LEAST_TIME for edge in edges):
        raise source.error(
            f"The third column, with values such as {edges[0].weight:.15g}, may hold weights or times. To use it as "
            f"the weight or to count every edge 1, give {flag('columns', '1,2,3', '1,2')}.",
            edges[0].line,
        )


def refuse_stray_text(source: Source, rows: list[Row], columns: Columns, remedy: str) -> None:
    """A total at the foot, one row of words among numbered vertices, or a weight in the place of a vertex."""
    ends = [(row.cells[columns.u], row.cells[columns.v]) for row in rows]
    uses = Counter(cell for pair in ends for cell in pair)
    fractions = [cell for cell in uses if is_number(cell) and whole_number(cell) is None]
    if fractions and not columns.named:
        raise source.error(
            f"{quote(fractions[0])} is where a vertex belongs. Say which columns are the two vertices and the weight, "
            f"as in {flag('columns', '2,3,1')}.",
            next(row.line for row, pair in zip(rows, ends, strict=True) if fractions[0] in pair),
        )
    words = {cell for cell in uses if not is_number(cell)}
    named = [row for row, pair in zip(rows, ends, strict=True) if not words.isdisjoint(pair)]
    foot = {cell for cell in (ends[-1][0], rows[-1].cells[0]) if cell.lower().rstrip(":") in _FOOTERS}
    if foot and all(foot.isdisjoint(row.cells) for row in rows[:-1]):
        stray = rows[-1]
    elif len(named) == 1 and len(rows) > 2:
        stray = named[0]
    else:
        return
    raise source.error(
        f"{stray.quoted} does not look like the other rows. Correct it or put # before it; {remedy}.", stray.line
    )
