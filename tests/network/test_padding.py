import hashlib
import tracemalloc

import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.driver.job import digest
from qtensor_compress.network.padding import Padded, in_bits


def test_a_padded_array_reads_as_its_copy_would():
    random = np.random.default_rng(0)
    values = random.standard_normal((37, 5, 4, 9)).T
    lazy, copy = in_bits(values), np.pad(values, [(0, 7), (0, 0), (0, 3), (0, 27)]).reshape((2,) * 15)
    assert isinstance(lazy, Padded)
    for _ in range(50):
        key = (*([0, 1, slice(None), slice(None)][n] for n in random.integers(4, size=15)), ...)
        assert np.array_equal(lazy[key], copy[key])
    # Saved checkpoints are recognised by this digest.
    expected = hashlib.sha256(b"()" + copy.astype(complex).tobytes()).hexdigest()
    assert digest(arrays=[lazy]) == digest(arrays=[copy]) == digest(arrays=[np.asfortranarray(copy)]) == expected


@pytest.mark.parametrize("side", [1025, 2048])
def test_a_large_input_is_never_copied_whole(side, tmp_path):
    matrix, vector = np.random.default_rng(0).standard_normal((side, side)), np.arange(side)
    job, budget = ([matrix, vector], ["ij", "j"], "i"), 4 << 20
    qc.contract(*job, backend="numpy", memory=budget)
    tracemalloc.start()
    try:
        result = qc.contract(*job, backend="numpy", memory=budget, checkpoint=tmp_path)
        assert tracemalloc.get_traced_memory()[1] < budget
    finally:
        tracemalloc.stop()
    assert np.linalg.norm(result.value - matrix @ vector) < 1e-5 * np.linalg.norm(result.value)


def test_an_empty_network_can_give_a_compressed_result():
    result = qc.contract([np.ones((2, 0))], ["ij"], "i", compressed_result=True)
    assert qc.decompress(result.value).tolist() == [0, 0]


def test_a_numpy_tolerance_can_be_saved(tmp_path):
    qc.plan([[1, 2]], ["i"], "", tolerance=np.float32(0.5)).save(tmp_path / "plan")
    assert qc.contract([[1, 2]], ["i"], "", tolerance=0.5, plan=tmp_path / "plan").value == 3
