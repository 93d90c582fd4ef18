import functools

import numpy as np
import pytest
from scipy.linalg import expm

from qtensor_compress.circuits.circuit import Circuit, Measurement
from qtensor_compress.circuits.gates import PAULIS, Expression, Gate, Rotation
from tests.circuits.reference import state

TWO = Circuit(2, [Rotation("X0", "b"), Rotation("Z1", 0.5), Rotation("Y1", "a"), Rotation("Z0", "b")])


@pytest.mark.parametrize("strings", [["IYII"], ["XIIZ", "IIII"], ["XYZI"], ["YXXY", "ZZII", "IIZZ"]], ids=str)
def test_a_rotation_is_the_exponential_of_its_generator(strings):
    start = [Gate(expm(1j * (0.3 + q / 5) * (PAULIS["X"] + q * PAULIS["Y"])), [q]) for q in range(4)]
    generator = {" ".join(f"{p}{q}" for q, p in enumerate(string)): 0.5 + n for n, string in enumerate(strings)}
    matrices = [functools.reduce(np.kron, [PAULIS.get(p, np.eye(2)) for p in string]) for string in strings]
    whole = expm(-0.7j * sum((0.5 + n) * matrix for n, matrix in enumerate(matrices)))
    for angle, values in ((0.7, None), ("t", [0.7]), (Expression(("t",), lambda v: (v[0] / 2, [0.5])), [1.4])):
        found = Circuit(4, [*start, Rotation(generator, angle)]).bound(values)
        assert state(found) == pytest.approx(whole @ state(Circuit(4, start)))


def test_parameters_are_in_the_order_of_first_use_unless_listed():
    assert TWO.parameters == ("b", "a") and TWO.values({"a": 1, "b": 2}).tolist() == [2, 1]
    assert Circuit(2, TWO.gates, parameters=["a", "spare", "b"]).values([1, 2, 3]).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: TWO.values(None), r"\['b', 'a'\] have no value"),
        (lambda: TWO.values({"a": 1, "b": 2, "c": 3}), "no parameter 'c'"),
        (lambda: TWO.values([1]), "has 2 parameters"),
        (lambda: TWO.values([1, 1j]), "real numbers"),
        (lambda: TWO.values([1, np.nan]), "'a' is not finite"),
        (lambda: Circuit(2, TWO.gates, parameters=["a"]), "must name each"),
        (lambda: Circuit(1, TWO.gates), "no qubit 1"),
        (lambda: Circuit(1, measurements=[Measurement(1)]), "no qubit 1"),
        (lambda: Circuit(1, measurements=[0]), "a Measurement or None"),
        (lambda: Rotation("X0 + Z0 Z1", "t"), "X0 and Z0 Z1 do not"),
        (lambda: Rotation("X0", 1j), "real and finite"),
        (lambda: Rotation("X0", [1]), "number or the name"),
    ],
)
def test_faults_are_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
