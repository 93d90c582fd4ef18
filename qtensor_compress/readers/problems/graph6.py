"""nauty's graph6 and sparse6, through NetworkX: a graph as one word."""

import itertools
import re

import networkx as nx

from ..source import Source, quote
from .graph import Edge, ProblemFile, check_size, maxcut_file

_WORD = re.compile(r"(?:>>(?:graph|sparse|digraph)6<<)?([:&]?)([?-~]++)")
#: A dense graph has a bit for each pair, however few its edges are.
_MOST_DENSE_VERTICES = 5000


def holds_graph6(lines: list[str]) -> bool:
    """A column of words does not, unless they are as long as their first letters say."""
    return lines[0].startswith((">>graph6", ">>sparse6")) or all(
        word and (word[1] or _fits(word[2])) for word in map(_WORD.fullmatch, lines)
    )


def _vertices(word: str) -> tuple[int, int]:
    """Their number, and the characters that it takes."""
    start, stop = (2, 8) if word.startswith("~~") else (1, 4) if word.startswith("~") else (0, 1)
    return sum((ord(letter) - 63) << 6 * place for place, letter in enumerate(word[start:stop][::-1])), stop


def _fits(word: str) -> bool:
    vertices, taken = _vertices(word)
    return len(word) == taken + (vertices * (vertices - 1) // 2 + 5) // 6


def read_graph6(source: Source) -> ProblemFile:
    lines = ((n, line.strip()) for n, line in source.lines() if not re.fullmatch(r"\s*+>>\w++<<\s*+", line))
    (number, line), *others = [*itertools.islice(lines, 2)] or [(1, "")]
    if (match := _WORD.fullmatch(line)) is None:
        raise source.error(f"{quote(line)} is not graph6, which is one word of the characters from ? to ~.", number)
    if others:
        raise source.error("The file goes on after its first graph, but a problem is one. Keep one line.", others[0][0])
    if match[1] == "&":
        raise source.error("This is digraph6, but a cut has no directions. Save the graph as graph6.", number)
    (vertices, taken), word = _vertices(match[2]), match[2]
    if len(word) < taken or not (match[1] or _fits(word)):
        raise source.error(
            f"Read as graph6, {quote(word)} is too short or too long for its {vertices} vertices.", number
        )
    if match[1]:
        check_size(source, vertices, 6 * len(word) // (vertices.bit_length() + 1), number)
        graph = nx.from_sparse6_bytes(b":" + word.encode())
    elif vertices > _MOST_DENSE_VERTICES:
        raise source.error(f"The limit for graph6 is {_MOST_DENSE_VERTICES:,} vertices. Save it as sparse6.", number)
    else:
        check_size(source, edges=sum((code - 63).bit_count() for code in word[taken:].encode()), line=number)
        graph = nx.from_graph6_bytes(word.encode())
    return maxcut_file(source, [Edge(None, u, v, 1.0) for u, v in graph.edges()], list(graph.nodes))
