"""QTensor's ``.jsonterms``: ``{"terms": [[coefficient, [qubits]], ...], "gamma": [...], "beta": [...]}``.

QTensor's layer is exp(-i gamma Σ c ΠZ / 2). For C = Σ c (1 - ZZ)/2 our γ is therefore -gamma, and for C = Σ c ΠZ it
is gamma/2. The state is the same either way.
"""

import dataclasses
import json
import re
import reprlib
from typing import Any

from ...qaoa.angles import check_angles
from ...qaoa.problem import Problem
from ..source import Source, flag, quote
from ..values import is_number
from .graph import ProblemFile, check_size

_COMMENT_LINE = re.compile(r"^[ \t]*+(?:#|//).*", re.MULTILINE)


def read_jsonterms(source: Source) -> ProblemFile:
    """A file of two-qubit terms alone is MaxCut, with the coefficients as weights. Any other is Σ c ΠZ."""
    return _read(source, pairs_are_edges=True)


def read_zterms(source: Source) -> ProblemFile:
    return _read(source, pairs_are_edges=False)


def read_json(source: Source) -> ProblemFile:
    """Pairs alone are edges in a file such as QTensor writes, with angles and no constant. Otherwise it is open."""
    return _read(source, pairs_are_edges=None)


def _read(source: Source, pairs_are_edges: bool | None) -> ProblemFile:
    document = _document(source)
    terms, constant = document["terms"], document.get("constant", 0)
    check_size(source, edges=len(terms))
    for number, term in enumerate(terms, 1):
        if not _is_term(term):
            raise source.error(f"Term {number} must be [coefficient, [qubits]], not {reprlib.repr(term)}.")
    if type(constant) not in (int, float):
        raise source.error(f"The constant must be a number, not {reprlib.repr(constant)}.")
    terms = [(coefficient, tuple(map(int, qubits))) for coefficient, qubits in terms]
    labels = sorted({qubit for _, qubits in terms for qubit in qubits})
    check_size(source, vertices=len(labels))
    has_angles = "gamma" in document or "beta" in document

    problem, gamma_factor = Problem.from_terms(terms, constant, labels), 0.5
    if pairs_are_edges is False or not terms or any(len(qubits) != 2 for _, qubits in terms):
        source.notes.append("The energy is that of the sum of each coefficient times its product of Z.")
    elif pairs_are_edges or (has_angles and "constant" not in document):
        cut, gamma_factor = Problem.from_edges(((u, v, c) for c, (u, v) in terms), labels), -1.0
        problem = dataclasses.replace(cut, constant=cut.constant + constant)
        source.notes.append("The terms are taken as weighted edges, so the energy is the expected cut.")
    else:
        raise source.error(
            "Every term has two qubits, so the cost may be the sum of c ZZ, or the cut of a graph with the weights c. "
            f"Give, in that order, {flag('format', 'zterms', 'jsonterms')}."
        )
    if not has_angles:
        return ProblemFile(problem, notes=tuple(source.notes))
    gamma, beta = check_angles(document.get("gamma", []), document.get("beta", []))
    return ProblemFile(problem, gamma_factor * gamma, beta, tuple(source.notes))


def parsed(source: Source) -> Any:
    try:
        return json.loads(_COMMENT_LINE.sub("", source.text), object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        raise source.error(f"This is not valid JSON: {error.msg} at column {error.colno}.", error.lineno) from None
    except RecursionError:
        raise source.error("The JSON is nested too deeply.") from None


def _document(source: Source) -> dict[str, Any]:
    document = parsed(source)
    if isinstance(document, list):
        document = {"terms": document}
    if not isinstance(document, dict) or not isinstance(document.get("terms"), list):
        raise source.error('A JSON problem needs "terms": a list of [coefficient, [qubits]].')
    if unused := sorted(document.keys() - {"terms", "constant", "gamma", "beta"}):
        if numeric := [key for key in unused if _holds_number(document[key])]:
            raise source.error(
                f"The key {quote(numeric[0])} holds a number, which may belong to the cost. Give it as the key "
                '"constant" or among the "terms", or else remove it.'
            )
        source.notes.append(f"These keys are unused: {reprlib.repr(unused)}.")
    return document


def _holds_number(value: Any) -> bool:
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif type(value) in (int, float) or (isinstance(value, str) and is_number(value)):
            return True
    return False


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"The key {reprlib.repr(key)} is given twice.")
        mapping[key] = value
    return mapping


def _is_term(term: Any) -> bool:
    match term:
        case [coefficient, list(qubits)]:
            return all(type(x) in (int, float) for x in (coefficient, *qubits)) and all(q % 1 == 0 for q in qubits)
    return False
