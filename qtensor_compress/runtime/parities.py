"""Sums of |amplitude|^2, signed by the parity of chosen labels, straight from a stored tensor."""

import numpy as np

from ..compiler.program import summation
from ..kernels.launcher import summing_bytes
from ..storage.store import Tensor
from .engine import Engine
from .norms import normalised
from .shards import in_runs
from .summing import Groups, summing

_BATCH = 512


def scratch_bytes(kind: str, workers: int, terms: int) -> int:
    return summing_bytes(kind, workers, min(terms, _BATCH))


def parities(engine: Engine, tensor: Tensor, groups: Groups, step: int = -1) -> np.ndarray:
    """One sum for each group of labels, over the stored part of a symmetric tensor, in the scale of ``normalised``."""
    stored, view = engine.contraction.schedule.steps[step].result, normalised(tensor)[0]
    if stored.summed:
        raise ValueError("This tensor was never stored. Give the groups to Engine.contract, and read its sums.")
    code, sums = summation(stored, engine.contraction.machine), np.empty(len(groups))
    runs, chunks = [*in_runs(engine.own(stored))], (1 << len(code.step.outer)) // stored.segments
    with engine.store.uploaded(code.words) as program:
        for first in range(0, len(groups), _BATCH):
            with summing(engine.launcher, code, groups[first : first + _BATCH], sums[first : first + _BATCH]) as sink:
                for run in runs:
                    engine.launcher.run(
                        code.routine, program, 0, [view], sink, run.start * chunks, len(run) * chunks, counted=False
                    )
    return engine.sharers(stored).total(sums)
