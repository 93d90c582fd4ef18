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
from ..qaoa.models import Conversion
from .problems.bqpjson import read_bqpjson
from .problems.dimacs import read_dimacs
from .problems.edge_list import read_edge_list, read_edge_list_or_gset
from .problems.gml import read_gml
from .problems.graph import ProblemFile
from .problems.graph6 import holds_graph6, read_graph6
from .problems.graphml import read_graphml
from .problems.gset import read_gset
from .problems.jsonterms import read_json, read_jsonterms, read_zterms
from .problems.lp import read_lp
from .problems.matrix_market import BANNER, read_matrix_graph
from .problems.models import declared_model, read_ising, read_qubo
from .problems.portfolio import read_portfolio
from .problems.qbsolv import QBSOLV_HEADER, read_qbsolv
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
    "gml": read_gml,
    "graph6": read_graph6,
    "mtx": read_matrix_graph,
    "qubo": read_qubo,
    "ising": read_ising,
    "qbsolv": read_qbsolv,
    "bqpjson": read_bqpjson,
    "lp": read_lp,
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
#: The name of each reader that has no columns, and whether it has repeats.
_WITHOUT_COLUMNS: Mapping[Reader[ProblemFile], tuple[str, bool]] = {
    **dict.fromkeys((read_json, read_jsonterms, read_zterms, read_portfolio, read_bqpjson), ("JSON", False)),
    read_lp: ("LP files", False),
    read_graph6: ("graph6", False),
    read_dimacs: ("DIMACS", True),
    read_qbsolv: ("qbsolv's files", True),
}

_QASM = re.compile(r"""OPENQASM\s|include\s*+["']|qreg\s++\w++\s*+\[|qubit\s*+\[|qubit\s++\w++\s*+;|/\*""")
_GATE = re.compile(r"\d++\s++(?:[hxyzts]|[xy]_1_2|hz_1_2|r[xyz]|c[xz]|cnot|is|fs)(?:\s++[-+.\d]++)++", re.IGNORECASE)
_JSON = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+[][{])')
_GML = re.compile(r"""(?:\w++\s++(?:"[^"]*+"|[\d.]++)\s++){0,20}graph\s*+\[""")
#: A vertex may be called max, so an LP file is known by a line that is only Maximize, or only a section's name.
_LP = re.compile(r"(?:min|max)(?:(imi[sz]e$)|imi[sz]e|imum)?\b(?!:)", re.IGNORECASE)
_LP_SECTION = re.compile(r"^[ \t]*+(?:end|subject to|such that|s\.?t\.?|bounds|binar(?:y|ies))[ \t]*+$", re.I | re.M)
_OTHER_FORMATS = {
    "KONECT's bipartite": re.compile(r"%\s*+bip\s"),
    "lp_solve's": re.compile(r"(?:/\*[^*]*+\*/\s*+)*+(?:min|max):", re.IGNORECASE),
    "Pajek": re.compile(r"\*(?:vertices|network)\b", re.IGNORECASE),
    "DOT": re.compile(r"(?:strict\s++)?(?:di)?graph\b[^{\n]{0,100}\{"),
}


def read_problem(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    columns: str | Iterable[str | int] | None = None,
    repeats: str | None = None,
    penalty: float | str | None = None,
    variable_bits: int | None = None,
) -> ProblemFile:
    """Read a graph, a QUBO, an Ising model, an LP file, a portfolio or a list of terms.

    ``format``, one of ``PROBLEM_FORMATS``, overrides what the content suggests. ``columns`` are the two vertices and,
    if there is one, the weight: each a name in the header or a position from 1, in a list or as in ``"from,to,4"``.
    ``repeats`` says whether an edge that is listed again counts ``"once"``, or its weights are to ``"sum"``.
    ``penalty`` and ``variable_bits`` convert an LP file's constraints and variables, as in ``qaoa.as_problem``.
    """
    _check_format(format, PROBLEM_FORMATS)
    if repeats is not None and repeats not in REPEATS:
        raise ValueError(f"repeats must be {' or '.join(REPEATS)}, not {repeats!r}.")
    chosen = () if columns is None else _checked_columns(columns)
    conversion = Conversion(penalty, variable_bits)
    source = dataclasses.replace(Source.read(path), columns=chosen, repeats=repeats, conversion=conversion)
    reader = _problem_reader(source) if format is None else PROBLEM_FORMATS[format]
    kind, has_repeats = _WITHOUT_COLUMNS.get(reader, ("", True))
    if (chosen and kind) or (repeats and not has_repeats):
        name = "columns" if chosen else "repeats"
        raise source.error(f"--{name} (in Python, {name}=) does not apply to {kind}.")
    if conversion.asked and reader is not read_lp:
        raise source.error("--penalty and --variable-bits (in Python, penalty= and variable_bits=) are for LP files.")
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
    if _is_json(lines):
        return _run(_json_reader(source), source)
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


def _is_json(lines: list[str]) -> bool:
    return _JSON.match(" ".join(line[:100] for line in lines[:2])) is not None


def _json_reader(source: Source) -> Reader[ProblemFile]:
    if '"terms"' not in source.text and '"covariance"' in source.text:
        return read_portfolio
    return read_bqpjson if re.search('"(?:variable_ids|variable_domain|quadratic_terms)"', source.text) else read_json


def _problem_reader(source: Source) -> Reader[ProblemFile]:
    start, lines = source.text.lstrip()[:1000], _first_lines(source, 1000) or [""]
    if re.match(r"<(?:\?xml|!|(?:\w++:)?graphml)", start):
        return read_graphml
    if holds_graph6(lines):
        return read_graph6
    if _is_json(lines):
        return _json_reader(source)
    if BANNER.search(source.text):
        return functools.partial(read_matrix_graph, guessed=True)
    if _GML.match(" ".join(line[:1000] for line in lines[:50])):
        return read_gml
    senses = [sense for line in lines if (sense := _LP.match(line))]
    if senses and (_LP_SECTION.search(source.text) or any(sense[1] for sense in senses)):
        return read_lp
    if QBSOLV_HEADER.search(source.text):
        return read_qbsolv
    for name, signature in _OTHER_FORMATS.items():
        if signature.match(start) or signature.match(lines[0]):
            raise source.error(
                f"{name} files are not read. Save a graph as an edge list or GraphML, and a model as CPLEX LP."
            )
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
