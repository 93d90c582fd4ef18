"""Passes over entropy-coded states, against the same in planes and against complex128."""

import numpy as np
import pytest

from qtensor_compress.planning import contraction
from qtensor_compress.planning.cost import forecast
from qtensor_compress.runtime import results
from tests.kernels.test_shears import circuit
from tests.support.reference import einsum
from tests.support.states import contracted, state_network

QUBITS = 17
COARSE = {"error": 0.9, "partial_error": 1.0, "coded": True}


def state(peaked, qubits=QUBITS):
    """A peaked one has blocks of every length, and tiles that the code cannot take."""
    gates, forms = zip(*circuit(np.random.default_rng(1), qubits, 24, True, False), strict=True)
    turn = np.array([[np.cos(0.55), np.sin(0.55)], [-np.sin(0.55), np.cos(0.55)]])
    first = [(turn, [qubit]) for qubit in range(qubits)] * peaked
    gentle = [gate for gate in gates if gate[0].shape[-1] == 1][:8] + [(turn.T @ turn, [n]) for n in range(qubits)]
    return state_network(qubits, first + gentle * 2) if peaked else state_network(qubits, gates, True, forms)


def run(kernels, network, arrays, **fields):
    with contracted(kernels, network, arrays, 13, **COARSE | fields) as (engine, tensor):
        assert len(engine.noise) > 1
        kept, held = np.prod([1 - share for share, _, _ in engine.noise]), engine.store.held_bytes(tensor)
        return results.dense(engine, tensor).ravel(), kept, held, tensor.view.coded


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("peaked", [False, True])
def test_the_code_changes_no_value(kernels, monkeypatch, peaked, half):
    if half and kernels == "numpy":
        pytest.skip("only a GPU has half precision")
    monkeypatch.setattr(contraction.Contraction, "__post_init__", lambda _: None)
    network, arrays = state(peaked)
    fields = {"half_above": 12, "half_error": 1.0} if half else {}
    values, kept, _, coded = run(kernels, network, arrays, **fields)
    monkeypatch.setattr(contraction, "can_code", lambda _: False)
    in_planes, _, _, also_coded = run(kernels, network, arrays, **fields)
    assert coded and not also_coded
    # In half precision, a warp that meets both kinds of tile reads them in float32.
    assert np.mean(abs(values - in_planes) > 0.05) <= 0.03 if half and peaked else np.array_equal(values, in_planes)
    noise = np.mean(abs(values - einsum(arrays, network.inputs, network.output).ravel()) ** 2)
    assert noise == pytest.approx(1 / kept - 1, rel=0.03) and noise > 0.3


def test_a_wave_that_outgrows_its_loan_runs_again(kernels, monkeypatch):
    network, arrays = state(False, 18)
    values, kept, held, _ = run(kernels, network, arrays)
    monkeypatch.setattr(forecast, "_LOAN_SEGMENTS", 0.1)
    again, kept_again, held_again, _ = run(kernels, network, arrays)
    assert np.array_equal(values, again) and kept == pytest.approx(kept_again, rel=1e-12) and held == held_again
