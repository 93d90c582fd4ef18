"""A cost function of bits, as a sum of products of Z, and the usual ways of writing one down.

Bit 0 is the spin Z = +1, and bit 1 is Z = -1.
"""

import collections
import dataclasses
import itertools
import math
import numbers
import reprlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..circuits.bits import bit_table
from .graphs import is_graph, undirected
from .matrices import check_order, field_entries, matrix_entries, rows_first
from .terms import checked_term, finite_real, labels_of, number_labels, support, whole
from .variables import Constraint, Variable


@dataclasses.dataclass(frozen=True, repr=False)
class Problem:
    """C = ``constant`` + Σ c Π Z. Build one with a class method, such as ``maxcut`` or ``from_terms``.

    Qubit ``i`` is ``labels[i]``. A term is a coefficient and its qubits, which are sorted, distinct and never empty;
    no two terms have the same qubits. ``term_constants`` is each term's share of ``constant``: w/2 for an edge, so
    that the two together give its cut, and otherwise 0. The tolerance of an energy is relative to ``scale``.

    ``maximize`` says which costs are the best. ``variables`` and ``constraints`` are those of the model that it was
    made of, if any. The cost already holds the constraints' penalties.
    """

    labels: tuple[Hashable, ...]
    terms: tuple[tuple[float, tuple[int, ...]], ...]
    constant: float
    scale: float
    term_constants: tuple[float, ...]
    maximize: bool = False
    variables: tuple[Variable, ...] = dataclasses.field(default=(), compare=False)
    constraints: tuple[Constraint, ...] = dataclasses.field(default=(), compare=False)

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
        check_order(bits, self.labels)
        table = bit_table(bits, self.qubits)
        by_qubit = np.ascontiguousarray(np.moveaxis(table, -1, 0))
        total = np.full(table.shape[:-1], self.constant)
        for coefficient, qubits in self.terms:
            total += np.where(np.logical_xor.reduce(by_qubit[list(qubits)]), -coefficient, coefficient)
        return total if total.ndim else float(total)

    def decode(self, bits: ArrayLike) -> dict[Hashable, Any]:
        """The value of each of the model's variables, or else each label's bit. Several strings give arrays."""
        check_order(bits, self.labels)
        table = bit_table(bits, self.qubits)
        variables = self.variables or [Variable(label, 0, (qubit,), (1,)) for qubit, label in enumerate(self.labels)]
        return {own.name: own.values(table) if table.ndim > 1 else own.values(table).item() for own in variables}

    def feasible(self, bits: ArrayLike) -> Any:
        """Whether the variables keep all of the model's constraints, whatever the slack qubits hold."""
        values, kept = self.decode(bits), np.ones(bit_table(bits, self.qubits).shape[:-1], bool)
        for constraint in self.constraints:
            kept &= constraint.holds(values)
        return kept if kept.ndim else bool(kept)

    def in_spins(self) -> "Problem":
        """The same, with variables that ``decode`` gives as +1 and -1."""
        return dataclasses.replace(self, variables=tuple(map(Variable.spin, self.labels, itertools.count())))

    @classmethod
    def maxcut(cls, graph: Any, weight: str | None = "weight") -> "Problem":
        """C = Σ w (1 - ZZ)/2, with qubits in the order of ``graph.nodes`` and terms in that of ``graph.edges``.

        An edge without the attribute ``weight`` counts 1. Parallel edges add up. A loop is never cut, so has no term.
        """
        vertices, edges, _ = undirected(graph, "MaxCut")
        if weight is not None and edges and not any(weight in data for _, _, data in edges):
            names = list(dict.fromkeys(name for _, _, data in edges for name in data))
            if weight != "weight" or any(str(name).lower() in ("weight", "weights") for name in names):
                raise ValueError(
                    f"No edge has the attribute {weight!r}; they have {reprlib.repr(names)}. Give Problem.maxcut one "
                    "of those as weight=, or weight=None to count every edge 1."
                )
        return cls.from_edges(((u, v, data.get(weight, 1)) for u, v, data in edges), vertices)

    @classmethod
    def from_edges(cls, edges: Iterable[tuple[Hashable, Hashable, Any]], labels: Iterable[Hashable]) -> "Problem":
        """MaxCut on the vertices ``labels``, with terms in the order of ``edges``, which are ``(u, v, weight)``."""
        qubit_of = number_labels(labels)
        weights: dict[tuple[int, ...], float] = {}
        scale = 0.0
        for u, v, given in edges:
            value = finite_real(given, "The weight of edge", (u, v))
            if ends := support((u, v), qubit_of):
                weights[ends] = weights.get(ends, 0.0) + value
                scale += abs(value)
        halves = tuple(value / 2 for value in weights.values())
        terms = tuple((-half, ends) for half, ends in zip(halves, weights, strict=True))
        return cls(tuple(qubit_of), terms, float(sum(halves)), scale, halves, maximize=True)

    @classmethod
    def from_terms(
        cls, terms: Iterable[Any], constant: float = 0.0, labels: Iterable[Hashable] | None = None
    ) -> "Problem":
        """C = constant + Σ c Π Z, from pairs ``(c, labels)``. Z Z = 1, and terms on the same qubits add up.

        Without ``labels``, the qubits are the labels that occur: sorted if they can be, else in order of appearance.
        """
        pairs = [checked_term(term) for term in terms]
        qubit_of = number_labels(labels_of(names for _, names in pairs) if labels is None else labels)
        sums: dict[tuple[int, ...], float] = {(): finite_real(constant, "The coefficient of term", ())}
        for coefficient, names in pairs:
            qubits = support(names, qubit_of)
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
        couplings, rows = matrix_entries({} if J is None else J, "J")
        fields = field_entries({} if h is None else h, rows, [label for _, pair in couplings for label in pair])
        terms = [(value, (label,)) for label, value in fields.items() if finite_real(value, "The field on", label)]
        labels = rows_first(rows, [fields, rows, *(pair for _, pair in couplings)])
        return cls.from_terms(terms + couplings, constant, labels).in_spins()

    @classmethod
    def qubo(cls, Q: Any, constant: float = 0.0) -> "Problem":
        """C = constant + Σ Q[i, j] x_i x_j over bits x, from a matrix, a DataFrame or a mapping keyed by pairs."""
        entries, rows = matrix_entries(Q, "Q")
        terms = [term for value, (i, j) in entries for term in bit_product(value, i, j)]
        return cls.from_terms(terms, constant, rows_first(rows, [rows, *(pair for _, pair in entries)]))

    @classmethod
    def labs(cls, n: int) -> "Problem":
        """Low autocorrelation binary sequences: C = Σ_k (Σ_i Z_i Z_{i+k})², for k from 1 to n - 1.

        Good sequences have a low C, and their merit factor is n² / 2C.
        """
        if isinstance(n, bool) or not isinstance(n, numbers.Integral):
            raise TypeError(f"The length of a LABS sequence must be a whole number, not {n!r}.")
        if n < 1:
            raise ValueError(f"The length of a LABS sequence must be 1 or more, not {n}.")
        pairs = ((i, j, k) for k in range(1, n) for i, j in itertools.combinations(range(n - k), 2))
        return cls.from_terms(((2.0, (i, i + k, j, j + k)) for i, j, k in pairs), n * (n - 1) / 2, range(n))

    @classmethod
    def portfolio(
        cls, returns: Any, covariance: Any, risk: float = 0.5, budget: int | None = None, penalty: float | None = None
    ) -> "Problem":
        """C = risk Σ covariance[i, j] x_i x_j - Σ returns[i] x_i, where x_i says whether asset i is held.

        The XY mixer keeps the number of assets by itself. For any other, a ``budget`` adds penalty (Σ x - budget)². By
        default that is just enough to make the best string keep the budget.
        """
        entries, rows = matrix_entries(covariance, "covariance")
        gains = field_entries(
            returns, rows, [label for _, pair in entries for label in pair], ("returns", "covariance")
        )
        labels = rows_first(rows, [gains, rows, *(pair for _, pair in entries)])
        if missing := [label for label in labels if label not in gains]:
            raise ValueError(f"returns has no entry for the assets {reprlib.repr(missing)}.")
        risk = finite_real(risk, "The argument", "risk")
        entries = [(risk * value, pair) for value, pair in entries]
        entries += [(-finite_real(value, "The return of", label), (label, label)) for label, value in gains.items()]
        constant = 0.0
        if budget is not None:
            if whole(budget, "budget", 0) > len(labels):
                raise ValueError(f"The budget is {budget} assets, but there are only {len(labels)}.")
            penalty = _checked_penalty(penalty, 1.01 * _largest_change(entries))
            entries += [(penalty * (1 - 2 * budget * (i == j)), (i, j)) for i in labels for j in labels]
            constant = penalty * budget**2
        elif penalty is not None:
            raise ValueError("The penalty is for missing a budget. Give budget too.")
        return cls.from_terms([term for value, pair in entries for term in bit_product(value, *pair)], constant, labels)

    @classmethod
    def independent_set(cls, graph: Any, penalty: float | None = None, weight: str | None = None) -> "Problem":
        """Maximum independent set: C = penalty Σ x_u x_v - Σ w x_v, over the edges and the vertices.

        Each w is 1, or the vertex's attribute ``weight``. The default penalty is twice the largest, so that the lowest
        cost is that of an independent set: minus its weight. Qubits are in the order of ``graph.nodes``.
        """
        vertices, edges, _ = undirected(graph, "An independent set")
        if lacking := [node for node, data in vertices.items() if weight is not None and weight not in data]:
            raise ValueError(f"The vertices {reprlib.repr(lacking)} have no attribute {weight!r}.")
        weights = {v: finite_real(data.get(weight, 1), "The weight of", v) for v, data in vertices.items()}
        penalty = _checked_penalty(penalty, 2 * max(map(abs, weights.values()), default=1))
        pairs = {frozenset((u, v)): (u, v) for u, v, _ in edges}.values()
        entries = [*((-w, v, v) for v, w in weights.items()), *((penalty, *pair) for pair in pairs)]
        return cls.from_terms([term for entry in entries for term in bit_product(*entry)], labels=vertices)


def _checked_penalty(penalty: float | None, default: float) -> float:
    if penalty is not None and finite_real(penalty, "The argument", "penalty") < 0:
        raise ValueError(f"penalty must not be negative, but is {penalty}.")
    return default or 1.0 if penalty is None else float(penalty)


def _largest_change(entries: Iterable[tuple[float, tuple[Hashable, Hashable]]]) -> float:
    """A bound on what one bit can do to a sum of products of two."""
    sums = collections.defaultdict[Hashable, float](float)
    for value, pair in entries:
        for label in set(pair):
            sums[label] += abs(value)
    return max(sums.values(), default=0.0)


def bit_product(value: float, i: Hashable, j: Hashable) -> list[tuple[float, tuple[Hashable, ...]]]:
    """The terms of ``value`` x_i x_j, where the bit x is (1 - Z)/2."""
    return [(value / 4, ()), (-value / 4, (i,)), (-value / 4, (j,)), (value / 4, (i, j))]


def as_problem(source: Any) -> Problem:
    """A problem as it is, a graph as its MaxCut, or a list of ``(coefficient, labels)`` as their sum."""
    if isinstance(source, Problem):
        return source
    if is_graph(source):
        return Problem.maxcut(source)
    if isinstance(source, list | tuple):
        return Problem.from_terms(source)
    raise TypeError(
        "A problem is a Problem, a NetworkX or rustworkx graph, a list of (coefficient, labels), a SparsePauliOp, a "
        f"QuadraticProgram, or a quadratic model or polynomial of dimod's, not {type(source).__name__}. Use "
        "Problem.qubo or Problem.ising for a matrix, and readers.read_problem for a file."
    )


def sense(own: bool, maximize: bool | None) -> bool:
    if maximize is not None and not isinstance(maximize, bool | np.bool_):
        raise TypeError(f"maximize must be True, False or None, not {maximize!r}.")
    return own if maximize is None else bool(maximize)


def direction(problem: Problem, maximize: bool | None = None) -> bool:
    """Whether to maximise: as the user says, or else as the problem does."""
    if (wanted := sense(problem.maximize, maximize)) != problem.maximize and problem.constraints:
        raise ValueError(
            f"The penalties of this problem's constraints are for its {'minimum' if wanted else 'maximum'}, and would "
            "reward a miss. Change the model's sense (in Python, also by maximize= of qaoa.as_problem)."
        )
    return wanted


def typical_weight(problem: Problem) -> float:
    """Twice the root mean square of the coefficients, so 1 for unweighted MaxCut. γ times this has no unit."""
    coefficients = [coefficient for coefficient, _ in problem.terms]
    return 2 * float(np.hypot.reduce([0.0, *coefficients])) / max(1, len(coefficients)) ** 0.5 or 1.0
