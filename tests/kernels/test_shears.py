"""Gates that run as phases and shears, against a complex128 einsum."""

import dataclasses

import numpy as np
import pytest

from qtensor_compress.compiler import gpu_program
from qtensor_compress.kernels import instructions
from qtensor_compress.network.network import Form
from qtensor_compress.runtime import results
from tests.support.reference import einsum, relative_error
from tests.support.states import contracted, random_gates, state_network, unitary

ANGLES = [0, np.pi / 2, -np.pi / 2, np.pi, np.pi / 4, 1e-9, np.pi / 2 - 1e-9, np.arccos(0.6), 0.3, 1.2, -2.0, 2.9]


def rotation(angle):
    return np.array([[np.cos(angle), 1j * np.sin(angle)], [1j * np.sin(angle), np.cos(angle)]])


def phases(random, wires, symmetric=False):
    angles = random.uniform(0, 7, (2,) * wires)
    return np.exp(1j * (angles + np.flip(angles) * symmetric))


def circuit(random, qubits, count, symmetric, others):
    """Gates with their forms. A diagonal is given as matrices of size 1."""
    for number in range(qubits + count):
        wire, angle = number if number < qubits else random.integers(qubits), random.choice(ANGLES)
        if symmetric or random.random() < 0.3:
            yield (rotation(angle) * np.exp(1j * random.uniform(0, 7)), [wire]), Form.X_UNITARY
        elif random.random() < 0.5:
            yield (phases(random, 1)[:, None] * rotation(angle) * phases(random, 1), [wire]), Form.UNITARY
        else:
            yield (unitary(random, 1), [wire]), Form.UNITARY
        for wires in random.choice([1, 2, 2, 2, 3, 6], random.integers(3)):
            chosen = random.permutation(qubits)[:wires].tolist()
            yield (phases(random, wires, symmetric)[..., None, None], chosen), Form.PHASES
        if others and number >= qubits and random.random() < 0.3:
            yield random_gates(random, qubits, 1, symmetric)[-1], Form.ANY


def shears_in(contraction):
    kind = gpu_program.SHEARS if contraction.machine.kind == "gpu" else instructions.SHEARS
    return sum((code.words[:, 0] >= kind).sum() for code in contraction.program.codes)


@pytest.mark.parametrize("others", [False, True])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("qubits", "above"), [(8, 4), (14, None), (17, None), (17, 12)])
def test_states(kernels, qubits, above, symmetric, others):
    gates, forms = zip(*circuit(np.random.default_rng(qubits), qubits, 50, symmetric, others), strict=True)
    network, arrays = state_network(qubits, gates, symmetric, forms)
    with contracted(kernels, network, arrays, above) as (engine, tensor):
        assert shears_in(engine.contraction) > 3
        assert tensor.packed == (above is not None)
        assert tensor.exponent == 0
        value = results.dense(engine, tensor)
    exact = einsum(arrays, network.inputs, network.output)
    assert relative_error(value.ravel(), exact.ravel()) < (3e-4 if above else 3e-6)


def test_a_deep_state_is_about_as_exact_as_with_matrices(kernels):
    gates, forms = zip(*circuit(np.random.default_rng(0), 13, 1000, False, False), strict=True)
    network, arrays = state_network(13, gates, forms=forms)
    exact, errors = np.ones((2,) * 13, complex), []
    for values, chosen in gates:
        axes, moved = [*range(13)], values.shape[-1] == 2
        own = [13, *chosen] if moved else chosen
        exact = np.einsum(values.squeeze(), own, exact, axes, [13 if moved and x in chosen else x for x in axes])
    for own in (network, dataclasses.replace(network, forms=())):
        with contracted(kernels, own, arrays) as (engine, tensor):
            errors.append(relative_error(results.dense(engine, tensor).ravel(), exact.ravel()))
    assert errors[0] < 1.5 * errors[1] < 1e-5


def test_a_wrong_form_is_not_believed():
    gates = [(np.array([[1, 0.5], [0.2, 1]]), [wire % 16]) for wire in range(40)]
    network, arrays = state_network(16, gates, forms=[Form.UNITARY] * len(gates))
    with pytest.raises(AssertionError, match="no unitary"), contracted("numpy", network, arrays):
        pass


def test_exact_flips_and_identities_keep_exact_zeros(kernels):
    x, y, to_zero = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([2**0.5, 0])
    gates, forms = [(to_zero, [wire]) for wire in range(16)], [Form.ANY] * 16
    choices = [
        (x, Form.X_UNITARY),
        (-x, Form.X_UNITARY),
        (y, Form.UNITARY),
        (x, Form.UNITARY),
        (np.eye(2), Form.UNITARY),
    ]
    for number in range(48):
        gates.append((choices[number % 5][0], [number % 16]))
        forms.append(choices[number % 5][1])
    network, arrays = state_network(16, gates, forms=forms)
    with contracted(kernels, network, arrays) as (engine, tensor):
        assert shears_in(engine.contraction)
        value = results.dense(engine, tensor).ravel()
    assert np.count_nonzero(value) == 1
    assert relative_error(value, einsum(arrays, network.inputs, network.output).ravel()) < 1e-6
