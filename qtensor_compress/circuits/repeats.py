"""Notices a caller's own loop over one circuit, so that a route which is slow to plan gets its turn.

The calls so far are taken for the calls to come. So light cones are planned once the time that they would have saved
has come to the time that they take to plan, and a loop that ends just then has lost no more than that again.
"""

import dataclasses
import functools
import itertools
from collections.abc import Hashable, Iterator

from ..options import Options


@functools.lru_cache(maxsize=256)
def _counter(key: Hashable) -> Iterator[int]:
    return itertools.count(1)


def calls(structure: Hashable, options: Options) -> int:
    """Counts this call, among those that could share its plan.

    A job that is checkpointed or on MPI ranks must round alike whatever the process did before, so it is always the
    first. So is one that asks for compression, which another route might have no use for.
    """
    if options.checkpoint is not None or options.mpi or options.plan is not None:
        return 1
    if options.compress_above is not None or options.strategy == "compress":
        return 1
    choices = dataclasses.replace(options, seed=0, stream=None, executor=None, progress=None)
    return next(_counter((structure, choices)))
