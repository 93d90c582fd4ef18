"""From a circuit to elementary operations, and from its parameters to their values."""

import dataclasses
import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..driver.job import digest
from ..network.network import Labels
from .circuit import Circuit
from .diagonals import Split, split_gates
from .evolutions import Evolution, Spectrum
from .fusing import Action, Block, Fuser, is_chained
from .gates import TO_Z, Expression, Gate, Rotation
from .operations import Kind, Operation, Operations, Source, SourceList, Values
from .wiring import ALONG_X


@dataclasses.dataclass(frozen=True, eq=False)
class Point:
    """A lowered circuit's values at given parameters. Derivatives are by each parameter over its *unit*."""

    parameters: np.ndarray
    values: Values
    units: np.ndarray
    #: For each angle that is an expression: its number, its parameters' numbers, and its derivatives by them.
    expressions: Sequence[tuple[int, list[int], np.ndarray]]

    def by_parameters(self, by_angles: np.ndarray) -> np.ndarray:
        """Derivatives, by the chain rule."""
        slopes = by_angles[: len(self.parameters)].copy()
        for angle, parameters, rates in self.expressions:
            np.add.at(slopes, parameters, by_angles[angle] * rates)
        return slopes / self.units

    @functools.cached_property
    def sensitivities(self) -> np.ndarray:
        """For each angle, the norm of what an error of 1 in its derivative does to the gradient."""
        sizes = np.zeros(len(self.values.angles))
        sizes[: len(self.units)] = 1 / self.units
        for angle, parameters, rates in self.expressions:
            sizes[angle] = np.linalg.norm(rates / self.units[parameters])
        return sizes


class _Family(NamedTuple):
    """The tensors of an ``Evolution``. At the angle θ, one is ``still`` + Σ (exp(θ rate) - 1) part."""

    still: Action
    source: Source
    rates: np.ndarray
    parts: np.ndarray

    @classmethod
    def of(cls, spectrum: Spectrum, controls: Labels, chained: bool) -> "_Family":
        typical, one = spectrum.typical, np.eye(len(spectrum.values))
        action, still, *moved = (
            Action.of(matrix, (1,) if chained else controls, typical)
            for matrix in (typical, one, *(one + spectrum.projectors))
        )
        parts = np.stack([own.tensor - still.tensor for own in moved], axis=-1)
        return cls(still, action.source(0, controls * chained), -1j * spectrum.values, parts)

    def at(self, angle: float) -> np.ndarray:
        return self.still.tensor + self.parts @ np.expm1(angle * self.rates)


class Lowered:
    """The first angles are the parameters. Without ``from_zeros`` the operations are those of the gates alone."""

    def __init__(self, circuit: Circuit, from_zeros: bool = True) -> None:
        self.circuit = circuit
        self._angles: dict[Hashable, int] = {name: n for n, name in enumerate(circuit.parameters)}
        #: The angles and coefficients of the global phase.
        self._phases: list[tuple[int, float]] = []
        self.matrices: list[np.ndarray] = []
        #: The numbers of the first matrices, which depend on an angle, by their family's key and the angle's number.
        self.evolutions: dict[tuple[Hashable, int], int] = {}
        self._families: dict[Hashable, _Family] = {}
        self._fuser = fuser = Fuser(circuit.qubits, from_zeros)
        for gate in split_gates(circuit):
            if isinstance(gate, Gate):
                fuser.apply(gate)
            elif isinstance(gate, Evolution):
                self._evolve(gate)
            else:
                self._rotate(*gate)
        #: For each qubit, its wire at the end.
        self.wires = list(range(circuit.qubits))
        self.operations = self._on_wires(fuser.finish())
        self._fixed_phase = fuser.phase
        del self._fuser

    def _angle(self, angle: Hashable) -> int:
        return self._angles.setdefault(angle, len(self._angles))

    def _evolve(self, gate: Evolution) -> None:
        qubits, controls = gate.all_qubits, tuple([bit for _, bit in gate.controls])
        chained = is_chained(Block(qubits, controls=controls))
        if (key := (gate.spectrum, controls)) not in self._families:
            self._families[key] = _Family.of(*key, chained)
        still, source, _, _ = family = self._families[key]
        number = self.evolutions.setdefault((key, self._angle(gate.angle)), len(self.matrices))
        if number == len(self.matrices):
            self.matrices.append(family.at(1.0))
        more = chained * (len(controls) - 1)
        places = (*range(more), *(more + n for n in still.kept + still.changed))
        self._fuser.rotate(source._replace(number=number), tuple([qubits[n] for n in places]))

    def _rotate(self, rotation: Rotation, split: Split) -> None:
        fuser, angle = self._fuser, self._angle(rotation.angle)
        varies = not isinstance(rotation.angle, float)
        self._phases.append((angle, rotation.generator.constant))
        if terms := split.diagonal:
            fuser.rotate(Source(Kind.DIAGONAL, angle, varies=varies, terms=terms), terms.qubits)
        for coefficient, qubits, paulis in split.others:
            if not qubits:
                self._phases.append((angle, coefficient))
            elif paulis in ("X", "Y"):
                # Y is X between two quarter turns about Z.
                quarter = Source(Kind.PHASE, self._angle(math.pi / 4), -1.0) if paulis == "Y" else None
                mixer = Source(Kind.MIXER, angle, coefficient, varies=varies, axes=(ALONG_X,))
                for source in (quarter, mixer, quarter._replace(coefficient=1.0)) if quarter else (mixer,):
                    fuser.rotate(source, qubits)
            else:
                turns = [(TO_Z[p], q) for q, p in zip(qubits, paulis, strict=True) if p != "Z"]
                for matrix, qubit in turns:
                    fuser.apply(Gate(matrix, [qubit]))
                fuser.rotate(Source(Kind.PHASE, angle, coefficient, varies=varies), qubits)
                for matrix, qubit in turns:
                    fuser.apply(Gate(matrix.conj().T, [qubit]))

    def _on_wires(self, blocks: list[Block]) -> Operations:
        sources, members, wires = SourceList(), [], self.wires
        phases: dict[tuple[Source, int], int] = {}
        known: dict[tuple[int, Labels, bool], tuple[int | None, Labels, Labels, Labels]] = {}
        for block in blocks:
            own, rotation = tuple([wires[qubit] for qubit in block.qubits]), block.rotation
            if rotation and rotation.kind != Kind.PHASE:
                middle = len(own) - len(rotation.axes)
                members.append(Operation(sources[rotation], own[:middle], own[middle:]))
            elif rotation:
                if (rotation, order := len(own)) not in phases:
                    phase = Source.phase(rotation.number, rotation.coefficient, order, rotation.varies)
                    phases[rotation, order] = sources[phase]
                members.append(Operation(phases[rotation, order], tuple(sorted(own))))
            else:
                if (key := (block.matrix, block.controls, is_chained(block))) not in known:
                    known[key] = self._described(*key, sources)
                source, kept, changed, heirs = known[key]
                if source is not None:
                    members.append(Operation(source, tuple([own[n] for n in kept]), tuple([own[n] for n in changed])))
                for qubit, heir in zip(block.qubits, heirs, strict=True):
                    wires[qubit] = own[heir]
        return Operations(tuple(sources), members)

    def _described(
        self, matrix: int, controls: Labels, chained: bool, sources: SourceList
    ) -> tuple[int | None, Labels, Labels, Labels]:
        """A block's source, unless it only moves qubits; and its kept and changed qubits and their heirs, by place."""
        action = self._fuser.matrices.action(matrix, (1,) if chained else controls)
        more = chained * (len(controls) - 1)
        kept, changed, heirs = (tuple(more + n for n in each) for each in action[1:])
        source = None
        if changed or (action.tensor != 1).any():
            source = sources[action.source(len(self.matrices), controls * chained)]
            self.matrices.append(action.tensor)
        return source, (*range(more), *kept), changed, (*range(more), *heirs)

    def at(self, parameters: Any = None, units: np.ndarray | None = None) -> Point:
        """``parameters`` are as the user gives them."""
        given = self.circuit.values(parameters)
        angles, expressions = given.tolist(), []
        for angle in list(self._angles)[len(given) :]:
            if isinstance(angle, Expression):
                numbers = [self._angles[name] for name in angle.parameters]
                angle, rates = angle.evaluate(given[numbers].tolist())
                if not math.isfinite(angle):
                    raise ValueError(f"At these parameters, one of the circuit's angles is {angle}.")
                expressions.append((len(angles), numbers, np.array(rates, float)))
            angles.append(angle)
        units = np.ones(len(given)) if units is None else units
        matrices = [self._families[key].at(angles[angle]) for key, angle in self.evolutions]
        matrices = matrices + self.matrices[len(matrices) :] if matrices else self.matrices
        return Point(given, Values(np.array(angles, float), matrices), units, expressions)

    def phase(self, point: Point) -> complex:
        """The global phase, which the operations leave out."""
        return self._fixed_phase * np.exp(-1j * sum(point.values.angles[n] * c for n, c in self._phases))

    def name(self, point: Point) -> str:
        """Stands for the circuit at this point."""
        return digest(self.operations.name, self.wires, arrays=[point.values.angles, *self.matrices])
