"""Polynomials of a model's variables, multiplied out over its qubits."""

import collections
import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping

from .terms import MAX_TERMS, finite_real
from .variables import Polynomial, Variable

#: A coefficient for each set of qubits: of the product of their Z, or of their bits.
Sum = dict[frozenset[int], float]
ONE = frozenset[int]()
#: A product of two bits is four of Z.
_MOST_PRODUCTS = 4 * MAX_TERMS


def counting_steps(most: int) -> tuple[int, ...]:
    """The fewest steps whose sums are the numbers from 0 to ``most``, and no others: powers of two, and a rest."""
    powers = [1 << place for place in range(most.bit_length() - 1)]
    return (*powers, most - sum(powers)) if most else ()


def spins_of(variable: Variable) -> Sum:
    """A bit is (1 - Z)/2."""
    middle = variable.base + sum(variable.steps) / 2
    own = {frozenset([qubit]): -step / 2 for qubit, step in zip(variable.qubits, variable.steps, strict=True)}
    return {ONE: middle} | own if middle else own


def _bits_of(variable: Variable) -> Sum:
    own = {frozenset([qubit]): step for qubit, step in zip(variable.qubits, variable.steps, strict=True)}
    return {ONE: variable.base} | own if variable.base else own


class Expander:
    """It counts the products before it forms them, since a short model can stand for very many."""

    def __init__(self, variables: list[Variable]) -> None:
        self._spins = {variable.name: spins_of(variable) for variable in variables}
        self._bits = {variable.name: _bits_of(variable) for variable in variables}
        self._products = 0

    def in_spins(self, terms: Polynomial) -> Sum:
        return self._expanded(terms, self._spins, operator.xor)

    def in_bits(self, terms: Polynomial) -> Sum:
        return self._expanded(terms, self._bits, operator.or_)

    def add_square(self, total: Sum, weight: float, spins: Sum) -> None:
        self._count(2 * len(spins) ** 2)
        total[ONE] += weight * sum(value * value for value in spins.values())
        for (these, first), (those, second) in itertools.combinations(spins.items(), 2):
            total[these ^ those] += 2 * weight * first * second

    def _count(self, products: int) -> None:
        self._products += products
        if self._products > _MOST_PRODUCTS:
            raise ValueError(f"Multiplied out over its qubits, the model passes the limit of {MAX_TERMS:,} terms.")

    def _expanded(self, terms: Polynomial, forms: Mapping[Hashable, Sum], join: Callable[..., frozenset[int]]) -> Sum:
        self._count(sum(math.prod(len(forms[name]) for name in names) for _, names in terms))
        total = collections.defaultdict[frozenset[int], float](float)
        for coefficient, names in terms:
            products: Iterable[tuple[frozenset[int], float]]
            products = [(ONE, finite_real(coefficient, "The coefficient of", names))]
            for name in names:
                products = [(join(a, b), x * y) for a, x in products for b, y in forms[name].items()]
            for qubits, value in products:
                total[qubits] += value
        return total
