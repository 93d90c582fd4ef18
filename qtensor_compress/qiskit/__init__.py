"""Qiskit's V2 primitives, on our engine. They need the ``qiskit`` extra."""

from importlib.util import find_spec

if find_spec("qiskit") is None:
    raise ModuleNotFoundError("Qiskit's primitives need Qiskit. Install the 'qiskit' extra.", name="qiskit")

from .estimator import Estimator
from .sampler import Sampler

__all__ = ["Estimator", "Sampler"]
