"""A compressed gradient's error beside its estimate and its tolerance, on problems of many kinds."""

import argparse
import itertools

import numpy as np

from benchmarks import errors
from qtensor_compress import qaoa
from qtensor_compress.qaoa.problem import typical_weight
from qtensor_compress.qaoa.starts import first_angles


def vector(result, problem):
    return np.array([result.value, *result.d_gamma / typical_weight(problem), *result.d_beta])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    backend, rng, scores = parser.parse_args().backend, np.random.default_rng(1), errors.Scores()
    for name, problem in errors.problems().items():
        for depth, spread in itertools.product((2, 4, 8), (0, 0.5)):
            start = first_angles(problem, depth, True)
            job = (problem, *(angles * (1 + spread * rng.normal(size=depth)) for angles in start))
            exact = vector(qaoa.gradient(*job, route="state", backend=backend), problem)
            for tolerance in errors.TOLERANCES:
                result = qaoa.gradient(*job, seed=scores.count, **errors.lossy(backend, tolerance))
                error = np.linalg.norm(vector(result, problem) - exact)
                scores.add(name, error, tolerance * problem.scale, result.report)
    scores.show()


if __name__ == "__main__":
    main()
