"""Expectations in half precision on a GPU: their errors beside their estimates and their tolerances.

Each case is given too little memory for float32, then so little that it is compressed, and then the least that will do.
"""

import argparse
import itertools

import numpy as np

import qtensor_compress as qc
from benchmarks import common, errors
from benchmarks.expectations import energies, expectations

QUBITS = 26


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depths", type=int, nargs="*", default=[2, 8])
    parser.add_argument("--circuits", type=int, default=6, help="of each kind")
    arguments, rng, scores, refused = parser.parse_args(), np.random.default_rng(3), errors.Scores(), 0
    cases = itertools.chain(energies(QUBITS, rng, arguments.depths), expectations(QUBITS, rng, arguments.circuits))
    for name, call, scale in cases:
        exact = call(route="state", backend="cupy")
        for tolerance, share in itertools.product((1e-3, 1e-1), (0.7, 0.4, 0)):
            options = {"route": "state", "backend": "cupy_compressed", "tolerance": tolerance, "seed": scores.count}
            try:
                memory = int(share * exact.report.peak_bytes) or common.least_bytes(call, **options)
                result = call(memory=memory, **options)
            except (MemoryError, qc.AccuracyError):
                continue
            refused += any("half precision" in note for note in result.report.notes)
            if result.report.precision == "complex32":
                scores.add(
                    name + ", least" * (not share), abs(result.value - exact.value), tolerance * scale, result.report
                )
    scores.show()
    print(f"{refused} more began in half precision, and went on in float32")


if __name__ == "__main__":
    main()
