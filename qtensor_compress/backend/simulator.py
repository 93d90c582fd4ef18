"""QTensor's QAOA energy, from one expectation value in place of a contraction for each edge."""

from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ..api.expectations import expectation
from ..circuits.circuit import Circuit
from ..circuits.observable import Observable, Term
from ..options import Options
from ..readers.objects.conversion import as_circuit
from ..report import Report
from .composed_cones import agrees_with_ansatz, side_by_side, split_cone

_OWN_CONES = (
    "The composer's light cones are not those of its ansatz_state(). As in QTensor, the energy is that of the cones. "
    "For that of the whole ansatz, pass the composer to expectation."
)


class QAOASimulator:
    """Stands in for ``qtensor.QAOAQtreeSimulator(composer)``. ``options`` are those of ``expectation``."""

    def __init__(self, composer: Any, *, route: str = "auto", **options: Any) -> None:
        if not callable(composer):
            raise TypeError(
                f"composer must be a class, such as qtensor.DefaultQAOAComposer, not a {type(composer).__name__}."
            )
        Options.of(**options)
        self.composer = composer
        #: That of the last energy.
        self.report: Report | None = None
        self._options: dict[str, Any] = options | {"route": route}

    def energy_expectation(self, graph: nx.Graph, gamma: Any, beta: Any) -> NDArray[np.float64]:
        """The expected number of cut edges, as an array of shape (1,). The angles are in the composer's units."""
        self.report = None
        if not isinstance(graph, nx.Graph):
            raise TypeError(f"graph must be a NetworkX graph, not {type(graph).__name__}.")
        if len(gamma) != len(beta):
            raise ValueError(f"Each layer needs both angles, but gamma has {len(gamma)} and beta has {len(beta)}.")
        if loops := [*nx.nodes_with_selfloops(graph)]:
            raise ValueError(f"QTensor has no gate for the loop at vertex {loops[0]!r}. Remove it from the graph.")
        circuit, terms, notes = self._question(graph, gamma, beta)
        halves = tuple(term._replace(coefficient=-term.coefficient / 2) for term in terms)
        result = expectation(circuit, Observable(halves, len(terms) / 2, len(terms)), **self._options)
        result.report.notes += notes
        self.report = result.report
        return np.array([result.value], np.float64)

    def _question(self, graph: nx.Graph, gamma: Any, beta: Any) -> tuple[Circuit, list[Term], list[str]]:
        """A circuit, each edge's term in it, and notes."""
        number_of = {vertex: number for number, vertex in enumerate(graph)}
        terms = [Term.of(1.0, [(number_of[u], "Z"), (number_of[v], "Z")]) for u, v in graph.edges()]
        if not terms:
            return Circuit(len(graph)), terms, []
        numbered = all(vertex == number for vertex, number in number_of.items())
        composer = self.composer(graph if numbered else nx.relabel_nodes(graph, number_of), gamma=gamma, beta=beta)
        composer.ansatz_state()
        ansatz = as_circuit(composer)
        if not graph.is_directed() and _is_qtensors_own(self.composer):
            return ansatz, terms, []

        # QTensor runs the composer on a subgraph for each edge, where a subclass may do anything.
        cones = []
        for edge in graph.edges():
            composer = self.composer(graph, gamma=gamma, beta=beta)
            composer.energy_expectation_lightcone(edge)
            cones.append(split_cone(as_circuit(composer.circuit)))
        if agrees_with_ansatz(cones, ansatz, terms):
            return ansatz, terms, []
        return *side_by_side(cones), [_OWN_CONES]


def _is_qtensors_own(composer: Any) -> bool:
    methods = (member for kind in getattr(composer, "__mro__", ()) for member in vars(kind).values())
    homes = {composer.__module__, *(method.__module__ for method in methods if hasattr(method, "__code__"))}
    return isinstance(composer, type) and all(home.partition(".")[0] == "qtensor" for home in homes)
