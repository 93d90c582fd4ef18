"""``write`` lets its caller change the values at once, however late the device reads them."""

import collections
import ctypes
import functools
import types

import numpy as np
import pytest

from qtensor_compress.devices import CpuDevice, GpuDevice, gpu, staging

#: In bytes: those that a kernel can copy and those that it cannot, enough to fill the staging, and one too large.
SIZES = [8, 0, 3, 592, 65536, 65540, *[staging.MOST_BYTES - 8] * 9, staging.MOST_BYTES + 1, 8]


class LateStream:
    """Does nothing until it is waited for, which is all that CUDA promises."""

    def __init__(self):
        self.work, self.waits = collections.deque(), 0

    def record(self, event):
        self.work.append(mark := lambda: None)
        event.synchronize = functools.partial(self.synchronize, mark)

    def synchronize(self, mark=None):
        self.waits += 1
        while mark in self.work if mark else self.work:
            self.work.popleft()()


class LateGpu(GpuDevice):
    def __init__(self, queue, spilling):
        self.stream, self.queue, self._lanes = LateStream(), queue, {0: None} if spilling else {}

    def copy(self, *arguments):
        self.stream.work.append(functools.partial(ctypes.memmove, *arguments))

    def launch(self, kernel, blocks, threads, shared_bytes, target, source, words):
        self.copy(target, source, 4 * words)


@pytest.fixture
def late(monkeypatch):
    monkeypatch.setitem(gpu._stagings, 0, staging.Staging(CpuDevice().allocate(staging.NBYTES), types.SimpleNamespace))
    return LateGpu("first", False), LateGpu("second", True)


def write_and_spoil(device, address, values, number):
    values[:] = number + 1
    device.write(address, values)
    values[:] = 0


def test_two_streams_that_lag_get_what_was_written(late):
    targets = [np.zeros(size, np.uint8) for size in SIZES for _ in late]
    for number, target in enumerate(targets):
        write_and_spoil(late[number % 2], target.ctypes.data, np.empty_like(target), number)
    for device in late:
        device.stream.synchronize()
    assert all((target == number + 1).all() for number, target in enumerate(targets))


def test_small_writes_do_not_wait(late):
    target = np.zeros(592, np.uint8)
    for number in range(5000):
        write_and_spoil(late[0], target.ctypes.data, np.empty_like(target), number % 200)
    assert not late[0].stream.waits
    late[0].stream.synchronize()
    assert (target == 200).all()


@pytest.mark.gpu
@pytest.mark.parametrize("spilling", [False, True])
@pytest.mark.parametrize("size", [8, 3, 65540, staging.MOST_BYTES, staging.MOST_BYTES + 1])
def test_a_busy_card_gets_what_was_written_even_from_pinned_memory(spilling, size):
    """A copy from pinned memory is sure to be late, so this fails if values are neither staged nor waited for."""
    import cupy
    import cupyx

    source = 'extern "C" __global__ void idle() { for (long long t = clock64(); clock64() - t < 1000000000;); }'
    device, idle = GpuDevice(cupy.cuda.Stream(non_blocking=True)), cupy.RawKernel(source, "idle")
    with device.active():
        targets, values = cupy.zeros((12, size), np.uint8), cupyx.empty_pinned(size, np.uint8)
        if spilling:
            device.copy_aside(0, [])
        write_and_spoil(device, targets.data.ptr, values, 0)  # loads the kernel, and makes the staging
        idle((1,), (1,), ())
        for number in range(12):
            write_and_spoil(device, targets.data.ptr + number * size, values, number)
        assert size >= staging.MOST_BYTES or not device.stream.done
        assert (targets.get() == np.arange(1, 13)[:, None]).all()
