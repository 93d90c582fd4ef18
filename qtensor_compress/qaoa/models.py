"""An optimisation model as its author wrote it, and the problem on qubits that it becomes.

Nothing is converted unasked. A constraint needs a penalty, and a variable with more than two values a number of bits.
"""

import dataclasses
import enum
import math
import reprlib
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from .penalties import add_penalties
from .polynomials import Expander, counting_steps
from .problem import Problem
from .terms import finite_real, number_labels, whole
from .variables import Constraint, Polynomial, Variable

#: Each library has its own large number for "no bound".
_UNBOUNDED = 2.0**52
_MOST_VARIABLE_BITS = 53


class Kind(enum.Enum):
    SPIN = "spin"
    INTEGER = "integer"
    CONTINUOUS = "continuous"


class Domain(NamedTuple):
    """By default that of a bit."""

    kind: Kind = Kind.INTEGER
    low: float = 0
    high: float = 1


@dataclasses.dataclass(frozen=True)
class Conversion:
    """What the user allows. ``penalty`` is a weight or "auto", and ``variable_bits`` the most qubits of a variable."""

    penalty: Any = None
    variable_bits: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.penalty, str | bool) and self.penalty != "auto":
            raise ValueError(f"penalty is a number or 'auto', not {reprlib.repr(self.penalty)}.")
        if self.penalty not in (None, "auto") and finite_real(self.penalty, "The argument", "penalty") < 0:
            raise ValueError(f"penalty must not be negative, but is {self.penalty}. Its sign follows the sense.")
        if self.variable_bits is not None:
            whole(self.variable_bits, "variable_bits", most=_MOST_VARIABLE_BITS)

    @property
    def asked(self) -> bool:
        return self.penalty is not None or self.variable_bits is not None


@dataclasses.dataclass(frozen=True)
class Model:
    domains: dict[Hashable, Domain]
    objective: Polynomial
    maximize: bool = False
    constraints: Sequence[Constraint] = ()

    def problem(self, conversion: Conversion) -> Problem:
        """The qubits are those of the variables in their order, and then the slack of each inequality."""
        labels: list[Hashable] = []
        variables = []
        for name, domain in self.domains.items():
            base, steps = _encoding(name, domain, conversion.variable_bits)
            variables.append(Variable(name, base, tuple(range(len(labels), len(labels) + len(steps))), steps))
            labels += [name] if len(steps) == 1 else [f"{name}@{place}" for place in range(len(steps))]
        if self.constraints and conversion.penalty is None:
            raise ValueError(
                f"The model has constraints, such as {reprlib.repr(self.constraints[0].name)}, and QAOA has none. To "
                "add them to the cost, give --penalty auto or a weight (in Python, penalty= of qaoa.as_problem or "
                "read_problem). If your mixer keeps them, give 0."
            )
        expander = Expander(variables)
        cost = expander.in_spins(self.objective)
        if conversion.penalty:
            labels += add_penalties(cost, self.constraints, conversion.penalty, self.maximize, expander, len(labels))
        constant = cost.pop(frozenset(), 0.0)
        terms = tuple((coefficient, tuple(sorted(qubits))) for qubits, coefficient in cost.items() if coefficient)
        return Problem(
            tuple(number_labels(labels)),
            terms,
            constant,
            float(sum(abs(coefficient) for coefficient, _ in terms)),
            (0.0,) * len(terms),
            self.maximize,
            tuple(variables),
            tuple(self.constraints),
        )


def _encoding(name: Hashable, domain: Domain, bits: int | None) -> tuple[float, tuple[float, ...]]:
    """A variable's base and steps. Every string gives a value within its bounds, and they reach both."""
    kind, low, high = domain
    if kind is Kind.SPIN:
        return 1, (-2,)
    about = f"The variable {reprlib.repr(name)} is {kind.value}"
    if not (abs(low) < _UNBOUNDED and abs(high) < _UNBOUNDED):
        raise ValueError(f"{about} and unbounded, so no qubits can hold it. Declare it binary, or give it both bounds.")
    about += f", from {low:.15g} to {high:.15g}"
    low, high = (math.ceil(low), math.floor(high)) if kind is Kind.INTEGER else (float(low), float(high))
    if low > high:
        raise ValueError(f"{about}, so it has no value.")
    if low == high:
        return low, ()
    flag = "--variable-bits {} (in Python, variable_bits= of qaoa.as_problem or read_problem)"
    if kind is Kind.CONTINUOUS:
        if bits is None:
            raise ValueError(f"{about}. For 2^N evenly spaced values on N qubits, give {flag.format('N')}.")
        return low, tuple((high - low) * 2**place / (2 ** int(bits) - 1) for place in range(bits))
    if len(steps := counting_steps(int(high - low))) > (bits or 1):
        raise ValueError(f"{about}, which takes {len(steps)} qubits. To allow that, give {flag.format(len(steps))}.")
    return low, steps
