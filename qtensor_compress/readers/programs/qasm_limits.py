"""A rough measure of an OpenQASM program, so that a short file cannot keep Qiskit busy or fill the memory."""

import math
import re

from ...circuits.circuit import MAX_QUBITS, check_size

MAX_NESTING = 100
MAX_OPERATORS = 1000

_COMMENT_OR_TEXT = re.compile(r'"[^"\n]{0,255}"|//[^\n]*+|/\*.*?(?:\*/|\Z)', re.DOTALL)
_OLD_REGISTER = re.compile(r"([qc])reg\s++(\w++)\s*+\[([^\]]*+)")
_NEW_REGISTER = re.compile(r"(qubit|bit)\s*+\[([^\]]*+)\]\s*+(\w*+)")
_NAME = re.compile(r"[^\W\d]\w*+")


def without_comments(text: str) -> str:
    """The program with its line numbers unchanged."""
    return _COMMENT_OR_TEXT.sub(lambda m: m[0] if m[0][0] == '"' else " " + "\n" * m[0].count("\n"), text)


def check_limits(code: str) -> None:
    """Raise ``ValueError`` if the program is past a limit, with definitions expanded and registers broadcast."""
    _check_nesting(code)
    for physical in re.findall(r"\$(\d++)", code):
        check_size(qubits=_at_most(physical))
    registers: dict[str, int] = {}
    expansions: dict[str, int] = {}
    bits = {"quantum": 0, "classical": 0}
    gates, defining = 0, None
    for match in re.finditer(r"([^;{}]*+)([;{}]|\Z)", code):
        statement, end = match[1].strip(), match[2]
        _check_statement(statement)
        names = _NAME.findall(statement)
        if register := _register(statement):
            kind, name, size = register
            registers[name] = size
            bits[kind] += size
            check_size(qubits=bits["quantum"])
            if bits["classical"] > 10 * MAX_QUBITS:
                raise ValueError(f"The limit is {10 * MAX_QUBITS:,} classical bits.")
        elif names[:1] == ["gate"] and len(names) > 1:
            expansions[defining := names[1]] = 0
        elif names:
            size = 1 + max(expansions.get(name, 0) for name in names)
            if defining is not None:
                # Qiskit expands the definitions of OpenQASM 3 whether or not they are used.
                expansions[defining] += size
                check_size(gates=expansions[defining])
            else:
                whole = re.findall(r"\b(\w++)(?!\s*+\[\s*+\d++\s*+\])", statement)
                gates += size * max((registers.get(name, 1) for name in whole), default=1)
                check_size(gates=gates)
        if end == "}":
            defining = None


def _register(statement: str) -> tuple[str, str, int] | None:
    if old := _OLD_REGISTER.match(statement):
        kind, name, size = old.groups()
    elif new := _NEW_REGISTER.match(statement):
        kind, size, name = new.groups()
    else:
        return None
    return "quantum" if kind[0] == "q" else "classical", name, _at_most(size)


def _at_most(expression: str) -> int:
    """The value of a number, or a bound on that of sums and products of numbers."""
    numbers = re.findall(r"\d\w*+", expression)
    if len(numbers) > 10 or "**" in expression or "<<" in expression or not all(map(str.isdecimal, numbers)):
        raise ValueError("Write sizes and counts as plain decimal numbers.")
    return math.prod(max(int(number[:18]), min(len(numbers), 2)) for number in numbers)


def _check_statement(statement: str) -> None:
    if sum(map(statement.count, "+-*/^@")) > MAX_OPERATORS:
        raise ValueError(f"A statement has more than the limit of {MAX_OPERATORS:,} operators.")


def _check_nesting(code: str) -> None:
    depth = 0
    for bracket in re.finditer(r"[][(){}]", code):
        depth = depth + 1 if bracket[0] in "([{" else max(depth - 1, 0)
        if depth > MAX_NESTING:
            raise ValueError(f"Brackets are nested more deeply than the limit of {MAX_NESTING}.")
