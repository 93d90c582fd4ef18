"""A state so small that planning and launching passes would take longer than its gates. The host holds it whole."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..devices import compiling
from ..kernels import cpu_small_state as kernel
from ..options import Options
from ..report import Report
from ..storage.ledger import Account
from .bases import String
from .operations import Kind, Operations, Values
from .symmetries import mask_of

#: What a planned run costs whatever its size, in amplitudes that the kernel updates meanwhile: for itself, for each
#: operation, and for each string that is not diagonal.
_RUN_AMPLITUDES, _STEP_AMPLITUDES, _STRING_AMPLITUDES = 1 << 21, 1 << 13, 1 << 16
_MOST_WIRES = 16
#: The state, and the probabilities that a draw makes of it.
_BYTES_PER_AMPLITUDE = 32


def _asks_for_a_plan(options: Options) -> bool:
    """Whether an option would be passed over."""
    given = (options.plan, options.compress_above, options.checkpoint, options.executor, options.machine, options.ranks)
    chosen = options.device == "gpu" or options.strategy == "compress" or options.mpi or options.compressible_memory
    return chosen or any(option is not None for option in (*given, options.link))


class SmallState:
    """Of ``operations``, on their wires and on ``wires``. Bit ``place[wire]`` of an index is that wire's."""

    def __init__(self, operations: Operations, wires: Iterable[int]) -> None:
        self.place = {wire: n for n, wire in enumerate(sorted({*operations.on_wire, *wires}))}
        operations = operations.expanded
        self._program = np.zeros((len(operations.members), 7), np.int64)
        self._coefficients = np.array([operations.sources[op.source].coefficient for op in operations.members], float)
        #: For each matrix that is used, the offset of its entries.
        self._offsets: dict[int, int] = {}
        places, entries = list[int](), 0
        for row, (number, kept, changed) in zip(self._program, operations.members, strict=True):
            source, own = operations.sources[number], [self.place[wire] for wire in kept + changed]
            if source.kind != Kind.MATRIX:
                row[:3] = kernel.PHASE if source.kind == Kind.PHASE else kernel.MIXER, source.number, mask_of(own)
                continue
            controls = len(source.chained)
            size = 1 << len(kept) - controls + 2 * len(changed)
            if source.number not in self._offsets:
                self._offsets[source.number] = entries
                entries += size << bool(controls)
            # The first axis of a chained tensor says whether its controls hold.
            offset = self._offsets[source.number] + size * bool(controls)
            wanted = mask_of(place for place, bit in zip(own, source.chained, strict=False) if bit)
            counts = len(places), len(kept) - controls, len(changed)
            row[:] = kernel.MATRIX, offset, mask_of(own[:controls]), wanted, *counts
            places += own[controls:]
        self._places = np.array(places, np.int64)
        self._matrices: Sequence[np.ndarray] | None = None
        self._entries = self._state = np.zeros(0, complex)

    @classmethod
    def if_quicker(
        cls, operations: Operations, wires: Iterable[int], strings: Sequence[String], options: Options
    ) -> "SmallState | None":
        """Than a planned run that reads these ``strings``, and if the options allow it."""
        size = 1 << len(wires := {*operations.on_wire, *wires})
        if _asks_for_a_plan(options) or len(wires) > _MOST_WIRES:
            return None
        if options.memory is not None and size * _BYTES_PER_AMPLITUDE > options.memory:
            return None
        turned = sum(bool(letters.strip("Z")) for _, letters in strings)
        planned = _RUN_AMPLITUDES + _STEP_AMPLITUDES * len(operations.members) + _STRING_AMPLITUDES * turned
        return cls(operations, wires) if size * (len(operations.expanded.members) + len(strings)) <= planned else None

    @contextlib.contextmanager
    def held(self, options: Options) -> Iterator[Report]:
        """The other methods work inside. The report is complete afterwards."""
        size, start, compiled = 1 << len(self.place), time.perf_counter(), compiling.seconds()
        account = Account("cpu", planned_bytes=(nbytes := size * _BYTES_PER_AMPLITUDE))
        account.charge(nbytes, "small state")
        report = Report(route="state", precision="complex128", budget_bytes=options.memory or nbytes)
        report.peak_bytes = report.predicted_peak_bytes = report.dense_peak_bytes = nbytes
        self._state = np.empty(size, complex)
        try:
            yield report
        finally:
            self._state = np.zeros(0, complex)
            account.close()
        report.total_seconds, report.compile_seconds = time.perf_counter() - start, compiling.seconds() - compiled
        report.seconds = report.total_seconds - report.compile_seconds

    def evolve(self, values: Values) -> None:
        if values.matrices is not self._matrices:
            flat = [values.matrices[number].ravel() for number in self._offsets]
            self._matrices, self._entries = values.matrices, np.concatenate([np.zeros(0, complex), *flat])
        program = self._program, self._places, self._coefficients
        compiling.call(kernel.evolve, self._state, *program, values.angles, self._entries)

    def masks(self, strings: Sequence[String]) -> np.ndarray:
        """For ``expectations``. The identity comes first, for the norm."""
        masks = np.zeros((2, 1 + len(strings)), np.int64)
        for column, (wires, letters) in zip(masks.T[1:], strings, strict=True):
            pairs = [(self.place[wire], letter) for wire, letter in zip(wires, letters, strict=True)]
            column[:] = [mask_of(place for place, letter in pairs if letter != other) for other in "ZX"]
        return masks

    def expectations(self, masks: np.ndarray) -> np.ndarray:
        sums = np.empty(masks.shape[1])
        compiling.call(kernel.read, self._state, *masks, sums)
        return sums[1:] / sums[0]

    def draw(self, shots: int, random: np.random.Generator) -> np.ndarray:
        """Independent indices."""
        edges = np.abs(self._state)
        np.cumsum(np.square(edges, out=edges), out=edges)
        return edges[:-1].searchsorted(random.random(shots) * edges[-1], "right")
