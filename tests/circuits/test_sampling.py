"""Samples and lists of amplitudes of any circuit, against Qiskit's ``Statevector``."""

import numpy as np
import pytest
import scipy.stats
from qiskit import QuantumCircuit

import qtensor_compress as qc
from qtensor_compress import circuits
from qtensor_compress.circuits import Circuit, Gate, Rotation
from qtensor_compress.circuits.circuit import Measurement
from tests.circuits.random_circuits import random_circuit, state

X = np.eye(2)[::-1]


@pytest.mark.parametrize("above", [None, 9])
def test_samples_follow_the_distribution(kernels, above):
    circuit, values = random_circuit(7, 14, 80, 3)
    samples = qc.sample(circuit, 20_000, values, backend=f"{kernels}_compressed", compress_above=above)
    assert bool(samples.report.compressed_tensors) == bool(above)
    for qubits in ([0, 1, 2, 3], [13, 5, 9, 7]):
        seen = np.bincount(samples.bits[:, qubits] @ [1, 2, 4, 8], minlength=16)
        assert scipy.stats.chisquare(seen, 20_000 * state(circuit, values).probabilities(qubits)).pvalue > 1e-4


def test_bits_follow_the_measurements():
    gates = [Rotation("X0", np.pi / 4), Gate(X, [1], {0: 1}), Gate(X, [3])]
    wanted = (Measurement(3), None, Measurement(0, True), Measurement(1), Measurement(0), Measurement(2, True))
    counts = qc.sample(Circuit(4, gates, measurements=wanted), 400).counts
    assert counts.keys() == {"101001", "100111"} and sum(counts.values()) == 400 and min(counts.values()) > 150


def test_idle_and_unmeasured_qubits_take_no_room():
    circuit = QuantumCircuit(200, 3)
    circuit.h(range(100))
    circuit.cz(range(99), range(1, 100))
    circuit.ry(1.0, 150)
    circuit.cx(7, 120)
    circuit.measure([7, 120, 150], range(3))
    bits = qc.sample(circuit, 5000).bits
    assert np.array_equal(bits[:, 0], bits[:, 1])
    assert bits.mean(axis=0) == pytest.approx([0.5, 0.5, np.sin(0.5) ** 2], abs=0.03)


@pytest.mark.parametrize(("gates", "count", "route"), [(12, 3, "network"), (90, 3000, "state")])
def test_a_list_of_strings_gives_their_amplitudes(library, gates, count, route):
    circuit, values = random_circuit(2, 17, gates, 2)
    indices = np.random.default_rng(0).integers(1 << 17, size=count)
    result = qc.amplitude(circuit, [f"{index:017b}"[::-1] for index in indices], parameters=values, backend=library)
    expected = state(circuit, values).data[indices]
    assert np.linalg.norm(result.value - expected) < 1e-4 * np.linalg.norm(expected)
    assert result.report.route == route


def test_a_few_strings_of_a_wide_circuit_need_no_state():
    circuit = Circuit(90, [Rotation("Y0", 0.3), *(Gate(X, [n + 1], {n: 1}) for n in range(89))])
    strings = ["0" * 90, "1" * 90, "01" * 45, "1" * 90]
    assert qc.amplitude(circuit, strings).value == pytest.approx([np.cos(0.3), np.sin(0.3), 0, np.sin(0.3)])
    assert qc.amplitude(circuit, strings[:1], plan=circuits.plan(circuit, strings[1:2])).value.shape == (1,)
    with pytest.raises(ValueError, match="open applies to one string"):
        qc.amplitude(circuit, strings, [0])
    with pytest.raises(ValueError, match="has length 2, but needs 90"):
        qc.amplitude(circuit, [*strings, "01"])
