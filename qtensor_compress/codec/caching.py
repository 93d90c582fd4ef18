"""Numba's cache on disk, made safe to rely on.

Numba notices a change only in a kernel's own file, and not in what the kernel inlines. It also writes its index before
the code, and reuses file names, so a failed write could pass off old code as new. But it names those files after the
function. So each kernel is compiled under a name that holds a digest of all that it is made from and for, and no name
ever stands for two versions.

Numba raises where a cache cannot be found, read or written, which here only costs time.
"""

import functools
import hashlib
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.extending import is_jitted

_PACKAGE = __name__.partition(".")[0] + "."


@functools.cache
def _stamp(name: str) -> str:
    """Of a module's text, the numbers and records that it imports, and the same of the modules that it may inline."""
    module, parts = sys.modules[name], []
    for value in list(vars(module).values()):
        if isinstance(value, int | float):
            parts.append(repr(value))
        elif isinstance(value, type) and issubclass(value, tuple):
            parts += getattr(value, "_fields", ())
        elif isinstance(value, types.ModuleType) or is_jitted(value):
            source = value.__name__ if isinstance(value, types.ModuleType) else value.py_func.__module__
            if source.startswith(_PACKAGE) and source != name:
                parts.append(_stamp(source))
    return hashlib.sha256(Path(str(module.__file__)).read_bytes() + " ".join(parts).encode()).hexdigest()


@functools.cache
def _target() -> str:
    """The nodes of a cluster share a cache, but not always a kind of processor."""
    chosen = [getattr(numba.config, name) for name in ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")]
    host = [llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()]
    return repr([numba.__version__, *host, *chosen])


class CachedKernel:
    """A function that Python calls, compiled with ``numba.jit(**options)``. Other kernels cannot call it."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._function, self._options = function, options
        # Now, since the files may be edited before the first call.
        self._stamp = _stamp(function.__module__)
        self.dispatcher: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self.dispatcher is not None:
            try:
                return self.dispatcher(*arguments)
            except Exception as error:
                # New types send Numba to its cache, which fails before the kernel has begun.
                if _types(arguments) in self.dispatcher.signatures and not isinstance(error, OSError):
                    raise
        self.compile_for(*arguments)
        return self.dispatcher(*arguments)

    def compile_for(self, *arguments: Any) -> None:
        signature = _types(arguments)
        try:
            dispatcher = self.dispatcher or numba.jit(cache=True, **self._options)(self._named(signature))
            try:
                dispatcher.compile(signature)
            except Exception:  # unpickling a damaged file can raise anything
                if signature not in dispatcher.signatures:  # or else only the saving failed
                    dispatcher.recompile()  # empties the cache
                    dispatcher.compile(signature)
        except (RuntimeError, OSError):  # nothing can be written
            dispatcher = numba.jit(**self._options)(self._function)
            dispatcher.compile(signature)
        self.dispatcher = dispatcher

    def _named(self, signature: tuple[Any, ...]) -> Callable[..., Any]:
        function: Any = self._function
        digest = hashlib.sha256(f"{self._stamp} {_target()} {signature}".encode()).hexdigest()[:16]
        twin = types.FunctionType(function.__code__, function.__globals__, None, None, function.__closure__)
        twin.__defaults__, twin.__qualname__ = function.__defaults__, f"{function.__name__}_{digest}"
        return twin


def _types(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, arguments))


def cached(kernel: Any) -> CachedKernel:
    """Takes over from a Numba function that has compiled nothing yet."""
    return CachedKernel(kernel.py_func, **kernel.targetoptions)
