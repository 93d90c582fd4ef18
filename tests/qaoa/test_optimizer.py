import csv
import json

import networkx as nx
import numpy as np
import pytest

from qtensor_compress import qaoa
from qtensor_compress.qaoa import Problem
from qtensor_compress.qaoa.search import METHODS
from qtensor_compress.qaoa.starts import first_angles
from tests.qaoa import reference


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_known_optimum_of_a_ring(method):
    """Depth p cuts (2p + 1) / (2p + 2) of a long ring's edges."""
    result = qaoa.optimize(nx.cycle_graph(8), p=2, method=method.lower(), max_evaluations=400, backend="numpy")
    assert result.converged and result.value == pytest.approx(8 * 5 / 6, abs=2e-3)


@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_the_unit_of_the_weights_does_not_matter(weight):
    ring = Problem.from_edges([(n, (n + 1) % 8, weight) for n in range(8)], range(8))
    assert qaoa.optimize(ring, p=2, backend="numpy").value == pytest.approx(weight * 8 * 5 / 6, rel=1e-5)


@pytest.mark.parametrize("route", ["cones", "state"])
def test_an_ising_energy_goes_down_to_a_stationary_point(library, route):
    problem = reference.with_fields(8)
    result = qaoa.optimize(problem, p=2, route=route, backend=library)
    value, *slopes = reference.finite_differences(problem, result.gamma, result.beta)
    assert value == pytest.approx(result.value, abs=1e-4) and value < result.history[0].value < problem.constant
    assert result.converged and np.linalg.norm(slopes) < 2e-3 * problem.scale
    assert qaoa.optimize(problem, p=1, maximize=True, route=route, backend=library).value > problem.constant


def test_a_search_on_a_compressed_state_reaches_the_exact_optimum(library):
    job = {"problem": reference.regular(18), "gamma": [0.2, 0.5], "beta": [0.3, 0.1], "route": "state"}
    lossy = qaoa.optimize(**job, backend=f"{library}_compressed", compress_above=14)
    assert lossy.report.compressed_tensors
    assert lossy.value == pytest.approx(qaoa.optimize(**job, backend=library).value, abs=1e-3 * 27)


def labs(length):
    pairs = ((i, j, k) for k in range(1, length) for i in range(length - k) for j in range(length - k))
    return Problem.from_terms((1, (i, i + k, j, j + k)) for i, j, k in pairs)


def test_the_depth_alone_leads_to_the_published_energy_of_labs():
    """A descent from the angles that QOKit publishes ends at 40.7. Random strings give 91."""
    problem = labs(14)
    result = qaoa.optimize(problem, p=4, backend="numpy")
    assert problem.constant == 91 and result.converged and result.value < 41
    assert result.value == pytest.approx(reference.energy(problem, result.gamma, result.beta), abs=1e-3)


@pytest.mark.parametrize("maximize", [False, True])
def test_terms_of_many_qubits_get_a_start_that_suits_them(maximize):
    rng = np.random.default_rng(0)
    problem = Problem.from_terms((rng.normal(), rng.permutation(10)[:6]) for _ in range(40))
    result = qaoa.optimize(problem, p=1, maximize=maximize, backend="numpy")
    assert result.converged and (1 if maximize else -1) * result.value > 0.5 * reference.costs(problem).std()


def test_the_fixed_angles_stay_the_start_where_they_are_the_best():
    result = qaoa.optimize(nx.heawood_graph(), p=2, backend="numpy")
    assert result.history[0].gamma == pytest.approx(qaoa.fixed_angles(2)[0])
    assert result.converged and result.value / 21 == pytest.approx(0.75590641, abs=1e-6)
    assert sum(evaluation.gradient_norm is not None for evaluation in result.history) <= 3


@pytest.mark.parametrize("start", [([0, 0], [0, 0]), first_angles(labs(14), 4, False)], ids=["saddle", "plateau"])
def test_an_energy_like_that_of_random_strings_is_not_called_converged(start):
    result = qaoa.optimize(labs(14), None, *start, backend="numpy")
    assert result.value > 88 and not result.converged
    assert "no better than random strings, whose mean is 91" in result.message


def test_a_search_resumes_with_more_evaluations_than_it_had(tmp_path):
    job = {"problem": labs(8), "p": 3, "backend": "numpy"}
    qaoa.optimize(**job, max_evaluations=6, checkpoint=tmp_path)
    resumed = qaoa.optimize(**job, checkpoint=tmp_path)
    assert resumed.report.resumed_parts and resumed.value == qaoa.optimize(**job, checkpoint=tmp_path / "new").value


def test_the_plan_of_a_gradient_serves_a_search_from_the_depth_alone():
    job = {"problem": labs(8), "route": "state", "backend": "numpy"}
    plan = qaoa.gradient_plan(**job, gamma=[0, 0], beta=[0, 0])
    assert qaoa.optimize(**job, p=2, plan=plan).value == pytest.approx(qaoa.optimize(**job, p=2).value)


def test_the_history_is_saved_as_json_and_csv(tmp_path):
    seen, fractions = [], []
    ring = nx.cycle_graph(8)
    result = qaoa.optimize(
        ring, gamma=[0.1], beta=[0.1], max_evaluations=3, callback=seen.append, progress=fractions.append
    )
    assert not result.converged and seen == result.history and len(seen) == 3
    assert fractions == sorted(fractions) and fractions[-1] == 1
    for name in ("history.json", "history.csv"):
        result.history.save(tmp_path / name)
    rows = [*csv.DictReader((tmp_path / "history.csv").read_text().splitlines())]
    for row, entry in zip(rows, json.loads((tmp_path / "history.json").read_text()), strict=True):
        assert [float(row[name]) for name in ("value", "gamma_1", "beta_1")] == [
            entry["value"],
            *entry["gamma"],
            *entry["beta"],
        ]
        assert entry["value"] == pytest.approx(reference.energy(Problem.maxcut(ring), entry["gamma"], entry["beta"]))


def test_a_callback_can_stop_the_search():
    result = qaoa.optimize(nx.cycle_graph(8), p=1, callback=lambda _: next(iter(())))
    assert len(result.history) == 1 and not result.converged


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"p": 0},
        {"gamma": [1]},
        {"p": 2, "gamma": [1], "beta": [1]},
        {"p": 1, "method": "magic"},
        {"p": 1, "max_evaluations": 0},
    ],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError):
        qaoa.optimize(nx.cycle_graph(8), **arguments)
