"""Runs a host program: the small steps of a contraction, a batch in one call, in double precision."""

import math
from collections.abc import Mapping

import numpy as np

from ...codec import simd
from ...compiler.host_program import AFTER, BEFORE, COMMUTES_WITH_X, GATE, HEADER, PLANAR, SHEARS, UNSCALED
from ...compiler.program import Code
from ...compiler.steps import Step, Upload
from ...devices import compiling
from ...planning.contraction import Contraction
from .inputs import Inputs
from .undo_tables import Undoing

_SAFE, _LEAST_PRODUCT = 2.0**200, 2.0**-1000
_UNITARY = 1e-4
#: A rotation whose cosine is smaller takes a swap, since shears magnify errors by its inverse. A Hadamard takes none.
_LEAST_COSINE = 0.6


@simd.inlined
def _wide_gain(values: np.ndarray, size: int, stride: int) -> float:
    """Gershgorin's bound on the eigenvalues of M M†, for the matrix that ``values`` starts with. A unitary's is 1."""
    most = 0.0
    for row in range(size):
        total = 0.0
        for other in range(size):
            overlap = 0j
            for i in range(size):
                overlap += values[stride * (size * row + i)] * values[stride * (size * other + i)].conjugate()
            total += abs(overlap)
        most = max(most, total)
    return most


@simd.inlined
def _most_gain(values: np.ndarray, flags: int) -> float:
    """The square of a table's norm as an operator: its largest entry's or, of a gate's matrices, singular value's."""
    most, stride, size = 0.0, 16 if flags & PLANAR else 1, 1 << flags // GATE
    for i in range(len(values)):
        if size == 1:
            most = max(most, values[i].real ** 2 + values[i].imag ** 2)
        elif size > 2:
            if not i & (size * size - 1) * stride:
                most = max(most, _wide_gain(values[i:], size, stride))
        elif not i & 3 * stride:
            a, b, c, d = values[i], values[i + stride], values[i + 2 * stride], values[i + 3 * stride]
            top, bottom = (
                (a.real**2 + a.imag**2 + b.real**2 + b.imag**2),
                (c.real**2 + c.imag**2 + d.real**2 + d.imag**2),
            )
            overlap, half = a * c.conjugate() + b * d.conjugate(), (top - bottom) / 2
            most = max(most, (top + bottom) / 2 + math.sqrt(half**2 + overlap.real**2 + overlap.imag**2))
    return most


@simd.inlined
def _part(matrix: np.ndarray, flags: int) -> np.ndarray:
    """Puts a part of a unitary in its first entries, and returns those. ``compiler/shears.py`` names the parts."""
    swap = abs(matrix[0]) < _LEAST_COSINE
    a, b, c, d = matrix[2 * swap], matrix[2 * swap + 1], matrix[2 - 2 * swap], matrix[3 - 2 * swap]
    cos, sin = abs(a), (c / a).imag * abs(a) if flags & COMMUTES_WITH_X else abs(c)
    after = c * cos / (1j * sin * a) if abs(sin) > 1e-100 and not flags & COMMUTES_WITH_X else 1 + 0j
    before = a / cos if flags & COMMUTES_WITH_X else d / (after * cos)
    assert abs(b - 1j * sin * before) + abs(d - after * cos * before) + abs(cos**2 + sin**2 - 1) < 1e-3, "no unitary"
    if flags & BEFORE:
        matrix[0], matrix[1] = a, before / cos
    elif flags & AFTER:
        matrix[int(swap)], matrix[1 - swap] = 1, after
    else:
        matrix[0] = complex(-sin * cos if swap else sin * cos, sin / cos)
    return matrix[: 1 if flags & SHEARS else 2]


@simd.inlined
def _write_table(values: np.ndarray, table: np.ndarray, flags: int, debt: float) -> tuple[int, float]:
    """Scales a table so that it leaves a typical tensor's size as it was. ``debt`` carries what rounding left over."""
    power = 0.0
    for value in values[: 0 if flags & UNSCALED else len(values)]:
        power += value.real**2 + value.imag**2
    shift = 0
    if 0 < power < np.inf:
        gain = 0.5 * math.log2(power / len(values) * (1 << flags // GATE))
        # A unitary table stays as it is, whatever the debt: a pass that measures counts on keeping its norm.
        if abs(gain) > _UNITARY:
            debt += gain
            shift = round(debt)
    scale = 2.0**-shift
    for i in range(len(values)):
        real_at, imag_at = (i + (i & -16), i + (i & -16) + 16) if flags & PLANAR else (2 * i, 2 * i + 1)
        table[real_at], table[imag_at] = values[i].real * scale, values[i].imag * scale
    return shift, debt - shift


@simd.kernel
def _gather(
    sources: np.ndarray, offsets: np.ndarray, exponents: np.ndarray, least: np.ndarray, slots: np.ndarray
) -> None:
    """Fills in the slots of the inputs, and that of the scalar one."""
    own_least, one = slots[3].view(np.float64), len(sources)
    for slot in range(one):
        source = sources[slot]
        slots[0, slot], slots[1, slot], own_least[slot] = offsets[source], exponents[source], least[source]
    slots[0, one], slots[1, one], own_least[one] = offsets[-1], 0, 1.0


@simd.kernel
def _run(
    code: np.ndarray, slot: int, inputs: np.ndarray, workspace: np.ndarray, slots: np.ndarray, tables: np.ndarray
) -> bool:
    """Slots below ``slot`` lie in ``inputs``. A slot's true value is its data times 2^exponent.

    Returns whether a product may have underflowed, going by each slot's ``least`` entry that is not zero.
    """
    offsets, exponents, table_exponents, reals = slots[0], slots[1], slots[2], slots[3:].view(np.float64)
    least, table_gains = reals[0], reals[1]
    leaves, at, debt, underflowed = slot, 0, 0.0, False
    steps = np.zeros((64, 2), np.int64)
    while at < len(code):
        left, right, bits, summed = code[at + 1], code[at + 2], code[at + 3], code[at + 4]
        table, flags = code[at + 5], code[at + 6]
        out = workspace[code[at] : code[at] + (1 << bits)]
        offsets[slot], exponents[slot] = code[at], exponents[left] + exponents[right]
        at += HEADER
        # What to add to each operand's index when the counter's lowest set bit is `bit`.
        below_a = below_b = 0
        for bit in range(bits + summed):
            steps[bit, 0], steps[bit, 1] = code[at] - below_a, code[at + 1] - below_b
            below_a, below_b, at = below_a + code[at], below_b + code[at + 1], at + 2
        a = np.int64((inputs if left < leaves else workspace).ctypes.data) + 16 * offsets[left]
        b = np.int64((inputs if right < leaves else workspace).ctypes.data) + 16 * offsets[right]
        counter, largest, smallest = 0, 0.0, np.inf
        underflowed |= min(least[left], least[right], least[left] * least[right]) < _LEAST_PRODUCT
        for i in range(1 << bits):
            real = imag = 0.0
            for _ in range(1 << summed):
                ar, ai, br, bi = (
                    simd.peek_double(a),
                    simd.peek_double(a + 8),
                    simd.peek_double(b),
                    simd.peek_double(b + 8),
                )
                real, imag = real + (ar * br - ai * bi), imag + (ar * bi + ai * br)
                counter += 1
                bit = simd.trailing_zeros(counter)
                a, b = a + 16 * steps[bit, 0], b + 16 * steps[bit, 1]
            out[i] = complex(real, imag)
            size = max(abs(real), abs(imag))
            largest, smallest = max(largest, size), min(smallest, size if size else np.inf)
        if 0 < largest < 1 / _SAFE or _SAFE < largest < np.inf:
            shift = max(-1000, round(math.log2(largest)))
            exponents[slot] += shift
            for i in range(1 << bits):
                out[i] *= 2.0**-shift
            smallest *= 2.0**-shift
        least[slot], table_exponents[slot], table_gains[slot] = smallest, 0, 1.0
        if flags >= BEFORE:
            out = _part(out, flags)
        if table >= 0:
            shift, debt = _write_table(out, tables[2 * table :], flags, debt)
            table_exponents[slot] = exponents[slot] + shift
            table_gains[slot] = 1.0 if flags & UNSCALED else _most_gain(out, flags) * 4.0**-shift
        slot += 1
    return underflowed


class HostRun:
    """The host's share of one slice. Input i of the network is array ``sources[i]``."""

    def __init__(
        self,
        contraction: Contraction,
        inputs: Inputs,
        sources: np.ndarray,
        fixed: Mapping[int, int],
        undoing: Undoing | None = None,
    ) -> None:
        """Passes that measure need ``undoing``."""
        self._network, self._inputs, self._sources, self._fixed = contraction.network, inputs, sources, fixed
        self._batches, self._undoing = contraction.program.batches, undoing
        #: Rows of each slot's offset, exponent and table's exponent; then, as floats, least entry and table's gain.
        self._slots = np.empty((5, max([batch.slots for batch in self._batches])), np.int64)
        compiling.call(_gather, sources, inputs.offsets, inputs.exponents, inputs.least, self._slots)
        for leaf, label, stride in contraction.sliced_strides:
            self._slots[0, leaf] += stride * fixed[label]
        #: In any batch so far.
        self.underflowed = False
        self._latest: int | None = None
        if not contraction.schedule.steps:
            self._workspace = self._compute(0)

    def _compute(self, number: int) -> np.ndarray:
        """Runs a batch, and returns its workspace."""
        batch, self._latest = self._batches[number], None
        workspace = np.empty(batch.workspace_size, np.complex128)
        self._tables = np.zeros(2 * batch.table_size, np.float32)
        arrays = (self._inputs.flat, workspace, self._slots, self._tables)
        self.underflowed |= compiling.call(_run, batch.code, len(self._sources) + 1, *arrays)
        if self._undoing:
            self._undoing.fill(self._tables, batch.undo_tables)
        for table in batch.diagonal_tables:
            phases = self._inputs.arrays[self._sources[table.node]]
            table.fill(self._tables, self._network.diagonal_of[table.node], phases)
        self._latest = number
        return workspace

    def tables(self, batch: int) -> np.ndarray:
        """Until another batch is asked for, ``exponent`` and ``table_gain`` answer for the passes of this one."""
        if batch != self._latest:
            self._compute(batch)
        return self._tables

    def result(self) -> tuple[np.ndarray, int]:
        """The values and their exponent, for a contraction that the host does alone."""
        start, exponent = self._slots[:2, -1].tolist()
        return self._workspace[start : start + (1 << len(self._network.output))].copy(), exponent

    def exponent(self, step: Step, code: Code) -> int:
        """What the host has taken out of the values that it gives to a step."""
        if isinstance(step, Upload):
            return int(self._slots[1, step.node])
        return int(self._slots[2, code.slots.start : code.slots.stop].sum())

    def table_gain(self, code: Code) -> float:
        """The most that a step's tables, or the last few of them, can multiply a mean square by."""
        return float(
            np.cumprod(self._slots[4, code.slots.start : code.slots.stop].view(np.float64)[::-1]).max(initial=1.0)
        )

    def piece(self, leaf: int, fixed: Mapping[int, int], out: np.ndarray) -> None:
        self._inputs.piece(self._sources[leaf], self._network.inputs[leaf], {**self._fixed, **fixed}, out)
