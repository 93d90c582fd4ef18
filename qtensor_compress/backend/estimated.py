"""Results that carry their errors through the host's arithmetic.

The host weights light cones, adds up Feynman slices and gathers both from other processes, all after the backend has
had its last call. Only the arrays themselves take part in that, so it is they that keep the account.
"""

import dataclasses
import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .totals import Totals

#: The totals of this process's backends, by their names.
TOTALS: "weakref.WeakValueDictionary[str, Totals]" = weakref.WeakValueDictionary()


class Slices(NamedTuple):
    """Some of the ``total`` Feynman slices of one network."""

    network: str
    total: int
    #: Bit ``i`` is set if slice ``i`` is among them.
    members: int
    #: The error of their sum that is not from compression.
    rounding: float
    #: Gives what is to stand for the sum of all, from that sum and its error. Only slice 0 comes with it.
    settle: "Callable[[Estimated, float], Estimated] | None"

    def joined(self, other: "Slices | None") -> "Slices | None":
        if other is None or other.network != self.network or other.members & self.members:
            return None
        rounding, settle = math.hypot(self.rounding, other.rounding), self.settle or other.settle
        return self._replace(members=self.members | other.members, rounding=rounding, settle=settle)


@dataclasses.dataclass(frozen=True)
class Account:
    #: For each lossy network, its error times its weight. Equal networks round alike, and others independently.
    errors: dict[str, complex]
    #: The names of the backends that had a hand in it, and of those that they are copies of.
    backends: frozenset[str]
    slices: Slices | None = None
    #: Whether it is one result, and no sum; and if so, whether it has been weighted or sent to another process.
    single: bool = False
    altered: bool = False

    def times(self, factor: complex) -> "Account":
        errors = {name: factor * error for name, error in self.errors.items()}
        altered = self.altered or (self.single and not math.isclose(abs(factor), 1))
        return Account(errors, self.backends, None, self.single, altered)

    def plus(self, other: "Account") -> "Account":
        errors = self.errors | {name: self.errors.get(name, 0) + error for name, error in other.errors.items()}
        return Account(errors, self.backends | other.backends, self.slices and self.slices.joined(other.slices))


class Estimated(np.ndarray):
    """A NumPy array with an ``error_estimate``, which follows sums and constant factors. Other work drops it."""

    account: Account | None = None

    @classmethod
    def of(cls, values: Any, account: Account | None) -> "Estimated":
        array = np.asarray(values).view(cls)
        array.account = account
        return array

    @property
    def error_estimate(self) -> float | None:
        """One standard deviation of the L2 error from compression; ``None`` if it is not known."""
        error = math.hypot(*map(abs, self.account.errors.values())) if self.account else math.nan
        return None if math.isnan(error) else error

    def __array_finalize__(self, source: Any) -> None:
        """A real part or a copy has no more error than the whole, but is not a slice any longer."""
        if isinstance(source, Estimated) and source.account and source.size == self.size:
            self.account = dataclasses.replace(source.account, slices=None)

    def flatten(self, order: Any = "C") -> "Estimated":
        return Estimated.of(np.asarray(self).flatten(order), self.account)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        out = keywords.get("out", ())
        plain = {
            name: tuple(map(_plain, value)) if name == "out" else _plain(value) for name, value in keywords.items()
        }
        simple = method == "__call__" and keywords.keys() <= {"out"}
        account = _account(ufunc, inputs) if simple else None
        result = getattr(ufunc, method)(*map(_plain, inputs), **plain)
        if account:
            result = Estimated.of(result, account)
            result = _summed(result, inputs) if ufunc in (np.add, np.subtract) else result
        for target in out:
            if isinstance(target, Estimated):
                target.account = result.account if account else None
        if account and out:
            np.asarray(out[0])[...] = result
        return out[0] if len(out) == 1 else result

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        account = self.account and dataclasses.replace(self.account, altered=self.account.single)
        return Estimated.of, (np.asarray(self), account)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Estimated) else value


def _account(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Account | None:
    """Of the result, if that is linear in the operands that have errors."""
    ours = [value for value in inputs if isinstance(value, Estimated)]
    others = [np.asarray(value) for value in inputs if not isinstance(value, Estimated)]
    accounts = [value.account for value in ours if value.account]
    if not 0 < len(accounts) == len(ours) or any(other.dtype.kind not in "biufc" for other in others):
        return None
    size = math.prod(np.broadcast_shapes(*map(np.shape, inputs)))
    if any(value.size != size for value in ours):
        return None
    if ufunc is np.negative:
        return accounts[0].times(-1)
    if ufunc in (np.add, np.subtract):
        if ufunc is np.subtract and isinstance(inputs[1], Estimated):
            accounts[-1] = accounts[-1].times(-1)
        if not others:
            return accounts[0].plus(accounts[1])
        return Account(accounts[0].errors, accounts[0].backends, None if others[0].any() else accounts[0].slices)
    if others and others[0].size == 1:
        if ufunc is np.multiply:
            return accounts[0].times(others[0].item())
        if ufunc is np.divide and isinstance(inputs[0], Estimated) and others[0].item():
            return accounts[0].times(1 / others[0].item())
    return None


def _summed(total: Estimated, operands: tuple[Any, ...]) -> Estimated:
    """Settles a sum of all slices, and tells the backends if their totals have lost track of the sum."""
    assert total.account
    backends, slices = total.account.backends, total.account.slices
    if slices and slices.settle and slices.members.bit_count() == slices.total:
        total.account = dataclasses.replace(total.account, slices=None)
        total = slices.settle(total, math.hypot(total.error_estimate or 0, slices.rounding))
    if total.error_estimate != 0 and any(x.account.altered for x in operands if isinstance(x, Estimated) and x.account):
        for totals in filter(None, map(TOTALS.get, backends)):
            totals.lose_track()
    return total
