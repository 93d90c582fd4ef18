"""The figures are from Shaydulin et al., arXiv:2308.02342, with γ in our convention."""

import numpy as np
import pytest

from qtensor_compress import qaoa

GAMMA = [0.01667306865, 0.03378265995, 0.04285229375, 0.05051374705]
BETA = [-0.2029779144, -0.1914472561, -0.2032058034, -0.1617395654]


def all_bits(n):
    return np.arange(1 << n)[:, None] >> np.arange(n) & 1


@pytest.mark.parametrize("n", [1, 2, 3, 9])
def test_the_cost_is_the_sum_of_squared_autocorrelations(n):
    wanted = [(np.correlate(spins, spins, "full")[n:] ** 2).sum() for spins in 1 - 2 * all_bits(n)]
    assert qaoa.Problem.labs(n).cost(all_bits(n)).tolist() == wanted


def test_the_published_figures_are_met(library):
    problem, bits = qaoa.Problem.labs(14), all_bits(14)
    costs, chances = problem.cost(bits), qaoa.probability(problem, GAMMA, BETA, bits, backend=library).value
    assert costs.min() == 19 and (costs == 19).sum() == 72
    assert chances[costs == 19].sum() == pytest.approx(0.094200071, rel=2e-6)
    assert chances @ (14**2 / 2 / costs) == pytest.approx(2.2565356083, rel=2e-6)


@pytest.mark.parametrize(("n", "error"), [(0, ValueError), (4.0, TypeError), (True, TypeError)])
def test_a_bad_length_is_refused(n, error):
    with pytest.raises(error, match="length of a LABS sequence"):
        qaoa.Problem.labs(n)
