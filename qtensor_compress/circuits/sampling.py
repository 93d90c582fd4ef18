"""Bit strings drawn from a circuit's state, and the probabilities of given ones, while the state stays in storage.

Rounding noise cannot be subtracted from samples, so the tolerance bounds the total variation distance between the
stored state's distribution and the true one. Noise of relative squared norm P, which the encoder knows, moves that
distribution by its part in phase with the state, and by its own square. Usually half of the noise is in phase, but all
of it is where the amplitudes are real or imaginary. So the distance is at most sqrt(P) + P.
"""

import collections
import copy
import dataclasses
import functools
import math
import numbers
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..cluster.work import Task
from ..driver.job import Contract, Job, Solution, digest
from ..driver.runner import plan_only
from ..driver.solve import solve
from ..options import Options
from ..planning.demand import Demand, Limits
from ..planning.plan import Plan
from ..report import Report, Result
from ..runtime import drawing, rounding
from ..runtime.engine import Engine
from ..runtime.host.inputs import Inputs
from ..storage.store import Tensor
from .circuit import Circuit, Measurement
from .lowering import Lowered, Point
from .operations import Kind, Operations
from .sectors import EVERYTHING, Group, Sector
from .state_job import squares
from .state_network import MOST_WIRES, StateNetwork

_MOST_SHOT_BITS = 1 << 34
#: Below 1 / ``margin``, since the encoder's step is rounded and its noise varies.
_ERROR_PER_TOLERANCE, _MOST_ERROR = 0.52, 0.15


@dataclasses.dataclass(frozen=True)
class Samples:
    #: One row of 0 and 1 for each shot, with bit 0 first. They are signed, so that ``1 - 2 * bits`` gives spins.
    bits: np.ndarray
    report: Report

    @property
    def strings(self) -> list[str]:
        """Each shot as text, with bit 0 leftmost."""
        return [row.tobytes().decode() for row in (self.bits + ord("0")).astype(np.uint8)]

    @property
    def counts(self) -> dict[str, int]:
        """How often each string came, the most frequent first."""
        return dict(collections.Counter(self.strings).most_common())


def measurements_of(circuit: Circuit) -> Sequence[Measurement | None]:
    return circuit.measurements or [Measurement(qubit) for qubit in range(circuit.qubits)]


def checked_shots(shots: Any, bits: int) -> int:
    if isinstance(shots, bool) or not isinstance(shots, numbers.Integral):
        raise TypeError(f"shots must be a whole number, not {shots!r}.")
    most = _MOST_SHOT_BITS // max(64, bits)
    if not 1 <= int(shots) <= most:
        raise ValueError(f"shots must be between 1 and {most}, but is {shots}. For more, call again with other seeds.")
    return int(shots)


def _noise(engine: Engine) -> float:
    return sum(made for made, _, _ in engine.noise)


def _draw(shots: int, seed: int, sector: Sector, engine: Engine, tensor: Tensor) -> np.ndarray:
    """The noise travels as the bits of the first entry."""
    rng = np.random.default_rng(seed)
    drawn = sector.kept_draws(lambda count: drawing.draw(engine, tensor, count, rng), shots)
    return np.concatenate([np.array([_noise(engine)], np.float64).view(np.int64), drawn])


def _look_up(outcomes: np.ndarray, engine: Engine, tensor: Tensor) -> np.ndarray:
    return np.concatenate([[_noise(engine)], drawing.chances(engine, tensor, outcomes)])


@functools.lru_cache(maxsize=4)
def _divided(operations: Operations, wires: tuple[int, ...]) -> tuple[StateNetwork | None, dict[int, int]]:
    """The state that measuring ``wires`` needs. It leaves out a wire with only a matrix of its own, which is given."""
    seen = operations.seen_by([(wire, "Z") for wire in wires])
    lone = {}
    for wire, (first, *others) in seen.on_wire.items():
        source, kept, changed = seen.members[first]
        if not others and not kept and len(changed) == 1 and seen.sources[source].kind == Kind.MATRIX:
            lone[wire] = seen.sources[source].number
    if (count := len(seen.on_wire) - len(lone)) > MOST_WIRES:
        raise MemoryError(f"Sampling needs the whole state, which for {count} qubits has 2^{count} amplitudes.")
    joint = Operations(seen.sources, [op for op in seen.members if not (op.changed and op.changed[0] in lone)])
    return StateNetwork(joint, (), respected=()) if count else None, lone


class _DistributionJob(Job):
    """Its result is what ``finish`` gives after the noise."""

    route, margin = "state", math.sqrt(2)  # its estimate is a bound, and not a deviation
    #: The same result, from every outcome's probability.
    from_chances: Callable[[np.ndarray], np.ndarray]

    def __init__(self, state: StateNetwork, point: Point, identity: Callable[[], str]) -> None:
        self.state, self.values, self._identity = state, point.values, identity

    @property
    def structure(self) -> Hashable:  # type: ignore[override]
        return "distribution", self.state.network.digest, self.state.network.forms

    def _expanded(self) -> Job:
        """As in ``StateJob``. The places stay as they are."""
        job = copy.copy(self)
        if self.state.network.diagonals:
            job.state = StateNetwork(self.state.operations.expanded, (), respected=())
        return job

    def as_planned(self, plan: Plan) -> Job:
        return self if any(own.network.diagonals for own in plan.contractions) else self._expanded()

    def in_complex128(self, contract: Contract) -> Solution:
        return Job.in_complex128(self._expanded(), contract)

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        network, error = self.state.network, min(_MOST_ERROR, _ERROR_PER_TOLERANCE * tolerance)
        scratch, pilot = (
            drawing.scratch_bytes(len(network.output)),
            functools.partial(self.state.tail_bits, self.values, 0),
        )
        return [Demand(network, error, self.state.order, keep=True, scratch_bytes=scratch, pilot=pilot)]

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return self.state.inputs(self.values, plan.contractions[0].uploaded), [Task(0, self.state.numbers)]

    def identity(self) -> str:
        return self._identity()

    def result(self, values: list[Any]) -> np.ndarray:
        return values[0][1:]

    def scale(self, values: list[Any]) -> float:
        return 1.0

    def float32_error(self, errors: list[float]) -> float:
        return rounding.state_error(self.state.network)

    def read(self, dense: np.ndarray) -> np.ndarray:
        """Bit i of an outcome is output label i, which is the reverse of the tensor's order."""
        chances = squares(dense).reshape((2,) * len(self.state.wires)).T.ravel()
        chances /= chances.sum()
        return np.concatenate([[0], self.from_chances(chances)])

    def known_error(self, values: list[Any]) -> float:
        noise = values[0][:1].view(np.float64)[0]
        return float(math.sqrt(noise) + noise)


class Distribution:
    """Of a circuit's measurements. ``name`` stands for the circuit in a checkpoint, if the caller has a shorter one.

    The caller may know a ``sector`` that the state lies in, if every qubit is measured.
    """

    def __init__(self, lowered: Lowered, point: Point, name: object = None, sector: Sector = EVERYTHING) -> None:
        self._lowered, self._point, self._name, self._sector = lowered, point, name, sector
        self._measurements = measurements_of(lowered.circuit)
        self._wires = tuple(dict.fromkeys(lowered.wires[each.qubit] for each in self._measurements if each))
        self._state, self._lone = _divided(lowered.operations, self._wires)
        self._places = self._state.place if self._state else {}

    def _chance_of_one(self, wire: int) -> float:
        """Of a wire that the state leaves out. It starts as |+>."""
        if wire not in self._lone:
            return 0.5
        zero, one = np.abs(self._point.values.matrices[self._lone[wire]].sum(axis=1)) ** 2
        return one / (zero + one)

    def _on_places(self, group: Group) -> Group:
        """A wire that the state leaves out is independent of the others, so in a group it has a certain value."""
        wires = [self._lowered.wires[qubit] for qubit in group.qubits]
        ones = group.ones - sum(round(self._chance_of_one(wire)) for wire in wires if wire not in self._places)
        return Group(tuple(self._places[wire] for wire in wires if wire in self._places), ones)

    def _job(self, request: str) -> _DistributionJob:
        def identity() -> str:
            name = (self._lowered.name(self._point), self._wires) if self._name is None else self._name
            return digest(request, name, arrays=[self._point.parameters])

        assert self._state
        return _DistributionJob(self._state, self._point, identity)

    def plan(self, options: Options) -> Plan:
        if not self._state:
            raise ValueError("The qubits are independent of each other, so there is nothing to plan.")
        return plan_only([self._job("")], options)

    def sample(self, shots: int, options: Options, present: Callable[[Samples], Any] = lambda samples: samples) -> Any:
        shots = checked_shots(shots, len(self._measurements))

        def samples(result: Result) -> Any:
            bits, random = np.zeros((shots, len(self._measurements)), np.int8), np.random.default_rng([options.seed, 1])
            firsts: dict[int, tuple[int, bool]] = {}
            for column, each in enumerate(self._measurements):
                if each is None:
                    continue
                first, inverted = firsts.setdefault(wire := self._lowered.wires[each.qubit], (column, each.inverted))
                if first != column:
                    bits[:, column] = bits[:, first] ^ inverted
                elif wire in self._places:
                    bits[:, column] = result.value >> self._places[wire] & 1
                else:
                    bits[:, column] = random.random(shots) < self._chance_of_one(wire)
                bits[:, column] ^= each.inverted
            return present(Samples(bits, result.report))

        if not self._state:
            return samples(Result(None, Report(route="state")))
        job = self._job(f"{shots} shots")
        sector = Sector(tuple(map(self._on_places, self._sector.groups)))

        def from_chances(chances: np.ndarray) -> np.ndarray:
            rng = np.random.default_rng(options.seed)
            return sector.kept_draws(lambda count: rng.choice(len(chances), count, p=chances), shots)

        job.finish, job.from_chances = functools.partial(_draw, shots, options.seed, sector), from_chances
        return solve([job], options, samples)

    def probability(self, table: np.ndarray, options: Options) -> Result:
        """Of the strings along the last axis, for a circuit that measures each qubit into its own bit."""
        assert not self._lowered.circuit.measurements
        by_wire = table[..., np.argsort(self._lowered.wires)]

        def chances(result: Result) -> Result:
            found = result.value.reshape(table.shape[:-1]) * self._sector.holds(table)
            for wire in set(self._wires) - self._places.keys():
                found = found * np.where(by_wire[..., wire], one := self._chance_of_one(wire), 1 - one)
            return Result(found if found.ndim else float(found), result.report)

        if not self._state:
            return chances(Result(np.ones(table.shape[:-1]), Report(route="state")))
        outcomes = np.ravel(by_wire[..., self._state.wires] @ (1 << np.arange(len(self._places))))
        job = self._job(digest(outcomes.tolist()))
        job.finish, job.from_chances = functools.partial(_look_up, outcomes), lambda chances: chances[outcomes]
        return solve([job], options, chances)
