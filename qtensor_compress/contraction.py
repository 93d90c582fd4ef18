"""``contract`` and ``plan``, for any tensor network."""

import dataclasses
import functools
import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .devices import open_device
from .driver.attempt import norm
from .driver.background import in_background
from .driver.job import Job, digest
from .driver.pilot import tail_bits
from .driver.solve import plan_only, solve
from .execution import results
from .execution.engine import Engine
from .execution.inputs import Inputs
from .execution.work import Task, Work
from .options import Options, check_scale
from .planning.demand import Demand, Limits
from .planning.forecast import bits_per_part
from .planning.network import Binary, binarise
from .planning.plan import Plan
from .report import Report, Result
from .storage.packed import CompressedArray, compress
from .storage.store import Tensor

#: How much larger a result's relative error is first taken to be than its intermediates', since its sums cancel.
_GROWTH_OF_ONE, _GROWTH_OF_MANY = 12, 4


class _NetworkJob(Job):
    route = "network"

    def __init__(self, binary: Binary, scale: float | None, keep: bool = False) -> None:
        check_scale(scale)
        self.binary, self._scale, self.keep = binary, scale, keep
        self._shape = (binary.network.digest, binary.order, scale is None, keep)
        self.structure = (*self._shape, binary.start)
        self.finish, self.linear = results.dense, not keep and len(binary.network.output) <= results.DOUBLE_BITS

    def _held_bytes(self, limits: Limits, error: float) -> int:
        bits = len(self.binary.network.output)
        return (16 if bits <= results.DOUBLE_BITS else 8) << bits

    def demands(self, limits: Limits, tolerance: float) -> list[Demand]:
        network = self.binary.network
        many = len(network.output) > 2
        error = tolerance / (1 if self._scale else _GROWTH_OF_MANY if many else _GROWTH_OF_ONE)
        held = self._held_bytes(limits, error) if limits.machine.kind == "cpu" else 0
        order, start, repeats = self.binary.order, self.binary.start, 2 if many else 3
        pilot = functools.partial(tail_bits, self.binary.arrays)
        return [Demand(network, error, order, 1, repeats, self.keep, result_bytes=held, start=start, pilot=pilot)]

    def prepare(self, plan: Plan) -> tuple[Inputs, list[Task]]:
        return Inputs(self.binary.arrays, plan.contractions[0].uploaded), [Task(0, np.arange(len(self.binary.arrays)))]

    def identity(self) -> str:
        return digest(self._shape, self._scale, arrays=self.binary.arrays)

    def result(self, values: list[Any]) -> Any:
        return self.binary.restore(values[0])

    def scale(self, values: list[Any]) -> float:
        return self._scale or norm(values[0])


class _Kept(NamedTuple):
    packed: CompressedArray
    size: float
    #: Of all roundings together, if the steps after each kept its share of the norm.
    made_error: float
    #: ``None`` if only the result was rounded, so that its error is known.
    sketch: np.ndarray | None


def _keep(shape: tuple[int, ...], engine: Engine, tensor: Tensor) -> _Kept:
    size = math.ldexp(math.sqrt(tensor.squared_norm), tensor.exponent)
    packed, added = results.compressed(engine, tensor, shape)
    error = math.hypot(size * math.sqrt(sum(noise for noise, _, _ in engine.noise)), math.sqrt(added))
    return _Kept(packed, size, error, results.sketch(engine, tensor) if len(engine.noise) > tensor.packed else None)


class _CompressedJob(_NetworkJob):
    """The result is never dense, so seeds are compared by its sketch."""

    def __init__(self, binary: Binary, scale: float | None, options: Options) -> None:
        super().__init__(binary, scale, keep=True)
        if math.prod(binary.shape) != 1 << len(binary.network.output):
            raise ValueError(f"A compressed result needs sizes that are powers of two, not {binary.shape}.")
        if options.checkpoint is not None or options.mpi or options.executor is not None:
            raise ValueError("A compressed result is made in one part, so checkpoint, mpi and executor do not apply.")
        self.finish, self._lossy = functools.partial(_keep, binary.shape), options.lossy

    def _held_bytes(self, limits: Limits, error: float) -> int:
        return int(bits_per_part(error / 4 * self._lossy) / 2 * 2 ** len(self.binary.network.output))

    def result(self, values: list[Any]) -> Any:
        return values[0].packed

    def scale(self, values: list[Any]) -> float:
        return self._scale or values[0].size

    def again(self, work: Work, seed: int) -> Work:
        return dataclasses.replace(super().again(work, seed), finish=results.sketch)

    def contribution(self, task: int, value: Any) -> Any:
        return value.sketch if isinstance(value, _Kept) else value

    def known_error(self, values: list[Any]) -> float | None:
        return values[0].made_error if values[0].sketch is None else None

    def least_error(self, values: list[Any]) -> float:
        return values[0].made_error


def _written(arrays: Iterable[Any], options: Options) -> list[Any]:
    """Arrays on the GPU are read on the current stream, which does not wait for ``options.stream``."""
    arrays = list(arrays)
    if options.stream is not None and any(hasattr(array, "__cuda_array_interface__") for array in arrays):
        open_device(options.device, stream=options.stream).synchronize()
    return arrays


def _job(binary: Binary, scale: float | None, compressed_result: bool, options: Options) -> tuple[Job, Options]:
    if not compressed_result:
        return _NetworkJob(binary, scale), options
    if options.lossy and options.compress_above is None:
        options = dataclasses.replace(options, compress_above=max(0, len(binary.network.output) - 3))
    return _CompressedJob(binary, scale, options), options


def contract(
    arrays: Iterable[Any],
    inputs: Iterable[Iterable[Hashable]],
    output: Iterable[Hashable],
    order: Iterable[Hashable] | None = None,
    *,
    start: Iterable[Hashable] = (),
    scale: float | None = None,
    compressed_result: bool = False,
    wait: bool = True,
    **options: Any,
) -> Any:
    """Multiplies ``arrays``, whose axes carry the labels in ``inputs``, and sums every label not in ``output``.

    Returns a ``Result`` whose value is a NumPy array with one axis for each output label: complex128 or, beyond
    65,536 elements, complex64 if that can hold it. With ``compressed_result`` it is a ``CompressedArray``.
    ``order`` is an elimination order for the planner to consider. It also considers the order of ``arrays`` as a
    circuit's time order; if they are shuffled, give the labels on which the circuit begins as ``start``.
    The tolerance is relative to the result's norm, or to ``scale``. With ``wait=False`` a ``Future`` of the result
    comes back at once; leave the arrays alone until then.
    """

    def run(settings: Options) -> Result:
        binary = binarise(_written(arrays, settings), inputs, output, order, start)
        if any(array.size == 0 for array in binary.arrays):
            zeros = np.zeros(binary.shape, np.complex64 if compressed_result else complex)
            return Result(compress(zeros, 0) if compressed_result else zeros, Report())
        job, settings = _job(binary, scale, compressed_result, settings)
        return solve([job], settings)

    checked = Options.of(**options)
    return run(checked) if wait else in_background(run, checked)


def contract_expectation(
    arrays: Iterable[Any],
    inputs: Iterable[Iterable[Hashable]],
    output: Iterable[Hashable],
    order: Iterable[Hashable],
    *,
    start: Iterable[Hashable],
    scale: float | None = None,
    **options: Any,
) -> Result:
    """``contract``, for a circuit that is its own mirror image around its Z gates."""
    settings = Options.of(**options)
    job = _NetworkJob(binarise(_written(arrays, settings), inputs, output, order, start), scale)
    job.may_vanish = True
    return solve([job], settings)


def plan(
    arrays: Iterable[Any],
    inputs: Iterable[Iterable[Hashable]],
    output: Iterable[Hashable],
    order: Iterable[Hashable] | None = None,
    *,
    start: Iterable[Hashable] = (),
    scale: float | None = None,
    compressed_result: bool = False,
    **options: Any,
) -> Plan:
    """What ``contract`` would do, with nothing allocated. Pass it back as ``plan=`` to skip the search."""
    settings = Options.of(**options)
    binary = binarise(_written(arrays, settings), inputs, output, order, start)
    job, settings = _job(binary, scale, compressed_result, settings)
    return plan_only([job], settings)
