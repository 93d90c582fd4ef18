"""Trees and slices: they are valid, narrow, and the same every time."""

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from benchmarks import common
from qtensor_compress.compiler.machine import typical_cpu
from qtensor_compress.driver import planner
from qtensor_compress.network.network import Network, binarise
from qtensor_compress.network.tree import Tree, check_path
from qtensor_compress.planning.cost.pairs import Rates
from qtensor_compress.planning.search import orders, search
from qtensor_compress.planning.search.annealing import Annealing
from qtensor_compress.planning.search.core import core_of
from tests.support.reference import random_circuit

RATES = Rates.of(typical_cpu("any", 1, 0))


def tangle(seed):
    """Scalars, labels on one tensor or on many, open labels and separate parts."""
    random = np.random.default_rng(seed)
    inputs = tuple(tuple(random.choice(70, random.integers(5), replace=False).tolist()) for _ in range(90))
    return Network(inputs, tuple(sorted({label for term in inputs for label in term})[: seed % 4]))


@pytest.mark.parametrize("seed", range(8))
def test_annealing_keeps_a_whole_tree_and_its_room(seed):
    network = tangle(seed)
    start = Annealing(core_of(network), tuple(orders.greedy_elimination(network)), RATES)
    found = start.annealed(256, 0.7, seed, room=2**13, most_sliced=40)
    check_path(network, found.path())
    assert not set(found.sliced) & set(network.output)
    assert Tree(network.without(found.sliced), found.path()).width <= 13


@pytest.mark.parametrize("seed", range(4))
def test_greedy_slices_reach_the_width_and_spare_the_output(seed):
    network = tangle(seed)
    tree = Tree(network, orders.in_time_order(network))
    sliced = search.labels_to_slice(tree, 7)
    assert not set(sliced) & set(network.output)
    assert Tree(network.without(sliced), tree.path).width == 7
    assert (search.labels_to_slice(tree, 0) is None) == bool(network.output)


def test_shallow_circuit_gets_a_far_narrower_tree_than_greedy_orders():
    job = common.amplitude_network(common.cubic(48), *qc.qaoa.fixed_angles(3))
    greedy = min(tree.width for tree in search.first_trees(binarise(*job).network, (), ()))
    assert qc.plan(*job, machine="v100").contractions[0].tree.width <= greedy - 4


def test_the_same_job_gets_the_same_plan():
    plans = []
    for _ in range(2):
        planner._cache.clear()
        plans.append(qc.plan(*random_circuit(0, 28, 10, 2), machine="h100", memory="100MiB"))
    assert plans[0] is not plans[1]
    assert plans[0].slices > 1
    assert plans[0].to_json() == plans[1].to_json()


@pytest.mark.parametrize("seed", range(8))
def test_cotengras_tree_is_whole_and_the_same_every_time(seed):
    core = core_of(tangle(seed))
    path = orders.random_greedy(core.network, 4)
    check_path(core.whole, core.expand(path))
    assert path == orders.random_greedy(core.network, 4)


def test_a_long_job_takes_cotengras_start_where_its_own_are_poor(monkeypatch):
    graph = nx.random_regular_graph(3, 80, seed=0)
    job = ([np.ones((2, 2, 2))] * len(graph), [[*map(frozenset, graph.edges(v))] for v in graph], [])
    monkeypatch.setattr(Annealing, "annealed", lambda self, *_: self)
    monkeypatch.setattr(search, "first_trees", lambda network, *_: [Tree(network, orders.in_time_order(network))])
    seconds = []
    for least_seconds in (np.inf, search._SECOND_START_SECONDS):
        planner._cache.clear()
        monkeypatch.setattr(search, "_SECOND_START_SECONDS", least_seconds)
        seconds.append(qc.plan(*job, machine="v100").predicted_seconds)
    planner._cache.clear()
    assert seconds[1] < seconds[0] / 10


def test_small_job_starts_without_a_search(monkeypatch):
    monkeypatch.delattr(Annealing, "annealed")
    assert qc.qaoa.plan(nx.random_regular_graph(3, 30, seed=4), *qc.qaoa.fixed_angles(2)).route == "cones"


def test_time_order_is_recovered_from_the_first_labels():
    arrays, inputs, _ = random_circuit(0, 24, 60, 0)
    shuffled = np.random.default_rng(0).permutation(len(arrays))
    start = [(qubit, 0) for qubit in range(24)]
    binary = binarise([arrays[n] for n in shuffled], [inputs[n] for n in shuffled], (), start=start)
    assert min(tree.width for tree in search.first_trees(binary.network, (), ())) > 30
    assert min(tree.width for tree in search.first_trees(binary.network, (), binary.start)) <= 25
