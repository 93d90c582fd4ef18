"""QTensor's QAOA energy, from one expectation value in place of a contraction for each edge."""

import dataclasses
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ..api.expectations import expectation
from ..circuits.circuit import Circuit
from ..circuits.gates import Rotation
from ..circuits.observable import Observable, Term
from ..options import Options
from ..qaoa.graphs import graph_of, is_graph
from ..readers.objects.conversion import as_circuit
from ..readers.objects.qtree_objects import from_qtree, qtree_gates
from ..report import Report
from .composed_cones import agrees_with_ansatz, side_by_side, split_cone

#: Up to a global phase, each of these gates of QTensor's is exp(-iπ alpha P / 2), with this letter on each qubit.
_AXES = {"ZZ": "Z", "ZPhase": "Z", "XPhase": "X"}
_OWN_CONES = (
    "The composer's light cones are not those of its ansatz_state(). As in QTensor, the energy is that of the cones. "
    "For that of the whole ansatz, pass the composer to expectation."
)


class QAOASimulator:
    """Stands in for ``qtensor.QAOAQtreeSimulator(composer)``. ``options`` are those of ``expectation``.

    A weighted composer changes the state, but each edge still counts 1. A subclass of a composer is run on each edge's
    subgraph, as QTensor runs it. Where those are not the light cones of its whole ansatz, a note says so.
    """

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
        self._last: tuple[Any, Circuit] = None, Circuit(0)

    def energy_expectation(self, graph: Any, gamma: Any, beta: Any) -> NDArray[np.float64]:
        """The expected number of cut edges, as an array of shape (1,). The angles are in the composer's units."""
        self.report = None
        graph = _as_networkx(graph)
        if len(gamma) != len(beta):
            raise ValueError(f"Each layer needs both angles, but gamma has {len(gamma)} and beta has {len(beta)}.")
        if loops := [*nx.nodes_with_selfloops(graph)]:
            raise ValueError(f"QTensor has no gate for the loop at vertex {loops[0]!r}. Remove it from the graph.")
        circuit, values, terms, notes = self._question(graph, gamma, beta)
        halves = tuple(Term(-0.5, term.qubits, term.paulis) for term in terms)
        result = expectation(circuit, Observable(halves, len(terms) / 2, len(terms)), values, **self._options)
        result.report.notes += notes
        self.report = result.report
        return np.array([result.value], np.float64)

    def _question(self, graph: nx.Graph, gamma: Any, beta: Any) -> tuple[Circuit, Any, list[Term], list[str]]:
        """A circuit, its parameters' values, each edge's term in it, and notes."""
        number_of = {vertex: number for number, vertex in enumerate(graph)}
        terms = [Term.of(1.0, [(number_of[u], "Z"), (number_of[v], "Z")]) for u, v in graph.edges()]
        if not terms:
            return Circuit(len(graph)), None, terms, []
        numbered = all(vertex == number for vertex, number in number_of.items())
        composer = self.composer(graph if numbered else nx.relabel_nodes(graph, number_of), gamma=gamma, beta=beta)
        composer.ansatz_state()
        if not graph.is_directed() and _is_qtensors_own(self.composer):
            return *self._with_parameters(composer), terms, []
        ansatz = as_circuit(composer)

        # QTensor runs the composer on a subgraph for each edge, where a subclass may do anything.
        cones = []
        for edge in graph.edges():
            composer = self.composer(graph, gamma=gamma, beta=beta)
            composer.energy_expectation_lightcone(edge)
            cones.append(split_cone(as_circuit(composer.circuit)))
        if agrees_with_ansatz(cones, ansatz, terms):
            return ansatz, None, terms, []
        circuit, terms = side_by_side(cones)
        return circuit, None, terms, [_OWN_CONES]

    def _with_parameters(self, composer: Any) -> tuple[Circuit, list[float]]:
        """Each distinct angle becomes a parameter, so that an optimiser's calls share one circuit and its plan."""
        gates = qtree_gates(composer.circuit)
        if gates is None or any(gate.parameters and gate.name not in _AXES for gate in gates):
            return as_circuit(composer), []
        names: dict[tuple[str, float], int] = {}
        shape = [
            (gate.name, gate.qubits, names.setdefault((gate.name, float(gate.parameters["alpha"])), len(names)))
            if gate.parameters
            else (gate.name, gate.qubits, None)
            for gate in gates
        ]
        if shape != (last := self._last)[0]:
            fixed = from_qtree(gates, composer.n_qubits)
            steps = tuple(
                gate if number is None else Rotation(_generator(name, qubits), f"alpha{number}")
                for gate, (name, qubits, number) in zip(fixed.gates, shape, strict=True)
            )
            last = self._last = shape, dataclasses.replace(fixed, gates=steps)
        return last[1], [alpha for _, alpha in names]


def _as_networkx(source: Any) -> nx.Graph:
    """Composers know no other kind."""
    if isinstance(source, nx.Graph):
        return source
    if not is_graph(source):
        raise TypeError(
            f"graph must be a NetworkX or a rustworkx graph, not {type(source).__name__}. For other problems, use "
            "qaoa.energy."
        )
    vertices, edges, directed = graph_of(source)
    kinds = (nx.DiGraph, nx.MultiDiGraph) if directed else (nx.Graph, nx.MultiGraph)
    graph = nx.empty_graph(list(vertices), kinds[source.has_parallel_edges()])
    graph.add_edges_from(edges)
    return graph


def _generator(name: str, qubits: tuple[int, ...]) -> Observable:
    return Observable((Term.of(np.pi / 2, [(qubit, _AXES[name]) for qubit in qubits]),))


def _is_qtensors_own(composer: Any) -> bool:
    methods = (member for kind in getattr(composer, "__mro__", ()) for member in vars(kind).values())
    homes = {composer.__module__, *(method.__module__ for method in methods if hasattr(method, "__code__"))}
    return isinstance(composer, type) and all(home.partition(".")[0] == "qtensor" for home in homes)
