"""A cost function of bits, as a sum of products of Z, and the usual ways of writing one down.

Bit 0 is the spin Z = +1, and bit 1 is Z = -1.
"""

import dataclasses
import math
import numbers
import reprlib
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclasses.dataclass(frozen=True, repr=False)
class Problem:
    """C = ``constant`` + Σ c Π Z. Build one with ``maxcut``, ``ising``, ``qubo`` or ``from_terms``.

    Qubit ``i`` is ``labels[i]``. A term is a coefficient and its qubits, which are sorted, distinct and never empty;
    no two terms have the same qubits. ``term_constants`` is each term's share of ``constant``: w/2 for an edge, so
    that the two together give its cut, and otherwise 0. The tolerance of an energy is relative to ``scale``.
    """

    labels: tuple[Hashable, ...]
    terms: tuple[tuple[float, tuple[int, ...]], ...]
    constant: float
    scale: float
    term_constants: tuple[float, ...]

    def __post_init__(self) -> None:
        if not math.isfinite(self.scale + abs(self.constant)):
            raise ValueError("The coefficients add up to more than a float can hold. Scale them down.")

    def __repr__(self) -> str:
        return f"<Problem: {self.qubits} qubits, {len(self.terms)} terms, constant {self.constant:g}>"

    @property
    def qubits(self) -> int:
        return len(self.labels)

    def cost(self, bits: ArrayLike) -> Any:
        """C of bit strings with the qubits along the last axis, or of text such as ``"0110"``. One gives a float."""
        table = _bit_table(bits, self.qubits)
        by_qubit = np.ascontiguousarray(np.moveaxis(table, -1, 0))
        total = np.full(table.shape[:-1], self.constant)
        for coefficient, qubits in self.terms:
            total += np.where(np.logical_xor.reduce(by_qubit[list(qubits)]), -coefficient, coefficient)
        return total if total.ndim else float(total)

    @classmethod
    def maxcut(cls, graph: nx.Graph, weight: str | None = "weight") -> "Problem":
        """C = Σ w (1 - ZZ)/2, with qubits in the order of ``graph.nodes`` and terms in that of ``graph.edges``.

        An edge without the attribute ``weight`` counts 1. Parallel edges add up. A loop is never cut, so has no term.
        """
        if not isinstance(graph, nx.Graph):
            raise TypeError(f"MaxCut needs a NetworkX graph, not {type(graph).__name__}.")
        if graph.is_directed():
            raise ValueError("MaxCut needs an undirected graph. Pass graph.to_undirected(), and check its weights.")
        edges = graph.edges(data=True)
        if weight not in ("weight", None) and edges and not any(weight in data for _, _, data in edges):
            warnings.warn(f"No edge has the attribute {weight!r}, so every edge counts 1.", stacklevel=2)
        return cls.from_edges(((u, v, data.get(weight, 1)) for u, v, data in edges), graph.nodes)

    @classmethod
    def from_edges(cls, edges: Iterable[tuple[Hashable, Hashable, Any]], labels: Iterable[Hashable]) -> "Problem":
        """MaxCut on the vertices ``labels``, with terms in the order of ``edges``, which are ``(u, v, weight)``."""
        qubit_of = _number_labels(labels)
        weights: dict[tuple[int, ...], float] = {}
        scale = 0.0
        for u, v, given in edges:
            value = _real(given, "The weight of edge", (u, v))
            if ends := _support((u, v), qubit_of):
                weights[ends] = weights.get(ends, 0.0) + value
                scale += abs(value)
        halves = tuple(value / 2 for value in weights.values())
        terms = tuple((-half, ends) for half, ends in zip(halves, weights, strict=True))
        return cls(tuple(qubit_of), terms, float(sum(halves)), scale, halves)

    @classmethod
    def from_terms(
        cls, terms: Iterable[Any], constant: float = 0.0, labels: Iterable[Hashable] | None = None
    ) -> "Problem":
        """C = constant + Σ c Π Z, from pairs ``(c, labels)``. Z Z = 1, and terms on the same qubits add up.

        Without ``labels``, the qubits are the labels that occur: sorted if they can be, else in order of appearance.
        """
        pairs = [_term(term) for term in terms]
        qubit_of = _number_labels(_labels_of(names for _, names in pairs) if labels is None else labels)
        sums: dict[tuple[int, ...], float] = {(): _real(constant, "The coefficient of term", ())}
        for coefficient, names in pairs:
            qubits = _support(names, qubit_of)
            sums[qubits] = sums.get(qubits, 0.0) + coefficient
        constant = sums.pop(())
        merged = tuple((coefficient, qubits) for qubits, coefficient in sums.items())
        return cls(tuple(qubit_of), merged, constant, float(sum(map(abs, sums.values()))), (0.0,) * len(merged))

    @classmethod
    def ising(cls, h: Any = None, J: Any = None, constant: float = 0.0) -> "Problem":
        """C = constant + Σ h[i] Z_i + Σ J[i, j] Z_i Z_j, from mappings, or from a vector and a matrix.

        Every entry of ``J`` counts, so a symmetric matrix gives each pair twice. A pandas Series or DataFrame is read
        by its labels.
        """
        couplings, rows = _matrix_entries({} if J is None else J, "J")
        fields = _fields({} if h is None else h, rows)
        terms = [(value, (label,)) for label, value in fields.items() if _real(value, "The field on", label)]
        return cls.from_terms(
            terms + couplings, constant, _rows_first(rows, [fields, rows, *(p for _, p in couplings)])
        )

    @classmethod
    def qubo(cls, Q: Any, constant: float = 0.0) -> "Problem":
        """C = constant + Σ Q[i, j] x_i x_j over bits x, from a matrix, a DataFrame or a mapping keyed by pairs."""
        entries, rows = _matrix_entries(Q, "Q")
        terms: list[tuple[float, tuple[Hashable, ...]]] = []
        for value, (i, j) in entries:
            terms += [(value / 4, ()), (-value / 4, (i,)), (-value / 4, (j,)), (value / 4, (i, j))]
        return cls.from_terms(terms, constant, _rows_first(rows, [rows, *(pair for _, pair in entries)]))


def as_problem(source: Any) -> Problem:
    """A problem as it is, a NetworkX graph as its MaxCut, or a list of ``(coefficient, labels)`` as their sum."""
    if isinstance(source, Problem):
        return source
    if isinstance(source, nx.Graph):
        return Problem.maxcut(source)
    if isinstance(source, list | tuple):
        return Problem.from_terms(source)
    raise TypeError(
        f"A problem is a Problem, a NetworkX graph or a list of (coefficient, labels), not {type(source).__name__}. "
        "Use Problem.qubo or Problem.ising for a matrix, and readers.read_problem for a file."
    )


def _real(value: Any, role: str, owner: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{role} {reprlib.repr(owner)} must be a real number, not {reprlib.repr(value)}.")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"{role} {reprlib.repr(owner)} must be finite, but is {number}.")
    return number


def _term(term: Any) -> tuple[float, tuple[Hashable, ...]]:
    try:
        coefficient, names = term
        if isinstance(names, str):
            raise TypeError
        names = tuple(names)
        hash(names)
    except (TypeError, ValueError):
        raise TypeError(
            f"A term is a coefficient and a list of labels, such as (2.0, [0, 1]), not {reprlib.repr(term)}. "
            "For a list of edges, pass networkx.Graph(edges)."
        ) from None
    return _real(coefficient, "The coefficient of term", names), names


def _labels_of(groups: Iterable[Iterable[Any]]) -> list[Any]:
    found = list(dict.fromkeys(label for group in groups for label in group))
    try:
        return sorted(found)
    except TypeError:
        return found


def _rows_first(rows: Sequence[Any], groups: list[Any]) -> list[Any]:
    """As ``_labels_of``, but a DataFrame's own labels keep their order, so that bit i is that of row i."""
    found = _labels_of(groups)
    return found if _counts_from_zero(rows) else list(dict.fromkeys([*rows, *found]))


def _counts_from_zero(labels: Sequence[Any]) -> bool:
    return list(labels) == list(range(len(labels)))


def _number_labels(labels: Iterable[Hashable]) -> dict[Hashable, int]:
    qubit_of: dict[Hashable, int] = {}
    for qubit, label in enumerate(labels):
        if qubit_of.setdefault(label, qubit) != qubit:
            raise ValueError(f"The label {reprlib.repr(label)} is given to two qubits.")
    return qubit_of


def _support(names: tuple[Hashable, ...], qubit_of: Mapping[Hashable, int]) -> tuple[int, ...]:
    """The qubits that occur an odd number of times."""
    try:
        qubits = [qubit_of[name] for name in names]
    except KeyError as error:
        raise ValueError(f"{reprlib.repr(names)} names {error}, which is not among the labels.") from None
    if len(set(qubits)) < len(qubits):
        qubits = [qubit for qubit, count in Counter(qubits).items() if count % 2]
    return tuple(sorted(qubits))


def _fields(h: Any, rows: Sequence[Any]) -> dict[Any, Any]:
    """A mapping as it is, a Series by its labels, and a vector by the ``rows`` of J."""
    if isinstance(h, Mapping):
        if h and not _counts_from_zero(rows) and not set(h) <= set(rows) and set(h) <= set(range(len(rows))):
            warnings.warn("The keys of h are not the labels of J, so they are read as its row numbers.", stacklevel=3)
            return {rows[int(number)]: value for number, value in h.items()}
        return dict(h)
    if hasattr(h, "keys") and not _counts_from_zero(labels := list(h.keys())):
        if not rows or not _counts_from_zero(rows) or set(labels) <= set(rows):
            return dict(zip(_number_labels(labels), (value for _, value in h.items()), strict=True))
        warnings.warn("The rows of J do not have the labels of h, so h is read by position.", stacklevel=3)
    values = list(h)
    if rows and values and len(values) != len(rows):
        raise ValueError(f"h has {len(values)} entries, but J has {len(rows)} rows.")
    return dict(zip(rows or range(len(values)), values, strict=False))


def _axis_labels(matrix: Any, name: str, size: int) -> tuple[Sequence[Any], Sequence[Any]]:
    """What the rows and columns are called: a DataFrame's labels if its two axes share any, or else their numbers."""
    if hasattr(matrix, "index") and hasattr(matrix, "columns"):
        rows, columns = list(matrix.index), list(matrix.columns)
        if not set(rows).isdisjoint(columns):
            return list(_number_labels(rows)), list(_number_labels(columns))
        if not _counts_from_zero(rows) and not _counts_from_zero(columns):
            warnings.warn(f"{name} is read by position, since its rows and columns share no label.", stacklevel=4)
    return range(size), range(size)


def _matrix_entries(matrix: Any, name: str) -> tuple[list[tuple[float, Any]], Sequence[Any]]:
    """The entries of a mapping, an array, a DataFrame or a SciPy sparse matrix, and the labels of any but the first."""
    if isinstance(matrix, Mapping):
        for key in matrix:
            if not isinstance(key, tuple) or len(key) != 2:
                raise TypeError(f"The keys of {name} must be pairs of labels, not {reprlib.repr(key)}.")
        return [(_real(value, f"{name} at", key), key) for key, value in matrix.items()], range(0)
    array = matrix.todok() if hasattr(matrix, "todok") else np.asarray(matrix)
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ValueError(f"{name} must be a square matrix or a mapping from pairs, but has shape {array.shape}.")
    rows, columns = _axis_labels(matrix, name, array.shape[0])
    entries = {(rows[i], columns[j]): array[i, j] for i, j in sorted(zip(*array.nonzero(), strict=True))}
    return _matrix_entries(entries, name)[0], list(dict.fromkeys([*rows, *columns]))


def _bit_table(bits: ArrayLike, qubits: int) -> NDArray[np.bool_]:
    table = np.asarray(bits)
    if table.dtype.kind == "U":
        if (np.char.str_len(table) != qubits).any():
            raise ValueError(f"A bit string needs {qubits} characters, one for each qubit.")
        table = np.array([[ord(c) - ord("0") for c in text] for text in table.flat]).reshape(*table.shape, qubits)
    if table.shape[-1:] != (qubits,):
        raise ValueError(f"The last axis of bits must have length {qubits}, but the shape is {table.shape}.")
    if not ((table == 0) | (table == 1)).all():
        raise ValueError("Bits must be 0 or 1. For spins s, pass (1 - s) // 2.")
    return table.astype(bool)


def typical_weight(problem: Problem) -> float:
    """Twice the root mean square of the coefficients, so 1 for unweighted MaxCut. γ times this has no unit."""
    coefficients = [coefficient for coefficient, _ in problem.terms]
    return 2 * float(np.hypot.reduce([0.0, *coefficients])) / max(1, len(coefficients)) ** 0.5 or 1.0
