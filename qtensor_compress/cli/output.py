"""Printing. Only rank 0 prints, and never through Rich, so that labels from a file are not taken for markup."""

import json
import math
import sys
from typing import Any

import numpy as np

from ..cluster.ranks import is_root
from ..qaoa.problem import Problem
from ..readers.source import printable

__all__ = ["complain", "is_root", "listed", "problem_row", "row", "show", "show_json"]


def show(*blocks: str) -> None:
    if is_root():
        print("\n".join(printable(line) for block in blocks for line in block.split("\n")), flush=True)


def show_json(fields: dict[str, Any]) -> None:
    """One object on one line. JSON has no infinity or NaN, so those become null."""
    if is_root():
        print(json.dumps(_plain(fields), allow_nan=False), flush=True)


def complain(message: str) -> None:
    """One line. A message may quote what it refuses, so the middle of a very long one is left out."""
    line = printable(" ".join(message.split()))
    if is_root():
        print(line if len(line) < 900 else f"{line[:500]} ... {line[-350:]}", file=sys.stderr, flush=True)


def row(name: str, text: str) -> str:
    """A line that aligns with those of a report."""
    return f"{name:<12} {printable(text)}"


def problem_row(problem: Problem, depth: int) -> str:
    return row("problem", f"{problem.qubits} qubits, {len(problem.terms)} terms, p = {depth}")


def listed(numbers: Any, digits: int = 7) -> str:
    """As ``--gamma`` and ``--beta`` take them."""
    if np.ndim(numbers) == 2:
        return ";".join(listed(own, digits) for own in numbers) + ";" * (len(numbers) == 1)
    return ",".join(f"{number:.{digits}g}" for number in numbers)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
