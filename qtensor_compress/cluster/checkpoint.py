"""A directory of finished parts, from which a job that was killed resumes.

It belongs to one problem, its *identity*. It holds named *texts*, such as the plan, and the outcomes of parts, filed by
*stage*. Records never change, so ranks write side by side without a lock. Only snapshots are ever removed.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import remove_abandoned
from ..options import Options
from . import ranks, records
from .records import CheckpointError

Outcome = dict[str, np.ndarray]

_MANIFEST = f"problem{records.SUFFIX}"


class Checkpoint:
    """One problem's checkpoint. One process calls :meth:`open`; after that, any process may :meth:`save`."""

    def __init__(self, directory: str | os.PathLike[str], identity: str) -> None:
        self.directory = Path(directory)
        self._identity = identity
        self._headers: dict[Path, dict[str, Any]] = {}
        self._loaded: dict[tuple[str, int], Outcome] = {}
        self._homes: dict[tuple[str, int], Path] = {}
        #: The texts that saved parts rest on. Parts cut by one plan must never be resumed under another.
        self.texts: list[str] = []

    def open(self) -> "Checkpoint":
        """Create the checkpoint, or check every record of it. Nothing is changed unless all is well."""
        if self.directory.exists() and not self.directory.is_dir():
            raise CheckpointError(f"A checkpoint is a directory, but {self.directory} is a file.")
        if not self._paths():
            self.write(self.directory / _MANIFEST, {})
        self._headers = {path: _header(path) for path in self._paths()}
        if any(header["identity"] != self._identity for header in self._headers.values()):
            raise CheckpointError(
                f"The checkpoint in {self.directory} is from another problem, or from other options. It has been left "
                "as it is. Run the command that made it, or give another directory."
            )
        needed = {_MANIFEST}.union(*(header.get("texts", ()) for header in self._headers.values()))
        for name in sorted(needed - {path.name for path in self._headers}):
            raise records.damaged(self.directory, f"{name} is missing")
        self.texts = [path.name for path, header in self._headers.items() if "text" in header]
        remove_abandoned(self.directory)
        return self

    def text(self, name: str, make: Callable[[], str]) -> str:
        path = self.directory / f"text-{_digest(name)}{records.SUFFIX}"
        if path not in self._headers:
            self.write(path, {"name": name, "text": make()})
            self._headers[path] = records.read_header(path)
        return str(self._headers[path]["text"])

    def finished(self, stage: str, count: int) -> set[int]:
        """Which of a stage's ``count`` parts were there when the checkpoint was opened."""
        for path, header in self._headers.items():
            if header.get("stage") == stage:
                if header["count"] != count:
                    raise CheckpointError(
                        f"The checkpoint in {self.directory} is from another problem or plan: it has {header['count']} "
                        f"parts where this run has {count}. It has been left as it is. Give another directory."
                    )
                self._homes.update({(stage, index): path for index, _ in header["parts"]})
        return {index for home_stage, index in self._homes if home_stage == stage}

    def load(self, stage: str, index: int) -> Outcome:
        """The outcome of a part that :meth:`finished` named."""
        if (stage, index) not in self._loaded:
            path = self._homes[stage, index]
            names = [(part, key) for part, keys in self._headers[path]["parts"] for key in keys]
            outcomes: dict[int, Outcome] = {part: {} for part, _ in self._headers[path]["parts"]}
            with records.understood(path):
                for (part, key), array in zip(names, records.each_array(path), strict=True):
                    outcomes[part][key] = array
            self._loaded |= {(stage, part): outcome for part, outcome in outcomes.items()}
        return self._loaded.pop((stage, index))

    def save(self, stage: str, count: int, outcomes: Mapping[int, Outcome]) -> None:
        parts = [[index, list(outcome)] for index, outcome in outcomes.items()]
        self.write(
            self.directory / f"parts-{_digest(stage)}-{min(outcomes)}{records.SUFFIX}",
            {"stage": stage, "count": count, "texts": self.texts, "parts": parts},
            (array for outcome in outcomes.values() for array in outcome.values()),
        )
        done = tuple(self.snapshot_prefix(stage, index) for index in outcomes)
        for path in self.directory.glob(f"state-*{records.SUFFIX}"):
            if path.name.startswith(done) or not path.name.startswith(f"state-{_digest(stage)}"):
                path.unlink(missing_ok=True)

    def snapshot_prefix(self, stage: str, index: int) -> str:
        return f"state-{_digest(stage)}-{index}-"

    def header(self, path: Path) -> dict[str, Any]:
        """Of a snapshot."""
        if (header := _header(path))["identity"] != self._identity:
            raise records.damaged(self.directory, f"{path.name} is from another problem")
        return header

    def _paths(self) -> list[Path]:
        patterns = (_MANIFEST, f"text-*{records.SUFFIX}", f"parts-*{records.SUFFIX}")
        return sorted(path for pattern in patterns for path in self.directory.glob(pattern))

    def write(self, path: Path, header: dict[str, Any], arrays: Iterable[np.ndarray] = ()) -> None:
        records.write(path, {"identity": self._identity, **header}, arrays)


def remember(options: Options, identity: str, name: str, make: Callable[[], str]) -> str:
    """The text that ``make`` gave the first time that this checkpoint saw ``name``. Without a checkpoint, ``make()``.

    With ``options.mpi`` rank 0 does the work for all; this may be called within ``on_root``, or around it.
    """
    directory = options.checkpoint
    if directory is None:
        return make()
    return ranks.on_root(options, lambda: Checkpoint(directory, identity).open().text(name, make))


def _header(path: Path) -> dict[str, Any]:
    header = records.read_header(path)
    with records.understood(path):
        texts = [header["identity"], *header.get("texts", ())]
        if path.name.startswith("text-"):
            texts.append(header["text"])
        elif path.name.startswith("parts-"):
            texts += [header["stage"], *(key for _, keys in header["parts"] for key in keys)]
            if not all(0 <= index < header["count"] for index, _ in header["parts"]):
                raise ValueError
        if not all(isinstance(text, str) for text in texts):
            raise TypeError
    return header


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
