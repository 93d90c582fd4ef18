"""QAOA: problems, mixers, initial states, angles, energies, gradients, optimisation, sampling and distributions.

The modules here take only our own types. The functions that run something come through a door, which takes anyone's.
"""

from typing import Any

from ..names import lookup
from .angles import fixed_angles, from_qtensor, sk_angles, to_qtensor
from .batch import Energies
from .derivatives import Gradient
from .distributions import CostDistribution
from .expectation import Energy
from .history import Evaluation, History
from .initial import dicke, product_state, warm_start
from .mixers import grover_mixer, warm_start_mixer, x_mixer, xy_mixer
from .optimizer import Optimum
from .problem import Problem
from .sampling import Samples
from .schedules import fourier, interp, linear_ramp, to_fourier

_RUNS = ("energy", "energies", "gradient", "optimize", "sample", "probability", "distribution", "simulate")
_HOMES = dict.fromkeys((*_RUNS, "plan", "gradient_plan", "sample_plan", "distribution_plan"), "api.qaoa")
_HOMES |= dict.fromkeys(("to_qiskit", "to_sparse_pauli_op"), "api.exports")
_HOMES |= {"as_problem": "readers.objects.problem_objects"}
__all__ = [
    "CostDistribution",
    "Energies",
    "Energy",
    "Evaluation",
    "Gradient",
    "History",
    "Optimum",
    "Problem",
    "Samples",
    "dicke",
    "fixed_angles",
    "fourier",
    "from_qtensor",
    "grover_mixer",
    "interp",
    "linear_ramp",
    "product_state",
    "sk_angles",
    "to_fourier",
    "to_qtensor",
    "warm_start",
    "warm_start_mixer",
    "x_mixer",
    "xy_mixer",
    *_HOMES,
]


def __getattr__(name: str) -> Any:
    return lookup(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return sorted(__all__)
