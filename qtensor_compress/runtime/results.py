"""Takes a finished tensor off the device: dense, compressed, or as a sketch."""

import contextlib
import math
from collections.abc import Iterable, Iterator

import numpy as np

from ..codec.format import Quantiser
from ..compiler.program import extraction
from ..planning.cost.forecast import piece_bits
from ..storage.handover import take_out
from ..storage.packed import CompressedArray, compress
from ..storage.store import Tensor
from .engine import Engine
from .norms import normalised
from .pieces import bits_of

DOUBLE_BITS = 16  # results up to this size are complex128
_FLOAT32_EXPONENT = 90
_STEP_MARGIN = 1 + 2**-6  # for float32's own rounding of a multiple of the step
_SKETCH_ROWS, _SKETCH_COLUMNS, _SKETCHED_AT_ONCE = 8, 512, 1 << 13


def scaled(values: np.ndarray, exponent: int) -> np.ndarray:
    """``values`` times 2^exponent, in place if they are many and float32 can hold the result."""
    if values.size <= 1 << DOUBLE_BITS or abs(exponent) > _FLOAT32_EXPONENT:
        values = values.astype(np.complex128, copy=False)
    if not exponent:
        return values
    parts = values.view(values.real.dtype)
    if abs(exponent) > 800 and parts.any():
        size = exponent + math.log2(np.abs(parts).max())
        if not -1022 < size < 1023:
            raise OverflowError(f"The result is about 2^{size:.0f}, which float64 cannot hold. Scale the inputs.")
    np.ldexp(parts, exponent, out=parts)
    return values


def pieces(engine: Engine, tensor: Tensor) -> Iterator[np.ndarray]:
    """The normalised values, in the order of the network's output. Each piece is valid until the next."""
    contraction, device = engine.contraction, engine.device
    labels, bits = contraction.network.output[::-1], piece_bits(contraction.schedule)
    piece = extraction(contraction.schedule.steps[-1].result, labels[:bits], contraction.machine)
    with engine.extractor(normalised(tensor)[0], piece) as extract:
        staged = None if device.kind == "cpu" else np.empty(1 << bits, np.complex64)
        for number in range(1 << len(labels) - bits):
            buffer = extract(bits_of(number, labels[bits:]))
            yield (
                device.array(buffer, (1 << bits,), np.complex64)
                if staged is None
                else device.read(buffer.address, staged)
            )


def dense(engine: Engine, tensor: Tensor) -> np.ndarray:
    values = np.empty(1 << len(engine.contraction.network.output), np.complex64)
    with contextlib.closing(pieces(engine, tensor)) as run:  # type: ignore[type-var]
        for number, piece in enumerate(run):
            values[number * piece.size : (number + 1) * piece.size] = piece
    return scaled(values, normalised(tensor)[1])


def picked(engine: Engine, tensor: Tensor, indices: np.ndarray) -> np.ndarray:
    """Some entries of what ``dense`` gives, as a row."""
    values, order = np.empty((1, len(indices)), complex), np.argsort(indices)
    ascending = indices[order]
    with contextlib.closing(pieces(engine, tensor)) as run:  # type: ignore[type-var]
        for number, piece in enumerate(run):
            own = order[slice(*np.searchsorted(ascending, [number * piece.size, (number + 1) * piece.size]))]
            values[0, own] = piece[indices[own] % piece.size]
    return scaled(values, normalised(tensor)[1])


def sketch_of(runs: Iterable[np.ndarray]) -> np.ndarray:
    """A few sums of the values under random signs. Two tensors' sketches are about as far apart as the tensors."""
    sums, random = np.zeros((_SKETCH_ROWS, _SKETCH_COLUMNS), complex), np.random.default_rng(0)
    for run in runs:
        for start in range(0, run.size, _SKETCHED_AT_ONCE):
            rows = (
                run[start : start + _SKETCHED_AT_ONCE].astype(complex).view(np.float64).reshape(-1, 2 * _SKETCH_COLUMNS)
            )
            sums += (np.sign(random.random((len(rows), _SKETCH_ROWS)) - 0.5).T @ rows).view(complex)
    return sums.ravel() / math.sqrt(_SKETCH_ROWS)


def summary(values: np.ndarray) -> np.ndarray:
    """What runs are compared by: a small result itself, and a large one's sketch."""
    return values if values.size <= _SKETCH_ROWS * _SKETCH_COLUMNS else sketch_of([values])


def summarised(engine: Engine, tensor: Tensor) -> np.ndarray:
    """The ``summary`` of a stored tensor, which is never dense."""
    if 1 << len(engine.contraction.network.output) <= _SKETCH_ROWS * _SKETCH_COLUMNS:
        return dense(engine, tensor)
    with contextlib.closing(pieces(engine, tensor)) as run:  # type: ignore[type-var]
        return scaled(sketch_of(run), normalised(tensor)[1])


def check_storable(typical_size: float) -> None:
    if typical_size and abs(math.log2(typical_size)) > _FLOAT32_EXPONENT:
        raise OverflowError(f"The result's entries are about {typical_size:.0e}, which a compressed array cannot hold.")


def compressed(engine: Engine, tensor: Tensor, shape: tuple[int, ...]) -> tuple[CompressedArray, float]:
    """On the host, with the squared error that reordering added. ``tensor`` is left empty.

    Reordering rounds to the nearest multiple of the tensor's own step, which most values are already. Those of constant
    and of wide blocks are not, and move by up to half a step where the new order breaks their blocks up.
    """
    check_storable(2.0 ** min(max(normalised(tensor)[1], -1000), 1000) * bool(tensor.squared_norm))
    if not (passes := engine.contraction.schedule.reordering):
        return compress(dense(engine, tensor).astype(np.complex64).reshape(shape), 0), 0.0
    scale = 2.0 ** min(max(tensor.exponent, -126), 127)
    if tensor.squared_norm and math.log2(scale) != tensor.exponent:
        raise OverflowError("The last step left its result too far from its true size for float32.")
    step = tensor.view.step * scale
    made = engine.noise[-1][0] * tensor.squared_norm * scale**2 if tensor.packed else 0.0
    result, added = engine.reorder(tensor, scale, quantiser := Quantiser.near(step))
    segments, stored = take_out(engine.store, result), passes[-1].result
    ours, theirs = (x[stored.segment_bits :] for x in (stored.labels, engine.contraction.network.output[::-1]))
    numbers = (sum(bit << ours.index(x) for x, bit in bits_of(n, theirs).items()) for n in range(len(segments)))
    errors = (_STEP_MARGIN * step * (1 + len(passes) / 2), made + added)
    return CompressedArray.of_segments([segments[n] for n in numbers], shape, *errors, quantiser.step), added
