"""A circuit as a list of matrices, and the rules for what may go into one."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_QUBITS = 100_000
MAX_GATES = 2_000_000
#: A gate on more qubits is taken apart into its definition, since its matrix has 4^k entries.
MAX_MATRIX_QUBITS = 10

Controls = Mapping[int, int] | Iterable[tuple[int, int]]


@dataclasses.dataclass(frozen=True, eq=False, slots=True, init=False)
class Gate:
    """A 2^k by 2^k matrix on k distinct qubits, the first of which is the most significant bit of its indices.

    It acts only where each qubit of ``controls``, a mapping such as ``{0: 1, 5: 0}``, holds the bit given for it.
    """

    matrix: NDArray[np.complex128]
    qubits: tuple[int, ...]
    controls: tuple[tuple[int, int], ...]

    def __init__(self, matrix: ArrayLike, qubits: Iterable[int], controls: Controls = ()) -> None:
        matrix, qubits = np.asarray(matrix, np.complex128), tuple(map(operator.index, qubits))
        object.__setattr__(self, "matrix", matrix)
        object.__setattr__(self, "qubits", qubits)
        object.__setattr__(self, "controls", _checked_controls(controls))
        if len(set(touched := self.all_qubits)) < len(touched):
            raise ValueError(f"A gate acts on the same qubit twice: {touched}.")
        if matrix.shape != (size := 2 ** len(qubits), size):
            raise ValueError(f"A gate on qubits {qubits} needs a {size} by {size} matrix, not shape {matrix.shape}.")
        if not np.isfinite(matrix).all():
            raise ValueError(f"The gate on qubits {qubits} has an angle or an entry that is not finite.")

    @property
    def all_qubits(self) -> tuple[int, ...]:
        """The controls, then the qubits of the matrix."""
        return (*(qubit for qubit, _ in self.controls), *self.qubits) if self.controls else self.qubits


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    """Gates in time order, applied to |0...0>. ``notes`` says what was assumed in reading it from a file."""

    qubits: int
    gates: tuple[Gate, ...] = ()
    notes: tuple[str, ...] = ()
    #: Why the global phase is unknown, if it is. Amplitudes are then refused with this message.
    phase_doubt: str = ""

    def __post_init__(self) -> None:
        check_size(qubits=operator.index(self.qubits))
        object.__setattr__(self, "gates", tuple(self.gates))
        for gate in self.gates:
            _check_range(gate.all_qubits, self.qubits)

    def __repr__(self) -> str:
        return f"<Circuit: {self.qubits} qubits, {len(self.gates)} gates>"


class CircuitBuilder:
    """Collects the unitary part of a program: final measurements and initial resets are dropped, others refused."""

    def __init__(self, qubits: int) -> None:
        check_size(qubits=qubits)
        self.qubits = qubits
        self._gates: list[Gate] = []
        self._used: set[int] = set()
        self._measured: set[int] = set()

    def apply(self, name: str, matrix: ArrayLike, qubits: Iterable[int], controls: Controls = ()) -> None:
        gate = Gate(matrix, qubits, controls)
        _check_range(touched := gate.all_qubits, self.qubits)
        check_size(gates=len(self._gates) + 1)
        if measured := self._measured.intersection(touched):
            raise not_unitary(f"a measurement in the middle (qubit {min(measured)}, before {name!r})")
        self._used.update(touched)
        self._gates.append(gate)

    def shift_phase(self, radians: float) -> None:
        if radians:
            self.apply("global phase", [[np.exp(1j * radians)]], ())

    def measure(self, qubits: tuple[int, ...]) -> None:
        _check_range(qubits, self.qubits)
        self._measured.update(qubits)

    def untouched(self, qubits: Iterable[int]) -> bool:
        """Whether these qubits are still |0>, since no gate has acted on them."""
        return self._used.isdisjoint(qubits)

    def reset(self, qubit: int) -> None:
        if qubit in self._used:
            raise not_unitary(f"a reset of qubit {qubit} after its first gate")

    def finish(self, notes: Iterable[str] = ()) -> Circuit:
        return Circuit(self.qubits, tuple(self._gates), tuple(notes))


def not_unitary(what: str) -> ValueError:
    return ValueError(f"The circuit is not unitary: it has {what}. Only gates and final measurements are simulated.")


def not_a_circuit(source: object) -> TypeError:
    """The error for an object that is none of the kinds of circuit that are taken."""
    wanted = "A circuit is a Circuit, a path, or a Qiskit or Cirq circuit"
    if any(kind.__module__.startswith("quimb.tensor.circuit") for kind in type(source).__mro__):
        return TypeError(
            f"{wanted}, not quimb's {type(source).__name__}. Pass the file that it was read from, or, if c began as "
            "|0...0>, Circuit(c.N, [Gate(g.array.reshape(2**len(g.qubits), -1), g.qubits, "
            "dict.fromkeys(g.controls or (), 1)) for g in c.gates]), with Circuit and Gate from "
            "qtensor_compress.circuits."
        )
    return TypeError(f"{wanted}, not {type(source).__name__}.")


def check_size(qubits: int = 0, gates: int = 0) -> None:
    if not 0 <= qubits <= MAX_QUBITS:
        raise ValueError(f"A circuit may have 0 to {MAX_QUBITS:,} qubits, not {qubits:,}.")
    if gates > MAX_GATES:
        raise ValueError(f"The circuit expands to more than the limit of {MAX_GATES:,} gates.")


def _checked_controls(controls: Controls) -> tuple[tuple[int, int], ...]:
    pairs = tuple(controls.items() if isinstance(controls, Mapping) else controls)
    if not all(isinstance(pair, tuple) and len(pair) == 2 and pair[1] in (0, 1) for pair in pairs):
        raise ValueError(f"controls must give a bit for each qubit, as in {{0: 1, 5: 0}}, not {controls!r}.")
    return tuple((operator.index(qubit), int(bit)) for qubit, bit in pairs)


def _check_range(qubits: tuple[int, ...], count: int) -> None:
    for qubit in qubits:
        if not 0 <= qubit < count:
            raise ValueError(f"There is no qubit {qubit}: the circuit has {count}, numbered from 0.")
