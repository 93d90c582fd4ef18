"""One rank of the jobs in ``test_shards.py``. It writes what it saw to a file of its own."""

import json
import os
import signal
import sys
from pathlib import Path

import networkx as nx
import numpy as np
from qiskit.circuit.library import efficient_su2

import qtensor_compress as qc
from qtensor_compress import qaoa
from qtensor_compress.cluster import ranks, snapshots, work

QAOA = (qaoa.Problem.maxcut(nx.random_regular_graph(5, 22, seed=0)), *qaoa.fixed_angles(4))
WIDE = (qaoa.Problem.maxcut(nx.random_regular_graph(3, 24, seed=0)), *qaoa.fixed_angles(3))
SPILLING = {"route": "state", "backend": "numpy", "host_memory": "90MiB", "threads": 1}
CIRCUIT = efficient_su2(20, reps=2, entanglement="circular")
CIRCUIT = CIRCUIT.assign_parameters(np.random.default_rng(0).uniform(0, 3, CIRCUIT.num_parameters))
OBSERVABLE = {f"{letter}{n} {letter}{n + 1}": 1 for letter in "XYZ" for n in range(19)}
COMPRESSED = {"backend": "numpy_compressed", "compress_above": 15, "threads": 1}
JOBS = {
    "dense": lambda **own: qaoa.energy(*WIDE, route="state", backend="numpy", threads=1, memory="14MiB", **own),
    "compressed": lambda **own: qaoa.energy(*QAOA, route="state", **COMPRESSED, **own),
    "spilled": lambda **own: qaoa.energy(*WIDE, **SPILLING, memory="9MiB", **own),
    "bases": lambda **own: qc.expectation(CIRCUIT, OBSERVABLE, route="state", **COMPRESSED, **own),
    "distribution": lambda **own: qaoa.distribution(*QAOA, **COMPRESSED, **own),
}


def stopping(at, how, rank):
    def progress(fraction):
        if fraction >= at and ranks.start().rank == rank:
            if how == "raise":
                raise ZeroDivisionError("this rank failed")
            os.kill(os.getpid(), getattr(signal, how))

    return progress


def main(out, jobs, checkpoint=None, stop=None, always_save=True):
    work._LEAST_SAVED_SECONDS, snapshots._WORK_PER_COST = 0, 0 if always_save else 1e9
    seen = {}
    for number, name in enumerate(jobs):
        try:
            result = JOBS[name](
                mpi=True, checkpoint=checkpoint, progress=stopping(*stop) if stop and not number else None
            )
            seen[f"{name} again" if name in seen else name] = {"value": float(result.value), **result.report.as_dict()}
        except ZeroDivisionError as error:
            seen[name] = str(error)
    Path(out, str(ranks.start().rank)).write_text(json.dumps(seen))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
