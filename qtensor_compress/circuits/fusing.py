"""Multiplies out neighbouring matrices where that leaves less work, and finds what each one does to its qubits.

A gate costs as much as it changes qubits, since a diagonal is nearly free. So CX, RZ, CX become one diagonal, and
gates on one qubit join a neighbour that changes all of its own anyway. No diagonal is merged into a gate, which would
hide from light cones what commutes.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from ..network.network import Labels
from .gates import HADAMARD, MAX_MATRIX_QUBITS, Gate, all_hold, unchanged_inputs
from .operations import Kind, Source
from .symmetries import matrix_checks
from .wiring import ALONG_X, ANY

#: An entry below this is the residue of a zero. Other libraries keep some gates in complex64.
_ROUNDING, _NOT_UNITARY = 1e-14, 1e-6
_DENSE_QUBITS = 3
#: With its control first, and with its control last.
_CX = {1: np.eye(4, dtype=complex)[[0, 1, 3, 2]], -1: np.eye(4, dtype=complex)[[0, 3, 2, 1]]}


class Action(NamedTuple):
    """A matrix as a tensor. Its axes go by the inputs: those that are ``kept``, then the ``changed`` ones twice."""

    tensor: np.ndarray
    kept: Labels
    changed: Labels
    #: For each output, the input whose wire it takes over.
    heirs: Labels

    @classmethod
    def of(cls, matrix: np.ndarray, controls: Labels = (), like: np.ndarray | None = None) -> "Action":
        """``controls`` are the bits that further inputs, which come first, must have.

        With ``like``, it has the zeros and the axes of that matrix.
        """
        width, extra = len(matrix).bit_length() - 1, len(controls)
        pattern = np.abs(matrix if like is None else like) >= _ROUNDING
        matrix = np.where(pattern, matrix, 0)
        matrices = np.stack([np.eye(len(matrix)), matrix]) if controls else matrix
        sources = unchanged_inputs(np.stack([np.eye(len(matrix)), pattern]) if controls else pattern, width)
        spare = iter(n for n in range(width) if n not in sources and sources[n] is not None)
        heirs = [
            n if s is None and n not in sources else next(spare) if s is None else s for n, s in enumerate(sources)
        ]
        kept, changed = [n for n in range(width) if n in sources], [n for n in range(width) if n not in sources]
        full = (matrices[all_hold(list(controls))] if controls else matrix).reshape((2,) * (extra + 2 * width))
        leading = range(2 * width, 2 * width + extra)
        outputs = [heir if heir in kept else width + heir for heir in heirs]
        axes = [*leading, *kept, *(width + n for n in changed), *changed]
        tensor = np.einsum(full, [*leading, *outputs, *range(width)], axes).copy()
        kept, changed, heirs = ([extra + n for n in each] for each in (kept, changed, heirs))
        return cls(tensor, (*range(extra), *kept), tuple(changed), (*range(extra), *heirs))

    def source(self, number: int, chained: Labels = ()) -> Source:
        def unmoved(*axes: int) -> bool:
            return bool(np.abs(np.flip(self.tensor, axes) - self.tensor).max() < _ROUNDING)

        first, count = len(self.kept), len(self.changed)
        axes = tuple(ALONG_X if unmoved(first + n, first + count + n) else ANY for n in range(count))
        checks = () if chained else matrix_checks(self.tensor, first, count, _ROUNDING)
        return Source(Kind.MATRIX, number, axes=axes, checks=checks, chained=chained)


@dataclasses.dataclass(slots=True)
class Block:
    """A matrix by its number, after the bits of its controls; or a rotation."""

    qubits: Labels
    matrix: int = -1
    controls: Labels = ()
    rotation: Source | None = None


class Matrices:
    """Numbers distinct matrices, so that a circuit of few kinds of gate takes little arithmetic."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._numbers: dict[bytes, int] = {}
        self._products: dict[tuple[int, int, Labels], int] = {}
        self._actions: dict[tuple[int, Labels], Action] = {}

    def number(self, matrix: np.ndarray) -> int:
        if (key := matrix.tobytes()) not in self._numbers:
            self._numbers[key] = len(self.arrays)
            self.arrays.append(matrix)
        return self._numbers[key]

    def action(self, matrix: int, controls: Labels = ()) -> Action:
        if (matrix, controls) not in self._actions:
            self._actions[matrix, controls] = Action.of(self.arrays[matrix], controls)
        return self._actions[matrix, controls]

    def product(self, large: int, small: int, places: Labels, small_first: bool) -> int:
        """``small`` acts on these ``places`` among the qubits of ``large``."""
        if (key := (large, small, (*places, small_first))) not in self._products:
            matrix, count = self.arrays[large], len(places)
            width = len(matrix).bit_length() - 1
            axes = [place + width * small_first for place in places]
            factor = (self.arrays[small].T if small_first else self.arrays[small]).reshape((2,) * 2 * count)
            moved = np.tensordot(factor, matrix.reshape((2,) * 2 * width), (range(count, 2 * count), axes))
            self._products[key] = self.number(np.moveaxis(moved, range(count), axes).reshape(matrix.shape))
        return self._products[key]


class Fuser:
    """Takes gates in time order. With ``from_zeros`` it puts first the gates that make |0...0> of |+...+>."""

    def __init__(self, qubits: int, from_zeros: bool) -> None:
        self.matrices, self.phase, self._from_zeros = Matrices(), 1 + 0j, from_zeros
        self._blocks: list[Block | None] = []
        self._on_qubit: list[list[int]] = [[] for _ in range(qubits)]
        #: For a qubit, the product of the gates on it alone since its last block.
        self._pending = dict.fromkeys(range(qubits * from_zeros), self.matrices.number(HADAMARD))
        self._checked = set[int]()
        self._cx = {self.matrices.number(matrix): direction for direction, matrix in _CX.items()}

    def rotate(self, source: Source, qubits: Labels) -> None:
        for qubit in self._pending.keys() & qubits:
            self._flush(qubit)
        self._append(Block(qubits, rotation=source))

    def apply(self, gate: Gate) -> None:
        number, qubits = self._checked_number(gate), gate.all_qubits
        controls = tuple([bit for _, bit in gate.controls])
        if controls and len(qubits) <= 2:
            size, whole = len(gate.matrix), np.eye(1 << len(qubits), dtype=complex)
            start = size * int("".join(map(str, controls)), 2)
            whole[start : start + size, start : start + size] = gate.matrix
            number, controls = self.matrices.number(whole), ()
        if not qubits:
            self.phase *= gate.matrix[0, 0]
        elif len(qubits) == 1:
            before = self._pending.get(qubits[0])
            self._pending[qubits[0]] = number if before is None else self.matrices.product(number, before, (0,), True)
        elif controls or len(qubits) > 2 or not (self._merged(number, qubits) or self._widened(number, qubits)):
            block = Block(qubits, number, controls)
            for qubit in self._pending.keys() & qubits:
                self._flush(qubit, block)
            self._append(block)

    def finish(self) -> list[Block]:
        for qubit in sorted(self._pending):
            self._flush(qubit)
        return [block for block in self._blocks if block]

    def _checked_number(self, gate: Gate) -> int:
        if (number := self.matrices.number(gate.matrix)) not in self._checked:
            if (miss := np.abs(gate.matrix.conj().T @ gate.matrix - np.eye(len(gate.matrix))).max()) > _NOT_UNITARY:
                raise ValueError(
                    f"The gate on qubits {gate.qubits} is not unitary: U†U is off the identity by {miss:.1e}. Only "
                    "amplitudes can be had of such a circuit."
                )
            self._checked.add(number)
        return number

    def _append(self, block: Block) -> None:
        for qubit in block.qubits:
            self._on_qubit[qubit].append(len(self._blocks))
        self._blocks.append(block)

    def _last(self, qubit: int) -> Block | None:
        return self._blocks[self._on_qubit[qubit][-1]] if self._on_qubit[qubit] else None

    def _cost(self, matrix: int) -> int:
        return len(self.matrices.action(matrix).changed)

    def _is_dense(self, block: Block) -> bool:
        plain = block.rotation is None and not block.controls and len(block.qubits) <= _DENSE_QUBITS
        return plain and self._cost(block.matrix) == len(block.qubits)

    def _flush(self, qubit: int, following: Block | None = None) -> None:
        number, last = self._pending.pop(qubit), self._last(qubit)
        (a, b), (c, d) = self.matrices.arrays[number].tolist()
        # It does no more than a phase: to any state or, at the start, to |+>.
        if abs(a + b - c - d) < _ROUNDING and (abs(b) < _ROUNDING or (self._from_zeros and not last)):
            self.phase *= (a + b) / abs(a + b)
            return
        for block in (following, last):
            if block and self._is_dense(block):
                place = (block.qubits.index(qubit),)
                block.matrix = self.matrices.product(block.matrix, number, place, block is following)
                return
        self._append(Block((qubit,), number))

    def _merged(self, number: int, qubits: Labels) -> bool:
        """Into the last gate on the same pair, with the gates between."""
        block = self._last(qubits[0])
        if not block or block is not self._last(qubits[1]) or block.rotation or len(block.qubits) > 2:
            return False
        later = [(self._pending[qubit], (qubit,)) for qubit in qubits if qubit in self._pending] + [(number, qubits)]
        merged, apart = block.matrix, self._cost(block.matrix)
        for matrix, own in later:
            merged = self.matrices.product(merged, matrix, tuple(map(block.qubits.index, own)), False)
            apart += self._cost(matrix)
        if self._cost(merged) >= max(1, apart):
            return False
        block.matrix = merged
        for qubit in qubits:
            self._pending.pop(qubit, None)
        return True

    def _widened(self, number: int, qubits: Labels) -> bool:
        """Two CX around phases on their target are those phases on the control as well."""
        if number not in self._cx or not self._pending.keys().isdisjoint(qubits):
            return False
        control, target = qubits[:: self._cx[number]]
        if (first := self._last(control)) != Block(qubits, number):
            return False
        place = self._on_qubit[control][-1]
        at = len(self._on_qubit[target]) - 1
        while (block := self._blocks[self._on_qubit[target][at]]) is not first:
            if not (block and block.rotation and block.rotation.kind == Kind.PHASE):
                return False
            at -= 1
        self._blocks[place] = None
        del self._on_qubit[target][at]
        self._on_qubit[control][-1:] = self._on_qubit[target][at:]
        for block in (self._blocks[n] for n in self._on_qubit[target][at:]):
            assert block
            block.qubits += (control,)
        return True


def is_chained(block: Block) -> bool:
    """Whether its controls are too many for one tensor."""
    return len(block.controls) > 1 and len(block.qubits) > MAX_MATRIX_QUBITS
