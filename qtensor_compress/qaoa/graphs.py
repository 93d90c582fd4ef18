"""The vertices and edges of a NetworkX or a rustworkx graph. rustworkx is never imported."""

import numbers
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import networkx as nx

from ..names import is_from


class Graph(NamedTuple):
    """Both in the graph's own order, and with their attributes."""

    vertices: Mapping[Hashable, Mapping[Any, Any]]
    edges: list[tuple[Hashable, Hashable, Mapping[Any, Any]]]
    directed: bool


def is_graph(source: Any) -> bool:
    return isinstance(source, nx.Graph) or is_from(source, "rustworkx", "PyGraph", "PyDiGraph")


def graph_of(source: Any) -> Graph:
    """rustworkx's vertices are called by their payloads, if those are distinct names, and otherwise by their indices.

    A payload that is no mapping of attributes stands for the attribute ``weight``.
    """
    if isinstance(source, nx.Graph):
        return Graph(dict(source.nodes(data=True)), list(source.edges(data=True)), source.is_directed())
    payloads = {index: source[index] for index in source.node_indices()}
    names = [own.get("__networkx_node__") if isinstance(own, Mapping) else own for own in payloads.values()]
    named = all(map(_is_name, names)) and len(set(names)) == len(names)
    label = dict(zip(payloads, names if named else payloads, strict=True))
    return Graph(
        {label[index]: _attributes(own) for index, own in payloads.items()},
        [(label[u], label[v], _attributes(own)) for u, v, own in source.weighted_edge_list()],
        is_from(source, "rustworkx", "PyDiGraph"),
    )


def undirected(source: Any, name: str) -> Graph:
    if not is_graph(source):
        raise TypeError(f"{name} needs a NetworkX or a rustworkx graph, not {type(source).__name__}.")
    if (graph := graph_of(source)).directed:
        raise ValueError(f"{name} needs an undirected graph. Pass graph.to_undirected(), and check its weights.")
    return graph


def _is_name(payload: Any) -> bool:
    return all(map(_is_name, payload)) if isinstance(payload, tuple) else isinstance(payload, str | numbers.Integral)


def _attributes(payload: Any) -> Mapping[Any, Any]:
    return payload if isinstance(payload, Mapping) else {} if payload is None else {"weight": payload}
