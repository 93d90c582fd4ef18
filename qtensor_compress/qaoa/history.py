"""The points that an optimiser tried."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..atomic import replacing


class Evaluation(NamedTuple):
    number: int
    seconds: float  # since the start
    value: float
    error_estimate: float | None
    gradient_norm: float | None  # of all the derivatives, if the method uses them
    #: For each layer, an angle or a row of them.
    gamma: tuple[Any, ...]
    beta: tuple[Any, ...]


def check_suffix(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".json", ".csv"):
        raise ValueError(f"A history is saved as .json or .csv, but {os.fspath(path)!r} ends in neither.")
    return suffix


class History(list[Evaluation]):
    def as_dicts(self) -> list[dict[str, Any]]:
        return [evaluation._asdict() for evaluation in self]

    def to_json(self) -> str:
        return json.dumps(self.as_dicts()) + "\n"

    def to_csv(self) -> str:
        """With a column for each angle, so that every row gives its own state. What is not known is left empty.

        Layers that an evaluation lacks have angles of 0, and one angle fills a row where others have one.
        """
        rows: list[list[Any]] = [[*row[:-2]] for row in (Evaluation._fields, *self)]
        for name in ("gamma", "beta") if self else ():
            arrays = [np.array(getattr(evaluation, name)) for evaluation in self]
            shape = (max(map(len, arrays)), *max(array.shape[1:] for array in arrays))
            rows[0] += ["_".join([name, *(str(n + 1) for n in index)]) for index in np.ndindex(shape)]
            for row, array in zip(rows[1:], arrays, strict=True):
                padded = np.zeros(shape)
                padded[: len(array)].T[...] = array.T
                row += padded.ravel().tolist()
        return "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON or CSV, by the name's ending."""
        text = self.to_json() if check_suffix(path) == ".json" else self.to_csv()
        with replacing(path) as file:
            file.write(text.encode())
