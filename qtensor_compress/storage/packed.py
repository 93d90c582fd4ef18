"""``compress`` and ``decompress``: the codec for users' own arrays."""

import math
import numbers
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ..codec import arrays
from ..codec.format import ROW_WORDS, TILE, TILE_WORDS, Quantiser, tile_count, worst_case_words
from ..codec.views import WHOLE, Sink, View
from ..devices import Buffer, CpuDevice, Device, device_of, is_cupy, open_device
from .ledger import Account

_SAMPLED_TILES = {"cpu": 1024, "gpu": 4096}
_PAGES = 128  # about this many to an array, so that the last one's empty part is small
_LEAST_PAGE_BITS = 14


class CompressedArray:
    """A complex64 array in compressed form. It owns its memory, on the device where it was made.

    ``abs_error`` bounds the error of every real and imaginary part. After ``compress(..., wait=False)``, reading
    ``nbytes``, ``ratio`` or ``squared_error`` waits for the encoder.
    """

    dtype = np.dtype(np.complex64)

    def __init__(self, device: Device, shape: tuple[int, ...], abs_error: float, quantiser: Quantiser) -> None:
        self.shape, self.size, self.abs_error, self.quantiser = shape, math.prod(shape), abs_error, quantiser
        self.device, self.device_number = device.kind, device.number
        self.view = View().packed_with(quantiser)
        #: The runs of rows and payload, in order; and the page table, if there is more than one buffer.
        self.buffers: list[Buffer] = []
        self._table: list[Buffer] = []
        self._account = Account(device.place)
        self._squared_error = 0.0
        # While the stream lives, no other can have its handle.
        self._stream, self._queue, self._ready = device.stream, device.queue, None
        self._settle: Callable[[CompressedArray], None] | None = None
        self._lock = threading.Lock()

    @classmethod
    def of_segments(
        cls, segments: list[Buffer], shape: tuple[int, ...], abs_error: float, squared_error: float, step: float
    ) -> "CompressedArray":
        """Takes over host buffers, of which each holds an equal share of the values. All sizes are powers of two."""
        packed = cls(host := CpuDevice(), shape, abs_error, Quantiser(step))
        table = host.allocate(8 * len(segments))
        host.write(table.address, np.array([segment.address for segment in segments], np.int64))
        bits = (packed.size // len(segments)).bit_length() - 1
        packed.view = packed.view._replace(pages=table.address, pitch=1, page_bits=WHOLE, segment_bits=bits)
        packed.buffers, packed._table, packed._squared_error = segments, [table], squared_error
        packed._account.charge(sum(buffer.nbytes for buffer in (*segments, table)), "compressed arrays")
        return packed

    @property
    def _runs(self) -> list[list[Buffer]]:
        """For each segment, the buffers that hold its words."""
        buffers = self.wait().buffers
        return [buffers] if self.view.segment_bits == WHOLE else [[buffer] for buffer in buffers]

    @property
    def nbytes(self) -> int:
        """Every byte held: payload, rows, page table, and the unused ends of pages."""
        return self.wait()._account.reserved_bytes

    @property
    def ratio(self) -> float:
        return 8 * self.size / self.nbytes if self.size else 1.0

    @property
    def squared_error(self) -> float:
        """The sum of |decoded - original|^2."""
        return self.wait()._squared_error

    def wait(self) -> "CompressedArray":
        """Waits for the encoder, and gives back the pages that it did not need."""
        with self._lock:
            if self._settle:
                self._settle(self)
                self._settle = None
        return self

    def open_device(self, stream: Any = None) -> Device:
        return open_device(self.device, stream=stream, number=self.device_number)

    def __repr__(self) -> str:
        return (
            f"<CompressedArray {self.shape} on the {self.device}, within {self.abs_error:.3g}, ratio {self.ratio:.2f}>"
        )

    def lend(self, device: Device, sure_words: int, most_words: int) -> int:
        """Takes one buffer for the words that are sure to be used, and pages for the rest. Returns their total."""
        self.buffers, self._table = [], []
        if sure_words == most_words:
            self.buffers = [device.allocate(4 * sure_words)]
            self.view, capacity = self.view._replace(pages=self.buffers[0].address, pitch=0), sure_words
        else:
            bits = max(_LEAST_PAGE_BITS, (most_words // _PAGES).bit_length())
            # Each page boundary can waste one tile's claim.
            count = -(-most_words // ((1 << bits) - TILE_WORDS)) + 1
            joined = max(1, sure_words >> bits)
            self.buffers = [device.allocate(pages * 4 << bits) for pages in [joined] + [1] * (count - joined)]
            pages = self.buffers[0].address + (np.arange(count) * 4 << bits)
            pages[joined:] = [buffer.address for buffer in self.buffers[1:]]
            self._table = [device.allocate_small(8 * count)]
            device.write(self._table[0].address, pages)
            self.view = self.view._replace(pages=self._table[0].address, pitch=count, page_bits=bits)
            capacity = count << bits
        self._keep(capacity)
        return capacity

    def _keep(self, words: int) -> None:
        held = sum(buffer.nbytes for buffer in self.buffers)
        while held - self.buffers[-1].nbytes >= 4 * words:
            held -= self.buffers.pop().nbytes
        self._account.close()
        self._account.charge(held + sum(table.nbytes for table in self._table), "compressed arrays")


class _Encoding:
    """One launch of the encoder, and the counts that it leaves."""

    def __init__(
        self, device: Device, values: Any, packed: CompressedArray, capacity: int = 0, stride: int = 1
    ) -> None:
        self.device, self.capacity = device, capacity
        self._counts, self.words = np.empty((1 + device.workers, 2)), 0
        self._scratch = device.allocate_small(self._counts.nbytes)
        cursor = self._scratch.address
        device.zero(cursor, self._counts.nbytes)
        if capacity:
            device.write(cursor, np.array([tile_count(packed.size) * ROW_WORDS], np.int64))
        sink = Sink(packed.view, packed.size, cursor, capacity, int(not capacity)).packed_with(packed.quantiser)
        arrays.encode(device, device.address_of(values), sink, cursor + 16, stride)

    def wait(self) -> "_Encoding":
        self.words = int(self.device.read(self._scratch.address, self._counts).view(np.int64)[0, 0])
        return self

    def settle(self, packed: CompressedArray) -> bool:
        """False if the room that was lent ran out."""
        packed._keep(self.wait().words)
        packed._squared_error = float(self._counts[1:, 1].sum()) * packed.quantiser.step**2
        return self.words <= self.capacity


def _encode_now(device: Device, values: Any, packed: CompressedArray) -> None:
    """Sizes the room from a sample of tiles (of a small array, all), and tries again if that misled."""
    tiles = tile_count(packed.size)
    rows, stride = tiles * ROW_WORDS, max(1, tiles // _SAMPLED_TILES[device.kind])
    words = rows + _Encoding(device, values, packed, stride=stride).wait().words * tiles // (tiles // stride)
    for counted in (stride == 1, True):
        doubt = 0 if stride == 1 else (words - rows) // 16 + 1
        encoding = _Encoding(device, values, packed, packed.lend(device, words - doubt, words + doubt))
        # Far too much room means that the sample met the few tiles that are not empty.
        if encoding.settle(packed) and (counted or encoding.words >= words - 1.5 * doubt):
            return
        words = encoding.words
    raise RuntimeError("The array changed while it was being compressed.")


def _encode_later(device: Device, values: Any, packed: CompressedArray) -> None:
    rows, most = tile_count(packed.size) * ROW_WORDS, worst_case_words(packed.size)
    encoding = _Encoding(device, values, packed, packed.lend(device, rows, most))

    def settle(own: CompressedArray) -> None:
        with device.active():
            device.wait(own._ready)  # in another thread, a per-thread default stream is another stream
            encoding.settle(own)

    packed._ready, packed._settle = device.record(), settle
    device.keep_until_done(encoding, packed)


def _as_complex64(array: Any, xp: Any) -> Any:
    values = xp.asarray(array)
    if values.dtype.newbyteorder("=") != np.complex64 and not np.can_cast(values.dtype, np.float32):
        raise TypeError(
            f"compress takes complex64, or a type that converts to it exactly, not {values.dtype}. "
            "Use array.astype('complex64'), whose own rounding the bound does not cover."
        )
    return xp.ascontiguousarray(values.astype(np.complex64, copy=False)).reshape(values.shape)


def _checked_bound(abs_error: Any, rel_error: Any) -> float:
    if (abs_error is None) == (rel_error is None):
        raise ValueError("Give exactly one of abs_error and rel_error.")
    name, bound = ("abs_error", abs_error) if rel_error is None else ("rel_error", rel_error)
    if isinstance(bound, bool) or not isinstance(bound, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(bound).__name__}.")
    if not 0 <= float(bound) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {bound}.")
    return float(bound)


def compress(
    array: Any,
    abs_error: float | None = None,
    *,
    rel_error: float | None = None,
    rounding: str = "nearest",
    seed: int = 0,
    entropy_coded: bool = False,
    stream: Any = None,
    wait: bool = True,
) -> CompressedArray:
    """Compresses a NumPy or CuPy array on the device where it lies.

    No real or imaginary part changes by more than ``abs_error``, or ``rel_error`` times the range of the finite
    parts; 0 is lossless. NaN and infinity come back as they were. ``rounding="random"`` is unbiased, and keyed by
    ``seed`` and position. With ``entropy_coded`` the same values take over half a bit less for each part, where they
    span few steps.

    On the GPU the work goes on ``stream`` (default: the current one). With ``wait=False`` the call returns at once;
    as the size is then unknown, it borrows pages for the worst case until ``wait()``, or a read of the size. A
    ``rel_error`` always waits for the range.
    """
    bound = _checked_bound(abs_error, rel_error)
    if rounding not in ("nearest", "random"):
        raise ValueError(f"rounding must be 'nearest' or 'random', not {rounding!r}.")
    if not isinstance(seed, numbers.Integral):
        raise TypeError(f"seed must be a whole number, not {seed!r}.")
    if not isinstance(entropy_coded, bool):
        raise TypeError(f"entropy_coded must be True or False, not {entropy_coded!r}.")
    if hasattr(array, "__cuda_array_interface__") and not is_cupy(array):
        raise TypeError(f"compress takes NumPy and CuPy arrays, not {type(array).__name__}. Use cupy.asarray(array).")
    device = device_of(array, stream)
    with device.active():
        values = _as_complex64(array, device.xp)
        if rel_error is not None:
            bound *= arrays.value_range(device, device.address_of(values), values.size)
        quantiser = Quantiser.for_bound(bound, int(seed) if rounding == "random" else None)
        packed = CompressedArray(device, values.shape, bound, quantiser._replace(coded=entropy_coded))
        if values.size:
            (_encode_now if wait or device.kind == "cpu" else _encode_later)(device, values, packed)
        if packed._settle:
            device.keep_until_done(array, values)
    return packed


def decompress(packed: CompressedArray, out: Any = None, *, tile: int | None = None, stream: Any = None) -> Any:
    """The values, as the kind of array that was compressed; or, flat, only those of one ``tile`` of 512.

    ``out`` is a C-contiguous complex64 array of that shape, on that device. On the GPU the work is queued on
    ``stream`` (default: the current one) behind the encoder, and the call does not wait for it.
    """
    if not isinstance(packed, CompressedArray):
        raise TypeError(f"decompress takes a CompressedArray, not {type(packed).__name__}.")
    shape = packed.shape
    if tile is not None:
        if not isinstance(tile, numbers.Real) or tile % 1:
            raise TypeError(f"tile must be a whole number, not {tile!r}.")
        if not 0 <= tile < tile_count(packed.size):
            raise IndexError(f"There is no tile {tile}: the array has {tile_count(packed.size)}.")
        shape = (min(TILE, packed.size - int(tile) * TILE),)
    device = packed.open_device(stream)
    with device.active():
        if out is None:
            out = device.xp.empty(shape, np.complex64)
        else:
            _check_out(out, shape, device)
        if out.size:
            device.wait(packed._ready)
            arrays.decode(device, packed.view, int(tile or 0), out.size, device.address_of(out))
            # The pool hands freed memory on in the order of the stream that took it, and knows of no other reader.
            if device.queue != packed._queue:
                device.keep_until_done(packed)
    return out


def _check_out(out: Any, shape: tuple[int, ...], device: Device) -> None:
    if not isinstance(out, device.xp.ndarray) or out.dtype != np.complex64:
        found = f"{type(out).__module__}.{type(out).__name__} of {getattr(out, 'dtype', 'no dtype')}"
        raise TypeError(f"out must be a complex64 {device.xp.__name__} array, not a {found}.")
    if out.shape != shape or not out.flags.c_contiguous:
        raise ValueError(f"out must be C-contiguous with shape {shape}; it has shape {out.shape}.")
    if out.device.id != device.number if is_cupy(out) else not out.flags.writeable:
        raise ValueError("out must be writeable, and on the device that holds the compressed array.")


def encode_with(device: Device, values: Any, quantiser: Quantiser) -> CompressedArray:
    """``compress`` for contiguous complex64 values and a given step."""
    packed = CompressedArray(device, values.shape, quantiser.step, quantiser)
    _encode_now(device, values, packed)
    return packed
