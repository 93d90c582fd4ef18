"""The budget is kept, or the job is refused; and whatever happens, the next job is right."""

import concurrent.futures
import gc
import re

import networkx as nx
import numpy as np
import psutil
import pytest

import qtensor_compress as qc
from qtensor_compress import devices
from qtensor_compress.circuits import state_network
from qtensor_compress.driver import planner
from qtensor_compress.planning import contraction
from qtensor_compress.planning.cost import forecast
from qtensor_compress.storage import ledger
from tests.support.processes import run_python
from tests.support.reference import einsum, noise, qaoa_energy, random_circuit, relative_error

GRAPH, ANGLES = nx.random_regular_graph(3, 22, seed=3), qc.qaoa.fixed_angles(6)


@pytest.fixture(scope="module")
def exact():
    return qc.qaoa.energy(GRAPH, *ANGLES, backend="numpy", route="state").value


@pytest.fixture(autouse=True)
def nothing_stays_and_the_next_job_is_right():
    devices.gpu._forget_finished()  # or an earlier test's arrays would go when this one opens the GPU
    gc.collect()
    before = ledger.held()
    yield
    assert ledger.held() == before
    small = qc.qaoa.Problem.maxcut(nx.petersen_graph())
    assert qc.qaoa.energy(small, *ANGLES, backend="numpy").value == pytest.approx(qaoa_energy(small, *ANGLES), abs=1e-5)


def test_ample_memory_gives_an_exact_run_and_little_a_compressed_one(library, exact):
    ample = qc.qaoa.energy(GRAPH, *ANGLES, backend=f"{library}_compressed", route="state").report
    assert (ample.compressed_tensors, ample.error_estimate) == (0, 0)
    assert ample.peak_bytes == pytest.approx(ample.predicted_peak_bytes, rel=0.15)
    tight = qc.qaoa.energy(GRAPH, *ANGLES, backend=f"{library}_compressed", memory="8MiB")
    assert tight.report.peak_bytes <= 8 << 20 < tight.report.dense_peak_bytes
    assert tight.report.ratio > 4
    assert abs(tight.value - exact) < 3 * tight.report.error_estimate < 0.05


@pytest.mark.parametrize("seed", range(6))
def test_slicing_keeps_any_budget_exactly(library, seed):
    network = random_circuit(seed, 18, 7, seed % 3)
    budget = max(qc.plan(*network, backend=library).predicted_peak_bytes // (2 + seed), 900_000)
    result = qc.contract(*network, backend=library, memory=budget)
    assert result.report.peak_bytes <= result.report.predicted_peak_bytes <= budget
    assert result.report.predicted_peak_bytes <= 1.15 * result.report.peak_bytes
    assert not result.report.notes
    assert relative_error(result.value, einsum(*network)) < 1e-4


def test_one_byte_too_little_names_the_need(library):
    graph = nx.LCF_graph(22, [5, -5], 11)  # random graphs differ between releases of NetworkX
    options = {"backend": library, "route": "state"}
    with pytest.raises(MemoryError, match=r"needs .* \(\d+ bytes\)") as refusal:
        qc.qaoa.energy(graph, *ANGLES, memory="1MiB", **options)
    need = int(re.search(r"(\d+) bytes", str(refusal.value))[1])
    with pytest.raises(MemoryError, match=f"{need} bytes"):
        qc.qaoa.energy(graph, *ANGLES, memory=need - 1, **options)
    assert qc.qaoa.energy(graph, *ANGLES, memory=need, **options).report.peak_bytes <= need


@pytest.mark.parametrize(("opened", "memory"), [(18, "3MiB"), (18, 1), (10, 1)])
def test_memory_that_a_refusal_names_is_enough(opened, memory):
    network = random_circuit(0, 20, 8, opened)
    with pytest.raises(MemoryError, match="This needs") as refusal:
        qc.plan(*network, backend="numpy", memory=memory)
    need = int(re.search(r"(\d+) bytes", str(refusal.value))[1])
    assert qc.plan(*network, backend="numpy", memory=need).predicted_peak_bytes <= need


def test_slow_cones_are_refused_before_most_are_planned(monkeypatch):
    searched, choose = [], planner.choose
    monkeypatch.setattr(planner, "choose", lambda *arguments: searched.append(0) or choose(*arguments))
    graph = nx.random_regular_graph(3, 36, seed=0)
    with pytest.raises(MemoryError, match=r"By state: This needs .* By cones: .* would take .* needs no slicing"):
        qc.qaoa.plan(graph, *qc.qaoa.fixed_angles(8), machine="v100", memory="64MiB")
    assert len(searched) < 10


def test_refusal_names_a_tolerance_that_fits():
    options = {"machine": "h100", "memory": "2.5GiB", "route": "state"}
    graph = nx.random_regular_graph(3, 30, seed=1)
    with pytest.raises(MemoryError, match="A tolerance of") as refusal:
        qc.qaoa.plan(graph, *ANGLES, tolerance=1e-12, **options)
    tolerance = float(re.search(r"tolerance of (\S+) would", str(refusal.value))[1])
    assert qc.qaoa.plan(graph, *ANGLES, tolerance=tolerance, **options).compressed_tensors


def test_hopeless_job_is_refused_with_nothing_allocated():
    graph = nx.random_regular_graph(10, 800, seed=0)
    graph.add_edges_from((0, other) for other in range(1, 122))
    with pytest.raises(MemoryError, match="No memory or tolerance helps"):
        qc.qaoa.plan(graph, *qc.qaoa.fixed_angles(3))


def test_data_that_compress_worse_than_planned_recover(library, monkeypatch):
    monkeypatch.setattr(contraction, "bits_per_part", lambda error, tail: forecast.bits_per_part(error, tail + 9))
    arrays, inputs, output = random_circuit(3, 20, 14, 20)
    network = (arrays + [np.ones(2)] * 20, inputs + [[label] for label in output], [])
    result = qc.contract(*network, backend=f"{library}_compressed", memory="4MiB", compress_above=16, tolerance=0.05)
    assert "compressed worse than planned" in result.report.notes[0]
    assert result.report.peak_bytes <= 4 << 20
    assert relative_error(result.value, einsum(*network)) < 0.15


@pytest.fixture
def least_state():
    """A state, which cannot be sliced, and its options with the memory that a refusal names."""

    def make():
        job = (nx.random_regular_graph(3, 24, seed=0), *np.random.default_rng(0).uniform(0, 1.2, (2, 5)))
        options = {"backend": "numpy_compressed", "route": "state", "threads": 1}
        with pytest.raises(MemoryError) as refused:
            qc.qaoa.plan(*job, memory="4MiB", **options)
        return job, options | {"memory": int(re.search(r"(\d+) bytes", str(refused.value))[1])}

    planner._cache.clear()
    yield make
    planner._cache.clear()


def test_the_memory_that_a_refusal_names_bears_a_hopeful_sample(least_state, monkeypatch):
    monkeypatch.setattr(state_network.StateNetwork, "tail_bits", lambda *_: 0.8)
    job, options = least_state()
    assert qc.qaoa.energy(*job, **options).report.peak_bytes <= options["memory"]


def test_a_state_that_compresses_far_worse_than_planned_is_refused_with_the_cause(least_state, monkeypatch):
    monkeypatch.setattr(contraction, "coded_bits_per_part", lambda _: 0.5)
    job, options = least_state()
    with pytest.raises(MemoryError, match=r"compressed worse than planned. This needs"):
        qc.qaoa.energy(*job, **options)


def test_a_state_recovers_with_what_little_room_there_is(least_state):
    job, options = least_state()
    faults = [ledger.OverBudget("The data did not fit.")]

    def progress(_):
        if faults:
            raise faults.pop()

    report = qc.qaoa.energy(*job, progress=progress, **options).report
    assert "compressed worse than planned" in report.notes[0] and report.peak_bytes <= options["memory"]


@pytest.mark.parametrize(("suffix", "memory"), [("", "200MiB"), ("_compressed", "16MiB")])
def test_spilling_keeps_both_budgets(library, suffix, memory):
    job = (nx.random_regular_graph(3, 26, seed=0), *qc.qaoa.fixed_angles(3))
    exact = qc.qaoa.energy(*job, backend="numpy", route="cones").value
    result = qc.qaoa.energy(*job, backend=library + suffix, memory=memory, host_memory="400MiB", route="state")
    report = result.report
    assert report.spilled_bytes > 0
    assert report.peak_bytes <= report.budget_bytes
    assert 0 < report.host_peak_bytes <= 400 << 20
    assert not report.notes
    assert result.value == pytest.approx(exact, abs=0.039 if suffix else 1e-5)


def test_interrupt_in_mid_run_leaves_nothing(library):
    def progress(fraction):
        if fraction > 0.5:
            assert any("compressed tensors" in holding.live for holding in ledger.held().values())
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        qc.qaoa.energy(GRAPH, *ANGLES, backend=f"{library}_compressed", compress_above=16, progress=progress)


def test_jobs_run_in_the_background_side_by_side(library, exact):
    options = {"backend": f"{library}_compressed", "compress_above": 16}
    futures = [qc.qaoa.energy(GRAPH, *ANGLES, wait=False, **options) for _ in range(3)]
    assert all(isinstance(future, concurrent.futures.Future) for future in futures)
    assert {future.result().value for future in futures} == {qc.qaoa.energy(GRAPH, *ANGLES, **options).value}


def test_memory_and_ratio_stay_flat_over_many_energies(library):
    graph, seen = nx.random_regular_graph(3, 16, seed=0), []
    for turn in range(200):
        gamma = ANGLES[0] + 0.01 * np.sin(turn)
        report = qc.qaoa.energy(
            graph, gamma, ANGLES[1], backend=f"{library}_compressed", compress_above=12, route="state"
        ).report
        if turn % 50 == 49:
            free = devices.GpuDevice().free_bytes() if library == "cupy" else 0
            seen.append((psutil.Process().memory_info().rss, report.ratio, free))
    rss, ratios, free = np.array(seen).T
    assert rss[-1] - rss[0] < 4 << 20
    assert 1 < ratios.min() <= ratios.max() < 1.05 * ratios.min()
    assert free[-1] >= free[0] - (4 << 20)


def interleaved_pair():
    random = np.random.default_rng(0)
    arrays = [noise(random, (2,) * 20).astype(np.complex64) for _ in range(2)]
    return (
        arrays,
        [list(range(20)), [x + 100 * (x % 2) for x in range(20)]],
        [x + y for x in range(1, 20, 2) for y in (0, 100)],
    )


def test_interleaved_pair_fits_its_prediction(library):
    network = interleaved_pair()
    peak = qc.plan(*network, backend=library).predicted_peak_bytes
    pool = devices.GpuDevice().xp.get_default_memory_pool() if library == "cupy" else None
    try:
        if pool:
            pool.free_all_blocks()
            pool.set_limit(pool.total_bytes() + peak)
        result = qc.contract(*network, backend=library, memory=peak)
    finally:
        if pool:
            pool.set_limit(0)
    assert not result.report.notes
    assert relative_error(result.value, einsum(*network)) < 1e-5


@pytest.mark.parametrize(
    ("prelude", "cause"),
    [
        ("sys.modules['cupy'] = None", "CuPy is not installed"),
        ("os.environ['CUDA_VISIBLE_DEVICES'] = ''", "CUDA found no"),
    ],
)
def test_missing_gpu_is_named_and_nothing_runs_instead(prelude, cause):
    done = run_python(
        f"import os, sys; {prelude}; import qtensor_compress as qc; print(qc.contract([1], [''], '', backend='cupy'))"
    )
    assert not done.stdout
    assert f"The GPU was asked for, but {cause}" in done.stderr


def test_fork_works_until_the_gpu_is_used(library):
    done = run_python(f"""
import multiprocessing, networkx, qtensor_compress as qc
def job(_):
    return qc.qaoa.energy(networkx.cycle_graph(18), [0.4], [0.3], route="state", backend="{library}").report.device
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.map(job, [0]), job(0), flush=True)
""")
    assert done.stdout == ("['cpu'] cpu\n" * 2 if library == "numpy" else "['gpu'] gpu\n")
    assert ("spawn" in done.stderr) == (library == "cupy")


def test_a_slow_route_is_announced_when_the_quick_one_just_misses_the_budget(monkeypatch):
    monkeypatch.setattr(planner, "LONGEST_SEARCH_SECONDS", 0.5)
    with pytest.warns(RuntimeWarning, match=r"by cones, because .* By state: This needs \d"):
        qc.qaoa.plan(nx.dodecahedral_graph(), *qc.qaoa.fixed_angles(6), backend="numpy", memory="2MiB")


def test_a_run_that_spills_leaves_room_for_the_scratch_of_its_products(library):
    graph, random = nx.random_regular_graph(4, 72, seed=1), np.random.default_rng(1)
    network = ([noise(random, (2,) * 4) for _ in graph], [[*map(frozenset, graph.edges(v))] for v in graph], [])
    exact = qc.contract(*network, backend=library)
    options = {"backend": library, "strategy": "dense", "threads": 1, "host_memory": "1GiB"}
    # At some cards' rates, another tree fits in half the memory without spilling.
    plans = (qc.plan(*network, memory=exact.report.peak_bytes // share, **options) for share in (2, 3, 4, 6, 8))
    plan = next(plan for plan in plans if plan.predicted_host_bytes)
    result = qc.contract(*network, plan=plan, memory=plan.budget_bytes, **options)
    assert result.report.spilled_bytes and not result.report.notes
    assert relative_error(result.value, exact.value) < 1e-4
