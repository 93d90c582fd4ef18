"""The ratio that a plan expects comes from the values."""

import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.driver import pilot, planner
from qtensor_compress.network.network import binarise
from qtensor_compress.network.tree import Tree
from qtensor_compress.planning.search import orders
from tests.qaoa.reference import regular
from tests.support.reference import einsum, random_circuit, relative_error


def circuit(angle, qubits=20, layers=4):
    """Turns and controlled flips on all zeros, with every qubit open. Small turns leave most amplitudes near zero."""
    turn = np.array([[np.cos(angle), -1j * np.sin(angle)], [-1j * np.sin(angle), np.cos(angle)]])
    flip = np.array([np.eye(2), np.eye(2)[::-1]])
    wires = [(qubit, 0) for qubit in range(qubits)]
    arrays, inputs = [np.array([1, 0])] * qubits, [[wire] for wire in wires]
    for _ in range(layers):
        for gate, controls in ((turn, 0), (flip, 1)):
            for qubit in range(qubits):
                old, wires[qubit] = wires[qubit], (qubit, wires[qubit][1] + 1)
                arrays.append(gate)
                inputs.append([wires[(qubit + 7) % qubits]] * controls + [wires[qubit], old])
    return arrays, inputs, wires


def sampled(job):
    binary = binarise(*job)
    return pilot.tail_bits(binary.arrays, 1e-3, Tree(binary.network, orders.in_time_order(binary.network)))


def test_noise_promises_nothing_and_sparse_states_much():
    assert 0 <= sampled(random_circuit(0, 18, 12, 18)) < 0.5
    assert sampled(circuit(0)) > 5


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_sample_that_shows_nothing_promises_nothing(value):
    arrays, inputs, output = circuit(0)
    assert sampled(([np.full(2, value), *arrays[1:]], inputs, output)) == 0


def test_sample_is_a_slice_of_the_true_tensor():
    job = random_circuit(1, 10, 4, 10)
    binary = binarise(*job)
    tree = Tree(binary.network, orders.from_elimination(binary.network, ()))
    (sample,) = pilot._samples(binary.arrays, tree, {binary.network.output[0]: 1}, {tree.root})
    exact = np.sort(np.abs(einsum(*job)[1]).ravel())
    assert np.sort(np.abs(sample).ravel()) == pytest.approx(exact / exact[-1])


def test_samples_of_an_uneven_state_are_planned_in_less_memory():
    options, peaks = {"backend": "numpy_compressed", "strategy": "compress", "threads": 1}, []
    for angles in (np.random.default_rng(0).uniform(0, 1.2, (2, 6)), qc.qaoa.fixed_angles(6)):
        planner._cache.clear()
        report = qc.qaoa.sample(regular(22), *angles, 10, **options).report
        assert report.compressed_tensors and report.peak_bytes < 1.05 * report.predicted_peak_bytes
        peaks.append(report.predicted_peak_bytes)
    assert peaks[1] < 0.95 * peaks[0]


def test_sparse_state_runs_in_memory_that_noise_is_refused():
    options = {"backend": "numpy_compressed", "compressed_result": True, "memory": "4MiB", "threads": 1}
    planner._cache.clear()
    with pytest.raises(MemoryError):
        qc.plan(*circuit(0.7), **options)
    result = qc.contract(*circuit(0), **options)
    assert result.report.peak_bytes <= 4 << 20
    assert "worse than planned" not in str(result.report)
    assert relative_error(qc.decompress(result.value).ravel(), np.eye(1, 1 << 20)[0]) < 1e-3
