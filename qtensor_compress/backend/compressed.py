"""The backend that QTensor's simulators call. It records their steps, and contracts when they ask for the result."""

import functools
import operator
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..options import Options, check_scale
from ..report import Report
from .deferred import Deferred, Network
from .expectation import is_expectation
from .network import Gate, fingerprint, first_labels, open_labels, read_gate
from .totals import Totals

_BACKEND_OF_DEVICE = {"auto": "auto", "cpu": "numpy_compressed", "gpu": "cupy_compressed"}


class CompressedBackend:
    """A QTensor contraction backend that keeps a memory budget and an accuracy.

    ``device`` is ``auto``, ``cpu`` or ``gpu``, and ``options`` are those of :class:`~qtensor_compress.Options`.
    ``tolerance`` is a fraction of ``scale``: by default of 1 for a term of an energy, and else of the result's norm.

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
        self._turn = threading.RLock()
        self.reset()

    def reset(self) -> None:
        """Forget the report and the totals."""
        with self._turn:
            self.report, self.totals = None, Totals()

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
        network = Network([], open_labels(tensors, slice_dict), self._contract)
        for bucket in sliced.source:
            sliced.append([])
            for tensor in bucket:
                gate, variables = read_gate(tensor, data_dict, slice_dict)
                data = Deferred(network, 1 << len(network.gates), frozenset(gate.labels))
                network.gates.append(gate)
                sliced[-1].append(tensor.copy(indices=variables, data=data))
        return sliced

    def process_bucket(self, bucket: Sequence[Any], no_sum: bool = False) -> Any:
        product = _product(bucket)
        return _tensor(bucket, product if no_sum or not product.labels else product.summed([min(product.labels)]))

    def process_bucket_merged(self, ixs: Iterable[Any], bucket: Sequence[Any], no_sum: bool = False) -> Any:
        return _tensor(bucket, _product(bucket).summed(() if no_sum else map(int, ixs), merged=True))

    def get_result_data(self, result: Any) -> np.ndarray:
        """Contract. The result is a NumPy array, whatever the device."""
        return np.asarray(result.data)

    def _contract(self, gates: list[Gate], output: list[int]) -> np.ndarray:
        # This brings in the compilers, which making a backend should not wait for.
        from ..contraction import contract, contract_expectation

        name = fingerprint(gates, output)
        options = dict(vars(self.options))
        # A seed for each network keeps the errors of an energy's terms independent, whatever order they come in.
        options["seed"] = self.options.seed ^ int(name[:7], 16)
        if self.options.checkpoint is not None:
            options["checkpoint"] = Path(self.options.checkpoint, name)
        expectation = not output and is_expectation(gates)
        if self.scale is not None:
            options["scale"] = self.scale
        elif expectation:
            # A term near zero needs no relative accuracy.
            options |= {"scale": 1.0} if self.options.lossy else {"estimate": False}
        inputs = [gate.labels for gate in gates]
        order = sorted({label for labels in inputs for label in labels}.difference(output))
        with self._turn:
            result = (contract_expectation if expectation else contract)(
                [gate.array for gate in gates], inputs, output, order, start=first_labels(gates), **options
            )
            self.report = result.report
            self.totals.add(result.report, name)
        # The host adds up scalars in the precision that it gets them in.
        return np.asarray(result.value, dtype=None if output else complex)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_turn", "report", "totals")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _turn=threading.RLock())
        self.reset()

    def __repr__(self) -> str:
        defaults = vars(Options())
        given = {name: value for name, value in vars(self.options).items() if value != defaults[name]}
        given |= {} if self.scale is None else {"scale": self.scale}
        return f"CompressedBackend({', '.join(f'{name}={value!r}' for name, value in given.items())})"


class _SlicedBuckets(list[list[Any]]):
    def __init__(self, source: Sequence[Sequence[Any]]) -> None:
        self.source = source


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
