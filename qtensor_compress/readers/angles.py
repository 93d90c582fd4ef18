"""A table with one set of QAOA angles on each row: gammas and then betas, or the columns that a header names."""

import itertools
import os
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .source import Source, quote
from .table import Row, read_table
from .values import read_numbers

_MENTION = re.compile("gamma|beta|γ|β", re.IGNORECASE)
_NAME = re.compile("(?:(gamma|γ)|beta|β)s?([0-9]{0,9})(?:rad|radians)?")
_IN_ROW = re.compile(r"(?:(gamma|γ)|beta|β)[_\[ ]?([0-9]{1,9})(?:[_, ]++|\]\[)([0-9]{1,9})\]?", re.IGNORECASE)
_INITIAL = re.compile(r"[gb][_\[ ]?[0-9]*+\]?", re.IGNORECASE)
#: What was meant as a number, whether or not it is a valid one.
_NUMERIC = re.compile(r"[-+.,]*+(?:[0-9]|(?:nan|inf|pi|π)\b)", re.IGNORECASE)


class AnglesFile(NamedTuple):
    """Radians, of the shape (sets, layers), and what was assumed in reading them.

    If a layer has a row of angles, both have one more axis.
    """

    gammas: NDArray[np.float64]
    betas: NDArray[np.float64]
    notes: tuple[str, ...]


def read_angles(path: str | os.PathLike[str]) -> AnglesFile:
    source = Source.read(path)
    if re.match(r'[\s\[]*+\{\s*+"', source.text):
        raise source.error("Angles are not read from JSON. Give a table, such as a history that was saved as .csv.")
    table = read_table(source)
    header, rows = _split_heading(source, table.rows)
    width = len((header or rows[0]).cells)
    gammas, betas = _named_columns(source, header) if header else np.array_split(np.arange(width), 2)
    columns = [*gammas.flat, *betas.flat]
    if len(gammas) != len(betas):
        raise source.error(
            f"There are {width} columns. Give the gammas and then as many betas, or a header that names them.",
            rows[0].line,
        )
    # Between spaces an empty cell leaves no trace, so the cells after it would shift.
    least = width if table.separator == " " else max(columns) + 1
    for row in rows:
        if row.attributes is not None:
            raise source.error("The row holds a dictionary. Give the angles as plain numbers.", row.line)
        if not least <= len(row.cells) <= width:
            first = (header or rows[0]).line
            raise source.error(f"The row has {len(row.cells)} cells, but line {first} has {width}.", row.line)
    cells = [(row.line, row.cells[column]) for row in rows for column in columns]
    angles = np.reshape(read_numbers(source, cells, "angle", table.separator), (len(rows), -1))
    of_gamma, of_beta = np.split(angles, [gammas.size], axis=1)
    return AnglesFile(of_gamma.reshape(-1, *gammas.shape), of_beta.reshape(-1, *betas.shape), tuple(source.notes))


def _split_heading(source: Source, rows: list[Row]) -> tuple[Row | None, list[Row]]:
    """The header, if there is one that speaks of angles, and the rows that are sets."""

    def is_heading(row: Row) -> bool:
        # A title may hold a year. A row as wide as the sets is one of them, with a mistake.
        numbers = sum(bool(_NUMERIC.match(cell)) for cell in row.cells)
        return not numbers or (numbers == 1 and row.cells[0][:1].isalpha() and len(row.cells) != len(rows[-1].cells))

    heading = list(itertools.takewhile(is_heading, rows))
    body = [row for row in rows[len(heading) :] if not heading or row.cells != heading[-1].cells]
    if not body:
        raise source.error("The file has no angles. Write one set a line: the gammas, then the betas.")
    heading = [_spelt_out(row) for row in heading]
    named = [row for row in heading if any(map(_angle_name, row.cells))]
    header = next((row for row in reversed(named or heading) if _MENTION.search(" ".join(row.cells))), None)
    header = header or _commented_header(source, body[0])
    if header is None and heading and len(heading[-1].cells) == len(body[0].cells):
        raise source.error(
            f"The header {heading[-1].quoted} does not say which columns are gammas and which are betas. Name them "
            "gamma_1, beta_1 and so on, or, if the gammas come first, put # before the line.",
            heading[-1].line,
        )
    skipped = (row for row in heading if header is None or row.line != header.line)
    source.notes += [f"Line {row.line} of the angles is skipped: {row.quoted}." for row in skipped]
    return header, body


def _spelt_out(row: Row) -> Row:
    """A header that is all initials, such as g1 and b1, with the names in full."""
    if not all(map(_INITIAL.fullmatch, row.cells)):
        return row
    return row._replace(cells=[("gamma" if cell[0] in "gG" else "beta") + cell[1:] for cell in row.cells])


def _commented_header(source: Source, first: Row) -> Row | None:
    """As NumPy writes one: just above the sets, with a word for each column."""
    number, text = next(iter(source.lines_above(first.line)), (0, ""))
    row = _spelt_out(Row(number, re.findall(r'[^\s,;|#%"]++', text.lstrip(" /")), None))
    names = [name for cell in row.cells if (name := _angle_name(cell))]
    if len(row.cells) != len(first.cells) or not names:
        return None
    if len(names) < len(row.cells) and len(row.cells) % 2 == 0:
        raise source.error("This comment may be a header. If it is, remove its mark; if not, remove it.", row.line)
    source.notes.append(f"The comment on line {row.line} of the angles is taken as a header.")
    return row


def _angle_name(cell: str) -> tuple[bool, int, int] | None:
    """Whether the name is a beta's, then its layer's number and its place in the layer's row, or -1 without one."""
    if name := _IN_ROW.fullmatch(cell):
        return not name[1], int(name[2]), int(name[3])
    name = _NAME.fullmatch(re.sub(r"[\W_]", "", cell.lower()))
    return (not name[1], int(name[2] or -1), -1) if name else None


def _named_columns(source: Source, header: Row) -> list[NDArray[np.intp]]:
    """The gammas' columns and then the betas', by their layers' numbers or else from the left."""
    found = sorted((*name, column) for column, cell in enumerate(header.cells) if (name := _angle_name(cell)))
    in_rows = any(place >= 0 for _, _, place, _ in found)
    (gammas, first), (betas, second) = (
        _by_layers(source, header, [own[1:] for own in found if own[0] == is_beta], in_rows)
        for is_beta in (False, True)
    )
    if not gammas or gammas != betas or (max(gammas) >= 0 and len(set(gammas)) < len(gammas)):
        raise source.error(
            "The header needs one beta for each gamma, in radians, with names such as gamma_1, gamma_2, beta_1 and "
            f"beta_2. It is {header.quoted}.",
            header.line,
        )
    for cell in header.cells:
        # A name with the number of a layer that is read, such as d_gamma_1, cannot be a lost layer.
        layers = {int(digits) for digits in re.findall("[0-9]{1,9}", cell)}
        if layers and layers.isdisjoint(gammas) and not _angle_name(cell) and not cell.startswith("Unnamed: "):
            raise source.error(
                f"The column {quote(cell)} may be an angle of another layer. Name it as gamma_2 or beta_2 is, in "
                "radians, or take the number out of its name.",
                header.line,
            )
    return [first, second]


def _by_layers(source: Source, header: Row, names: list[tuple[int, int, int]], in_rows: bool) -> tuple[list[int], Any]:
    """From sorted layers, places and columns: the layers, and the columns of each."""
    layers, places = ([own[n] for own in names] for n in (0, 1))
    columns = np.array([column for _, _, column in names], np.intp)
    if not (in_rows and names):
        return layers, columns
    layers, places = sorted({*layers}), sorted({*places})
    if [own[:2] for own in names] != [*itertools.product(layers, places)] or (places[0] < 0 < len(places) - 1):
        raise source.error(
            "Each layer needs the same row of angles, with names such as gamma_1_1, gamma_1_2, gamma_2_1 and "
            f"gamma_2_2. The header is {header.quoted}.",
            header.line,
        )
    return layers, columns.reshape(len(layers), len(places))
