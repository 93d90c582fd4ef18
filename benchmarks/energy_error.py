"""A compressed state's expectation: its error beside its estimate and its tolerance, for many circuits and angles.

Each case runs with a few seeds, both in planes and with the most noise that its tolerance allows, entropy-coded.
"""

import argparse
import itertools
from unittest import mock

import numpy as np

from benchmarks import errors
from benchmarks.expectations import energies, expectations
from qtensor_compress.driver import planner
from qtensor_compress.planning.choice import _Chooser

SEEDS = 4


def coarsest(chooser, tree, sliced, lossy):
    """A state this small takes less room than the kernels' buffers, so no budget would call for its coarsest plan."""
    if chooser._may_code and (found := chooser._fitted(tree, sliced, chooser.limits.compress_above, True, False, True)):
        yield found
    else:
        yield from WAYS["planes"](chooser, tree, sliced, lossy)


WAYS = {"planes": _Chooser._candidates, "coarsest": coarsest}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--depths", type=int, nargs="*", default=[1, 3, 12, 100])
    arguments, rng = parser.parse_args(), np.random.default_rng(3)
    cases = [*energies(errors.QUBITS, rng, arguments.depths), *expectations(errors.QUBITS, rng, 3)]
    exact = [call(route="state", backend=arguments.backend).value for _, call, _ in cases]
    for way, candidates in WAYS.items():
        tolerances = itertools.cycle((1e-2, 1e-3, 1e-3, 1e-4, 1e-2))
        scores, widths, ratios = errors.Scores(), [], []
        with (
            mock.patch.object(_Chooser, "_candidates", candidates),
            mock.patch.object(planner, "_cache", type(planner._cache)(lambda _: 1)),
        ):
            for (name, call, scale), value, tolerance in zip(cases, exact, tolerances, strict=False):
                options = errors.lossy(arguments.backend, tolerance)
                results = [call(seed=scores.count + n, **options) for n in range(SEEDS)]
                for result in results:
                    scores.add(name, abs(result.value - value), tolerance * scale, result.report)
                if (report := results[0].report).compressed_tensors:
                    widths.append(
                        report.error_estimate / np.sqrt(np.mean([(own.value - value) ** 2 for own in results]))
                    )
                    ratios.append(report.ratio)
        print(f"{way}: {len(widths)} cases, at a median ratio of {np.median(ratios):.1f}")
        scores.show()
        print(
            f"the median estimate is {np.median(widths):.2f} times the root mean square of a case's errors", flush=True
        )


if __name__ == "__main__":
    main()
