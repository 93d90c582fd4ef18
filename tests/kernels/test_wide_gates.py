"""Gates on two and three wires, against a complex128 einsum."""

import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.runtime import results
from tests.support.reference import einsum, noise, relative_error
from tests.support.states import brickwork, contracted, random_gates, state_network


def widths(contraction):
    return {len(getattr(op, "targets", ())) for step in contraction.schedule.steps for op in step.operations}


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("qubits", "above"), [(8, 4), (13, None), (17, None), (17, 12)])
def test_states(kernels, qubits, above, symmetric):
    gates = random_gates(np.random.default_rng(qubits), qubits, 50, symmetric)
    network, arrays = state_network(qubits, gates, symmetric)
    with contracted(kernels, network, arrays, above) as (engine, tensor):
        assert widths(engine.contraction) >= {2, 3}
        assert tensor.packed == (above is not None)
        assert tensor.exponent == 0
        value = results.dense(engine, tensor)
    exact = einsum(arrays, network.inputs, network.output)
    assert relative_error(value.ravel(), exact.ravel()) < (3e-4 if above else 3e-6)


@pytest.mark.parametrize("wires", [2, 3, 4])
def test_tensors_that_are_not_unitary(kernels, wires):
    random = np.random.default_rng(wires)
    network, arrays = state_network(16, brickwork(random, 16, 16 if wires < 4 else 4, wires))
    arguments = ([array + noise(random, array.shape) / 20 for array in arrays], network.inputs, network.output)
    options = {"backend": kernels, "estimate": False}
    assert relative_error(qc.contract(*arguments, **options).value, einsum(*arguments)) < 1e-5
    steps = qc.plan(*arguments, **options).contractions[0].schedule.steps
    assert wires == 4 or any(getattr(op, "more", ()) for step in steps for op in getattr(step, "operations", ()))
