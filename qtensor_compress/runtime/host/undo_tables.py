"""Fills the tables of the passes that measure. ``compiler/measuring.py`` describes their entries."""

import math
from typing import NamedTuple

import numpy as np

from ...codec import simd
from ...compiler.measuring import UndoTables
from ...devices import compiling


@simd.kernel
def _fill(rows: np.ndarray, terms: np.ndarray, coefficients: np.ndarray, angles: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        offset, bits, planar, stage, gate, start, stop = rows[row]
        gamma, beta, phase = angles[stage, 0], angles[stage, 1], angles[stage, 2] * gate
        factor, tangent, stride = math.cos(beta) if gate else 1.0, math.tan(beta), 16 if planar else 1
        for entry in range(1 << bits):
            cost = 0.0
            for term in range(start, stop):
                cost += coefficients[terms[term, 0]] * (1 - 2 * (simd.count_ones(entry & terms[term, 1]) & 1))
            at = 2 * offset + (4 * (entry & -16) + (entry & 15) if planar else 4 * entry)
            angle = gamma * cost + phase
            out[at], out[at + stride] = factor * math.cos(angle), factor * math.sin(angle)
            out[at + 2 * stride], out[at + 3 * stride] = cost, tangent


class Undoing(NamedTuple):
    """The values of a way back."""

    coefficients: np.ndarray  # one for each input, of a size that suits float32
    angles: np.ndarray  # for each stage γ, β and a phase

    def fill(self, tables: np.ndarray, places: UndoTables) -> None:
        compiling.call(_fill, *places.arrays, self.coefficients, self.angles, tables)
