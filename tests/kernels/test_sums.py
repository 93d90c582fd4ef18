"""Signed sums of squares, from a stored tensor and from a last pass that stores nothing."""

import dataclasses

import numpy as np
import pytest

from qtensor_compress.compiler.machine import CARDS
from qtensor_compress.kernels.launcher import summing_bytes
from qtensor_compress.network.network import Network
from qtensor_compress.planning.choice import choose
from qtensor_compress.planning.demand import Demand, Limits
from qtensor_compress.runtime.norms import normalised
from qtensor_compress.runtime.parities import parities
from tests.support.reference import einsum, noise
from tests.support.states import brickwork, contracted, random_gates, state_network


def groups_and_sums(network, arrays, count):
    """The first group is empty."""
    squares = np.abs(einsum(arrays, network.inputs, network.output)) ** 2
    for axis in range(squares.ndim):
        squares = np.moveaxis(np.tensordot([[1, 1], [1, -1]], squares, (1, axis)), 0, axis)
    chosen = np.random.default_rng(0).integers(2, size=(count, squares.ndim))
    chosen[0] = 0
    return [np.compress(row, network.output).tolist() for row in chosen], squares[tuple(chosen.T)]


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("qubits", "above"), [(4, None), (7, 4), (11, None), (12, 8), (18, None), (18, 12)])
def test_sums_of_a_state(kernels, qubits, above, symmetric):
    gates = random_gates(np.random.default_rng(qubits), qubits, 40, symmetric)
    network, arrays = state_network(qubits, gates, symmetric)
    groups, exact = groups_and_sums(network, arrays, 5000 if qubits == 11 else 300)
    close = pytest.approx(exact, abs=exact[0] * (2e-4 if above else 3e-6))
    with contracted(kernels, network, arrays, above) as (engine, tensor):
        halves, roundings = 2 ** (qubits - tensor.bits), len(engine.noise)
        assert tensor.packed == (above is not None)
        assert parities(engine, tensor, groups) * 4.0 ** normalised(tensor)[1] * halves == close
    with contracted(kernels, network, arrays, above, groups) as (engine, tensor):
        assert tensor.sums * 4.0**tensor.exponent * halves == close
        assert tensor.squared_norm == pytest.approx(tensor.sums[0], rel=1e-5)
        assert engine.store.held_bytes(tensor) == 0
        assert len(engine.noise) == roundings - (above is not None)
        device, forecast = engine.device, engine.contraction.forecast
        assert engine.store.account.peak_bytes <= forecast.peak_bytes + summing_bytes(
            device.kind, device.workers, len(groups)
        )
        engine.store.destroy(tensor)


@pytest.mark.parametrize(
    ("inputs", "output"),
    [
        ([range(14), (3, 4), (5,)], range(6, 14)),  # wires fall empty
        ([range(13), range(7, 20)], [*range(7), *range(13, 20)]),  # a matrix product
        ([(0,)], (0,)),
    ],
)
def test_sums_of_other_networks(kernels, inputs, output):
    random, network = np.random.default_rng(0), Network(tuple(map(tuple, inputs)), tuple(output))
    arrays = [noise(random, (2,) * len(term)) for term in inputs]
    groups, exact = groups_and_sums(network, arrays, 40)
    with contracted(kernels, network, arrays, None, groups) as (_, tensor):
        assert tensor.sums * 4.0**tensor.exponent == pytest.approx(exact, abs=3e-6 * exact[0])
        assert tensor.squared_norm == pytest.approx(tensor.sums[0], rel=1e-5)


def test_a_summed_result_needs_no_room():
    """One layer makes the state only in its last pass."""
    network, limits = state_network(30, brickwork(np.random.default_rng(0), 30, 1, 2))[0], Limits(CARDS["h100"], 2**40)
    demand = Demand(network, 0.0, keep=True)
    stored, summed = (choose(dataclasses.replace(demand, summed=summed), limits) for summed in (False, True))
    assert stored.forecast.peak_bytes > 8 << 30 > 8 * summed.forecast.peak_bytes
    with pytest.raises(ValueError, match="over slices"):
        dataclasses.replace(summed, sliced=(0,))
