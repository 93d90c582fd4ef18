"""GRCS and qsim circuits: the number of qubits, then lines of ``TIME GATE QUBITS ANGLES``."""

from collections.abc import Mapping

from ...circuits.circuit import Circuit
from ..builder import CircuitBuilder
from ..source import FileError, Source, quote, strip_comment
from ..values import read_numbers, whole_number
from .gate_sets import GRCS, QSIM, GateKind

#: The gates that QTensor's own reader takes, as it spells them, and those among them that qsim's does not.
_QTENSOR_ONLY = {"cX", "rX", "i"}
_QTENSOR = {*_QTENSOR_ONLY, "h", "t", "x", "y", "z", "cz", "rz", "x_1_2", "y_1_2", "hz_1_2", "fs"}
_DIFFERENCES = {
    "rz": "The angle of rz is in radians to qsim, and in units of π to QTensor.",
    "hz_1_2": "qsim and QTensor give hz_1_2 different phases.",
}


def read_qsim(source: Source) -> Circuit:
    return _read(source, QSIM)


def read_grcs(source: Source) -> Circuit:
    return _read(source, GRCS)


def read_qsim_or_grcs(source: Source) -> Circuit:
    """A gate that only one of the two has decides. Without one, a gate on which they differ is refused."""
    names = {word for _, line in source.lines() for word in strip_comment(line).split()[:2] if word[0].isalpha()}
    grcs = bool(names & _QTENSOR_ONLY)
    if {name.lower() for name in names} & {"rx", "rz"}:
        source.notes.append(f"Angles are {'in units of π, as in QTensor' if grcs else 'radians, as in qsim'}.")
    circuit = read_grcs(source) if grcs else read_qsim(source)
    names = {name.lower() for name in names}
    if not grcs and names <= _QTENSOR and (shared := next((name for name in _DIFFERENCES if name in names), None)):
        raise source.error(
            f"{_DIFFERENCES[shared]} The file may be for either. Give --format qsim, or --format grcs for QTensor's "
            "(in Python, readers.read_circuit's format=)."
        )
    return circuit


def _read(source: Source, kinds: Mapping[str, GateKind]) -> Circuit:
    builder = None
    times: dict[int, int] = {}
    for number, line in source.lines():
        words = strip_comment(line).lower().split()
        try:
            if builder is None:
                if len(words) > 1 or (qubits := whole_number(words[0])) is None:
                    raise ValueError(f"A GRCS or qsim circuit begins with its number of qubits, not {quote(line)}.")
                builder = CircuitBuilder(qubits)
                continue
            time = whole_number(words[0])
            for qubit in _add_gate(source, number, words if time is None else words[1:], kinds, builder):
                if time is not None and time < times.get(qubit, time):
                    raise ValueError(f"Qubit {qubit} goes back from time {times[qubit]} to {time}. Sort the lines.")
                times[qubit] = times.get(qubit, 0) if time is None else time
        except FileError:
            raise
        except ValueError as error:
            raise source.error(str(error), number) from None
    if builder is None:
        raise source.error("The file holds only comments.")
    return builder.finish(source.notes)


def _add_gate(
    source: Source, line: int, words: list[str], kinds: Mapping[str, GateKind], builder: CircuitBuilder
) -> tuple[int, ...]:
    """Add ``GATE QUBITS ANGLES``, ``c CONTROLS GATE QUBITS ANGLES`` or ``m QUBITS``, and return the qubits."""
    controls: tuple[int, ...] = ()
    if words[:1] == ["c"]:
        end = next((i for i, word in enumerate(words) if i and not word.isdigit()), len(words))
        controls, words = _qubits(words[1:end]), words[end:]
    if not words:
        raise ValueError("The line names no gate.")
    name, *arguments = words
    if name == "m" and not controls:
        for qubit in (measured := _qubits(arguments)):
            builder.measure(qubit)
        return measured
    if "(" in name:
        raise ValueError(f"{quote(name)} is qFlex's notation, whose angles and qubit numbers differ. It is not read.")
    if (kind := kinds.get(name)) is None:
        raise ValueError(f"{quote(name)} is not a unitary gate of this format, which has {', '.join(sorted(kinds))}.")
    if len(arguments) != kind.qubits + kind.angles:
        raise ValueError(f"Write this gate as '{name}{' QUBIT' * kind.qubits}{' ANGLE' * kind.angles}'.")
    targets = _qubits(arguments[: kind.qubits])
    if (last := max(controls + targets, default=-1)) >= builder.qubits:
        raise ValueError(
            f"There is no qubit {last}: the circuit has {builder.qubits}, numbered from 0. If qubits are numbered by "
            "their place in a grid, as in qFlex's files, number them without gaps."
        )
    matrix = kind.matrix(*read_numbers(source, [(line, word) for word in arguments[kind.qubits :]], "angle", ";"))
    builder.apply(name, matrix, targets, [(qubit, 1) for qubit in controls])
    return controls + targets


def _qubits(words: list[str]) -> tuple[int, ...]:
    for word in words:
        if not (word.isascii() and word.isdigit() and len(word) < 20):
            raise ValueError(f"{quote(word)} is not a qubit number.")
    return tuple(map(int, words))
