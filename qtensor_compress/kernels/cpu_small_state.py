"""Evolves and reads a state that fits a core's cache, in complex128, one operation at a time."""

import numpy as np

from ..codec import simd as v

#: The columns of a row of the program. ``NUMBER`` is that of an angle, or the offset of a matrix's entries. ``MASK``
#: has a rotation's places or a matrix's controls, which must hold ``WANTED``. From ``FIRST`` on, ``places`` lists
#: those that a matrix keeps and then those that it changes.
KIND, NUMBER, MASK, WANTED, FIRST, KEPT, CHANGED = range(7)
PHASE, MIXER, MATRIX = range(3)


@v.inlined
def _gathered(index: int, places: np.ndarray) -> int:
    """The bits of ``index`` at ``places``, of which the first is the most significant."""
    bits = 0
    for place in places:
        bits = 2 * bits + (index >> place & 1)
    return bits


@v.inlined
def _phase(state: np.ndarray, mask: int, turn: float) -> None:
    cos, sin = np.cos(turn), np.sin(turn)
    for index in range(len(state)):
        state[index] *= complex(cos, sin if v.count_ones(index & mask) & 1 else -sin)


@v.inlined
def _mix(state: np.ndarray, bit: int, turn: float) -> None:
    cos, sin = np.cos(turn), np.sin(turn)
    for pair in range(len(state) // 2):
        low = pair + (pair & -bit)
        a, b = state[low], state[low + bit]
        state[low] = complex(cos * a.real + sin * b.imag, cos * a.imag - sin * b.real)
        state[low + bit] = complex(cos * b.real + sin * a.imag, cos * b.imag - sin * a.real)


@v.inlined
def _multiply(
    state: np.ndarray, entries: np.ndarray, mask: int, wanted: int, kept: np.ndarray, changed: np.ndarray
) -> None:
    size = 1 << len(changed)
    offsets, before = np.zeros(size, np.int64), np.empty(size, np.complex128)
    for number, place in enumerate(changed):
        for column in range(size):
            offsets[column] |= (column >> len(changed) - 1 - number & 1) << place
    moved, index = offsets[size - 1], 0
    for _ in range(len(state) // size):
        if index & mask == wanted:
            at = _gathered(index, kept) * size * size
            if size == 2:
                a, b = state[index], state[index + moved]
                state[index] = entries[at] * a + entries[at + 1] * b
                state[index + moved] = entries[at + 2] * a + entries[at + 3] * b
            else:
                for column in range(size):
                    before[column] = state[index + offsets[column]]
                for row in range(size):
                    total = 0j
                    for column in range(size):
                        total += entries[at + row * size + column] * before[column]
                    state[index + offsets[row]] = total
        index = (index | moved) + 1 & ~moved


@v.kernel
def evolve(
    state: np.ndarray,
    program: np.ndarray,
    places: np.ndarray,
    coefficients: np.ndarray,
    angles: np.ndarray,
    entries: np.ndarray,
) -> None:
    """From the all-ones state."""
    state[:] = 1
    for number in range(len(program)):
        row = program[number]
        if row[KIND] == PHASE:
            _phase(state, row[MASK], angles[row[NUMBER]] * coefficients[number])
        elif row[KIND] == MIXER:
            _mix(state, row[MASK], angles[row[NUMBER]] * coefficients[number])
        else:
            middle = row[FIRST] + row[KEPT]
            kept, changed = places[row[FIRST] : middle], places[middle : middle + row[CHANGED]]
            _multiply(state, entries[row[NUMBER] :], row[MASK], row[WANTED], kept, changed)


@v.kernel
def read(state: np.ndarray, flips: np.ndarray, signs: np.ndarray, out: np.ndarray) -> None:
    """<P> for each Pauli string, unnormalised. ``flips`` has its X and Y, and ``signs`` its Z and Y."""
    for number in range(len(out)):
        flip, mask, total = flips[number], signs[number], 0j
        for index in range(len(state)):
            product = state[index ^ flip].conjugate() * state[index]
            total += -product if v.count_ones(index & mask) & 1 else product
        for _ in range(v.count_ones(flip & mask) & 3):
            total *= 1j
        out[number] = total.real
