"""Contracts pair by pair with NumPy or CuPy, in complex128 or wider, and never loses an entry to the type's range.

A tensor carries an exponent, and bounds on the sizes of its entries. The bounds only widen from step to step. When a
product could leave the range they are measured, and if it still could, the step raises ``OverflowError``.
"""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..devices import Buffer, Device
from ..network.network import Labels
from ..planning.unfused import HOST_BITS, Unfused
from .host.gauge import Gauge

_SAFE_SHARE = 0.9  # of the type's exponents
#: A zero's exponent, which loses every comparison.
_NO_EXPONENT = -(1 << 40)

Scaled = tuple[np.ndarray, int]


@dataclasses.dataclass
class _Tensor:
    values: Any  # flat
    labels: Labels  # slowest first
    exponent: int = 0
    #: Every part that is not zero has a size from 2^low to 2^high.
    low: float = -math.inf
    high: float = math.inf


class Slices:
    def __init__(self, device: Device, plan: Unfused, arrays: Sequence[Any], gauge: Gauge | None) -> None:
        self.device, self.plan, self.arrays, self.gauge = device, plan, arrays, gauge
        self.dtype: Any = np.dtype(np.complex128 if plan.itemsize == 16 else np.clongdouble)
        self.range_bits = _SAFE_SHARE * np.finfo(self.dtype).maxexp

    def _library(self, values: Any) -> Any:
        return np if isinstance(values, np.ndarray) else self.device.xp

    def _empty(self, xp: Any, size: int) -> Any:
        if xp is np:
            return np.empty(size, self.dtype)
        # What is cached may be as large as what is live, so nothing large stays cached.
        self.device.trim_cache(self.plan.peak_bytes // 64, small_bytes=16 * size)
        buffer: Buffer = self.device.allocate_small(16 * size)
        return self.device.array(buffer, (size,), self.dtype)

    def _centre(self, tensor: _Tensor) -> None:
        """Measures the bounds, and puts them as far from both ends of the range as they can be."""
        xp, parts = self._library(tensor.values), tensor.values.view(np.finfo(self.dtype).dtype)
        least, most = math.inf, 0.0
        for run in xp.split(parts, max(1, min(128, parts.size >> 12))):
            sizes = xp.abs(run)
            most, least = max(most, sizes.max().item()), min(least, xp.where(sizes > 0, sizes, math.inf).min().item())
        low, high = (int(np.frexp(size)[1]) for size in ((least, most) if most else (1, 1)))
        if (high - low) / 2 > self.range_bits:
            raise OverflowError("A tensor's entries span more than the type's range.")
        shift = (low + high) // 2
        xp.ldexp(parts, -shift, out=parts)
        tensor.exponent, tensor.low, tensor.high = tensor.exponent + shift, low - shift - 1, high - shift

    def _leaf(self, leaf: int, fixed: Mapping[int, int]) -> _Tensor:
        if leaf == len(self.arrays):
            return _Tensor(np.ones(1, self.dtype), (), 0, 0, 0)
        labels = self.plan.network.inputs[leaf]
        part = self.arrays[leaf][(*(fixed.get(label, slice(None)) for label in labels), ...)]
        tensor = _Tensor(np.array(part, self.dtype, order="C").reshape(-1), tuple(x for x in labels if x not in fixed))
        self._centre(tensor)
        if self.gauge:
            tensor.values *= self.gauge.phase(leaf, fixed)
            self.gauge.apply_rest(leaf, fixed, tensor.values)
        return tensor

    def _arrange(self, tensor: _Tensor, labels: Sequence[int], xp: Any) -> None:
        """Axes that stay side by side move as one."""
        if self._library(tensor.values) is not xp:
            host, tensor.values = tensor.values, self._empty(xp, tensor.values.size)
            tensor.values.set(host)
        places = [tensor.labels.index(label) for label in labels]
        groups = [[*run] for _, run in itertools.groupby(enumerate(places), lambda pair: pair[1] - pair[0])]
        if len(groups) > 1:
            before = sorted(groups, key=lambda group: group[0][1])
            view = tensor.values.reshape([1 << len(group) for group in before]).transpose([*map(before.index, groups)])
            tensor.values = self._empty(xp, view.size)
            xp.copyto(tensor.values.reshape(view.shape), view)
        tensor.labels = tuple(labels)

    def _product(self, first: _Tensor, second: _Tensor, kept: frozenset[int]) -> _Tensor:
        small, large = sorted((first, second), key=lambda tensor: len(tensor.labels))
        met = {*small.labels, *large.labels}

        def bounds() -> tuple[float, float]:
            return small.low + large.low, small.high + large.high + len(met - kept) + 2

        if max(map(abs, bounds())) > self.range_bits:
            self._centre(small)
            self._centre(large)
            if max(map(abs, bounds())) > self.range_bits:
                raise OverflowError("A product's entries span more than the type's range.")
        on_host = len(met) <= HOST_BITS and all(self._library(t.values) is np for t in (small, large))
        xp, shared = np if on_host else self.device.xp, [x for x in large.labels if x in small.labels]
        batch, summed = [x for x in shared if x in kept], [x for x in shared if x not in kept]
        matrices, owns = [], []
        for tensor in (small, large):
            owns.append([x for x in tensor.labels if x in kept and x not in shared])
            alone = [x for x in tensor.labels if x not in kept and x not in shared]
            self._arrange(tensor, (*alone, *batch, *summed, *owns[-1]), xp)
            values = tensor.values.reshape(1 << len(alone), 1 << len(batch), 1 << len(summed), -1)
            matrices.append(values.sum(axis=0) if alone else values[0])
        labels, (left, right) = (*batch, *owns[0], *owns[1]), matrices
        values = self._empty(xp, 1 << len(labels))
        out = values.reshape(len(left), left.shape[2], right.shape[2])
        (xp.matmul if summed else xp.multiply)(left.swapaxes(1, 2), right, out=out)
        return _Tensor(values, labels, small.exponent + large.exponent, *bounds())

    def contract(self, fixed: Mapping[int, int]) -> Scaled:
        """One slice, on the host, with a largest part near one."""
        tree, made = self.plan.tree, dict[int, _Tensor]()
        for node, pair in enumerate(tree.path, tree.leaves):
            operands = (made.pop(child) if child >= tree.leaves else self._leaf(child, fixed) for child in pair)
            made[node] = self._product(next(operands), next(operands), tree.labels[node])
        root = made.pop(tree.root)
        self._arrange(root, [x for x in self.plan.network.output if x not in fixed], self._library(root.values))
        values = root.values if self._library(root.values) is np else root.values.get()
        parts = values.view(values.real.dtype)
        if not (most := max(parts.max(), -parts.min())):
            return values.astype(complex, copy=False), _NO_EXPONENT
        shift = int(np.frexp(most)[1])
        np.ldexp(parts, -shift, out=parts)
        return values.astype(complex, copy=False), root.exponent + shift


def _shrink(values: np.ndarray, bits: int) -> None:
    if bits:
        np.ldexp(values.view(np.float64), -min(bits, 4096), out=values.view(np.float64))


def add_scaled(total: Scaled, index: Any, term: Scaled) -> Scaled:
    """Adds ``term`` to ``total[0][index]``, changing both in place. ``total`` is contiguous."""
    exponent = max(total[1], term[1])
    for values, own in (total, term):
        _shrink(values, exponent - own if own > _NO_EXPONENT else 0)
    total[0][index] += term[0].reshape(np.shape(total[0][index]))
    return total[0], exponent


def zeros(shape: tuple[int, ...]) -> Scaled:
    return np.zeros(shape, complex), _NO_EXPONENT
