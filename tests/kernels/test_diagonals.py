"""Diagonals of many terms in a pass, against complex128."""

import dataclasses

import numpy as np
import pytest

from qtensor_compress.network.network import Diagonal
from qtensor_compress.runtime import results, rounding
from tests.support.reference import einsum, relative_error
from tests.support.states import contracted, random_gates, state_network


def with_diagonals(random, qubits, terms, symmetric, gates):
    """Three diagonals among other gates: the network, its arrays, and its exact state."""
    gates, own = random_gates(random, qubits, gates, symmetric), {}
    for number, width in ((0, qubits), (qubits + 2, qubits - 2), (len(gates) + 2, qubits)):
        masks = random.integers(1, 1 << width, 3 * terms + 20)
        masks = masks[(np.bitwise_count(masks) % 2 == 0) | (not symmetric)][:terms]
        angles, total = random.uniform(-50, 50, terms), np.zeros(1 << width)
        for mask, angle in zip(masks, angles, strict=True):
            total += np.where(np.bitwise_count(np.arange(1 << width) & mask) & 1, -angle, angle)
        own[number] = Diagonal((number,), tuple(masks.tolist())), np.exp(1j * angles)
        gates.insert(number, (np.exp(1j * total), random.permutation(qubits)[:width].tolist()))
    network, arrays = state_network(qubits, gates, symmetric)
    # The transpose makes label i bit i.
    exact = einsum([a.T if n in own else a for n, a in enumerate(arrays)], network.inputs, network.output)
    network = dataclasses.replace(network, diagonals=tuple(diagonal for diagonal, _ in own.values()))
    return network, [own[n][1] if n in own else array for n, array in enumerate(arrays)], exact


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("qubits", "above"), [(6, None), (10, 4), (11, None), (12, None), (17, None), (17, 12)])
def test_states(kernels, qubits, above, symmetric):
    network, arrays, exact = with_diagonals(np.random.default_rng(qubits), qubits, 601, symmetric, 12)
    with contracted(kernels, network, arrays, above) as (engine, tensor):
        assert any(code.routine.diagonal for code in engine.contraction.program.codes)
        assert tensor.packed == (above is not None)
        value = results.dense(engine, tensor)
    assert relative_error(value.ravel(), exact.ravel()) < (3e-4 if above else 1e-6)


@pytest.mark.parametrize("terms", [1, 20000])
def test_huge_phases_keep_to_the_estimate_and_repeat_to_the_last_bit(kernels, terms):
    network, arrays, exact = with_diagonals(np.random.default_rng(0), 13, terms, False, 0)
    values = []
    for _ in range(2):
        with contracted(kernels, network, arrays) as (engine, tensor):
            values.append(results.dense(engine, tensor).ravel())
    assert (values[0] == values[1]).all()
    assert relative_error(values[0], exact.ravel()) < 2 * rounding.state_error(network)


def test_a_pass_may_end_in_sums(kernels):
    network, arrays, exact = with_diagonals(np.random.default_rng(1), 15, 100, False, 0)
    with contracted(kernels, network, arrays, groups=[(), network.output[:1]]) as (_, tensor):
        zero, one = (np.abs(exact) ** 2).reshape(2, -1).sum(axis=1)
        assert tensor.sums[1] / tensor.sums[0] == pytest.approx((zero - one) / (zero + one), abs=1e-6)
