"""The gradient of an energy by its angles."""

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..driver.job import Job
from ..driver.runner import plan_only
from ..driver.solve import solve
from ..options import Options
from ..planning.demand import Limits
from ..planning.plan import Plan
from ..planning.refusal import Refusal
from ..planning.tape import Tape
from ..report import Report, Result
from . import cone_ways
from .adjoint import AdjointJob
from .angles import check_angles
from .cone_gradient import ConeGradientJob
from .cones import Cones, ConesJob
from .expectation import energy_jobs
from .problem import Problem, as_problem, typical_weight

#: Beside a round trip, tapes take about this many times their prediction, as they wait on memory and it does not.
_TAPE_SLACK = 1.4


@dataclasses.dataclass(frozen=True)
class Gradient(Result):
    """``value`` is the energy."""

    d_gamma: np.ndarray
    d_beta: np.ndarray


def gradient_jobs(problem: Problem, gamma: ArrayLike, beta: ArrayLike, route: str, uses: int = 1) -> list[Job]:
    angles, weight = check_angles(gamma, beta), typical_weight(problem)
    if not len(angles[0]):
        raise ValueError("A gradient needs at least one layer of angles.")
    if not 0 < weight * weight < math.inf:
        raise ValueError(
            f"Derivatives by γ go as the square of the weights, which are about {weight:.0e}, and a float cannot hold "
            "that. Scale the weights towards 1, and γ the other way."
        )
    return [
        ConeGradientJob(problem, *angles, job.uses, weight)
        if isinstance(job, ConesJob)
        else AdjointJob(problem, *angles, weight)
        for job in energy_jobs(problem, *angles, route, uses)
    ]


def _cones_seconds(plan: Plan, cones: Cones) -> float:
    try:
        return cone_ways.predicted_seconds(plan, cone_ways.ways_of(plan, cones), cones.layers)
    except Refusal:
        return math.inf


def _state_instead(jobs: list[Job], options: Options) -> Plan | None:
    """The planner weighs light cones by their forward sweep. Wide ones can lose to the state once tapes are counted."""
    if len(jobs) > 1 and (cones := plan_only(jobs, options)).route == "cones":
        assert isinstance(jobs[0], ConeGradientJob)
        seconds = _TAPE_SLACK * _cones_seconds(cones, jobs[0].cones)
        limits = Limits(cones.machine, cones.budget_bytes)
        if jobs[1].rough_seconds(limits, options.tolerance) < 2 * seconds:
            with contextlib.suppress(Refusal):
                state = plan_only(jobs[1:], options)
                return state if state.predicted_seconds < seconds else None
    return None


def gradient(problem: Any, gamma: ArrayLike, beta: ArrayLike, *, route: str = "auto", **options: Any) -> Gradient:
    """An energy and its derivatives by every angle, by reverse mode. The arguments are those of ``energy``.

    The tolerance, relative to the sum of |weights|, and ``report.error_estimate`` are for the norm of the vector
    (value, d_gamma / w, d_beta), where w is the root mean square of the weights.
    """
    problem, checked = as_problem(problem), Options.of(**options)
    return solve_gradient(problem, gradient_jobs(problem, gamma, beta, route), checked)


def solve_gradient(problem: Problem, jobs: list[Job], options: Options) -> Gradient:
    assert isinstance(jobs[0], ConeGradientJob | AdjointJob)
    layers = len(jobs[0].angles[0])
    if not problem.terms:
        return Gradient(problem.constant, Report(route="cones"), np.zeros(layers), np.zeros(layers))

    def present(result: Result) -> Gradient:
        cones = next((job for job in jobs if isinstance(job, ConeGradientJob) and job.plan), None)
        # A run in complex128 has no estimate for float32, and took none of these ways.
        if cones and result.report.route == "cones" and result.report.float32_estimate is not None:
            _count_ways(result.report, cones)
        value, by_gamma, by_beta = np.split(result.value, [1, 1 + layers])
        return Gradient(problem.constant + float(value[0]), result.report, by_gamma * typical_weight(problem), by_beta)

    return solve(jobs, dataclasses.replace(options, plan=options.plan or _state_instead(jobs, options)), present)


def _count_ways(report: Report, job: ConeGradientJob) -> None:
    """The plan of light cones predicts for the forward sweep alone."""
    assert job.plan is not None
    counts = []
    for way, forward in zip(job.ways, job.plan.contractions, strict=True):
        if isinstance(way, Tape):
            counts.append((1 << len(way.sliced), way.peak_bytes, way.dense_peak_bytes))
        elif way:
            counts.append((1, way.peak_bytes, way.dense_peak_bytes))
        else:
            peak_bytes = forward.forecast.peak_bytes
            counts.append((forward.slices, min(peak_bytes, report.budget_bytes), peak_bytes))
    report.slices, report.predicted_peak_bytes, report.dense_peak_bytes = map(max, zip(*counts, strict=True))
    report.predicted_seconds = cone_ways.predicted_seconds(job.plan, job.ways, job.cones.layers)
    if job.plan.stepped:
        error = job.step_error(job.plan)
        report.notes.append(f"Complex steps stood in for a slow reverse mode, and may be off by {error:.1g}.")


def gradient_plan(problem: Any, gamma: ArrayLike, beta: ArrayLike, *, route: str = "auto", **options: Any) -> Plan:
    """What ``gradient`` would do, for any angles of this depth. By light cones it is the plan of the energy."""
    jobs, checked = gradient_jobs(as_problem(problem), gamma, beta, route), Options.of(**options)
    return (checked.plan is None and _state_instead(jobs, checked)) or plan_only(jobs, checked)
