"""Counts the time that a thread spends compiling or loading kernels, so that reports can set it apart."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import address_space

_clock = threading.local()
_ready: set[Any] = set()


def seconds() -> float:
    """This thread's total so far."""
    return getattr(_clock, "seconds", 0.0)


@contextlib.contextmanager
def counted() -> Iterator[None]:
    start, before = time.perf_counter(), seconds()
    try:
        yield
    finally:
        _clock.seconds = before + time.perf_counter() - start


def ready(function: Any, *arguments: Any) -> Callable[..., Any]:
    """A CPU kernel, compiled for these arguments if this is its first use."""
    if function not in _ready:
        with counted():
            address_space.prepare()
            function.compile_for(*arguments)
        _ready.add(function)
    return function


def call(function: Any, *arguments: Any) -> Any:
    return ready(function, *arguments)(*arguments)
