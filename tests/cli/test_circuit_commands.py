"""``expectation``, ``sample`` and ``amplitude`` on cos(a/2)|000> + exp(ib) sin(a/2)|110>."""

from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("qiskit_qasm3_import")

TURN = """OPENQASM 3; include "stdgates.inc"; input float b; input float a; qubit[3] q; bit[2] c;
ry(a) q[0]; cx q[0], q[1]; p(b) q[1]; c[0] = measure q[2]; c[1] = measure q[0];"""
A, B = 0.9, 0.4
ZZ, XX = np.cos(A), np.sin(A) * np.cos(B)


def test_expectation_of_text_and_of_files(cli):
    line = f"expectation turn --parameters {B},{A} --observable terms --terms"
    found = cli(f"{line} --json", turn=TURN, terms="2 Z0\n- X0 X1\n3\n").json
    assert found["value"] == pytest.approx(2 * ZZ - XX + 3, abs=1e-6) and found["parameters"] == {"b": B, "a": A}
    assert {t["term"]: t["value"] for t in found["terms"]} == pytest.approx(
        {"Z0": 2 * ZZ, "X0 X1": -XX, "I": 3}, abs=1e-6
    )
    several = cli(f"{line} --observable -Z1 --json").json
    assert several["value"] == pytest.approx([found["value"], -ZZ], abs=1e-6) and len(several["terms"][1]) == 1
    rows = [row.split() for row in cli(f"{line} --observable -Z1").out.splitlines()[:6]]
    assert [row[-1] for row in rows] == ["terms", "Z0", "X1", "I", "-Z1", "Z1"]


def test_gradient_names_the_inputs(cli):
    line = f"expectation turn --parameters a={A},b={B} --observable X0X1 --gradient"
    expected = {"a": np.cos(A) * np.cos(B), "b": -np.sin(A) * np.sin(B)}
    assert cli(f"{line} --json", turn=TURN).json["derivatives"] == pytest.approx(expected, abs=1e-5)
    assert cli(line).out.count("derivative ") == 2


@pytest.mark.parametrize(
    "job",
    ["expectation --observable Z0", "expectation --observable Z0 --gradient", "sample", "amplitude --bits 110,000"],
)
def test_a_saved_plan_runs(cli, job):
    line = f"{job} turn --parameters {B},{A} --json"
    assert cli(f"{line} --plan-only --save-plan plan", turn=TURN).status == 0
    key = "counts" if job == "sample" else "value"
    assert cli(f"{line} --plan plan").json[key] == cli(line).json[key]


def test_samples_follow_the_measurements(cli):
    found = cli(f"sample turn --parameters {B},{A} --shots 4000 --output shots.csv --json", turn=TURN).json
    assert found["counts"].keys() == {"00", "01"} and Path("shots.csv").read_text().split() == ["bits", *found["bits"]]
    assert found["counts"]["01"] / 4000 == pytest.approx(np.sin(A / 2) ** 2, abs=0.03)


def test_sample_tells_a_circuit_from_a_problem(cli):
    assert "5 times      01" in cli("sample flip --shots 5", flip="2\n0 x 1\n").out
    assert "mean cost" in cli("sample terms", terms='{"terms": [[1, [0, 1]]], "gamma": [0.4], "beta": [0.3]}').out


def test_amplitudes_of_several_strings(cli):
    line = f"amplitude turn --parameters {B},{A} --bits 110,000,001"
    expected = [[np.sin(A / 2) * np.cos(B), np.sin(A / 2) * np.sin(B)], [np.cos(A / 2), 0], [0, 0]]
    assert np.allclose(cli(f"{line} --json", turn=TURN).json["value"], expected, atol=1e-6)
    assert [row.split()[0] for row in cli(line).out.splitlines()[1:4]] == ["110", "000", "001"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("expectation turn --observable Z0", "--parameters for the circuit's 2 inputs: b, a"),
        ("expectation turn --observable Z0 --parameters 1", "has 2 parameters"),
        ("expectation turn --observable Z0 --parameters a=1,2", "--parameters takes a list"),
        ("expectation turn --observable Z0 --parameters a=1,b=2,a=3", "twice"),
        ("expectation flip --observable Z7", "7"),
        ("expectation flip --observable ZZ", "which end"),
        ("expectation flip --observable graph", "graph, line 1"),
        ("expectation flip --observable graph --save-plan graph", "would overwrite"),
        ("expectation flip --observable Z0 --gradient", "needs a circuit with parameters"),
        ("amplitude flip --bits 0,1 --open 0", "do not go with --open"),
        ("sample graph", "Give the angles"),
        ("sample counted", "read as a circuit. Give the angles"),
        ("sample flip --p 1", "This is a circuit"),
        ("sample flip --p 1 --format qsim", "--p is for a problem, but --format qsim is for a circuit"),
        ("sample flip --bits 01", "amplitude --bits"),
        ("sample flip --format other", "qsim, grcs, edges"),
    ],
)
def test_faults_are_named(cli, line, message):
    outcome = cli(line, turn=TURN, flip="2\n0 x 1\n", graph="0 1\n1 2\n", counted="3\n0 1\n1 2\n")
    assert outcome.status and message in outcome.err and not outcome.out
