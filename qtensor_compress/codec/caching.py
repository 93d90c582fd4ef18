"""Numba's cache on disk, made safe to rely on.

Numba notices a change only in a kernel's own file, and not in what the kernel inlines. It also raises where a cache
cannot be found, read or written, which should only cost time.
"""

import contextlib
import functools
import hashlib
import sys
import types
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher

_PACKAGE = __name__.partition(".")[0] + "."


@functools.cache
def _stamp(name: str) -> str:
    """Of a module's text, the numbers that it imports, and the same of our modules whose kernels it imports."""
    module, parts = sys.modules[name], []
    for value in list(vars(module).values()):
        if isinstance(value, int | float):
            parts.append(repr(value))
        elif isinstance(value, types.ModuleType | Dispatcher):
            source = value.__name__ if isinstance(value, types.ModuleType) else value.py_func.__module__
            if source.startswith(_PACKAGE) and source != name:
                parts.append(_stamp(source))
    return hashlib.sha256(Path(str(module.__file__)).read_bytes() + " ".join(parts).encode()).hexdigest()


class _Cache(FunctionCache):
    def _index_key(self, *arguments: Any) -> Any:
        """Also names the code's file after all that it was compiled from, and for.

        Numba writes its index first, and reuses names. If the code then fails to be written, the index would pass off
        the old code as the new.
        """
        key, file = super()._index_key(*arguments), self._cache_file  # type: ignore[no-untyped-call]
        tag = hashlib.sha256(repr((file._source_stamp, file._version, key)).encode()).hexdigest()[:16]
        file._data_name_pattern = f"{self._impl.filename_base}.{tag}.{{number:d}}.nbc"
        return key

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(*arguments)


def cached(kernel: Any) -> Any:
    with contextlib.suppress(RuntimeError, OSError):  # no folder can be written
        cache = _Cache(kernel.py_func)
        cache._cache_file._source_stamp = _stamp(kernel.py_func.__module__)
        kernel._cache = cache
    return kernel
