import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.runtime import norms
from tests.support.reference import einsum, random_circuit, relative_error


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def waits(request, monkeypatch):
    """For each wait for a GPU, the steps that it was for."""
    if request.param == "emulated":
        request.getfixturevalue("emulated")
    counts, catch_up = [], norms.Norms.catch_up

    def counted(self):
        counts.extend([len(self._unread)] * bool(self._unread))
        catch_up(self)

    monkeypatch.setattr(norms.Norms, "catch_up", counted)
    return counts


def test_dense_passes_share_a_wait_and_give_the_same_bits(waits, monkeypatch):
    network = random_circuit(3, 15, 8, 15)
    ahead = qc.contract(*network, backend="cupy")
    steps, shared = sum(waits), len(waits)
    assert shared < steps
    monkeypatch.setattr(norms, "_MOST_UNREAD", 1)
    waiting = qc.contract(*network, backend="cupy")
    assert waits[shared:] == [1] * steps
    assert np.array_equal(ahead.value, waiting.value)
    assert ahead.report.float32_estimate == waiting.report.float32_estimate > 0


def picking(share):
    """Three times, entries of this share of the rest are picked."""
    arrays, inputs, output = random_circuit(3, 15, 8, 15)
    for place in (len(arrays) * n // 4 for n in (3, 2, 1)):
        arrays[place:place] = [np.array([[1, share]] * 2)]
        inputs[place:place] = [[inputs[place][-1], ("small", place)]]
        arrays[place + 25 : place + 25], inputs[place + 25 : place + 25] = [np.array([0, 1])], [[("small", place)]]
    return arrays, inputs, output


@pytest.mark.filterwarnings("ignore:.*estimate=False")
@pytest.mark.parametrize("above", [None, 13])
@pytest.mark.parametrize("share", [1e-8, 1e-15])
def test_steps_run_again_when_sizes_drift_out_of_range(waits, share, above):
    network, options = picking(share), {"backend": "cupy_compressed", "compress_above": above, "estimate": False}
    plan, result = qc.plan(*network, **options), qc.contract(*network, **options)
    assert sum(waits) > len(plan.contractions[0].schedule.steps)
    assert relative_error(result.value, einsum(*network)) < 1e-3
