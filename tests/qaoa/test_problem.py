import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse

from qtensor_compress.qaoa.problem import Problem, as_problem

BITS = np.array(list(itertools.product((0, 1), repeat=4)))


def test_maxcut_cost_is_the_weight_of_the_cut():
    graph = nx.Graph()
    graph.add_weighted_edges_from([("a", (1, 2), 2.5), ((1, 2), 7, -1.0)])
    graph.add_edge(7, "a")
    graph.add_node(frozenset())
    problem = as_problem(graph)
    assert problem.labels == ("a", (1, 2), 7, frozenset())
    assert problem.scale == 4.5
    assert sum(problem.term_constants) == problem.constant
    sides = [list(itertools.compress(problem.labels, row)) for row in BITS]
    assert problem.cost(BITS).tolist() == [nx.cut_size(graph, side, weight="weight") for side in sides]


def test_parallel_edges_add_up_and_loops_vanish():
    problem = Problem.maxcut(nx.MultiGraph([(0, 1, {"weight": 3}), (1, 0, {"weight": -1}), (1, 1, {})]))
    assert (problem.terms, problem.constant, problem.scale) == (((-1.0, (0, 1)),), 1.0, 4.0)


def test_weights_can_be_ignored_or_named():
    graph = nx.Graph([(0, 1, {"weight": 3, "length": 5})])
    assert [Problem.maxcut(graph, name).cost("01") for name in (None, "length")] == [1, 5]


def test_a_weight_name_that_no_edge_has_is_warned_of():
    with pytest.warns(UserWarning, match="No edge has the attribute 'wieght'") as caught:
        assert Problem.maxcut(nx.Graph([(0, 1, {"weight": 3})]), weight="wieght").cost("01") == 1
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_other_missing_weights_are_not_warned_of():
    graph = nx.Graph([(0, 1, {"length": 5}), (1, 2, {})])
    assert [Problem.maxcut(graph, name).cost("010") for name in ("weight", None, "length")] == [2, 2, 6]
    assert not Problem.maxcut(nx.empty_graph(2), "length").terms


def test_terms_cancel_and_merge():
    problem = as_problem([(2, [1, 0]), (1, [0, 1]), (0.5, [2, 0, 2]), (3, []), (4, [1, 1])])
    assert problem.terms == ((3.0, (0, 1)), (0.5, (0,)))
    assert (problem.qubits, problem.constant, problem.scale) == (3, 7.0, 3.5)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, lambda m: dict(np.ndenumerate(m))])
def test_ising_and_qubo_match_their_definitions(form):
    rng = np.random.default_rng(0)
    matrix, h, spins = rng.normal(size=(4, 4)), rng.normal(size=4), 1 - 2 * BITS
    assert Problem.qubo(form(matrix), 2).cost(BITS) == pytest.approx(((BITS @ matrix) * BITS).sum(1) + 2)
    assert Problem.ising(h, form(matrix)).cost(BITS) == pytest.approx(((spins @ matrix + h) * spins).sum(1))


def test_unused_variables_keep_their_qubits():
    assert Problem.qubo(np.diag([0, 1, 0])).qubits == Problem.ising([0, 1, 0]).qubits == 3


def test_cost_takes_text_and_any_shape():
    problem = Problem.maxcut(nx.path_graph(4))
    assert problem.cost("0101") == 3.0
    assert problem.cost(["0101", "0011"]).tolist() == [3, 1]
    assert problem.cost(BITS.reshape(2, 8, 4)).shape == (2, 8)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: as_problem(nx.DiGraph([(0, 1)])), "undirected"),
        (lambda: as_problem(nx.Graph([(0, 1, {"weight": "2"})])), r"edge \(0, 1\) must be a real"),
        (lambda: as_problem(nx.Graph([(0, 1, {"weight": np.nan})])), "finite"),
        (lambda: as_problem([(10**400, [0])]), "finite"),
        (lambda: as_problem([(1e308, [0]), (1e308, [1])]), "Scale them down"),
        (lambda: as_problem([(0, 1), (1, 2)]), "list of edges"),
        (lambda: as_problem("graph.txt"), "read_problem"),
        (lambda: Problem.from_terms([(1, ["x"])], labels=["y"]), "not among"),
        (lambda: Problem.from_terms([], labels="aa"), "two qubits"),
        (lambda: Problem.qubo(np.ones((2, 3))), "square"),
        (lambda: Problem.ising([1, 2, 3], np.ones((2, 2))), "3 entries"),
        (lambda: as_problem(nx.path_graph(2)).cost([1, -1]), "0 or 1"),
        (lambda: as_problem(nx.path_graph(2)).cost("011"), "2 characters"),
    ],
)
def test_bad_input_is_refused_by_cause(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
