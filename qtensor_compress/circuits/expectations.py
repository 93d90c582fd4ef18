"""Expectations of a circuit's state and their gradients, by whichever route the planner finds faster."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..driver.background import in_background
from ..driver.job import Job
from ..driver.runner import plan_only
from ..driver.solve import solve
from ..options import Options
from ..planning.plan import Plan
from ..report import Result
from . import repeats
from .cones.closed_form import ClosedFormJob, layer_of
from .cones.job import ConesJob
from .gradients.adjoint import AdjointJob
from .gradients.cone_job import ConeGradientJob
from .gradients.round_trip import has_round_trip
from .lowering import Point
from .question import Experiment
from .state_job import StateJob
from .state_network import MOST_WIRES

ROUTES = ("auto", "cones", "state")


@dataclasses.dataclass(frozen=True)
class Expectation(Result):
    """``terms`` has each term's share of the value. Of several observables, it is a list of such arrays."""

    terms: Any


@dataclasses.dataclass(frozen=True)
class Gradient(Result):
    """``value`` is the expectation. ``derivatives`` are in the order of the circuit's parameters."""

    derivatives: np.ndarray


@dataclasses.dataclass(frozen=True)
class Request:
    """The expectations of an experiment at a point or, if it is ``sloped``, the gradient of its one observable."""

    experiment: Experiment
    point: Point
    route: str = "auto"
    sloped: bool = False

    def __post_init__(self) -> None:
        if self.route not in ROUTES:
            raise ValueError(f"route must be one of {', '.join(ROUTES)}, not {self.route!r}.")
        if self.sloped and self.experiment.lowered.evolutions:
            raise ValueError("A gradient needs the rotations of each Evolution in its place.")
        if self.sloped and not np.isfinite(self.point.sensitivities).all():
            raise ValueError("At these parameters, one of the circuit's angles has no derivative.")

    def _by_state(self) -> bool:
        """Whether that is among the routes."""
        question = self.experiment.question
        if self.route == "cones" or not question.strings:
            return False
        count = len({wire for wire, _ in question.observed})
        if count > MOST_WIRES or (count := len(question.wires)) > MOST_WIRES:
            if self.route == "state":
                raise MemoryError(f"The whole state of {count} qubits has 2^{count} amplitudes. Try route='cones'.")
            return False
        if self.sloped and not has_round_trip(question):
            if self.route == "state":
                raise ValueError(
                    "A gradient by the whole state takes matrices that change up to three qubits, with a few controls. "
                    "Take the larger ones apart, or try route='cones'."
                )
            return False
        return True

    def jobs(self, options: Options, uses: int = 1) -> list[Job]:
        """``uses`` is about how many runs the plan will serve."""
        question, point = self.experiment.question, self.point
        identity, by_state = functools.partial(self.experiment.identity, point=point), self._by_state()
        jobs: list[Job] = []
        if self.route != "state" or not by_state:
            # The choice of a route is cached, and made again only when the uses have doubled.
            uses = 1 << max(1, uses).bit_length() - 1 if by_state else 1
            job = (
                ConeGradientJob(question, point, identity, uses)
                if self.sloped
                else ConesJob(question, point.values, identity, uses)
            )
            if layer := layer_of(question):
                jobs.append(ClosedFormJob(job, question, layer, point, self.sloped))
                # No other route can win. They stay only for a plan or a checkpoint that may name them.
                if options.plan is None and options.checkpoint is None:
                    return jobs
            jobs.append(job)
        if by_state:
            jobs.append(
                AdjointJob(question, point, identity) if self.sloped else StateJob(question, point.values, identity)
            )
        return jobs

    def calls(self, options: Options) -> int:
        """Counts this one, among those that could share its plan."""
        return repeats.calls((self.experiment.question.name, self.sloped), options)

    def plan(self, options: Options) -> Plan:
        return plan_only(self.jobs(options), options)

    def _presented(self, result: Result) -> Expectation | Gradient:
        observables = self.experiment.observables
        if self.sloped:
            value = float(self.experiment.constants[0] + result.value[0])
            return Gradient(value, result.report, result.value[1:] * self.point.units)
        terms = self.experiment.terms(result.value)
        values = [observable.constant + own.sum() for observable, own in zip(observables, terms, strict=True)]
        return Expectation(np.array(values), result.report, terms)

    def solve(self, options: Options, present: Callable[[Any], Any], uses: int = 0, wait: bool = True) -> Any:
        """``present`` gets an ``Expectation`` of all observables, or a ``Gradient``.

        Unless the caller knows how many ``uses`` the plan will have, they are taken to be its calls so far.
        """
        jobs = self.jobs(options, uses or self.calls(options))

        def run(settings: Options) -> Any:
            return solve(jobs, settings, lambda result: present(self._presented(result)))

        return run(options) if wait else in_background(run, options)
