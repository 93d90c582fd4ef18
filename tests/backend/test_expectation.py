import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.backend.expectation import is_expectation

qtensor = pytest.importorskip("qtensor")
qtree = pytest.importorskip("qtree")


def composer(kind="DefaultQAOAComposer", gamma=(0.1, 0.2)):
    return getattr(qtensor, kind)(nx.petersen_graph(), gamma=list(gamma), beta=[0.3, 0.15])


def light_cone(**settings):
    cone = composer(**settings)
    cone.energy_expectation_lightcone((0, 1))
    return cone.circuit


def recognised(circuit, target_state=0):
    simulator = qtensor.QtreeSimulator(backend=qc.CompressedBackend())
    simulator.target_state = target_state
    simulator.prepare_buckets(circuit)
    return is_expectation(simulator.buckets[0][0].data.network.gates)


@pytest.mark.parametrize(
    "kind",
    ["DefaultQAOAComposer", "QtreeQAOAComposer", "OldQtreeQAOAComposer", "WeightedQAOAComposer", "SimpZZQtreeComposer"],
)
def test_light_cones_are_recognised(kind):
    assert recognised(light_cone(kind=kind))


class ControlledTurn(qtree.operators.Gate):
    """No two of its axes can be exchanged."""

    _changes_qubits = (1,)

    def gen_tensor(self):
        blocks = np.array([np.eye(2), [[0.6, -0.8j], [0.8, 0.6j]]])
        return blocks.conj().swapaxes(1, 2) if self.name.endswith("+") else blocks

    def __init__(self, *qubits, inverse=False):
        self.name = ""
        super().__init__(*qubits)
        self.name += "+" * inverse


def mirrored(state, middle):
    """With the host's own inverse."""
    builder = qtensor.QtreeBuilder(0)
    builder.circuit = list(state)
    builder.inverse()
    return [*state, *middle, *builder.circuit]


def asymmetric_state(seed):
    gates, rng, state = qtree.operators, np.random.default_rng(seed), []
    state += [gates.YPhase(qubit, alpha=rng.random()) for qubit in range(4)]
    for _ in range(25):
        a, b = map(int, rng.permutation(4)[:2])
        choices = [gates.YPhase(a, alpha=rng.random()), gates.u3(rng.random(3), a), gates.cX(a, b), gates.cZ(a, b)]
        choices += [gates.Y(a), gates.Y_1_2(a), gates.W_1_2(a), gates.T(a), gates.Z(a), gates.SWAP(a, b)]
        choices += [gates.fSim(a, b, alpha=rng.random(), beta=rng.random())] * 2
        state.append(choices[rng.integers(len(choices))])
    return state


@pytest.mark.parametrize("seed", range(12))
def test_cones_of_asymmetric_gates_are_recognised_and_their_near_misses_are_not(seed):
    gates, state = qtree.operators, asymmetric_state(seed)
    cone = mirrored(state, [gates.Z(0), gates.Z(2)])
    assert recognised(cone)
    assert not recognised(cone, target_state=4)
    assert not recognised([*cone[:-1], gates.YPhase(0, alpha=1e-9), cone[-1]])
    assert not recognised(mirrored(state, [gates.Z(0), gates.ZPhase(1, alpha=1e-6)]))
    assert not recognised(mirrored(state, [gates.Z(0), gates.cZ(1, 2)]))


def test_a_rotation_that_is_not_undone_is_not():
    """A real gate is its own conjugate, but its inverse is its transpose."""
    gates = qtree.operators
    turn, back = (gates.YPhase(0, alpha=alpha) for alpha in (0.3, -0.3))
    assert recognised([turn, gates.Z(0), back]) and not recognised([turn, gates.Z(0), turn])
    state = [gates.H(0), gates.H(1), ControlledTurn(0, 1), gates.Z(1)]
    assert recognised([*state, ControlledTurn(0, 1, inverse=True), gates.H(0), gates.H(1)])
    assert not recognised([*state, ControlledTurn(1, 0, inverse=True), gates.H(0), gates.H(1)])
    assert not recognised([*state, ControlledTurn(0, 1), gates.H(0), gates.H(1)])


def test_a_mirror_image_that_is_not_unitary_is_not():
    class Damping(qtree.operators.Gate):
        _changes_qubits = ()

        def gen_tensor(self):
            return np.array([1e-9, 2**0.5])

    assert not recognised([Damping(0), qtree.operators.Z(0), Damping(0)])


def test_a_term_of_zero_with_asymmetric_gates_takes_one_compressed_run():
    gates, graph = qtree.operators, nx.random_regular_graph(3, 12, seed=1)
    layer = [*(gates.cX(*edge) for edge in graph.edges), *(gates.YPhase(n, alpha=0.1 * n + 0.2) for n in graph)]
    # Qubit 12 stays an even superposition, which only ever controls.
    state = [gates.H(12), *layer, gates.cX(12, 0), *layer, *layer]
    backend = qc.CompressedBackend("cpu", compress_above=8)
    value = qtensor.QtreeSimulator(backend=backend).simulate(mirrored(state, [gates.Z(12)]))
    assert abs(value) < 1e-3 and backend.report.compressed_tensors and backend.report.tolerance_met
    assert not backend.report.notes


def test_amplitude_is_not():
    state = composer()
    state.ansatz_state()
    assert not recognised(state.circuit)


def test_off_diagonal_element_is_not():
    assert not recognised(light_cone(), target_state=1)


def test_overlap_of_two_states_is_not():
    one, other = light_cone(), light_cone(gamma=(0.1, 0.25))
    half = len(one) // 2
    assert not recognised(one[:half] + other[half:])


def test_same_gates_in_another_order_are_not():
    circuit = light_cone()
    mixer = next(gate for gate in circuit if gate.name == "XPhase")
    circuit.remove(mixer)
    assert not recognised([mixer, *circuit])


@pytest.mark.parametrize("middle", ["H", "X"])
def test_other_observable_is_not(middle):
    gates = qtree.operators
    assert recognised([gates.H(0), gates.H(1), gates.Z(0), gates.H(1), gates.H(0)])
    assert not recognised([gates.H(0), gates.H(1), gates.Z(0), getattr(gates, middle)(1), gates.H(1), gates.H(0)])
    assert not recognised([gates.Z(0), gates.H(0), gates.H(0)])
