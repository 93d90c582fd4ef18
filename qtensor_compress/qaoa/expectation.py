"""The expected cost of a QAOA state."""

import dataclasses
import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..driver.background import in_background
from ..driver.job import Job
from ..driver.runner import plan_only
from ..driver.solve import solve
from ..options import Options
from ..planning.plan import Plan
from ..report import Result
from .angles import check_angles
from .closed_form import preferring_closed_form
from .cones import ConesJob
from .problem import Problem, as_problem
from .repeats import calls
from .state import StateJob

_ROUTES = ("auto", "cones", "state")
_MOST_STATE_QUBITS = 64


@dataclasses.dataclass(frozen=True)
class Energy(Result):
    #: Each term's share of the value, in the problem's order: for MaxCut, each edge's expected cut.
    terms: np.ndarray


def energy_jobs(problem: Problem, gamma: ArrayLike, beta: ArrayLike, route: str, uses: int = 1) -> list[Job]:
    """One for each route that is open. ``uses`` is about how many sets of angles their plan will serve."""
    if route not in _ROUTES:
        raise ValueError(f"route must be one of {', '.join(_ROUTES)}, not {route!r}.")
    angles = check_angles(gamma, beta)
    qubits = len({qubit for _, members in problem.terms for qubit in members})
    if not len(angles[0]):
        angles = (np.zeros(1), np.zeros(1))  # depth 0 is one layer that does nothing
    if route == "state" and qubits > _MOST_STATE_QUBITS:
        raise MemoryError(f"The whole state of {qubits} qubits has 2^{qubits} amplitudes. Use light cones.")
    if route == "cones" or not 0 < qubits <= _MOST_STATE_QUBITS:
        return [ConesJob(problem, *angles, 1)]
    state = StateJob(problem, *angles)
    # The choice of a route is cached, and made again only when the uses have doubled.
    return [state] if route == "state" else [ConesJob(problem, *angles, 1 << max(1, uses).bit_length() - 1), state]


def solve_energy(problem: Problem, jobs: list[Job], options: Options) -> Energy:
    def present(result: Result) -> Energy:
        terms = np.array([coefficient for coefficient, _ in problem.terms]) * result.value
        return Energy(problem.constant + float(terms.sum()), result.report, terms + problem.term_constants)

    return solve(preferring_closed_form(jobs, options), options, present)


def energy(
    problem: Any, gamma: ArrayLike, beta: ArrayLike, *, route: str = "auto", wait: bool = True, **options: Any
) -> Any:
    """<C> after exp(-iγC) and exp(-iβΣX) for each layer, for a NetworkX graph (MaxCut) or any ``Problem``.

    Returns an ``Energy`` or, with ``wait=False``, a ``Future`` of one. ``route`` forces light ``cones`` or the whole
    ``state``. The tolerance is relative to the sum of |weights|.
    """
    problem, checked, angles = as_problem(problem), Options.of(**options), check_angles(gamma, beta)
    jobs = energy_jobs(problem, *angles, route, calls(problem, len(angles[0]), checked))
    run = functools.partial(solve_energy, problem, jobs)
    return run(checked) if wait else in_background(run, checked)


def plan(problem: Any, gamma: ArrayLike, beta: ArrayLike, *, route: str = "auto", **options: Any) -> Plan:
    """What one ``energy`` would do, with nothing allocated. It serves any angles of the same depth, as ``plan=``."""
    jobs, checked = energy_jobs(as_problem(problem), gamma, beta, route), Options.of(**options)
    return plan_only(preferring_closed_form(jobs, checked), checked)
