"""Recognise a file's format by its content, and hand it to that format's reader."""

import dataclasses
import functools
import itertools
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping, Set
from typing import TypeVar

from ..circuits.circuit import Circuit
from .problems.dimacs import read_dimacs
from .problems.edge_list import read_edge_list, read_edge_list_or_gset
from .problems.graph import ProblemFile
from .problems.graphml import read_graphml
from .problems.gset import read_gset
from .problems.jsonterms import read_json, read_jsonterms, read_zterms
from .problems.models import declared_model, read_ising, read_qubo
from .problems.portfolio import read_portfolio
from .programs.gate_list import read_grcs, read_qsim, read_qsim_or_grcs
from .programs.qasm import read_qasm
from .source import FileError, Source

Content = TypeVar("Content")
Reader = Callable[[Source], Content]

PROBLEM_FORMATS: Mapping[str, Reader[ProblemFile]] = {
    "edges": read_edge_list,
    "csv": read_edge_list,
    "gset": read_gset,
    "dimacs": read_dimacs,
    "graphml": read_graphml,
    "qubo": read_qubo,
    "ising": read_ising,
    "jsonterms": read_jsonterms,
    "zterms": read_zterms,
    "portfolio": read_portfolio,
}
CIRCUIT_FORMATS: Mapping[str, Reader[Circuit]] = {
    "qasm": read_qasm,
    "qasm-qiskit": functools.partial(read_qasm, phases="qiskit"),
    "qasm-spec": functools.partial(read_qasm, phases="spec"),
    "qsim": read_qsim,
    "grcs": read_grcs,
}
REPEATS = ("once", "sum")

_QASM = re.compile(r"""OPENQASM\s|include\s*+["']|qreg\s++\w++\s*+\[|qubit\s*+\[|qubit\s++\w++\s*+;|/\*""")
_GATE = re.compile(r"\d++\s++(?:[hxyzts]|[xy]_1_2|hz_1_2|r[xyz]|c[xz]|cnot|is|fs)(?:\s++[-+.\d]++)++", re.IGNORECASE)
_JSON = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+[][{])')
_OTHER_FORMATS = {
    "Matrix Market": re.compile(r"%%MatrixMarket", re.IGNORECASE),
    "KONECT's bipartite": re.compile(r"%\s*+bip\s"),
    "Pajek": re.compile(r"\*(?:vertices|network)\b", re.IGNORECASE),
    "GML": re.compile(r'graph\s*+\[|Creator "'),
    "DOT": re.compile(r"(?:strict\s++)?(?:di)?graph\b[^{\n]{0,100}\{"),
}


def read_problem(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    columns: str | Iterable[str | int] | None = None,
    repeats: str | None = None,
) -> ProblemFile:
    """Read a graph, a QUBO, an Ising model, a portfolio or a list of terms.

    ``format``, one of ``PROBLEM_FORMATS``, overrides what the content suggests. ``columns`` are the two vertices and,
    if there is one, the weight: each a name in the header or a position from 1, in a list or as in ``"from,to,4"``.
    ``repeats`` says whether an edge that is listed again counts ``"once"``, or its weights are to ``"sum"``.
    """
    _check_format(format, PROBLEM_FORMATS)
    if repeats is not None and repeats not in REPEATS:
        raise ValueError(f"repeats must be {' or '.join(REPEATS)}, not {repeats!r}.")
    chosen = () if columns is None else _checked_columns(columns)
    source = dataclasses.replace(Source.read(path), columns=chosen, repeats=repeats)
    reader = _problem_reader(source) if format is None else PROBLEM_FORMATS[format]
    terms = reader in (read_json, read_jsonterms, read_zterms, read_portfolio)
    if (chosen and (terms or reader is read_dimacs)) or (repeats and terms):
        name = "columns" if chosen else "repeats"
        raise source.error(f"--{name} (in Python, {name}=) does not apply to {'JSON' if terms else 'DIMACS'}.")
    return _run(reader, source)


def read_circuit(path: str | os.PathLike[str], format: str | None = None) -> Circuit:
    """Read a circuit. ``format``, one of ``CIRCUIT_FORMATS``, overrides what the content suggests."""
    _check_format(format, CIRCUIT_FORMATS)
    name = os.fsdecode(path)
    if ("\n" in name or (";" in name and _QASM.search(name))) and not os.path.exists(path):
        raise ValueError(
            "This is the text of a program, but a path is needed. Write the text to a file and pass its path, or "
            "pass qiskit.QuantumCircuit.from_qasm_str(text) for OpenQASM 2."
        )
    source = Source.read(path)
    return _run(_circuit_reader(source) if format is None else CIRCUIT_FORMATS[format], source)


def read_circuit_or_terms(path: str | os.PathLike[str]) -> Circuit | ProblemFile:
    """A file that describes a state by itself: a circuit, or JSON, which is the one kind of problem with angles."""
    source = Source.read(path)
    lines = _first_lines(source, 20)
    if _JSON.match(" ".join(line[:100] for line in lines[:2])):
        return _run(read_json, source)
    hint = "Give the angles for a problem: --p, or --gamma and --beta."
    try:
        reader = _circuit_reader(source)
    except FileError as error:
        raise FileError(f"{error} {hint}") from None
    try:
        return _run(reader, source)
    except FileError as error:
        # An edge list may also begin with a count.
        raise (error if reader is read_qasm else FileError(f"{error} (It was read as a circuit. {hint})")) from None


def _check_format(format: str | None, readers: Mapping[str, object]) -> None:
    if format is not None and format not in readers:
        raise ValueError(f"format must be one of {', '.join(readers)}, not {format!r}.")


def _checked_columns(columns: str | Iterable[str | int]) -> tuple[str | int, ...]:
    wanted = "columns must be two vertices and perhaps a weight, each a name or a position from 1, as in from,to,4"
    if not isinstance(columns, Iterable) or isinstance(columns, Mapping | Set):
        raise TypeError(f"{wanted}, not {columns!r}.")
    chosen: list[str | int] = []
    for column in columns.split(",") if isinstance(columns, str) else columns:
        if isinstance(column, bool) or not isinstance(column, str | numbers.Integral):
            raise TypeError(f"{wanted}, not {columns!r}.")
        text = str(column).strip()
        chosen.append(int(text) if re.fullmatch("-?[0-9]+", text) else text)
    faulty = any(column < 1 if isinstance(column, int) else not column for column in chosen)
    if faulty or len(chosen) not in (2, 3) or len(set(chosen)) < len(chosen):
        raise ValueError(f"{wanted}, not {columns!r}.")
    return tuple(chosen)


def _run(reader: Reader[Content], source: Source) -> Content:
    try:
        return reader(source)
    except FileError:
        raise
    except (ValueError, TypeError) as error:
        # Problems, angles and circuits check themselves, without knowing the file.
        raise source.error(str(error)) from None


def _first_lines(source: Source, count: int) -> list[str]:
    return [line.strip() for _, line in itertools.islice(source.lines(), count)]


def _problem_reader(source: Source) -> Reader[ProblemFile]:
    start, lines = source.text.lstrip()[:1000], _first_lines(source, 1000) or [""]
    if re.match(r"<(?:\?xml|!|(?:\w++:)?graphml)", start):
        return read_graphml
    if _JSON.match(" ".join(line[:100] for line in lines[:2])):
        return read_portfolio if '"covariance"' in source.text and '"terms"' not in source.text else read_json
    for name, signature in _OTHER_FORMATS.items():
        if signature.match(start) or signature.match(lines[0]):
            raise source.error(f"{name} files are not read. Convert the graph to an edge list or to GraphML.")
    if _QASM.match(lines[0]) or (lines[0].isdigit() and len(lines) > 1 and _GATE.fullmatch(lines[1])):
        raise source.error(
            "This is a circuit, not a graph or a list of terms. Use expectation, amplitude, or sample without angles."
        )
    if model := declared_model(source):
        return PROBLEM_FORMATS[model]
    # Vertices may be called c, p or e, so a letter alone does not make a line DIMACS.
    content = [line for line in lines if line.lower().split()[:1] != ["c"]]
    header = any(re.match(r"p\s++[a-z]++\s++\d++\s++\d", line, re.IGNORECASE) for line in content[:20])
    edges_alone = all(re.match(r"e\s++\d++\s++\d", line, re.IGNORECASE) for line in content)
    if header or (edges_alone and (content or len(lines) == 1000)):
        return read_dimacs
    return read_edge_list_or_gset


def _circuit_reader(source: Source) -> Reader[Circuit]:
    lines = _first_lines(source, 20)
    if any(map(_QASM.match, lines)):
        return read_qasm
    if lines and not re.fullmatch(r"\d++\s*+(?:(?:#|//|%).*+)?", lines[0]):
        raise source.error(
            "This is not a circuit. OpenQASM begins with OPENQASM, and GRCS and qsim with the number of qubits."
        )
    return read_qsim_or_grcs
