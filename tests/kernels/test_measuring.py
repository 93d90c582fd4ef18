"""Passes that hold ordinary operations among those that measure."""

import collections

import numpy as np
import pytest

from qtensor_compress import devices
from qtensor_compress.network.network import ORDINARY, Network
from qtensor_compress.runtime import calibration, results
from qtensor_compress.runtime.engine import Engine
from qtensor_compress.runtime.host.inputs import Inputs
from qtensor_compress.runtime.host.small import HostRun
from tests.support.reference import einsum, noise, relative_error
from tests.support.states import contraction_of, unitary

QUBITS = 14
X = np.array([[0, 1], [1, 0]])


@pytest.mark.parametrize(("wires", "sharing"), [(1, 1), (2, 5), (3, 200)])
def test_ordinary_gates_mix_with_those_that_measure(kernels, wires, sharing):
    """So many phases in a row are of one group, and so many mixers. The first phases can all be measured at once."""
    random, now = np.random.default_rng(0), list(range(QUBITS))
    arrays, inputs, groups = [noise(random, (2,) * QUBITS), np.ones(2)], [tuple(now), (0,)], []
    weights, expected, counts = random.normal(size=300), collections.Counter(), collections.Counter()
    state = arrays[0] / np.linalg.norm(arrays[0])

    def add(array, qubits, changes, flips=None, mean=0.0):
        nonlocal state
        before = [*now]
        for qubit in qubits * changes:
            now[qubit] += QUBITS
        inputs.append((*(now[q] for q in qubits), *(before[q] for q in qubits * changes)))
        arrays.append(array.reshape((2,) * len(inputs[-1])))
        state = einsum([state, arrays[-1]], [before, inputs[-1]], now)
        groups.append(ORDINARY if flips is None else 2 * (counts[flips] // sharing) + flips)
        counts[flips] += 1
        if flips is not None:
            expected[groups[-1], flips] += mean

    def add_phase(order):
        qubits = sorted(random.permutation(QUBITS)[:order].tolist())
        signs = 1 - 2 * (np.indices((2,) * order).sum(axis=0) % 2)
        cost = weights[len(inputs)] * einsum([abs(state) ** 2, signs], [range(QUBITS), qubits], []).real
        add(np.exp(1j * random.normal() * signs), qubits, False, False, cost)

    for number in range(110):
        add_phase(1 + number % 4)
    for qubit, beta in enumerate(random.uniform(0, np.pi, QUBITS)):
        add(np.exp(1j * random.normal(size=(2, 2))), [qubit, qubit - 3], False)
        add(unitary(random, wires), [qubit - n for n in range(wires)], True)
        add_phase(2)
        flips = np.vdot(state, np.flip(state, qubit)).real / 2
        add(np.cos(beta) * np.eye(2) + 1j * np.sin(beta) * X, [qubit], True, True, flips)

    device = devices.open_device("cpu" if kernels == "numpy" else "gpu")
    network = Network(tuple(inputs), tuple(now), state=True, stops=(2,), groups=tuple(groups))
    contraction = contraction_of(network, calibration._typical(device), segment_bits=20)
    host = HostRun(contraction, Inputs(arrays, contraction.uploaded), np.arange(len(arrays)), {}, weights)
    with Engine(device, contraction, 2**62, 0) as engine:
        engine.launcher.prepare_to_measure(200)
        value, found = results.dense(engine, engine.contract(host, 0, lambda _: None)), collections.Counter()
        for code, sums in zip(contraction.program.codes[contraction.legs[-1]], engine.launcher.measured, strict=True):
            for (group, flips, _), own in zip(code.sums[1:], sums[1:], strict=True):
                found[group, flips] += own
    assert relative_error(value.ravel() / np.linalg.norm(arrays[0]), state.ravel()) < 1e-5
    assert found == pytest.approx(expected, abs=1e-6)
