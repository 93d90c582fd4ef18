"""The gradient of one light cone by complex steps, for a cone that reverse mode cannot do in good time.

A cone's value is real for real angles, and a polynomial in its gates. Move the gates of one angle by iδ times their
slopes: the imaginary part of the value is then δ times the derivative, but for terms in δ³. So 2p runs of the energy's
own contraction, in the energy's own memory, give the gradient. A single slice is not real, so only the sum of all of a
cone's slices means anything.
"""

import copy
from collections.abc import Sequence

import numpy as np

from ..cluster.work import Work
from ..runtime.tally import Tally
from .gates import Gate

#: δ times the rate at which the value turns with the angle. A smaller one loses to float32, and a larger one to δ³.
_STEP = 3e-3
#: The error of a cone's gradient for each unit of those rates, as measured against tapes on dense and deep cones.
_ERROR = 2e-5


def rates(gates: Sequence[Gate], layers: int, weight: float) -> np.ndarray:
    """For γ / ``weight``, then for β. Mixers count double, since they pull together on a state near |+>.

    So can the gates on each of the qubits that are observed.
    """
    squares = np.zeros(2 * layers)
    for gate in gates:
        if "mixer" in gate.kind:
            squares[layers + gate.layer] += 4
        else:
            squares[gate.layer] += (gate.coefficient / weight) ** 2
    return np.sqrt(squares * max(1, sum(gate.kind == "z" for gate in gates) / 2))


def error(own_rates: np.ndarray) -> float:
    return _ERROR * float(np.linalg.norm(own_rates))


def run(
    work: Work, part: int, own_rates: np.ndarray, slopes: np.ndarray, angle_numbers: np.ndarray
) -> tuple[np.ndarray, Tally]:
    """A part's share of the expectation, then of the derivatives."""
    moved, tally, derivatives = copy.copy(work), Tally(), []
    moved.advance = lambda seconds: work.advance(seconds / len(own_rates))
    for angle, rate in enumerate(own_rates):
        step = _STEP / (rate or 1)
        moved.inputs = work.inputs.moved(1j * step * slopes * (angle_numbers == angle))
        outcome = Work.__call__(moved, part)
        derivatives.append(outcome["value"][0].imag / step)
        tally.add(Tally.from_arrays(outcome))
    # The last β has the fewest gates, so its step moves the real part least.
    return np.array([outcome["value"][0].real, *derivatives]), tally
