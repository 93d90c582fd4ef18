import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc

qtensor = pytest.importorskip("qtensor")
ANGLES = {"gamma": [0.07, 0.21], "beta": [0.19, 0.11]}


def graph():
    """Irregular, weighted, with a triangle, a lone vertex and labels out of order."""
    made = nx.Graph()
    made.add_nodes_from([7, 20, 3])
    for number, edge in enumerate([(3, 1), (1, 7), (7, 3), (1, 4), (4, 0), (0, 9), (9, 5), (5, 2), (2, 4)]):
        made.add_edge(*edge, weight=0.5 + number / 7)
    return made


def compared(composer, problem=None, angles=ANGLES, **options):
    simulator, problem = qc.QAOASimulator(composer, **options), problem or graph()
    found = simulator.energy_expectation(problem, **angles)
    expected = qtensor.QAOAQtreeSimulator(composer).energy_expectation(problem, **angles)
    assert (type(found), found.shape, found.dtype) == (type(expected), expected.shape, expected.dtype)
    assert found == pytest.approx(expected, abs=1e-3 * len(problem.edges) if options else 1e-5)
    return simulator.report


@pytest.mark.parametrize("name", ["Default", "Qtree", "OldQtree", "Weighted"])
def test_qtensors_composers_give_qtensors_energy(name):
    compared(getattr(qtensor, f"{name}QAOAComposer"))


def test_one_simulator_serves_other_angles_and_graphs():
    ours, theirs = (kind(qtensor.WeightedQAOAComposer) for kind in (qc.QAOASimulator, qtensor.QAOAQtreeSimulator))
    for problem, gamma, beta in [
        (graph(), [0.1, 0.1], [0.2, 0.2]),
        (graph(), [0.1, 0.3], [0.2, 0.0]),
        (graph(), [0.2, 0.15], [0.3, 0.1]),
        (nx.cycle_graph(5), np.array([0.2]), np.array([0.3])),
    ]:
        expected = theirs.energy_expectation(problem, gamma, beta)
        assert ours.energy_expectation(problem, gamma, beta) == pytest.approx(expected, abs=1e-5)


def test_a_rustworkx_graph_gives_the_energy_of_its_networkx_twin():
    twin = pytest.importorskip("rustworkx").networkx_converter(graph(), keep_attributes=True)
    found = qc.QAOASimulator(qtensor.WeightedQAOAComposer).energy_expectation(twin, **ANGLES)
    expected = qtensor.QAOAQtreeSimulator(qtensor.WeightedQAOAComposer).energy_expectation(graph(), **ANGLES)
    assert found == pytest.approx(expected, abs=1e-5)


def test_a_simplifying_composer_and_named_vertices():
    compared(qtensor.SimpZZQtreeComposer, nx.relabel_nodes(graph(), str))


@pytest.mark.parametrize("base", ["DefaultQAOAComposer", "QtreeQAOAComposer", "WeightedQAOAComposer"])
def test_another_mixer_is_simulated_as_one_ansatz(base):
    class Tilted(getattr(qtensor, base)):
        def x_term(self, u, beta):
            self.apply_gate(self.operators.ZPhase, u, alpha=0.3)
            self.apply_gate(self.operators.YPhase, u, alpha=2 * beta)

    assert not any("composer" in note for note in compared(Tilted).notes)


class ByDegree(qtensor.DefaultQAOAComposer):
    def x_term(self, u, beta):
        super().x_term(u, beta * (1 + self.graph.degree(u)))


class Entangling(qtensor.OldQtreeQAOAComposer):
    def mixer_operator(self, beta, nodes=None):
        for u, v in self.graph.edges:
            self.apply_gate(self.operators.fSim, u, v, alpha=3 * beta, beta=0.0)
        super().mixer_operator(beta)


class AnsatzAlone(qtensor.DefaultQAOAComposer):
    def ansatz_state(self):
        self.layer_of_Hadamards()


class OtherTerm(qtensor.DefaultQAOAComposer):
    def energy_edge(self, i, j):
        self.apply_gate(self.operators.X, i)
        self.apply_gate(self.operators.X, j)


@pytest.mark.parametrize("composer", [ByDegree, Entangling, AnsatzAlone, OtherTerm])
def test_cones_that_are_not_the_ansatzs_follow_qtensor(composer):
    assert any("composer's light cones" in note for note in compared(composer).notes)


def test_a_cone_that_is_no_expectation_is_left_to_the_backend():
    class Phased(qtensor.DefaultQAOAComposer):
        def energy_edge(self, i, j):
            self.apply_gate(self.operators.T, i)

    with pytest.raises(ValueError, match="CompressedBackend"):
        qc.QAOASimulator(Phased).energy_expectation(graph(), **ANGLES)


def test_options_reach_the_run():
    problem, angles = nx.random_regular_graph(3, 18, 0), {"gamma": [0.07, 0.13], "beta": [0.19, 0.14]}
    options = {"route": "state", "compress_above": 12, "backend": "numpy_compressed"}
    assert compared(qtensor.DefaultQAOAComposer, problem, angles, **options).compressed_tensors


def test_edge_cases_and_faults():
    simulator = qc.QAOASimulator(qtensor.DefaultQAOAComposer)
    assert np.array_equal(simulator.energy_expectation(nx.empty_graph(2), [0.1], [0.2]), [0])
    assert simulator.energy_expectation(nx.path_graph(4), [], []) == pytest.approx([1.5])
    with pytest.raises(ValueError, match="both angles"):
        simulator.energy_expectation(graph(), [0.1], [])
    with pytest.raises(ValueError, match="loop at vertex 1"):
        simulator.energy_expectation(nx.Graph([(0, 1), (1, 1)]), [0.1], [0.2])
    with pytest.raises(TypeError, match="must be a class"):
        qc.QAOASimulator(qtensor.DefaultQAOAComposer(graph(), **ANGLES))
