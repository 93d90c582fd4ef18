"""The QTensor backend, and a stand-in for its QAOA simulator. QTensor is imported only in :func:`register`."""

from .compressed import CompressedBackend
from .compressor import Compressor
from .registry import get_backend, register
from .simulator import QAOASimulator
from .totals import Totals

__all__ = ["CompressedBackend", "Compressor", "QAOASimulator", "Totals", "get_backend", "register"]
