"""Damaged files and flags give a valid result or a one-line error. FUZZ_ROUNDS makes a longer run."""

import functools
import json
import math
import os
import random
import re

import networkx as nx
import numpy as np
import pytest

from qtensor_compress.circuits import amplitude_network
from qtensor_compress.cli import main
from qtensor_compress.readers import (
    CIRCUIT_FORMATS,
    PROBLEM_FORMATS,
    FileError,
    read_circuit,
    read_observable,
    read_problem,
)
from qtensor_compress.readers.angles import read_angles

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "200"))
PROBLEMS = {
    "edges": "# mine\n0 1\n1 2\n2 3\n3 0\n",
    "csv": 'A title\nsource;target;weight\nAda;"Bo; jr";1,5\nCy;Ada;-2\n',
    "dictionaries": "(0, 1) (1, 1) {'weight': 2.5}\n(1, 1) (1, 2) {}\n",
    "gset": "4 3\n1 2 1\n2 3 -1\n3 4 1\n",
    "coo": "# vartype=SPIN\n0 0 1.5\n0 1 -2\n",
    "dimacs": "c mine\np edge 3 2\ne 1 2\ne 2 3\n",
    "graphml": "\n".join(nx.generate_graphml(nx.Graph([(0, 1, {"weight": 2.0}), (1, 2, {})]))),
    "jsonterms": '{"terms": [[1, [0, 1]], [0.5, [2]]], "gamma": [0.1], "beta": [0.2]}',
    "counted": "# vartype=BINARY\n3 3\n1 1 2\n1 2 -1\n2 3 0.5\n",
    "portfolio": '{"returns": [1, 2], "covariance": [[1, 0], [0, 1]], "assets": ["a", "b"], "budget": 1, "risk": 2}',
    "qbsolv": "c offset : 2\np qubo 0 4 2 1\n0 0 1.5\n3 3 -1\n0 3 2\n",
    "bqpjson": json.dumps(
        {"variable_ids": [0, 4], "variable_domain": "spin", "scale": 1.5, "offset": 0}
        | {"linear_terms": [{"id": 0, "coeff": 1}], "quadratic_terms": [{"id_tail": 0, "id_head": 4, "coeff": -2}]}
    ),
    "lp": "\\ mine\nMaximize\n o: 2 x[0] - n + r + [ 4 x[0] * n + n ^2 ] / 2 + 1\nSubject To\n c: x[0] + 0.5 n <= 1\n"
    " d: n - 3 r = 0\nBounds\n -1 <= n <= 3\n r <= 1\nBinary\n x[0]\nGeneral\n n\nEnd\n",
    "graph6": ">>graph6<<IheA@GUAo\n",
    "sparse6": ":I`ES@obGkqegW~\n",
    "gml": 'graph [ directed 0 edge_default 1\n node [ id 0 label "a" ]\n node [ id 1 label "b" ]\n'
    " edge [ source 0 target 1 weight 2e-3 key 0 ]\n]\n",
    "mtx": "%%MatrixMarket matrix coordinate real symmetric\n% mine\n3 3 2\n2 1 1.5\n3 2 -1\n",
    "dense": "%%MatrixMarket matrix array integer general\n2 2\n0\n1\n1\n0\n",
}
CIRCUITS = {
    "qsim": "3\n0 h 0\n1 cz 0 1\n2 fs 1 2 0.3 0.4\n3 c 0 rx 2 0.5\n4 m 0 1\n",
    "qasm2": 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\ncreg c[2];\ngate g(t) a, b { rx(t / 2) a; cx a, b; }\n'
    "g(pi) q[0], q[1];\nmeasure q -> c;\n",
    "qasm3": 'OPENQASM 3;\ninclude "stdgates.inc";\nconst int n = 2;\nqubit[n] q;\ngate g(t) a { rx(sin(t) ** 2) a; }\n'
    "for int i in [0:1] { ctrl @ g(0.5) q[i], q[1 - i]; h q[0:i]; }\n",
}
ANGLES = {
    "plain": "# gamma beta\n0.1 0.2\n-3e-1 4\n",
    "named": "A title\nnumber;error;gamma_1;gamma_2;beta_1;beta_2\n1;;0,1;0,2;0,3;0,4\n2;0;1;2;3;4\n",
    "rows": "gamma_1_1,gamma_1_2,beta[1][1]\n0.1,0.2,0.3\n",
}
OBSERVABLES = {
    "plain": "# mine\n0.5 X0 Z3\n- Y2\n2\n",
    "table": "pauli;coefficient\nX0 Z3;0,5\nI;-1\n",
    "openfermion": "(0.5+0j) [X0 Z3] +\n-1e-3 []\n",
}
#: A command, and the flag's text that is damaged.
FLAGS = [
    ("energy graph --p 1 --mixer", "x:1,0.5,2"),
    ("energy graph --p 1 --mixer", "xy:0-1,1-2"),
    ("energy graph --p 1 --initial", "dicke:2"),
    ("energy graph --p 1 --initial", "warm-start:0.2,0.9,0.5"),
    ("energy graph --p 2 --schedule", "ramp:0.8,0.6"),
    ("energy graph --p 2 --schedule", "fixed:4"),
    ("energy graph --p 2 --schedule", "sk:20"),
    ("energy graph --schedule ramp:1,1 --p", "2"),
    ("energy graph --beta 0.1,0.2 --gamma", "0.1,0.2;0.3,0.4"),
    ("energy graph --p 1 --columns", "from,to,3"),
    ("energy model --p 1 --variable-bits 3 --penalty", "2.5"),
    ("energy model --p 1 --penalty auto --variable-bits", "3"),
    ("distribution graph --p 1 --cvar", "0.1,0.01"),
    ("optimize graph --p 1 --gamma-bounds", "0,1.5"),
    ("expectation turn --observable Z0 --parameters", "a=0.3,b=0.7"),
    ("expectation turn --parameters 1,2 --observable", "0.5 X0 Z1 - Y1"),
]
PIECES = [*"\n\t ,;|\"'#%{}[]()<>-.0c\0\x1b\x85²٣\u2028", "", "nan", "1e999", "-1", "9" * 12, "9" * 5000, "null", "\r"]
PIECES += ["inf", "1e308", "1e-320", "[" * 3000, "~" * 8, "true", ":", "=", "*", "\\", "&#x110000;"]


def edited(text, rng):
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(tokens) + 1)
        piece = rng.choice(
            [[], [rng.choice(PIECES)], [rng.choice(PIECES)], tokens[rng.randrange(len(tokens) + 1) :][:6]]
        )
        tokens[start : start + rng.choice([0, 1, 1, 1, 3])] = piece
    return "".join(tokens)


def damaged(text, rng):
    data = bytearray(edited(text, rng).encode(rng.choice(["utf-8"] * 9 + ["utf-16"])))
    if data and rng.random() < 0.1:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data)


def survivors(file, read, formats, text, rounds):
    rng = random.Random(text)
    for _ in range(rounds):
        data = damaged(text, rng)
        try:
            yield read(file(data), rng.choice([None] * 2 * len(formats) + list(formats)))
        except FileError as error:
            assert str(error).isprintable() and len(str(error)) < 1000, data
            assert not isinstance(error.__context__, TypeError) or "must" in str(error), data


@pytest.mark.parametrize("name", PROBLEMS)
def test_damaged_problems_are_read_or_refused(file, name, capfd):
    reader = functools.partial(read_problem, penalty="auto", variable_bits=3) if name == "lp" else read_problem
    for read in survivors(file, reader, PROBLEM_FORMATS, PROBLEMS[name], ROUNDS):
        for coefficient, qubits in read.problem.terms:
            assert math.isfinite(coefficient)
            assert list(qubits) == sorted(set(qubits)) and 0 <= qubits[0] <= qubits[-1] < read.problem.qubits
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", CIRCUITS)
def test_damaged_circuits_are_read_or_refused(file, name):
    if name != "qsim":
        pytest.importorskip("qiskit_qasm3_import")
    for circuit in survivors(
        file, read_circuit, CIRCUIT_FORMATS, CIRCUITS[name], ROUNDS // (4 if name == "qasm3" else 1)
    ):
        network = amplitude_network(circuit)
        assert [array.ndim for array in network.arrays] == list(map(len, network.inputs))


@pytest.mark.parametrize("name", ANGLES)
def test_damaged_angles_are_read_or_refused(file, name):
    for gammas, betas, _ in survivors(file, lambda path, _: read_angles(path), [None], ANGLES[name], ROUNDS):
        assert gammas.shape[:2] == betas.shape[:2] and gammas.ndim == betas.ndim and gammas.size
        assert np.isfinite(gammas).all() and np.isfinite(betas).all()


@pytest.mark.parametrize("name", OBSERVABLES)
def test_damaged_observables_are_read_or_refused(file, name):
    for observable in survivors(file, lambda path, _: read_observable(path), [None], OBSERVABLES[name], ROUNDS):
        for coefficient, qubits, paulis in observable.terms:
            assert math.isfinite(coefficient) and list(qubits) == sorted(set(qubits)) and len(paulis) == len(qubits)


@pytest.mark.parametrize(("command", "text"), FLAGS)
def test_damaged_flags_are_taken_or_refused(file, command, text, monkeypatch, capsys):
    monkeypatch.chdir(file("from,to,weight\n0,1,1\n1,2,2\n", "graph").parent)
    file(PROBLEMS["lp"], "model")
    file("OPENQASM 3; input float a; input float b; qubit[2] q; rx(a) q[0]; ry(b) q[1];", "turn")
    rng = random.Random(text)
    for _ in range(ROUNDS // 40):
        given = edited(text, rng).replace("\0", "")
        status = main([*command.split(), given, "--plan-only", "--backend", "numpy_compressed"])
        error = capsys.readouterr().err
        assert error.count("\n") == bool(status) and len(error) < 1000 and "Unexpected" not in error, given


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        ("energy graph --schedule ramp:1,1 --p 100000000", "", "at most 100,000"),
        ("optimize graph --grow interp --p 100000000", "", "at most 100,000"),
        ("energy graph --p 1 --schedule sk:" + "9" * 400, "", "qubits must be at most"),
        ("energy graph --p 1 --mixer xy:" + "-" * 100_000, "", "two of the problem's labels"),
        ("expectation bell --observable input", "Z0\n" * 2_000_001, "2,000,000 lines"),
        ("expectation bell --observable input", "9" * 100_000 + "q", "not a term"),
        ("expectation bell --observable input", "Z0" + " " * 300_000 + "q", "not a term"),
        ("energy input --p 1", f"# vartype=SPIN\n{10**12} 1\n1 1 1\n", "limits"),
        ("energy input --p 1", '{"covariance": ' + "[" * 100_000, "too deeply"),
    ],
    ids=range(9),
)
def test_huge_claims_are_refused_before_any_work(file, line, text, message, monkeypatch, capsys):
    monkeypatch.chdir(file(text).parent)
    file("0 1\n1 2\n", "graph"), file("2\n0 h 0\n", "bell")
    assert main(line.split())
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1 and len(error) < 1000
