"""A job for real processes and ranks to run: ``python squares.py SETTINGS_AS_JSON``. Each rank writes what it saw."""

import dataclasses
import json
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

from qtensor_compress.cluster import checkpoint, parts, ranks
from qtensor_compress.options import Options


def main(out, count=12, nap=0.0, cost=1.0, fail_at=None, kill_at=None, wait_at=None, fault=None, **options):
    options = Options(**options)
    rank = ranks.start().rank if options.mpi else 0
    seen = {"root": ranks.is_root(), "local": [ranks.local_rank(), ranks.local_size()], "ran": []}

    def plan():
        if fault == "plan":
            raise MemoryError("no plan fits")
        return f"planned by {os.getpid()}"

    def work(index):
        if index == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        if index == fail_at:
            raise ValueError(f"part {index} went wrong")
        if index == wait_at:
            while len([*Path(out).parent.glob("done-*")]) < count - 1:
                time.sleep(0.01)
        elif wait_at is not None:
            Path(out).with_name(f"done-{index}").touch()
        time.sleep(nap)
        seen["ran"].append(index)
        inner = dataclasses.replace(options, checkpoint=None)
        [(_, outcome, _)] = parts.run_parts(
            lambda _: {"square": np.array(index**2)}, [1], identity="inner", stage="", options=inner
        )
        return outcome

    try:
        seen["plan"] = checkpoint.remember(options, "squares", "plan", lambda: ranks.on_root(options, plan))
        if fault == "exit" and rank == 1:
            sys.exit(3)
        identity = f"squares of rank {rank}" if fault == "identity" else "squares"
        costs = [cost * (1 + rank * index) for index in range(count)]  # Ranks need not agree on costs.
        results = parts.run_parts(work, costs, identity=identity, stage="seed 0", options=options)
        seen["parts"] = [[index, int(outcome["square"]), resumed] for index, outcome, resumed in results]
    except Exception as error:
        seen["error"] = f"{type(error).__name__}: {error}"
        raise
    finally:
        Path(out, f"{rank}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
