"""One layer in closed form, against a state vector, against networks, and beside plans saved with networks."""

import concurrent.futures
import multiprocessing
import shutil
import tracemalloc
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from qtensor_compress import Plan, qaoa
from qtensor_compress.circuits import expectations
from qtensor_compress.circuits.cones import closed_form, merging
from qtensor_compress.qaoa import Problem
from tests.qaoa import reference

FIXTURES = Path(__file__).parents[1] / "stored" / "older"
SAVED = Problem.from_terms([(0.5, (0, 1)), (-1.5, (1, 2)), (0.75, (0,))])
PROBLEMS = {
    "one field": Problem.from_terms([(1, [0])]),
    "an idle vertex and a zero weight": Problem.from_edges([(0, 1, 2), (1, 2, 0)], range(4)),
    "a clique": Problem.maxcut(nx.complete_graph(7)),
    "weighted": reference.regular(10, degree=5, weighted=True),
    "fields": reference.with_fields(7),
}
ANGLES = [(0.3, 0.4), (-1.7, 2.2), (np.pi / 2, np.pi / 8), (np.pi / 4, np.pi / 4), (0.0, 0.3)]


def dense(vertices, edges):
    graph, rng = nx.gnm_random_graph(vertices, edges, seed=0), np.random.default_rng(0)
    return Problem.from_terms((rng.normal(), qubits) for qubits in (*graph.edges, *((n,) for n in graph)))


@pytest.fixture
def no_networks(monkeypatch):
    monkeypatch.delattr(merging, "numbered_cone")


@pytest.mark.parametrize(("gamma", "beta"), ANGLES)
@pytest.mark.parametrize("name", PROBLEMS)
def test_every_term_matches_a_state_vector(no_networks, name, gamma, beta):
    problem = PROBLEMS[name]
    chances = reference.probabilities(problem, [gamma], [beta])
    alone = (Problem.from_terms([term], labels=range(problem.qubits)) for term in problem.terms)
    wanted = np.add([chances @ reference.costs(term) for term in alone], problem.term_constants)
    result = qaoa.energy(problem, gamma, beta, backend="numpy")
    assert result.terms == pytest.approx(wanted, abs=1e-13)
    assert (result.report.route, result.report.tolerance_met) == ("cones", True)


def test_a_graph_of_many_parts_matches_its_networks(monkeypatch):
    problem = dense(70, 200)
    monkeypatch.setattr(closed_form, "_PART_NEIGHBOURS", 7)
    closed = qaoa.energy(problem, 0.3, 0.4, backend="numpy")
    monkeypatch.setattr(expectations, "layer_of", lambda _: None)
    assert qaoa.plan(problem, 0.3, 0.4, backend="numpy").contractions
    assert closed.terms == pytest.approx(qaoa.energy(problem, 0.3, 0.4, backend="numpy").terms, abs=1e-12)


def test_a_term_of_three_qubits_takes_networks():
    problem = Problem.from_terms([(1, [0, 1, 2]), (0.5, [1, 3]), (-0.3, [2])])
    result = qaoa.energy(problem, 0.3, 0.4, route="cones", backend="numpy")
    assert result.value == pytest.approx(reference.energy(problem, [0.3], [0.4]))


def test_a_dense_graph_keeps_a_small_budget_with_all_that_is_cached(no_networks):
    problem = dense(800, 19000)
    tracemalloc.start()
    try:
        batch = qaoa.energies(problem, [[1e-6], [2e-6]], [0.4], backend="numpy", memory="64MiB")
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 32 << 20
    # To first order in γ, a coupling c gives 2 γ c² sin 4β, and a field 2 γ c² sin 2β.
    slope = sum(2 * c**2 * np.sin(0.8 * len(qubits)) for c, qubits in problem.terms)
    assert batch.value == pytest.approx([1e-6 * slope, 2e-6 * slope], rel=1e-6)


def test_a_tolerance_near_that_of_doubles_needs_no_other_route(no_networks):
    problem = PROBLEMS["fields"]
    result = qaoa.energy(problem, 0.3, 0.4, tolerance=1e-13)
    assert result.value == pytest.approx(reference.energy(problem, [0.3], [0.4]), abs=1e-13 * problem.scale)


def test_parts_are_spread_saved_and_counted(tmp_path):
    job, fractions = (dense(200, 3000), 0.1, 0.4), []
    serial = qaoa.energy(*job, backend="numpy", progress=fractions.append)
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        spread = qaoa.energy(*job, backend="numpy", executor=pool, checkpoint=tmp_path)
    resumed = qaoa.energy(*job, backend="numpy", checkpoint=tmp_path)
    assert serial.value == spread.value == resumed.value
    assert resumed.report.resumed_parts == len(fractions) > 1 and fractions[-1] == pytest.approx(1)


def test_its_plan_is_saved_and_serves_no_other_depth(tmp_path):
    qaoa.plan(SAVED, 0.1, 0.1, backend="numpy").save(tmp_path / "plan.json")
    options = {"plan": tmp_path / "plan.json", "backend": "numpy"}
    assert qaoa.energy(SAVED, 0.3, 0.4, **options).value == pytest.approx(reference.energy(SAVED, [0.3], [0.4]))
    with pytest.raises(ValueError, match="another problem, depth"):
        qaoa.energy(SAVED, [0.3, 0.1], [0.4, 0.1], **options)


def test_a_plan_of_the_whole_state_is_followed():
    plan = qaoa.plan(SAVED, 0.3, 0.4, route="state", backend="numpy")
    assert qaoa.energy(SAVED, 0.3, 0.4, plan=plan, backend="numpy").report.route == "state"


def test_a_plan_that_was_saved_with_networks_runs_them():
    options = {"plan": Plan.load(FIXTURES / "one_layer_cones_plan.json"), "backend": "numpy"}
    result = qaoa.energy(SAVED, 0.7, 0.2, **options)
    assert result.value == pytest.approx(reference.energy(SAVED, [0.7], [0.2])) and result.report.peak_bytes
    with pytest.raises(ValueError, match="another problem"):
        qaoa.energy(PROBLEMS["fields"], 0.7, 0.2, **options)


def test_a_checkpoint_that_was_begun_with_networks_resumes(tmp_path):
    directory = shutil.copytree(FIXTURES / "one_layer_cones_checkpoint", tmp_path / "parts")
    max(directory.glob("parts-*")).unlink()
    result = qaoa.energy(SAVED, 0.3, 0.4, route="cones", backend="numpy", checkpoint=directory)
    assert 0 < result.report.resumed_parts < len(SAVED.terms)
    assert result.value == pytest.approx(reference.energy(SAVED, [0.3], [0.4]))


def test_an_angle_that_overflows_is_refused():
    with pytest.raises(ValueError, match="more than a float can hold"):
        qaoa.energy([(1e200, [0, 1])], 1e200, 0.4)
