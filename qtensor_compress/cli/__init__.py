"""The ``qtensor-compress`` command. Results go to stdout; progress, warnings and one-line errors go to stderr."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from ..report import AccuracyError

_INTERRUPTED = 130
_TRACEBACK_VARIABLE = "QTENSOR_COMPRESS_TRACEBACK"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 1 if it failed, 2 for bad usage, 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        status = _INTERRUPTED
    if status == _INTERRUPTED:
        print("Interrupted.", file=sys.stderr)
    return status


def _run(arguments: list[str]) -> int:
    # Imported here, so that Ctrl-C during the imports is as clean as any other.
    from ..cluster.ranks import leave_word
    from .app import app
    from .output import complain

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}")
            return int(app(arguments or ["--help"], prog_name="qtensor-compress", standalone_mode=False) or 0)
    except Exception as error:
        if os.environ.get(_TRACEBACK_VARIABLE):
            raise
        message = " ".join(["Error:", _describe(error), *getattr(error, "__notes__", ())])
        complain(message)
        leave_word(message)
        return getattr(error, "exit_code", 1)


def _describe(error: Exception) -> str:
    if hasattr(error, "format_message"):
        return f"{error.format_message()} (See --help.)"
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {str(error.strerror).rstrip('.')}."
    if isinstance(error, MemoryError):
        return str(error) or "Out of memory."
    if isinstance(error, ValueError | TypeError | OSError | ImportError | RuntimeError | OverflowError | AccuracyError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {str(error).rstrip('.')}. Set {_TRACEBACK_VARIABLE}=1 to see where."
