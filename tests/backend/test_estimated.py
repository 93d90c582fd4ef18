import math
import pickle

import numpy as np
import pytest

from qtensor_compress.backend.estimated import Account, Estimated, Slices


def result(network, error, value=1 + 2j, slices=None):
    return Estimated.of(np.array([value]), Account({network: error}, frozenset(), slices, single=True))


def test_errors_follow_weights_sums_and_real_parts():
    total = 0
    for weight, term in ((3, result("a", 1.0)), (np.float64(-2), result("b", 6.0)), (2, result("a", 1.0))):
        total += weight * pickle.loads(pickle.dumps(term))
    energy = (7 - np.real(total)) / 2
    assert energy.tolist() == [2] and energy.error_estimate == pytest.approx(13 / 2)
    assert repr(energy) == "array([2.])"
    assert (result("a", 1.0) - result("a", 1.0)).error_estimate == 0


@pytest.mark.parametrize("work", [abs, np.square, lambda x: x * x, lambda x: 1 / x, lambda x: x + np.ones(3), np.sum])
def test_other_work_gives_what_numpy_gives_with_no_estimate(work):
    ours, plain = work(result("a", 1.0)), work(np.array([1 + 2j]))
    assert type(ours) is type(plain) and np.array_equal(ours, plain)


def test_an_estimate_that_no_longer_holds_is_none():
    squared, many = result("a", 1.0), Estimated.of(np.ones(4), Account({"a": 1.0}, frozenset()))
    squared *= squared
    assert squared.error_estimate is many[:2].error_estimate is (result("a", math.nan) + 1).error_estimate is None


def test_only_the_plain_sum_of_all_slices_is_settled():
    def settle(total, error):
        return result("whole", error, 7 + 0j)

    first, second = (result(str(n), 3.0 + n, slices=Slices("x", 2, 1 << n, 0, None if n else settle)) for n in range(2))
    running = 0 + second
    running += first
    for total in (sum([first, second]), running):
        assert total.tolist() == [7] and total.error_estimate == 5
    for total in (first + first, first - second, first + 1 + second, 2 * first + second, first.real + second.real):
        assert total.tolist() != [7]
