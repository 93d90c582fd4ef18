"""Qiskit's parameters, and its standard gates as rotations by them."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from ...circuits.observable import Term
from ..steps import Angle, Formula, Step, pauli_terms, turns

#: Each gate's rotations in time order: which of its angles, or a fixed one, and the generator. That has a letter for
#: each of the gate's qubits, where 1 is the projector |1><1|.
_U: list[tuple[int | float, dict[str, float]]] = [(2, {"1": -1}), (0, {"Y": 0.5}), (1, {"1": -1})]
_CU: list[tuple[int | float, dict[str, float]]] = [(2, {"11": -1}), (0, {"1Y": 0.5}), (1, {"11": -1})]
STANDARD: dict[str, list[tuple[int | float, dict[str, float]]]] = {
    **{f"r{axes.lower()}": [(0, {axes: 0.5})] for axes in ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX")},
    **{f"cr{axis.lower()}": [(0, {f"1{axis}": 0.5})] for axis in "XYZ"},
    **{name: [(0, {"1": -1})] for name in ("p", "u1")},
    **{name: [(0, {"11": -1})] for name in ("cp", "cu1")},
    "global_phase": [(0, {"": -1})],
    "r": [(1, {"Z": -0.5}), (0, {"X": 0.5}), (1, {"Z": 0.5})],
    "u": _U,
    "u3": _U,
    "u2": [(1, {"1": -1}), (math.pi / 2, {"Y": 0.5}), (0, {"1": -1})],
    "cu3": _CU,
    "cu": [*_CU, (3, {"1I": -1})],
    "xx_plus_yy": [(1, {"ZI": 0.5}), (0, {"XX": 0.25, "YY": 0.25}), (1, {"ZI": -0.5})],
    "xx_minus_yy": [(1, {"IZ": -0.5}), (0, {"XX": 0.25, "YY": -0.25}), (1, {"IZ": 0.5})],
}


def has_parameters(operation: Any) -> bool:
    from qiskit.circuit import ParameterExpression

    return any(isinstance(each, ParameterExpression) and each.parameters for each in getattr(operation, "params", ()))


def standard_steps(name: str, angles: Sequence[Any], qubits: tuple[int, ...]) -> list[Step]:
    steps: list[Step] = []
    for which, terms in _generators(name, qubits):
        steps += turns(terms, as_angle(angles[which] if isinstance(which, int) else which))
    return steps


@functools.lru_cache(maxsize=4096)
def _generators(name: str, qubits: tuple[int, ...]) -> list[tuple[int | float, tuple[Term, ...]]]:
    return [
        (which, tuple(t for text, c in generator.items() for t in pauli_terms(c, zip(qubits, text, strict=True))))
        for which, generator in STANDARD[name]
    ]


def as_angle(value: Any) -> Angle:
    if not hasattr(value, "is_symbol"):
        return [(float(value), 1.0)]
    if value.is_symbol():
        return [(1.0, str(value))]
    symbols = tuple(sorted(value.parameters, key=str)) if value.num_parameters > 1 else tuple(value.parameters)
    try:
        slopes = tuple([value.gradient(symbol) for symbol in symbols])
    except RuntimeError:
        raise ValueError(f"Qiskit has no derivative of the angle {value}. Assign its parameters first.") from None
    return Formula(value, symbols, slopes, _at).angle(linear=not any(getattr(s, "parameters", ()) for s in slopes))


def _at(expression: Any, symbols: Sequence[Any], values: Sequence[float]) -> Any:
    bind = getattr(expression, "bind_all", None)
    return bind(dict(zip(symbols, values, strict=True))) if bind else expression
