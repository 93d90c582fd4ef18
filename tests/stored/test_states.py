from pathlib import Path

import numpy as np
import pytest

import qtensor_compress as qc
from tests.stored.cases import exact_state
from tests.stored.inputs import circuit

FOLDER, CIRCUIT = Path(__file__).with_name("state_format_1"), circuit(9, 2)
OPTIONS = {"dense": {}, "compressed": {"compress_above": 4, "tolerance": 0.02}}


@pytest.mark.parametrize("name", OPTIONS)
def test_format_1_opens(kernels, name):
    state = qc.load(FOLDER / f"{name}.qtc", device="cpu" if kernels == "numpy" else "gpu")
    values = state.amplitudes(np.arange(512)[:, None] >> np.arange(9)[::-1] & 1).value
    assert name in repr(state)
    assert np.linalg.norm(values - exact_state(CIRCUIT).ravel()) < 2 * state.error_estimate < 0.03


if __name__ == "__main__":  # Makes the fixtures. Give a new format a new directory, and keep the old ones.
    FOLDER.mkdir()
    for kind, options in OPTIONS.items():
        qc.save(FOLDER / f"{kind}.qtc", qc.simulate(CIRCUIT, backend="numpy_compressed", **options))
