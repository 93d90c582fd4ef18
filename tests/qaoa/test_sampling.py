"""Samples and probabilities against an independent state vector."""

import functools

import networkx as nx
import numpy as np
import pytest
from scipy import stats

from qtensor_compress import qaoa
from qtensor_compress.qaoa import Problem
from qtensor_compress.storage import ledger
from tests.qaoa import reference

ANGLES = (0.4, 0.7), (0.5, 0.3)
PROBLEMS = {
    "one qubit": Problem.from_terms([(1, [0])]),
    "idle vertices": Problem.from_edges([(3, 1, 1), (1, 4, -2)], range(6)),
    "small": reference.with_fields(7),
    "symmetric": reference.regular(18, weighted=True),
    "fields": reference.with_fields(17),
}


@functools.cache
def exact(name):
    return reference.probabilities(PROBLEMS[name], *ANGLES)


def indices(bits):
    return bits @ (1 << np.arange(bits.shape[1]))[::-1]


def all_strings(qubits):
    return (np.arange(1 << qubits)[:, None] >> np.arange(qubits)[::-1] & 1).astype(np.uint8)


def assert_drawn_from(bits, chances):
    """Chi-squared tests, on strings grouped by their probability, by their first bits and by their last."""
    order, everything = np.argsort(chances), np.arange(len(chances))
    by_chance = np.empty(len(chances), int)
    by_chance[order] = (np.cumsum(chances[order]) - chances[order]) * 64
    for groups in (by_chance, everything * 64 // len(chances), everything % 64):
        wanted = np.bincount(groups, chances) * len(bits)
        seen = np.bincount(groups[indices(bits)], minlength=len(wanted))
        assert stats.chisquare(seen[wanted > 0], wanted[wanted > 0]).pvalue > 1e-4


@pytest.mark.parametrize("name", PROBLEMS)
def test_samples_follow_the_distribution(library, name):
    samples = qaoa.sample(PROBLEMS[name], *ANGLES, 20000, backend=library)
    assert_drawn_from(samples.bits, exact(name))
    assert_drawn_from(samples.bits[:5000], exact(name))
    assert samples.costs == pytest.approx(reference.costs(PROBLEMS[name])[indices(samples.bits)])
    assert [int(text, 2) for text in samples.strings] == indices(samples.bits).tolist()
    assert samples.report.peak_bytes <= samples.report.predicted_peak_bytes
    assert not ledger.held()


@pytest.mark.parametrize("name", PROBLEMS)
def test_probabilities_match(library, name):
    result = qaoa.probability(PROBLEMS[name], *ANGLES, all_strings(PROBLEMS[name].qubits), backend=library)
    assert abs(result.value - exact(name)).sum() < 1e-5


@pytest.mark.parametrize("name", ["symmetric", "fields"])
@pytest.mark.parametrize("tolerance", [1e-3, 5e-2])
def test_the_estimate_bounds_the_total_variation(library, name, tolerance):
    options = {"backend": f"{library}_compressed", "compress_above": 14, "tolerance": tolerance}
    result = qaoa.probability(PROBLEMS[name], *ANGLES, all_strings(PROBLEMS[name].qubits), **options)
    distance, report = abs(result.value - exact(name)).sum() / 2, result.report
    assert report.compressed_tensors and report.ratio > 1.7
    assert report.error_estimate / 7 < distance < report.error_estimate < tolerance
    assert_drawn_from(qaoa.sample(PROBLEMS[name], *ANGLES, 20000, **options).bits, result.value)


def test_a_state_larger_than_the_budget_is_sampled(library):
    problem, budget = reference.regular(24), 40 << 20
    options = {"backend": f"{library}_compressed", "memory": budget, "tolerance": 1e-2}
    samples = qaoa.sample(problem, *ANGLES, 20000, **options)
    assert samples.report.peak_bytes <= budget < samples.report.dense_peak_bytes
    mean = qaoa.energy(problem, *ANGLES, route="cones", backend="numpy").value
    assert abs(samples.costs.mean() - mean) < 4 * stats.sem(samples.costs)


def test_the_cuda_kernels_give_the_distribution(emulated):
    problem = reference.regular(14)
    samples = qaoa.sample(problem, [0.4], [0.5], 5000, backend="cupy_compressed", compress_above=10)
    assert samples.report.device == "gpu" and samples.report.compressed_tensors
    assert_drawn_from(samples.bits, reference.probabilities(problem, [0.4], [0.5]))


def test_the_seed_decides_the_samples():
    first, same, other = (qaoa.sample(PROBLEMS["idle vertices"], *ANGLES, 50, seed=n).strings for n in (1, 1, 2))
    assert first == same != other


def test_one_string_gives_one_number():
    assert qaoa.probability(PROBLEMS["small"], *ANGLES, "0110100").value == pytest.approx(
        exact("small")[0b0110100], 1e-4
    )


def test_without_terms_or_layers_every_string_is_as_likely():
    assert_drawn_from(qaoa.sample(nx.empty_graph(3), *ANGLES, 2000).bits, np.full(8, 1 / 8))
    assert qaoa.probability(nx.path_graph(3), [], [], "010").value == 1 / 8


def test_a_checkpoint_gives_the_samples_back(tmp_path):
    first, again = (qaoa.sample(PROBLEMS["small"], *ANGLES, 50, checkpoint=tmp_path) for _ in range(2))
    assert again.report.resumed_parts and again.strings == first.strings


@pytest.mark.parametrize(
    ("shots", "error"), [(0, ValueError), (10**15, ValueError), (2.5, TypeError), (True, TypeError)]
)
def test_bad_shots_are_refused(shots, error):
    with pytest.raises(error, match="shots"):
        qaoa.sample(PROBLEMS["small"], *ANGLES, shots)


@pytest.mark.parametrize("qubits", [50, 100])
def test_a_state_that_cannot_fit_is_refused(qubits):
    with pytest.raises(MemoryError):
        qaoa.sample(reference.regular(qubits), *ANGLES, 10, backend="numpy")


def test_the_bound_holds_where_all_noise_is_in_phase():
    job, strings = (nx.cycle_graph(16), [np.pi / 2], [np.pi / 4]), np.arange(1 << 16)[:, None] >> np.arange(16) & 1
    lossy = qaoa.probability(*job, strings, backend="numpy_compressed", compress_above=10)
    distance = np.abs(lossy.value - qaoa.probability(*job, strings, backend="numpy").value).sum() / 2
    assert 0.75 * lossy.report.error_estimate < distance <= lossy.report.error_estimate
