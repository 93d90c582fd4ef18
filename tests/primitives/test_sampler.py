"""The Sampler beside Qiskit's own."""

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Clbit, Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.primitives import BaseSamplerV2, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, generate_preset_pass_manager
from scipy.stats import chisquare

from qtensor_compress.qiskit import Sampler
from tests.circuits.random_circuits import random_circuit, state

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")


def assert_drawn_from(array, chances):
    counts = np.zeros(len(chances))
    for outcome, count in array.get_int_counts().items():
        counts[outcome] = count
    likely = chances * array.num_shots > 5
    pooled = [[*own[likely], own[~likely].sum() + 1] for own in (counts, chances * array.num_shots)]
    assert chisquare(*pooled).pvalue > 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_shots_follow_the_state(seed, atol):
    circuit, values = random_circuit(seed, 5 + seed, 30, parameters=3)
    (found,) = Sampler(seed=seed).run([(circuit.measure_all(inplace=False), [values, -values], 5000)]).result()
    for row, own in enumerate((values, -values)):
        assert_drawn_from(found.data.meas[row], state(circuit, own).probabilities())
        assert_drawn_from(found.data.meas[row].slice_shots(range(1000)), state(circuit, own).probabilities())


def test_registers_and_their_bit_order_are_qiskits(atol):
    angle, loose = Parameter("angle"), Clbit()
    long, short, unused = ClassicalRegister(11, "long"), ClassicalRegister(3, "short"), ClassicalRegister(2, "unused")
    shared = ClassicalRegister(name="shared", bits=[long[9], short[0]])
    circuit = QuantumCircuit(QuantumRegister(12), [loose], short, long, unused, shared, metadata={"a": 1})
    circuit.x([0, 3, 4, 9]), circuit.rx(angle, 10), circuit.swap(3, 7), circuit.cx(10, 11)
    circuit.measure([9, 1, 7, 3, 10, 0], [long[n] for n in (0, 1, 2, 8, 9, 10)])
    circuit.measure([4, 11, 0, 1], [short[2], short[0], loose, short[2]])
    pub = circuit, np.reshape([0, np.pi] * 3, (3, 2, 1)), 7
    (found,), (wanted,) = (sampler.run([pub]).result() for sampler in (Sampler(), StatevectorSampler()))
    assert [*found.data] == [*wanted.data] and found.data.shape == (3, 2)
    for name in wanted.data:
        assert found.data[name] == wanted.data[name]
    assert found.join_data() == wanted.join_data() and wanted.metadata.items() <= found.metadata.items()


def test_circuits_without_measurements():
    circuit = QuantumCircuit(2, 3)
    circuit.x(0)
    assert Sampler().run([circuit]).result()[0].data.c.get_counts() == {"000": 1024}
    with pytest.warns(UserWarning, match="no classical register"):
        assert not Sampler().run([QuantumCircuit(2)]).result()[0].data
    assert not Sampler().run([]).result() and isinstance(Sampler(), BaseSamplerV2)


def test_seeds_and_shots(atol):
    circuit = efficient_su2(4, reps=1)
    circuit.measure_all()
    pub = circuit, np.ones((2, 16))

    def shots(sampler):
        return [result.data.meas.array for result in sampler.run([pub, pub]).result()]

    fixed, moving, free = Sampler(seed=3), Sampler(seed=np.random.default_rng(3)), Sampler()
    assert np.array_equal(first := shots(fixed), shots(fixed)) and np.array_equal(first, shots(moving))
    assert len({row.tobytes() for array in (*first, *shots(moving), *shots(free), *shots(free)) for row in array}) == 16
    found = Sampler(default_shots=5).run([pub, (*pub, 9)]).result()
    assert [result.data.meas.num_shots for result in found] == [5, 9]
    assert fixed.run([pub], shots=6).result()[0].metadata["shots"] == 6


def test_a_circuit_transpiled_for_a_wide_device(atol):
    circuit = efficient_su2(5, reps=2, entanglement="full")
    values = np.random.default_rng(1).normal(size=circuit.num_parameters)
    device = GenericBackendV2(57, ["cz", "rz", "sx", "x"], coupling_map=CouplingMap.from_heavy_hex(5), seed=1)
    placed = generate_preset_pass_manager(3, device, seed_transpiler=1).run(circuit.measure_all(inplace=False))
    (found,) = Sampler(seed=0).run([(placed, values)], shots=5000).result()
    assert_drawn_from(found.data.meas, state(circuit, values).probabilities())


def test_a_compressed_state(library):
    circuit = efficient_su2(18, reps=3, entanglement="circular")
    values = np.random.default_rng(2).normal(size=circuit.num_parameters)
    sampler = Sampler(backend=f"{library}_compressed", compress_above=12, tolerance=0.02, seed=1)
    (found,) = sampler.run([(circuit.measure_all(inplace=False), values)], shots=4000).result()
    assert found.metadata["report"].ratio > 2
    assert_drawn_from(found.data.meas.slice_bits([0, 7, 8, 17]), state(circuit, values).probabilities([0, 7, 8, 17]))


def test_bad_input_is_named(tmp_path):
    with pytest.raises(ValueError, match="shots must be between"):
        Sampler(default_shots=0)
    with pytest.raises(ValueError, match="Give a seed"):
        Sampler(checkpoint=tmp_path)
    circuit = QuantumCircuit(2, 1)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(1)
    with pytest.raises(ValueError, match="depends on a measurement"):
        Sampler().run([circuit])
