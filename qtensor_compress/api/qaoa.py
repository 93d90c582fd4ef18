"""The functions of ``qaoa``, for anyone's problem, and for a mixer or an initial state that is anyone's circuit."""

import functools
import numbers
import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..circuits import state as states
from ..circuits.state import State
from ..qaoa import batch, derivatives, distributions, expectation, optimizer, sampling
from ..qaoa.angles import check_angles
from ..qaoa.ansatz import Variation, ansatz_for
from ..qaoa.initial import Initial
from ..qaoa.mixers import Mixer
from ..readers.objects.conversion import as_circuit
from ..readers.objects.problem_objects import as_problem
from .states import CONVERTERS

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
_WANTED = {
    "mixer": "comes from x_mixer(), xy_mixer(pairs), warm_start_mixer() or grover_mixer(), or is a circuit",
    "initial": "is a bit string, comes from dicke(k), warm_start(relaxed) or product_state(states), or is a circuit",
}


def _holds_bits(source: Any) -> bool:
    """Or other numbers, which are then refused as bits."""
    if isinstance(source, str):
        return not source.strip("01")
    if isinstance(source, list | tuple):
        return all(isinstance(entry, numbers.Number | np.bool_) for entry in source)
    return isinstance(source, np.ndarray) or hasattr(source, "keys")


def converted(source: Any, role: str) -> Any:
    if source is None or isinstance(source, Mixer if role == "mixer" else Initial):
        return source
    if role == "initial" and _holds_bits(source):
        return source
    if isinstance(source, str) and not os.path.exists(source):
        raise ValueError(f"{role} {_WANTED[role]} or its path. There is no file {source!r}.")
    try:
        return as_circuit(source)
    except TypeError as error:
        raise TypeError(f"{role} {_WANTED[role]}. {error}") from None


def _door(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    @functools.wraps(function)
    def door(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
        for role in _WANTED.keys() & named.keys():
            named[role] = converted(named[role], role)
        if arguments:
            arguments = (as_problem(arguments[0]), *arguments[1:])  # type: ignore[assignment]
        elif "problem" in named:
            named["problem"] = as_problem(named["problem"])
        return function(*arguments, **named)

    door.__module__ = __name__  # where a pool's worker looks it up
    return door


@_door
def simulate(
    problem: Any, gamma: ArrayLike, beta: ArrayLike, *, mixer: Any = None, initial: Any = None, **options: Any
) -> State:
    """The QAOA state itself. It stays on the device, and the tolerance bounds its relative L2 error."""
    angles = check_angles(gamma, beta, rows=True)
    ansatz = ansatz_for(problem, angles, Variation.of(mixer, initial))
    return states.simulate(ansatz.circuit, np.concatenate(angles, axis=None), options, CONVERTERS, ansatz.sector)


energy, plan, energies = _door(expectation.energy), _door(expectation.plan), _door(batch.energies)
gradient, gradient_plan = _door(derivatives.gradient), _door(derivatives.gradient_plan)
sample, probability, sample_plan = _door(sampling.sample), _door(sampling.probability), _door(sampling.sample_plan)
distribution, distribution_plan = _door(distributions.distribution), _door(distributions.distribution_plan)
optimize = _door(optimizer.optimize)
