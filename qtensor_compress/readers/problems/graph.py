"""What every graph format shares: the limits, and the meaning of repeated edges and loops."""

import dataclasses
import reprlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ...qaoa.problem import Problem
from ...qaoa.terms import MAX_TERMS
from ..source import Source, flag, quote
from ..values import is_number, read_numbers

MAX_VERTICES = 1_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class ProblemFile:
    """A file's problem, its angles in textbook radians if it has any, and what was assumed in reading it."""

    problem: Problem
    gamma: NDArray[np.float64] | None = None
    beta: NDArray[np.float64] | None = None
    notes: tuple[str, ...] = ()


class Edge(NamedTuple):
    line: int | None
    u: Hashable
    v: Hashable
    weight: float


def check_size(source: Source, vertices: int = 0, edges: int = 0, line: int | None = None) -> None:
    if vertices > MAX_VERTICES or edges > MAX_TERMS:
        raise source.error(f"The limits are {MAX_VERTICES:,} vertices and {MAX_TERMS:,} edges or terms.", line)


def without_repeats(source: Source, edges: Iterable[Edge], directed: bool = False) -> list[Edge]:
    """The edges that count. A list that has each once, or each once in both directions, needs no word from the user."""
    edges = list(edges)
    if source.repeats == "sum":
        return edges
    firsts: dict[frozenset[Hashable], Edge] = {}
    repeats = []
    for edge in edges:
        first = firsts.setdefault(frozenset((edge.u, edge.v)), edge)
        if first.weight != edge.weight:
            earlier = "" if first.line is None else f" on line {first.line}"
            raise source.error(
                f"The edge {_ends(edge)} has weight {edge.weight:.15g}, but had {first.weight:.15g}{earlier}. Keep "
                f"one, or add them up with {flag('repeats', 'sum')}.",
                edge.line,
            )
        if first is not edge and edge.u != edge.v:
            repeats.append(edge)
    if source.repeats is None and (repeats or directed) and not _in_both_directions(edges):
        remedy = flag("repeats", "once", "sum")
        if directed:
            raise source.error(
                "The graph is directed, but a cut is not. To ignore the directions, say how several edges between two "
                f"vertices count: {remedy}."
            )
        raise source.error(
            f"The edge {_ends(repeats[0])} is listed again, and may count once or each time. Give {remedy}.",
            repeats[0].line,
        )
    if repeats:
        source.notes.append(f"An edge that is listed again counts once ({len(repeats)} repeats).")
    return list(firsts.values())


def _in_both_directions(edges: list[Edge]) -> bool:
    arcs = Counter((edge.u, edge.v) for edge in edges if edge.u != edge.v)
    return all(count == 1 and arcs[v, u] == 1 for (u, v), count in arcs.items())


def _ends(edge: Edge) -> str:
    return f"between {quote(str(edge.u))} and {quote(str(edge.v))}"


def refuse_diagonal(source: Source, edges: Iterable[Edge], graph_format: str) -> None:
    """A weighted loop means nothing to a cut, and is how a QUBO or an Ising model gives a term of one variable."""
    if loop := next((edge for edge in edges if edge.u == edge.v), None):
        raise source.error(
            f"{quote(str(loop.u))} is paired with itself, so this may be a QUBO, an Ising model, or a graph with a "
            f"loop. Give, in that order, {flag('format', 'qubo', 'ising', graph_format)}.",
            loop.line,
        )


def maxcut_file(source: Source, edges: Collection[Edge], labels: Collection[Hashable]) -> ProblemFile:
    check_size(source, len(labels), len(edges))
    if loops := sum(edge.u == edge.v for edge in edges):
        source.notes.append(f"An edge from a vertex to itself is never cut, and is left out ({loops} such).")
    problem = Problem.from_edges((edge[1:] for edge in edges), labels)
    return ProblemFile(problem, notes=tuple(source.notes))


def attributed_file(source: Source, graph: nx.MultiGraph, defaults: Mapping[Any, Any], parallel: bool) -> ProblemFile:
    """Of a format whose edges have attributes. With ``parallel``, undirected edges that are listed again add up."""
    if source.columns[:2] not in ((), ("source", "target")):
        raise source.error("The columns of this format are source,target, and then the attribute that is the weight.")
    listed = [(u, v, {**defaults, **data}) for u, v, data in graph.edges(data=True)]
    name = weight_attribute(source, (data for _, _, data in listed), "source,target")
    weights = read_numbers(source, [(None, str(data.get(name, 1)).strip()) for _, _, data in listed], "weight")
    edges = [Edge(None, u, v, weight) for (u, v, _), weight in zip(listed, weights, strict=True)]
    if graph.is_directed() or source.repeats or not parallel:
        edges = without_repeats(source, edges, graph.is_directed())
    return maxcut_file(source, edges, list(graph.nodes))


def weight_attribute(source: Source, attributes: Iterable[Mapping[Any, Any]], ends: str) -> Any:
    """Which of the edges' attributes is the weight, if any is. ``ends`` is how ``--columns`` names the vertices."""
    numeric: dict[Any, bool] = {}
    for own in attributes:
        for name, value in own.items():
            numeric[name] = numeric.get(name) or is_number(str(value).strip())
    if source.columns:
        wanted = source.columns[2:]
        if wanted and wanted[0] not in numeric:
            raise source.error(f"No edge has the attribute {wanted[0]!r}. They have {reprlib.repr(list(numeric))}.")
        return wanted[0] if wanted else None
    weights = [name for name in numeric if str(name).lower() == "weight"]
    if len(weights) > 1:
        raise source.error(
            f"The edges have both {weights[0]!r} and {weights[1]!r}. Pick one, as in "
            f"{flag('columns', f'{ends},{weights[0]}')}."
        )
    if not weights and (others := [str(name) for name in numeric if numeric[name] and str(name).lower() != "id"]):
        raise source.error(
            f"No attribute is named 'weight', but {quote(others[0])} holds numbers. To use it as the weight or to "
            f"count every edge 1, give {flag('columns', f'{ends},{others[0]}', ends)}."
        )
    return weights[0] if weights else None
