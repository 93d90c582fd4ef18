"""An amplitude at a quarter of its dense peak, beside cotengra's slicing under the same budget."""

import argparse
import time

import cotengra
import numpy as np

import qtensor_compress as qc
from benchmarks import common

TIMED_SECONDS = 3


def with_cotengra(network, budget, xp):
    """Seconds for all slices, scaled up from those that fit in TIMED_SECONDS, their count, and the search's time."""
    arrays, inputs, _ = network
    terms = [[cotengra.get_symbol(label) for label in term] for term in inputs]
    start = time.perf_counter()
    search = cotengra.HyperOptimizer(["greedy"], max_repeats=32, minimize="combo", optlib="random", parallel=False)
    tree = search.search(terms, [], {label: 2 for term in terms for label in term}).subtree_reconfigure(maxiter=100)
    # A pairwise step holds its operand, a transposed copy and its result.
    tree.slice_(target_size=budget // (3 * 8), allow_outer=False)
    tree.subtree_reconfigure_(maxiter=100)
    search_seconds = time.perf_counter() - start
    arrays = [xp.asarray(array, np.complex64) for array in arrays]
    complex(tree.contract_slice(arrays, 0))
    start, done = time.perf_counter(), 0
    while done < tree.nslices and time.perf_counter() - start < TIMED_SECONDS:
        complex(tree.contract_slice(arrays, done))
        done += 1
    return (time.perf_counter() - start) * tree.nslices / done, tree.nslices, search_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    gpu = parser.parse_args().gpu
    library = "cupy" if gpu else "numpy"
    print(common.describe(gpu))
    for name, qubits, depth in (("deep", 30 if gpu else 24, 8), ("shallow", 72 if gpu else 48, 3)):
        network = common.amplitude_network(common.cubic(qubits), *qc.qaoa.fixed_angles(depth))
        exact = qc.contract(*network, backend=library)
        budget = exact.report.predicted_peak_bytes // 4
        result = qc.contract(*network, backend=f"{library}_compressed", memory=budget, tolerance=1e-2)
        report, (theirs, slices, search) = result.report, with_cotengra(network, budget, common.array_module(gpu))
        ours = report.seconds + report.estimate_seconds
        print(
            f"{name:8} {qubits} qubits, p = {depth}, {budget / 2**20:.0f} MiB: ours {ours:.2f} s with its estimate "
            f"({report.slices} slices, ratio {report.ratio:.1f}, off by {abs(result.value / exact.value - 1):.1e}); "
            f"cotengra {theirs:.3g} s ({slices} slices): {theirs / ours:.3g}x; "
            f"searching took us {report.plan_seconds:.1f} s and cotengra {search:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
