"""Schedules, objectives, bounds and further descents; and the problems that they are tried on."""

import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.fft
import scipy.optimize

from qtensor_compress import qaoa
from qtensor_compress.qaoa import Problem
from qtensor_compress.readers.angles import read_angles
from tests.qaoa import reference
from tests.qaoa.by_qiskit import all_strings, case, portfolio

RING = nx.cycle_graph(8)


def test_schedules_follow_their_formulas():
    gamma, beta = np.array([0.2, 0.5, 0.6]), np.array([0.7, 0.3, 0.1])
    assert np.ravel(qaoa.linear_ramp(2, 0.8, 0.4)) == pytest.approx([0.2, 0.6, 0.3, 0.1])
    for own, deeper in zip((gamma, beta), qaoa.interp(gamma, beta), strict=True):
        padded = [0, *own, 0]
        assert deeper == pytest.approx([i / 3 * padded[i] + (3 - i) / 3 * padded[i + 1] for i in range(4)])
    waves = scipy.fft.dst(gamma, type=4, n=5) / 2, scipy.fft.dct(beta, type=4, n=5) / 2
    assert np.allclose(qaoa.fourier(gamma, beta, 5), waves)
    assert np.allclose(qaoa.fourier(*qaoa.to_fourier(gamma, beta)), (gamma, beta))


@pytest.mark.parametrize("degree", range(4, 12))
def test_fixed_angles_of_depth_one_are_the_analytic_optimum(degree):
    expected = [np.arctan((degree - 1) ** -0.5), np.pi / 8]
    assert np.ravel(qaoa.fixed_angles(1, degree)) == pytest.approx(expected, abs=2e-4)


def test_the_sk_angles_give_the_published_energy():
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (120, 120))
    found = qaoa.energy(Problem.ising(J=np.triu(signs, 1)), *qaoa.sk_angles(1, 120), backend="numpy")
    assert found.value / 120**1.5 == pytest.approx(-0.3033, abs=0.005)


def test_a_portfolio_costs_its_risk_less_its_return():
    rng, strings = np.random.default_rng(0), all_strings(5)
    returns, covariance = rng.normal(3, 1, 5), np.cov(rng.normal(size=(5, 9)))
    plain = 0.7 * np.einsum("si,ij,sj->s", strings, covariance, strings) - strings @ returns
    assert Problem.portfolio(returns, covariance, 0.7).cost(strings) == pytest.approx(plain)
    penalised = Problem.portfolio(returns, covariance, 0.7, budget=2, penalty=3).cost(strings)
    assert penalised == pytest.approx(plain + 3 * (strings.sum(axis=1) - 2) ** 2)
    best = Problem.portfolio(returns, covariance, 0.7, budget=2).cost(strings).argmin()
    assert strings[best].sum() == 2 != strings[plain.argmin()].sum()
    with pytest.raises(ValueError, match="returns has 4 entries, but covariance has 5 rows"):
        Problem.portfolio(returns[:4], covariance)


def test_the_lowest_cost_is_that_of_a_heaviest_independent_set():
    graph, strings = nx.petersen_graph(), all_strings(10)
    assert Problem.independent_set(graph).cost(strings).min() == -4
    other = nx.complement(graph)
    for own in (graph, other):
        nx.set_node_attributes(own, {node: 1 + node**2 % 7 for node in graph}, "w")
    assert Problem.independent_set(graph, weight="w").cost(strings).min() == -nx.max_weight_clique(other, "w")[1]


@pytest.mark.parametrize("name", ["warm", "ring", "complete", "grover", "grover-dicke", "circuits"])
def test_the_depth_alone_finds_what_a_grid_does(name):
    problem, own = portfolio(6), case(name, 6)
    named = own.arguments | {"backend": "numpy", "route": "state"}
    found = qaoa.optimize(problem, 1, **named)
    assert found.converged and found.value == pytest.approx(own.energy(problem, found.gamma, found.beta), abs=1e-4)
    gammas, betas = np.linspace(-1.5, 1.5, 7)[:, None, None], np.linspace(-1.5, 1.5, 7)[:, None]
    assert found.value < qaoa.energies(problem, gammas, betas, **named).value.min() + 1e-4


def test_random_strings_are_those_with_the_right_number_of_ones():
    """They beat the mean of all strings by far, since those pay the penalty."""
    problem, strings = Problem.portfolio([1, 2, 3, 4, 5], np.eye(5), budget=2), all_strings(5)
    found = qaoa.optimize(problem, None, [0], [0], **case("ring", 5).arguments, backend="numpy")
    assert found.value == pytest.approx(problem.cost(strings[strings.sum(axis=1) == 2]).mean()) and not found.converged
    assert found.value < problem.constant - 5 and "no better than random strings, whose mean is -5" in found.message


@pytest.mark.parametrize("objective", ["cvar", "optimum_probability"])
def test_other_objectives_end_where_scipy_does_on_qiskit(objective):
    problem, own = portfolio(6), case("ring", 6)
    costs = np.where(all_strings(6).sum(axis=1) == 3, reference.costs(problem), 1e3)
    order, sign = np.argsort(costs), 1 if objective == "cvar" else -1

    def exact(angles):
        chances = own.chances(problem, *np.split(angles, 2))[order]
        return chances[0] if sign < 0 else np.diff(np.cumsum(chances).clip(0, 0.5), prepend=0) @ costs[order] / 0.5

    named = own.arguments | {"objective": objective, "alpha": 0.5 if sign > 0 else None, "backend": "numpy"}
    found = qaoa.optimize(problem, 1, **named)
    angles = np.r_[found.gamma, found.beta]
    assert found.converged and found.value == pytest.approx(exact(angles), abs=2e-3)
    polished = scipy.optimize.minimize(lambda x: sign * exact(x), angles, method="Nelder-Mead", options={"maxfev": 30})
    assert sign * found.value == pytest.approx(polished.fun, abs=3e-3)
    stuck = qaoa.optimize(problem, None, [0], [0], bounds=[(-1e-3, 1e-3)] * 2, **named)
    assert not stuck.converged and "no better than random strings" in stuck.message


@pytest.mark.parametrize("method", ["L-BFGS-B", "SLSQP", "COBYLA", "Nelder-Mead", "Powell"])
def test_no_evaluation_leaves_the_bounds(method):
    found = qaoa.optimize(RING, 1, bounds=[(0, 0.5), (0.1, None)], method=method, backend="numpy")
    assert all(0 <= own.gamma[0] <= 0.5 and own.beta[0] >= 0.1 for own in found.history)
    assert found.converged and found.value == pytest.approx(4 + 2 * np.sin(1), abs=2e-3)


@pytest.mark.parametrize("grow", ["interp", "fourier"])
def test_growing_passes_the_known_optimum_of_each_depth(grow, tmp_path):
    found = qaoa.optimize(RING, 3, grow=grow, backend="numpy", route="state")
    best = [max(own.value for own in group) for _, group in itertools.groupby(found.history, lambda e: len(e.gamma))]
    assert found.converged and best == pytest.approx([8 * 3 / 4, 8 * 5 / 6, 8 * 7 / 8], abs=1e-3)
    found.history.save(tmp_path / "history.csv")
    again = qaoa.energies(RING, *read_angles(tmp_path / "history.csv")[:2], backend="numpy", route="state")
    assert again.value == pytest.approx([own.value for own in found.history], abs=1e-4)


def test_a_search_over_frequencies_keeps_to_them():
    found = qaoa.optimize(RING, 3, frequencies=1, backend="numpy", route="state")
    assert np.abs([qaoa.to_fourier(own.gamma, own.beta) for own in found.history])[..., 1:].max() < 1e-12
    slopes = qaoa.gradient(RING, found.gamma, found.beta, backend="numpy", route="state")
    along = np.abs(qaoa.to_fourier(slopes.d_gamma, slopes.d_beta))
    assert found.converged and along[:, 0].max() < 5e-3 < along[:, 1:].max()


def test_further_starts_leave_a_saddle():
    assert not qaoa.optimize(RING, None, [0], [0]).converged
    for starts in (3, [([0.3], [0.2]), ([0], [0])]):
        found = qaoa.optimize(RING, None, [0], [0], starts=starts)
        assert found.converged and found.value == pytest.approx(6, abs=1e-4)


def test_rows_of_angles_cut_a_star_whole_in_one_layer(tmp_path):
    star, named = nx.star_graph(4), {"backend": "numpy", "route": "state"}
    found = qaoa.optimize(star, 1, multi_angle=True, **named)
    assert found.gamma.shape == (1, 4) and found.beta.shape == (1, 5) and found.converged
    assert found.value == pytest.approx(4, abs=1e-3) and qaoa.optimize(star, 1).value < 3.01
    found.history.save(tmp_path / "history.csv")
    again = qaoa.energies(star, *read_angles(tmp_path / "history.csv")[:2], multi_angle=True, **named)
    assert again.value == pytest.approx([own.value for own in found.history], abs=1e-4)


def test_a_search_of_many_descents_resumes(tmp_path):
    job = {"problem": portfolio(5), "p": 2, "grow": "interp", "starts": 2, **case("ring", 5).arguments}
    job |= {"backend": "numpy", "route": "state", "checkpoint": tmp_path}
    first, again = (qaoa.optimize(**job, max_evaluations=most) for most in (30, 40))
    assert again.report.resumed_parts >= 10 and again.value <= first.value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"objective": "median"}, "mean, cvar, optimum_probability"),
        ({"alpha": 0.2}, "objective='cvar'"),
        ({"objective": "cvar", "method": "BFGS"}, "needs a gradient.*COBYLA"),
        ({"bounds": [(0, 1), (0, 1)], "method": "CG"}, "takes no bounds"),
        ({"bounds": (0, 1)}, r"a pair \(low, high\) for γ"),
        ({"bounds": [(1, 0), (0, 1)]}, "at most its upper bound"),
        ({"bounds": [(0, 1), (0, 1)], "gamma": [1, 1], "beta": [1, 2]}, "beta of 2, outside"),
        ({"bounds": [(0, 1), (0, 1)], "frequencies": 1}, "cannot keep bounds"),
        ({"grow": "fast"}, "interp, fourier"),
        ({"gamma": [1], "beta": [1]}, "grow='interp'"),
        ({"starts": 0}, "at least 1"),
        ({"starts": [[1, 2, 3]]}, "list of pairs"),
    ],
)
def test_a_search_that_cannot_be_is_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qaoa.optimize(RING, 2, **arguments)
