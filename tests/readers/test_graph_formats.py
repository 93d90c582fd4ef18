import json

import networkx as nx
import pytest

from qtensor_compress.qaoa.problem import Problem
from qtensor_compress.readers import FileError, read_problem

PATH = Problem.from_edges([(1, 2, 3), (2, 3, -2)], [1, 2, 3, 4])


@pytest.mark.parametrize(
    "text",
    [
        "4 2 \n1 2 3\n2 3 -2\n",
        "# before\n4 2\n# after\n1 2 3\n2 3 -2\n",
        "A path\n4;2;\n1;2;3,0\n2;3;-2\n",
        "c a path\np edge 4 2\ne 1 2 3\nc\ne 2 3 -2\n",
        "p edge 4 4\ne 1 2 3\ne 2 1 3\ne 2 3 -2\ne 3 2 -2\n",
    ],
)
def test_headers_give_isolated_vertices(file, text):
    assert read_problem(file(text)).problem == PATH


def test_gset_may_count_from_zero_and_lack_weights(file):
    assert read_problem(file("3 3\n0 1\n1 2\n0 2\n")).problem == Problem.from_edges(
        [(0, 1, 1), (1, 2, 1), (0, 2, 1)], range(3)
    )
    assert read_problem(file("3 2\n1 2\n1 3\n"), "gset").problem.scale == 2


def graphml(graph):
    return "\n".join(nx.generate_graphml(graph))


def test_graphml_keeps_weights_defaults_and_parallel_edges(file):
    graph = nx.MultiGraph([("a", "b", {"weight": 2.0}), ("a", "b", {"weight": 0.5}), ("b", "c", {})])
    graph.graph["edge_default"] = {"weight": 7.0}
    graph.add_node("alone")
    expected = Problem.from_edges([("a", "b", 2.5), ("b", "c", 7)], ["a", "b", "c", "alone"])
    assert read_problem(file(graphml(graph))).problem == expected
    assert (
        read_problem(file(('<?xml version="1.0" encoding="UTF-16"?>' + graphml(graph)).encode("utf-16"))).problem
        == expected
    )


def test_jsonterms_of_pairs_is_maxcut_with_gamma_negated(file):
    path = file(json.dumps({"terms": [[2, [0, 1]], [-1, [2, 1]]], "gamma": [0.4], "beta": [0.3]}))
    cut, spins = read_problem(path), read_problem(path, "zterms")
    assert (cut.problem.cost("010"), cut.gamma.tolist(), cut.beta.tolist()) == (1, [-0.4], [0.3])
    assert spins.problem.terms == ((2, (0, 1)), (-1, (1, 2)))
    phases = [[read.gamma[0] * c for c, _ in read.problem.terms] for read in (cut, spins)]
    assert phases[0] == phases[1]


def test_jsonterms_keeps_fields_and_constants(file):
    read = read_problem(file("[[2, [0, 1]], [0.5, [0]], [3, []]]"))
    assert (read.problem.terms, read.problem.constant, read.gamma) == (((2, (0, 1)), (0.5, (0,))), 3, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 3\n1 2 3\n2 3 -2\n", "line 1: .* promises 3 edges, but 2"),
        ("3 2\n1 2 3\n2 4 -2\n", "line 3: '4' is not a vertex from 1 to 3"),
        ("3 2\n0 1\n1 2\n", "line 1: .*--format edges or --format gset"),
        ("3 2\n1 2\n1 3\n", "line 1: .*--format edges or --format gset"),
        ("2 2\n1 1 -3\n1 2 4\n", "line 2: .*--format qubo or --format ising or --format gset"),
        ("p sp 2 1\na 1 2 5\n", "directed.*--repeats"),
        ('{"terms": [[1, [0]]], "offset": 2}', "'offset' holds a number"),
        ('{"terms": [[1, [0]]], "fields": {"0": [0.5]}}', "'fields' holds a number"),
        ('{"terms": [[1, [0]]], "constant": "2"}', "constant must be a number"),
        ("5 0\n", "line 1: .*--format edges or --format gset"),
        ("4 6\n1 2\n1 3\n1 4\n", "line 1: .*--format edges or --format gset"),
        ("99999999999 1\n1 2 1\n", "line 1: The limits"),
        ("p edge 99999999999 1\ne 1 2\n", "line 1: The limits"),
        ("p edge 3 3\ne 1 2\ne 2 3\n", "promises 3"),
        ("p cnf 2 1\n1 -2 0\n", "CNF"),
        ("e 1 2\ne 2 3\n", "line 1: .* 'p edge"),
        (graphml(nx.path_graph(3))[:-9], "not valid GraphML"),
        (graphml(nx.DiGraph([(0, 1, {"weight": 1}), (1, 0, {"weight": 2})])), "weight 2, but had 1"),
        ('<!DOCTYPE graphml [<!ENTITY a "b">]><graphml/>', "entities"),
        ('{"terms": [[1, [0, 1]],\n', "line 2: .* not valid JSON"),
        ('{"terms": [[1, [0, 1]], [[0, 1], 1]]}', "Term 2"),
        ('{"terms": [[NaN, [0, 1]]]}', "finite"),
        ('{"terms": [], "terms": []}', "twice"),
        ('{"terms": [[1, [0, 1]]], "gamma": [1]}', "beta has 0"),
        ('{"nodes": []}', 'needs "terms"'),
        pytest.param("[" * 100_000, "nested", id="deep JSON"),
    ],
)
def test_faulty_files_are_refused_by_cause(file, text, message):
    with pytest.raises(FileError, match=message):
        read_problem(file(text))


def test_jsonterms_keeps_its_constant(file):
    read = read_problem(file('{"terms": [[2, [0, 1]], [0.5, [0]]], "constant": 3, "name": "mine"}'))
    assert read.problem.cost(["00", "10"]).tolist() == [5.5, 0.5]


@pytest.mark.parametrize(("more", "constant"), [({}, 0), ({"constant": 3, "gamma": [1], "beta": [1]}, 3)])
def test_pairs_that_qtensor_did_not_write_need_a_format(file, more, constant):
    path = file(json.dumps({"terms": [[2, [0, 1]]]} | more))
    with pytest.raises(FileError, match="--format zterms or --format jsonterms"):
        read_problem(path)
    assert [read_problem(path, name).problem.cost("01") - constant for name in ("zterms", "jsonterms")] == [-2, 2]


@pytest.mark.parametrize(("scope", "default"), [('for="all"', 7), ("for = 'all'", 7), ("", 7), ('for="node"', 1)])
def test_a_graphml_default_holds_for_every_edge_in_its_scope(file, scope, default):
    key = f'<key id="k" attr.name="weight" attr.type="double" {scope}><default>7</default></key>'
    text = graphml(nx.path_graph(2)).replace("<graph ", key + "<graph ")
    assert read_problem(file(text)).problem.cost("01") == default


def test_graphml_numbers_under_another_name_need_columns(file):
    path = file(graphml(nx.from_edgelist([(0, 1, {"cost": 3, "colour": "red"})])))
    with pytest.raises(FileError, match="--columns source,target,cost or --columns source,target "):
        read_problem(path)
    assert [read_problem(path, columns="source,target" + more).problem.cost("01") for more in (",cost", "")] == [3, 1]


def test_directions_are_ignored_only_where_they_say_nothing_or_on_request(file):
    assert read_problem(file(graphml(nx.path_graph(3).to_directed()))).problem.cost("010") == 2
    path = file(graphml(nx.DiGraph([(0, 1), (1, 0), (1, 2)])))
    with pytest.raises(FileError, match=r"directed.*--repeats"):
        read_problem(path)
    assert [read_problem(path, repeats=rule).problem.cost("010") for rule in ("once", "sum")] == [2, 3]
