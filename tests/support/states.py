"""State networks of plain gates, and a way to run one on the engine."""

import contextlib

import numpy as np

from qtensor_compress import devices
from qtensor_compress.network.network import Network
from qtensor_compress.planning.contraction import Contraction
from qtensor_compress.planning.search.orders import in_time_order
from qtensor_compress.runtime import calibration
from qtensor_compress.runtime.engine import Engine
from qtensor_compress.runtime.host.inputs import Inputs
from qtensor_compress.runtime.host.small import HostRun
from tests.support.reference import noise


def unitary(random, wires):
    return np.linalg.qr(noise(random, (2**wires,) * 2))[0]


def brickwork(random, qubits, layers, wires):
    starts = (start for layer in range(layers) for start in range(layer % wires, qubits - wires + 1, wires))
    return [(unitary(random, wires), [*range(start, start + wires)]) for start in starts]


def random_gates(random, qubits, count, symmetric=False):
    """Diagonals, and gates on up to three qubits, some with a control. Every qubit gets one."""
    gates = []
    for number in range(qubits + count):
        wires, controls = (1, 0) if number < qubits else (random.integers(4), random.integers(2))
        shape = (2,) * (controls + 2 * (wires == 0)) + (2**wires,) * 2
        values = noise(random, shape)
        if symmetric:
            values = values + np.flip(values)
        # The unitary factor of a polar decomposition keeps the symmetry.
        left, _, right = np.linalg.svd(values)
        chosen = [number] if number < qubits else random.permutation(qubits)[: len(shape) - 2 + wires].tolist()
        gates.append((left @ right, chosen))
    return gates


def state_network(qubits, gates, symmetric=False, forms=()):
    """A gate is a diagonal, or matrices along the axes of its controls, which come first among its qubits."""
    now, inputs, arrays = list(range(qubits)), [], []
    for values, chosen in gates:
        moved = chosen[values.ndim - 2 :] if values.ndim > 1 else []
        old = [now[qubit] for qubit in moved]
        for qubit in moved:
            now[qubit] += qubits
        inputs.append((*(now[qubit] for qubit in chosen), *old))
        arrays.append(values.reshape((2,) * len(inputs[-1])))
    everything = frozenset(label for term in inputs for label in term)
    return Network(tuple(inputs), tuple(now), True, (everything,) * symmetric, forms=tuple(forms)), arrays


def contraction_of(network, machine, above=None, segment_bits=16, error=1e-4, **fields):
    return Contraction(network, machine, in_time_order(network), (), above, error, segment_bits, True, **fields)


@contextlib.contextmanager
def contracted(kernels, network, arrays, above=None, groups=None, **fields):
    """The engine and the result."""
    device = devices.open_device("cpu" if kernels == "numpy" else "gpu")
    contraction = contraction_of(network, calibration._typical(device), above, summed=groups is not None, **fields)
    host = HostRun(contraction, Inputs(arrays, contraction.uploaded), np.arange(len(arrays)), {})
    with Engine(device, contraction, 2**62, 0) as engine:
        yield engine, engine.contract(host, 0, lambda _: None, groups=groups or ())
