"""``contract`` and ``plan``, for any tensor network."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ..devices import open_device
from ..network.network import Binary, binarise
from ..options import SIGMAS, Options
from ..planning.plan import Plan
from ..report import Report, Result
from ..storage.packed import compress
from .background import in_background
from .compressed_job import CompressedJob
from .job import Job
from .network_job import NetworkJob
from .runner import plan_only
from .solve import solve


def _written(arrays: Iterable[Any], options: Options) -> Iterable[Any]:
    """Arrays on the GPU are read on the current stream, which does not wait for ``options.stream``."""
    arrays = arrays if isinstance(arrays, str) else list(arrays)
    if options.stream is not None and any(hasattr(array, "__cuda_array_interface__") for array in arrays):
        open_device(options.device, stream=options.stream).synchronize()
    return arrays


def _job(binary: Binary, scale: float | None, compressed_result: bool, options: Options) -> tuple[Job, Options]:
    if not compressed_result:
        return NetworkJob(binary, scale), options
    if options.lossy and options.compress_above is None:
        options = dataclasses.replace(options, compress_above=max(0, len(binary.network.output) - 3))
    return CompressedJob(binary, scale, options), options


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
    job = NetworkJob(binarise(_written(arrays, settings), inputs, output, order, start), scale or 1.0)
    job.unitary, job.margin = True, SIGMAS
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
