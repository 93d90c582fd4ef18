"""The entries and labels of an Ising or QUBO model, from mappings, arrays, sparse matrices and pandas objects."""

import reprlib
import warnings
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
    """What the rows and columns are called: a DataFrame's labels if its two axes share any, or else their numbers."""
    if hasattr(matrix, "index") and hasattr(matrix, "columns"):
        rows, columns = list(matrix.index), list(matrix.columns)
        if not set(rows).isdisjoint(columns):
            return list(number_labels(rows)), list(number_labels(columns))
        if not _counts_from_zero(rows) and not _counts_from_zero(columns):
            warnings.warn(f"{name} is read by position, since its rows and columns share no label.", stacklevel=4)
    return range(size), range(size)


def field_entries(h: Any, rows: Sequence[Any]) -> dict[Any, Any]:
    """A mapping as it is, a Series by its labels, and a vector by the ``rows`` of J."""
    if isinstance(h, Mapping):
        if h and not _counts_from_zero(rows) and not set(h) <= set(rows) and set(h) <= set(range(len(rows))):
            warnings.warn("The keys of h are not the labels of J, so they are read as its row numbers.", stacklevel=3)
            return {rows[int(number)]: value for number, value in h.items()}
        return dict(h)
    if hasattr(h, "keys") and not _counts_from_zero(labels := list(h.keys())):
        if not rows or not _counts_from_zero(rows) or set(labels) <= set(rows):
            return dict(zip(number_labels(labels), (value for _, value in h.items()), strict=True))
        warnings.warn("The rows of J do not have the labels of h, so h is read by position.", stacklevel=3)
    values = list(h)
    if rows and values and len(values) != len(rows):
        raise ValueError(f"h has {len(values)} entries, but J has {len(rows)} rows.")
    return dict(zip(rows or range(len(values)), values, strict=False))


def rows_first(rows: Sequence[Any], groups: list[Any]) -> list[Any]:
    """As ``labels_of``, but a DataFrame's own labels keep their order, so that bit i is that of row i."""
    found = labels_of(groups)
    return found if _counts_from_zero(rows) else list(dict.fromkeys([*rows, *found]))


def _counts_from_zero(labels: Sequence[Any]) -> bool:
    return list(labels) == list(range(len(labels)))
