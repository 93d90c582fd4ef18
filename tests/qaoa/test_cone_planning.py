"""What is spent on light cones before any is contracted, counted in tensors that are built and bytes that are kept."""

import gc
import re
import tracemalloc

import networkx as nx
import numpy as np
import pytest

from qtensor_compress import qaoa
from qtensor_compress.circuits import repeats
from qtensor_compress.circuits.cones import merging as cones
from qtensor_compress.driver import planner
from qtensor_compress.driver.cache import SizedCache
from qtensor_compress.driver.runner import plan_only
from qtensor_compress.options import Options
from qtensor_compress.planning import choice
from qtensor_compress.planning.search import search
from qtensor_compress.qaoa.ansatz import request
from tests.qaoa import reference

TWO_LAYERS = qaoa.fixed_angles(2)
ONE_THREAD = {"backend": "numpy", "threads": 1, "memory": "1GiB"}


@pytest.fixture(autouse=True)
def fresh():
    planner._cache.clear()
    cones._cache.clear()
    repeats._counter.cache_clear()


@pytest.fixture
def built(monkeypatch):
    """The tensors of each cone's network that has been built."""
    sizes, tensors = [], cones.Cone.tensors

    def counted(cone):
        sizes.append(len(made := [*tensors(cone)]))
        return made

    monkeypatch.setattr(cones.Cone, "tensors", counted)
    return sizes


@pytest.fixture
def searched(monkeypatch):
    routes, search = [], planner._search
    monkeypatch.setattr(planner, "_search", lambda job, *others: routes.append(job.route) or search(job, *others))
    return routes


@pytest.mark.parametrize("layers", [5, 50])
@pytest.mark.parametrize("memory", ["1GiB", "24MiB"])
def test_no_cone_is_built_where_planning_them_would_outlast_the_state(built, layers, memory):
    angles = np.full((2, layers), 0.2)
    plan = qaoa.plan(nx.complete_graph(22), *angles, backend="numpy_compressed", threads=2, memory=memory)
    assert plan.route == "state" and not built


def test_a_long_batch_builds_only_the_last_layers_of_a_cone_that_cannot_win(built, searched):
    problem, angles = qaoa.Problem.maxcut(nx.complete_graph(18)), np.full((2, 20), 0.2)
    jobs = request(problem, angles, "auto").jobs(Options(), uses=10**6)
    plan_only(jobs, Options.of(**ONE_THREAD))
    assert searched == ["state"]
    assert 0 < sum(built) < jobs[0].cones.busiest_tensors / 2


def test_a_hopeless_cone_is_refused_from_its_last_layers_without_a_tree(built, monkeypatch):
    monkeypatch.delattr(search, "Tree")
    graph = nx.barabasi_albert_graph(800, 6, seed=0)
    with pytest.raises(MemoryError, match="No memory or tolerance helps"):
        qaoa.energy(graph, *qaoa.fixed_angles(11))
    assert len(built) == 1 and built[0] < 4 * graph.number_of_edges()


def test_a_plan_that_would_pass_the_budget_is_refused_before_most_cones_are_built(built, monkeypatch):
    monkeypatch.delattr(planner, "choose")
    graph = nx.random_regular_graph(12, 800, seed=0)
    with pytest.raises(MemoryError, match=r"plan alone needs about .* budget is 64 MiB. Raise memory") as refusal:
        qaoa.energy(graph, *TWO_LAYERS, backend="numpy", memory="64MiB")
    assert len(built) < graph.number_of_edges() / 10
    need = int(re.search(r"(\d+) bytes", str(refusal.value))[1])
    assert need == pytest.approx(1024 * np.mean(built) * graph.number_of_edges(), rel=0.3)


def test_cones_that_are_too_slow_together_are_refused_before_most_are_built(built, monkeypatch):
    for module in (planner, choice):
        monkeypatch.setattr(module, "LONGEST_SECONDS", 0.02)
    monkeypatch.setattr(planner, "_SCREENING_SECONDS", 0)
    graph = nx.random_regular_graph(12, 800, seed=0)
    with pytest.raises(MemoryError, match="would take"):
        qaoa.plan(graph, *TWO_LAYERS, **ONE_THREAD)
    assert len(built) < graph.number_of_edges() / 10


@pytest.mark.filterwarnings("error")
def test_long_planning_is_announced_before_most_cones_are_built(built):
    graph = nx.random_regular_graph(12, 800, seed=0)
    with pytest.raises(RuntimeWarning, match=r"Planning will take about .* min, because there are about 4,800"):
        qaoa.plan(graph, *TWO_LAYERS, backend="numpy", memory="64GiB")
    assert len(built) < graph.number_of_edges() / 4


def test_caches_keep_their_bounds_in_bytes(monkeypatch):
    """Each problem leaves about 2 MiB."""
    monkeypatch.setattr(planner, "_MOST_CACHED_BYTES", 3 << 20)
    monkeypatch.setattr(cones, "_CACHED_BYTES", 1 << 19)
    graphs, held = [nx.gnm_random_graph(70, 70, seed=seed) for seed in range(9)], []
    qaoa.plan(graphs.pop(), *TWO_LAYERS, route="cones", **ONE_THREAD)
    tracemalloc.start()
    try:
        for graph in graphs:
            qaoa.plan(graph, *TWO_LAYERS, route="cones", **ONE_THREAD)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[0] > 1 << 20 and max(held) < 7 << 20


def test_a_cache_keeps_its_latest_value_and_measures_it_again_when_it_has_grown():
    cache, mib = SizedCache(len), 1 << 20
    small, growing, huge = bytearray(mib), bytearray(mib), bytearray(9 * mib)
    for key, value in (("small", small), ("alias", small), ("growing", growing)):
        cache.use(key, value, 2 * mib)
    assert cache.get("small") is cache.get("alias") is small
    growing += huge
    cache.use("huge", huge, 2 * mib)
    assert cache.get("huge") is huge and cache.get("growing") is None


def loop(function, calls=24, **options):
    graph, angles = nx.LCF_graph(22, [5, -5], 11), np.linspace(0.1, 0.8, 2 * calls).reshape(-1, 2)
    return [function(graph, gamma, [0.5, 0.3], **ONE_THREAD | options) for gamma in angles]


def test_a_loop_turns_to_light_cones_and_plans_each_route_once(searched):
    results = loop(qaoa.energy, 40)
    routes = [result.report.route for result in results]
    assert routes == sorted(routes, reverse=True) and routes[0] == "state" and routes[16] == "cones"
    assert searched.count("state") == 1 <= searched.count("cones") <= 2
    by_state = loop(qaoa.energy, 40, route="state")
    assert [result.value for result in results] == pytest.approx([result.value for result in by_state], abs=1e-4)


def test_a_loop_keeps_the_state_where_that_is_faster(searched):
    for gamma in np.linspace(0.1, 0.8, 40):
        assert qaoa.energy(reference.regular(12, 5), [gamma] * 3, [0.3] * 3, **ONE_THREAD).report.route == "state"
    assert searched == ["state"]


def test_a_checkpointed_job_takes_no_notice_of_earlier_calls(tmp_path):
    first = loop(qaoa.energy, 1, checkpoint=tmp_path / "first")[0]
    assert loop(qaoa.energy)[-1].report.route == "cones"
    for number in range(8):
        again = loop(qaoa.energy, 1, checkpoint=tmp_path / str(number))[0]
        assert (again.report.route, again.value) == ("state", first.value)


@pytest.mark.parametrize("options", [{"mpi": True}, {"compress_above": 16}, {"strategy": "compress"}], ids=str)
def test_ranks_and_forced_compression_count_no_repeats(options):
    assert [repeats.calls("a job", Options(**options)) for _ in range(3)] == [1, 1, 1]
    assert [repeats.calls("a job", Options(seed=seed)) for seed in range(3)] == [1, 2, 3]
