"""OpenQASM 2 and 3, through Qiskit's readers."""

import contextlib
import dataclasses
import importlib.util
import io
import re
from pathlib import Path
from typing import Any, Literal

from ...circuits.circuit import Circuit
from ..objects.qiskit_objects import from_qiskit
from ..source import Source, quote
from .qasm_limits import check_limits, without_comments

#: Whose matrices OpenQASM 3's U, u2 and u3 have. ``None`` refuses a program in which that matters.
Phases = Literal["qiskit", "spec"] | None

_STANDARD_INCLUDES = ("qelib1.inc", "stdgates.inc")
_MAX_INCLUDES = 32
_VERSION_3 = re.compile(r'OPENQASM\s++3|"stdgates\.inc"|\bqubit[\s\[]')
_PLACE = re.compile(r"(?:<input>:|\bL|^)(\d+)(?:,|:C)\d+: ?")


def read_qasm(source: Source, phases: Phases = None) -> Circuit:
    code = without_comments(source.text)
    version_3 = bool(_VERSION_3.search(code)) and not re.search(r"OPENQASM\s++2", code)
    for module in ("qiskit", "qiskit_qasm3_import") if version_3 else ("qiskit",):
        if importlib.util.find_spec(module) is None:
            raise ImportError(f"Reading OpenQASM needs {module}. Install the qasm extra: '.[qasm]'.")
    if phases == "spec" and not version_3:
        raise source.error("The format 'qasm-spec' is for OpenQASM 3. Version 2 defines no global phase.")
    code = _with_includes(source, code, [])
    check_limits(code)
    try:
        parsed, inputs, doubt = _parse_3(code, phases) if version_3 else (_parse_2(code), [], "")
        circuit = from_qiskit(parsed)
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # A panic in Qiskit's Rust code is no Exception.
        message = str(getattr(error, "message", error)) or "This is not valid OpenQASM."
        place = _PLACE.search(message)
        raise source.error(message[place.end() if place else 0 :], int(place[1]) if place else None) from None
    return dataclasses.replace(circuit, notes=tuple(source.notes), parameters=tuple(inputs), phase_doubt=doubt)


def _with_includes(source: Source, code: str, seen: list[Path]) -> str:
    """Put each included file on the line that names it, so that the limits cover it and line numbers stay."""

    def content(include: re.Match[str]) -> str:
        if include[1] in _STANDARD_INCLUDES:
            return include[0]
        folder = Path(source.path).resolve().parent
        path = (folder / include[1]).resolve()
        if not path.is_relative_to(folder) or not path.is_file():
            raise source.error(f"The included file {quote(include[1])} is not in this file's folder or below it.")
        if path in seen or len(seen) == _MAX_INCLUDES:
            raise source.error(f"{quote(include[1])} is included twice, or after {_MAX_INCLUDES} other files.")
        seen.append(path)
        return _with_includes(source, without_comments(Source.read(path).text), seen).replace("\n", " ")

    return re.sub(r"""\binclude\s*+["']([^"'\n]{1,255})["']\s*+;""", content, code)


def _parse_2(code: str) -> Any:
    from qiskit import qasm2
    from qiskit.circuit import Gate, library

    # Most files count on Qiskit's gates beyond qelib1.inc, but a file's own definition of such a name wins.
    known = {gate.name: gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS}
    called = set(re.findall(r"[;{}]\s*+(\w++)", code))
    for name, gate in library.get_standard_gate_name_mapping().items():
        if name in called and name not in known and isinstance(gate, Gate) and gate.num_qubits:
            known[name] = qasm2.CustomInstruction(
                name, len(gate.params), gate.num_qubits, gate.base_class, builtin=True
            )
    own = set(re.findall(r"\b(?:gate|[qc]reg)\s++(\w++)", code))
    extras = [gate for name, gate in known.items() if name not in own]
    try:
        return qasm2.loads(
            code, include_path=(), custom_instructions=extras, custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL
        )
    except qasm2.QASM2ParseError as error:
        if "non-builtin custom instruction" in error.message:
            error.message += '. Add the line: include "qelib1.inc";'
        elif "is not defined in this scope" in error.message:
            error.message += ". Declare it before this line: a register with qreg or creg, and a gate with gate."
        raise


def _parse_3(code: str, phases: Phases) -> tuple[Any, list[str], str]:
    from .qasm3 import convert

    return convert(_quick_syntax_tree(code) or _syntax_tree(code), phases)


def _syntax_tree(code: str) -> Any:
    import openqasm3

    try:
        # The parser also prints some of its errors, and keeps the place of others in their cause.
        with contextlib.redirect_stderr(io.StringIO()):
            return openqasm3.parse(code)
    except Exception as error:
        cause = error.__cause__
        token = getattr(cause.args[0], "offendingToken", None) if cause and cause.args else None
        if token is not None:
            place = f"{token.line},{token.column}"
            raise ValueError(f"{place}: This is not valid OpenQASM, at {quote(token.text)}.") from None
        raise


def _quick_syntax_tree(code: str) -> Any:
    """Parse in ANTLR's SLL mode, over ten times as fast as its default. ``None`` leaves the verdict to the default."""
    try:
        import antlr4
        from openqasm3 import parser as grammar

        lexer = grammar.qasm3Lexer(antlr4.InputStream(code))
        parser = grammar.qasm3Parser(antlr4.CommonTokenStream(lexer))
        parser._interp.predictionMode = antlr4.PredictionMode.SLL
        parser._errHandler = antlr4.BailErrorStrategy()
        # The lexer skips what it does not know, and only says so on stderr.
        with contextlib.redirect_stderr(io.StringIO()) as complaints:
            program = grammar.QASMNodeVisitor().visitProgram(parser.program())
    except Exception:
        return None
    return program if not complaints.getvalue() and (program.version or "3").startswith("3") else None
