"""One rank of the jobs in ``test_shards.py``. It writes what it saw to a file of its own."""

import contextlib
import functools
import json
import os
import random
import signal
import sys
import time
from pathlib import Path
from unittest import mock

import networkx as nx
import numpy as np

import qtensor_compress as qc
from qtensor_compress import devices, qaoa
from qtensor_compress.cluster import ranks, snapshots, team, work
from qtensor_compress.planning.plan import Plan
from qtensor_compress.storage.arena import Arena
from tests.support.emulator import LateGpu

QAOA = (qaoa.Problem.maxcut(nx.random_regular_graph(5, 22, seed=0)), *qaoa.fixed_angles(4))
WIDE = (qaoa.Problem.maxcut(nx.random_regular_graph(3, 24, seed=0)), *qaoa.fixed_angles(3))
SMALL = (qaoa.Problem.maxcut(nx.random_regular_graph(5, 20, seed=0)), *qaoa.fixed_angles(3))
SPILLING = {"route": "state", "backend": "numpy", "host_memory": "90MiB", "threads": 1}
ANGLES = np.random.default_rng(0).uniform(0, 3, 6 * 19)
OBSERVABLE = {f"{letter}{n} {letter}{n + 1}": 1 for letter in "XYZ" for n in range(18)}
DIAGONAL = {string: 1 for string in OBSERVABLE if "Z" in string}
COMPRESSED = {"backend": "numpy_compressed", "compress_above": 15, "threads": 1}
ON_GPU = {"backend": "cupy_compressed", "compress_above": 15, "memory": "256MiB"}
#: Less than any page.
MOST_MESSAGE_BYTES = 10_000


@functools.cache
def circuit():
    """Qiskit takes longer to import than most of these jobs take to run."""
    from qiskit.circuit.library import efficient_su2

    return efficient_su2(19, reps=2, entanglement="circular")


def jobs_of(compressed):
    return {
        "compressed": lambda **own: qaoa.energy(*QAOA, route="state", **compressed, **own),
        "bases": lambda **own: qc.expectation(circuit(), OBSERVABLE, ANGLES, route="state", **compressed, **own),
        "distribution": lambda **own: qaoa.distribution(*QAOA, **compressed, **own),
        "gradient": lambda **own: qc.gradient(circuit(), DIAGONAL, ANGLES, route="state", **compressed, **own),
        "samples": lambda **own: qc.sample(circuit(), 4000, ANGLES, **compressed, **own),
    }


ON_CPU = jobs_of(COMPRESSED) | {
    "dense": lambda **own: qaoa.energy(*WIDE, route="state", backend="numpy", threads=1, memory="14MiB", **own),
    "spilled": lambda **own: qaoa.energy(*WIDE, **SPILLING, memory="9MiB", **own),
}
ON_CARD = jobs_of(ON_GPU) | {
    "dense": lambda **own: qaoa.energy(*WIDE, route="state", backend="cupy", **own),
    "spilled": lambda **own: qaoa.energy(*WIDE, **SPILLING | {"backend": "cupy"}, memory="18MiB", **own),
}
EMULATED = {"small": lambda **own: qaoa.energy(*SMALL, route="state", **ON_GPU, **own)}


def stopping(at, how, rank):
    def progress(fraction):
        if fraction >= at and ranks.start().rank == rank:
            if how == "raise":
                raise ZeroDivisionError("this rank failed")
            os.kill(os.getpid(), getattr(signal, how))

    return progress


def dawdling(patch):
    return lambda fraction: time.sleep(0.01 * (random.random() < 0.2))


def failing(patch):
    return stopping(0.5, "raise", 1)


def starved(patch):
    def take(*_):
        raise MemoryError("rank 1 has none left")

    return lambda fraction: fraction > 0 and ranks.start().rank and patch(Arena, "take", take)


def direct(patch):
    """The emulator's memory is the host's, so any MPI takes it."""
    patch(team, "takes_device_memory", lambda mpi: True)


def chopped(patch):
    def start(self, call, buffer, *rest, start=team.MpiTeam._start):
        assert buffer.nbytes <= MOST_MESSAGE_BYTES
        start(self, call, buffer, *rest)

    patch(team, "_MOST_MESSAGE_BYTES", MOST_MESSAGE_BYTES)
    patch(team.MpiTeam, "_start", start)


def described(result):
    if hasattr(result, "bits"):
        return {"value": (result.bits @ (1 << np.arange(result.bits.shape[1]))).tolist()}
    return {"value": float(result.value), "derivatives": [*map(float, getattr(result, "derivatives", ()))]}


def main(out, jobs, table="ON_CPU", checkpoint=None, stop=None, always_save=True):
    """A job's name may follow that of a function above, which sets the scene and may give a ``progress``."""
    work._LEAST_SAVED_SECONDS, snapshots._WORK_PER_COST = 0, 0 if always_save else 1e9
    # Whether so small a state is worth sharing depends on the rates of the machine.
    Plan.fastest_on = lambda plan, count, _: plan.on_ranks(count)
    if table == "EMULATED":
        devices.GpuDevice = LateGpu
    seen = {}
    for name in jobs:
        (*scene, job), patches = name.split(), contextlib.ExitStack()
        progress = stopping(*stop) if stop else None
        if scene:
            progress = globals()[scene[0]](lambda *own, stack=patches: stack.enter_context(mock.patch.object(*own)))
        with patches:
            try:
                result = globals()[table][job](mpi=True, checkpoint=checkpoint, progress=progress)
                seen[name] = described(result) | result.report.as_dict()
            except (ZeroDivisionError, MemoryError) as error:
                seen[name] = str(error)
    Path(out, str(ranks.start().rank)).write_text(json.dumps(seen))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
