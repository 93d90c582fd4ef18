"""What only a real card can show: streams, 64-bit sizes and the pool."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.storage import ledger

pytestmark = pytest.mark.gpu


@pytest.fixture
def cupy():
    import cupy

    yield cupy
    cupy.get_default_memory_pool().free_all_blocks()


def noise(cupy, size):
    return cupy.random.default_rng(0).standard_normal(2 * size, np.float32).view(np.complex64)


@pytest.mark.huge
@pytest.mark.parametrize("size", [2**29 + 64, 2**31 + 64])
def test_marks_beside_32_bit_boundaries_survive(cupy, size):
    values = cupy.empty(size, np.complex64)
    values[:-64].reshape(-1, 2**20)[:] = noise(cupy, 2**20)
    values[-64:] = 0
    places = sorted({0, size - 1} | {2**power + side for power in range(28, 32) for side in (-1, 0) if 2**power < size})
    for mark, place in enumerate(places):
        values[place] = 100 + mark
    packed = qc.compress(values, 1e-3)
    values.fill(0)
    qc.decompress(packed, out=values)
    assert packed.ratio > 2
    assert [complex(values[place]) for place in places] == pytest.approx(
        [100 + n for n in range(len(places))], abs=1e-3
    )
    assert float(abs(values[-64 - 2**19 : -65] - noise(cupy, 2**20)[2**19 : -1]).max()) < 1.5e-3


@pytest.mark.parametrize("wait", [True, False])
def test_streams_hand_over_safely(cupy, wait):
    original = noise(cupy, 2**20)
    serial = qc.decompress(qc.compress(original, 1e-3))
    cupy.cuda.Device().synchronize()
    encoding, decoding = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    for _ in range(100):
        with encoding:
            values = original.copy()
        packed = qc.compress(values, 1e-3, stream=encoding, wait=wait)
        del values
        with encoding:
            cupy.full(2**20, 7, np.complex64)
        decoded = qc.decompress(packed, stream=decoding)
        del packed
        with encoding:
            cupy.full(2**18, 7, np.complex64)
        with decoding:
            assert bool((decoded == serial).all())


def test_compress_without_waiting_returns_while_the_stream_is_busy(cupy):
    values, stream = noise(cupy, 2**22), cupy.cuda.Stream(non_blocking=True)
    source = 'extern "C" __global__ void idle() { for (long long t = clock64(); clock64() - t < 1000000000;); }'
    expected = qc.compress(values, 1e-2, stream=cupy.cuda.Stream.null).nbytes
    with stream:
        qc.compress(values, 1e-2, wait=False).wait()
        cupy.RawKernel(source, "idle")((1,), (1,), ())
        packed = qc.compress(values, 1e-2, wait=False)
    assert not stream.done
    assert packed.nbytes == pytest.approx(expected, rel=0.04)


def test_a_thousand_rounds_leave_memory_flat(cupy):
    values, pool, seen = noise(cupy, 2**20), cupy.get_default_memory_pool(), []
    for _ in range(1000):
        packed = qc.compress(values, 1e-3)
        qc.decompress(packed)
        cupy.cuda.Device().synchronize()
        seen.append((packed.nbytes, pool.total_bytes(), sum(h.reserved_bytes for h in ledger.held().values())))
        if len(seen) == 10:
            free = cupy.cuda.runtime.memGetInfo()[0]
    assert len(set(seen[10:])) == 1
    assert cupy.cuda.runtime.memGetInfo()[0] >= free


@pytest.mark.parametrize("size", [2**20, 2**24])
def test_nbytes_is_what_the_pool_holds(cupy, size):
    values, pool = noise(cupy, size), cupy.get_default_memory_pool()
    cupy.cuda.Device().synchronize()
    qc.compress(values[:1], 1)
    before = pool.used_bytes()
    packed = qc.compress(values, 1e-3)
    assert 0 <= packed.nbytes - (pool.used_bytes() - before) <= 4096
    del packed
    assert pool.used_bytes() == before


def test_waiting_lets_go_of_the_input(cupy):
    pool = cupy.get_default_memory_pool()
    qc.compress(noise(cupy, 1), 1)
    before = pool.used_bytes()
    qc.compress(noise(cupy, 2**22), 1e-3, wait=False).wait()
    assert pool.used_bytes() == before


def test_a_stream_chosen_by_use_stays_current(cupy):
    try:
        stream = cupy.cuda.Stream(non_blocking=True).use()
        packed = qc.compress(noise(cupy, 2**16), 1e-3)
        assert cupy.cuda.get_current_stream().ptr == stream.ptr
        with cupy.cuda.Stream() as inner:
            qc.decompress(packed)
            assert cupy.cuda.get_current_stream().ptr == inner.ptr
    finally:
        cupy.cuda.Device().synchronize()
        cupy.cuda.Stream.null.use()


def test_another_thread_waits_for_an_encoder_on_a_per_thread_stream(cupy):
    values, matrix = noise(cupy, 2**20), cupy.ones((8192, 8192), np.float32)
    serial = qc.compress(values, 1e-3)
    with cupy.cuda.Stream.ptds, ThreadPoolExecutor(1) as pool:
        qc.compress(values, 1e-3, wait=False).wait()
        pool.submit(cupy.zeros, 1).result()
        for _ in range(5):
            cupy.matmul(matrix, matrix)  # holds the encoder up
        packed = qc.compress(values, 1e-3, wait=False)
        assert pool.submit(lambda: packed.squared_error).result() == pytest.approx(serial.squared_error)
