"""Gset (rudy) files: the counts of vertices and edges, then an edge a line between numbered vertices."""

from ..source import FileError, Source, flag, quote
from ..table import Row, Table, read_table
from ..values import is_number, read_numbers, whole_number
from .graph import Edge, ProblemFile, check_size, maxcut_file, refuse_diagonal, without_repeats
from .heading import named_ends


def read_gset(source: Source) -> ProblemFile:
    return read_gset_table(source, read_table(source), guessed=False)


def read_gset_table(source: Source, table: Table, guessed: bool) -> ProblemFile:
    titles, rows = split_titles(table.rows)
    if not rows or (counts := read_counts(rows[0])) is None:
        raise source.error("A Gset file begins with its numbers of vertices and edges.", rows[0].line if rows else None)
    (vertices, count), header, body = counts, rows[0], rows[1:]
    check_count(source, header, vertices, count, body)
    source.notes += [f"Line {row.line} is taken as a title: {row.quoted}." for row in titles]
    edges, labels = numbered_edges(source, vertices, body, table.separator)
    if guessed and body and len(body[0].cells) == 3:
        refuse_diagonal(source, edges, "gset")
    return maxcut_file(source, without_repeats(source, edges), labels)


def check_count(source: Source, header: Row, vertices: int, edges: int, body: list[Row]) -> None:
    check_size(source, vertices, edges, header.line)
    if source.columns:
        raise source.error(
            "Under this line of counts each row is two vertices and a number. Leave out --columns (in Python, "
            "columns=), or remove the line.",
            header.line,
        )
    if edges != len(body):
        raise source.error(
            f"Read as a header, this line promises {edges} edges, but {len(body)} follow. "
            "The file is cut short, or an edge lacks its weight.",
            header.line,
        )


def has_gset_header(source: Source, table: Table) -> bool:
    """Whether the first row of numbers gives counts rather than an edge. Raises where it may be either."""
    titles, rows = split_titles(table.rows)
    if not rows or (counts := read_counts(rows[0])) is None or (titles and named_ends(titles[-1])):
        return False
    (vertices, edges), header, body = counts, rows[0], rows[1:]
    if not body:
        if edges == 0 and vertices > 1 and not titles:
            raise _undecided(source, header, 0)
        return False
    if any(row.attributes is not None or whole_number(row.cells[0]) is None for row in body):
        return False
    if 2 * sum(len(row.cells) == 3 for row in body) > len(body):
        return True
    # Without weights the header has the shape of an edge, and only its values can tell.
    largest = max(whole_number(cell) or 0 for row in body for cell in row.cells[:2])
    if largest > vertices:
        return False
    # As an edge it would be a loop, or leave a gap among the vertices' numbers.
    if edges == len(body) and (edges > vertices + 1 or edges == vertices):
        source.notes.append(f"Line {header.line} is taken as the numbers of vertices and edges.")
        return True
    if edges == len(body) or (edges > vertices + 1 and largest >= vertices - 1):
        raise _undecided(source, header, len(body))
    return False


def numbered_edges(source: Source, vertices: int, rows: list[Row], separator: str = " ") -> tuple[list[Edge], range]:
    """Rows of two ends and perhaps a weight, and the vertices: 1 to n, or 0 to n - 1 if a row names vertex 0."""
    ends = []
    for row in rows:
        if len(row.cells) not in (2, 3) or len(row.cells) != len(rows[0].cells) or row.attributes is not None:
            raise source.error("Each edge needs two vertices, and then all of them a weight or none.", row.line)
        ends.append([whole_number(cell) for cell in row.cells[:2]])
    first = 0 if any(0 in pair for pair in ends) else 1
    labels = range(first, first + vertices)
    for row, pair in zip(rows, ends, strict=True):
        for cell, vertex in zip(row.cells, pair, strict=False):
            if vertex is None or vertex not in labels:
                raise source.error(f"{quote(cell)} is not a vertex from {first} to {labels.stop - 1}.", row.line)
    weights = read_numbers(source, [(row.line, [*row.cells, "1"][2]) for row in rows], "weight", separator)
    return [Edge(row.line, u, v, weight) for row, (u, v), weight in zip(rows, ends, weights, strict=True)], labels


def split_titles(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    start = next((i for i, row in enumerate(rows[:20]) if is_number(row.cells[0])), 0)
    return rows[:start], rows[start:]


def read_counts(row: Row) -> tuple[int, int] | None:
    if len(row.cells) != 2 or row.attributes is not None:
        return None
    vertices, edges = map(whole_number, row.cells)
    return None if vertices is None or edges is None or vertices < 1 or edges < 0 else (vertices, edges)


def _undecided(source: Source, header: Row, following: int) -> FileError:
    return source.error(
        f"{header.quoted} may be an edge, or the numbers of vertices and edges ({following} follow). "
        f"Give {flag('format', 'edges', 'gset')}.",
        header.line,
    )
