"""Saving and loading a compressed array. ``docs/format.md`` describes the file."""

import hashlib
import itertools
import math
import os
import struct
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import replacing
from ..codec.format import ROW_WORDS, Quantiser, row_word_counts, tile_count
from ..devices import open_device
from . import canonical
from .packed import CompressedArray

_MAGIC = b"QTCARRAY"
#: An array is saved in the second only if it may have coded tiles.
_PLANES_VERSION, _CODED_VERSION = 1, 2
_HEADER = struct.Struct("<8sIIdddQ")  # magic, version, rank, step, bound, squared error, payload words
_DIGEST_BYTES = 32
_MOST_AXES = 64


def save(path: str | os.PathLike[str], packed: CompressedArray) -> None:
    """Writes the same bytes whichever device holds the array. A failure leaves an earlier file as it was."""
    rows = canonical.saved_rows(packed)
    payload_words = int(row_word_counts(rows).sum())
    facts = (len(packed.shape), packed.quantiser.step, packed.abs_error, packed.squared_error, payload_words)
    version = _CODED_VERSION if packed.quantiser.coded else _PLANES_VERSION
    head = (_HEADER.pack(_MAGIC, version, *facts), np.array(packed.shape, "<u8"), rows.ravel())
    digest = hashlib.sha256()
    piece: Any
    with replacing(path) as file:
        for piece in itertools.chain(head, canonical.saved_payloads(packed)):
            digest.update(piece)
            file.write(piece)
        file.write(digest.digest())


def load(path: str | os.PathLike[str], device: str) -> CompressedArray:
    """Reads a saved array onto the ``cpu`` or the ``gpu``. It is checked whole before any kernel sees it."""
    with Path(path).open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise ValueError(f"{path} is not a saved compressed array or state, or its first bytes are damaged.")
        file.seek(0)
        content = memoryview(file.read())
    body = content[:-_DIGEST_BYTES]
    if len(body) < _HEADER.size or hashlib.sha256(body).digest() != content[-_DIGEST_BYTES:]:
        raise ValueError(f"{path} is damaged or cut short: its checksum does not match.")
    _, version, rank, step, bound, squared_error, payload_words = _HEADER.unpack_from(body)
    if version not in (_PLANES_VERSION, _CODED_VERSION):
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {_CODED_VERSION}. Upgrade."
        )
    quantiser = Quantiser(step, coded=version == _CODED_VERSION)
    try:
        if rank > _MOST_AXES or Quantiser.near(step).step != step or not (bound >= 0 and squared_error >= 0):
            raise ValueError("its header holds an impossible value")
        shape = tuple(np.frombuffer(body, "<u8", rank, _HEADER.size).tolist())
        words = np.frombuffer(body[_HEADER.size + 8 * rank :], "<u4")
        row_words = tile_count(math.prod(shape)) * ROW_WORDS
        if words.size != row_words + payload_words:
            raise ValueError("its length does not match its shape")
        rows = words[:row_words].reshape(-1, ROW_WORDS).copy()
        canonical.check(rows, payload_words, quantiser.coded)
        if quantiser.coded:
            canonical.check_coded(rows, words[row_words:])
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}.") from None
    return canonical.assemble(open_device(device), shape, bound, squared_error, quantiser, rows, words[row_words:])
