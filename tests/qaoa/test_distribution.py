"""Distributions against an independent state vector."""

import functools
import math
import pickle

import numpy as np
import pytest

from qtensor_compress import AccuracyError, qaoa
from qtensor_compress.circuits.histograms.lattice import Lattice
from qtensor_compress.qaoa import Problem
from qtensor_compress.storage import ledger
from tests.qaoa import reference, test_labs
from tests.support.budgets import least_memory

ANGLES = (0.4, 0.7), (0.5, 0.3)
PROBLEMS = {
    "one qubit": Problem.from_terms([(1, [0])]),
    "idle vertices": Problem.from_edges([(3, 1, 1), (1, 4, -2), (0, 2, 0)], range(6)),
    "decimals": Problem.from_edges([(0, 1, 0.1), (1, 2, 0.2), (0, 2, 0.3), (2, 3, 1.25)], range(4)),
    "few weights": reference.regular(6, weighted=True),
    "cubic": reference.regular(16),
    "weighted": reference.regular(16, weighted=True),
    "fields": reference.with_fields(15),
    "labs": Problem.labs(16),
}


def angles_of(name):
    return (test_labs.GAMMA, test_labs.BETA) if name == "labs" else ANGLES


@functools.cache
def exact(name):
    """Each string's cost and probability, in the order of the costs."""
    costs = reference.costs(PROBLEMS[name])
    order = np.argsort(costs)
    return costs[order], reference.probabilities(PROBLEMS[name], *angles_of(name), costs)[order]


def run(name, **options):
    return qaoa.distribution(PROBLEMS[name], *angles_of(name), **options)


def by_entry(name, found):
    costs, chances = exact(name)
    entries = np.searchsorted(found.highs + found.cost_error + 1e-12, costs)
    assert (found.lows[entries] - found.cost_error - 1e-12 <= costs).all()
    return np.bincount(entries), np.bincount(entries, chances)


def exact_cvar(name, alpha, maximize):
    costs, chances = (own[:: -1 if maximize else 1] for own in exact(name))
    return np.diff(np.minimum(np.cumsum(chances), alpha), prepend=0) @ costs / alpha


def deviations(name, found):
    """Each figure's error, in its own estimates."""
    costs, chances = exact(name)
    pairs = [
        (found.optimum_probability, chances[np.abs(costs - costs[-1 if found.maximize else 0]) < 1e-9].sum()),
        (found.mean(), chances @ costs),
        (found.mean(lambda cost: 1 / (20 + cost**2)), chances @ (1 / (20 + costs**2))),
        (found.cvar(0.3), exact_cvar(name, 0.3, found.maximize)),
    ]
    return np.array([(ours - theirs) / (ours.error_estimate + 1e-14) for ours, theirs in pairs])


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_dense_state_matches(library, name):
    for maximize in (False, True):
        found = run(name, maximize=maximize, backend=library)
        counts, chances = by_entry(name, found)
        assert found.counts.tolist() == counts.tolist() and found.binned == (name in ("weighted", "fields"))
        assert np.abs(found.probabilities - chances).sum() < 3e-6
        assert found.optimum == pytest.approx(exact(name)[0][-1 if maximize else 0], abs=found.cost_error + 1e-12)
        assert np.abs(deviations(name, found)).max() < 4
        assert found.cvar(1) == pytest.approx(found.value) and found.value.error_estimate < 2e-4
    assert found.report.peak_bytes <= found.report.predicted_peak_bytes and not ledger.held()


@pytest.mark.parametrize("name", ["cubic", "fields", "labs"])
def test_a_compressed_state_matches_and_repeats(kernels, name):
    options = {"backend": f"{kernels}_compressed", "compress_above": 11, "tolerance": 0.02}
    found, again = run(name, **options), run(name, **options)
    counts, chances = by_entry(name, found)
    assert found.report.ratio > 5 and 1e-4 < found.report.error_estimate < 0.01
    assert found.counts.tolist() == counts.tolist()
    assert found.probabilities.min() >= 0 and found.probabilities.sum() == pytest.approx(1, abs=1e-12)
    assert np.abs(np.cumsum(found.probabilities - chances)).max() < 3 * found.report.error_estimate
    assert np.abs(deviations(name, found)).max() < 4
    assert again.probabilities.tolist() == found.probabilities.tolist()


def test_error_bars_hold_and_means_are_unbiased():
    """The worst cuts are far rarer than the noise, so clipping them at zero would show as a bias."""
    options = {"backend": "numpy_compressed", "compress_above": 13, "tolerance": 0.02}
    runs = [run("cubic", seed=seed, **options) for seed in range(60)]
    assert min(found.report.ratio for found in runs) > 5
    costs, chances = exact("cubic")
    rare = [found.mean(lambda cost: cost == 0) for found in runs]
    scores = np.array([deviations("cubic", found) for found in runs])
    assert np.abs(scores.mean(axis=0)).max() < 0.5 and scores.std(axis=0) == pytest.approx(1, abs=0.35)
    assert min(rare) < 0 and abs(np.mean(rare) - chances[costs == 0].sum()) < rare[0].error_estimate / 2
    assert {found.optimum for found in runs} == {costs[-1]} and min(found.probabilities.min() for found in runs) == 0


def test_the_published_labs_figures_are_met(library):
    found = qaoa.distribution(Problem.labs(14), test_labs.GAMMA, test_labs.BETA, backend=library)
    assert (found.maximize, found.optimum, found.counts[0]) == (False, 19, 72)
    assert found.optimum_probability == pytest.approx(0.094200071, rel=2e-6)
    assert found.mean(lambda cost: 14**2 / 2 / cost) == pytest.approx(2.2565356083, rel=2e-6)


def test_few_bins_keep_the_optimum_apart_and_widen_the_errors():
    coarse, fine = run("cubic", bins=6), run("cubic")
    assert coarse.maximize and coarse.binned and len(coarse.costs) == 6
    assert (coarse.optimum, coarse.optimum_probability) == (fine.optimum, fine.optimum_probability)
    assert coarse.value.error_estimate > 0.1 and np.abs(deviations("cubic", coarse)).max() < 4


def test_a_share_within_the_optimum_has_its_cost():
    found = run("cubic")
    assert found.cvar(found.optimum_probability / 2) == found.cvar(1e-300) == found.optimum
    assert found.cvar(1e-300).error_estimate == 0
    assert pickle.loads(pickle.dumps(found.value)).error_estimate == found.value.error_estimate > 0


def test_optima_that_rounding_parts_stay_together():
    """Vertex 0 cuts either its first edge or its two others, which weigh as much together."""
    first, second = math.e / 10, math.pi / 10
    edges = [(0, 1, first + second), (0, 2, first), (0, 3, second), (1, 2, 7), (1, 3, 5), (2, 4, 0.5**0.5)]
    problem = Problem.from_edges(edges, range(5))
    costs, found = reference.costs(problem), qaoa.distribution(problem, *ANGLES)
    assert found.counts[-1] == (costs > costs.max() - 1e-12).sum() == 4 and found.lows[-1] < found.highs[-1]
    assert "4 strings tie" in found.report.notes[0] and not found.binned
    assert found.mean(np.sqrt) == pytest.approx(reference.probabilities(problem, *ANGLES) @ np.sqrt(abs(costs)))


@pytest.mark.parametrize(
    ("coefficients", "weights"),
    [([0.5, -1.5], [1, -3]), ([0.1, 0.25, 0.1 + 0.2], [2, 5, 6]), ([1e9, 7, 1e-30], [10**9, 7, 0]), ([3e-200], [1])],
)
def test_multiples_of_a_unit_are_exact(coefficients, weights):
    lattice = Lattice.of(np.array(coefficients))
    assert lattice.weights.tolist() == weights and lattice.rounding == 0


def test_idle_qubits_and_no_layers_are_uniform():
    found = qaoa.distribution(Problem.from_edges([(0, 1, 1), (1, 2, 1)], range(70)), [], [])
    assert found.probabilities == pytest.approx([0.25, 0.5, 0.25]) and found.counts.tolist() == [2**68, 2**69, 2**68]
    found = qaoa.distribution(Problem.from_terms([(0, [0])], 2.5), *ANGLES)
    assert (found.costs.tolist(), found.counts.tolist(), found.optimum_probability) == ([2.5], [2], 1)
    assert found.cvar(0.5) == found.value == 2.5


def test_the_least_budget_is_kept_with_the_scratch_in_it(library):
    job = (reference.regular(20, weighted=True), *ANGLES)
    options = {"backend": f"{library}_compressed", "bins": 40000, "tolerance": 0.01}
    memory = least_memory(qaoa.distribution, *job, **options)
    found = qaoa.distribution(*job, memory=memory, **options)
    assert found.report.compressed_tensors and 24 * 40000 < found.report.peak_bytes <= memory
    assert found.value == pytest.approx(qaoa.energy(*job).value, abs=4 * found.value.error_estimate)


@pytest.mark.parametrize("compress_above", [None, 15])
def test_a_spilled_state_gives_the_same_bits(library, compress_above):
    job, memory = (reference.regular(24 if compress_above else 22), [0.4], [0.3]), (3 if compress_above else 8) << 20
    options = {"backend": f"{library}_compressed" if compress_above else library, "compress_above": compress_above}
    plan = qaoa.distribution_plan(*job, memory=memory, host_memory="64MiB", **options)
    spilled = qaoa.distribution(*job, plan=plan, memory=memory, host_memory="64MiB", **options)
    whole = qaoa.distribution(*job, plan=plan, **options)
    assert spilled.report.spilled_bytes > 0 == whole.report.spilled_bytes and spilled.report.peak_bytes <= memory
    assert bool(spilled.report.compressed_tensors) == bool(compress_above) and not ledger.held()
    assert spilled.probabilities.tolist() == whole.probabilities.tolist()
    assert spilled.value == pytest.approx(qaoa.energy(*job).value, abs=4 * spilled.value.error_estimate)


def test_a_missed_tolerance_is_remedied():
    options = {"backend": "numpy_compressed", "compress_above": 11}
    loose = qaoa.distribution_plan(PROBLEMS["cubic"], *ANGLES, tolerance=0.05, **options)
    found = run("cubic", plan=loose, tolerance=1e-3, **options)
    assert "tighter bounds" in found.report.notes[0]
    assert found.report.compressed_tensors and found.report.error_estimate < 5e-4
    found = run("labs", tolerance=1e-10)
    assert found.report.precision == "complex128"
    assert np.abs(found.probabilities - by_entry("labs", found)[1]).sum() < 1e-11
    with pytest.raises(AccuracyError, match="would do") as failure:
        run("few weights", tolerance=1e-20)
    assert failure.value.value == pytest.approx(np.dot(*exact("few weights")))


def test_a_plan_a_checkpoint_and_progress_serve(tmp_path):
    plan, done = qaoa.plan(PROBLEMS["cubic"], *ANGLES, route="state"), []
    first = run("cubic", plan=plan, checkpoint=tmp_path, progress=done.append)
    again = run("cubic", checkpoint=tmp_path, maximize=False)
    assert (first.report.resumed_parts, again.report.resumed_parts, done[-1]) == (0, 1, 1)
    assert again.probabilities.tolist() == first.probabilities.tolist() and again.optimum == 0
    with pytest.raises(ValueError, match="checkpoint"):
        run("cubic", checkpoint=tmp_path, bins=5)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda found: found.cvar(0), ValueError, "alpha is the share"),
        (lambda found: found.cvar(1.5), ValueError, "at most 1"),
        (lambda found: found.cvar(math.nan), ValueError, "cannot be nan"),
        (lambda found: found.cvar("0.1"), TypeError, "alpha must be a number"),
        (lambda found: found.mean(np.sum), ValueError, r"one value for each cost.*\(2,\), not \(\)"),
        (lambda found: found.mean(lambda cost: 1j * cost), TypeError, "real numbers"),
        (lambda found: found.mean(np.log), ValueError, "nan at the cost -1"),
        (lambda found: found.mean(math.exp), TypeError, "array of costs"),
        (lambda found: found.mean(2), TypeError, "takes a function"),
        (lambda _: run("cubic", route="cones"), ValueError, "needs the whole state"),
        (lambda _: run("cubic", route="fast"), ValueError, "auto or state"),
        (lambda _: run("cubic", bins=2), ValueError, "bins must be between 3"),
        (lambda _: run("cubic", bins=10.0), TypeError, "whole number"),
        (lambda _: run("cubic", maximize="no"), TypeError, "maximize must be"),
        (lambda _: qaoa.distribution(reference.regular(70), *ANGLES), MemoryError, "70 qubits"),
        (lambda _: qaoa.distribution_plan([(1.0, [])], *ANGLES), ValueError, "nothing to plan"),
    ],
)
def test_bad_input_is_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call(run("one qubit"))
