"""Tensor-network simulation with large intermediates kept in lossy compressed storage.

Names load on first use, so importing the package compiles nothing and needs neither a GPU nor QTensor.
"""

import concurrent.futures.thread  # noqa: F401  (now, because a thread that outlives the main one cannot import it)
from importlib import import_module
from typing import Any

from .names import lookup

__version__ = "0.1.0"

_SUBMODULES = ("qaoa", "circuits", "readers")
_HOMES = {
    "AccuracyError": "report",
    "CompressedArray": "storage.packed",
    "CompressedBackend": "backend",
    "Compressor": "backend",
    "Options": "options",
    "Plan": "planning.plan",
    "QAOASimulator": "backend",
    "Report": "report",
    "Result": "report",
    "State": "circuits.state",
    "amplitude": "api.amplitudes",
    "compress": "storage.packed",
    "contract": "driver.contraction",
    "decompress": "storage.packed",
    "expectation": "api.expectations",
    "gradient": "api.expectations",
    "sample": "api.expectations",
    "get_backend": "backend",
    "load": "api.states",
    "plan": "driver.contraction",
    "register": "backend",
    "save": "api.states",
    "simulate": "api.states",
}
__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    return lookup(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return sorted(__all__)
