import itertools

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from benchmarks.cases import cases
from qtensor_compress.backend.totals import Totals
from qtensor_compress.driver import network_job
from tests.support.reference import einsum, qaoa_energy, random_circuit


def test_error_bars_are_true_and_not_inflated(library):
    scores = []
    for seed, opened in itertools.product(range(10), (0, 4)):
        network = random_circuit(seed, 12, 8, opened)
        result = qc.contract(*network, backend=f"{library}_compressed", compress_above=5, tolerance=0.01, seed=seed)
        exact = einsum(*network)
        error = np.linalg.norm(result.value - exact)
        assert result.report.compressed_tensors
        assert result.report.tolerance_met
        assert error < 0.03 * np.linalg.norm(exact)
        scores.append(error / result.report.error_estimate)
    assert np.mean(np.array(scores) < 3) >= 0.95
    assert np.median(scores) > 0.4


@pytest.mark.parametrize(
    ("graph", "angles", "tolerance", "above", "least"),
    [
        pytest.param(nx.complete_graph(18), ([0.15], [-0.35]), 1e-4, 14, 0.4, id="the cost varies widely"),
        pytest.param(nx.grid_2d_graph(4, 5), qc.qaoa.fixed_angles(6), 1e-2, 18, 0.2, id="a deep state rounds coarsely"),
        pytest.param(
            nx.grid_2d_graph(4, 5), qc.qaoa.fixed_angles(2), 1e-2, 12, 0.1, id="it bounds a growing state's bias"
        ),
    ],
)
def test_the_error_bar_of_a_state_is_true_where(library, graph, angles, tolerance, above, least):
    problem, lossy = qc.qaoa.Problem.maxcut(graph), {"backend": f"{library}_compressed", "compress_above": above}
    runs = [qc.qaoa.energy(problem, *angles, route="state", tolerance=tolerance, seed=n, **lossy) for n in range(12)]
    errors = np.array([run.value for run in runs]) - qaoa_energy(problem, *angles)
    assert all(run.report.compressed_tensors for run in runs)
    assert least < np.sqrt(np.mean(errors**2)) / runs[0].report.error_estimate < 2.2


def test_light_cones_report_their_error(library):
    problem, angles = qc.qaoa.Problem.maxcut(nx.random_regular_graph(3, 14, seed=2)), qc.qaoa.fixed_angles(3)
    result = qc.qaoa.energy(problem, *angles, route="cones", backend=f"{library}_compressed", compress_above=6)
    assert result.report.compressed_tensors
    assert result.report.estimate_seconds > 0
    assert abs(result.value - qaoa_energy(problem, *angles)) < 4 * result.report.error_estimate < 0.042


@pytest.mark.parametrize("case", list(itertools.islice(cases(-2), 1, None, 12)), ids=lambda case: case.name)
def test_part_of_the_suite(library, case):
    exact = case.run(backend=library)
    budget = max(2 << 20, int(case.share * exact.report.predicted_peak_bytes))
    result = case.run(backend=f"{library}_compressed", memory=budget, tolerance=case.tolerance)
    assert result.report.peak_bytes <= budget
    assert np.linalg.norm(result.value - exact.value) <= case.tolerance * (case.scale or np.linalg.norm(exact.value))


def test_a_miss_is_tightened_and_said(monkeypatch):
    monkeypatch.setattr(network_job, "_GROWTH_OF_MANY", 0.01)
    network = random_circuit(1, 12, 8, 6)
    result = qc.contract(*network, backend="numpy_compressed", compress_above=5, tolerance=1.1e-3)
    assert "tighter bounds" in result.report.notes[0]
    assert np.linalg.norm(result.value - einsum(*network)) < 1.1e-3 * np.linalg.norm(result.value)


def test_estimate_can_be_turned_off_and_the_seed_decides_the_value():
    network, options = (
        random_circuit(1, 12, 8, 0),
        {"backend": "numpy_compressed", "compress_above": 5, "tolerance": 0.1},
    )
    first, again, other = (qc.contract(*network, estimate=False, seed=seed, **options) for seed in (1, 1, 2))
    assert first.value == again.value != other.value
    assert (first.report.error_estimate, first.report.tolerance_met, first.report.estimate_seconds) == (None, None, 0)


def test_float32_rounding_is_estimated(library):
    for seed in range(4):
        network = random_circuit(seed, 18, 10, 14)
        result = qc.contract(*network, backend=library)
        error = np.linalg.norm(result.value - einsum(*network))
        assert result.report.tolerance_met
        assert 0.2 < error / result.report.float32_estimate < 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("small", [1e-2, 1e-5, 1e-6])
def test_picking_small_entries_loses_nothing_even_where_their_squares_underflow(kernels, small):
    large = np.random.default_rng(0).random((2,) * 17)
    large *= small ** np.bitwise_count(np.arange(32)).reshape((2,) * 5 + (1,) * 12)
    result = qc.contract([large, *[[0, 1]] * 5], [range(17), *([n] for n in range(5))], range(5, 17), backend=kernels)
    assert np.linalg.norm(result.value - large[(1,) * 5]) < 1e-6 * np.linalg.norm(result.value)
    assert (
        0 < result.report.error_estimate + (result.report.float32_estimate or 0) < 1e-6 * np.linalg.norm(result.value)
    )


@pytest.mark.parametrize("weight", [1e-170, 1e170])
def test_weights_whose_squares_leave_float64_scale_the_result(weight):
    options = {"route": "state", "backend": "numpy_compressed", "compress_above": 9}
    plain, scaled = (
        qc.qaoa.energy(
            qc.qaoa.Problem.from_terms((w, edge) for edge in nx.cycle_graph(18).edges),
            [0.3 / w] * 6,
            [0.4] * 6,
            **options,
        )
        for w in (1.0, weight)
    )
    assert scaled.report.compressed_tensors and scaled.value / weight == pytest.approx(plain.value, abs=1e-2)
    assert scaled.report.error_estimate / weight == pytest.approx(plain.report.error_estimate, rel=0.1)


@pytest.mark.parametrize(("gamma", "beta"), [(np.pi / 8, np.pi / 2), (np.pi, 0), (3.141593, 1.570796)])
def test_light_cones_bear_angles_that_leave_only_rounding_residue(library, gamma, beta):
    job = (nx.random_regular_graph(3, 22, seed=0), [gamma] * 3, [beta] * 3)
    assert qc.qaoa.energy(*job, route="cones", backend=library).value == pytest.approx(16.5, abs=1e-4)


def test_a_tape_bears_them_too(library):
    job = (nx.random_regular_graph(5, 18, seed=2), [np.pi / 2] * 2, [np.pi / 4] * 2)
    taped = qc.qaoa.gradient(*job, route="cones", backend=f"{library}_compressed", compress_above=8)
    exact = qc.qaoa.gradient(*job, route="state", backend=library)
    assert [taped.value, *taped.d_gamma] == pytest.approx([exact.value, *exact.d_gamma], abs=0.045)


def test_seeds_that_happen_to_agree_do_not_end_the_estimate():
    circuit = pytest.importorskip("qiskit.circuit.random").random_circuit(18, 10, max_operands=3, seed=1)
    options = {"backend": "numpy_compressed", "compress_above": 10, "tolerance": 3e-2}
    runs = [qc.amplitude(circuit, "010000000000000001", [4, 16, 2], seed=seed, **options) for seed in range(30)]
    assert all(run.report.compressed_tensors for run in runs)
    assert all(run.report.error_estimate > 0 for run in runs)


def test_a_given_plan_says_which_options_it_overrules():
    job = (nx.random_regular_graph(3, 16, seed=1), *qc.qaoa.fixed_angles(3))
    options = {"backend": "numpy_compressed", "route": "state", "compress_above": 10, "tolerance": 0.1}
    options |= {"plan": qc.qaoa.plan(*job, **options), "estimate": False}
    assert not qc.qaoa.energy(*job, **options).report.notes
    assert "for a tolerance of 0.1, not 1e-05" in str(qc.qaoa.energy(*job, **options | {"tolerance": 1e-5}).report)
    assert "compress_above had no effect" in str(qc.qaoa.energy(*job, **options | {"compress_above": 8}).report)


@pytest.mark.parametrize(("option", "error"), [({"progress": True}, TypeError), ({"scale": "1"}, ValueError)])
def test_an_option_of_the_wrong_type_is_named(option, error):
    with pytest.raises(error, match=f"{next(iter(option))} must be"):
        qc.contract([np.ones(2)], ["i"], "", backend="numpy", **option)


@pytest.mark.parametrize("route", ["cones", "state"])
def test_the_estimate_holds_at_any_tolerance(route):
    graph, angles = nx.random_regular_graph(3, 18, seed=1), qc.qaoa.fixed_angles(2)
    result = qc.qaoa.energy(graph, *angles, backend="numpy_compressed", route=route, compress_above=5, tolerance=1e300)
    error = abs(result.value - qaoa_energy(qc.qaoa.Problem.maxcut(graph), *angles))
    assert result.report.compressed_tensors and error < 4 * result.report.error_estimate


def test_totals_show_a_miss_without_compression():
    totals = Totals()
    totals.add(qc.Report(tolerance_met=False), "network")
    assert "1 ABOVE THE TOLERANCE" in str(totals)
