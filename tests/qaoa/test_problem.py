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


@pytest.mark.parametrize(("held", "asked"), [("weight", "wieght"), ("Weight", "weight")])
def test_a_weight_name_that_no_edge_has_is_refused(held, asked):
    with pytest.raises(ValueError, match=f"No edge has the attribute '{asked}'.*'{held}'.*weight=None"):
        Problem.maxcut(nx.from_edgelist([(0, 1, {held: 3})]), weight=asked)


def test_other_missing_weights_count_one():
    graph = nx.from_edgelist([(0, 1, {"length": 5}), (1, 2, {})])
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


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


@pytest.mark.parametrize(
    ("h", "J"),
    [({"b": 1.0, "a": 2.0}, {("a", "c"): 3.0}), ({5: 1.0, 7: 2.0}, None), ({2: 1.0, 0: 2.0}, np.eye(3, k=1))],
)
def test_a_series_is_read_by_its_labels(pd, h, J):
    assert Problem.ising(pd.Series(h), J) == Problem.ising(h, J)


def test_a_data_frame_is_read_by_its_labels_in_the_order_of_its_rows(pd):
    matrix, h = np.random.default_rng(0).normal(size=(4, 4)), [1.0, 2.0, 3.0, 4.0]
    frame = pd.DataFrame(matrix, index=list("dbca"), columns=list("dbca"))[list("abcd")]
    for labelled, plain in [
        (Problem.qubo(frame), Problem.qubo(matrix)),
        (Problem.ising(h, frame), Problem.ising(h, matrix)),
        (Problem.ising(pd.Series(h, list("dbca")).sort_index(), frame), Problem.ising(h, matrix)),
    ]:
        assert labelled.labels == tuple("dbca")
        assert labelled.cost(BITS) == pytest.approx(plain.cost(BITS))
    pivot = pd.DataFrame([[2.0, 0.0], [0.0, 3.0]], index=[0, 1], columns=[1, 2])
    assert Problem.ising(J=pivot) == Problem.ising(J={(0, 1): 2.0, (1, 2): 3.0})


@pytest.mark.filterwarnings("error")
def test_a_default_index_is_read_as_an_array(pd):
    matrix, h = np.arange(9.0).reshape(3, 3), [1.0, 0.0, 3.0]
    assert Problem.ising(pd.Series(h), pd.DataFrame(matrix)) == Problem.ising(h, matrix)
    assert Problem.qubo(pd.DataFrame(matrix, columns=list("abc"))) == Problem.qubo(matrix)
    with pytest.raises(ValueError, match="2 entries"):
        Problem.ising(pd.Series(h[:2]), matrix)


def test_labels_that_cannot_be_matched_are_refused(pd):
    matrix = np.eye(2, k=1)
    named, turned = (pd.DataFrame(matrix, index=labels, columns=labels) for labels in (["b", "a"], [1, 0]))
    for h, J in [
        (pd.Series({"a": 1.0, "b": 2.0}), matrix),
        ({1: 1.0, 2: 2.0}, matrix),
        ({1: 3.0}, named),
        (pd.Series([1.0, 2.0]), turned),
        ([1.0, 2.0], {("a", "b"): 1.0}),
    ]:
        with pytest.raises(ValueError, match=r"but (the rows of )?J .* [Pp]ass h"):
            Problem.ising(h, J)
    for index, columns in [([1, 2], ["1", "2"]), (None, [1, 2]), (None, ["1", "0"])]:
        with pytest.raises(ValueError, match="by label or by position"):
            Problem.qubo(pd.DataFrame(matrix, index=index, columns=columns))
    with pytest.raises(ValueError, match="another order"):
        Problem.qubo(named).cost(pd.Series({"a": 0, "b": 1}))
    assert Problem.ising({"a": 1.0, "c": 2.0}, named).labels == ("b", "a", "c")
    with pytest.raises(ValueError, match="two qubits"):
        Problem.ising(pd.Series([1.0, 2.0], ["a", "a"]))
    with pytest.raises(ValueError, match="two qubits"):
        Problem.qubo(pd.DataFrame(matrix, index=list("aa"), columns=list("ab")))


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
