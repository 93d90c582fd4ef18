"""Bit strings drawn from a QAOA state, and the probabilities of given ones."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..circuits import sampling
from ..circuits.bits import bit_table
from ..circuits.expectations import Plan
from ..options import Options
from ..report import Result
from .angles import check_angles
from .ansatz import ansatz_of
from .problem import Problem, as_problem


@dataclasses.dataclass(frozen=True)
class Samples(sampling.Samples):
    costs: np.ndarray


def _distribution(problem: Problem, gamma: ArrayLike, beta: ArrayLike) -> sampling.Distribution:
    angles = check_angles(gamma, beta)
    ansatz = ansatz_of(problem, len(angles[0]))
    return sampling.Distribution(ansatz.lowered, ansatz.at(angles), problem.terms)


def sample(problem: Any, gamma: ArrayLike, beta: ArrayLike, shots: int, **options: Any) -> Samples:
    """Independent measurements of every qubit. The same ``seed``, plan and device give the same ones.

    ``report.error_estimate`` bounds the total variation distance from the true distribution, and is kept below the
    tolerance.
    """
    problem = as_problem(problem)

    def present(found: sampling.Samples) -> Samples:
        return Samples(found.bits, found.report, problem.cost(found.bits))

    return _distribution(problem, gamma, beta).sample(shots, Options.of(**options), present)


def probability(problem: Any, gamma: ArrayLike, beta: ArrayLike, bits: ArrayLike, **options: Any) -> Result:
    """The chance that ``sample`` gives ``bits``: text such as ``"0110"``, or 0 and 1 along the last axis.

    Several strings give an array. No probability, nor any sum of them, is off by more than ``report.error_estimate``.
    """
    problem = as_problem(problem)
    return _distribution(problem, gamma, beta).probability(bit_table(bits, problem.qubits), Options.of(**options))


def sample_plan(problem: Any, gamma: ArrayLike, beta: ArrayLike, **options: Any) -> Plan:
    """What ``sample`` or ``probability`` would do, with nothing allocated. It serves any angles of this depth."""
    return _distribution(as_problem(problem), gamma, beta).plan(Options.of(**options))
