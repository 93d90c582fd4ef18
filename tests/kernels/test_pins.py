"""States with several symmetries, stored in part and read whole."""

import dataclasses

import numpy as np
import pytest

from qtensor_compress import qaoa
from qtensor_compress.circuits.symmetries import null_space
from qtensor_compress.runtime import results
from qtensor_compress.runtime.norms import normalised
from qtensor_compress.runtime.parities import parities
from tests.support.reference import einsum, noise, relative_error
from tests.support.states import contracted, state_network

QUBITS = 19
#: One on three qubits often lies within a chunk, and one on a single qubit has a column of 0.
STRINGS = {
    "wide": [0x2D6A5, 0x1B3C6, 0x64F19],
    "narrow": [0x7FFFF, 0x00007, 0x18000, 0x00400],
}


def symmetric_state(masks, random, count=50):
    """Each gate is summed over the images that the strings make of it. Its unitary factor keeps them."""
    gates = []
    for number in range(QUBITS + count):
        wires, controls = (1, 0) if number < QUBITS else (random.integers(1, 4), random.integers(3))
        chosen = [number] if number < QUBITS else random.permutation(QUBITS)[: controls + wires].tolist()
        values = noise(random, (2,) * (controls + 2 * wires))
        for mask in masks:
            values = values + np.flip(values, [n for n, q in enumerate(chosen + chosen[controls:]) if mask >> q & 1])
        left, _, right = np.linalg.svd(values.reshape((2,) * controls + (2**wires,) * 2))
        gates.append((left @ right, chosen))
    network, arrays = state_network(QUBITS, gates)
    labels = {label for term in network.inputs for label in term}
    strings = tuple(frozenset(x for x in labels if mask >> x % QUBITS & 1) for mask in masks)
    return dataclasses.replace(network, symmetries=strings), arrays


@pytest.mark.parametrize("above", [None, 10])
@pytest.mark.parametrize("name", STRINGS)
def test_every_amplitude_and_sum(kernels, name, above):
    masks, random = STRINGS[name], np.random.default_rng(0)
    network, arrays = symmetric_state(masks, random)
    exact = einsum(arrays, network.inputs, network.output)
    # The first are even on every string, and most of the others are not.
    chosen = [0, *null_space(masks, QUBITS), *random.integers(1 << QUBITS, size=10).tolist()]
    groups = [[x for n, x in enumerate(network.output) if mask >> n & 1] for mask in chosen]
    squares = np.abs(exact.T.ravel()) ** 2
    sums = [squares @ np.where(np.bitwise_count(np.arange(len(squares)) & mask) % 2, -1, 1) for mask in chosen]
    close = pytest.approx(sums, abs=sums[0] * (2e-4 if above else 3e-6))
    with contracted(kernels, network, arrays, above) as (engine, tensor):
        assert (tensor.bits, tensor.packed) == (QUBITS - len(masks), above is not None)
        assert relative_error(results.dense(engine, tensor), exact.ravel()) < (2e-4 if above else 3e-6)
        assert parities(engine, tensor, groups) * 4.0 ** normalised(tensor)[1] * 2 ** len(masks) == close
    with contracted(kernels, network, arrays, above, groups) as (engine, tensor):
        assert tensor.sums * 4.0**tensor.exponent * 2 ** (QUBITS - tensor.bits) == close


@pytest.mark.parametrize("qubits", [30, 35])
def test_labs_is_a_quarter_in_every_pass_and_is_rewritten_in_place(qubits):
    quarter = 8 << qubits - 2
    options = {"route": "state", "machine": "h200", "strategy": "dense", "memory": quarter * 9 // 8}
    (contraction,) = qaoa.plan(qaoa.Problem.labs(qubits), [0.01] * 4, [0.2] * 4, **options).contractions
    assert {len(step.local) + len(step.outer) for step in contraction.schedule.steps} == {qubits - 2}
