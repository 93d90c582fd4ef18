"""What the layers above may ask of a device."""

import abc
import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..units import format_bytes


class Buffer(NamedTuple):
    """Raw memory, which lives as long as ``owner`` does."""

    address: int
    nbytes: int
    owner: Any


class Kernel(NamedTuple):
    """A function of ``cuda/<source>.cu``, compiled with some ``macros``, each a name and its value."""

    source: str
    name: str
    macros: tuple[tuple[str, str | int], ...] = ()


class Device(abc.ABC):
    """Work is ordered as it is issued. Only reads, large writes and ``synchronize`` wait for it."""

    kind: str
    model: str
    number = 0
    #: The most workers (threads, or thread blocks) that a kernel runs on. Each has its own row of partial sums.
    workers: int
    #: Allocations are rounded up to this many bytes.
    granule = 64
    #: The most shared memory that a thread block can have.
    shared_bytes = 1 << 17
    #: Whether it has the instructions of a pass in half precision.
    half = False
    stream: Any = None
    #: Equal for devices whose work is in one order.
    queue: Any = None
    xp: Any = np

    @property
    def place(self) -> str:
        return "cpu" if self.kind == "cpu" else f"gpu:{self.number}"

    def summary(self) -> str:
        return f"{self.model}, {format_bytes(self.free_bytes())} free"

    def rounded(self, nbytes: int) -> int:
        return -(-nbytes // self.granule) * self.granule

    def active(self) -> contextlib.AbstractContextManager[Any]:
        """Makes this device and its stream current. Every other call belongs inside."""
        return contextlib.nullcontext()

    @abc.abstractmethod
    def free_bytes(self) -> int: ...

    @abc.abstractmethod
    def allocate(self, nbytes: int) -> Buffer: ...

    def allocate_small(self, nbytes: int) -> Buffer:
        """Memory of odd sizes, kept apart so that it does not cut up the slabs of an arena."""
        return self.allocate(nbytes)

    def order_host(self, nbytes: int) -> Callable[[], Buffer]:
        """Starts to make host memory that kernels can read too. The function that it returns finishes it, once."""
        return lambda: self.allocate(nbytes)

    def hand_over_cache(self, slab_bytes: int) -> None:  # noqa: B027
        """Returns cached memory to the system, unless a run on this stream with slabs of this size can use it."""

    def trim_cache(self, room_bytes: float, slab_bytes: int = 0, small_bytes: int = 0) -> None:  # noqa: B027
        """Lets the cache hold no more than ``room_bytes``, once it has given out a slab or a small buffer."""

    @abc.abstractmethod
    def copy(self, target: int, source: int, nbytes: int) -> None:
        """Either address may be on the host or on the device. Both stay in use until the work has finished."""

    @abc.abstractmethod
    def zero(self, address: int, nbytes: int) -> None: ...

    @abc.abstractmethod
    def array(self, buffer: Buffer, shape: tuple[int, ...], dtype: Any) -> Any:
        """The start of ``buffer`` as an array of this device's kind."""

    def address_of(self, array: Any) -> int:
        return array.ctypes.data

    def write(self, address: int, values: np.ndarray) -> None:
        """``values`` is contiguous, and free to be changed on return."""
        self.copy(address, values.ctypes.data, values.nbytes)

    def read(self, address: int, out: np.ndarray) -> np.ndarray:
        self.copy(out.ctypes.data, address, out.nbytes)
        self.synchronize()
        return out

    def read_later(self, address: int, out: np.ndarray) -> Callable[[], np.ndarray]:
        """Starts to read a few words. The function that it returns waits for them, and gives ``out``.

        Keep that function until it has been called, or the device has finished its work.
        """
        self.read(address, out)
        return lambda: out

    def synchronize(self) -> None:  # noqa: B027
        """Waits for the work issued so far."""

    def record(self) -> Any:
        """An event for the work issued so far, or ``None`` where work is done as it is issued."""
        return None

    def wait(self, event: Any) -> None:  # noqa: B027
        """Holds later work back until ``event``, without blocking the caller."""

    def keep_until_done(self, *objects: Any) -> None:  # noqa: B027
        """Keeps ``objects`` alive until the work issued so far has finished."""

    def copy_aside(self, lane: int, copies: Sequence[tuple[int, int, int]]) -> Any:
        """Starts copies on side stream ``lane``, after the work issued so far, and returns their event."""
        for copy in copies:
            self.copy(*copy)

    def aside_seconds(self) -> float:
        """Waits for the side streams, and returns how long the busiest has been copying since the last call."""
        return 0.0

    def prepare(self, kernels: frozenset[Kernel]) -> None:  # noqa: B027
        """On a GPU: compiles those that are new, side by side. ``launch`` would take one at a time."""

    def launch(self, kernel: Kernel, blocks: int, threads: int, shared_bytes: int, *arguments: Any) -> None:
        """On a GPU: arguments are 64-bit integers, or ``bytes`` for a struct."""
        raise NotImplementedError

    def spread(self, function: Callable[..., None], count: int, *arguments: Any, grain: int = 1) -> None:
        """On the CPU: calls ``function(worker, start, stop, *arguments)`` on equal shares of ``range(count)``."""
        raise NotImplementedError
