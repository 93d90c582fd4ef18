"""Work on its way to an executor's workers.

A plan of many contractions is large, and pickles slowly. So a batch takes only the contractions of its own parts, each
object is pickled once for all batches, and nothing is pickled unless it leaves this process.
"""

import functools
import pickle
import uuid
from collections.abc import Callable
from typing import Any

from .checkpoint import Outcome
from .work import Work

#: A worker keeps the latest objects for its next batch.
_KEPT_CONTRACTIONS = 16
_unpickled_work = functools.lru_cache(maxsize=1)(pickle.loads)
_unpickled_contraction = functools.lru_cache(maxsize=_KEPT_CONTRACTIONS)(pickle.loads)


class Parcels:
    def __init__(self, work: Callable[[int], Outcome]) -> None:
        self.work = work
        self._contractions: dict[int, bytes] = {}

    @functools.cached_property
    def common(self) -> bytes:
        work = self.work.with_only({}) if isinstance(self.work, Work) else self.work
        return pickle.dumps(work, pickle.HIGHEST_PROTOCOL)

    def contractions(self, indices: list[int]) -> dict[int, bytes]:
        """Those that the given parts need, by number."""
        work = self.work
        if not isinstance(work, Work):
            return {}
        numbers = {work.tasks[work.parts[index].task].contraction for index in indices}
        for number in numbers:
            if number not in self._contractions:
                self._contractions[number] = pickle.dumps(work.plan.contractions[number], pickle.HIGHEST_PROTOCOL)
        return {number: self._contractions[number] for number in numbers}


class Batch:
    """One task. It is opaque and unique, so that Dask neither looks inside it nor takes it for an earlier one."""

    def __init__(self, parcels: Parcels, indices: list[int], token: str = "") -> None:
        self._parcels, self._indices, self._token = parcels, indices, token or uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self._parcels.common, self._parcels.contractions(self._indices), self._indices, self._token)

    def run(self) -> dict[int, Outcome]:
        return {index: self._parcels.work(index) for index in self._indices}


def _received(common: bytes, contractions: dict[int, bytes], indices: list[int], token: str) -> Batch:
    work = _unpickled_work(common)
    if contractions:
        work = work.with_only({number: _unpickled_contraction(pickled) for number, pickled in contractions.items()})
    return Batch(Parcels(work), indices, token)
