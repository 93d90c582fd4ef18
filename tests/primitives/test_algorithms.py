"""Other people's algorithms, with only the primitive changed."""

import networkx as nx
import numpy as np
import pytest
import qiskit_algorithms as algorithms
from qiskit.circuit.library import efficient_su2, real_amplitudes
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp
from qiskit_algorithms.gradients import LinCombEstimatorGradient, ParamShiftEstimatorGradient
from qiskit_algorithms.optimizers import COBYLA, SLSQP
from qiskit_optimization import minimum_eigensolvers, optimizers
from qiskit_optimization.algorithms import MinimumEigenOptimizer
from qiskit_optimization.applications import Maxcut

from qtensor_compress.qiskit import Estimator, Sampler
from tests.circuits.random_circuits import heisenberg

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Using .* V2:UserWarning")


def test_vqe_finds_the_ground_state_by_finite_differences(atol):
    operator, ansatz = heisenberg(3) + SparsePauliOp("IIX", 0.4), real_amplitudes(3, reps=2)
    vqe = algorithms.VQE(Estimator(), ansatz, SLSQP(), initial_point=np.linspace(0.1, 2, 9))
    found = vqe.compute_minimum_eigenvalue(operator, aux_operators=[operator * 2])
    assert found.eigenvalue == pytest.approx(np.linalg.eigvalsh(operator.to_matrix())[0], abs=1e-4)
    assert found.aux_operators_evaluated[0][0] == pytest.approx(2 * found.eigenvalue, abs=1e-4)


@pytest.mark.parametrize("method", [ParamShiftEstimatorGradient, LinCombEstimatorGradient])
def test_gradients_agree(method):
    given = [efficient_su2(2, reps=1)], [heisenberg(2)], [np.linspace(0, 3, 8)]
    found, wanted = (method(own).run(*given).result().gradients for own in (Estimator(), StatevectorEstimator()))
    np.testing.assert_allclose(found, wanted, atol=1e-12)


@pytest.mark.parametrize(
    ("qaoa", "optimizer"), [(algorithms.QAOA, COBYLA), (minimum_eigensolvers.QAOA, optimizers.COBYLA)]
)
def test_qaoa_solves_a_quadratic_program(qaoa, optimizer):
    solver = qaoa(Sampler(seed=1), optimizer(maxiter=20), reps=2, initial_point=np.array([0.5, 0.3, -0.4, -0.7]))
    assert MinimumEigenOptimizer(solver).solve(Maxcut(nx.petersen_graph()).to_quadratic_program()).fval == 12
