"""Passes that hold ordinary operations among those that measure."""

import dataclasses

import numpy as np
import pytest

from qtensor_compress import devices
from qtensor_compress.compiler import measuring
from qtensor_compress.compiler.steps import Apply, Undo
from qtensor_compress.network.network import Network
from qtensor_compress.planning.contraction import Contraction
from qtensor_compress.planning.search.orders import in_time_order
from qtensor_compress.runtime import calibration, results
from qtensor_compress.runtime.engine import Engine
from qtensor_compress.runtime.host.inputs import Inputs
from qtensor_compress.runtime.host.small import HostRun
from qtensor_compress.runtime.host.undo_tables import Undoing
from tests.support.reference import einsum, noise, relative_error

QUBITS, SLOTS, BETA = 14, 64, 0.3
X = np.array([[0, 1], [1, 0]])


@pytest.mark.parametrize("wires", [1, 2, 3])
def test_ordinary_gates_mix_with_those_that_measure(kernels, monkeypatch, wires):
    random, now = np.random.default_rng(0), list(range(QUBITS))
    arrays, inputs, flips = [noise(random, (2,) * QUBITS)], [tuple(now)], {}

    def add(matrix, qubits):
        old = [now[q] for q in qubits]
        for q in qubits:
            now[q] += QUBITS
        arrays.append(matrix.reshape((2,) * 2 * len(qubits)))
        inputs.append((*(now[q] for q in qubits), *old))

    for qubit in range(QUBITS):
        arrays.append(np.exp(1j * random.normal(size=(2, 2))))
        inputs.append((now[qubit], now[qubit - 3]))
        add(np.linalg.qr(noise(random, (2**wires,) * 2))[0], [qubit - n for n in range(wires)])
        state = einsum(arrays, inputs, now)
        flips[len(inputs)] = np.vdot(state, np.flip(state, qubit)).real / np.vdot(state, state).real / 2
        add(np.cos(BETA) * np.eye(2) + 1j * np.sin(BETA) * X, [qubit])

    def measured(step, network):
        def undone(op):
            if not (isinstance(op, Apply) and op.nodes[0] in flips):
                return op
            return Undo(**vars(op), stage=0, slot=SLOTS - 1 - list(flips).index(op.nodes[0]), terms=())

        return dataclasses.replace(step, operations=tuple(map(undone, step.operations))), range(SLOTS), 0

    monkeypatch.setattr(measuring, "measured", measured)
    device = devices.open_device("cpu" if kernels == "numpy" else "gpu")
    network = Network(tuple(inputs), tuple(now), state=True, stops=(len(inputs) + 1,) * 3)
    contraction = Contraction(network, calibration._typical(device), in_time_order(network), (), None, 0, 20, True)
    undoing = Undoing(np.zeros(len(inputs)), np.array([[0, BETA, 0]]))
    host = HostRun(contraction, Inputs(arrays, contraction.uploaded), np.arange(len(arrays)), {}, undoing)
    with Engine(device, contraction, 2**62, 0) as engine:
        engine.launcher.prepare_to_measure(SLOTS)
        value = results.dense(engine, engine.contract(host, 0, lambda _: None))
        sums = sum(engine.launcher.measured)
    assert relative_error(value.ravel(), einsum(arrays, inputs, now).ravel()) < 1e-5
    assert sums[::-1, 1][:QUBITS] == pytest.approx(list(flips.values()), abs=1e-6)
