"""A compressed state's energy: its error beside its estimate and its tolerance, for many problems and angles."""

import argparse
import itertools

import numpy as np

from benchmarks import errors
from qtensor_compress import qaoa
from qtensor_compress.qaoa.problem import typical_weight
from qtensor_compress.qaoa.starts import first_angles


def schedules(problem, depth, rng):
    """Good angles, and those that a search or a landscape also visits."""
    gamma, beta = first_angles(problem, depth, True)
    yield from ((gamma, beta), (gamma, -beta), (gamma / 10, beta), (gamma, beta / 10))
    yield gamma * (1 + rng.normal(size=depth) / 2), beta * (1 + rng.normal(size=depth) / 2)
    yield rng.uniform(0, np.pi, depth) / typical_weight(problem), rng.uniform(0, np.pi / 2, depth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    backend, rng, scores = parser.parse_args().backend, np.random.default_rng(3), errors.Scores()
    for (name, problem), depth in itertools.product(errors.problems().items(), (1, 2, 3, 6, 12)):
        for angles in schedules(problem, depth, rng):
            exact = qaoa.energy(problem, *angles, route="state", backend=backend).value
            for tolerance in errors.TOLERANCES:
                result = qaoa.energy(problem, *angles, seed=scores.count, **errors.lossy(backend, tolerance))
                scores.add(name, abs(result.value - exact), tolerance * problem.scale, result.report)
    scores.show()


if __name__ == "__main__":
    main()
