"""Bit strings drawn from a QAOA state, and the probabilities of given ones, while the state stays in storage.

Rounding noise cannot be subtracted from samples, so the tolerance bounds the total variation distance between the
stored state's distribution and the true one. Noise of relative squared norm P, which the encoder knows, moves that
distribution by its part in phase with the state, and by its own square. Usually half of the noise is in phase, but all
of it is where the amplitudes are real or imaginary. So the distance is at most sqrt(P) + P.
"""

import dataclasses
import functools
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..cluster.work import Task
from ..driver.job import Job, digest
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
from .angles import Angles, check_angles
from .problem import Problem, as_problem, bit_table
from .state import squares, state_of

_MOST_QUBITS = 62
_MOST_SHOT_BITS = 1 << 34
#: Below 1 / ``margin``, since the encoder's step is rounded and its noise varies.
_ERROR_PER_TOLERANCE, _MOST_ERROR = 0.52, 0.15


@dataclasses.dataclass(frozen=True)
class Samples:
    #: One row of 0 and 1 for each shot, with qubit 0 first. They are signed, so that ``1 - 2 * bits`` gives spins.
    bits: np.ndarray
    costs: np.ndarray
    report: Report

    @property
    def strings(self) -> list[str]:
        """Each shot as text, with qubit 0 leftmost."""
        return [row.tobytes().decode() for row in (self.bits + ord("0")).astype(np.uint8)]


def _noise(engine: Engine) -> float:
    return sum(made for made, _, _ in engine.noise)


def _draw(shots: int, seed: int, engine: Engine, tensor: Tensor) -> np.ndarray:
    """The noise travels as the bits of the first entry."""
    drawn = drawing.draw(engine, tensor, shots, np.random.default_rng(seed))
    return np.concatenate([np.array([_noise(engine)], np.float64).view(np.int64), drawn])


def _look_up(outcomes: np.ndarray, engine: Engine, tensor: Tensor) -> np.ndarray:
    return np.concatenate([[_noise(engine)], drawing.chances(engine, tensor, outcomes)])


class _DistributionJob(Job):
    """Its result is what ``finish`` gives after the noise. ``request`` tells checkpoints what that is."""

    route, margin = "state", math.sqrt(2)  # its estimate is a bound, and not a deviation
    #: The same result, from every outcome's probability.
    from_chances: Callable[[np.ndarray], np.ndarray]

    def __init__(self, problem: Problem, angles: Angles) -> None:
        qubits = len({qubit for _, members in problem.terms for qubit in members})
        if qubits > _MOST_QUBITS:
            raise MemoryError(f"Sampling needs the whole state, which for {qubits} qubits has 2^{qubits} amplitudes.")
        self.problem, self.angles, self.state = problem, angles, state_of(problem, len(angles[0]))
        self.structure, self.request = ("distribution", problem, len(angles[0])), ""

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        network, error = self.state.network, min(_MOST_ERROR, _ERROR_PER_TOLERANCE * tolerance)
        scratch = drawing.scratch_bytes(len(network.output))
        pilot = self.state.pilot(*self.angles)
        return [Demand(network, error, self.state.order, keep=True, scratch_bytes=scratch, pilot=pilot)]

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return Inputs(self.state.gates.arrays(*self.angles)), [Task(0, self.state.sources)]

    def identity(self) -> str:
        return digest(self.request, self.problem.terms, arrays=self.angles)

    def result(self, values: list[Any]) -> np.ndarray:
        return values[0][1:]

    def scale(self, values: list[Any]) -> float:
        return 1.0

    def float32_error(self, errors: list[float]) -> float:
        return rounding.state_error(len(self.state.network.inputs))

    def read(self, dense: np.ndarray) -> np.ndarray:
        """Bit i of an outcome is output label i, which is the reverse of the tensor's order."""
        chances = squares(dense).reshape((2,) * len(self.state.qubits)).T.ravel()
        chances /= chances.sum()
        return np.concatenate([[0], self.from_chances(chances)])

    def known_error(self, values: list[Any]) -> float:
        noise = values[0][:1].view(np.float64)[0]
        return float(math.sqrt(noise) + noise)


def _is_uniform(problem: Problem, angles: Angles) -> bool:
    return not problem.terms or not len(angles[0])


def sample(problem: Any, gamma: ArrayLike, beta: ArrayLike, shots: int, **options: Any) -> Samples:
    """Independent measurements of every qubit. The same ``seed``, plan and device give the same ones.

    ``report.error_estimate`` bounds the total variation distance from the true distribution, and is kept below the
    tolerance.
    """
    problem, angles, checked = as_problem(problem), check_angles(gamma, beta), Options.of(**options)
    if isinstance(shots, bool) or not isinstance(shots, numbers.Integral):
        raise TypeError(f"shots must be a whole number, not {shots!r}.")
    most = _MOST_SHOT_BITS // max(64, problem.qubits)
    if not 1 <= shots <= most:
        raise ValueError(f"shots must be between 1 and {most}, but is {shots}. For more, call again with other seeds.")

    def present(qubits: list[int], result: Result) -> Samples:
        # A qubit in no term stays |+>.
        coins = np.random.default_rng([checked.seed, 1]).integers(2, size=(shots, problem.qubits), dtype=np.uint8)
        bits = coins.view(np.int8)
        for place, qubit in enumerate(qubits):
            bits[:, qubit] = result.value >> place & 1
        return Samples(bits, problem.cost(bits), result.report)

    if _is_uniform(problem, angles):
        return present([], Result(None, Report(route="state")))
    job = _DistributionJob(problem, angles)
    job.finish, job.request = functools.partial(_draw, int(shots), checked.seed), f"{shots} shots"
    job.from_chances = lambda chances: np.random.default_rng(checked.seed).choice(len(chances), shots, p=chances)
    return solve([job], checked, functools.partial(present, job.state.qubits))


def probability(problem: Any, gamma: ArrayLike, beta: ArrayLike, bits: ArrayLike, **options: Any) -> Result:
    """The chance that ``sample`` gives ``bits``: text such as ``"0110"``, or 0 and 1 along the last axis.

    Several strings give an array. No probability, nor any sum of them, is off by more than ``report.error_estimate``.
    """
    problem, angles, checked = as_problem(problem), check_angles(gamma, beta), Options.of(**options)
    table = bit_table(bits, problem.qubits)

    def present(qubits: list[int], result: Result) -> Result:
        chances = np.ldexp(result.value.reshape(table.shape[:-1]), len(qubits) - problem.qubits)
        return Result(chances if chances.ndim else float(chances), result.report)

    if _is_uniform(problem, angles):
        return present([], Result(np.ones(table.shape[:-1]), Report(route="state")))
    job = _DistributionJob(problem, angles)
    outcomes = np.ravel(table[..., job.state.qubits] @ (1 << np.arange(len(job.state.qubits))))
    job.finish, job.request = functools.partial(_look_up, outcomes), digest(outcomes.tolist())
    job.from_chances = lambda chances: chances[outcomes]
    return solve([job], checked, functools.partial(present, job.state.qubits))


def sample_plan(problem: Any, gamma: ArrayLike, beta: ArrayLike, **options: Any) -> Plan:
    """What ``sample`` or ``probability`` would do, with nothing allocated. It serves any angles of this depth."""
    problem, angles = as_problem(problem), check_angles(gamma, beta)
    if _is_uniform(problem, angles):
        raise ValueError("Without terms or layers every bit string is equally likely, so there is nothing to plan.")
    return plan_only([_DistributionJob(problem, angles)], Options.of(**options))
