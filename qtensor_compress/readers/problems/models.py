"""QUBO and Ising models as lists of ``I J VALUE``, perhaps under counts or dimod's line ``# vartype=BINARY``."""

import re
from collections.abc import Hashable, Iterable

from ...qaoa.problem import Problem, bit_product
from ..source import Source, flag, quote
from ..table import read_table
from .columns import find_columns
from .edge_list import read_rows
from .graph import Edge, ProblemFile, check_size, without_repeats
from .gset import check_count, numbered_edges, read_counts, split_titles
from .heading import named_ends
from .lookalikes import refuse_numbered_header, refuse_stray_text
from .matrix_market import BANNER, read_matrix
from .qbsolv import QBSOLV_HEADER, read_qbsolv

_VARTYPE = re.compile(r'^[ \t",;]*+#.*?vartype[ \t]*+[:=][ \t]*+([\w.]*+)', re.IGNORECASE | re.MULTILINE)
_MODELS = {"BINARY": "qubo", "SPIN": "ising"}


def declared_model(source: Source) -> str | None:
    """The format that the file's ``vartype`` line names, if it has one."""
    vartypes = sorted({name.upper() for name in _VARTYPE.findall(source.text)})
    if len(vartypes) > 1 or not {*vartypes} <= _MODELS.keys():
        raise source.error(f"The vartype must be BINARY or SPIN, not {quote(' and '.join(vartypes))}.")
    return _MODELS[vartypes[0]] if vartypes else None


def read_qubo(source: Source) -> ProblemFile:
    if QBSOLV_HEADER.search(source.text):
        return read_qbsolv(source)
    entries, labels = _entries(source, "qubo")
    source.notes.append("The cost is the QUBO's: the sum of each entry's value times its two bits.")
    terms = (term for _, i, j, value in entries for term in bit_product(value, i, j))
    return ProblemFile(Problem.from_terms(terms, labels=labels), notes=tuple(source.notes))


def read_ising(source: Source) -> ProblemFile:
    entries, labels = _entries(source, "ising")
    source.notes.append("The cost is the Ising model's. Bit 0 is the spin +1, and bit 1 is -1.")
    terms = ((value, (i,) if i == j else (i, j)) for _, i, j, value in entries)
    return ProblemFile(Problem.from_terms(terms, labels=labels).in_spins(), notes=tuple(source.notes))


def _entries(source: Source, model: str) -> tuple[list[Edge], Iterable[Hashable]]:
    if (declared := "qbsolv" if QBSOLV_HEADER.search(source.text) else declared_model(source)) not in (None, model):
        raise source.error(
            f"The file's header or vartype makes it the format {declared!r}, not {model!r}. Correct one of them."
        )
    labels: Iterable[Hashable]
    if BANNER.search(source.text):
        entries, labels, *_ = read_matrix(source)
        return without_repeats(source, entries) if source.repeats else entries, labels
    table = read_table(source)
    titles, rows = split_titles(table.rows)
    headed = titles and named_ends(titles[-1])
    if not headed and len(rows) > 1 and len(rows[1].cells) == 3 and (counts := read_counts(rows[0])):
        check_count(source, rows[0], *counts, rows[1:])
        source.notes += [f"Line {row.line} is taken as a title: {row.quoted}." for row in titles]
        entries, labels = numbered_edges(source, counts[0], rows[1:], table.separator)
    else:
        columns, rows = find_columns(source, table, guessed=False, valued=True)
        if columns.weight is None:
            raise source.error("Each entry needs two variables and a value, in three columns.", rows[0].line)
        entries, labels = read_rows(source, rows, columns, table.separator)
        check_size(source, len(labels))
        if not source.columns:
            refuse_stray_text(source, rows, columns, f"for an entry, give {flag('columns', '1,2,3')}")
        refuse_numbered_header(source, rows, columns, "for an entry, write its value as 2.0")
    return without_repeats(source, entries) if source.repeats else entries, labels
