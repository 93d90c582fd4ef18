"""Public names that load on first use."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any


def lookup(package: str, homes: Mapping[str, str], name: str) -> Any:
    """``homes`` gives each of the package's names the module that defines it."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(import_module(f"{__package__}.{homes[name]}"), name)
