"""LP, qbsolv and bqpjson files."""

import json
import sys

import dimod
import numpy as np
import pytest
from qiskit_optimization.translators import to_docplex_mp

from qtensor_compress.readers import FileError, read_problem
from tests.qaoa.by_qiskit import all_strings
from tests.readers.objects.test_problem_objects import check, knapsack

GUROBI = """\\ Model two
Maximize
  2 x[0,-1] - y + 1.5 Constant + x[0,-1] + [ 4 x[0,-1] * y - 2 y ^2 ] / 2
Subject To
 one[0]: x[0,-1] + y <= 1
Bounds
 Constant = 1
Binaries
 x[0,-1] y
End
"""
QBSOLV = "My model\nc scale : 2.0\nc offset = -1.5 (constant)\n"
QBSOLV += "p qubo 0 2048 2 2\nc nodes\n7 7 3.5\n0 0 -1\n0 7 2\n7 12 -4e0\n"
BQPJSON = {
    "version": "1.0.0",
    "id": 0,
    "metadata": {"chimera_degree": 2},
    "variable_ids": [8, 3, 5],
    "variable_domain": "spin",
    "scale": 0.5,
    "offset": 3,
    "linear_terms": [{"id": 3, "coeff": -1.5}],
    "quadratic_terms": [{"id_tail": 8, "id_head": 3, "coeff": 2}, {"id_tail": 3, "id_head": 8, "coeff": 0.25}],
}


def bqpjson(**changes):
    return json.dumps(BQPJSON | changes, indent=1)


@pytest.mark.parametrize("dress", [str, str.upper, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_lp_files_of_docplex(file, dress):
    program = knapsack()
    program.integer_var(-1, 1, "n")
    program.maximize(10, [3, 4, 5, 1], {("a", "c"): -1.5, ("n", "n"): -2.5})
    program.remove_linear_constraint(0)
    program.linear_constraint([2, 3, 4, 0], "<=", 6)
    program.linear_constraint({"a": 1, "n": -1}, ">=", 1)
    problem = read_problem(
        file(dress(to_docplex_mp(program).export_as_lp_string())), penalty="auto", variable_bits=2
    ).problem
    assert problem.maximize and [name.lower() for name in problem.decode("0" * problem.qubits)] == [*"abcn"]
    check(problem, lambda v: program.objective.evaluate(list(v)), lambda v: program.is_feasible(list(v)), 24)


def test_lp_files_of_dimod(file):
    model = dimod.CQM.from_bqm(dimod.generators.gnp_random_bqm([*"vwxyz"], 0.8, "BINARY", random_state=1))
    problem = read_problem(file(dimod.lp.dumps(model))).problem
    assert not problem.maximize
    for bits in all_strings(5):
        assert problem.cost(bits) == pytest.approx(model.objective.energy(problem.decode(bits)))


def test_lp_files_of_gurobi(file):
    read = read_problem(file(GUROBI), penalty=10)
    assert read.problem.labels == ("x[0,-1]", "y") and read.problem.constraints[0].name == "one[0]"
    assert read.problem.cost(["00", "01", "10", "11"]).tolist() == [1.5, -0.5, 4.5, 4.5 - 10]
    assert "penalties" in read.notes[0]


def test_many_repeated_terms_add_up_and_hide_no_ignored_constant(file):
    rows = "".join(f" c{n}: x + 2e-1 x - y <= 1.5e+0\n" for n in range(30))
    text = f"min\n x + x + y + 3\nst\n{rows} - x + y >= -1 \\ 3 + 4\nbounds\n 0 <= x <= 1\nbin\n x y\nend\n"
    assert read_problem(file(text), penalty=1).problem.cost("11") == 6
    with pytest.raises(FileError, match=r"line 34.*'2'"):
        read_problem(file(text.replace("+ y >=", "+ 2 + y >=")), penalty=1)


def test_a_missing_library_names_its_extra(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "highspy", None)
    with pytest.raises(ImportError, match="the lp extra"):
        read_problem(file(GUROBI))


@pytest.mark.parametrize("format", [None, "qbsolv", "qubo"])
def test_qbsolv(file, format):
    problem, (x, y, z) = read_problem(file(QBSOLV), format).problem, all_strings(3).T
    assert problem.labels == (0, 7, 12)
    assert np.allclose(problem.cost(all_strings(3)), 2 * (3.5 * y - x + 2 * x * y - 4 * y * z - 1.5))
    twice = file("p qubo 0 2 0 2\n0 1 2\n1 0 2\n")
    assert [read_problem(twice, format, repeats=rule).problem.cost("11") for rule in ("once", "sum")] == [2, 4]


@pytest.mark.parametrize("domain", ["spin", "boolean"])
def test_bqpjson(file, domain):
    problem, strings = (
        read_problem(file(bqpjson(variable_domain=domain, variable_ids=[8.0, 3, 5]))).problem,
        all_strings(3),
    )
    x, y, _ = values = (1 - 2 * strings if domain == "spin" else strings).T
    assert problem.labels == (8, 3, 5) and np.array_equal([*problem.decode(strings).values()], values)
    assert np.allclose(problem.cost(strings), 0.5 * (3 - 1.5 * y + 2.25 * x * y))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GUROBI, "'one\\[0\\]'.*--penalty"),
        (GUROBI.replace("Binaries\n x[0,-1] y\n", ""), "continuous and unbounded"),
        (GUROBI.replace("End", ""), "HiGHS does not read"),
        (GUROBI.replace("+ y <=", "+ y + 1 <="), "line 5.*right-hand side"),
        (GUROBI.replace("+ y <=", "+ [ y ^2 ] <="), "line 5.*quadratic constraints"),
        (GUROBI.replace("+ y <=", "+ 1e-14 y <="), "ignored"),
        (GUROBI.replace("1.5", "1,5"), "line 3"),
        (GUROBI.replace("End", "SOS\n s: S1:: y:1 Constant:2\nEnd"), "HiGHS does not read"),
        (GUROBI.replace("Constant = 1", "Constant <= 1\nSemi-continuous\n Constant"), "semi-continuous"),
        ("/* mine */\nmax: 3x + 2y;\nc1: x + y <= 4;\n", "lp_solve"),
        (QBSOLV.replace("7 12 -4e0\n", ""), "line 4.*2 couplers"),
        (QBSOLV.replace("7 12", "7 0"), "line 9.*--repeats"),
        (QBSOLV.replace("7 12", "7 2048"), "0 to 2047"),
        (QBSOLV.replace("3.5", "nan"), "line 6"),
        (QBSOLV.replace("2048 2", f"{10**12} {10**12}"), "limits"),
        (bqpjson(variable_domain="ternary"), "spin or boolean"),
        (bqpjson(variable_ids=[8, 5]), "names 3"),
        (bqpjson(scale=float("nan")), "finite"),
        (bqpjson(linear_terms=BQPJSON["linear_terms"] * 2), "Entry 2 of linear_terms repeats"),
        (bqpjson().replace('"offset"', '"ofset"'), "'offset'"),
    ],
)
def test_refusals(file, text, message, capfd):
    with pytest.raises(FileError, match=message):
        read_problem(file(text))
    assert capfd.readouterr() == ("", "")


def test_arguments_that_do_not_apply_are_refused(file):
    for text, arguments in [(QBSOLV, {"penalty": 1}), (GUROBI, {"repeats": "sum"}), (QBSOLV, {"columns": "1,2"})]:
        with pytest.raises(FileError, match=f"--{next(iter(arguments))}"):
            read_problem(file(text), **arguments)
