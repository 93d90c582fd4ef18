"""GML, through NetworkX."""

import re
from typing import Any

import networkx as nx

from ..source import Source
from .graph import ProblemFile, attributed_file, check_size

_TEXT_OR_COMMENT = r'"[^"]*+"|#.*+'
#: NetworkX would read igraph's 1e-05 as 1, and then a key e.
_BARE_EXPONENT = re.compile(rf"{_TEXT_OR_COMMENT}|(?<![\w.])(\d++)(?=[eE][-+]?\d)")
_OPENING = re.compile(rf"{_TEXT_OR_COMMENT}|(\bgraph\s*+\[)")


def read_gml(source: Source) -> ProblemFile:
    """Vertices are called by their labels if each has its own, and otherwise by their ids."""
    graph = _parse(source)
    labels = [_plain(label) for _, label in graph.nodes(data="label")]
    if all(isinstance(label, str | int) for label in labels) and len(set(labels)) == len(labels):
        graph = nx.relabel_nodes(graph, dict(zip(graph.nodes, labels, strict=True)))
    elif any(label is not None for label in labels):
        source.notes.append("Some labels are missing or alike, so the vertices are called by their ids.")
    return attributed_file(source, graph, {}, parallel=re.search(r"\bmultigraph\s++1\b", source.text) is not None)


def _plain(label: Any) -> Any:
    """NetworkX writes the vertex 7 with the label "7"."""
    return int(label) if isinstance(label, str) and re.fullmatch("0|-?[1-9][0-9]{0,17}", label) else label


def _parse(source: Source) -> nx.MultiGraph:
    check_size(source, *(len(re.findall(rf"\b{kind}\s*+\[", source.text)) for kind in ("node", "edge")))
    text = _BARE_EXPONENT.sub(lambda found: found[0] + ".0" * bool(found[1]), source.text)
    # Published files list some edges twice. What that means is for --repeats to say.
    text = _OPENING.sub(lambda found: found[0] + " multigraph 1 " * bool(found[1]), text)
    try:
        return nx.parse_gml([line.rstrip() or " " for line in text.split("\n")], label=None)
    except RecursionError:
        raise source.error("The GML is nested too deeply.") from None
    except Exception as error:  # NetworkX lets through whatever a malformed file provokes.
        place = re.search(r" at \((\d+), \d+\)$", message := str(error))
        fault = message[: place.start()] if place else message
        if "unhashable" in fault:  # NetworkX gathers the values of a repeated key in a list.
            fault = "each id or key must be given once, as a single value"
        raise source.error(f"This is not valid GML: {fault[:200]}.", place and int(place[1])) from None
