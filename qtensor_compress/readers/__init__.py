"""Problems, circuits and observables from files. ``docs/files.md`` describes the formats.

A file is read as its author meant it, or refused with a ``FileError`` that names the file, the line and the cause.
"""

from .formats import CIRCUIT_FORMATS, PROBLEM_FORMATS, read_circuit, read_problem
from .observables import read_observable
from .problems.graph import ProblemFile
from .source import FileError

__all__ = [
    "CIRCUIT_FORMATS",
    "PROBLEM_FORMATS",
    "FileError",
    "ProblemFile",
    "read_circuit",
    "read_observable",
    "read_problem",
]
