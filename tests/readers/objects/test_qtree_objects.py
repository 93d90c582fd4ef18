import networkx as nx
import numpy as np
import pytest

from qtensor_compress.circuits import as_circuit
from tests.circuits.reference import state

qtensor = pytest.importorskip("qtensor")
ops = pytest.importorskip("qtree.operators")


def hosts_state(gates, qubits):
    return qtensor.QtreeSimulator().simulate_batch(gates, batch_vars=qubits)


def test_gates_mean_what_they_do_to_qtensor():
    gates = [ops.U(q, theta=1 + q, phi=0.3, lambda_param=0.5 * q) for q in range(3)]
    gates += [ops.cX(2, 0), ops.T(0), ops.Y_1_2(1), ops.fSim(2, 1, alpha=0.4, beta=0.9), ops.SWAP(0, 2), ops.W_1_2(0)]
    gates += [ops.ZZ(0, 1, alpha=0.3), ops.YPhase(2, alpha=0.7).dagger_me(), ops.cZ(1, 2), ops.M(1), ops.Y(0), ops.H(1)]
    expected = pytest.approx(hosts_state(gates, 3), abs=1e-6)
    assert state(as_circuit(gates)) == expected and state(as_circuit([gates[:4], [], gates[4:]])) == expected


def test_single_precision_gates_become_unitary_and_keep_their_zeros():
    matrix = as_circuit([ops.T(0)]).gates[0].matrix
    assert np.abs(matrix) == pytest.approx(np.eye(2), abs=1e-14) and np.count_nonzero(matrix) == 2


@pytest.mark.parametrize("kind", ["DefaultQAOAComposer", "QtreeQAOAComposer", "CirqQAOAComposer", "QiskitQAOAComposer"])
def test_a_composer_gives_its_circuit(kind):
    graph, angles = nx.lollipop_graph(3, 1), {"gamma": [0.1, 0.3], "beta": [0.2, 0.15]}
    composer, plain = getattr(qtensor, kind)(graph, **angles), qtensor.QtreeQAOAComposer(graph, **angles)
    with pytest.raises(ValueError, match="ansatz_state"):
        as_circuit(composer)
    composer.ansatz_state()
    plain.ansatz_state()
    assert abs(np.vdot(state(as_circuit(composer)), hosts_state(plain.circuit, 4))) == pytest.approx(1)


def test_faulty_gates_are_refused_by_name():
    with pytest.raises(ValueError, match=r"not unitary.*'ZZFull'"):
        as_circuit([qtensor.OpFactory.ZZFull(0, 1, alpha=0.3)])
    with pytest.raises(ValueError, match="'ZPhase' has a placeholder"):
        as_circuit([ops.ZPhase(0, alpha=ops.placeholder())])
    with pytest.raises(TypeError, match="not list"):
        as_circuit([ops.H(0), "H"])
