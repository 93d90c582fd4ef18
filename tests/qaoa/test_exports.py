import dataclasses

import numpy as np
import pytest
from qiskit import qasm3, transpile
from qiskit.quantum_info import Statevector

from qtensor_compress import qaoa
from qtensor_compress.circuits import Circuit, Gate, Rotation, as_circuit
from tests.qaoa.by_qiskit import NAMES, case, portfolio

N = 6
PROBLEM = qaoa.Problem.from_terms([*portfolio(N).terms, (0.7, [0, 2, 3]), (-0.4, [1, 2, 4, 5])], constant=1.5)
GAMMA, BETA = [0.3, -0.5], [0.7, 0.2]


def state(circuit):
    return Statevector(circuit).reverse_qargs().data


@pytest.mark.parametrize("name", NAMES)
def test_circuits_give_the_state_with_its_phase(name):
    own = case(name, N)
    wanted, free = own.state(PROBLEM, GAMMA, BETA), qaoa.to_qiskit(PROBLEM, p=2, **own.arguments)
    assert [*map(str, free.parameters)] == ["beta[0]", "beta[1]", "gamma[0]", "gamma[1]"]
    assert np.allclose(state(qaoa.to_qiskit(PROBLEM, GAMMA, BETA, **own.arguments)), wanted)
    assert np.allclose(state(free.assign_parameters(BETA + GAMMA)), wanted)
    native = transpile(free, basis_gates=["rz", "sx", "x", "cz"], optimization_level=1).assign_parameters(BETA + GAMMA)
    assert Statevector(state(native)).equiv(Statevector(wanted))
    assert "gamma" in qasm3.dumps(transpile(free, basis_gates=["rz", "sx", "x", "cz"], optimization_level=0))


@pytest.mark.parametrize("name", ["plain", "warm", "ring"])
def test_rows_of_angles(name):
    own, rng = case(name, N), np.random.default_rng(0)
    gamma, beta = rng.normal(size=(2, len(PROBLEM.terms))), rng.normal(size=(2, own.parts))
    free = qaoa.to_qiskit(PROBLEM, p=2, multi_angle=True, **own.arguments)
    for circuit in (
        qaoa.to_qiskit(PROBLEM, gamma, beta, **own.arguments),
        free.assign_parameters([*beta.flat, *gamma.flat]),
    ):
        assert np.allclose(state(circuit), own.state(PROBLEM, gamma, beta))


def test_mixers_and_states_in_our_own_gates():
    own = case("circuits", N)
    ours = {role: as_circuit(circuit) for role, circuit in own.arguments.items()}
    assert np.allclose(state(qaoa.to_qiskit(PROBLEM, GAMMA, BETA, **ours)), own.state(PROBLEM, GAMMA, BETA))
    with pytest.raises(ValueError, match="not linear"):
        qaoa.to_qiskit(PROBLEM, p=1, **ours)
    rng = np.random.default_rng(0)
    one, two = (np.linalg.qr(rng.normal(size=(n, n)) + 1j * rng.normal(size=(n, n)))[0] for n in (2, 4))
    gates = [Gate(two, [3, 0]), Gate(one, [1], {0: 0, 3: 1}), Gate([[1j]], [], {1: 0, 0: 1}), Gate([[-1j]], [])]
    turns = [Rotation(text, "b") for text in ("0.5 Z1 X4 + 2", "X0 Z1", "0.3 Y2 X3 Z5", "Y0")]
    choices = {"initial": Circuit(N, gates), "mixer": Circuit(N, [*turns, Rotation("X5", 0.4)])}
    wanted = qaoa.simulate(PROBLEM, GAMMA, BETA, **choices, backend="numpy_compressed")
    found = state(qaoa.to_qiskit(PROBLEM, p=2, **choices).assign_parameters(BETA + GAMMA))
    assert np.allclose(found, wanted.amplitudes(np.arange(64)[:, None] >> np.arange(N)[::-1] & 1).value, atol=1e-5)


def test_operator_and_measurements():
    problem = dataclasses.replace(PROBLEM, maximize=True)
    circuit, operator = qaoa.to_qiskit(problem, GAMMA, BETA), qaoa.to_sparse_pauli_op(problem)
    assert Statevector(circuit).expectation_value(operator) == pytest.approx(
        case("plain", N).energy(problem, GAMMA, BETA)
    )
    assert qaoa.as_problem(operator, maximize=True) == problem
    assert circuit.count_ops().keys() == {"h", "rz", "rzz", "cx", "rx"}
    measured = qaoa.to_qiskit(problem, GAMMA, BETA, measure=True)
    assert [each.qubit for each in as_circuit(measured).measurements] == [*range(N)] and measured.cregs[
        0
    ].name == "meas"
    for arguments in ({}, {"gamma": GAMMA}, {"gamma": GAMMA, "beta": BETA, "p": 2}):
        with pytest.raises(ValueError, match="Give both"):
            qaoa.to_qiskit(problem, **arguments)
