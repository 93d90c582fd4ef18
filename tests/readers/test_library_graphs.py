"""graph6, GML and Matrix Market files, as their libraries write them."""

import io

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from qtensor_compress.readers import FileError, read_problem
from tests.qaoa.by_qiskit import all_strings

GRAPH = nx.Graph([(0, 1, {"weight": 2.5}), (1, 2, {"weight": -1e-5}), (0, 3, {"weight": 3}), (2, 3, {"weight": 1})])
GRAPH.add_node(4)
TWO = "graph [ node [ id 1 ] node [ id 2 ] %s ]"
EDGE = "edge [ source 1 target 2 %s ]"
REAL = "%%MatrixMarket matrix coordinate real symmetric\n"


def check_cuts(problem, graph):
    assert problem.maximize and problem.qubits == len(graph)
    for bits in all_strings(len(graph)):
        side = [vertex for vertex, bit in zip(graph, bits, strict=True) if bit]
        assert problem.cost(bits) == pytest.approx(nx.cut_size(graph, side, weight="weight"), abs=1e-12)


def market(matrix, **options):
    scipy.io.mmwrite(buffer := io.BytesIO(), matrix, comment="mine", **options)
    return buffer.getvalue()


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("write", [nx.to_graph6_bytes, nx.to_sparse6_bytes])
@pytest.mark.parametrize("size", [2, 9, 28, 60, 70])
def test_graph6(file, write, header, size):
    graph = nx.gnp_random_graph(size, 0.3, seed=size)
    problem = read_problem(file(write(graph, header=header).replace(b"\n", b"\r\n"))).problem
    assert problem.labels == tuple(range(size)) and {pair for _, pair in problem.terms} == {*graph.edges}


def test_titles_and_vertices_may_look_like_other_formats(file):
    for text in (
        "Edge\n0 1\n1 2\n",
        "Graphs\n0 1\n1 2\n",
        "max min\nmin end\nend max\n",
        "Maximum cut of a path\n0 1\n1 2\n",
    ):
        assert read_problem(file(text)).problem.qubits == 3


def test_gml(file):
    named = nx.relabel_nodes(GRAPH, {0: "Zoë", 1: "graph [ 1e5"})
    problem = read_problem(file("\n".join(nx.generate_gml(named)))).problem
    assert problem.labels == tuple(named)
    check_cuts(problem, named)
    igraph = 'Creator "igraph version 0.10"\nVersion 1\n' + TWO.replace(" [", "\n[") % (EDGE % "weight 1e-05")
    assert read_problem(file(igraph)).problem.cost("01") == 1e-5
    assert read_problem(file(TWO % (EDGE % "value 4")), columns="source,target,value").problem.cost("01") == 4
    assert read_problem(file(TWO % (EDGE % "" * 2)), repeats="once").problem.cost("01") == 1
    assert read_problem(file(TWO % ("multigraph 1 " + EDGE % "" * 2))).problem.cost("01") == 2


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, np.array])
def test_matrix_market(file, kind, symmetry):
    matrix = nx.to_numpy_array(GRAPH)
    problem = read_problem(file(market(kind(matrix), symmetry=symmetry))).problem
    assert problem.labels == (1, 2, 3, 4, 5)
    check_cuts(problem, GRAPH)
    fields = np.array([1, 0, -2, 0, 0.5])
    path, x = file(market(kind(matrix + np.diag(fields)), symmetry=symmetry)), all_strings(5)
    check_cuts(read_problem(path, "mtx").problem, GRAPH)
    for format, values in ("qubo", x), ("ising", 1 - 2 * x):
        problem = read_problem(path, format).problem
        assert np.allclose(problem.cost(x), ((values @ matrix) * values).sum(axis=1) + values @ fields)
        assert np.array_equal([*problem.decode(x).values()], values.T)


def test_matrix_market_as_collections_have_it(file):
    text = "%MatrixMarket matrix coordinate pattern symmetric \n% a path\n\n3 3 3\n2 1\n3\t2\n3 3"
    check_cuts(read_problem(file(text)).problem, nx.path_graph(3))
    assert read_problem(file(REAL + "2 2 1\n2 1 1,5\n")).problem.cost("01") == 1.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("C~\nC]\n", "line 2.*Keep one"),
        (">>graph6<<IheA@GUA\n", "too short"),
        (":~~~~~~~~\n", "limits"),
        ("&DI?AO?\n", "digraph6"),
        (TWO % (EDGE % "value 4"), "--columns source,target,value"),
        (TWO % (EDGE % "" * 2), "--repeats"),
        (TWO % ("directed 1 " + EDGE % ""), "directed"),
        (TWO % (EDGE % "weight NAN"), "not a plain finite"),
        (TWO % ("\n" + EDGE % "weight 1,5"), "line 2"),
        ("graph [ node [ id 1 id 2 ] ]", "given once"),
        ("graph [" + " a [" * 5000, "too deeply"),
        (REAL + "2 2 1\n1 1 2\n", "--format qubo or --format ising or --format mtx"),
        (REAL + "2 2 2\n2 1 2\n1 2 2\n", "line 4.*--repeats"),
        (REAL + "2 2 2\n2 1 2\n", "promises 2"),
        (REAL + "2 2 1\n1 0 2\n", "from 1 to 2"),
        (REAL + "2 3 1\n2 1 2\n", "square"),
        (REAL + f"{10**12} {10**12} 1\n2 1 2\n", "limits"),
        (REAL.replace("real", "pattern") + "2 2 1\n2 1 2\n", "line 3"),
        (REAL.replace("real", "complex") + "2 2 1\n2 1 2 1\n", "is real"),
        (REAL.replace("symmetric", "general") + "2 2 2\n2 1 2\n1 2 3\n", "--repeats sum"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals(file, text, message):
    with pytest.raises(FileError, match=message):
        read_problem(file(text))
