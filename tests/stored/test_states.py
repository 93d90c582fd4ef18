from pathlib import Path

import numpy as np
import pytest

import qtensor_compress as qc
from tests.stored.cases import exact_state
from tests.stored.inputs import circuit

FOLDER, CIRCUIT = Path(__file__).with_name("state_format_1"), circuit(9, 2)
NEWEST = FOLDER.with_name("state_format_2")
OPTIONS = {"dense": {}, "compressed": {"compress_above": 4, "tolerance": 0.02}}


@pytest.mark.parametrize("name", OPTIONS)
def test_format_1_opens(kernels, name):
    state = qc.load(FOLDER / f"{name}.qtc", device="cpu" if kernels == "numpy" else "gpu")
    values = state.amplitudes(np.arange(512)[:, None] >> np.arange(9)[::-1] & 1).value
    assert name in repr(state)
    assert np.linalg.norm(values - exact_state(CIRCUIT).ravel()) < 2 * state.error_estimate < 0.03


def with_four_ones(**options):
    choices = {"mixer": qc.qaoa.xy_mixer("ring"), "initial": qc.qaoa.dicke(4), "backend": "numpy_compressed"}
    return qc.qaoa.simulate(qc.qaoa.Problem.labs(9), [0.1], [0.4], **choices, **options)


def test_format_2_opens_with_its_number_of_ones():
    state, strings = qc.load(NEWEST / "four_ones.qtc"), np.arange(512)[:, None] >> np.arange(9) & 1
    values = state.amplitudes(strings).value
    assert not values[strings.sum(axis=1) != 4].any()
    assert np.linalg.norm(values - with_four_ones().amplitudes(strings).value) < 2 * state.error_estimate < 0.03


if __name__ == "__main__":  # Makes the fixture. Give a new format a new directory, and keep the old ones.
    NEWEST.mkdir()
    qc.save(NEWEST / "four_ones.qtc", with_four_ones(**OPTIONS["compressed"]))
