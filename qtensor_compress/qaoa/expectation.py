"""The expected cost of a QAOA state."""

import dataclasses
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ..circuits.expectations import Expectation, Plan
from ..options import Options
from ..report import Result
from .angles import Angles, check_angles
from .ansatz import Variation, request
from .problem import Problem, as_problem


@dataclasses.dataclass(frozen=True)
class Energy(Result):
    """``terms`` has each term's share of the value: for MaxCut, each edge's expected cut."""

    terms: NDArray[Any]


def solve_energy(
    problem: Problem, angles: Angles, variation: Variation, route: str, options: Options, uses: int, wait: bool = True
) -> Any:
    asked = request(problem, angles, route, False, variation)

    def present(found: Expectation) -> Energy:
        asked.experiment.lowered.circuit.noted(found)
        return Energy(float(found.value[0]), found.report, found.terms[0] + problem.term_constants)

    return asked.solve(options, present, uses, wait)


def energy(
    problem: Any,
    gamma: ArrayLike,
    beta: ArrayLike,
    *,
    mixer: Any = None,
    initial: Any = None,
    route: str = "auto",
    wait: bool = True,
    **options: Any,
) -> Any:
    """<C> after exp(-iγC) and the mixer for each layer, for anything that ``as_problem`` takes.

    By default the mixer is exp(-iβΣX), and the initial state |+...+>. A layer's γ may be a row with an angle for each
    term, and its β one for each qubit or pair of the mixer.

    Returns an ``Energy`` or, with ``wait=False``, a ``Future`` of one. ``route`` forces light ``cones`` or the whole
    ``state``. The tolerance is relative to the sum of |weights|.
    """
    angles, variation = check_angles(gamma, beta, rows=True), Variation.of(mixer, initial)
    return solve_energy(as_problem(problem), angles, variation, route, Options.of(**options), 0, wait)


def plan(
    problem: Any,
    gamma: ArrayLike,
    beta: ArrayLike,
    *,
    mixer: Any = None,
    initial: Any = None,
    route: str = "auto",
    **options: Any,
) -> Plan:
    """What one ``energy`` would do, with nothing allocated. It serves any angles of the same shape, as ``plan=``."""
    angles, variation = check_angles(gamma, beta, rows=True), Variation.of(mixer, initial)
    return request(as_problem(problem), angles, route, False, variation).plan(Options.of(**options))
