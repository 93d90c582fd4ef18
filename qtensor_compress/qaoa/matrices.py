"""The entries and labels of an Ising or QUBO model, from mappings, arrays, sparse matrices and pandas objects."""

import numbers
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .terms import finite_real, labels_of, number_labels


def matrix_entries(matrix: Any, name: str) -> tuple[list[tuple[float, Any]], Sequence[Any]]:
    """The entries of a mapping, an array, a DataFrame or a SciPy sparse matrix, and the labels of any but the first."""
    if isinstance(matrix, Mapping):
        for key in matrix:
            if not isinstance(key, tuple) or len(key) != 2:
                raise TypeError(f"The keys of {name} must be pairs of labels, not {reprlib.repr(key)}.")
        return [(finite_real(value, f"{name} at", key), key) for key, value in matrix.items()], range(0)
    array = matrix.todok() if hasattr(matrix, "todok") else np.asarray(matrix)
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ValueError(f"{name} must be a square matrix or a mapping from pairs, but has shape {array.shape}.")
    rows, columns = _axis_labels(matrix, name, array.shape[0])
    entries = {(rows[i], columns[j]): array[i, j] for i, j in sorted(zip(*array.nonzero(), strict=True))}
    return matrix_entries(entries, name)[0], list(dict.fromkeys([*rows, *columns]))


def _axis_labels(matrix: Any, name: str, size: int) -> tuple[Sequence[Any], Sequence[Any]]:
    """What the rows and columns are called: a DataFrame's labels, or their numbers if only one axis has names."""
    if not (hasattr(matrix, "index") and hasattr(matrix, "columns")):
        return range(size), range(size)
    rows, columns = list(matrix.index), list(matrix.columns)
    # An axis that pandas has numbered by default holds no labels to match.
    numbered = any(hasattr(axis, "step") and _counts_from_zero(axis) for axis in (matrix.index, matrix.columns))
    if set(rows).isdisjoint(columns):
        spelt = [list(map(str, axis)) for axis in (rows, columns)]
        shuffled = spelt[0] != spelt[1] and sorted(spelt[0]) == sorted(spelt[1])
        if (_counts_from_zero(rows) or _counts_from_zero(columns)) and not shuffled:
            return range(size), range(size)
    elif not numbered or set(rows) == set(columns):
        return list(number_labels(rows)), list(number_labels(columns))
    raise ValueError(
        f"The rows of {name} are {reprlib.repr(rows)} and its columns {reprlib.repr(columns)}, so it may be meant by "
        f"label or by position. Pass {name}.to_numpy() for positions, or {name}.stack().to_dict() for these labels."
    )


def field_entries(
    h: Any, rows: Sequence[Any], coupled: Sequence[Any], names: tuple[str, str] = ("h", "J")
) -> dict[Any, Any]:
    """A mapping or a Series by its labels, and a vector by the ``rows`` of J, whose entries name ``coupled``."""
    name, matrix = names
    series = hasattr(h, "keys") and not isinstance(h, Mapping)
    if isinstance(h, Mapping) or (series and not _counts_from_zero(h.keys())):
        fields = dict(zip(number_labels(h.keys()), (value for _, value in h.items()), strict=True))
        # A DataFrame may leave out a variable that has only a field, but then shares some other with h.
        doubtful = _counts_from_zero(rows) or {*fields} <= {*range(len(rows))} or fields.keys().isdisjoint(rows)
        if rows and doubtful and not {*fields} <= {*rows}:
            raise ValueError(
                f"{name} has the labels {reprlib.repr(list(fields))}, but the rows of {matrix} are "
                f"{reprlib.repr(list(rows))}. Label them alike, or pass {name} as a list with one value for each row."
            )
        return fields
    values = list(h)
    if rows and values and len(values) != len(rows):
        raise ValueError(f"{name} has {len(values)} entries, but {matrix} has {len(rows)} rows.")
    if series and not _counts_from_zero(rows) and not set(rows).isdisjoint(range(len(values))):
        raise ValueError(
            f"The index of {name} is 0, 1, ..., but the rows of {matrix} are {reprlib.repr(list(rows))}. "
            f"Pass {name}.to_dict() if the index holds labels, or {name}.to_numpy() if {name} follows the rows."
        )
    if values and coupled and not rows and not any(isinstance(label, numbers.Real) for label in coupled):
        raise ValueError(
            f"{name} has no labels, but {matrix} has, such as {coupled[0]!r}. Pass {name} as a mapping from "
            "those labels."
        )
    return dict(zip(rows or range(len(values)), values, strict=False))


def check_order(bits: Any, labels: Sequence[Any]) -> None:
    """Refuse a Series or a DataFrame of bits that has the problem's labels in another order."""
    own = list(bits.keys()) if hasattr(bits, "keys") and not isinstance(bits, Mapping) else []
    if own and own != list(labels) and set(own) == set(labels):
        raise ValueError(
            "The bits have the problem's labels in another order than its qubits. Pass bits[list(problem.labels)] to "
            "go by label, or bits.to_numpy() to go by position."
        )


def rows_first(rows: Sequence[Any], groups: list[Any]) -> list[Any]:
    """As ``labels_of``, but a DataFrame's own labels keep their order, so that bit i is that of row i."""
    found = labels_of(groups)
    return found if _counts_from_zero(rows) else list(dict.fromkeys([*rows, *found]))


def _counts_from_zero(labels: Sequence[Any]) -> bool:
    return list(labels) == list(range(len(labels)))
