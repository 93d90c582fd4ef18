"""Damaged files give a valid result or a one-line FileError. FUZZ_ROUNDS makes a longer run."""

import math
import os
import random
import re

import networkx as nx
import numpy as np
import pytest

from qtensor_compress.circuits import amplitude_network
from qtensor_compress.readers import CIRCUIT_FORMATS, PROBLEM_FORMATS, FileError, read_circuit, read_problem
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
}
PIECES = [*"\n\t ,;|\"'#%{}[]()<>-.0c\0\x1b\x85²٣\u2028", "", "nan", "1e999", "-1", "9" * 12, "9" * 5000, "null", "\r"]


def damaged(text, rng):
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(tokens) + 1)
        piece = rng.choice(
            [[], [rng.choice(PIECES)], [rng.choice(PIECES)], tokens[rng.randrange(len(tokens) + 1) :][:6]]
        )
        tokens[start : start + rng.choice([0, 1, 1, 1, 3])] = piece
    data = bytearray("".join(tokens).encode(rng.choice(["utf-8"] * 9 + ["utf-16"])))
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
def test_damaged_problems_are_read_or_refused(file, name):
    for read in survivors(file, read_problem, PROBLEM_FORMATS, PROBLEMS[name], ROUNDS):
        for coefficient, qubits in read.problem.terms:
            assert math.isfinite(coefficient)
            assert list(qubits) == sorted(set(qubits)) and 0 <= qubits[0] <= qubits[-1] < read.problem.qubits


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
        assert gammas.shape == betas.shape and gammas.ndim == 2 and gammas.size
        assert np.isfinite([gammas, betas]).all()
