"""Saving and loading a resident state, a segment at a time and without decoding. ``docs/format.md`` has the format."""

import contextlib
import hashlib
import math
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..atomic import replacing
from ..codec.format import BLOCK_BITS, ROW_WORDS, Quantiser, tile_count
from ..devices import Device
from . import segments
from .ledger import Account
from .paging import LEAST_SEGMENT_BITS, Paging
from .resident import Resident, Wear
from .store import Store

MAGIC, VERSION = b"QTCSTATE", 2
#: Magic and version; qubits, segment bits, compressed, phase known; exponent, step, squared norm; the wear; tolerance.
_HEADER = struct.Struct("<8sI4Bq2dQ4d")
_DIGEST_BYTES = 32
_MOST_QUBITS, _MOST_SEGMENT_COUNT_BITS, _MOST_EXPONENT = 48, 12, 50
_LEAST_TOLERANCE = 2.0**-26  # complex64 keeps none below it


class Saved(NamedTuple):
    resident: Resident
    phase_known: bool
    #: The one that it was made with.
    tolerance: float
    #: Disjoint sets of qubits, each with the number of ones that all of the state's strings have there.
    groups: tuple[tuple[tuple[int, ...], int], ...] = ()


def save(path: str | os.PathLike[str], saved: Saved) -> None:
    """Writes the same bytes whichever device holds the state. A failure leaves an earlier file as it was."""
    resident, phase_known, tolerance, groups = saved
    tensor, wear = resident.tensor, resident.wear
    shape = (tensor.bits, tensor.segment_bits, tensor.packed, phase_known)
    scale = (tensor.exponent, tensor.view.step, tensor.squared_norm)
    errors = (wear.roundings, wear.noise, wear.element_noise, wear.float32_error, tolerance)
    head = _HEADER.pack(MAGIC, VERSION, *shape, *scale, *errors) + bytes(resident.order)
    group_of = {qubit: number for number, (qubits, _) in enumerate(groups, 1) for qubit in qubits}
    head += bytes(group_of.get(qubit, 0) for qubit in range(tensor.bits)) + bytes(ones for _, ones in groups)
    digest = hashlib.sha256(head)
    with replacing(path) as file, resident.device.active():
        file.write(head)
        for segment in range(tensor.segments):
            for piece in segments.pieces(resident.device, resident.paging, tensor, segment):
                digest.update(piece.data)
                file.write(piece.data)
        file.write(digest.digest())


class _Damaged(Exception):
    pass


class _Reader:
    """Keeps the checksum of what it has read, and never asks for more than the file has."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._digest = file, hashlib.sha256()
        self.left_bytes = os.fstat(file.fileno()).st_size - _DIGEST_BYTES

    def take(self, count: int, dtype: Any = "<u4") -> np.ndarray:
        nbytes = count * np.dtype(dtype).itemsize
        if nbytes > self.left_bytes or len(content := self._file.read(nbytes)) < nbytes:
            raise _Damaged("it ends too soon")
        self._digest.update(content)
        self.left_bytes -= nbytes
        return np.frombuffer(content, dtype)

    def finish(self) -> None:
        if self._file.read(_DIGEST_BYTES + 1) != self._digest.digest():
            raise _Damaged("its checksum does not match")


def load(path: str | os.PathLike[str], device: Device) -> Saved:
    """The file is checked whole before any kernel reads a value."""
    with Path(path).open("rb") as file, device.active():
        try:
            return _load(_Reader(file), device, path)
        except _Damaged as fault:
            raise ValueError(f"{path} is damaged or cut short: {fault}.") from None


def _groups(reader: _Reader, bits: int) -> tuple[tuple[tuple[int, ...], int], ...]:
    group_of = reader.take(bits, "u1")
    counts = reader.take(int(group_of.max(initial=0)), "u1").tolist()
    return tuple((tuple(np.flatnonzero(group_of == n).tolist()), ones) for n, ones in enumerate(counts, 1))


def _load(reader: _Reader, device: Device, path: str | os.PathLike[str]) -> Saved:
    magic, version, bits, segment_bits, packed, phase_known, *numbers = _HEADER.unpack(
        reader.take(_HEADER.size, "u1").data
    )
    exponent, step, squared_norm, roundings, noise, element_noise, float32_error, tolerance = numbers
    if magic != MAGIC:
        raise _Damaged("it does not start like a saved state")
    if not 1 <= version <= VERSION:
        raise ValueError(f"{path} is damaged, or has state format {version}. This release reads 1 to {VERSION}.")
    order = tuple(reader.take(bits, "u1").tolist())
    groups = _groups(reader, bits) if version > 1 else ()
    possible = (
        0 < bits <= _MOST_QUBITS
        and sorted(order) == [*range(bits)]
        and max(min(bits, LEAST_SEGMENT_BITS), bits - _MOST_SEGMENT_COUNT_BITS) <= segment_bits <= bits
        and all(qubits and ones <= len(qubits) for qubits, ones in groups)
        and max(packed, phase_known) <= 1
        and (bits >= BLOCK_BITS and Quantiser.near(step).step == step if packed else step == 0)
        and all(0 <= number < math.inf for number in (squared_norm, noise, element_noise, float32_error, tolerance))
        and not 0 < tolerance < _LEAST_TOLERANCE
        and abs(exponent) <= _MOST_EXPONENT
        and 0.5 < squared_norm * 2.0 ** (2 * exponent - bits) < 2 * math.exp(min(noise, 100))
    )
    if not possible:
        raise _Damaged("its header holds an impossible value")
    if (4 * ROW_WORDS * tile_count(1 << bits) if packed else 8 << bits) > reader.left_bytes:
        raise _Damaged("it ends too soon")
    paging = Paging.choose(segment_bits, reader.left_bytes)
    if segment_bits < bits and not paging.is_paged(bits):
        raise _Damaged("its header holds an impossible value")
    with _store(device, paging) as store:
        tensor = store.create(bits, segment_bits, bool(packed), exponent)
        tensor.squared_norm = squared_norm
        if packed:
            tensor.quantise(Quantiser(step))
        try:
            for segment in range(tensor.segments):
                segments.load(reader.take, store, tensor, segment)
        except ValueError as error:
            raise _Damaged(error) from None
        reader.finish()
        wear = Wear(roundings, noise, element_noise, float32_error)
        return Saved(Resident(store, tensor, order, wear), bool(phase_known), tolerance, groups)


@contextlib.contextmanager
def _store(device: Device, paging: Paging) -> Iterator[Store]:
    store = Store(device, Account(device.place), Account("host", 0), paging)
    device.hand_over_cache(paging.slab_bytes)
    try:
        yield store
    finally:
        device.synchronize()
        store.close()
        store.account.close()
