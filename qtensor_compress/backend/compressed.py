"""The backend that QTensor's simulators call. It records their steps, and contracts when they ask for the result."""

import contextlib
import functools
import math
import operator
import threading
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..options import Options, check_scale
from ..report import Report, Result
from .deferred import Deferred, Recording
from .estimated import TOTALS, Account, Estimated, Slices
from .expectation import is_expectation
from .network import Feynman, HostTensor, fingerprint, first_labels, open_labels, read_feynman, read_gate
from .shared_arrays import check_arrays
from .totals import Totals

_BACKEND_OF_DEVICE = {"auto": "auto", "cpu": "numpy_compressed", "gpu": "cupy_compressed"}
#: A sum of slices meets the tolerance if that is this many of its estimates.
_SIGMAS = 3


class CompressedBackend:
    """A QTensor contraction backend that keeps a memory budget and an accuracy.

    ``device`` is ``auto``, ``cpu`` or ``gpu``, and ``options`` are those of :class:`~qtensor_compress.Options`.
    ``tolerance`` is a fraction of ``scale``: by default of 1 for a term of an energy, and else of the result's norm.
    A result has an ``error_estimate``, and so has the energy or amplitude that the host makes of results.

    ``report`` describes the last contraction (``None`` before the first), and ``totals`` all since :meth:`reset`.
    Threads may share a backend: their contractions take turns, so ``memory`` holds for all of them together.
    A pickled copy has the same options, and totals of its own.
    """

    report: Report | None
    totals: Totals

    def __init__(self, device: str = "auto", *, scale: float | None = None, **options: Any) -> None:
        if device not in _BACKEND_OF_DEVICE:
            raise ValueError(f"device must be one of {', '.join(_BACKEND_OF_DEVICE)}, not {device!r}.")
        if device != "auto" and "backend" in options:
            raise ValueError("Give device or backend, not both.")
        check_scale(scale)
        self.options = Options.of(**{"backend": _BACKEND_OF_DEVICE[device], **options})
        self.scale = scale
        self._begin([])

    def _begin(self, originals: list[str]) -> None:
        """Results name the backend that made them, and those that it is a copy of, wherever they are sent."""
        self._turn, self._names = threading.RLock(), [*originals, uuid.uuid4().hex]
        self.reset()

    def reset(self) -> None:
        """Forget the report and the totals."""
        with self._turn:
            self.report, self.totals = None, Totals()
            TOTALS[self._names[-1]] = self.totals

    def gen_report(self, show: bool = False) -> str:
        """The totals as text. QTensor prints this under ``profile=True``."""
        with self._turn:
            text = str(self.totals)
        if show:
            print(text)
        return text

    def get_sliced_buckets(
        self, buckets: Sequence[Sequence[Any]], data_dict: Mapping[Any, Any], slice_dict: Mapping[Any, Any]
    ) -> list[list[Any]]:
        # The releases keep our answer in place of their network, and hand it back for the next Feynman slice.
        sliced = _SlicedBuckets(buckets.source if isinstance(buckets, _SlicedBuckets) else buckets)
        tensors = [tensor for bucket in sliced.source for tensor in bucket]
        if any(isinstance(tensor.data, Deferred) for tensor in tensors):
            raise ValueError("These buckets have been sliced already. Slice a fresh copy of the network.")
        feynman = read_feynman(tensors, data_dict, slice_dict)
        network = Recording([], open_labels(tensors, slice_dict), feynman, self._contract)
        for bucket in sliced.source:
            sliced.append([])
            for tensor in bucket:
                gate, variables = read_gate(tensor, data_dict, slice_dict)
                data = Deferred(network, 1 << len(network.gates), frozenset(gate.labels))
                network.gates.append(gate)
                sliced[-1].append(tensor.copy(indices=variables, data=data))
        check_arrays(tensors, data_dict)
        return sliced

    def process_bucket(self, bucket: Sequence[Any], no_sum: bool = False) -> Any:
        product = _product(bucket)
        return _tensor(bucket, product if no_sum or not product.labels else product.summed([min(product.labels)]))

    def process_bucket_merged(self, ixs: Iterable[Any], bucket: Sequence[Any], no_sum: bool = False) -> Any:
        return _tensor(bucket, _product(bucket).summed(() if no_sum else map(int, ixs), merged=True))

    def get_result_data(self, result: Any) -> np.ndarray:
        """Contract. The result is a NumPy array, whatever the device."""
        return result.data.value if isinstance(result.data, Deferred) else np.asarray(result.data)

    def _run(self, gates: list[HostTensor], output: list[int], name: str) -> Result:
        # This brings in the compilers, which making a backend should not wait for.
        from ..cluster.records import CheckpointError
        from ..driver.contraction import contract, contract_expectation

        options: dict[str, Any] = dict(vars(self.options), scale=self.scale, start=first_labels(gates))
        # A seed for each network keeps the errors of an energy's terms independent, whatever order they come in.
        options["seed"] = self.options.seed ^ int(name[:7], 16)
        if self.options.checkpoint is not None:
            options["checkpoint"] = Path(self.options.checkpoint, name)
        inputs = [gate.labels for gate in gates]
        order = sorted({label for labels in inputs for label in labels}.difference(output))
        network = ([gate.array for gate in gates], inputs, output, order)
        if not output and is_expectation(gates):
            # A checkpoint may hold the same cone as an amplitude. If not, that attempt gives the error.
            with contextlib.suppress(CheckpointError):
                return contract_expectation(*network, **options)
        result: Result = contract(*network, **options)
        return result

    def _contract(self, gates: list[HostTensor], output: list[int], feynman: Feynman | None) -> Estimated:
        name = fingerprint(gates, output)
        with self._turn:
            result = self._run(gates, output, name)
            self.report = report = result.report
            self.totals.add(report, name)
        # The host adds up scalars in the precision that it gets them in.
        value = np.asarray(result.value, dtype=None if output else complex)
        error, slices = math.nan if report.error_estimate is None else report.error_estimate, None
        if feynman and self.options.estimate:
            rounding = math.hypot(report.float32_estimate or 0, np.finfo(value.dtype).eps * _norm(value))
            settle = None if feynman.number else functools.partial(self._settle, feynman.gates, output)
            slices = Slices(fingerprint(feynman.gates, output), feynman.slices, 1 << feynman.number, rounding, settle)
        return Estimated.of(value, Account({name: error} if error else {}, frozenset(self._names), slices, single=True))

    def _settle(self, gates: list[HostTensor], output: list[int], total: Estimated, error: float) -> Estimated:
        """Slices that cancel leave their errors in a smaller sum. The network is then contracted as one."""
        from ..driver.attempt import checked_tolerance

        scale = self.scale or (1.0 if not output and is_expectation(gates) else _norm(total))
        if _SIGMAS * error <= checked_tolerance(self.options) * scale:
            return total
        assert total.account
        with self._turn:
            whole = self._contract(gates, output, None)
            self.totals.withdraw(total.account.errors)
            assert self.report
            self.report.notes.append("The sum of the Feynman slices missed the tolerance, so it was computed as one.")
        return Estimated.of(whole.reshape(total.shape), whole.account)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_turn", "report", "totals")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._begin(state["_names"])

    def __repr__(self) -> str:
        defaults = vars(Options())
        given = {name: value for name, value in vars(self.options).items() if value != defaults[name]}
        given |= {} if self.scale is None else {"scale": self.scale}
        return f"CompressedBackend({', '.join(f'{name}={value!r}' for name, value in given.items())})"


class _SlicedBuckets(list[list[Any]]):
    def __init__(self, source: Sequence[Sequence[Any]]) -> None:
        self.source = source


def _norm(values: np.ndarray) -> float:
    from ..driver.attempt import norm

    return norm(np.asarray(values))


def _product(bucket: Sequence[Any]) -> Deferred:
    factors = [tensor.data for tensor in bucket]
    if not all(isinstance(factor, Deferred) for factor in factors):
        raise TypeError("A bucket holds a tensor that did not come from this backend's get_sliced_buckets.")
    product: Deferred = functools.reduce(operator.mul, factors)
    return product


def _tensor(bucket: Sequence[Any], data: Deferred) -> Any:
    """A tensor of the host's own class. The host routes it by its first index, so they ascend."""
    variables = {int(variable): variable for tensor in bucket for variable in tensor.indices}
    return bucket[0].copy(name="E", indices=[variables[label] for label in sorted(data.labels)], data=data)
