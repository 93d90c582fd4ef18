"""Edge lists and CSV: two vertices a row, and perhaps a weight."""

import re
from collections.abc import Hashable, Iterable

from ..source import Source, flag, quote
from ..table import Row, Table, read_table
from ..values import read_labels, read_numbers
from .columns import Columns, find_columns
from .graph import Edge, ProblemFile, maxcut_file, refuse_diagonal, weight_attribute, without_repeats
from .gset import has_gset_header, read_gset_table
from .lookalikes import refuse_adjacency, refuse_numbered_header, refuse_stray_text, refuse_times


def read_edge_list(source: Source) -> ProblemFile:
    return _read(source, read_table(source), guessed=False)


def read_edge_list_or_gset(source: Source) -> ProblemFile:
    table = read_table(source)
    if not source.columns:
        refuse_adjacency(source, table.rows)
    if has_gset_header(source, table):
        return read_gset_table(source, table, guessed=True)
    return _read(source, table, guessed=True)


def _read(source: Source, table: Table, guessed: bool) -> ProblemFile:
    columns, rows = find_columns(source, table, guessed)
    edges, labels = read_rows(source, rows, columns, table.separator)
    if columns.weight is not None and not columns.named:
        refuse_times(source, edges)
    if guessed:
        remedy = f"for an edge, give {flag('format', 'edges')}"
        refuse_stray_text(source, rows, columns, remedy)
        if columns.weight is not None:
            refuse_diagonal(source, edges, "edges")
        refuse_numbered_header(source, rows, columns, remedy)
    return maxcut_file(source, without_repeats(source, edges), labels)


def read_rows(source: Source, rows: list[Row], columns: Columns, separator: str) -> tuple[list[Edge], list[Hashable]]:
    """Each row's edge, and the vertices in the order of their qubits."""
    first_lines: dict[str, int] = {}
    for row in rows:
        if len(row.cells) > (columns.width if row.attributes is None else 2):
            raise source.error(f"The row has {len(row.cells)} cells, which is more than an edge has here.", row.line)
        for column in (columns.u, columns.v):
            if column >= len(row.cells) or not row.cells[column]:
                raise source.error(f"An edge needs two vertices: {row.quoted}.", row.line)
            first_lines.setdefault(row.cells[column], row.line)
        # Between spaces an empty cell leaves no trace, so the cells after it would shift.
        if separator == " " and len(row.cells) < columns.width and (columns.width > 3 or source.columns):
            raise source.error(f"The row has {len(row.cells)} cells, but there are {columns.width} columns.", row.line)
    _refuse_edges_in_comments(source, first_lines, separator)
    vertex = read_labels(source, first_lines)
    weights = read_numbers(source, _weight_cells(source, rows, columns), "weight", separator)
    edges = [
        Edge(row.line, vertex[row.cells[columns.u]], vertex[row.cells[columns.v]], weight)
        for row, weight in zip(rows, weights, strict=True)
    ]
    return edges, list(dict.fromkeys(vertex.values()))


def _weight_cells(source: Source, rows: list[Row], columns: Columns) -> list[tuple[int, str]]:
    attributes = [row.attributes for row in rows if row.attributes is not None]
    name = weight_attribute(source, attributes, "1,2") if attributes else None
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
