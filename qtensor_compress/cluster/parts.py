"""Run independent parts (light cones, or runs of slices) here, on an executor or on MPI ranks."""

import concurrent.futures
import contextlib
import functools
import hashlib
import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..options import Options
from ..runtime.tally import Tally
from . import ranks, shares
from .checkpoint import Checkpoint, Outcome
from .parcels import Batch, Parcels
from .team import Abandoned, MpiTeam

Work = Callable[[int], Outcome]
_Finished = Generator[tuple[int, Outcome], None, None]

#: Parts that finish closer together than this share a record, so that syncing the disk does not set the pace.
_SAVE_INTERVAL_SECONDS = 0.1


def run_parts(
    work: Work, costs: Sequence[float], *, identity: str, stage: str, options: Options, team: MpiTeam | None = None
) -> Generator[tuple[int, Outcome, bool], None, None]:
    """Yield ``(i, work(i), resumed)`` for every part, in ascending ``i`` however the parts were scheduled.

    ``costs[i]`` is part ``i``'s predicted seconds. ``work`` must be picklable if an executor is to send it away.
    ``identity`` names the problem and ``stage`` this call within it: a checkpoint gives back what it holds under both.
    With ``options.mpi`` every rank makes this call, and yields every part. The caller owns the arrays it gets.
    With a ``team``, all ranks do each part together.
    """
    if options.executor is not None and not hasattr(options.executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures executor, not {type(options.executor).__name__}.")
    store = None if options.checkpoint is None else Checkpoint(options.checkpoint, identity)
    saved: set[int] = set()
    if store is not None:
        saved, store.texts = ranks.on_root(options, lambda: (store.open().finished(stage, len(costs)), store.texts))
    todo = [index for index in range(len(costs)) if index not in saved]
    journal = _Journal(store, stage, len(costs))

    if ranks.together(options):
        problem = hashlib.sha256(identity.encode()).hexdigest()[:8]
        purpose = f"stage {stage!r} of problem {problem} ({len(costs)} parts)"
        finished = (
            _together(work, todo, journal, purpose, team) if team else _on_ranks(work, todo, costs, journal, purpose)
        )
    elif options.executor is not None:
        finished = _on_executor(work, todo, costs, journal, options.executor)
    else:
        finished = _here(work, todo, journal, max(todo, default=None))

    early: dict[int, Outcome] = {}
    with contextlib.closing(finished):
        for index in range(len(costs)):
            if store is not None and index in saved:
                yield index, ranks.on_root(options, functools.partial(store.load, stage, index)), True
                continue
            while index not in early:
                early.update([next(finished)])
            yield index, early.pop(index), False


class _Journal:
    """Outcomes on their way to the checkpoint, if there is one."""

    def __init__(self, store: Checkpoint | None, stage: str, count: int) -> None:
        self._save = None if store is None else functools.partial(store.save, stage, count)
        self._unsaved: dict[int, Outcome] = {}
        self._saved_at = -math.inf

    def add(self, outcomes: dict[int, Outcome], *, save_now: bool) -> None:
        if self._save is None:
            return
        if save_now or time.monotonic() - self._saved_at >= _SAVE_INTERVAL_SECONDS:
            self._unsaved.update(outcomes)
            self.flush()
        else:  # The caller may sum into these arrays before they are written.
            for index, outcome in outcomes.items():
                self._unsaved[index] = {key: np.array(array) for key, array in outcome.items()}

    def flush(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        if unsaved and self._save is not None:
            self._save(unsaved)
            self._saved_at = time.monotonic()


def _here(work: Work, todo: Iterable[int], journal: _Journal, last: int | None = None) -> _Finished:
    try:
        for index in todo:
            outcome = work(index)
            journal.add({index: outcome}, save_now=index == last)
            yield index, outcome
    finally:
        journal.flush()


def _on_executor(work: Work, todo: list[int], costs: Sequence[float], journal: _Journal, executor: Any) -> _Finished:
    waiting: set[concurrent.futures.Future[dict[int, Outcome]]] = set()
    parcels = Parcels(work)
    try:
        for batch in shares.batches(todo, costs):
            waiting.add(executor.submit(Batch.run, Batch(parcels, batch)))
        for future in concurrent.futures.as_completed(waiting):
            waiting.remove(future)
            outcomes = future.result()
            journal.add(outcomes, save_now=True)
            yield from outcomes.items()
    finally:
        for future in waiting:
            future.cancel()


def _together(work: Work, todo: list[int], journal: _Journal, purpose: str, team: MpiTeam) -> _Finished:
    def share(index: int) -> Outcome | None:
        with contextlib.suppress(Abandoned):  # the meeting raises the cause
            outcome = work(index)
            return outcome | {"value": np.zeros(0)} if team.rank else outcome
        return None

    def save(index: int, outcome: Outcome) -> None:
        if not team.rank:
            journal.add({index: outcome}, save_now=True)

    for index in todo:
        # Only a meeting shows that a rank has left or gone on to another call, and a trade would wait for it.
        ranks.on_all(lambda: None, purpose)
        try:
            outcomes, tally = [*filter(None, ranks.on_all(functools.partial(share, index), purpose))], Tally()
        except BaseException:
            team.clear()
            raise
        for outcome in outcomes:
            tally.add(Tally.from_arrays(outcome))
        outcome = {"value": outcomes[0]["value"], **tally.as_arrays()}
        ranks.on_all(functools.partial(save, index, outcome), purpose)
        yield index, outcome


def _on_ranks(work: Work, todo: list[int], costs: Sequence[float], journal: _Journal, purpose: str) -> _Finished:
    def drawn(pool: list[int]) -> Iterator[int]:
        while (ticket := ranks.draw_ticket()) < len(pool):
            yield pool[ticket]

    def run_share(pool: list[int]) -> dict[int, Outcome]:
        outcomes = {}
        with contextlib.closing(_here(work, drawn(pool), journal)) as finished:
            for index, outcome in finished:
                outcomes[index] = outcome
                if ranks.another_has_failed():
                    break
        return outcomes

    # Rank 0 deals for all, since ranks that measured their own machines predict different costs.
    world = ranks.start()
    rounds = ranks.on_all(lambda: shares.rounds(todo, costs, world.size) if world.rank == 0 else [], purpose)[0]
    for round_shares in rounds:
        # A prediction can be off by a factor of two, so the ranks of a node pool their shares.
        pool = shares.pooled([round_shares[rank] for rank in world.neighbours])
        ranks.restart_tickets(purpose)
        for outcomes in ranks.on_all(functools.partial(run_share, pool), purpose):
            yield from outcomes.items()
