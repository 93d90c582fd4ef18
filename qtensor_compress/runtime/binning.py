"""The histogram of a cost under |element|^2, straight from a stored tensor, with no table of the costs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..codec.views import View
from ..devices import CpuDevice
from ..kernels import histogram
from ..kernels.histogram import Binner, Histogram, Terms
from ..network.network import Labels
from ..storage.store import Tensor
from .engine import Engine
from .norms import normalised
from .shards import in_runs

#: Squares are rounded to 2^-24 of their mean, as float32 would round them. All together they stay below 2^63.
_SQUARE_BITS, _TOTAL_BITS = 24, 60
_FETCHED_AHEAD = 2


class Cost(NamedTuple):
    """As ``Terms``, with a group of labels for each mask, and the most bins to use."""

    groups: Sequence[Labels]
    weights: np.ndarray
    slack: int
    bins: int
    sector: Sequence[tuple[Labels, int]] = ()

    def terms(self, labels: Labels) -> Terms:
        """For a tensor with these labels, fastest first. Any other is a pin, which is 0 in the part that is stored."""
        place = {label: 1 << n for n, label in enumerate(labels)}
        masks = np.array([sum(place.get(label, 0) for label in group) for group in self.groups], np.int64)
        sector = [(sum(place[label] for label in group), ones) for group, ones in self.sector]
        return Terms(masks, self.weights, self.slack, sector)

    def scratch_bytes(self, kind: str, workers: int, bits: int) -> int:
        return histogram.scratch_bytes(kind, workers, bits, len(self.groups) + len(self.sector), self.bins)


def _add_spilled(engine: Engine, tensor: Tensor, binner: Binner, scale: float) -> None:
    """Segments on the device come first, and leave their pages to the others. One that finds none is read in place."""
    order, size = sorted(tensor.pages, key=tensor.spilled.__contains__), 1 << tensor.segment_bits
    for turn, segment in enumerate(order):
        for coming in order[turn : turn + 1 + _FETCHED_AHEAD]:
            engine.spiller.prefetch(tensor, coming, 0)
        engine.spiller.arrive((tensor, segment))
        binner.add(segment * size, size, scale)
        engine.store.release(tensor, segment)


def of_stored(engine: Engine, tensor: Tensor, cost: Cost) -> Histogram:
    """Over the stored part of the engine's result, whose symmetries the cost must have. It may use the tensor up."""
    device, stored = engine.device, engine.contraction.schedule.steps[-1].result
    scale, terms = 2.0 ** min(_SQUARE_BITS, _TOTAL_BITS - tensor.bits), cost.terms(stored.labels)
    with engine.store.scratch(cost.scratch_bytes(device.kind, device.workers, tensor.bits)) as scratch:
        binner = Binner(device, scratch.address, normalised(tensor)[0], tensor.bits, terms, cost.bins)
        if tensor.spilled:
            _add_spilled(engine, tensor, binner, scale)
        else:
            for run in in_runs(engine.own(stored)):
                binner.add(run.start << tensor.segment_bits, len(run) << tensor.segment_bits, scale)
        return binner.result(engine.sharers(stored).gather)


def of_dense(values: np.ndarray, labels: Labels, cost: Cost) -> Histogram:
    """The same of a flat array on the host, in complex128, with its ``labels`` fastest first."""
    device, values = CpuDevice(1), np.ascontiguousarray(values, np.complex128)
    scratch = device.allocate(cost.scratch_bytes(device.kind, device.workers, len(labels)))
    binner = Binner(device, scratch.address, View(values.ctypes.data), len(labels), cost.terms(labels), cost.bins)
    binner.add(0, values.size, 2.0 ** (_TOTAL_BITS + 2) / float(np.vdot(values, values).real), double=True)
    return binner.result()
