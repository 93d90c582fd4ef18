"""QAOA: problems, angles, energies, gradients, optimisation, sampling and distributions."""

from .angles import fixed_angles, from_qtensor, to_qtensor
from .batch import Energies, energies
from .derivatives import Gradient, gradient, gradient_plan
from .distributions import CostDistribution, distribution, distribution_plan
from .expectation import Energy, energy, plan
from .history import Evaluation, History
from .optimizer import Optimum, optimize
from .problem import Problem
from .sampling import Samples, probability, sample, sample_plan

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
    "distribution",
    "distribution_plan",
    "energies",
    "energy",
    "fixed_angles",
    "from_qtensor",
    "gradient",
    "gradient_plan",
    "optimize",
    "plan",
    "probability",
    "sample",
    "sample_plan",
    "to_qtensor",
]
