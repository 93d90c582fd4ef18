"""The strings that a state is confined to, because its gates keep the number of ones.

Rounding puts noise on other strings too. Whatever reads single strings is told the sector, and leaves those out.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np


class Group(NamedTuple):
    qubits: tuple[int, ...]
    ones: int


@dataclasses.dataclass(frozen=True)
class Sector:
    """The strings with the given number of ones in each group. Groups are disjoint, and other qubits are free."""

    groups: tuple[Group, ...] = ()

    def holds(self, table: np.ndarray) -> np.ndarray:
        """For strings along the last axis."""
        found = np.ones(table.shape[:-1], bool)
        for qubits, ones in self.groups:
            found &= table[..., qubits].sum(axis=-1) == ones
        return found

    def size(self, qubits: int) -> int:
        """The number of its strings, on so many qubits in all."""
        free = qubits - sum(len(own) for own, _ in self.groups)
        return math.prod(math.comb(len(own), ones) for own, ones in self.groups) << free

    def parity(self, qubits: Iterable[int]) -> float:
        """The mean of a product of Z over its strings: a Krawtchouk polynomial for each group."""
        mean, left = 1.0, set(qubits)
        for own, ones in self.groups:
            if inside := len(left.intersection(own)):
                left.difference_update(own)
                odd = range(min(inside, ones) + 1)
                signed = sum((-1) ** j * math.comb(inside, j) * math.comb(len(own) - inside, ones - j) for j in odd)
                mean *= signed / math.comb(len(own), ones)
        return 0.0 if left else mean

    def random(self, count: int, qubits: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of bits, with each of its strings as likely as any other."""
        table = rng.random((count, qubits)) < 0.5
        for own, ones in self.groups:
            table[:, own] = rng.permuted(np.tile(np.arange(len(own)) < ones, (count, 1)), axis=1)
        return table

    def kept_draws(self, draw: Callable[[int], np.ndarray], count: int) -> np.ndarray:
        """So many of the numbers that ``draw`` gives, less those outside. Their bit i is qubit i."""
        found, asked = np.zeros(0, np.int64), count
        while len(found) < count:
            drawn = draw(asked)
            for qubits, ones in self.groups:
                drawn = drawn[np.bitwise_count(drawn & sum(1 << qubit for qubit in qubits)) == ones]
            found = np.concatenate([found, drawn])
            asked = 2 * (count - len(found)) + 64  # each call reads the whole state
        return found[:count]


EVERYTHING = Sector()
