"""Draws indices of a stored tensor in proportion to |element|^2, one dense piece at a time.

A first sweep weighs the pieces, and so shares out the draws. In a piece that got any, the device adds up the squares
by *rows* of 32, then those sums by rows again, and so on. Each draw descends these levels, so that only the rows on
its way reach the host.

Of a shared tensor, each rank reads its own pieces. All take the same random numbers, so they draw what one rank would.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..compiler.program import extraction
from ..planning.cost.forecast import piece_bits
from ..storage.store import Tensor
from .engine import Engine
from .norms import normalised
from .pieces import bits_of

_ROW = 32
_FETCHED_ROWS = 512
_DRAWS_AT_ONCE = 1 << 14
#: Decoding a piece of this size takes about as long as asking for it.
_SMALL_PIECE_BITS = 16


def _most_piece_bits(bits: int) -> int:
    return min(bits, max(16, min(bits - 5, 26)))


def scratch_bytes(bits: int) -> int:
    """Beside the piece, which every plan has room for."""
    return (8 << _most_piece_bits(bits)) // (_ROW - 1) + _FETCHED_ROWS * (4 * _ROW + 8) + 4096


class Weights:
    """The squares of a tensor's real and imaginary parts, for one piece at a time."""

    def __init__(self, engine: Engine, tensor: Tensor, stack: contextlib.ExitStack, most_bits: int) -> None:
        self.device, contraction = engine.device, engine.contraction
        stored = contraction.schedule.steps[-1].result
        self.bits = min(piece_bits(contraction.schedule), _most_piece_bits(stored.bits), stored.segment_bits, most_bits)
        piece = extraction(stored, stored.labels[: self.bits], contraction.machine)
        extract = stack.enter_context(engine.extractor(normalised(tensor)[0], piece))
        held = {pin.label: 0 for pin in stored.pins}
        self._extract = lambda number: extract(bits_of(number, stored.labels[self.bits :]) | held)
        self.team, self._number = engine.sharers(stored), -1
        #: For each piece, whether this rank has it.
        self.own = np.repeat(np.isin(range(stored.segments), engine.own(stored)), 1 << stored.segment_bits - self.bits)

        def scratch(size: int, dtype: Any = np.float32) -> Any:
            buffer = stack.enter_context(engine.store.scratch(size * np.dtype(dtype).itemsize))
            return self.device.array(buffer, (size,), dtype)

        #: The squares themselves come first, once a piece is loaded.
        self._levels: list[Any] = [None, *(scratch(1 << bits) for bits in range(self.bits + 1 - 5, 0, -5))]
        self._ones, self._rows = scratch(_ROW), scratch(_FETCHED_ROWS * _ROW)
        self._numbers = scratch(_FETCHED_ROWS, np.int64)
        self._ones.fill(1)

    def load(self, number: int) -> None:
        if number == self._number:
            return
        xp, self._number = self.device.xp, number
        self._levels[0] = parts = self.device.array(self._extract(number), (2 << self.bits,), np.float32)
        xp.multiply(parts, parts, out=parts)
        for below, sums in zip(self._levels, self._levels[1:], strict=False):
            # The batch axis keeps CuPy from TF32.
            xp.matmul(below.reshape(1, -1, _ROW), self._ones.reshape(1, _ROW, 1), out=sums.reshape(1, -1, 1))

    def _fetch(self, level: int, numbers: np.ndarray, width: int = _ROW) -> np.ndarray:
        """Rows of a level, on the host."""
        device, width = self.device, min(width, self._levels[level].size)
        distinct, places = np.unique(numbers, return_inverse=True)
        rows = np.empty((len(distinct), width), np.float32)
        for start in range(0, len(distinct), _FETCHED_ROWS):
            batch = distinct[start : start + _FETCHED_ROWS]
            device.write(device.address_of(self._numbers), batch)
            out = self._rows[: len(batch) * width].reshape(-1, width)
            self._levels[level].reshape(-1, width).take(self._numbers[: len(batch)], axis=0, out=out)
            device.read(device.address_of(out), rows[start : start + _FETCHED_ROWS])
        return rows[places].astype(np.float64)

    def masses(self) -> np.ndarray:
        """Of every piece."""
        masses = np.zeros(len(self.own))
        for number in np.flatnonzero(self.own).tolist():
            self.load(number)
            masses[number] = self._fetch(-1, np.zeros(1, np.int64)).sum()
        return self.team.total(masses)

    def at(self, indices: np.ndarray) -> np.ndarray:
        """|element|^2, in the loaded piece."""
        return self._fetch(0, indices, 2).sum(axis=1)

    def elements(self, number: int, indices: np.ndarray) -> np.ndarray:
        """The values themselves, in a piece that has never been loaded."""
        self._levels[0], self._number = self.device.array(self._extract(number), (2 << self.bits,), np.float32), -1
        return self._fetch(0, indices, 2).view(complex)[:, 0]

    def draw(self, number: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """The tensor's indices, in one piece. They are zeros if another rank has it."""
        places, uniform = np.zeros(count, np.int64), rng.random((len(self._levels), count))
        if not self.own[number]:
            return places
        self.load(number)
        for level, chosen in zip(reversed(range(len(self._levels))), uniform, strict=True):
            edges = self._fetch(level, places).cumsum(axis=1)
            places = places * _ROW + (edges <= (chosen * edges[:, -1])[:, None])[:, :-1].sum(axis=1)
        return number << self.bits | places >> 1


@contextlib.contextmanager
def _weights(engine: Engine, tensor: Tensor, most_bits: int = 64) -> Iterator[Weights]:
    with contextlib.ExitStack() as stack:
        yield Weights(engine, tensor, stack, most_bits)


def draw(engine: Engine, tensor: Tensor, count: int, rng: np.random.Generator) -> np.ndarray:
    """Independent draws, as numbers whose bit i is the value of the network's output label i."""
    stored, output = engine.contraction.schedule.steps[-1].result, engine.contraction.network.output
    found = [np.zeros(0, np.int64)]
    with _weights(engine, tensor) as weights:
        masses = weights.masses()
        for number, own in enumerate(rng.multinomial(count, masses / masses.sum()).tolist()):
            for start in range(0, own, _DRAWS_AT_ONCE):
                found.append(weights.draw(number, min(_DRAWS_AT_ONCE, own - start), rng))
    indices, drawn = rng.permutation(weights.team.total(np.concatenate(found))), np.zeros(count, np.int64)
    for label, column in stored.pins:
        images = rng.integers(2, size=count)
        indices ^= images * column
        drawn |= images << output.index(label)
    for place, label in enumerate(stored.labels):
        drawn |= (indices >> place & 1) << output.index(label)
    return drawn


def _by_piece(engine: Engine, outcomes: np.ndarray, bits: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each piece that holds some of the outcomes: its number, which they are, and their indices in it."""
    stored, output = engine.contraction.schedule.steps[-1].result, engine.contraction.network.output
    indices = np.zeros(len(outcomes), np.int64)
    for label, column in stored.columns().items():
        indices ^= (outcomes >> output.index(label) & 1) * column
    order = np.argsort(indices)
    numbers, starts = np.unique(indices[order] >> bits, return_index=True)
    for number, members in zip(numbers.tolist(), np.split(order, starts[1:]), strict=False):
        yield number, members, indices[members] - (number << bits)


def chances(engine: Engine, tensor: Tensor, outcomes: np.ndarray) -> np.ndarray:
    """The probability that ``draw`` gives each of these numbers."""
    found, pins = np.zeros(len(outcomes)), engine.contraction.schedule.steps[-1].result.pins
    with _weights(engine, tensor) as weights:
        total = weights.masses().sum() * 2 ** len(pins)
        for number, members, indices in _by_piece(engine, outcomes, weights.bits):
            if weights.own[number]:
                weights.load(number)
                found[members] = weights.at(indices)
    return weights.team.total(found) / total


def amplitudes(engine: Engine, tensor: Tensor, outcomes: np.ndarray) -> np.ndarray:
    """Of a state's network, at outcomes as ``draw`` numbers them. Only the pieces that hold them are read."""
    found, few = np.empty(len(outcomes), complex), len(outcomes) << _SMALL_PIECE_BITS < 1 << tensor.bits
    with _weights(engine, tensor, _SMALL_PIECE_BITS if few else tensor.bits) as weights:
        for number, members, indices in _by_piece(engine, outcomes, weights.bits):
            found[members] = weights.elements(number, indices)
    return found * 2.0 ** (normalised(tensor)[1] - len(engine.contraction.network.output) / 2)
