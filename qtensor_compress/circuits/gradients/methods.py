"""What the methods of differentiating one light cone have in common. Each is a subclass, in a file of its own."""

import abc
import dataclasses
from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np

from ...cluster.work import Work
from ...planning.contraction import Contraction
from ...planning.cost.ways import Way
from ...runtime.tally import Tally
from ..lowering import Point
from ..question import Question

#: Of one cone's gradient by reverse mode in float32, as measured against complex128.
FLOAT32_ERROR = 2e-6


@dataclasses.dataclass(frozen=True)
class Subject:
    """The cones of one shape, whatever their values."""

    #: For the expectation, with its predicted seconds.
    contraction: Contraction
    seconds: float
    budget_bytes: int
    #: Gives one of them as a circuit of its own.
    question: Callable[[], Question]
    point: Point


@dataclasses.dataclass(kw_only=True)
class ConeWork(Work):
    """A task's value is its expectation, then the derivatives."""

    point: Point
    #: For every element of the inputs: its derivative, and the number of the angle that this is by.
    slopes: np.ndarray
    angles: np.ndarray


class Method(abc.ABC):
    """A planned one."""

    #: As plans call it.
    name: ClassVar[str]
    #: Whether a run needs the task's ``Question``.
    reads_circuit: ClassVar[bool] = True
    way: Way

    @classmethod
    @abc.abstractmethod
    def least_seconds(cls, subject: Subject) -> float:
        """A quick bound on its ``price``, which is infinite where it does not apply."""

    @classmethod
    @abc.abstractmethod
    def plan(cls, subject: Subject, to_beat: float) -> Self:
        """Raises a ``Refusal`` if it does not fit, and may if its price is not below ``to_beat``."""

    @property
    def price(self) -> float:
        """The seconds that it is compared by."""
        return self.way.seconds

    @abc.abstractmethod
    def float32_error(self, question: Callable[[], Question], point: Point) -> float: ...

    @abc.abstractmethod
    def run(self, work: ConeWork, part: int, question: Callable[[], Question]) -> tuple[np.ndarray, Tally]:
        """A part's share of a task's value."""
