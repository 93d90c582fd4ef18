"""The amplitudes of many strings, as one result whose norm the tolerance is relative to.

There are two routes. A *selector* on each qubit where the strings differ ties it to one more index, which numbers
them: that suits a few strings of a wide circuit. Or those qubits stay open, and the strings are picked from the result.
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..cluster.work import Work
from ..driver.job import Job, digest
from ..driver.network_job import NetworkJob
from ..network.network import binarise
from ..planning.demand import Limits
from ..runtime import results
from ..runtime.engine import Engine
from ..storage.store import Tensor
from .amplitudes import Arguments, Bits, amplitude_network, closed_bits
from .circuit import Circuit

_MOST_OPEN = 40


def is_batch(bits: Any) -> bool:
    """A list of texts that are longer than a bit, or of rows. ``["0", "1"]`` is one string."""
    if isinstance(bits, str) or not isinstance(bits, Sequence | np.ndarray) or not len(bits):
        return False
    return any(
        isinstance(each, Sequence | np.ndarray) and (len(each) != 1 or not isinstance(each, str)) for each in bits
    )


def _pick(indices: np.ndarray, engine: Engine, tensor: Tensor) -> np.ndarray:
    return results.picked(engine, tensor, indices)


class _PickJob(NetworkJob):
    route = "state"

    def __init__(self, opened: Arguments, indices: np.ndarray, scale: float | None) -> None:
        super().__init__(binarise(*opened), scale)
        self._indices, self.finish = indices, functools.partial(_pick, indices)
        self.structure = ("picked", self.structure)

    def _held_bytes(self, limits: Limits, error: float) -> int:
        return self._indices.size * 16

    def probe_run(self, work: Work, seed: int) -> Work:
        return dataclasses.replace(super().probe_run(work, seed), finish=self.finish)

    def contribution(self, task: int, value: Any) -> np.ndarray:
        return self.read(value)

    def identity(self) -> str:
        return digest(super().identity(), self._indices.tolist())

    def read(self, dense: np.ndarray) -> np.ndarray:
        """The host's own contractions give all entries."""
        return dense if dense.ndim == 2 else dense[self._indices][None]

    def result(self, values: list[Any]) -> np.ndarray:
        return self.read(values[0])[0]

    def scale(self, values: list[Any]) -> float:
        return super().scale([self.result(values)])


def batch_jobs(circuit: Circuit, strings: Sequence[Bits], scale: float | None) -> list[Job]:
    table = np.array([[*closed_bits(bits, {}, circuit.qubits).values()] for bits in strings], int)
    differing = np.flatnonzero((table != table[:1]).any(axis=0)).tolist()
    opened = amplitude_network(circuit, table[0].tolist(), differing)
    selectors = [np.eye(2)[table[:, qubit]] for qubit in differing] or [np.ones(len(table))]
    labels: Any = [("string", label) for label in opened.output] or [("string",)]
    jobs: list[Job] = [
        NetworkJob(binarise([*opened.arrays, *selectors], itertools.chain(opened.inputs, labels), ["string"]), scale)
    ]
    if 0 < len(differing) <= _MOST_OPEN:
        jobs.append(_PickJob(opened, table[:, differing] @ (1 << np.arange(len(differing)))[::-1], scale))
    return jobs
