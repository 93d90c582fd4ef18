"""A circuit's gates on one qubit reach the kernels as shears."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, Statevector

import qtensor_compress as qc
from qtensor_compress.api.expectations import expectation_plan
from tests.kernels.test_shears import shears_in


def test_a_circuit_gets_shears_and_settles_its_phases_before_each_basis(kernels):
    random, gates = np.random.default_rng(1), QuantumCircuit(17)
    for layer in range(4):
        for qubit in range(17):
            gates.u(*random.uniform(0, 7, 3), qubit)
        for qubit in range(layer % 2, 16, 2):
            gates.cx(qubit, qubit + 1) if qubit % 5 == 0 else gates.cz(qubit, qubit + 1)
    observable = SparsePauliOp.from_sparse_list([(p, [n], 1) for p in "XYZ" for n in range(17)], 17)
    state, result = Statevector(gates), qc.expectation(gates, observable, route="state", backend=kernels)
    (contraction,) = expectation_plan(gates, observable, route="state", backend=kernels).contractions
    assert len(contraction.legs) == 3
    assert shears_in(contraction) > 10
    assert result.terms == pytest.approx([state.expectation_value(term).real for term in observable], abs=3e-6)
