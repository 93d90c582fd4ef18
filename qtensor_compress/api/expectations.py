"""Expectations, gradients and samples of anyone's circuit."""

import functools
from typing import Any

from ..circuits.expectations import Expectation, Gradient, Request
from ..circuits.lowering import Lowered
from ..circuits.question import Experiment
from ..circuits.sampling import Distribution, Samples
from ..options import Options
from ..planning.plan import Plan
from ..readers.objects.conversion import as_circuit, as_observable

#: A loop over the parameters of one of our own circuits lowers it once.
_lowered = functools.lru_cache(maxsize=1)(Lowered)


def _request(circuit: Any, observables: Any, parameters: Any, route: str, sloped: bool) -> Request:
    lowered = _lowered(as_circuit(circuit))
    experiment = Experiment(lowered, [as_observable(observable, circuit) for observable in observables])
    if not experiment.observables:
        raise ValueError("The list of observables is empty.")
    if sloped and not lowered.circuit.parameters:
        raise ValueError("The circuit has no parameters to take a gradient by. Pass it before they are bound.")
    return Request(experiment, lowered.at(parameters), route, sloped)


def _listed(observable: Any) -> list[Any]:
    return list(observable) if isinstance(observable, list | tuple) else [observable]


def expectation(
    circuit: Any, observable: Any, parameters: Any = None, *, route: str = "auto", wait: bool = True, **options: Any
) -> Any:
    """<observable> in the circuit's final state. A list of observables gives an array, from one run.

    Returns an ``Expectation`` or, with ``wait=False``, a ``Future`` of one. ``route`` forces light ``cones`` or the
    whole ``state``. The tolerance is relative to each observable's Σ|c|.
    """
    request = _request(circuit, _listed(observable), parameters, route, False)

    def present(found: Expectation) -> Expectation:
        if not isinstance(observable, list | tuple):
            found = Expectation(float(found.value[0]), found.report, found.terms[0])
        return request.experiment.lowered.circuit.noted(found)

    return request.solve(Options.of(**options), present, wait=wait)


def gradient(circuit: Any, observable: Any, parameters: Any, *, route: str = "auto", **options: Any) -> Gradient:
    """An expectation and its derivatives by every parameter.

    The tolerance, relative to Σ|c|, and ``report.error_estimate`` are for the norm of (value, derivatives).
    """
    request = _request(circuit, [observable], parameters, route, True)
    return request.solve(Options.of(**options), request.experiment.lowered.circuit.noted)


def expectation_plan(
    circuit: Any, observable: Any, parameters: Any = None, *, route: str = "auto", **options: Any
) -> Plan:
    """What ``expectation`` would do, with nothing allocated. It serves any values of the parameters, as ``plan=``."""
    return _request(circuit, _listed(observable), parameters, route, False).plan(Options.of(**options))


def gradient_plan(circuit: Any, observable: Any, parameters: Any, *, route: str = "auto", **options: Any) -> Plan:
    """What ``gradient`` would do."""
    return _request(circuit, [observable], parameters, route, True).plan(Options.of(**options))


def sample(circuit: Any, shots: int, parameters: Any = None, **options: Any) -> Samples:
    """Independent runs of the circuit's measurements or, if it has none, of one on each qubit.

    ``report.error_estimate`` bounds the total variation distance from the true distribution.
    """
    lowered = _lowered(as_circuit(circuit))
    distribution = Distribution(lowered, lowered.at(parameters))
    return distribution.sample(shots, Options.of(**options), lowered.circuit.noted)


def sample_plan(circuit: Any, parameters: Any = None, **options: Any) -> Plan:
    """What ``sample`` would do."""
    lowered = _lowered(as_circuit(circuit))
    return Distribution(lowered, lowered.at(parameters)).plan(Options.of(**options))
