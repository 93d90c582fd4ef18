"""Expectation values, for Qiskit's ``BaseEstimatorV2``."""

import copy
import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit.primitives import BaseEstimatorV2, DataBin, PubResult
from qiskit.primitives.containers.estimator_pub import EstimatorPub

from ..circuits.lowering import Lowered
from ..circuits.sweep import Sweep, Tangents
from ..options import Options
from ..readers.objects.qiskit_objects import from_qiskit, qiskit_observable
from .job import Job, Pub, parameter_rows


def _numbered(array: Any, shape: tuple[int, ...]) -> np.ndarray:
    """For each entry of a pub's result, which of the array's it takes."""
    return np.broadcast_to(np.arange(array.size).reshape(array.shape), shape).ravel()


class Estimator(BaseEstimatorV2):
    """Takes the options of ``expectation``.

    A precision is an absolute error, and takes the place of ``tolerance``. One of 0 forbids compression.
    """

    def __init__(self, *, default_precision: float | None = None, **options: Any) -> None:
        self.default_precision, self.options = default_precision, Options.of(**options)
        self._jobs, self._tangents = 0, Tangents()

    def run(self, pubs: Iterable[Any], *, precision: float | None = None) -> Job:
        """Each result has ``evs`` and their ``stds``, and our ``report`` in its metadata."""
        precision = self.default_precision if precision is None else precision
        read = [self._read(EstimatorPub.coerce(pub, precision)) for pub in pubs]
        self._jobs += 1
        return Job(read, self.options, self._jobs - 1)

    def _read(self, pub: EstimatorPub) -> Pub:
        """At once, since the caller may go on to change the circuit."""
        shape, precision, metadata = pub.shape, pub.precision, copy.copy(pub.circuit.metadata)
        if precision is not None and not math.isfinite(precision):
            raise ValueError(f"precision must be finite, not {precision}.")
        lowered, rows = Lowered(from_qiskit(pub.circuit)), parameter_rows(pub)
        observables = [qiskit_observable(each) for each in pub.observables.sparse_observables_array().flat]
        order = np.argsort(_numbered(pub.parameter_values, shape), kind="stable")
        asked = _numbered(pub.observables, shape)[order].reshape(len(rows), len(order) // max(1, len(rows)))
        scale = max((observable.scale for observable in observables), default=0.0)
        tolerance = self.options.tolerance if precision is None else precision / max(1.0, scale)
        dataclasses.replace(self.options, tolerance=tolerance)  # refuses 0 beside an option that asks for compression

        def run(options: Options) -> PubResult:
            sweep = Sweep(lowered, rows, dataclasses.replace(options, tolerance=tolerance))
            found = np.empty((2, len(order)))
            found[:, order] = [each.ravel() for each in sweep.expectations(observables, asked, self._tangents)]
            target = tolerance * scale if precision is None else precision
            return PubResult(
                DataBin(evs=found[0].reshape(shape), stds=found[1].reshape(shape), shape=shape),
                metadata={"target_precision": target, "circuit_metadata": metadata, "report": sweep.report},
            )

        return run
