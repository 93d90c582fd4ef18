"""``qtensor-compress info``."""

import importlib.metadata
import importlib.util
import platform

from .. import __version__
from .flags import JsonFlag
from .output import show, show_json

#: Each optional library's module, with its name and the extra that installs it.
_OPTIONAL = {"qtensor": ("QTensor", "qtensor"), "qiskit": ("Qiskit", "qasm"), "mpi4py": ("mpi4py", "mpi")}


def info(json: JsonFlag = False) -> None:
    """What was found on this machine: the device, CuPy, QTensor and the other optional libraries."""
    from ..devices import describe

    found = {"qtensor-compress": __version__, "Python": platform.python_version(), **describe()}
    found |= {name: _presence(module, extra) for module, (name, extra) in _OPTIONAL.items()}
    if json:
        show_json(found)
    else:
        width = max(map(len, found))
        show(*(f"{name:<{width}}  {text}" for name, text in found.items()))


def _presence(module: str, extra: str) -> str:
    """Without importing it: QTensor's import is slow, prints, and removes logging handlers."""
    if importlib.util.find_spec(module) is None:
        return f"not installed (the {extra} extra)"
    try:
        return importlib.metadata.version(module)
    except importlib.metadata.PackageNotFoundError:
        return "found, of unknown version"
