"""Wide amplitudes on the GPU, beside bucket elimination with cupy.einsum and beside cotengra on CuPy.

A network file is JSON: ``arrays`` (values as [re, im]), ``tensors`` (array number and labels), ``order`` and ``sliced``
(labels fixed to 0). Without files, a QAOA amplitude on 56 qubits at depth 3 is made here.
"""

import argparse
import dataclasses
import json
from pathlib import Path

import cupy
import numpy as np

import qtensor_compress as qc
from benchmarks import common
from qtensor_compress.network.network import binarise
from qtensor_compress.planning.search import orders


def read(path):
    content = json.loads(Path(path).read_text())
    values, sliced = [np.array(array) @ [1, 1j] for array in content["arrays"]], set(content["sliced"])
    arrays = [values[n][tuple(0 if x in sliced else slice(None) for x in term)] for n, term in content["tensors"]]
    inputs = [[x for x in term if x not in sliced] for _, term in content["tensors"]]
    present = {x for term in inputs for x in term}
    return binarise(arrays, inputs, (), [x for x in content["order"] if x in present])


def made_here():
    """The baselines get the order that our planner finds."""
    network = common.amplitude_network(common.cubic(56), *qc.qaoa.fixed_angles(3))
    order = qc.plan(*network, backend="cupy").contractions[0].tree.elimination_order()
    return dataclasses.replace(binarise(*network), order=order)


def buckets(arrays, inputs, order):
    """As QTensor does it: one einsum for each label."""
    turn = {label: n for n, label in enumerate(order)}
    waiting = [[] for _ in range(len(order) + 1)]
    for array, term in zip(arrays, inputs, strict=True):
        waiting[min((turn[x] for x in term), default=-1)].append((array, term))
    for bucket in waiting[:-1]:
        labels = sorted({x for _, term in bucket for x in term}, key=turn.get)
        operands = [item for array, term in bucket for item in (array, [labels.index(x) for x in term])]
        bucket.clear()
        if operands:
            waiting[turn[labels[1]] if labels[1:] else -1].append(
                (cupy.einsum(*operands, range(1, len(labels))), labels[1:])
            )
        del operands
    return np.prod([complex(array) for array, _ in waiting[-1]])


def with_cotengra(binary, arrays):
    """From the given order, with its subtrees reconfigured."""
    tree = common.cotengra_tree(binary.network, orders.from_elimination(binary.network, binary.order))
    tree.subtree_reconfigure_(seed=0)
    return lambda: complex(tree.contract(arrays))


def measure(name, binary):
    network = (binary.arrays, binary.network.inputs, (), binary.order)
    arrays = [cupy.asarray(array, np.complex64) for array in binary.arrays]
    exact, reports = None, {}

    def ours(label, **options):
        def run():
            result = qc.contract(*network, **options)
            reports.setdefault(label, result.report)
            return complex(result.value)

        return run

    width = qc.plan(*network, backend="cupy").contractions[0].tree.width
    lossy = {"backend": "cupy_compressed", "tolerance": 1e-2, "compress_above": width - 4}
    runs = {
        "einsum buckets": lambda: buckets(arrays, binary.network.inputs, binary.order),
        "cotengra": with_cotengra(binary, arrays),
        "ours, never lossy": ours("ours, never lossy", backend="cupy"),
        "ours, compressed": ours("ours, compressed", **lossy, estimate=False),
    }
    for label, run in runs.items():
        run()
        with common.watched_memory(True) as memory:
            value = run()
        exact = exact or value
        seconds = common.median_seconds(run, True, 3 if label in reports else 1)
        row = f"{name:14} {label:18} {seconds * 1e3:8.1f} ms {memory.peak_bytes / 2**30:6.2f} GiB"
        row += f"  off by {abs(value / exact - 1):.1e}"
        if report := reports.get(label):
            row += f"  ratio {report.ratio:.2f}, {report.slices} slice, planning {report.plan_seconds:.2f} s"
            row += f", predicted {report.predicted_seconds * 1e3:.1f} ms"
            row += f", {report.moved_bytes / 2**30:.1f} GiB moved, {value:.6e}"
        print(row, flush=True)
    report = qc.contract(*network, **lossy).report
    print(
        f"{name:14} estimate {report.error_estimate / abs(exact):.1e}, in {report.estimate_seconds * 1e3:.1f} ms",
        *report.notes,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    files = parser.parse_args().files
    print(common.describe(True))
    for path in files:
        measure(path.stem, read(path))
    if not files:
        measure("n56, p = 3", made_here())


if __name__ == "__main__":
    main()
