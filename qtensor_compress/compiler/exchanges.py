"""Where a GPU's chunk lies in shared memory during its exchanges, and which barriers those need.

Exchanges in a row share one layout where they can. A thread then writes the cells that it read last, so it need not
wait before it writes. If the warp bits stay as they are, it reads only what its own warp wrote.
"""

from collections.abc import Sequence

from ..codec.format import BLOCK_BITS, TILE_BITS

#: Flags of an exchange: the whole thread block meets before the writing, and before the reading.
WAIT_TO_WRITE, WAIT_TO_READ = 1, 2
BANK_BITS = 4  # half a warp of 8-byte accesses covers the banks

Arrangement = tuple[int, ...]


def _span(vectors: Sequence[int]) -> set[int]:
    span = {0}
    for vector in vectors:
        span |= {vector ^ other for other in span}
    return span


def layout(arrangements: Sequence[Arrangement]) -> dict[int, int] | None:
    """Columns, in bytes, with which none of them meets a bank conflict. For two there always are such.

    Each warp of the last arrangement has its cells in one piece, in the order of the warps.
    """
    last = arrangements[-1]
    order = (*last[BLOCK_BITS:TILE_BITS], *last[:BLOCK_BITS], *last[TILE_BITS:])
    halves = {frozenset(own[BLOCK_BITS : BLOCK_BITS + BANK_BITS]) for own in arrangements}
    banks = {wire: 1 << place for place, wire in enumerate(order[:BANK_BITS])}
    for wire in order[BANK_BITS:]:
        taken = set().union(*(_span([banks[x] for x in half if x in banks]) for half in halves if wire in half))
        free = [bank for bank in range(1 << BANK_BITS) if bank not in taken]
        if not free:
            return None
        # One that no other wire has is the likeliest to leave a choice for the rest.
        banks[wire] = min(free, key=[0, *banks.values()].count)
    return {wire: 8 * (banks[wire] | 1 << place) for place, wire in enumerate(order)}


def planned(chain: Sequence[Arrangement]) -> list[tuple[dict[int, int], int]]:
    """Columns and flags for the exchanges from each arrangement to the next, if nothing else uses the memory."""
    found: list[tuple[dict[int, int], int]] = []
    end = len(chain)
    while end > 1:
        start, columns = next((n, own) for n in range(end - 1) if (own := layout(chain[n:end])))
        moved = [chain[n][TILE_BITS:] != chain[n + 1][TILE_BITS:] for n in range(start, end - 1)]
        found[:0] = [(columns, WAIT_TO_WRITE * (n == 0) + WAIT_TO_READ * far) for n, far in enumerate(moved)]
        end = start + 1
    return found
