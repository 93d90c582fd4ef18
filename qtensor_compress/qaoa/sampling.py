"""Bit strings drawn from a QAOA state, and the probabilities of given ones."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..circuits import sampling
from ..circuits.bits import bit_table
from ..circuits.expectations import Plan
from ..options import Options
from ..report import Result
from .angles import check_angles
from .ansatz import Ansatz, Variation, ansatz_for
from .problem import Problem, as_problem


@dataclasses.dataclass(frozen=True)
class Samples(sampling.Samples):
    costs: np.ndarray
    problem: Problem = dataclasses.field(repr=False)

    @property
    def variables(self) -> dict[Hashable, np.ndarray]:
        """The value of each of the problem's variables in each shot."""
        return self.problem.decode(self.bits)

    @property
    def feasible(self) -> np.ndarray:
        """Whether each shot keeps the constraints of the problem's model."""
        return self.problem.feasible(self.bits)

    @property
    def best(self) -> dict[Hashable, Any] | None:
        """The variables in the feasible shot with the best cost, if any shot is feasible."""
        kept = np.flatnonzero(self.feasible)
        if not len(kept):
            return None
        return self.problem.decode(
            self.bits[kept[(np.argmax if self.problem.maximize else np.argmin)(self.costs[kept])]]
        )


def _distribution(
    problem: Any, gamma: ArrayLike, beta: ArrayLike, mixer: Any, initial: Any
) -> tuple[Ansatz, sampling.Distribution]:
    angles = check_angles(gamma, beta, rows=True)
    ansatz = ansatz_for(as_problem(problem), angles, Variation.of(mixer, initial))
    return ansatz, sampling.Distribution(ansatz.lowered, ansatz.at(angles), ansatz.name, ansatz.sector)


def sample(
    problem: Any,
    gamma: ArrayLike,
    beta: ArrayLike,
    shots: int,
    *,
    mixer: Any = None,
    initial: Any = None,
    **options: Any,
) -> Samples:
    """Independent measurements of every qubit. The same ``seed``, plan and device give the same ones.

    ``report.error_estimate`` bounds the total variation distance from the true distribution, and is kept below the
    tolerance.
    """
    problem = as_problem(problem)  # an ansatz may be that of an equal cost, with other variables
    ansatz, distribution = _distribution(problem, gamma, beta, mixer, initial)

    def present(found: sampling.Samples) -> Samples:
        return ansatz.circuit.noted(Samples(found.bits, found.report, problem.cost(found.bits), problem))

    return distribution.sample(shots, Options.of(**options), present)


def probability(
    problem: Any,
    gamma: ArrayLike,
    beta: ArrayLike,
    bits: ArrayLike,
    *,
    mixer: Any = None,
    initial: Any = None,
    **options: Any,
) -> Result:
    """The chance that ``sample`` gives ``bits``: text such as ``"0110"``, or 0 and 1 along the last axis.

    Several strings give an array. No probability, nor any sum of them, is off by more than ``report.error_estimate``.
    """
    ansatz, distribution = _distribution(problem, gamma, beta, mixer, initial)
    return ansatz.circuit.noted(distribution.probability(bit_table(bits, ansatz.problem.qubits), Options.of(**options)))


def sample_plan(
    problem: Any, gamma: ArrayLike, beta: ArrayLike, *, mixer: Any = None, initial: Any = None, **options: Any
) -> Plan:
    """What ``sample`` or ``probability`` would do, with nothing allocated. It serves any angles of this shape."""
    return _distribution(problem, gamma, beta, mixer, initial)[1].plan(Options.of(**options))
