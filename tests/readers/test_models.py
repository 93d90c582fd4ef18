import itertools

import numpy as np
import pytest

from qtensor_compress.readers import FileError, read_problem

BITS = np.array(list(itertools.product((0, 1), repeat=3)))
ENTRIES = "0 0 -3\n0 1 2.5\n1 0 1\n1 2 -4\n2 2 0.5\n"


def expected(model):
    a, b, c = (BITS if model == "qubo" else 1 - 2 * BITS).T
    return pytest.approx(-3 * a + 3.5 * a * b - 4 * b * c + 0.5 * c)


@pytest.mark.parametrize("model", ["qubo", "ising"])
@pytest.mark.parametrize(
    "text",
    [
        ENTRIES,
        "3 5\n" + ENTRIES,
        "# i j value\n" + ENTRIES,
        "i j J\n" + ENTRIES,
        "bias;row;col\n-3;0;0\n3,5;0;1\n-4;1;2\n0,5;2;2\n",
        "3 4\n1 1 -3\n1 2 3.5\n2 3 -4\n3 3 0.5\n",
        "x x -3\nx y 3.5\ny z -4\nz z 0.5\n",
    ],
)
def test_each_entry_counts_once_and_only_under_the_format(file, model, text):
    assert read_problem(file(text), model).problem.cost(BITS) == expected(model)
    with pytest.raises(FileError):
        read_problem(file(text))


@pytest.mark.parametrize(("vartype", "model"), [("BINARY", "qubo"), ("SPIN", "ising")])
def test_the_vartype_line_of_dimod_gives_the_format(file, vartype, model):
    assert read_problem(file(f"# vartype={vartype}\n{ENTRIES}")).problem.cost(BITS) == expected(model)


def test_counts_keep_unused_variables_and_columns_may_be_chosen(file):
    assert read_problem(file("4 1\n1 2 3\n"), "qubo").problem.labels == (1, 2, 3, 4)
    assert read_problem(file("a,n,b,c\n0,9,1,3\n"), "qubo", columns="a,b,c").problem.cost("11") == 3
    assert read_problem(file("0 1 3\n1 0 3\n"), "qubo", repeats="once").problem.cost("11") == 3


@pytest.mark.parametrize(
    ("text", "format", "message"),
    [
        ("# vartype=SPIN\n0 1 2\n", "qubo", "'ising', not 'qubo'"),
        ("# vartype=INTEGER\n0 1 2\n", None, "BINARY or SPIN"),
        ("0 1\n1 2\n", "qubo", "three columns"),
        ("0 1 2\n1 -1\n", "ising", "line 2"),
        ("i,j,value\n2,1,\n1,2,3\n", "qubo", "line 2: .* no weight"),
        ("3 3\n1 1 2\n1 2 2\n", "qubo", "promises 3"),
        ("0,1,2\n0,0,5\n", "qubo", "pandas"),
        ("p qubo 0 2 1 1\n0 0 1\n0 1 2\n", "ising", "'qbsolv', not 'ising'"),
    ],
)
def test_faulty_lists_are_refused_by_cause(file, text, format, message):
    with pytest.raises(FileError, match=message):
        read_problem(file(text), format)
