"""Mixers, initial states, schedules and searches, as flags. The library's own tests check it against Qiskit."""

import json

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress import qaoa

PATH = "a b\nb c-1\nc-1 d\n"
GRAPH = nx.path_graph(["a", "b", "c-1", "d"])
ASSETS = {"returns": [1, 2, 3, 1.5], "covariance": (np.eye(4) + 0.25).tolist(), "risk": 2, "assets": [*"wxyz"]}
QASM = 'OPENQASM 3; include "stdgates.inc"; qubit[4] q;\n'
XY = "--mixer xy-ring --initial dicke:2"


@pytest.mark.parametrize(
    ("flags", "mixer", "initial"),
    [
        (XY, qaoa.xy_mixer("ring"), qaoa.dicke(2)),
        ("--mixer xy:d-c-1,c-1-b --initial 0101", qaoa.xy_mixer([("d", "c-1"), ("c-1", "b")]), "0101"),
        ("--mixer x:1,2,3,4 --initial plus", qaoa.x_mixer([1, 2, 3, 4]), None),
        (
            "--mixer warm-start --initial warm-start:.1,.8,.3,1",
            qaoa.warm_start_mixer(),
            qaoa.warm_start([0.1, 0.8, 0.3, 1]),
        ),
        ("--mixer grover", qaoa.grover_mixer(), None),
        ("--mixer turn --initial flip", qaoa.x_mixer([0, 0.5, 0, 0]), "0010"),
    ],
)
def test_flags_name_the_librarys_mixers_and_states(cli, flags, mixer, initial):
    files = {"path": PATH, "turn": QASM + "input float b; rx(b) q[1];", "flip": QASM + "x q[2];"}
    found = cli(f"energy path --gamma .3,.5 --beta .7,.2 {flags} --json", **files).json
    expected = qaoa.energy(GRAPH, [0.3, 0.5], [0.7, 0.2], mixer=mixer, initial=initial).value
    assert found["value"] == pytest.approx(expected, abs=1e-5)


def test_every_command_keeps_a_portfolios_budget(cli):
    line = f"assets --p 2 --schedule ramp:-0.8,0.6 {XY} --json"
    found = cli(f"distribution {line}", assets=json.dumps(ASSETS)).json
    problem = qaoa.Problem.portfolio(ASSETS["returns"], ASSETS["covariance"], 2)
    assert sum(found["counts"]) == 6 and found["optimum"] == pytest.approx(problem.cost("0110"))
    samples = cli(f"sample {line}").json
    assert {bits.count("1") for bits in samples["bits"]} == {2} and samples["labels"] == [*"wxyz"]
    assert cli(f"sample {line} --bits 0110,0111").json["value"] == [pytest.approx(found["optimum_probability"]), 0]
    assert cli(f"simulate {line} --out state").json["qubits"] == 4
    assert qc.load("state").expectation(problem).value == pytest.approx(found["value"], abs=1e-3)
    best = cli(f"optimize {line} --objective optimum_probability --beta-bounds 0,0.5 --max-evaluations 15").json
    assert best["value"] > found["optimum_probability"] and max(best["beta"]) <= 0.5


def test_rows_of_angles_go_from_a_search_to_an_energy(cli):
    line = "optimize mis:path --p 2 --grow interp --multi-angle --route state --save-plan plan --history h.csv --json"
    best = cli(line, path=PATH).json
    assert np.shape(best["gamma"]) == (2, 7) and best["value"] == pytest.approx(-2, abs=0.01)
    gamma, beta = (";".join(",".join(map(str, row)) for row in best[name]) for name in ("gamma", "beta"))
    again = cli(f"energy mis:path --gamma={gamma} --beta={beta} --gradient --plan plan --json").json
    assert again["value"] == pytest.approx(best["value"], abs=1e-5) and np.shape(again["d_beta"]) == (2, 4)
    assert min(cli("energy mis:path --angles h.csv --json").json["value"]) == pytest.approx(best["value"], abs=1e-5)


@pytest.mark.parametrize(
    ("flags", "angles"),
    [
        ("fixed:5", qaoa.fixed_angles(3, 5)),
        ("sk:20", qaoa.sk_angles(3, 20)),
        ("interp --gamma 1,2 --beta 4,3", ([1, 1.5, 2], [4, 3.5, 3])),
        ("fourier --gamma 1 --beta 2", qaoa.fourier(1, 2, 3)),
    ],
)
def test_schedules_give_angles(cli, flags, angles):
    assert np.allclose([*cli(f"angles --p 3 --schedule {flags} --json").json["radians"].values()], angles)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("energy path --p 1 --mixer xy:a-q", "names 'q', which is not among the labels"),
        ("energy path --p 1 --mixer xy", "xy-ring"),
        ("energy path --p 1 --initial dicke:two", "number of ones"),
        ("energy path --gamma 1,2; --beta 1", "(1, 3) for an angle for each term"),
        ("energy path --p 2 --schedule ramp:1", "ramp:GAMMA,BETA"),
        ("energy path --angles ragged", "Each layer needs the same row"),
        ("energy short --p 1", "2 rows of 2 numbers"),
        ("energy mis:assets --p 1", "takes a graph"),
        ("simulate mis:path --p 1 --out path", "would overwrite"),
    ],
)
def test_mistakes_get_their_cause(cli, line, message):
    files = {"ragged": "gamma_1_1,gamma_1_2,gamma_2_1,beta_1,beta_2\n1,2,3,4,5\n", "assets": json.dumps(ASSETS)}
    outcome = cli(line, path=PATH, short='{"returns": [1, 2], "covariance": [[1, 0]]}', **files)
    assert outcome.status and message in outcome.err
