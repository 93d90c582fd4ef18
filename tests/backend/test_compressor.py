import importlib

import numpy as np
import pytest

import qtensor_compress as qc


@pytest.mark.parametrize("module", ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_chunk_comes_back_within_the_bound(module, dtype):
    xp = importlib.import_module(module)
    parts = np.random.default_rng(0).normal(size=2**16).astype(np.float32)
    chunk = xp.asarray(parts.view(np.complex64).astype(dtype)).reshape((2,) * 15)[:, 1]
    original = chunk.copy()
    compressor = qc.Compressor(r2r_error=1e-3, r2r_threshold=0.1)
    packed = compressor.compress(chunk)
    assert (chunk == original).all()
    chunk[...] = 0  # The host reuses its buffer.
    back = compressor.decompress(packed)
    assert compressor.compress_size(packed) < 2**14 * 8 / 2
    compressor.free_compressed(packed)
    compressor.free_decompressed()
    assert (type(back), back.shape, back.dtype) == (type(original), original.shape, dtype)
    error = back.astype(complex) - original
    assert max(abs(error.real).max(), abs(error.imag).max()) <= 1e-3 * np.ptp(parts)


@pytest.mark.parametrize("size", [1e-300, 1e-50, 1e50, 1e300])
def test_complex128_beyond_the_range_of_float32_keeps_the_bound(size):
    parts, compressor = size * np.random.default_rng(0).normal(size=2**12), qc.Compressor()
    back = compressor.decompress(compressor.compress(parts.view(complex)))
    assert abs(back.view(float) - parts).max() <= 1e-3 * np.ptp(parts)


@pytest.mark.parametrize("bound", [-1, np.nan, np.inf, "1e-3"])
def test_bad_bound_is_refused(bound):
    with pytest.raises(ValueError, match="r2r_error"):
        qc.Compressor(bound)


@pytest.mark.parametrize("data", [np.ones(4), [1j]])
def test_other_data_is_refused(data):
    with pytest.raises(TypeError, match="complex NumPy or CuPy"):
        qc.Compressor().compress(data)
