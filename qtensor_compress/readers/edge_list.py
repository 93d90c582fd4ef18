"""Edge lists and CSV: two vertices a row, and perhaps a weight."""

import re
from collections.abc import Iterable

from .columns import Columns, find_columns, without_spacers
from .graph import Edge, ProblemFile, maxcut_file, weight_attribute, without_repeats
from .gset import has_gset_header, read_gset_table
from .source import Source, quote
from .table import Row, Table, read_table
from .values import is_number, read_labels, read_numbers

_FOOTERS = ("total", "totals", "sum", "grand total", "count", "end", "eof")


def read_edge_list(source: Source) -> ProblemFile:
    return _read(source, read_table(source), guessed=False)


def read_edge_list_or_gset(source: Source) -> ProblemFile:
    table = read_table(source)
    if has_gset_header(source, table):
        return read_gset_table(source, table)
    _refuse_small_matrix(source, table.rows)
    return _read(source, table, guessed=True)


def _read(source: Source, table: Table, guessed: bool) -> ProblemFile:
    columns, rows = find_columns(source, without_spacers(source, table.rows), guessed)
    first_lines: dict[str, int] = {}
    for row in rows:
        if len(row.cells) > (columns.width if row.attributes is None else 2):
            raise source.error(f"The row has {len(row.cells)} cells, which is more than an edge has here.", row.line)
        for column in (columns.u, columns.v):
            if column >= len(row.cells) or not row.cells[column]:
                raise source.error(f"An edge needs two vertices: {quote(' '.join(row.cells))}.", row.line)
            first_lines.setdefault(row.cells[column], row.line)
    _refuse_edges_in_comments(source, first_lines, table.separator)
    if guessed:
        _refuse_stray_text(source, rows, columns, first_lines)
    vertex = read_labels(source, first_lines)
    weights = read_numbers(source, _weight_cells(source, rows, columns), "weight", table.separator)
    edges = (
        Edge(row.line, vertex[row.cells[columns.u]], vertex[row.cells[columns.v]], weight)
        for row, weight in zip(rows, weights, strict=True)
    )
    return maxcut_file(source, without_repeats(source, edges), dict.fromkeys(vertex.values()))


def _weight_cells(source: Source, rows: list[Row], columns: Columns) -> list[tuple[int, str]]:
    name = weight_attribute(source, (name for row in rows for name in row.attributes or ()))
    cells = []
    for row in rows:
        if row.attributes is not None:
            cells.append((row.line, str(row.attributes.get(name, 1))))
        elif columns.weight is None:
            cells.append((row.line, "1"))
        elif columns.weight < len(row.cells) and row.cells[columns.weight]:
            cells.append((row.line, row.cells[columns.weight]))
        else:
            raise source.error("This edge has no weight, though the file has a column for it. Give one.", row.line)
    return cells


def _refuse_stray_text(source: Source, rows: list[Row], columns: Columns, first_lines: dict[str, int]) -> None:
    """A total at the foot, or one row of words among numbered vertices, has the shape of an edge but is none."""
    named = [row for row in rows if not is_number(row.cells[columns.u]) or not is_number(row.cells[columns.v])]
    last = rows[-1].cells[columns.u]
    if last.lower().rstrip(":") in _FOOTERS and first_lines[last] == rows[-1].line:
        stray = rows[-1]
    elif len(named) == 1 and len(rows) > 2:
        stray = named[0]
    else:
        return
    raise source.error(
        f"{quote(' '.join(stray.cells))} does not look like the other edges. Correct it, put # before it, or give "
        "the format 'edges' if it is one.",
        stray.line,
    )


def _refuse_edges_in_comments(source: Source, labels: Iterable[str], separator: str) -> None:
    """Where a vertex is called #2, a line that begins with #1 is likely an edge too."""
    if vertex := next((label for label in labels if re.match(r"#\S", label)), None):
        kept = {number for number, _ in source.lines()}
        for number, line in enumerate(source.text.split("\n"), 1):
            cells = line.split(separator.strip() or None)
            if number not in kept and re.match(r'\s*+"?#[^\s#]', line) and len(cells) > 1:
                raise source.error(
                    f"{quote(line)} may be a comment or an edge, since a vertex is called {quote(vertex)}. Take the # "
                    "out of the vertices' names, or put a space after a comment's.",
                    number,
                )


def _refuse_small_matrix(source: Source, rows: list[Row]) -> None:
    """Only at three vertices does an adjacency matrix have the shape of an edge list."""
    cells = [tuple(row.cells) for row in rows] if len(rows) == 3 else []
    square = bool(cells) and all(len(row) == 3 for row in cells)
    if square and cells == list(zip(*cells, strict=True)) and not any(cells[i][i].strip("0.e+") for i in range(3)):
        raise source.error("This looks like an adjacency matrix. Write an edge a line, or give the format 'edges'.")
