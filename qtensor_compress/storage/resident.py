"""A state that stays on its device after the run that made it. Its memory changes hands, and is never copied out."""

import math
from typing import NamedTuple

from ..devices import Buffer
from .ledger import Account
from .store import Store, Tensor


class Wear(NamedTuple):
    """What rounding has done to a state so far."""

    roundings: int = 0
    #: The sum of their squared errors, each over the state's squared norm.
    noise: float = 0.0
    #: The same for one element, had every element been rounded: zeros are not.
    element_noise: float = 0.0
    #: The relative L2 error of float32 arithmetic.
    float32_error: float = 0.0

    @property
    def error(self) -> float:
        """The relative L2 error."""
        return math.hypot(math.sqrt(self.noise), self.float32_error)

    def then(self, later: "Wear") -> "Wear":
        """Roundings are independent. Float32's errors are not, where a circuit is repeated."""
        return Wear._make(mine + theirs for mine, theirs in zip(self, later, strict=True))


class Resident:
    """It owns its memory, and frees it when it is dropped. The tensor's true values have a root mean square of one."""

    def __init__(self, store: Store, tensor: Tensor, order: tuple[int, ...], wear: Wear) -> None:
        """Takes the only tensor of ``store``. ``order`` has the qubit of each bit of its index, fastest first."""
        assert [*store.tensors] == [tensor] and not tensor.spilled
        device, paging = self.device, self.paging = store.device, store.paging
        self.tensor, self.order, self.wear = tensor, order, wear
        moved = store.arena.compact(lambda target, source: device.copy(target, source, paging.page_bytes))
        for segment, pages in tensor.pages.items():
            if not moved.keys().isdisjoint(pages):
                store.map(tensor, segment, [moved.get(page, page) for page in pages])
        self._slabs: list[Buffer] = store.arena.hand_out(tensor.owner)
        store.free(tensor.buffer, tensor.owner)
        del store.tensors[tensor]
        self._account = Account(device.place)
        self._account.charge(len(self._slabs) * paging.slab_bytes + tensor.buffer.nbytes, "states")

    @property
    def nbytes(self) -> int:
        return self._account.reserved_bytes

    @property
    def gone(self) -> bool:
        return not self.nbytes

    def move_to(self, store: Store) -> Tensor:
        """The tensor becomes one of ``store``'s, to be used up. If the budget has no room, it stays here."""
        assert store.paging == self.paging and not self.gone
        tensor = self.tensor
        store.account.charge(tensor.buffer.nbytes, tensor.owner)
        store.arena.take_in(self._slabs, {page for pages in tensor.pages.values() for page in pages}, tensor.owner)
        self._account.close()
        self._slabs, store.tensors[tensor] = [], None
        return tensor
