"""GraphML, through NetworkX."""

import re
import warnings

import networkx as nx

from ..source import Source
from .graph import ProblemFile, attributed_file, check_size

_KEY = re.compile(r"(<(?:\w{1,20}:)?key\b)([^<>]*+)")
_FOR = re.compile(r"""\sfor\s*+=\s*+["'](\w*+)["']""")


def read_graphml(source: Source) -> ProblemFile:
    graph = _parse(source)
    return attributed_file(source, graph, graph.graph.get("edge_default", {}), parallel=True)


def _for_edges(key: re.Match[str]) -> str:
    """NetworkX drops the default of a key that is for all elements, which one without ``for`` also is."""
    scope = _FOR.search(key[2])
    return key[0] if scope and scope[1] != "all" else f'{key[1]} for="edge"{_FOR.sub("", key[2])}'


def _parse(source: Source) -> nx.MultiGraph:
    text = _KEY.sub(_for_edges, source.text.lstrip())
    if "<!ENTITY" in text:
        raise source.error("XML entities are not read. Save the graph without them.")
    check_size(source, text.count("<node "), text.count("<edge "))
    if len(re.findall(r"<(?:\w{1,20}:)?graph[\s>]", text)) > 1:
        raise source.error("The file holds several graphs, or nested ones. Keep one.")
    try:
        with warnings.catch_warnings(action="ignore"):
            # Parallel edges that share an id would overwrite each other, so every edge gets a key of its own.
            return nx.parse_graphml(text, force_multigraph=True, edge_key_type=lambda _: object())
    except Exception as error:  # NetworkX lets through whatever a malformed file provokes.
        raise source.error(f"This is not valid GraphML: {str(error).rstrip('.')}.") from None
