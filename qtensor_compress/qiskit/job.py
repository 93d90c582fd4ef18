"""The job that a primitive's ``run`` returns."""

import concurrent.futures
import dataclasses
import threading
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from qiskit.primitives import BasePrimitiveJob, PrimitiveResult, PubResult
from qiskit.providers import JobStatus
from qiskit.providers.jobstatus import JOB_FINAL_STATES

from ..driver.background import in_background
from ..options import Options

#: A pub that has been read, and only waits for its options.
Pub = Callable[[Options], PubResult]
#: Each job may take all of its budget, so they run one at a time.
_turn = threading.Lock()


class Job(BasePrimitiveJob):
    """Runs its pubs in the background. ``number`` counts the primitive's jobs, and names the checkpoints."""

    def __init__(self, pubs: Sequence[Pub], options: Options, number: int) -> None:
        super().__init__(str(uuid.uuid4()))
        self._pubs, self._number = pubs, number
        self._started, self._stopped, self._shared = False, False, options.mpi
        self._future = in_background(self._run, options)

    def _run(self, options: Options) -> PrimitiveResult:
        results: list[PubResult] = []
        pubs, self._pubs = self._pubs, ()

        def advance(fraction: float) -> None:
            if self._stopped:
                raise concurrent.futures.CancelledError
            if options.progress:
                options.progress((len(results) + fraction) / len(pubs))

        with _turn:
            self._started = True
            for pub in pubs:
                advance(0)
                folder = options.checkpoint and Path(options.checkpoint, f"job{self._number}-pub{len(results)}")
                results.append(pub(dataclasses.replace(options, progress=advance, checkpoint=folder)))
        return PrimitiveResult(results, metadata={"version": 2})

    def result(self, timeout: float | None = None) -> PrimitiveResult:
        """Waits for it. Ctrl-C cancels the job."""
        try:
            return self._future.result(timeout)
        except KeyboardInterrupt:
            self.cancel()
            raise

    def cancel(self) -> bool:
        """Stops it at its next step. False if it has ended, or if other MPI ranks rely on it."""
        if self._future.done() or self._shared:
            return False
        self._stopped = True
        return True

    def status(self) -> JobStatus:
        if not self._future.done():
            return JobStatus.RUNNING if self._started else JobStatus.QUEUED
        if (error := self._future.exception()) is None:
            return JobStatus.DONE
        return JobStatus.CANCELLED if isinstance(error, concurrent.futures.CancelledError) else JobStatus.ERROR

    def done(self) -> bool:
        return bool(self.status() == JobStatus.DONE)

    def running(self) -> bool:
        return bool(self.status() == JobStatus.RUNNING)

    def cancelled(self) -> bool:
        return bool(self.status() == JobStatus.CANCELLED)

    def in_final_state(self) -> bool:
        return self.status() in JOB_FINAL_STATES


def parameter_rows(pub: Any) -> Any:
    """A row of values for each of the pub's sets, in the order of its circuit's parameters."""
    sets = pub.parameter_values
    return sets.as_array(pub.circuit.parameters).reshape(sets.size, sets.num_parameters)
