"""Takes a finished tensor off the device: dense, compressed, or as a sketch."""

import contextlib
import math
from collections.abc import Iterable, Iterator

import numpy as np

from ..codec.format import Quantiser
from ..devices import CpuDevice
from ..planning.forecast import piece_bits
from ..planning.program import extraction
from ..storage import canonical
from ..storage.packed import CompressedArray, encode_with
from ..storage.store import Tensor
from .engine import Engine
from .norms import normalised
from .pieces import bits_of

DOUBLE_BITS = 16  # results up to this size are complex128
_FLOAT32_EXPONENT = 90
_SKETCH_ROWS, _SKETCH_COLUMNS, _SKETCHED_AT_ONCE = 8, 512, 1 << 13


def scaled(values: np.ndarray, exponent: int) -> np.ndarray:
    """``values`` times 2^exponent, in place if they are many and float32 can hold the result."""
    if values.size <= 1 << DOUBLE_BITS or abs(exponent) > _FLOAT32_EXPONENT:
        values = values.astype(np.complex128, copy=False)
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
    """On the host, with the squared error that encoding it again added.

    Most values are multiples of the tensor's step already. Those of constant blocks are not, and are rounded where the
    new order of axes breaks their blocks up.
    """
    exponent = normalised(tensor)[1]
    check_storable(2.0 ** min(max(exponent, -1000), 1000) * bool(tensor.squared_norm))
    quantiser = Quantiser.near(math.ldexp(tensor.view.step, tensor.exponent))
    host, rows, payloads, added = CpuDevice(), [], [], 0.0
    with contextlib.closing(pieces(engine, tensor)) as run:  # type: ignore[type-var]
        for piece in run:
            packed = encode_with(host, np.ldexp(piece.view(np.float32), exponent).view(np.complex64), quantiser)
            own_rows, payload = canonical.export(packed)
            added += packed.squared_error
            rows.append(own_rows)
            payloads.append(payload)
    squared_error = engine.noise[-1][0] * math.ldexp(tensor.squared_norm, 2 * tensor.exponent) if tensor.packed else 0.0
    facts = (shape, quantiser.step * 2, squared_error + added, quantiser.step)
    return canonical.assemble(host, *facts, np.concatenate(rows), payloads), added
