"""Each kind of problem, through the whole engine, against published figures and Qiskit."""

import networkx as nx
import numpy as np
import pytest

from qtensor_compress import qaoa
from qtensor_compress.qaoa.angles import fixed_angles
from qtensor_compress.qaoa.problem import Problem

pytestmark = pytest.mark.parametrize("route", ["cones", "state"])


def qiskit_energy(problem, gamma, beta):
    qiskit = pytest.importorskip("qiskit")
    from qiskit.quantum_info import Statevector

    circuit = qiskit.QuantumCircuit(problem.qubits)
    circuit.h(circuit.qubits)
    for cost_angle, mixer_angle in zip(gamma, beta, strict=True):
        for coefficient, (target, *others) in problem.terms:
            for qubit in others:
                circuit.cx(qubit, target)
            circuit.rz(2 * cost_angle * coefficient, target)
            for qubit in others:
                circuit.cx(qubit, target)
        circuit.rx(2 * mixer_angle, circuit.qubits)
    bits = np.arange(2**problem.qubits)[:, None] >> np.arange(problem.qubits) & 1
    return Statevector(circuit).probabilities() @ problem.cost(bits)


@pytest.mark.parametrize(("p", "fraction"), [(1, 0.69245009), (2, 0.75590641)])
def test_heawood_graph_gives_the_published_cut_fraction(route, p, fraction):
    result = qaoa.energy(nx.heawood_graph(), *fixed_angles(p), route=route, backend="numpy")
    assert result.value / 21 == pytest.approx(fraction, abs=2e-6)


def test_no_term_is_dropped(route):
    terms = [(2, [0, 1]), (0.5, [0]), (3, [])]
    assert qaoa.energy(terms, [0], [0], route=route, backend="numpy").value == pytest.approx(3, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_random_problems_match_qiskit(route, seed):
    rng = np.random.default_rng(seed)
    ising = Problem.ising(rng.normal(size=6), np.triu(rng.normal(size=(6, 6)) * (rng.random((6, 6)) < 0.5)))
    higher = Problem.from_terms([(rng.normal(), rng.permutation(7)[: rng.integers(5)]) for _ in range(9)])
    # Python hashes -1 and -2 alike.
    alike = Problem.from_edges([(0, 1, -1), (1, 2, -2)], range(4))
    for problem, gamma, beta in [
        (ising, *rng.normal(size=(2, 2))),
        (higher, *rng.normal(size=(2, 2))),
        (alike, [-1, -2], [-2, -1]),
    ]:
        value = qaoa.energy(problem, gamma, beta, route=route, backend="numpy").value
        assert value == pytest.approx(qiskit_energy(problem, gamma, beta), abs=1e-5 * problem.scale)


def test_graph_without_edges_has_no_cut(route):
    assert qaoa.energy(nx.empty_graph(3), [0.4], [0.3], route=route, backend="numpy").value == 0
