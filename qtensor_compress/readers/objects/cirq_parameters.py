"""Cirq's gates with SymPy's symbols, as rotations by them."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...circuits.gates import MAX_MATRIX_QUBITS
from ...circuits.observable import Term
from ..steps import Angle, Formula, Step, evolution, placed, turns


def symbolic_steps(gate: Any, qubits: tuple[int, ...]) -> list[Step] | None:
    """The rotations that a gate is, or ``None`` if it must be taken apart."""
    import cirq
    import sympy

    if isinstance(gate, cirq.GlobalPhaseGate):
        radians = sympy.expand(-sympy.I * sympy.expand_log(sympy.log(gate.coefficient), force=True))
        return turns((Term(-1.0, (), ""),), _as_angle(radians))
    # Cirq's own unitary of a string with an I is that of its decomposition, in which the I counts as a Z.
    if isinstance(gate, cirq.PauliStringPhasorGate) and gate.dense_pauli_string.pauli_mask.all():
        string = gate.dense_pauli_string
        factors = [(qubit, "IXYZ"[letter]) for qubit, letter in zip(qubits, string.pauli_mask, strict=True)]
        halves = ((gate.exponent_pos, 1), (gate.exponent_neg, -1))
        return [
            step
            for exponent, sign in halves
            for step in turns((Term(-np.pi / 2, (), ""), Term.of(-sign * np.pi / 2, factors)), _as_angle(exponent))
        ]
    if not isinstance(gate, cirq.EigenGate) or len(qubits) > MAX_MATRIX_QUBITS:
        return None
    if cirq.is_parameterized(getattr(gate, "phase_exponent", 0)):
        return None
    hermitian = -np.pi * sum((turn + gate.global_shift) * space for turn, space in gate._eigen_components())
    steps = _evolution(np.asarray(hermitian, complex).tobytes(), len(qubits), gate.exponent)
    return [placed(step, qubits) for step in steps]


@functools.lru_cache(maxsize=256)
def _evolution(hermitian: bytes, width: int, exponent: Any) -> list[Step]:
    return evolution(np.frombuffer(hermitian, complex).reshape(2**width, -1), range(width), _as_angle(exponent))


def exact_parts(operation: Any, name: str) -> list[Any]:
    """The operation's decomposition, if it has the same unitary, global phase included, at two random points."""
    import cirq

    parts = cirq.decompose_once(operation, None)
    refusal = ValueError(f"{name!r} has parameters, but no exact decomposition into rotations. Resolve them first.")
    if parts is None:
        raise refusal
    if len(operation.qubits) > MAX_MATRIX_QUBITS and type(operation.gate or operation).__module__.startswith("cirq."):
        return parts
    names = sorted({*cirq.parameter_names(operation), *cirq.parameter_names(parts)})
    for values in np.random.default_rng(0).uniform(0.1, 0.9, (2, len(names))).tolist():
        whole = cirq.resolve_parameters(operation, dict(zip(names, values, strict=True)))
        pieced = cirq.resolve_parameters(cirq.Circuit(parts), dict(zip(names, values, strict=True)))
        if len(operation.qubits) > MAX_MATRIX_QUBITS or not (cirq.has_unitary(whole) and cirq.has_unitary(pieced)):
            raise refusal
        order = [*operation.qubits]
        if not pieced.all_qubits() <= {*order} or not np.allclose(cirq.unitary(whole), pieced.unitary(order, order)):
            raise refusal
    return parts


def _as_angle(value: Any) -> Angle:
    import sympy

    expression = sympy.sympify(value, strict=True)
    # Cirq knows a symbol by its name alone, and gives it real values.
    real = {symbol: sympy.Symbol(symbol.name, real=True) for symbol in expression.free_symbols}
    expression, symbols = expression.xreplace(real), tuple(sorted({*real.values()}, key=str))
    slopes = tuple(expression.diff(symbol) for symbol in symbols)
    linear = expression.is_polynomial(*symbols) and not any(slope.free_symbols for slope in slopes)
    return Formula(expression, symbols, slopes, _at).angle(linear or not symbols)


def _at(expression: Any, symbols: Sequence[Any], values: Sequence[float]) -> Any:
    return expression.subs(dict(zip(symbols, values, strict=True)))
