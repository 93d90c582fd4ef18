"""The options that every simulation takes, checked once."""

import dataclasses
import difflib
import math
import numbers
import os
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from .units import parse_bytes

BACKENDS = ("auto", "cupy_compressed", "numpy_compressed", "cupy", "numpy")
STRATEGIES = ("auto", "dense", "slice", "compress")
#: A result meets the tolerance if that is this many of its estimates.
SIGMAS = 2.0
_LOOSEST = 1e100  # allows any result, and can be squared


def check_scale(scale: Any) -> None:
    if scale is not None and (isinstance(scale, str | complex) or not 0 < scale < math.inf):
        raise ValueError(f"scale must be a finite number above 0, not {scale!r}.")


def _checked_folder(checkpoint: Any) -> str | os.PathLike[str]:
    name = os.fspath(checkpoint) if isinstance(checkpoint, os.PathLike) else checkpoint
    if not isinstance(name, str):
        raise TypeError(f"checkpoint must be the path of a folder, or None, not {checkpoint!r}.")
    # An unset variable gives an empty name, and Path("") is Path(".").
    if not name.strip() or checkpoint == PurePath():
        raise ValueError(
            "checkpoint is empty, which would scatter its files over the working folder. Name a folder for it, or "
            "leave it out. If you do mean the working folder, give its full path."
        )
    # A shell leaves the ~ of --checkpoint=~/run alone.
    return os.path.expanduser(name) if name.startswith("~") else checkpoint


@dataclasses.dataclass(frozen=True)
class Options:
    """What a run may use, and how accurate it must be. ``docs/use.md`` describes each field."""

    backend: str = "auto"
    memory: int | None = None
    tolerance: float = 1e-3
    compress_above: int | None = None
    seed: int = 0
    estimate: bool = True
    strategy: str = "auto"
    host_memory: int = 0
    compressible_memory: bool = False
    threads: int | None = None
    machine: str | None = None
    plan: Any = None
    stream: Any = None
    executor: Any = None
    mpi: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    progress: Callable[[float], None] | None = None
    ranks: int | None = None
    link: int | None = None

    @classmethod
    def of(cls, **options: Any) -> "Options":
        """Build from keyword arguments, where sizes may be text and ``None`` means the default."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - known:
            hint = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1))
            raise TypeError(f"Unknown option {name!r}.{hint}")
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & {"memory", "host_memory", "link"}:
            given[name] = parse_bytes(given[name], name)
        return cls(**given)

    def __post_init__(self) -> None:
        for name, choices in (("backend", BACKENDS), ("strategy", STRATEGIES)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        if isinstance(self.tolerance, bool) or not isinstance(self.tolerance, numbers.Real):
            raise TypeError(f"tolerance must be a number, not {type(self.tolerance).__name__}.")
        if not 0 <= self.tolerance < math.inf:
            raise ValueError(f"tolerance must be finite and not negative, but is {self.tolerance}.")
        object.__setattr__(self, "tolerance", min(float(self.tolerance), _LOOSEST))
        for name, least in (("compress_above", 0), ("seed", 0), ("threads", 1), ("ranks", 1), ("link", 1)):
            self._check_whole(name, least)
        if self.ranks is not None and self.ranks.bit_count() != 1:
            raise ValueError(f"Only a power of two of ranks can share a state, and ranks is {self.ranks}.")
        if not self.lossy and (self.compress_above is not None or self.strategy == "compress"):
            raise ValueError(
                f"Compression was asked for, but backend={self.backend!r}, tolerance={self.tolerance} and "
                f"strategy={self.strategy!r} never lose precision. Use a *_compressed backend and a tolerance above 0."
            )
        if self.progress and not callable(self.progress):
            raise TypeError(f"progress must be a function of the fraction done, not {self.progress!r}.")
        if self.mpi and self.executor is not None:
            raise ValueError("Give mpi or executor, not both.")
        if self.checkpoint is not None:
            object.__setattr__(self, "checkpoint", _checked_folder(self.checkpoint))

    def _check_whole(self, name: str, least: int) -> None:
        value = getattr(self, name)
        if value is None:
            return
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise TypeError(f"{name} must be a whole number, not {value!r}.")
        if int(value) < least:
            raise ValueError(f"{name} must be at least {least}, but is {value}.")
        object.__setattr__(self, name, int(value))

    @property
    def lossy(self) -> bool:
        """Whether the run may compress."""
        return self.backend not in ("cupy", "numpy") and self.strategy not in ("dense", "slice") and self.tolerance > 0

    @property
    def device(self) -> str:
        """``cpu``, ``gpu`` or ``auto``."""
        return {"cupy": "gpu", "numpy": "cpu", "auto": "auto"}[self.backend.removesuffix("_compressed")]
