"""Every kernel path against a complex128 einsum."""

import dataclasses

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.compiler.steps import Product
from qtensor_compress.runtime import calibration
from tests.support.reference import einsum, noise, qaoa_energy, random_circuit, random_network, relative_error

pytestmark = pytest.mark.filterwarnings("error::qtensor_compress.report.AccuracyWarning")
RANDOM = np.random.default_rng(0)


def check(network, library, above=None, **options):
    """Returns the report."""
    backend = library if above is None else f"{library}_compressed"
    result = qc.contract(*network, backend=backend, compress_above=above, estimate=False, tolerance=2e-4, **options)
    value, exact = qc.decompress(result.value) if options.get("compressed_result") else result.value, einsum(*network)
    assert value.shape == exact.shape
    assert (result.report.compressed_tensors > 0) == (above is not None)
    assert relative_error(value, exact) < (5e-5 if above is None else 1e-3)
    assert result.report.peak_bytes <= result.report.budget_bytes
    return result.report


def drawn(seed, bits, library, above):
    """Many random networks store no intermediate of more than 2^above elements, and so would test no compression."""
    networks = (random_network(seed + 1000 * n, bits) for n in range(200))
    options = {"backend": f"{library}_compressed", "compress_above": above, "estimate": False, "tolerance": 2e-4}
    return next(network for network in networks if above is None or qc.plan(*network, **options).compressed_tensors)


@pytest.mark.parametrize("seed", range(24))
def test_random_networks(kernels, seed):
    above = [None, 3, 7, 11][seed % 4]
    check(drawn(seed, 13, kernels, above), kernels, above)


@pytest.mark.parametrize("seed", range(24))
def test_random_networks_of_many_segments(library, seed):
    above = [None, 12, 16][seed % 3]
    check(drawn(100 + seed, 18, library, above), library, above)


@pytest.mark.parametrize(("seed", "above"), [(0, None), (1, 5), (2, 4), (3, 10)])
def test_random_circuits(kernels, seed, above):
    check(random_circuit(seed, 14, 5, [14, 3, 0, 13][seed]), kernels, above)


@pytest.mark.parametrize("seed", range(6))
def test_small_chunks(kernels, seed, monkeypatch):
    typical, above = calibration._typical, [None, 7][seed % 2]
    monkeypatch.setattr(calibration, "_typical", lambda device: dataclasses.replace(typical(device), chunk_bits=12))
    check(drawn(seed, 13, kernels, above) if seed < 4 else random_circuit(seed, 14, 4, 14), kernels, above)


@pytest.mark.parametrize("above", [None, 15])
def test_wide_circuit_is_paged(library, above):
    report = check(random_circuit(5, 19, 10, 19), library, above)
    assert report.ratio > 1.3 if above else report.reused_bytes > 0


@pytest.mark.parametrize("above", [None, 8])
@pytest.mark.parametrize(("batch", "side", "summed"), [(0, 6, 7), (2, 5, 6), (1, 4, 12), (0, 9, 4)])
def test_heavy_pairs_are_matrix_products(kernels, batch, side, summed, above):
    shared, left, right = (
        [(name, n) for n in range(count)] for name, count in (("s", batch + summed), ("l", side), ("r", side))
    )
    inputs = [[term[n] for n in RANDOM.permutation(len(term))] for term in (shared + left, shared + right)]
    network = ([noise(RANDOM, (2,) * len(term)) for term in inputs], inputs, right + shared[:batch] + left)
    assert isinstance(qc.plan(*network).contractions[0].schedule.steps[-1], Product)
    check(network, kernels, above, compressed_result=above is not None)


def test_compressed_operands_meet(kernels):
    """Two halves of a wide circuit meet in the middle."""
    arrays, inputs, output = random_circuit(7, 10, 5, 10)
    renamed = [[label if label in output else ("bra", label) for label in term] for term in inputs]
    network = (arrays + [array.conj() for array in arrays], inputs + renamed, output[:3])
    options = {"backend": f"{kernels}_compressed", "compress_above": 6, "estimate": False}
    steps = qc.plan(*network, **options).contractions[0].schedule.steps
    assert any(sum(tensor.packed for tensor, _ in step.reads) > 1 for step in steps)
    exact = (np.abs(einsum(arrays, inputs, output)) ** 2).reshape(2, 2, 2, -1).sum(axis=-1)
    assert relative_error(qc.contract(*network, **options).value, exact) < 1e-3


@pytest.mark.parametrize("above", [None, 9])
@pytest.mark.parametrize("field", [0, 0.7])
def test_whole_state_with_and_without_the_flip_symmetry(kernels, field, above):
    graph = nx.random_regular_graph(3, 16, seed=1)
    terms = [(RANDOM.normal(), edge) for edge in graph.edges] + [(0.4, (0, 3, 8, 9))] + [(field, (2,))] * bool(field)
    problem, angles = qc.qaoa.Problem.from_terms(terms), RANDOM.uniform(-1, 1, (2, 3))
    result = qc.qaoa.energy(problem, *angles, route="state", backend=f"{kernels}_compressed", compress_above=above)
    assert (result.report.compressed_tensors > 0) == (above is not None)
    assert result.value == pytest.approx(qaoa_energy(problem, *angles), abs=1e-3 * problem.scale if above else 1e-5)


@pytest.mark.parametrize("route", ["state", "cones"])
def test_terms_on_many_qubits(route):
    problem = qc.qaoa.Problem.from_terms([(0.7, range(9)), (-0.4, range(2, 10)), (1, (0, 9)), (0.3, (4,))], 2)
    angles = RANDOM.uniform(-1, 1, (2, 2))
    assert qc.qaoa.energy(problem, *angles, route=route).value == pytest.approx(qaoa_energy(problem, *angles), abs=1e-5)


def test_amplitude_far_below_float32(library):
    arrays = [np.array([1, 0]), np.array([[1, 1], [1, -1]]) / 2**0.5, np.array([1, 0])] * 260
    inputs = [term for q in range(260) for term in ([(q, 0)], [(q, 1), (q, 0)], [(q, 1)])]
    assert qc.contract(arrays, inputs, [], backend=library).value == pytest.approx(2.0**-130, rel=1e-9, abs=0)


@pytest.mark.parametrize("factor", [1e-4, 1e3])
def test_large_tensors_carry_their_exponent(kernels, factor):
    arrays, inputs, output = random_circuit(1, 14, 3, 14)
    check(([array * factor**0.5 for array in arrays], inputs, output), kernels, 8)


def test_result_beyond_float64_is_an_error_and_not_zero():
    with pytest.raises(OverflowError, match="float64 cannot hold"):
        qc.contract([np.array(1e-200)] * 3, [[]] * 3, [])


@pytest.mark.parametrize("count", [34, 66])
def test_step_with_many_labels_of_size_one(count):
    left, right = noise(RANDOM, (2, 3) + (1,) * (count // 2 - 1)), noise(RANDOM, (3,) + (1,) * (count // 2 - 1))
    inputs = [["open", "sum", *range(count // 2 - 1)], ["sum", *range(100, 99 + count // 2)]]
    assert qc.contract([left, right], inputs, ["open"]).value == pytest.approx(left.squeeze() @ right.squeeze())


def test_thousands_of_labels():
    turn = np.array([[np.cos(0.01), -np.sin(0.01)], [np.sin(0.01), np.cos(0.01)]])
    value = qc.contract([turn] * 5000, [(n, n + 1) for n in range(5000)], (0, 5000)).value
    assert value == pytest.approx(np.linalg.matrix_power(turn, 5000))


def test_traces_scalars_empty_axes_and_disconnected_parts():
    cube, row = noise(RANDOM, (3, 3, 5)), noise(RANDOM, 4)
    assert qc.contract([cube, 2, row], ["iij", "", "k"], "kj").value == pytest.approx(
        2 * np.einsum("iij,k->kj", cube, row)
    )
    assert qc.contract([row], ["k"], "").value == pytest.approx(row.sum())
    assert np.array_equal(qc.contract([np.ones((2, 0))], ["ij"], "i").value, [0, 0])


@pytest.mark.parametrize(
    "graph", [nx.empty_graph(3), nx.empty_graph(0), nx.disjoint_union(nx.path_graph(3), nx.empty_graph(2))]
)
@pytest.mark.parametrize("route", ["auto", "state", "cones"])
def test_isolated_vertices_and_no_edges(graph, route):
    exact = qaoa_energy(qc.qaoa.Problem.maxcut(graph), [0.4], [0.3])
    assert qc.qaoa.energy(graph, [0.4], [0.3], route=route).value == pytest.approx(exact, abs=1e-6)


def test_result_can_stay_compressed(library):
    network = random_circuit(2, 18, 3, 18)
    result = qc.contract(*network, backend=f"{library}_compressed", tolerance=0.02, compressed_result=True)
    error = np.linalg.norm(qc.decompress(result.value) - einsum(*network))
    assert result.value.ratio > 3
    assert error == pytest.approx(result.report.error_estimate, rel=0.3)
    assert result.report.tolerance_met


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (([np.ones(2)], ["i", "j"], ""), "one list of labels for each array"),
        (([np.ones(2)], ["ij"], ""), "1 axes, but 2 labels"),
        (([np.ones(2), np.ones(3)], "ii", ""), "size 3 in array 1"),
        (([np.ones(2)], "i", "j"), "'j' of the output is on no array"),
        (([np.ones(2)], "i", "ii"), "is repeated"),
        (([np.ones(2)] * 3, "iii", "", [(0, 1), (0, 1)]), "A contraction path"),
        (([np.ones(2)] * 3, [[0]] * 3, "", [[0, 1], [0, 1]]), "A contraction path"),
        (([np.ones(2)] * 2, "ii", "", np.einsum_path("i,i", [1], [1])[0]), "A contraction path"),
        (([np.ones(2), np.array([1, np.nan])], "ii", ""), "Array 1 holds NaN"),
        (([np.full((2,) * 17, np.inf)], [range(17)], ""), "Array 0 holds NaN"),
    ],
)
def test_bad_networks_are_named(network, message):
    with pytest.raises(ValueError, match=message):
        qc.contract(*network)


@pytest.mark.parametrize("arguments", [("i,i->", np.ones(2), np.ones(2)), ([np.ones(2)] * 2, "i,i->", "")])
def test_an_einsum_string_is_named(arguments):
    with pytest.raises(TypeError, match="einsum string"):
        qc.contract(*arguments)
