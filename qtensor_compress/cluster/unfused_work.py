"""A contraction in double precision, cut into parts."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..planning.unfused import Unfused
from ..runtime.host.gauge import Gauge
from ..runtime.pieces import bits_of
from ..runtime.tally import Tally
from ..runtime.unfused import Slices, add_scaled, zeros
from ..storage.ledger import Account
from .work import Place

_MOST_PARTS, _LEAST_PART_SECONDS = 64, 0.1


@dataclasses.dataclass
class UnfusedWork:
    """Parts are runs of slices, each within one piece of the result."""

    plan: Unfused
    place: Place
    arrays: Sequence[Any]
    gauge: Gauge | None = None

    @property
    def parts(self) -> int:
        plan = self.plan
        wanted = min(_MOST_PARTS, int(plan.seconds / _LEAST_PART_SECONDS), 1 << len(plan.sliced))
        return max(1 << max(0, wanted.bit_length() - 1), 1 << len({*plan.sliced} & {*plan.network.output}))

    def _slices(self, part: int) -> range:
        each = (1 << len(self.plan.sliced)) // self.parts
        return range(part * each, (part + 1) * each)

    def index(self, part: int) -> tuple[Any, ...]:
        """Where a part's value belongs, in a result with an axis for each label."""
        fixed = bits_of(self._slices(part)[0], self.plan.sliced)
        return (*(fixed.get(label, slice(None)) for label in self.plan.network.output), ...)

    def __call__(self, part: int) -> dict[str, np.ndarray]:
        plan, device = self.plan, self.place.open()
        account, slices = Account(device.place), Slices(device, plan, self.arrays, self.gauge)
        account.charge(plan.peak_bytes, "tensors in double precision")
        try:
            with device.active():
                total = zeros((1 << len(plan.tree.labels[plan.tree.root]),))
                for number in self._slices(part):
                    total = add_scaled(total, ..., slices.contract(bits_of(number, plan.sliced)))
        finally:
            account.close()
            with device.active():
                device.trim_cache(0)
        return {"value": total[0], "exponent": np.array(total[1]), **Tally(plan.peak_bytes).as_arrays()}
