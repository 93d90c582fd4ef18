"""A CUDA device, through CuPy, which is imported on first use."""

import contextlib
import ctypes
import functools
import itertools
import math
import os
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from . import compiling, discovery, host_memory, nvrtc, pinned, staging
from .base import Buffer, Device, Kernel
from .compressible import CompressibleMemory, Unavailable
from .cpu import usable_cores
from .pools import pools_of

_FORKED = "CUDA cannot be used in a process forked after its first use. Start workers with the 'spawn' method."
_MEMCPY_DEFAULT, _PER_THREAD_STREAM = 4, 2
_SMALL_COPY_BYTES = 1 << 16
_COPY_WORDS = Kernel("copy", "copy_words")
_OLDEST_ARCHITECTURE, _HALF_ARCHITECTURE = 70, 80
_lock = threading.RLock()
_thread = threading.local()
_cuda_process: int | None = None
_in_flight: list[tuple[Any, tuple[Any, ...]]] = []
_stagings: dict[int, staging.Staging] = {}


def why_no_gpu(number: int | None = None) -> str | None:
    """``None`` if there is a GPU to use."""
    global _cuda_process
    if _cuda_process not in (None, os.getpid()):
        raise RuntimeError(_FORKED)
    try:
        cupy = discovery.import_cupy()
        count = cupy.cuda.runtime.getDeviceCount()
    except (ImportError, AttributeError, OSError) as error:
        if isinstance(error, AttributeError) or getattr(error, "name", None) == "cupy":
            return "CuPy is not installed (it comes with the cuda12 and cuda13 extras)"
        return f"CuPy cannot be imported ({' '.join(str(error.__cause__ or error).split())})"
    except RuntimeError as error:
        if "cudaErrorInitializationError" in str(error):
            raise RuntimeError(_FORKED) from error
        shown = os.environ.get("CUDA_VISIBLE_DEVICES")
        return f"CUDA found no usable device ({error}{'' if shown is None else f'; CUDA_VISIBLE_DEVICES={shown}'})"
    _cuda_process = os.getpid()
    if not count:
        return "CUDA found no device"
    return _why_unfit(cupy.cuda.runtime.getDevice() if number is None else number % count)


@functools.cache
def _why_unfit(number: int) -> str | None:
    if _architecture(number) < _OLDEST_ARCHITECTURE:
        name = _properties(number)["name"].decode()
        return f"the {name} is too old: the kernels need compute capability 7.0 or later"
    reason = nvrtc.why_not_for(_architecture(number))
    return reason and f"its kernels cannot be built: {reason.removesuffix('.')}"


def _architecture(number: int) -> int:
    return 10 * _properties(number)["major"] + _properties(number)["minor"]


def _forget_finished() -> None:
    with _lock:
        _in_flight[:] = [entry for entry in _in_flight if not entry[0].done]


@functools.cache
def _properties(number: int) -> dict[str, Any]:
    import cupy

    return cupy.cuda.runtime.getDeviceProperties(number)


@functools.cache
def _compile_together(kernels: frozenset[Kernel], architecture: int) -> None:
    with compiling.counted(), ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(nvrtc.machine_code, kernels, itertools.repeat(architecture)))


@functools.cache
def _function(kernel: Kernel, number: int) -> Any:
    import cupy

    properties = _properties(number)
    with compiling.counted(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(nvrtc.machine_code(kernel, _architecture(number)))
        function = cupy.RawModule(path=str(path)).get_function(kernel.name)
        function.max_dynamic_shared_size_bytes = properties["sharedMemPerBlockOptin"]
    return function


def _allocate_pinned(nbytes: int) -> Buffer:
    import cupy

    try:
        memory = cupy.cuda.PinnedMemory(nbytes)
    except RuntimeError as error:
        raise MemoryError(f"The host could not pin more memory: {error}") from None
    return Buffer(memory.ptr, nbytes, memory)


def _staging(number: int) -> staging.Staging:
    """That of the current device. It is never dropped, as copies from it may be under way."""
    if number not in _stagings:
        import cupy

        new_event = functools.partial(cupy.cuda.Event, disable_timing=True)
        _stagings.setdefault(number, staging.Staging(_allocate_pinned(staging.NBYTES), new_event))
    return _stagings[number]


class GpuDevice(Device):
    kind = "gpu"
    granule = 512

    def __init__(self, stream: Any = None, number: int | None = None, compressible: bool = False) -> None:
        if reason := why_no_gpu(number):
            raise RuntimeError(f"The GPU was asked for, but {reason}.")
        import cupy

        self.xp, self._runtime = cupy, cupy.cuda.runtime
        self.number = self._runtime.getDevice() if number is None else number % self._runtime.getDeviceCount()
        properties = _properties(self.number)
        self.model = properties["name"].decode()
        if stream is not None and not (hasattr(stream, "ptr") and hasattr(stream, "wait_event")):
            raise TypeError(f"stream must be a CuPy stream, not {type(stream).__name__}.")
        self.stream = cupy.cuda.get_current_stream(self.number) if stream is None else stream
        # The handles of default streams can mean another stream in each thread.
        self.queue = (self.stream.ptr, threading.get_ident() if self.stream.ptr <= _PER_THREAD_STREAM else 0)
        # A multiple of the 2, 3 or 4 thread blocks that our kernels fit on a multiprocessor.
        self.workers = 12 * properties["multiProcessorCount"]
        self.shared_bytes = properties["sharedMemPerBlockOptin"]
        self.half = _architecture(self.number) >= _HALF_ARCHITECTURE
        self._compressible, self._pools = compressible, pools_of(self.number)
        self._lanes: dict[int, tuple[Any, list[tuple[Any, Any]]]] = {}
        _forget_finished()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        with self.xp.cuda.Device(self.number):
            if _thread.__dict__.get("number") != self.number:
                self._runtime.free(0)  # gives a new thread the context that a launch needs
                _thread.number = self.number
            previous = self.xp.cuda.get_current_stream()
            try:
                with self.stream:
                    yield
            finally:
                previous.use()  # leaving a stream's block makes CuPy forget one that was chosen by use()

    def free_bytes(self) -> int:
        pool = self.xp.get_default_memory_pool()
        with self.active():
            # Where the card shares the host's memory, the driver does not count the file cache as free.
            integrated = _properties(self.number)["integrated"]
            free = host_memory.free_bytes() if integrated else self._runtime.memGetInfo()[0]
            return min(free + pool.free_bytes(), (pool.get_limit() or math.inf) - pool.used_bytes())

    def allocate(self, nbytes: int) -> Buffer:
        if self._compressible:
            try:
                return self._allocate_compressible(nbytes)
            except Unavailable as reason:
                self._compressible = False
                warnings.warn(f"Using ordinary memory, not compressible: {reason}.", RuntimeWarning, stacklevel=1)
        memory = self.xp.cuda.alloc(nbytes)
        return Buffer(memory.ptr, self.rounded(nbytes), memory)

    def _allocate_compressible(self, nbytes: int) -> Buffer:
        owner = CompressibleMemory(nbytes, self.number)
        if owner.size != nbytes:
            raise Unavailable(f"it comes in units of {owner.size} bytes, and this job's slabs are smaller")
        memory = self.xp.cuda.UnownedMemory(owner.ptr, nbytes, owner, self.number)
        return Buffer(owner.ptr, nbytes, self.xp.cuda.MemoryPointer(memory, 0))

    def allocate_small(self, nbytes: int) -> Buffer:
        memory = self._pools.allocate_small(self.rounded(nbytes))
        return Buffer(memory.ptr, self.rounded(nbytes), memory)

    def order_host(self, nbytes: int) -> Callable[[], Buffer]:
        if _properties(self.number).get("canUseHostPointerForRegisteredMem"):
            return pinned.order(nbytes, self._runtime)
        return functools.partial(_allocate_pinned, nbytes)

    def hand_over_cache(self, slab_bytes: int) -> None:
        self._pools.hand_over(slab_bytes, self.queue)

    def trim_cache(self, room_bytes: float, slab_bytes: int = 0, small_bytes: int = 0) -> None:
        self._pools.trim(room_bytes, slab_bytes, small_bytes)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        if nbytes:
            self._runtime.memcpyAsync(target, source, nbytes, _MEMCPY_DEFAULT, self.stream.ptr)

    def _needs_kernel(self, address: int, nbytes: int) -> bool:
        """A small copy would wait for all that the side streams have queued, and the next kernel with it."""
        return bool(self._lanes) and nbytes <= _SMALL_COPY_BYTES and not (address | nbytes) % 4

    def write(self, address: int, values: np.ndarray) -> None:
        nbytes = values.nbytes

        def start_copy(source: int) -> None:
            if self._needs_kernel(address, nbytes):
                self.launch(_COPY_WORDS, 1, 1024, 0, address, source, nbytes // 4)
            else:
                self.copy(address, source, nbytes)

        if nbytes > staging.MOST_BYTES:
            self.copy(address, values.ctypes.data, nbytes)
            self.stream.synchronize()
        elif nbytes:
            _staging(self.number).send(values, self.stream, self.queue, start_copy)

    def read(self, address: int, out: np.ndarray) -> np.ndarray:
        return (
            self.read_later(address, out)() if self._needs_kernel(address, out.nbytes) else super().read(address, out)
        )

    def read_later(self, address: int, out: np.ndarray) -> Callable[[], np.ndarray]:
        mailbox = self.xp.cuda.alloc_pinned_memory(out.nbytes)
        self.launch(_COPY_WORDS, 1, 1024, 0, mailbox.ptr, address, out.nbytes // 4)
        copied = self.record()

        def finish() -> np.ndarray:
            copied.synchronize()
            ctypes.memmove(out.ctypes.data, mailbox.ptr, out.nbytes)
            return out

        return finish

    def zero(self, address: int, nbytes: int) -> None:
        self._runtime.memsetAsync(address, 0, nbytes, self.stream.ptr)

    def array(self, buffer: Buffer, shape: tuple[int, ...], dtype: Any) -> Any:
        return self.xp.ndarray(shape, dtype, buffer.owner)

    def address_of(self, array: Any) -> int:
        return array.data.ptr

    def synchronize(self) -> None:
        self.stream.synchronize()
        _forget_finished()

    def record(self) -> Any:
        return self.stream.record(self.xp.cuda.Event(disable_timing=True))

    def wait(self, event: Any) -> None:
        if event is not None:
            self.stream.wait_event(event)

    def keep_until_done(self, *objects: Any) -> None:
        event = self.record()
        with _lock:
            _in_flight.append((event, objects))

    def copy_aside(self, lane: int, copies: Sequence[tuple[int, int, int]]) -> Any:
        if lane not in self._lanes:
            self._lanes[lane] = (self.xp.cuda.Stream(non_blocking=True), [])
        stream, spans = self._lanes[lane]
        stream.wait_event(self.record())
        start = stream.record(self.xp.cuda.Event())
        for copy in copies:
            self._runtime.memcpyAsync(*copy, _MEMCPY_DEFAULT, stream.ptr)
        spans.append((start, stream.record(self.xp.cuda.Event())))
        return spans[-1][1]

    def aside_seconds(self) -> float:
        busiest = 0.0
        for stream, spans in self._lanes.values():
            stream.synchronize()
            busiest = max(busiest, sum(self.xp.cuda.get_elapsed_time(*span) for span in spans) / 1e3)
            spans.clear()
        return busiest

    def prepare(self, kernels: frozenset[Kernel]) -> None:
        _compile_together(kernels, _architecture(self.number))

    def launch(self, kernel: Kernel, blocks: int, threads: int, shared_bytes: int, *arguments: Any) -> None:
        # CuPy's own launcher takes longer over a struct than a small kernel takes to run.
        fields = [value if type(value) is bytes else int(value).to_bytes(8, "little") for value in arguments]
        pointers = (ctypes.c_char_p * len(fields))(*fields)
        function, sizes = _function(kernel, self.number).kernel.ptr, (blocks, 1, 1, threads, 1, 1, shared_bytes)
        self.xp.cuda.driver.launchKernel(function, *sizes, self.stream.ptr, ctypes.addressof(pointers), 0)
