import networkx as nx
import pytest

from qtensor_compress.circuits import Circuit, as_observable
from qtensor_compress.qaoa import Problem
from qtensor_compress.readers import FileError, read_observable

TERMS = ((0.5, (0, 3), "XZ"), (-1.0, (2,), "Y"), (2.0, (), ""))


@pytest.mark.parametrize(
    "content",
    [
        "0.5 X0 Z3\n- Y2\n2\n",
        "0.5 X0 Z3 - Y2 + 2",
        "\ufeff# Energy\r\n\r\n0.5*X0*Z3 +  # first\r\n\N{MINUS SIGN}1 y_2\r\n2 I\r\n",
        "0.5\tX0 Z3\n-1\tY2\n2\tI\n".encode("utf-16"),
        'coefficient,term\n0.5,"X0 Z3"\n-1,Y2,\n,\n2,I\n',
        "Pauli string;Weight\nX0 Z3;0,5\nY2;-1\nI;2\n",
        "(0.5+0j) [X0 Z3] +\n-1.0 [Y2] +\n(2-0j) []",
    ],
)
def test_files_are_read_as_people_save_them(file, content):
    assert as_observable(file(content)).terms == as_observable(str(file(content))).terms == TERMS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Z0\n# note\n0.5 ZZI\n", "line 3: .* which end is qubit 0"),
        ("Z0\nX1 Z1\n", "line 2: .* two letters"),
        ("Z0 -1\n", "line 1: .* one term or two"),
        ("1,500 Z0\n", "line 1: .* ambiguous"),
        ("Z0 -\nZ1\n", "line 1: .* not a term"),
        ("(0.5+1j) [X0]\n", "line 1: .* not a term"),
        ("1e999 Z0\n", "line 1: .* finite"),
        ("1,Z0\n,Z1\n", "line 2: .* needs a coefficient"),
        ("1\tZ0\n2\t\n", "line 2: .* needs a coefficient"),
        ("#DIV/0!,Z1\n", "line 1: .* needs a coefficient"),
        ("# nothing\n", "no terms"),
    ],
)
def test_errors_name_the_line(file, content, message):
    with pytest.raises(FileError, match=message):
        read_observable(file(content))


def test_a_missing_file_and_a_list_are_refused():
    with pytest.raises(ValueError, match="Nor is there a file"):
        as_observable("missing.txt")
    with pytest.raises(TypeError, match="several observables"):
        as_observable([(0.5, "Z0")])


def test_a_problem_keeps_its_constant_and_scale():
    graph = nx.Graph([("b", "a", {"weight": 3}), ("a", "c", {"weight": -1})])
    for source in (graph, Problem.maxcut(graph)):
        found = as_observable(source)
        assert (found.terms, found.constant, found.scale) == (((-1.5, (0, 1), "ZZ"), (0.5, (1, 2), "ZZ")), 1, 4)


def test_qiskits_observables_have_qubit_0_on_the_right():
    info = pytest.importorskip("qiskit.quantum_info")
    operator = info.SparsePauliOp(["ZIIX", "IYII", "IIII"], [0.5, -1, 2])
    assert as_observable(operator, Circuit(4)).terms == TERMS
    assert as_observable(info.Pauli("-YII")).terms == TERMS[1:2]
    assert str(as_observable(info.SparseObservable("1X"))) == "0.5 X0 - 0.5 X0 Z1"
    with pytest.raises(ValueError, match="apply_layout"):
        as_observable(operator, Circuit(5))
    with pytest.raises(ValueError, match="Hermitian"):
        as_observable(info.Pauli("iX"))


def test_cirqs_observables_are_numbered_by_their_circuit():
    cirq = pytest.importorskip("cirq")
    q = cirq.GridQubit.rect(2, 2, top=3)
    circuit = cirq.Circuit(cirq.H.on_each(q[::-1]))
    assert as_observable(0.5 * cirq.Z(q[3]) * cirq.X(q[0]) - cirq.Y(q[2]) + 2, circuit).terms == TERMS
    assert str(as_observable(cirq.Y(q[1]), circuit)) == "1.0 Y1"
    with pytest.raises(ValueError, match=r"acts on q\(0, 0\)"):
        as_observable(cirq.Z(cirq.GridQubit(0, 0)), circuit)
    with pytest.raises(TypeError, match="only a Cirq circuit"):
        as_observable(cirq.Z(q[0]), Circuit(4))
