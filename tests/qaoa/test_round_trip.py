"""Gradients by the whole state: their noise, their memory, and the plans of earlier releases."""

import itertools
import re
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from qtensor_compress import Plan, qaoa
from qtensor_compress.circuits.gradients import sweeps
from qtensor_compress.devices import Device
from qtensor_compress.planning import choice
from qtensor_compress.qaoa import Problem
from tests.qaoa.reference import finite_differences, regular, with_fields

FIXTURES = Path(__file__).parents[1] / "stored" / "older"
ANGLES = ((0.4, 0.7), (0.5, -0.3))


def flat(result):
    return np.array([result.value, *result.d_gamma, *result.d_beta])


@pytest.mark.parametrize("problem", [regular(14), with_fields(13)], ids=["symmetric", "fields"])
def test_much_noise_leaves_no_bias(kernels, monkeypatch, problem):
    """With the dither left in, or the noise miscounted, the mean is off by many times its own error."""
    monkeypatch.setattr(sweeps, "affordable_noise", lambda *_: 0.3)
    job = (problem, *map(tuple, qaoa.fixed_angles(2)))
    options = {"route": "state", "backend": f"{kernels}_compressed", "compress_above": 9, "tolerance": 0.5}
    results = [qaoa.gradient(*job, seed=seed, **options) for seed in range(10)]
    assert all(result.report.ratio > 7 for result in results)
    errors = np.array([*map(flat, results)]) - finite_differences(*job)
    assert np.all(abs(errors.mean(axis=0)) < 4.5 * errors.std(axis=0, ddof=1) / len(errors) ** 0.5)


@pytest.mark.parametrize(
    ("gamma", "tolerance", "compress_above"),
    [((0.0, 0.0), 1e-2, 9), ((0.4, 0.7), 2e-5, 9), ((0.4, 0.7), 1e-2, 3)],
    ids=["constant blocks", "wide blocks", "tensors of less than a tile"],
)
def test_every_kind_of_block_has_its_dither_subtracted(kernels, gamma, tolerance, compress_above):
    job, options = (regular(14), gamma, ANGLES[1]), {"tolerance": tolerance, "compress_above": compress_above}
    result = qaoa.gradient(*job, route="state", backend=f"{kernels}_compressed", **options)
    assert result.report.compressed_tensors and result.report.tolerance_met
    assert np.linalg.norm(flat(result) - finite_differences(*job)) < 3 * result.report.error_estimate + 1e-5


@pytest.mark.parametrize(
    ("terms", "gamma"), [([range(12)], 0.4), ([*itertools.combinations(range(11), 4)], 0.02)], ids=["wide", "many"]
)
def test_the_estimate_holds_for_terms_of_high_order(terms, gamma):
    job = (Problem.from_terms((1.0, tuple(term)) for term in terms), (gamma,), (0.3,))
    options = {"route": "state", "backend": "numpy_compressed", "compress_above": 8}
    results, exact = [qaoa.gradient(*job, seed=seed, **options) for seed in range(12)], finite_differences(*job)
    errors = [np.linalg.norm((flat(r) - exact) / [1, 2, 1]) / r.report.error_estimate for r in results]
    assert all(result.report.compressed_tensors and not result.report.notes for result in results)
    assert 0.3 < np.sqrt(np.mean(np.square(errors))) < 1.7


def test_a_gradient_runs_in_little_more_than_the_least_memory_of_its_energy_in_planes(library, monkeypatch):
    monkeypatch.setattr(choice, "can_code", lambda _: False)
    job = (regular(24), *qaoa.fixed_angles(6))
    options = {"route": "state", "backend": f"{library}_compressed", "threads": 2}
    with pytest.raises(MemoryError) as refusal:
        qaoa.plan(*job, memory="2MiB", **options)
    least = int(1.3 * int(re.search(r"(\d+) bytes", str(refusal.value))[1]))
    result = qaoa.gradient(*job, memory=least, **options)
    assert result.report.peak_bytes <= least < (8 << 23) / 3 and not result.report.notes
    exact = qaoa.gradient(*job, route="state", backend=library)
    assert np.linalg.norm(flat(result) - flat(exact)) < 3 * result.report.error_estimate < 1.5e-3 * job[0].scale


@pytest.mark.parametrize("compress_above", [None, 15])
def test_a_state_that_is_made_again_gives_the_bits_of_one_that_is_kept(library, compress_above):
    job = (regular(20), *ANGLES)
    options = {"route": "state", "backend": library + "_compressed" * bool(compress_above), "threads": 1}
    options["plan"] = plan = qaoa.gradient_plan(*job, compress_above=compress_above, **options)
    kept, again = (qaoa.gradient(*job, memory=memory, **options) for memory in ("1GiB", plan.wanted_bytes - 1))
    assert plan.counts == (1,) and bool(again.report.compressed_tensors) == bool(compress_above)
    assert again.report.moved_bytes > kept.report.moved_bytes and again.report.peak_bytes < kept.report.peak_bytes
    assert np.array_equal(flat(again), flat(kept))


@pytest.mark.parametrize("stored", ["plan", "checkpoint"])
def test_a_job_with_a_retired_plan_is_planned_anew(tmp_path, stored):
    """Its round trip ended in a whole state."""
    graph = nx.empty_graph(14)  # circulant_graph orders its edges differently from NetworkX 3.6
    graph.add_edges_from((n, (n + offset) % 14) for n in range(14) for offset in (-1, -4, 1, 4))
    job = (Problem.maxcut(graph), *ANGLES)
    options = {"route": "state", "backend": "numpy_compressed", "compress_above": 10, "threads": 1, "memory": "2MiB"}
    if stored == "plan":
        options["plan"] = Plan.load(FIXTURES / "open_trip_plan.json")
        assert "out and back" in str(options["plan"])
    else:
        options["checkpoint"] = shutil.copytree(FIXTURES / "open_trip_checkpoint", tmp_path / "parts")
    result = qaoa.gradient(*job, **options)
    assert np.linalg.norm(flat(result) - finite_differences(*job)) < 3 * result.report.error_estimate
    assert result.report.compressed_tensors and bool(qaoa.gradient(*job, **options).report.resumed_parts) == (
        stored == "checkpoint"
    )


def test_a_plan_that_keeps_the_state_counts_both_ways_back():
    job, fractions = (regular(20), *qaoa.fixed_angles(4)), []
    kept = qaoa.gradient_plan(*job, route="state", threads=1)
    again = qaoa.gradient_plan(*job, route="state", threads=1, plan=kept, memory=kept.wanted_bytes - 1)
    assert (kept.counts, again.counts) == ((1,), (2,))
    assert 0.7 < kept.predicted_seconds / again.predicted_seconds < 0.9
    qaoa.gradient(*job, threads=1, plan=kept, progress=fractions.append)
    assert fractions == sorted(fractions) and fractions[-1] == pytest.approx(1)
    assert max(np.diff(fractions)) < 0.3 and sum(fraction > 0.99 for fraction in fractions) < len(fractions) / 3


def test_a_pass_of_too_many_layers_for_shared_memory_is_refused(emulated, monkeypatch):
    graph = nx.disjoint_union(nx.random_regular_graph(3, 14, seed=1), nx.path_graph(2))
    monkeypatch.setattr(Device, "shared_bytes", 66 << 10)
    with pytest.raises(ValueError, match=r"measures \d+ angles"):
        qaoa.gradient(graph, [0.1] * 24, [0.2] * 24, route="state", backend="cupy")
