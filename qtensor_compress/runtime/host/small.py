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

_SAFE, _LEAST_PRODUCT = 2.0**200, 2.0**-1000
_UNITARY, _INFINITY_BITS = 1e-4, 0x7FF << 52
#: A rotation whose cosine is smaller takes a swap, since shears magnify errors by its inverse. A Hadamard takes none.
_LEAST_COSINE = 0.6


@simd.inlined
def _square(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@simd.inlined
def _wide_gain(values: np.ndarray, start: int, size: int, stride: int) -> float:
    """Gershgorin's bound on the eigenvalues of M M†, for the matrix at ``start``. A unitary's is 1."""
    most = 0.0
    for row in range(size):
        total = 0.0
        for other in range(size):
            overlap, own, theirs = 0j, start + stride * size * row, start + stride * size * other
            for i in range(0, stride * size, stride):
                overlap += values[np.uint64(own + i)] * values[np.uint64(theirs + i)].conjugate()
            total += math.sqrt(_square(overlap))
        most = max(most, total)
    return most


@simd.inlined
def _most_gain(values: np.ndarray, flags: int) -> float:
    """The square of a table's norm as an operator: its largest entry's or, of a gate's matrices, singular value's."""
    most, stride, size = 0.0, 16 if flags & PLANAR else 1, 1 << flags // GATE
    for value in values[: len(values) * (size == 1)]:
        most = max(most, _square(value))
    for first in range(0, len(values) * (size > 1), size * size * stride):
        for i in range(first, first + stride):
            if size > 2:
                most = max(most, _wide_gain(values, i, size, stride))
                continue
            a, b = values[np.uint64(i)], values[np.uint64(i + stride)]
            c, d = values[np.uint64(i + 2 * stride)], values[np.uint64(i + 3 * stride)]
            top, bottom = _square(a) + _square(b), _square(c) + _square(d)
            # Their sum is a bound too, which most matrices stay under.
            if top + bottom > most:
                overlap = a * c.conjugate() + b * d.conjugate()
                most = max(most, (top + bottom) / 2 + math.sqrt((top - bottom) ** 2 / 4 + _square(overlap)))
    return most


@simd.inlined
def _extremes(values: np.ndarray) -> tuple[float, float]:
    """The sizes of the largest entry and of the least that is not zero. As integers they can be compared in vectors."""
    parts, sizes = values.view(np.uint64), np.uint64(2**63 - 1)
    largest, below_least, one = np.uint64(0), np.uint64(_INFINITY_BITS - 1), np.uint64(1)
    for i in range(len(values)):
        size = max(parts[np.uint64(2 * i)] & sizes, parts[np.uint64(2 * i + 1)] & sizes)
        largest, below_least = max(largest, size), min(below_least, size - one)
    return np.uint64(largest).view(np.float64), np.uint64(below_least + one).view(np.float64)


@simd.inlined
def _product(a: int, b: int) -> complex:
    """Of the numbers at two addresses."""
    return complex(simd.peek_double(a), simd.peek_double(a + 8)) * complex(simd.peek_double(b), simd.peek_double(b + 8))


@simd.inlined
def _contract(out: np.ndarray, a: int, b: int, steps: np.ndarray, summed: int) -> None:
    """Takes the two values of the lowest bit at once. ``steps`` has its strides, and then what to add to each address
    when the lowest set bit of a counter over the others is each of those.
    """
    a_step, b_step, counter = steps[0, 0], steps[0, 1], 0
    if not summed and len(out) == 1:
        out[0] = _product(a, b)
    for i in range(0, len(out) - 1 if not summed else 0, 2):
        out[np.uint64(i)], out[np.uint64(i + 1)] = _product(a, b), _product(a + a_step, b + b_step)
        bit = simd.trailing_zeros(i + 2)
        a, b = a + steps[np.uint64(bit), 0], b + steps[np.uint64(bit), 1]
    for i in range(len(out) if summed else 0):
        total = 0j
        for _ in range(1 << summed - 1):
            total, counter = total + _product(a, b) + _product(a + a_step, b + b_step), counter + 2
            bit = simd.trailing_zeros(counter)
            a, b = a + steps[np.uint64(bit), 0], b + steps[np.uint64(bit), 1]
        out[i] = total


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
        power += _square(value)
    shift = 0
    if 0 < power < np.inf:
        gain = 0.5 * math.log2(power / len(values) * (1 << flags // GATE))
        # A unitary table stays as it is, whatever the debt: a pass that measures counts on keeping its norm.
        if abs(gain) > _UNITARY:
            debt += gain
            shift = round(debt)
    scale = 2.0**-shift
    if flags & PLANAR:
        for i in range(len(values)):
            at = np.uint64(i + (i & -16))
            table[at], table[at + np.uint64(16)] = values[i].real * scale, values[i].imag * scale
    else:
        parts = values.view(np.float64)
        for i in range(len(parts)):
            table[i] = parts[i] * scale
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
        below_a = below_b = 0
        for bit in range(bits + summed):
            steps[bit, 0], steps[bit, 1] = 16 * (code[at] - below_a), 16 * (code[at + 1] - below_b)
            below_a, below_b, at = below_a + code[at] * (bit > 0), below_b + code[at + 1] * (bit > 0), at + 2
        a = np.int64((inputs if left < leaves else workspace).ctypes.data) + 16 * offsets[left]
        b = np.int64((inputs if right < leaves else workspace).ctypes.data) + 16 * offsets[right]
        underflowed |= min(least[left], least[right], least[left] * least[right]) < _LEAST_PRODUCT
        _contract(out, a, b, steps, summed)
        largest, smallest = _extremes(out)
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
        weights: np.ndarray | None = None,
    ) -> None:
        """Passes that measure need a weight for the cost of each input, and of the scalar one."""
        self._network, self._inputs, self._sources, self._fixed = contraction.network, inputs, sources, fixed
        self._batches, self._weights = contraction.program.batches, weights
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
        if self._weights is not None:
            batch.cost_tables.fill(self._tables, self._weights)
        for table in batch.diagonal_tables:
            table.fill(self._tables, self._inputs.arrays[self._sources[table.node]])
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
        gains = self._slots[4, code.slots.start : code.slots.stop].view(np.float64)
        return float(np.maximum.reduce(np.multiply.accumulate(gains[::-1]), initial=1.0))

    def piece(self, leaf: int, fixed: Mapping[int, int], out: np.ndarray) -> None:
        self._inputs.piece(self._sources[leaf], self._network.inputs[leaf], {**self._fixed, **fixed}, out)
