"""Gradients against finite differences of an independent state vector."""

import concurrent.futures
import math

import networkx as nx
import numpy as np
import pytest

from qtensor_compress import Plan, qaoa
from qtensor_compress.circuits import expectations
from qtensor_compress.circuits.gradients import by_tape, cone_job
from qtensor_compress.cluster import work
from qtensor_compress.driver import planner
from qtensor_compress.kernels import cpu_pass
from qtensor_compress.planning import tape
from qtensor_compress.planning.search import search
from qtensor_compress.qaoa import Problem
from qtensor_compress.storage import ledger
from tests.qaoa.reference import finite_differences, regular, with_fields
from tests.support.emulator import EmulatedGpu

ROUTES = pytest.mark.parametrize("route", ["cones", "state"])
SLOW_TAPES = pytest.mark.filterwarnings("ignore:This gradient will take")
GAMMA, BETA = (0.4, 0.7, -0.3), (0.5, -0.3, 0.2)
SMALL = {
    "one qubit": Problem.from_terms([(1, [0])]),
    "an idle vertex and a zero weight": Problem.from_edges([(0, 1, 2), (1, 2, 0)], range(4)),
    "weighted": regular(8, weighted=True),
    "fields": with_fields(7),
    "wide terms": Problem.from_terms([(0.3, range(10)), (0.7, range(2, 9)), (-1, [0, 3, 4]), (0.5, [1])]),
}
STATES = {"symmetric": regular(18), "fields": with_fields(17)}
# More than one chunk of a GPU each. A vertex of the dense graph has more phases than one table holds.
MEASURED = {
    "dense": regular(15, degree=12, weighted=True),
    "wide terms": Problem.from_terms([(0.3, range(14)), (0.7, range(5, 13)), (-1, [0, 3, 13]), (0.5, [1])]),
}
WIDE = Problem.maxcut(nx.complete_graph(16))  # one cone, with the whole circuit in it
CLIQUE = Problem.maxcut(nx.complete_graph(19))


def flat(result):
    return np.array([result.value, *result.d_gamma, *result.d_beta])


def check(problem, layers, accuracy=1e-5, **options):
    result = qaoa.gradient(problem, GAMMA[:layers], BETA[:layers], **options)
    error = np.linalg.norm(flat(result) - finite_differences(problem, GAMMA[:layers], BETA[:layers]))
    assert error <= accuracy * problem.scale
    assert result.report.peak_bytes <= result.report.budget_bytes
    assert not ledger.held()
    return result.report, error


@ROUTES
@pytest.mark.parametrize("name", SMALL)
def test_small_problems_match_finite_differences(library, route, name):
    check(SMALL[name], 3, route=route, backend=library)


@pytest.mark.parametrize("name", STATES)
def test_state_matches_finite_differences(library, name):
    report, _ = check(STATES[name], 2, route="state", backend=library)
    assert report.route == "adjoint"
    assert report.peak_bytes <= report.predicted_peak_bytes


@pytest.mark.parametrize("name", STATES)
def test_compressed_state_keeps_the_tolerance_and_its_estimate(library, name):
    report, error = check(STATES[name], 2, 1e-3, route="state", backend=f"{library}_compressed", compress_above=14)
    assert report.compressed_tensors >= 4 and report.ratio > 1.5
    assert report.error_estimate / 10 < error < 3 * report.error_estimate


def test_the_estimate_allows_for_a_cost_that_varies_widely():
    """In this state the cost's deviation is four times a uniform state's."""
    job = (Problem.maxcut(nx.complete_graph(20)), *qaoa.fixed_angles(5))
    exact = flat(qaoa.gradient(*job, route="state", backend="numpy"))
    options = {"route": "state", "backend": "numpy_compressed", "compress_above": 16}
    results = [qaoa.gradient(*job, seed=seed, **options) for seed in range(5)]
    errors = np.array([np.linalg.norm(flat(result) - exact) for result in results])
    assert all(result.report.compressed_tensors and result.report.tolerance_met for result in results)
    assert 0.3 < np.mean(errors / [result.report.error_estimate for result in results]) < 1.5
    assert errors.max() < 1e-3 * job[0].scale


@pytest.fixture
def only(monkeypatch):
    """Rules out the closed form, and all methods but those named. It neither takes plans nor leaves any."""

    def rule_out_all_but(*names):
        planner._cache.clear()
        for name in cone_job.METHODS.keys() - set(names):
            monkeypatch.setattr(cone_job.METHODS[name], "least_seconds", lambda *_: math.inf)

    monkeypatch.setattr(expectations, "layer_of", lambda _: None)
    monkeypatch.setattr(cone_job, "_planned", {})
    yield rule_out_all_but
    planner._cache.clear()


@pytest.fixture
def on_the_device(monkeypatch, only):
    """Makes the host look slow, so that a small tape is worth the launches."""
    only("tape")
    monkeypatch.setattr(tape, "_HOST_SECONDS", 1e-6)


@pytest.fixture
def by_trips(only):
    only("trip")


@pytest.fixture
def by_steps(monkeypatch, only):
    only("tape", "steps")
    monkeypatch.setattr(tape, "_SLICE_SECONDS", 10)


@pytest.mark.parametrize("name", SMALL)
def test_round_trips_of_small_cones_match_finite_differences(library, by_trips, name):
    report, _ = check(SMALL[name], 2, route="cones", backend=library)
    assert report.moved_bytes and report.peak_bytes <= report.predicted_peak_bytes


@pytest.mark.parametrize("name", MEASURED)
def test_each_set_of_kernels_measures_on_the_way_back(kernels, name):
    check(MEASURED[name], 3, route="state", backend=kernels)


@pytest.mark.parametrize("layers", [1, 2])
def test_a_shallow_state_is_whole_only_at_its_turn(kernels, layers):
    """Most of a ring's last mixers come before its last qubit joins."""
    report, _ = check(Problem.maxcut(nx.cycle_graph(16)), layers, route="state", backend=kernels)
    assert report.moved_bytes < 12 * (8 << 15)


def test_mixers_of_no_turn_and_of_a_quarter_turn_are_undone(kernels):
    """A measuring pass takes cos β out of a mixer, and is left with tan β."""
    job = (SMALL["fields"], (0.4, 0.7, -0.3, 0.6), (0.0, np.pi / 2, 0.3, -np.pi / 2))
    result = qaoa.gradient(*job, route="state", backend=kernels)
    assert flat(result) == pytest.approx(finite_differences(*job), abs=1e-5 * job[0].scale)


def test_one_pass_measures_many_layers(kernels):
    job = (Problem.from_terms([(0.7, [0])]), tuple(np.linspace(0.1, 0.9, 70)), tuple(np.linspace(0.8, 0.2, 70)))
    result = qaoa.gradient(*job, route="state", backend=kernels)
    assert flat(result) == pytest.approx(finite_differences(*job), abs=1e-4)


def test_amplitudes_of_one_size_do_not_bias_the_sums(library):
    check(Problem.from_terms([(1, range(14)), (0.2, [0, 1])]), 1, route="state", backend=library)


def test_an_energy_needs_no_measuring_kernel(emulated, monkeypatch):
    launch, sources = EmulatedGpu.launch, set()

    def noted(device, kernel, *arguments):
        sources.add(dict(kernel.macros)["MEASURES"])
        launch(device, kernel, *arguments)

    monkeypatch.setattr(EmulatedGpu, "launch", noted)
    variant, unmeasured = cpu_pass.variant, set()
    monkeypatch.setattr(cpu_pass, "variant", lambda *absent: unmeasured.add(absent[1]) or variant(*absent))
    for backend in ("numpy", "cupy"):
        qaoa.energy(regular(8), GAMMA, BETA, route="state", backend=backend)
    assert sources == {0}
    assert unmeasured == {True}


def test_the_cuda_kernels_give_the_gradient(emulated):
    report, _ = check(regular(14), 1, 1e-3, route="state", backend="cupy_compressed", compress_above=10)
    assert report.device == "gpu" and report.compressed_tensors


def test_a_wide_cone_gives_way_to_the_state():
    job = (regular(20, degree=6), GAMMA[:2], BETA[:2])
    assert qaoa.gradient_plan(*job, backend="numpy").route == "adjoint"


def test_a_cone_that_spans_its_graph_needs_no_tape(library):
    report, _ = check(WIDE, 2, route="cones", backend=library)
    # A tape of this cone holds dozens of states.
    assert report.route == "cones" and report.peak_bytes <= report.predicted_peak_bytes < 8 * (8 << 16)


def test_a_cone_makes_its_state_again_where_it_cannot_be_kept(library, by_trips):
    """The cone is narrower than its state, so that the energy's plan is not sliced in either budget."""
    problem = Problem.maxcut(nx.complete_bipartite_graph(3, 13))
    options = {"route": "cones", "backend": library, "threads": 1}
    kept, _ = check(problem, 2, **options)
    again, _ = check(problem, 2, memory=kept.predicted_peak_bytes - 1, **options)
    assert again.moved_bytes > kept.moved_bytes and again.slices == 1


def test_round_trips_follow_the_weights_under_a_reused_plan(by_trips):
    options = {"route": "cones", "backend": "numpy"}
    one, other = (Problem.from_terms([(w, [0, 1]), (2 * w, [1, 2]), (0.5, [2, 3])]) for w in (0.3, -0.8))
    plan = qaoa.gradient_plan(one, [0, 0], [0, 0], **options)
    for problem in (one, other):
        assert check(problem, 2, plan=plan, **options)[0].moved_bytes


def test_wide_cones_match_finite_differences(library, on_the_device):
    report, _ = check(WIDE, 2, route="cones", backend=library)
    assert report.moved_bytes and report.peak_bytes <= report.predicted_peak_bytes


@pytest.mark.parametrize("memory", ["1GiB", "100KiB"])
@pytest.mark.parametrize("name", ["weighted", "fields", "wide terms"])
def test_tapes_on_searched_trees_match_finite_differences(only, monkeypatch, name, memory):
    only("tape")
    monkeypatch.setattr(search, "_TAPE_RUNS", math.inf)
    search.tree_for_tape.cache_clear()
    check(SMALL[name], 2, route="cones", backend="numpy", memory=memory, tolerance=0)
    assert any(one.tape.tree.path != cone.path for cone, own in cone_job._planned.items() for one in own.values())


def test_a_tape_uploads_the_middling_tensors_that_it_keeps_on_the_host(library, on_the_device, monkeypatch):
    made = []

    def plan_tape(source, *_):
        made.append(tape.Tape(source, source.sliced, source.tree, 13))
        return made[-1]

    monkeypatch.setattr(by_tape, "plan_tape", plan_tape)
    graph = nx.circulant_graph(13, [1, 3, 4]) if library == "numpy" else nx.circulant_graph(18, [1, 4, 7])
    check(Problem.maxcut(graph), 2, route="cones", backend=library)
    assert any(pair.uploaded for one in made for step in one.pairs.values() for pair in (step.forward, *step.backward))


def test_a_tape_is_sliced_to_fit_the_budget(library, on_the_device):
    whole, _ = check(WIDE, 2, route="cones", backend=library)
    sliced, _ = check(WIDE, 2, route="cones", backend=library, memory=whole.peak_bytes * 3 // 4)
    assert sliced.slices > whole.slices


@SLOW_TAPES
@pytest.mark.parametrize("name", SMALL)
def test_complex_steps_of_small_cones_match_finite_differences(by_steps, name):
    report, error = check(SMALL[name], 3, 1e-4, route="cones", backend="numpy")
    assert error < report.float32_estimate


def test_a_sliced_dense_cone_takes_two_contractions_for_each_layer(library):
    problem, options = CLIQUE, {"route": "cones", "backend": library, "strategy": "slice", "memory": "2MiB"}
    report, error = check(problem, 2, 1e-3, **options)
    energy = qaoa.energy(problem, GAMMA[:2], BETA[:2], **options).report
    assert report.slices == energy.slices > 1 and report.peak_bytes == energy.peak_bytes
    assert report.moved_bytes == 4 * energy.moved_bytes > 0
    assert report.float32_estimate / 30 < error < 2 * report.float32_estimate


@SLOW_TAPES
def test_complex_steps_allow_for_mixers_that_turn_a_wide_term_together(by_steps):
    job, options = (Problem.from_terms([(1, range(40))]), [0.7], [np.pi / 4]), {"route": "cones", "backend": "numpy"}
    stepped, exact = (qaoa.gradient(*job, tolerance=tolerance, **options) for tolerance in (1e-2, 0))
    assert 0 < np.linalg.norm(flat(stepped) - flat(exact)) < stepped.report.float32_estimate
    assert "Complex steps" in str(stepped.report) and not exact.report.notes


def test_a_tolerance_that_complex_steps_cannot_keep_rules_them_out(by_steps):
    with pytest.warns(RuntimeWarning, match=r"will take about .* as long as [\d,]+ energies.* looser tolerance"):
        report, _ = check(SMALL["weighted"], 2, 1e-6, route="cones", backend="numpy", tolerance=1e-5)
    assert not report.float32_estimate


@pytest.mark.parametrize("begun_by_steps", [False, True])
def test_a_cone_is_resumed_in_the_way_that_it_was_begun(by_steps, monkeypatch, tmp_path, begun_by_steps):
    """A few slices by steps and the others by a tape would not add up."""

    def choose(steps):
        monkeypatch.setattr(tape, "_SLICE_SECONDS", 10 * steps)
        monkeypatch.setattr("qtensor_compress.circuits.gradients.by_steps._FAIR_RUNS", 5 if steps else 1e9)

    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(work, "_LEAST_PART_SECONDS", 1e-9)
    problem, options = regular(10, degree=5), {"route": "cones", "backend": "numpy"}
    options["plan"] = qaoa.plan(problem, GAMMA[:2], BETA[:2], memory=60_000, **options)
    choose(begun_by_steps)
    with pytest.raises(KeyboardInterrupt):
        check(problem, 2, checkpoint=tmp_path, progress=interrupt, **options)
    choose(not begun_by_steps)
    report, _ = check(problem, 2, 1e-4, checkpoint=tmp_path, **options)
    assert report.resumed_parts and report.slices > 1
    assert bool(report.float32_estimate) == begun_by_steps


def test_a_search_by_complex_steps_converges(by_steps):
    found = qaoa.optimize(nx.petersen_graph(), p=1, route="cones", backend="numpy")
    assert found.converged and found.report.float32_estimate
    assert found.value == pytest.approx(15 * (0.5 + 1 / 27**0.5), abs=1e-4)


def test_a_compressed_cone_that_spans_its_graph_needs_no_tape(library, by_trips):
    report, error = check(WIDE, 2, 1e-3, route="cones", backend=f"{library}_compressed", compress_above=13)
    assert report.compressed_tensors and report.ratio > 1.5
    assert report.predicted_peak_bytes < report.dense_peak_bytes < 8 * (8 << 16)
    assert report.error_estimate / 10 < error < 4 * report.error_estimate


def test_a_compressed_tape_keeps_the_tolerance(library, on_the_device):
    report, error = check(WIDE, 2, 1e-3, route="cones", backend=f"{library}_compressed", compress_above=13)
    assert report.compressed_tensors and report.ratio > 1.5
    assert error < 4 * report.error_estimate


@ROUTES
def test_saved_plans_checkpoints_and_executors_serve_gradients(route, tmp_path):
    problem, options = SMALL["weighted"], {"route": route, "backend": "numpy"}
    qaoa.gradient_plan(problem, [0, 0], [0, 0], **options).save(tmp_path / "plan.json")
    plan = Plan.load(tmp_path / "plan.json")
    assert route.rstrip("s") in str(plan)
    with concurrent.futures.ThreadPoolExecutor(2) as executor:
        check(problem, 2, plan=plan, executor=executor, checkpoint=tmp_path / "parts", **options)
    assert check(problem, 2, checkpoint=tmp_path / "parts", **options)[0].resumed_parts


@ROUTES
def test_a_budget_too_small_is_refused(route):
    with pytest.raises(MemoryError, match="budget"):
        qaoa.gradient(regular(8), GAMMA, BETA, route=route, backend="numpy", memory=2000)


@pytest.mark.parametrize("kib", range(48, 80, 4))
def test_a_tape_is_sliced_as_far_as_it_takes(kib):
    problem = Problem.maxcut(nx.complete_bipartite_graph(5, 5))
    check(problem, 2, route="cones", backend="numpy", threads=1, memory=kib << 10, tolerance=0)


def test_a_tape_that_is_refused_names_the_budget_that_was_given():
    with pytest.raises(MemoryError, match=r"budget of 32 KiB, no slicing lets this gradient"):
        qaoa.gradient(regular(10, degree=5), GAMMA, BETA, route="cones", backend="numpy", memory="32KiB", tolerance=0)


def test_without_terms_the_gradient_is_zero():
    assert not flat(qaoa.gradient(nx.empty_graph(3), GAMMA, BETA)).any()


def test_without_layers_there_is_no_gradient():
    with pytest.raises(ValueError, match="at least one layer"):
        qaoa.gradient(regular(8), [], [])


@pytest.mark.parametrize("weight", [1e-200, 1e200])
def test_weights_whose_square_leaves_the_floats_are_refused(weight):
    with pytest.raises(ValueError, match="square of the weights"):
        qaoa.gradient([(weight, (0, 1))], [0.3 / weight], [0.2], backend="numpy")
