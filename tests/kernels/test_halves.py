"""Passes in half precision, against complex128."""

import numpy as np
import pytest

from qtensor_compress.compiler import gpu_program, halves
from qtensor_compress.planning.contraction import Contraction
from qtensor_compress.runtime import results
from tests.kernels.test_shears import circuit
from tests.support.reference import einsum, relative_error
from tests.support.states import brickwork, contracted, random_gates, state_network

pytestmark = pytest.mark.parametrize("kernels", ["emulated", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)


def error_of_state(kernels, monkeypatch, network, arrays, above):
    """Only expectations may use half precision, but the state itself shows more."""
    monkeypatch.setattr(Contraction, "__post_init__", lambda _: None)
    with contracted(kernels, network, arrays, above, half_above=12, half_error=1.0) as (engine, tensor):
        schedule, codes, value = (
            engine.contraction.schedule,
            engine.contraction.program.codes,
            results.dense(engine, tensor),
        )
    assert any(tensor.half for tensor in schedule.rounded) == (above is None)
    predicted = np.sqrt(sum(halves.variance(step, 1.0) for step in schedule.halved))
    error = relative_error(value.ravel(), einsum(arrays, network.inputs, network.output).ravel())
    assert predicted / 3 < error < 1.2 * predicted
    return [code for code in codes if code.step.half]


@pytest.mark.parametrize("others", [False, True])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("above", [None, 12])
def test_shears_and_other_gates(kernels, monkeypatch, above, symmetric, others):
    gates, forms = zip(*circuit(np.random.default_rng(1), 17, 50, symmetric, others), strict=True)
    codes = error_of_state(kernels, monkeypatch, *state_network(17, gates, symmetric, forms), above)
    assert any((code.words[:, 0] >= gpu_program.SHEARS).any() for code in codes)


def test_a_coarse_state_is_coded_in_half_precision_as_in_float32(kernels, monkeypatch):
    """With the same dither, the two round nearly every part alike."""
    monkeypatch.setattr(Contraction, "__post_init__", lambda _: None)
    gates, forms = zip(*circuit(np.random.default_rng(1), 19, 30, True, False), strict=True)
    network, arrays = state_network(19, gates, True, forms)
    exact, noises = einsum(arrays, network.inputs, network.output).ravel(), []
    for half_above in (None, 12):
        fields = {"error": 0.4, "partial_error": 1.0, "half_above": half_above, "half_error": 1.0}
        with contracted(kernels, network, arrays, 15, **fields) as (engine, tensor):
            noises.append(results.dense(engine, tensor).ravel() - exact)
            counted = sum(share for share, _, _ in engine.noise)
        assert np.mean(abs(noises[-1]) ** 2) == pytest.approx(counted, rel=0.1)
    assert len(engine.contraction.schedule.halved) > 1
    assert 0.01 < relative_error(*noises) < 0.5


@pytest.mark.parametrize("wires", [2, 3, None])
def test_wide_gates_on_the_tensor_cores(kernels, monkeypatch, wires):
    random = np.random.default_rng(2)
    gates = random_gates(random, 16, 0) + brickwork(random, 16, 8, wires) if wires else random_gates(random, 16, 60)
    codes = error_of_state(kernels, monkeypatch, *state_network(16, gates), None)
    assert any(code.routine.wide for code in codes)
