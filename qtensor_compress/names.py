"""Names that load on first use: our public ones, and other libraries'."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any


def lookup(package: str, homes: Mapping[str, str], name: str) -> Any:
    """``homes`` gives each of the package's names the module that defines it."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(import_module(f"{__package__}.{homes[name]}"), name)


def is_from(source: Any, package: str, *names: str) -> bool:
    """Whether it is of one of a package's classes. Judged by name, so that no library is imported for another's."""
    return any(kind.__name__ in names and kind.__module__.partition(".")[0] == package for kind in type(source).__mro__)


def require(module: str, extra: str, purpose: str) -> Any:
    """A library that one of our extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {module}. Install the {extra} extra: '.[{extra}]'.") from error
