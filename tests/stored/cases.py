"""Every kind of job that leaves a plan or a checkpoint, by the public names alone, with its exact result."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import cotengra
import numpy as np

import qtensor_compress as qc
from qtensor_compress import qaoa
from tests.qaoa import reference
from tests.stored.inputs import BETA, GAMMA, circuit, clique, maxcut, ring, terms, torus

SHOTS = 1000


class Case(NamedTuple):
    run: Callable
    plan: Callable
    #: From a result, its distance from the exact one, in the unit of the tolerance.
    error: Callable
    options: dict


def _options(**own):
    lossy = "compress_above" in own or "compressed_result" in own
    return {
        "backend": "numpy_compressed" if lossy else "numpy",
        "threads": 1,
        "memory": "64MiB",
        "tolerance": 1e-3,
    } | own


def _relative(value, exact):
    value = qc.decompress(value) if isinstance(value, qc.CompressedArray) else value
    return np.linalg.norm(np.ravel(value - exact)) / np.linalg.norm(np.ravel(exact))


def network(job, **options):
    exact = functools.cache(lambda: cotengra.array_contract(*job, optimize="greedy"))
    run, plan = functools.partial(qc.contract, *job), functools.partial(qc.plan, *job)
    return Case(run, plan, lambda result: _relative(result.value, exact()), _options(**options))


def exact_state(made):
    """With an axis for each qubit."""
    state = np.eye(1, 1 << made.qubits, dtype=complex).reshape((2,) * made.qubits)
    for gate in made.gates:
        axes = list(range(len(gate.qubits)))
        front = np.moveaxis(state, gate.qubits, axes)
        after = gate.matrix @ front.reshape(1 << len(axes), -1)
        state = np.moveaxis(after.reshape(front.shape), axes, gate.qubits)
    return state


def amplitudes(made, opened, **options):
    def error(result):
        return _relative(result.value, exact_state(made)[(..., *[1] * (made.qubits - opened))])

    job = (made, "1" * made.qubits, range(opened))
    return Case(
        functools.partial(qc.amplitude, *job), functools.partial(qc.circuits.plan, *job), error, _options(**options)
    )


def _qaoa(run, plan, job, error, options, *more):
    return Case(functools.partial(run, *job, *more), functools.partial(plan, *job), error, _options(**options))


def _weights(problem):
    return np.array([coefficient for coefficient, _ in problem.terms])


def energy(problem, layers, route, **options):
    job = (problem, GAMMA[:layers], BETA[:layers])
    exact = functools.cache(lambda: reference.energy(*job))

    def error(result):
        return abs(result.value - exact()) / problem.scale

    return _qaoa(qaoa.energy, qaoa.plan, job, error, {"route": route} | options)


def gradient(problem, layers, route, **options):
    job = (problem, GAMMA[:layers], BETA[:layers])
    exact = functools.cache(lambda: reference.finite_differences(*job))

    def error(result):
        off = np.array([result.value, *result.d_gamma, *result.d_beta]) - exact()
        off[1 : 1 + layers] /= np.sqrt(np.mean(_weights(problem) ** 2))
        return np.linalg.norm(off) / problem.scale

    return _qaoa(qaoa.gradient, qaoa.gradient_plan, job, error, {"route": route} | options)


def sample(problem, layers, **options):
    job = (problem, GAMMA[:layers], BETA[:layers])

    def error(result):
        """Of the mean cost, beyond four standard errors."""
        chances, costs = reference.probabilities(*job), reference.costs(problem)
        assert np.allclose(result.costs, costs[result.bits @ (1 << np.arange(problem.qubits)[::-1])])
        scatter = np.sqrt(chances @ (costs - chances @ costs) ** 2 / SHOTS)
        return max(0, abs(result.costs.mean() - chances @ costs) - 4 * scatter) / np.ptp(costs)

    return _qaoa(qaoa.sample, qaoa.sample_plan, job, error, options, SHOTS)


def probability(problem, layers, **options):
    job, outcomes = (problem, GAMMA[:layers], BETA[:layers]), np.arange(5, 1 << problem.qubits, 1001)

    def error(result):
        """Relative, since each of so few is far below any tolerance."""
        return _relative(result.value, reference.probabilities(*job)[outcomes]) / 4

    bits = outcomes[:, None] >> np.arange(problem.qubits)[::-1] & 1
    return _qaoa(qaoa.probability, qaoa.sample_plan, job, error, options, bits)


CUT = maxcut(ring(16, 1, 4))
FIELDS = terms([*ring(15, 1, 3), *((n,) for n in range(15))], 15)
WIDE = terms([*ring(15, 1, 3), range(0, 15, 2), (1, 5, 9), (4,)], 15)
#: Vertex 3 is in no edge.
SPARSE = maxcut([(0, 1), (1, 2), (2, 0), (2, 4), (4, 5), (5, 6), (6, 7)], weighted=True)
ORDERS = terms([(0,), (0, 1), (1, 2, 3), range(2, 10), (9, 10)], 11)
CLIQUE, SMALL_CLIQUE = maxcut(clique(14)), maxcut(clique(13))
LOSSY = {"compress_above": 11, "tolerance": 0.02}

CASES = {
    "network": network(torus(5, 2)),
    "network_sliced": network(torus(8), memory="800KiB"),
    "network_compressed": network(torus(6, 3), **LOSSY),
    "network_compressed_result": network(torus(4, 13), compressed_result=True, tolerance=0.05),
    "amplitude": amplitudes(circuit(14, 5), 0),
    "amplitudes_compressed": amplitudes(circuit(14, 5), 4, **LOSSY),
    "state": energy(CUT, 3, "state"),
    "state_compressed": energy(CUT, 3, "state", **LOSSY),
    "state_fields": energy(FIELDS, 2, "state"),
    "state_fields_compressed": energy(FIELDS, 2, "state", **LOSSY),
    "state_wide_term": energy(WIDE, 2, "state"),
    "cones": energy(maxcut(ring(14, 1, 3)), 2, "cones"),
    "cones_one_layer": energy(SPARSE, 1, "cones"),
    "cones_weighted": energy(SPARSE, 2, "cones"),
    "cones_orders": energy(ORDERS, 2, "cones"),
    "cones_compressed": energy(CLIQUE, 3, "cones", **LOSSY),
    "cones_sliced": energy(SMALL_CLIQUE, 2, "cones", memory=25_000),
    "adjoint": gradient(CUT, 2, "state"),
    "adjoint_compressed": gradient(CUT, 2, "state", **LOSSY),
    "adjoint_fields": gradient(FIELDS, 2, "state"),
    "adjoint_two_parts": gradient(CUT, 2, "state", memory=1_000_000),
    "adjoint_two_parts_compressed": gradient(FIELDS, 2, "state", memory=1_000_000, **LOSSY),
    "cone_tapes": gradient(SPARSE, 2, "cones"),
    "cone_tapes_orders": gradient(ORDERS, 2, "cones"),
    "cone_round_trip": gradient(CLIQUE, 2, "cones"),
    "cone_round_trip_compressed": gradient(CLIQUE, 3, "cones", **LOSSY),
    "cone_tape_sliced": gradient(CLIQUE, 2, "cones", memory=800_000, tolerance=1e-5),
    "cone_complex_steps": gradient(SMALL_CLIQUE, 2, "cones", memory=25_000),
    "sample": sample(CUT, 2),
    "sample_compressed": sample(FIELDS, 2, **LOSSY),
    "probability": probability(FIELDS, 2),
    "probability_compressed": probability(CUT, 2, **LOSSY),
}
