"""DIMACS graphs: ``p edge VERTICES EDGES``, then ``e U V [WEIGHT]``, with comments after ``c``."""

from ..source import Source, flag, quote, strip_comment
from ..table import Row
from ..values import whole_number
from .graph import ProblemFile, check_size, maxcut_file, without_repeats
from .gset import numbered_edges


def read_dimacs(source: Source) -> ProblemFile:
    header, rows, directed = None, [], False
    for number, line in source.lines():
        kind, *cells = strip_comment(line).lower().split()
        if kind == "p" and header is None:
            header = (number, *_counts(source, number, cells))
        elif kind in ("e", "a") and header is not None:
            rows.append(Row(number, cells, None))
            directed |= kind == "a"
            check_size(source, edges=len(rows), line=number)
        elif kind not in ("c", "n"):
            wanted = "'e U V' or 'e U V WEIGHT'" if header else "'p edge VERTICES EDGES'"
            raise source.error(f"A DIMACS file needs {wanted} here, not {quote(line)}.", number)
    if header is None:
        raise source.error("A DIMACS file needs the line 'p edge VERTICES EDGES'.")
    number, vertices, edges = header
    listed, labels = numbered_edges(source, vertices, rows)
    # Published files list an edge in one direction or both, and count it once or twice.
    distinct = len({frozenset(edge[1:3]) for edge in listed if edge.u != edge.v})
    if edges not in (len(rows), distinct, 2 * distinct):
        raise source.error(f"The header promises {edges} edges, but {len(rows)} follow.", number)
    if edges > len(rows):
        source.notes.append(
            f"The header promises {edges} edges and {len(rows)} follow: it is taken to count both directions."
        )
    return maxcut_file(source, without_repeats(source, listed, directed), labels)


def _counts(source: Source, line: int, cells: list[str]) -> tuple[int, int]:
    if cells[:1] == ["qubo"]:
        raise source.error(f"This is a QUBO. Give {flag('format', 'qbsolv')}.", line)
    if cells[:1] in (["cnf"], ["wcnf"], ["sat"]):
        raise source.error(f"This is a {cells[0].upper()} problem. Only DIMACS graphs are read.", line)
    vertices, edges = map(whole_number, cells[1:]) if len(cells) == 3 else (None, None)
    if vertices is None or edges is None or min(vertices, edges) < 0:
        raise source.error("The header must be 'p edge VERTICES EDGES'.", line)
    check_size(source, vertices, edges, line)
    return vertices, edges
