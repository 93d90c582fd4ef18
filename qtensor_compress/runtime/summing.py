"""The sink of a pass that sums |amplitude|^2, signed by the parity of each group of labels, and stores nothing."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from ..compiler.program import Code
from ..kernels.launcher import Launcher, Sums, summing_rows

Groups = Sequence[Sequence[int]]


@contextlib.contextmanager
def summing(launcher: Launcher, code: Code, groups: Groups, out: np.ndarray) -> Iterator[Sums]:
    """On leaving, it waits for the device and fills ``out``. Labels that the result lacks count as 0."""
    step, device, store = code.step, launcher.device, launcher.store
    labels = step.result.labels
    place = {labels[column.bit_length() - 1]: 1 << code.held.index(wire) for wire, column in step.columns.items()}
    masks = np.array([sum(place.get(label, 0) for label in group) for group in groups], np.int64)
    rows = np.empty((min(1 << len(step.outer), summing_rows(device.kind, device.workers)), len(groups)))
    with store.uploaded(masks, "scratch") as at, store.scratch(rows.nbytes) as sums:
        device.zero(sums.address, rows.nbytes)
        yield Sums(at, len(groups), sums.address)
        out[:] = device.read(sums.address, rows).sum(axis=0) / code.routine.copies
    for pin, column in step.result.pins:
        # A pin's image cancels a group that is odd on its string.
        string = sum(place.get(label, 0) for n, label in enumerate(labels) if column >> n & 1)
        out[np.flatnonzero((np.bitwise_count(masks & string) + [pin in group for group in groups]) % 2)] = 0
