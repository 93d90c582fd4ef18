"""Pages of one size, cut from slabs that are taken as they are needed and given back when they fall empty."""

import collections
import contextlib
from collections.abc import Callable

from ..devices import Buffer, Device
from .ledger import Account
from .paging import Paging

_HOST_SLAB_BYTES, _ORDERED_BYTES = 1 << 26, 1 << 30
_SPILLED = "spilled tensors"


class Arena:
    def __init__(self, allocate: Callable[[int], Buffer], account: Account, paging: Paging) -> None:
        self._allocate, self._account, self._paging = allocate, account, paging
        #: Each slab by its address, and that address for each page.
        self._slabs, self._slab_of = dict[int, Buffer](), dict[int, int]()
        self._free: list[int] = []
        self.taken_pages = self.grown_pages = 0
        #: What ``room_pages`` offers in all, so that a run that spills leaves room for what cannot be spilled.
        self.most_bytes = account.limit_bytes

    @property
    def room_pages(self) -> float:
        room_bytes = min(self._account.room_bytes, self.most_bytes - len(self._slab_of) * self._paging.page_bytes)
        return len(self._free) + max(0, room_bytes) // self._paging.slab_bytes * self._paging.slab_pages

    def __contains__(self, page: int) -> bool:
        return page in self._slab_of

    def buffer(self, page: int) -> Buffer:
        """It keeps the page's memory alive, even after ``close``."""
        return Buffer(page, self._paging.page_bytes, self._slabs[self._slab_of[page]])

    def _pages(self, slab: Buffer) -> range:
        return range(slab.address, slab.address + self._paging.slab_bytes, self._paging.page_bytes)

    def _add(self, slab: Buffer) -> None:
        self._slabs[slab.address] = slab
        self._slab_of.update(dict.fromkeys(self._pages(slab), slab.address))

    def _new_slab(self, owner: str) -> Buffer:
        self._account.reserve(self._paging.slab_bytes, owner)
        return self._collect(lambda: self._allocate(self._paging.slab_bytes))

    def _collect(self, make: Callable[[], Buffer]) -> Buffer:
        """Makes a slab that has been reserved."""
        try:
            return make()
        except MemoryError:
            self._account.unreserve(self._paging.slab_bytes)
            raise

    def _grow(self, count: int, owner: str) -> None:
        """Until ``count`` pages are free. New pages are the last to be taken."""
        while len(self._free) < count:
            slab = self._new_slab(owner)
            self._add(slab)
            self._free[:0] = reversed(self._pages(slab))
            self.grown_pages += self._paging.slab_pages

    def take(self, count: int, owner: str) -> list[int]:
        """Addresses of ``count`` pages. If there is no room it raises, and takes none."""
        self._grow(count, owner)
        pages = self._free[: -count - 1 : -1]
        del self._free[len(self._free) - count :]
        self._account.use(count * self._paging.page_bytes, owner)
        self.taken_pages += count
        return pages

    def give(self, pages: list[int], owner: str) -> None:
        self._account.use(-len(pages) * self._paging.page_bytes, owner)
        self._free += reversed(pages)

    def shrink(self, spare_share: float = 0.0) -> None:
        """Gives back every empty slab, if more than ``spare_share`` of the pages are free."""
        if len(self._free) <= spare_share * len(self._slab_of):
            return
        for address, count in collections.Counter(map(self._slab_of.__getitem__, self._free)).items():
            if count == self._paging.slab_pages:
                for page in self._pages(self._slabs.pop(address)):
                    del self._slab_of[page]
                self._account.unreserve(self._paging.slab_bytes)
        self._free = [*filter(self._slab_of.__contains__, self._free)]

    def line_up(self, pages: list[int], swap: Callable[[int, int], None]) -> list[int]:
        """Moves ``pages``, which are all that are in use, to the first slabs in that order. Returns their addresses."""
        assert len(pages) + len(self._free) == len(self._slab_of), "another page is in use"
        targets, places = [*self._slab_of], [*pages]
        held_at = {page: number for number, page in enumerate(pages)}
        for number, target in enumerate(targets[: len(pages)]):
            del held_at[place := places[number]]
            if place != target:
                swap(place, target)
                if (other := held_at.pop(target, None)) is not None:
                    places[other], held_at[place] = place, other
        self._free = targets[len(pages) :]
        return targets[: len(pages)]

    def compact(self, copy: Callable[[int, int], None]) -> dict[int, int]:
        """Empties the emptiest slabs into the others, and frees them. Returns the new address of each moved page."""
        free = set(self._free)
        fullest_first = sorted(self._slabs.values(), key=lambda slab: len(free.intersection(self._pages(slab))))
        pages = [page for slab in fullest_first for page in self._pages(slab)]
        end = -(-(len(pages) - len(free)) // self._paging.slab_pages) * self._paging.slab_pages
        leaving, holes = (
            [page for page in pages[end:] if page not in free],
            [page for page in pages[:end] if page in free],
        )
        moved = dict(zip(leaving, holes, strict=False))
        for source, target in moved.items():
            copy(target, source)
        self._free = holes[len(moved) :] + pages[end:]
        self.shrink()
        return moved

    def hand_out(self, owner: str) -> list[Buffer]:
        """Parts with every slab. All pages in use are ``owner``'s."""
        slabs = [*self._slabs.values()]
        self._account.use((len(self._free) - len(self._slab_of)) * self._paging.page_bytes, owner)
        self._account.unreserve(len(slabs) * self._paging.slab_bytes)
        self.close()
        return slabs

    def take_in(self, slabs: list[Buffer], used: set[int], owner: str) -> None:
        """Takes over slabs that an arena with the same paging handed out."""
        self._account.reserve(len(slabs) * self._paging.slab_bytes, owner)
        self._account.use(len(used) * self._paging.page_bytes, owner)
        for slab in slabs:
            self._add(slab)
            self._free += [page for page in self._pages(slab) if page not in used]

    def close(self) -> None:
        self._slabs.clear()
        self._slab_of.clear()
        self._free.clear()


class HostArena(Arena):
    """Pinned pages. Pinning is slower than copying, so it is done ahead, a slab at a time, while the device is busy."""

    def __init__(self, device: Device, account: Account, page_bytes: int) -> None:
        slab_pages = max(1, min(_HOST_SLAB_BYTES, int(account.limit_bytes) // 32) // page_bytes)
        super().__init__(lambda nbytes: device.order_host(nbytes)(), account, Paging(page_bytes, slab_pages))
        self._device, self._ordered = device, collections.deque[Callable[[], Buffer]]()
        self._expected_bytes = 0.0
        self._most_ordered = min(_ORDERED_BYTES, int(account.limit_bytes) // 16) // self._paging.slab_bytes

    @property
    def room_pages(self) -> float:
        return super().room_pages + len(self._ordered) * self._paging.slab_pages

    def _new_slab(self, owner: str) -> Buffer:
        self._order()
        if not self._ordered:
            return super()._new_slab(owner)
        return self._collect(self._ordered.popleft())

    def _order(self) -> None:
        slab_bytes = self._paging.slab_bytes
        wanted = min(
            self._most_ordered, max(1, self._expected_bytes // slab_bytes, self.grown_pages // self._paging.slab_pages)
        )
        while len(self._ordered) < wanted and self._account.room_bytes >= slab_bytes:
            self._ordered.append(self._device.order_host(slab_bytes))
            self._account.reserve(slab_bytes, _SPILLED)

    def prepare(self, expected_bytes: float) -> None:
        """Pins one more slab if few pages are free, or if less than ``expected_bytes`` is held."""
        self._expected_bytes = expected_bytes
        scarce = len(self._free) < len(self._ordered) // 4 * self._paging.slab_pages
        if scarce or len(self._slab_of) * self._paging.page_bytes < expected_bytes:
            with contextlib.suppress(MemoryError):  # it may never be needed
                self._grow(len(self._free) + 1, _SPILLED)

    def close(self) -> None:
        self._ordered.clear()
        super().close()
