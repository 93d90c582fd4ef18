"""States that fit only with the entropy code and much noise."""

import dataclasses
import itertools

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress import qaoa
from qtensor_compress.planning import contraction as contractions
from tests.support.budgets import least_memory
from tests.support.reference import qaoa_energy

LARGE = (qaoa.Problem.maxcut(nx.random_regular_graph(3, 36, seed=0)), *qaoa.fixed_angles(8))
MIDDLING = (
    qaoa.Problem.maxcut(nx.random_regular_graph(3, 24, seed=1)),
    *np.random.default_rng(0).uniform(0, 1.2, (2, 5)),
)


def test_a_plan_takes_no_more_noise_than_its_budget_calls_for():
    plans = [qaoa.plan(*LARGE, route="state", machine="h100", memory=f"{gib}GiB") for gib in (70, 22, 17)]
    ample, less, least = (plan.contractions[0] for plan in plans)
    assert not ample.coded and less.coded and least.coded and ample.error < less.error < least.error
    assert "entropy-coded" in str(plans[2]) and least.part_bits[35] < 2
    assert qc.Plan.from_json(plans[2].to_json()).predicted_peak_bytes == plans[2].predicted_peak_bytes


def test_samples_do_not_take_the_noise_of_an_energys_plan():
    plan = qaoa.plan(*LARGE, route="state", machine="h100", memory="17GiB")
    with pytest.raises(MemoryError, match="The plan needs"):
        qaoa.sample_plan(*LARGE, machine="h100", memory="17GiB", plan=plan)


def test_noise_of_many_times_the_state_divides_out(library):
    """One tensor would lack a qubit, and its noise would not be white."""
    options = {"route": "state", "backend": f"{library}_compressed", "tolerance": 0.1}
    for seed in itertools.count():
        job = (qaoa.Problem.maxcut(nx.random_regular_graph(3, 20, seed)), *qaoa.fixed_angles(4))
        plan = qaoa.plan(*job, compress_above=14, **options)
        plain = dataclasses.replace(plan.contractions[0], partial_error=0.005)
        if 18 in plain.tensor_errors:
            break
    coarse = dataclasses.replace(plain, coded=True, error=1.8)
    assert 18 not in coarse.tensor_errors and coarse.coded_sizes == {19}
    runs = [
        qaoa.energy(*job, plan=dataclasses.replace(plan, contractions=(coarse,)), seed=n, **options) for n in range(40)
    ]
    errors = np.array([run.value for run in runs]) - qaoa_energy(*job)
    assert abs(errors.mean()) < 0.5 * runs[0].report.error_estimate and runs[0].report.ratio > 5
    assert errors.std() == pytest.approx(runs[0].report.error_estimate, rel=0.4)


@pytest.mark.parametrize("surprise", [None, "spills", "starts again"])
def test_the_least_memory_is_kept(library, monkeypatch, surprise):
    options = {"route": "state", "backend": f"{library}_compressed", "tolerance": 0.01, "threads": 1}
    exact, memory = (
        qaoa.energy(*MIDDLING, route="state", backend=library),
        least_memory(qaoa.plan, *MIDDLING, **options),
    )
    if surprise:
        bits, memory = contractions.coded_bits_per_part, memory + 4096 * len(surprise)
        monkeypatch.setattr(contractions, "coded_bits_per_part", lambda error: bits(error) - 0.9)
    result = qaoa.energy(*MIDDLING, memory=memory, host_memory="16MiB" if surprise == "spills" else 0, **options)
    report = result.report
    assert (
        report.peak_bytes <= memory < exact.report.peak_bytes / 9
        and abs(result.value - exact.value) < 3 * report.error_estimate
    )
    assert bool(report.spilled_bytes) == (surprise == "spills") and bool(report.notes) == (surprise == "starts again")


def test_a_distribution_with_much_noise(library):
    problem, options = qaoa.Problem.labs(22), {"backend": f"{library}_compressed", "tolerance": 0.02, "threads": 1}
    job = (problem, [0.01, 0.02, 0.03], [-0.2, -0.19, -0.16])
    exact = qaoa.distribution(*job, backend=library)
    found = qaoa.distribution(*job, memory=least_memory(qaoa.distribution_plan, *job, **options), **options)
    assert found.report.ratio > 9 and found.optimum == exact.optimum and found.probabilities.min() >= 0
    for own, other in ((found.value, exact.value), (found.optimum_probability, exact.optimum_probability)):
        assert abs(own - other) < 3 * own.error_estimate


@pytest.mark.gpu
def test_half_precision_adds_no_bias_to_coarse_noise():
    """A rounding whose error follows its values by a part in 10,000 would move this energy by 0.02."""
    job = (nx.random_regular_graph(3, 30, seed=0), *qaoa.fixed_angles(8))
    runs = [qaoa.energy(*job, route="state", backend="cupy_compressed", memory="330MiB", seed=n) for n in range(10)]
    assert runs[0].report.precision == "complex32" and runs[0].report.ratio > 15
    exact = qaoa.energy(*job, route="state", backend="cupy").value
    assert np.mean([run.value for run in runs]) == pytest.approx(exact, abs=0.004)
