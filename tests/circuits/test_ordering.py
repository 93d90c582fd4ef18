import dataclasses

import networkx as nx
import pytest

from qtensor_compress import qaoa
from qtensor_compress.circuits.operations import Operation
from qtensor_compress.circuits.ordering import stretches
from qtensor_compress.planning.search import orders
from tests.qaoa.reference import regular


@pytest.mark.parametrize("graph", [nx.path_graph(9), nx.star_graph(5), nx.random_regular_graph(3, 20, seed=2)], ids=str)
def test_every_mixer_comes_once_and_after_all_that_it_needs(graph):
    done = set()
    members = [*(Operation(0, edge) for edge in graph.edges), *(Operation(1, (), (n,)) for n in graph)]
    for qubit, mixers in stretches(members * 3, len(graph)):
        done.add((-1, qubit))
        for layer, mixed in ((n // len(members), *members[n % len(members)].changed) for n in mixers):
            assert (layer, mixed) not in done and {(layer - 1, other) for other in (mixed, *graph[mixed])} <= done
            done.add((layer, mixed))
    assert len(done) == 4 * len(graph)


def test_a_state_that_grows_late_takes_less_arithmetic_than_one_made_layer_by_layer():
    def arithmetic(contraction):
        return sum(len(step.operations) << step.result.bits for step in contraction.schedule.steps)

    (late,) = qaoa.plan(regular(30), *qaoa.fixed_angles(4), route="state", machine="h100").contractions
    layered = dataclasses.replace(late, path=orders.in_time_order(late.network))
    assert arithmetic(late) < 0.7 * arithmetic(layered)


def test_a_state_that_spills_is_compressed_before_it_outgrows_the_card():
    """Its early passes are too short to hide a copy."""
    options = {"machine": "h200", "memory": "12GiB", "host_memory": "64GiB", "route": "state"}
    plan = qaoa.plan(regular(36), *qaoa.fixed_angles(8), **options)
    dense = [step.result.bits for step in plan.contractions[0].schedule.steps[:-1] if not step.result.packed]
    assert plan.predicted_host_bytes and 8 << max(dense) < plan.budget_bytes
