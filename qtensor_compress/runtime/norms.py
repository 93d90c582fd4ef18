"""Learns each result's norm, and what follows from it, without holding the device up after every pass.

A tensor is read at a scale that brings its root mean square near one. Until its norm is known it is read as it is,
which is close enough, since tables keep a typical tensor's size. Scales are powers of two, so the values are the same
either way, unless the sizes drift towards the ends of float32. Then the steps must be run again, waiting after each.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..codec.views import View
from ..compiler.steps import Pass, Product, Step
from ..kernels.launcher import Launcher, Totals
from ..storage.store import Tensor
from . import rounding
from .halves import HalfError
from .shards import Team

#: Each sum over positive values doubles the mean square, so this many of them stay within the drift.
_MOST_SUMS, _MOST_DRIFT = 64, 2.0**80
_MOST_UNREAD = 16

#: A rounding's squared error over the squared norm, the same if it had been the full step^2 / 6 in every part, and
#: the number of elements that no symmetry repeats. Even noise is given twice, and over a norm that includes it.
Noise = tuple[float, float, int]


class Drifted(Exception):
    """Steps that ran ahead of their operands' norms may have lost values."""


class _Unread(NamedTuple):
    step: Step
    table_gain: float
    operands: rounding.Operands
    result: Tensor
    totals: Callable[[], Totals]
    copies: int  # of its tables in half precision


def normalised(tensor: Tensor) -> tuple[View, int]:
    """A view whose values have a root mean square near one, and its exponent."""
    shift = round(math.log2(tensor.squared_norm) - tensor.bits) // 2 if tensor.squared_norm else 0
    return tensor.view._replace(scale=2.0**-shift, floor=tensor.view.floor * 2.0**-shift), tensor.exponent + shift


def finite(squared_norm: float) -> float:
    if not math.isfinite(squared_norm):
        raise OverflowError("A tensor left the range of float32 within one pass.")
    return squared_norm


def _sums(step: Step) -> int:
    if isinstance(step, Pass):
        return step.sums
    return len(step.summed) + len(step.accumulated) if isinstance(step, Product) else 0


class Norms:
    """For one run of steps. Unless it may run ``ahead``, it waits for each."""

    def __init__(self, launcher: Launcher, ahead: bool, half: HalfError) -> None:
        self._launcher, self._ahead, self._half = launcher, ahead, half
        self._unread: list[_Unread] = []
        self._unread_sums = 0
        self.noise: list[Noise] = []

    def before(self, step: Step) -> None:
        """A compressed result waits for the device anyway."""
        sums = _sums(step)
        if step.result.packed or self._unread_sums + sums > _MOST_SUMS or len(self._unread) == _MOST_UNREAD:
            self.catch_up()
        self._unread_sums += sums

    def after(
        self, step: Step, table_gain: float, operands: rounding.Operands, result: Tensor, copies: int, team: Team
    ) -> None:
        """The ``team`` has the ranks that each made a share of the result."""
        totals = self._launcher.totals_later(team.total)
        self._unread.append(_Unread(step, table_gain, operands, result, totals, copies))
        if not self._ahead:
            self.catch_up()

    def catch_up(self) -> None:
        """Waits for the device. The first steps are taken in while the last still run."""
        try:
            self._read()
        except BaseException:
            self._launcher.device.synchronize()  # what is unread still has to arrive somewhere
            raise

    def _read(self) -> None:
        for step, table_gain, operands, result, fetch, copies in self._unread:
            result.squared_norm, error, *_ = totals = fetch()
            if isinstance(step, Pass) and step.half:
                self._half.add(step, copies, totals, math.prod(tensor.swelling for tensor, _ in operands))
            sizes = (rounding.mean_square(result), rounding.joint_mean_square(operands))
            if self._ahead and not all(1 / _MOST_DRIFT < size < _MOST_DRIFT for size in sizes):
                raise Drifted
            finite(result.squared_norm)
            result.doubts = rounding.doubts(step, table_gain, operands, result)
            if result.view.dither:
                share = error * result.view.step**2 / (result.squared_norm + error * result.view.step**2 or 1)
                self.noise.append((share, share, 1 << step.result.free_bits))
            elif result.packed:
                unit = result.view.step**2 / (result.squared_norm or 1)
                self.noise.append((error * unit, 2**result.bits / 3 * unit, 1 << step.result.free_bits))
        self._unread, self._unread_sums = [], 0
