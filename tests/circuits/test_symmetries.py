"""Every string of X that commutes with a circuit halves its stored state, and changes no result."""

import dataclasses
import functools

import networkx as nx
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp, Statevector

import qtensor_compress as qc
from qtensor_compress import circuits, qaoa
from qtensor_compress.circuits.symmetries import matrix_checks, null_space
from tests.qaoa import reference
from tests.support.reference import noise

GAMMA, BETA = [0.21, 0.43, 0.35], [0.52, 0.37, 0.19]


def parts(*sizes, fields=()):
    graph, random = nx.disjoint_union_all(map(nx.complete_graph, sizes)), np.random.default_rng(0)
    return qaoa.Problem.from_terms([(random.normal(), term) for term in (*graph.edges, *zip(fields))])


def strings(*masks, qubits=19):
    """Terms of any order, which have just these symmetries."""
    random = np.random.default_rng(1)
    terms = (
        tuple(sorted(random.choice(qubits, random.integers(1, 5), False).tolist())) for _ in range(70 << len(masks))
    )
    even = {term for term in terms if not any(sum(mask >> n & 1 for n in term) % 2 for mask in masks)}
    return qaoa.Problem.from_terms([(random.normal(), term) for term in sorted(even)])


PROBLEMS = {
    "labs": (qaoa.Problem.labs(18), 2),
    "two parts": (parts(12, 6), 2),
    "five parts": (parts(2, 2, 2, 2, 11), 4),
    "a field on one part": (parts(7, 10, fields=[2]), 1),
    "three strings": (strings(0x2D6A5, 0x1B3C6, 0x64F19), 3),
}
each = pytest.mark.parametrize("name", PROBLEMS)
both_ways = pytest.mark.parametrize("above", [None, 9])


def options(kernels, above):
    return {"backend": f"{kernels}_compressed", "compress_above": above} if above else {"backend": kernels}


@each
@pytest.mark.parametrize("machine", [None, "h100"])
def test_each_symmetry_halves_what_is_stored(name, machine):
    problem, count = PROBLEMS[name]
    (contraction,) = qaoa.sample_plan(problem, GAMMA, BETA, machine=machine).contractions
    assert contraction.network.halvings == count
    assert (
        max(step.result.bits for step in contraction.schedule.steps) == problem.qubits - count == contraction.whole_bits
    )


@each
@both_ways
def test_energy(kernels, name, above):
    problem = PROBLEMS[name][0]
    result = qaoa.energy(problem, GAMMA, BETA, route="state", **options(kernels, above))
    assert (result.report.compressed_tensors > 0) == bool(above)
    allowed = problem.scale * (1e-3 if above else 1e-6)
    assert result.value == pytest.approx(reference.energy(problem, GAMMA, BETA), abs=allowed)


@each
@both_ways
def test_probabilities_and_samples(library, name, above):
    problem, chosen = PROBLEMS[name][0], options(library, above) | {"tolerance": 1e-3}
    exact, powers = reference.probabilities(problem, GAMMA, BETA), np.arange(problem.qubits)[::-1]
    outcomes = np.random.default_rng(0).integers(len(exact), size=300)
    result = qaoa.probability(problem, GAMMA, BETA, outcomes[:, None] >> powers & 1, **chosen)
    assert (result.report.compressed_tensors > 0) == bool(above)
    assert np.abs(result.value - exact[outcomes]).sum() < exact[outcomes].sum() * (5e-3 if above else 1e-5)
    bits = qaoa.sample(problem, GAMMA, BETA, 4000, **chosen).bits
    scores, logs = np.log(exact[bits @ (1 << powers)]), np.log(exact)
    assert scores.mean() == pytest.approx(exact @ logs, abs=5 * scores.std() / 4000**0.5)
    # A pin that never flipped would leave the scores as they are.
    assert bits.mean(axis=0) == pytest.approx([exact @ (np.arange(len(exact)) >> n & 1) for n in powers], abs=0.04)


@each
@both_ways
def test_gradient(library, name, above):
    (problem, count), angles = PROBLEMS[name], (GAMMA[:2], BETA[:2])
    chosen = options(library, above) | {"route": "state", "tolerance": 1e-3}
    assert qaoa.gradient_plan(problem, *angles, **chosen).contractions[0].network.halvings == count
    result, exact = qaoa.gradient(problem, *angles, **chosen), reference.finite_differences(problem, *angles)
    assert (result.report.compressed_tensors > 0) == bool(above)
    found = [result.value, *result.d_gamma, *result.d_beta]
    assert found == pytest.approx(exact, abs=problem.scale * (2e-3 if above else 2e-5))


def checkerboard(qubits=18):
    """Its matrices and rotations commute with X on the even qubits, and with X on the odd ones."""
    circuit, angles, random = QuantumCircuit(qubits), ParameterVector("t", 3), np.random.default_rng(3)
    circuit.h(range(qubits))
    for angle in angles:
        for n in range(qubits):
            circuit.rzz(angle * (1 + n / 7), n, (n + 2) % qubits)
        for n in random.permutation(qubits)[:9].tolist():
            first, second, third, fourth = ((n + gap) % qubits for gap in (0, 2, 1, 5))
            circuit.ryy(random.normal(), first, second)
            circuit.rxx(random.normal(), first, third)
            diagonal = SparsePauliOp("ZZZZ").to_matrix().diagonal()
            circuit.unitary(np.diag(np.exp(1j * random.normal() * diagonal)), [first, second, third, fourth])
        circuit.rx(angle, range(qubits))
    return circuit


@functools.cache
def checkerboard_state(*values):
    return Statevector(checkerboard().assign_parameters(values))


@both_ways
@pytest.mark.parametrize(("more", "count"), [([], 2), ([("XX", [0, 4], 0.6), ("YY", [2, 6], 0.3)], 1)])
def test_any_circuit(library, more, count, above):
    """Reading X or Y on a qubit gives up the symmetries that flip it."""
    circuit, values, chosen = checkerboard(), np.array([0.3, -0.7, 0.5]), options(library, above) | {"route": "state"}
    terms = [("ZZ", [n, (n + gap) % 18], 1 / gap) for n in range(18) for gap in (2, 1)] + more
    observable = SparsePauliOp.from_sparse_list(terms, 18)
    assert circuits.expectation_plan(circuit, observable, values, **chosen).contractions[0].network.halvings == count
    result, state = qc.expectation(circuit, observable, values, **chosen), checkerboard_state(*values)
    assert (result.report.compressed_tensors > 0) == bool(above)
    assert result.value == pytest.approx(state.expectation_value(observable).real, abs=0.027 if above else 1e-5)
    assert np.count_nonzero(result.terms) == 18 + len(more)


@pytest.mark.parametrize(
    ("more", "count"),
    [([], 2), ([("Z", [3], 0.5)], 1), ([("XX", [0, 4], 0.6)], 1), ([("Z" * 9, range(0, 18, 2), 1)], 1)],
)
def test_a_gradient_keeps_the_symmetries_of_its_observable(more, count):
    circuit, values, direction = checkerboard(), np.array([0.3, -0.7, 0.5]), np.array([0.6, -0.3, 0.7])
    observable = SparsePauliOp.from_sparse_list([("ZZ", [n, (n + 2) % 18], 1) for n in range(18)] + more, 18)
    job, chosen = (circuit, observable, values), {"route": "state", "backend": "numpy"}
    assert circuits.gradient_plan(*job, **chosen).contractions[0].network.halvings == count
    above, below = (
        checkerboard_state(*values + step * direction).expectation_value(observable).real for step in (1e-5, -1e-5)
    )
    assert qc.gradient(*job, **chosen).derivatives @ direction == pytest.approx((above - below) / 2e-5, abs=2e-4)


def test_a_plan_uses_the_symmetries_that_it_was_made_with():
    problem, chosen = PROBLEMS["labs"][0], {"route": "state", "backend": "numpy"}
    plan = qaoa.plan(problem, GAMMA, BETA, **chosen)
    (contraction,) = plan.contractions

    def run(*symmetries):
        network = dataclasses.replace(contraction.network, symmetries=symmetries)
        own = dataclasses.replace(plan, contractions=(dataclasses.replace(contraction, network=network),))
        return qaoa.energy(problem, GAMMA, BETA, plan=qc.Plan.from_json(own.to_json()), **chosen)

    first, second = contraction.network.symmetries
    results = [run(), run(first ^ second), run(first, second)]
    assert [result.value for result in results] == pytest.approx([reference.energy(problem, GAMMA, BETA)] * 3, abs=1e-4)
    assert results[0].report.moved_bytes > results[1].report.moved_bytes > results[2].report.moved_bytes
    with pytest.raises(ValueError, match="another problem"):
        run(first - {0})


@pytest.mark.parametrize(("kept", "changed"), [(0, 1), (4, 0), (1, 2), (0, 3), (5, 1)])
def test_the_checks_of_a_matrix_let_just_its_symmetries_through(kept, changed):
    random, wires = np.random.default_rng(kept), kept + changed

    def flipped(tensor, mask):
        axes = [n for n in range(wires) if mask >> n & 1]
        return np.flip(tensor, axes + [n + changed for n in axes if n >= kept])

    for count in range(wires + 1):
        tensor = noise(random, (2,) * (wires + changed))
        for mask in random.integers(1 << wires, size=count).tolist():
            tensor = tensor + flipped(tensor, mask)
        checks = matrix_checks(tensor, kept, changed, 1e-12)
        passing = [mask for mask in range(1 << wires) if not any((mask & check).bit_count() % 2 for check in checks)]
        assert passing == [mask for mask in range(1 << wires) if np.allclose(flipped(tensor, mask), tensor)]
        assert len(passing) == 2 ** len(null_space(checks, wires))
