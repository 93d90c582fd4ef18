"""Fills the tables of the passes that measure. ``compiler/measuring.py`` describes their entries."""

import math
from typing import NamedTuple

import numpy as np

from ...codec import simd
from ...compiler.measuring import UndoTables
from ...devices import compiling


@simd.kernel
def _fill(rows: np.ndarray, terms: np.ndarray, angles: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        offset, bits, planar, mixer, start, stop = rows[row]
        beta, phase = (angles[mixer], weights[mixer]) if mixer >= 0 else (0.0, 0.0)
        factor, tangent, stride = math.cos(beta), math.tan(beta), 16 if planar else 1
        for entry in range(1 << bits):
            angle, cost = phase, 0.0
            for term in range(start, stop):
                sign = 1 - 2 * (simd.count_ones(entry & terms[term, 1]) & 1)
                angle += sign * angles[terms[term, 0]]
                cost += sign * weights[terms[term, 0]] * terms[term, 2]
            at = 2 * offset + (4 * (entry & -16) + (entry & 15) if planar else 4 * entry)
            out[at], out[at + stride] = factor * math.cos(angle), factor * math.sin(angle)
            out[at + 2 * stride], out[at + 3 * stride] = cost, tangent


class Undoing(NamedTuple):
    """The values of a way back, for each input."""

    angles: np.ndarray
    #: Of a phase, its coefficient in the cost, of a size that suits float32. Of a mixer, what it adds to φ.
    weights: np.ndarray

    def fill(self, tables: np.ndarray, places: UndoTables) -> None:
        compiling.call(_fill, *places.arrays, self.angles, self.weights, tables)
