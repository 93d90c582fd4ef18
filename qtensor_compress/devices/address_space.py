"""Living within ``ulimit -v`` and ``ulimit -d``, which count memory that is mapped, whether or not it is ever used.

Native libraries do not survive a refusal: OpenBLAS asks again for ever, and LLVM aborts. So under a limit we never let
it come to one. Their large mappings are made first, after a check, and a reserve is left for their later ones.
"""

import functools
import importlib
import math
import os
import sys
from typing import NamedTuple

import numpy as np
import psutil

from ..units import format_bytes

#: For the interpreter, the planner and the compiler.
_RESERVE_BYTES = 96 << 20
#: SciPy's libraries with one thread, and the buffer of NumPy's first matrix product.
_SCIPY_BYTES, _PRODUCT_BYTES = 96 << 20, 40 << 20
#: A thread's stack, the heap that glibc sets aside for it, and a thread of BLAS with its buffer.
THREAD_BYTES = (8 + 64 + 40) << 20
_THREADS_SHARE = 0.25


class _Limit(NamedTuple):
    command: str
    #: The field of psutil's ``memory_info`` that counts against it.
    field: str
    nbytes: int


def _limits() -> tuple[_Limit, ...]:
    if sys.platform != "linux":
        return ()
    import resource

    kinds = (("ulimit -v", "vms", resource.RLIMIT_AS), ("ulimit -d", "data", resource.RLIMIT_DATA))
    limits = (_Limit(command, field, resource.getrlimit(kind)[0]) for command, field, kind in kinds)
    return tuple(limit for limit in limits if limit.nbytes != resource.RLIM_INFINITY)


def _room_bytes(limit: _Limit) -> int:
    return limit.nbytes - getattr(psutil.Process().memory_info(), limit.field) - _RESERVE_BYTES


def room_bytes() -> float:
    """What may still be mapped, besides the reserve."""
    return min(map(_room_bytes, _limits()), default=math.inf)


def require(nbytes: int) -> None:
    for limit in _limits():
        if (lacking := nbytes - _room_bytes(limit)) > 0:
            raise MemoryError(
                f"`{limit.command}` allows this process {format_bytes(limit.nbytes)}, and it needs at least "
                f"{format_bytes(lacking)} more. Raise that limit, or set OPENBLAS_NUM_THREADS=1: each thread of "
                "NumPy's BLAS takes about 40 MiB of it."
            )


def explain(error: MemoryError, budget_bytes: int) -> None:
    """Adds a note to a refusal that raising the budget would not cure."""
    for limit in _limits():
        if (room := max(0, _room_bytes(limit))) < 2 * budget_bytes:
            error.add_note(f"`{limit.command}` leaves only {format_bytes(room)} for tensors: raise that limit too.")


def prepare() -> float:
    """Comes before any use of Numba or SciPy. Returns how many threads there is room for."""
    limits = _limits()
    return _prepared(limits) if limits else math.inf


@functools.cache
def _prepared(limits: tuple[_Limit, ...]) -> int:
    needed_bytes = _PRODUCT_BYTES + _SCIPY_BYTES * ("scipy.linalg" not in sys.modules)
    require(needed_bytes)
    threads = 1 + int(_THREADS_SHARE * (room_bytes() - needed_bytes) / THREAD_BYTES)
    # Numba imports SciPy, whose own copy of OpenBLAS maps a buffer for each core as it loads.
    chosen = os.environ.get("OPENBLAS_NUM_THREADS")
    try:
        if threads < len(os.sched_getaffinity(0)):
            os.environ["OPENBLAS_NUM_THREADS"] = "1"
        importlib.import_module("scipy.linalg")
    finally:
        os.environ.pop("OPENBLAS_NUM_THREADS", None)
        if chosen is not None:
            os.environ["OPENBLAS_NUM_THREADS"] = chosen
    square = np.ones((128, 128), np.complex64)
    np.matmul(square, square)
    return threads
