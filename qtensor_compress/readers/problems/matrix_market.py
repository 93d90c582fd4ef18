"""Matrix Market, through SciPy. The matrix is a graph's, unless the user says that it is a QUBO or an Ising model."""

import io
import re
from typing import NamedTuple

import scipy.io
import scipy.sparse

from ..source import Source, flag, quote, strip_comment
from ..values import read_numbers, whole_number
from .graph import Edge, ProblemFile, check_size, maxcut_file, refuse_diagonal, without_repeats

#: Some collections write one per cent sign.
BANNER = re.compile(r"^[ \t]*+%%?[ \t]*+MatrixMarket\b(.*+)", re.IGNORECASE | re.MULTILINE)
_KINDS = re.compile(r"matrix (coordinate|array) (real|double|integer|unsigned-integer|pattern) (general|symmetric)")


class Matrix(NamedTuple):
    """Of a symmetric one, the entries are those of both triangles. Rows count from 1, as in the file."""

    entries: list[Edge]
    labels: range
    symmetric: bool
    valued: bool


def read_matrix_graph(source: Source, guessed: bool = False) -> ProblemFile:
    entries, labels, symmetric, valued = read_matrix(source)
    if guessed and valued:
        refuse_diagonal(source, entries, "mtx")
    source.notes.append("The matrix is taken as a graph's, so the cost is the cut.")
    edges = [entry for entry in entries if entry.u <= entry.v] if symmetric else entries  # type: ignore[operator]
    return maxcut_file(source, without_repeats(source, edges), labels)


def read_matrix(source: Source) -> Matrix:
    if source.columns:
        raise source.error("--columns (in Python, columns=) does not apply to Matrix Market.")
    if (banner := BANNER.search(source.text)) is None:
        raise source.error(
            "A Matrix Market file begins with a line such as %%MatrixMarket matrix coordinate real general."
        )
    kinds = _KINDS.fullmatch(" ".join(banner[1].lower().split()))
    if kinds is None or kinds.group(1, 2) == ("array", "pattern"):
        raise source.error(f"A problem's matrix is real, and general or symmetric, not {quote(banner[1].strip())}.")
    sparse, valued, symmetric = kinds[1] == "coordinate", kinds[2] != "pattern", kinds[3] == "symmetric"
    size, lines = _checked_lines(source, sparse, valued, symmetric)
    text = f"%%MatrixMarket matrix {kinds[1]} {'real' if valued else 'pattern'} {kinds[3]}\n" + "\n".join([*lines, ""])
    matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(text.encode())))
    triples = zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True)
    return Matrix([Edge(None, i + 1, j + 1, x) for i, j, x in triples if x], range(1, size + 1), symmetric, valued)


def _checked_lines(source: Source, sparse: bool, valued: bool, symmetric: bool) -> tuple[int, list[str]]:
    """SciPy allocates what the header promises, and reads 1,5 as 1. So it is given only what has been checked."""
    rows: list[tuple[int | None, list[str]]] = []
    for line, text in source.lines():
        rows.append((line, strip_comment(text).split()))
        check_size(source, edges=len(rows) - 1, line=line)
    (header, cells), *rows = rows or [(None, [])]
    counts = [count for cell in cells if (count := whole_number(cell)) is not None and count >= 0]
    if not len(cells) == len(counts) == 2 + sparse:
        raise source.error(f"After its comments the file needs the line 'ROWS COLUMNS{' ENTRIES' * sparse}'.", header)
    if not (size := counts[0]) == counts[1] > 0:
        raise source.error(
            f"A problem's matrix is square and not empty, but this one is {size} by {counts[1]}.", header
        )
    promised = counts[2] if sparse else size * (size + 1) // 2 if symmetric else size * size
    check_size(source, size, promised, header)
    if promised != len(rows):
        raise source.error(f"The header promises {promised} entries, but {len(rows)} follow.", header)
    wanted = ["ROW", "COLUMN"] * sparse + ["VALUE"] * valued
    places, firsts = [], dict[frozenset[int | None], int | None]()
    for number, cells in rows:
        if len(cells) != len(wanted):
            raise source.error(
                f"The first line makes an entry '{' '.join(wanted)}', not {quote(' '.join(cells))}.", number
            )
        places.append(place := [whole_number(cell) for cell in cells[: 2 * sparse]])
        if not all(index is not None and 1 <= index <= size for index in place):
            raise source.error(
                f"Rows and columns count from 1 to {size}, but the entry is {quote(' '.join(cells))}.", number
            )
        first = firsts.setdefault(frozenset(place), number) if sparse and symmetric and not source.repeats else number
        if first != number:
            raise source.error(
                f"A symmetric matrix lists each pair once, but this one was on line {first} already. To count it once "
                f"or each time, give {flag('repeats', 'once', 'sum')}.",
                number,
            )
    values = read_numbers(source, [(number, cells[-1] if valued else "1") for number, cells in rows], "value")
    entries = ([*place, *[value] * valued] for place, value in zip(places, values, strict=True))
    return size, [" ".join(map(str, counts)), *(" ".join(map(str, entry)) for entry in entries)]
