"""The table of a diagonal of many terms: each term's mask over a kernel's own index, and then each term's angle.

A program holds only where each label lies in that index, so its size does not depend on the number of terms.
"""

from typing import NamedTuple

import numpy as np

from ..network.network import Diagonal, Labels


def table_size(terms: int) -> int:
    """In complex numbers."""
    return terms + (terms + 1) // 2


class DiagonalTable(NamedTuple):
    node: int
    diagonal: Diagonal
    offset: int
    #: For each label of the input, its bit in the kernel's index. A symmetric tensor's pin has none.
    columns: Labels

    def fill(self, tables: np.ndarray, phases: np.ndarray) -> None:
        """``tables`` are the batch's, in float32. ``phases`` is the input's array."""
        terms, words = phases.size, tables[2 * self.offset :]
        words[: 2 * terms].view(np.int64)[:] = self.diagonal.moved(self.columns)
        words[2 * terms : 3 * terms].view(np.uint32)[:] = np.rint(np.angle(phases) * (2**31 / np.pi)).astype(np.int64)
