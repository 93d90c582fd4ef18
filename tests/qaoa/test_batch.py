import numpy as np
import pytest

from qtensor_compress import qaoa
from qtensor_compress.driver import planner
from tests.qaoa import reference


@pytest.mark.parametrize("route", ["cones", "state"])
def test_a_grid_of_angles_takes_one_plan(library, route, monkeypatch):
    searches, search = [], planner._best
    monkeypatch.setattr(planner, "_best", lambda *arguments: searches.append(1) or search(*arguments))
    problem, rng, fractions = reference.with_fields(8), np.random.default_rng(0), []
    gammas, betas = rng.normal(size=(3, 1, 2)), rng.normal(size=(2, 2))
    result = qaoa.energies(problem, gammas, betas, route=route, backend=library, progress=fractions.append)
    wanted = [[reference.energy(problem, gamma, beta) for beta in betas] for (gamma,) in gammas]
    assert result.value == pytest.approx(np.array(wanted), abs=1e-4)
    assert result.terms.sum(axis=-1) + problem.constant == pytest.approx(result.value)
    assert len(searches) <= 1
    assert fractions == sorted(fractions) and fractions[-1] == pytest.approx(1)


def test_a_large_batch_takes_the_route_that_is_slower_to_plan_and_faster_to_run():
    problem, angles = reference.regular(20), np.linspace([0.1, 0.2], [1, 1], 64)
    single, batch = qaoa.energy(problem, [1, 1], [1, 1], threads=1), qaoa.energies(problem, angles, angles, threads=1)
    assert (single.report.route, batch.report.route) == ("state", "cones")
    assert batch.value[-1] == pytest.approx(single.value, abs=1e-4)


def test_each_compressed_energy_has_its_own_estimate(library):
    problem, gammas, betas = reference.regular(18), [[0.4, 0.7], [0.1, 0.3]], [0.5, 0.3]
    result = qaoa.energies(problem, gammas, betas, route="state", backend=f"{library}_compressed", compress_above=14)
    assert result.value == pytest.approx(
        [reference.energy(problem, g, betas) for g in gammas], abs=1e-3 * problem.scale
    )
    assert result.report.compressed_tensors and result.error_estimates.min() > 0
    assert result.report.error_estimate == result.error_estimates.max()


def test_a_batch_resumes_from_its_checkpoint(tmp_path):
    job = (reference.regular(6), [[0.1], [0.2]], [[0.3]])
    first, again = (qaoa.energies(*job, route="state", checkpoint=tmp_path) for _ in range(2))
    assert again.report.resumed_parts == 2 and (again.value == first.value).all()


@pytest.mark.parametrize("function", [qaoa.energy, qaoa.plan, qaoa.energies, qaoa.optimize])
def test_the_first_argument_is_called_problem(function):
    angles = {"gammas": [[0.3]], "betas": [[0.4]]} if function is qaoa.energies else {"gamma": [0.3], "beta": [0.4]}
    assert function(problem=reference.regular(6), **angles)
    with pytest.raises(TypeError, match="'problem'"):
        function(graph=reference.regular(6), **angles)


@pytest.mark.parametrize(
    ("gammas", "betas"),
    [
        ([1, 2], [1, 2]),
        ([[1, 2]], [[1]]),
        ([[1], [2]], [[1], [2], [3]]),
        ([[1], [1, 2]], [[1]]),
        ([[1], [np.nan]], [1]),
    ],
)
def test_bad_batches_are_refused(gammas, betas):
    with pytest.raises(ValueError, match=r"gamma|layers"):
        qaoa.energies(reference.regular(6), gammas, betas)
