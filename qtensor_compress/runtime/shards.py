"""One tensor over several ranks. Each runs a share of a pass's waves, and first trades for the segments they read."""

import itertools

import numpy as np

from ..compiler.steps import own_waves
from ..storage.spill import Spiller
from ..storage.store import Tensor


class Team:
    """The ranks that hold a state. This one is a rank alone."""

    rank, size = 0, 1

    def gather(self, values: np.ndarray) -> list[np.ndarray]:
        """Every rank's, which all have one shape and type."""
        return [values]

    def trade(self, partner: int, sent: np.ndarray | None, received: np.ndarray | None) -> None:
        raise NotImplementedError

    def waves(self, count: int) -> range:
        return own_waves(count, self.rank, self.size)

    def total(self, values: np.ndarray, count: int) -> np.ndarray:
        """Of sums over each rank's share of ``count`` waves. They are added by rank, whoever came first."""
        return values if len(self.waves(count)) == count else np.sum(self.gather(values), axis=0)


def exchange(team: Team, spiller: Spiller, tensor: Tensor, read: np.ndarray) -> int:
    """Leaves this rank with just the segments that its rows of ``read`` name. Returns the bytes that it sent.

    Pages travel as they are. Segments go in pairs, so that each one's room is free for the next.
    """
    if team.size == 1 or not tensor.pages:
        return 0
    store, count, me = spiller.store, tensor.segments, team.rank
    held = [set(own_waves(count, rank, team.size)) for rank in range(team.size)]
    needed = [set(read[own_waves(len(read), rank, team.size)].ravel().tolist()) for rank in range(team.size)]
    sizes = np.max(team.gather(np.array([len(tensor.pages.get(n, ())) for n in range(count)])), axis=0).tolist()
    partners = [me ^ distance for distance in range(1, team.size)]
    leaving = [sorted(held[me] & needed[partner] - held[partner]) for partner in partners]
    last_turns = {segment: turn for turn, segments in enumerate(leaving) for segment in segments}
    for segment in held[me] - needed[me] - last_turns.keys():
        store.release(tensor, segment)
    outbox, inbox = np.empty((2, store.paging.page_bytes), np.uint8)
    for turn, partner in enumerate(partners):
        for going, coming in itertools.zip_longest(leaving[turn], sorted(held[partner] & needed[me] - held[me])):
            if coming is not None:
                spiller.make_room(sizes[coming], ())
                store.map(tensor, coming, store.arena.take(sizes[coming], tensor.owner))
            for source, target in itertools.zip_longest(tensor.pages.get(going, ()), tensor.pages.get(coming, ())):
                team.trade(partner, store.device.read(source, outbox) if source else None, inbox if target else None)
                if target:
                    store.device.write(target, inbox)
            if going is not None and going not in needed[me] and last_turns[going] == turn:
                store.release(tensor, going)
    return store.paging.page_bytes * sum(sizes[segment] for segments in leaving for segment in segments)
