"""The expressions of OpenQASM 3: those of Qiskit's importer, with functions, powers, and ranges as specified."""

import math
from collections.abc import Callable
from typing import Any

from openqasm3 import ast
from qiskit.circuit import ParameterExpression
from qiskit_qasm3_import import types
from qiskit_qasm3_import.exceptions import raise_from_node
from qiskit_qasm3_import.expression import ValueResolver

_FUNCTIONS: dict[str, Callable[[float], float]] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt", "floor")},
    **{f"arc{name}": getattr(math, f"a{name}") for name in ("sin", "cos", "tan")},
    "ceiling": math.ceil,
}
_LARGEST_INTEGER = 2**63


class Values(ValueResolver):
    """Every number but an input is known when it is met: loops are unrolled, and gates built for their arguments."""

    def __init__(self, context: Any, real: bool) -> None:
        """``real`` says that the value is an angle, an exponent or a float, and not a count or an index."""
        super().__init__(context)
        self._real = real

    def visit_FunctionCall(self, node: ast.FunctionCall) -> tuple[Any, Any]:
        if (function := _FUNCTIONS.get(node.name.name)) is None or len(node.arguments) != 1:
            raise_from_node(node, f"The functions are {', '.join(_FUNCTIONS)}, of one number. Write this one's value.")
        if isinstance(argument := self._number(node.arguments[0]), ParameterExpression):
            if node.name.name in ("floor", "ceiling"):
                raise_from_node(node, f"{node.name.name} cannot be taken of an input. Make that a const.")
            return _typed(node, argument**0.5 if node.name.name == "sqrt" else getattr(argument, node.name.name)())
        return self._evaluated(node, function, argument), types.Float(const=True)

    def visit_UnaryExpression(self, node: ast.UnaryExpression) -> tuple[Any, Any]:
        return (
            _typed(node, -self._number(node.expression)) if node.op.name == "-" else super().visit_UnaryExpression(node)
        )

    def visit_BinaryExpression(self, node: ast.BinaryExpression) -> tuple[Any, Any]:
        operator, left, right = node.op.name, self._number(node.lhs), self._number(node.rhs)
        whole = isinstance(left, int) and isinstance(right, int)
        if operator in ("+", "-", "*"):
            return _typed(node, left + right if operator == "+" else left - right if operator == "-" else left * right)
        if isinstance(left, ParameterExpression) or isinstance(right, ParameterExpression):
            if operator not in ("/", "**"):
                raise_from_node(node, f"The operator {operator} cannot take an input. Make that a const.")
            return _typed(node, left / right if operator == "/" else left**right)
        if operator == "**":
            power = self._evaluated(node, math.pow, left, right)
            return _typed(node, left**right if whole and right >= 0 else power)
        if operator not in ("/", "%"):
            raise_from_node(node, f"The operator {operator} is not read. Write the value out.")
        if right == 0:
            raise_from_node(node, "This divides by zero.")
        if left % right and min(left, right) < 0 and (whole or operator == "%"):
            raise_from_node(node, f"Tools differ on {left} {operator} {right}. Write its value.")
        if operator == "/" and whole and left % right and self._real:
            raise_from_node(
                node,
                f"{left}/{right} is {left // right} in OpenQASM 3. Write that, or {left}.0/{right} for the fraction.",
            )
        return _typed(node, left % right if operator == "%" else left // right if whole else left / right)

    def _index_collection(self, collection: Any, kind: Any, indexer: Any, base: ast.QASMNode) -> tuple[Any, Any]:
        # Qiskit's slices are Python's, which lose a range that ends at the last place or counts down to the first.
        ranged = isinstance(indexer, list) and len(indexer) == 1 and isinstance(indexer[0], ast.RangeDefinition)
        if not ranged or not isinstance(kind, types.QubitArray | types.BitArray):
            return super()._index_collection(collection, kind, indexer, base)
        span, size = indexer[0], len(collection)
        step = 1 if span.step is None else self._number(span.step)
        ends = zip((span.start, span.end), (0, -1) if step > 0 else (-1, 0), strict=True)
        first, last = (default if end is None else self._number(end) for end, default in ends)
        if not all(isinstance(n, int) for n in (first, last, step)) or not step:
            raise_from_node(base, "A range needs whole numbers, and a step that is not 0.")
        if not (-size <= first < size and -size <= last < size):
            raise_from_node(base, f"The range {first}:{last} includes both ends, but the register has {size} places.")
        picked = [collection[i] for i in range(first % size, last % size + (1 if step > 0 else -1), step)]
        return picked, type(kind)(len(picked))

    def _number(self, node: ast.Expression) -> Any:
        value, kind = self.visit(node)
        if not isinstance(kind, types.Int | types.Uint | types.Float):
            raise_from_node(node, f"A number is needed here, not a {kind.pretty()}.")
        return value

    @staticmethod
    def _evaluated(node: ast.Expression, function: Callable[..., float], *arguments: float) -> float:
        try:
            return float(function(*arguments))
        except (ValueError, OverflowError):
            raise_from_node(node, "This has no finite real value.")
            raise


def _typed(node: ast.Expression, value: float) -> tuple[Any, Any]:
    if isinstance(value, int) and abs(value) >= _LARGEST_INTEGER:
        raise_from_node(node, "This integer has more than 64 bits. For a float, write 2.0 in place of 2.")
    return value, types.Int(const=True) if isinstance(value, int) else types.Float(const=True)
