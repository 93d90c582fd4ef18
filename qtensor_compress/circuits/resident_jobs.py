"""The jobs behind a ``State``. Each is judged by the error that it adds: no run can mend what the state has already."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..compiler.machine import Machine
from ..driver.job import SIGMAS
from ..driver.resident_job import ResidentJob, Sweep, wear_of
from ..kernels.launcher import summing_bytes
from ..network.network import Labels
from ..planning.demand import Demand, Limits
from ..runtime import drawing, parities, rounding
from ..runtime.engine import Engine
from ..storage.resident import Resident, Wear
from ..storage.store import Tensor
from .bases import COMPUTATIONAL, Basis, change
from .lowering import Lowered, Point
from .operations import Operations, Values
from .question import Question
from .sectors import Sector
from .state_network import StateNetwork

#: A state's error is known, and not a deviation. Rounding can make up to sqrt(3 / 2) times the planned one.
STATE_MARGIN, _ERROR_PER_TOLERANCE = math.sqrt(2), 0.5
_MOST_NOISE, _LEAST_SHARE = 0.03, 0.01


def _arrays(state: StateNetwork, values: Values) -> list[np.ndarray]:
    arrays = state.sources.arrays(values)
    return [arrays[number] for number in state.numbers]


def _keep(labels: Labels, engine: Engine, tensor: Tensor) -> Resident:
    order = tuple(map(labels.index, engine.contraction.schedule.steps[-1].result.labels))
    return Resident(engine.store, tensor, order, wear_of(engine))


def evolution(lowered: Lowered, point: Point, resident: Resident | None) -> Sweep:
    """From ``resident``, or from |0...0>. It leaves a ``Resident`` with the wear of this sweep alone.

    Each layer starts at the qubits that are stored fastest. A first pass over those that number the segments would
    hold the state twice.
    """
    wires = resident.order if resident else range(lowered.circuit.qubits)
    state = StateNetwork(lowered.operations, wires, given=bool(resident))
    arrays = _arrays(state, point.values)
    arrays[-1] = arrays[-1] * lowered.phase(point)
    finish = functools.partial(_keep, state.labels(lowered.wires))
    return Sweep(
        state.network, arrays, finish, state.order, pilot=functools.partial(state.tail_bits, point.values, 0.0)
    )


class EvolutionJob(ResidentJob):
    """Its tolerance bounds the relative L2 error."""

    margin = STATE_MARGIN

    def __init__(self, sweep: Sweep, resident: Resident | None, consumed: bool = False) -> None:
        super().__init__([sweep], resident, consumed)
        # Rounded up, so that calls which follow each other can share a plan.
        noise = resident.wear.noise if resident else 0.0
        self._gathered = noise and 2 ** (math.ceil(128 * math.log2(noise)) / 128)
        self.structure = (self.structure, self._gathered)

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        """A call takes less, the less is left. So any number of calls keep the tolerance, with few more bits."""
        whole = min(1.0, max(0.0, tolerance**2 - (self.margin * self.float32_error([])) ** 2))
        left = max(_LEAST_SHARE, 1 - self.margin**2 * self._gathered / (whole or 1))
        return self.demands_at(_ERROR_PER_TOLERANCE * math.sqrt(whole) * left)

    def result(self, values: list[Any]) -> Resident:
        return values[0]

    def known_error(self, values: list[Any]) -> float:
        return math.sqrt(values[0].wear.noise)

    def float32_error(self, errors: list[float]) -> float:
        return rounding.state_error(self.sweeps[0].network)


class ReadingJob(ResidentJob):
    """Reads the state where it lies, and so adds no error. In an outcome, bit i is qubit i."""

    @classmethod
    def drawing(cls, resident: Resident, shots: int, seed: int, sector: Sector) -> "ReadingJob":
        def draw(engine: Engine, tensor: Tensor) -> np.ndarray:
            rng = np.random.default_rng(seed)
            return sector.kept_draws(lambda count: drawing.draw(engine, tensor, count, rng), shots)

        return cls._of(resident, draw)

    @classmethod
    def looking_up(cls, resident: Resident, outcomes: np.ndarray) -> "ReadingJob":
        return cls._of(resident, lambda engine, tensor: drawing.amplitudes(engine, tensor, outcomes))

    @classmethod
    def _of(cls, resident: Resident, finish: Any) -> "ReadingJob":
        return cls([Sweep.reading(resident, finish, drawing.scratch_bytes(len(resident.order)))], resident)

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        return self.demands_at(0.0)

    def result(self, values: list[Any]) -> np.ndarray:
        return values[0]


class _Reading(NamedTuple):
    #: Signed sums of |amplitude|^2, over the squared norm.
    sums: np.ndarray
    wear: Wear


def _read(groups: Sequence[Labels], engine: Engine, tensor: Tensor) -> _Reading:
    norm, *sums = parities.parities(engine, tensor, groups) if tensor.sums is None else tensor.sums
    return _Reading(np.divide(sums, norm), wear_of(engine))


def _basis_sweep(resident: Resident, basis: Basis, machine: Machine) -> Sweep:
    """The first of its groups is empty, and gives the norm."""
    sizes = (machine.kind, machine.workers, len(basis.members) + 1)
    if not (steps := change(COMPUTATIONAL, basis)):
        return Sweep.reading(resident, functools.partial(_read, [(), *basis.wires]), parities.scratch_bytes(*sizes))
    state = StateNetwork(Operations((), ()), resident.order, [steps], given=True)
    groups, arrays = [(), *map(state.labels, basis.wires)], _arrays(state, Values(np.zeros(0), ()))
    finish = functools.partial(_read, groups)
    return Sweep(state.network, arrays, finish, state.order, summing_bytes(*sizes), groups=groups)


class ExpectationJob(ResidentJob):
    """Its result is a ``_Reading`` for each basis. The state is only borrowed.

    Noise e of relative squared norm u moves a string's expectation by 2 Re <ψ|P|e>, whose deviation is at most
    sqrt(3 u / N) for N amplitudes, and by <e|P|e> and the change of the norm, which are at most u each.
    """

    margin = SIGMAS

    def __init__(self, resident: Resident, question: Question, machine: Machine) -> None:
        super().__init__([_basis_sweep(resident, basis, machine) for basis in question.bases], resident)
        self.question, self._wear, self._size = question, resident.wear, 2.0 ** len(resident.order)
        #: For each observable and basis, the sum of |coefficients|.
        self._reach = np.array([np.abs(question.weights[:, basis.members]).sum(axis=1) for basis in question.bases]).T
        self.structure = (self.structure, float(self._reach.sum(axis=1).max()) / (question.scale or 1))

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        """Each of the error's two parts gets a fifth of the tolerance."""
        allowed = tolerance * self.question.scale / 5 / (self._reach.sum(axis=1).max() or 1)
        return self.demands_at(math.sqrt(min(_MOST_NOISE, allowed / 2, allowed**2 * self._size / 3)))

    def result(self, values: list[Any]) -> list[_Reading]:
        return values

    def scale(self, values: list[Any]) -> float:
        return self.question.scale

    def expectations(self, readings: list[_Reading]) -> np.ndarray:
        """Of each string. Noise adds to the norm and, on average, to no signed sum."""
        found = np.empty(len(self.question.strings))
        for basis, (sums, wear) in zip(self.question.bases, readings, strict=True):
            found[basis.members] = basis.signs * sums * (1 + self._wear.noise) * (1 + wear.noise)
        return found

    def errors(self, readings: list[_Reading], before: Wear) -> tuple[float, float]:
        """From compression and from float32, for a state that had the wear ``before``."""
        wears = [before.then(reading.wear) for reading in readings]
        each = [(math.sqrt(3 * wear.element_noise) + 2 * wear.noise, wear.float32_error) for wear in wears]
        lossy, float32 = (self._reach @ np.array(each)).max(axis=0).tolist()
        return lossy, float32

    def known_error(self, values: list[Any]) -> float:
        return self.errors(values, Wear())[0]
