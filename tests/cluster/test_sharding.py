"""Plans for ranks that are not there."""

import networkx as nx
import numpy as np
import pytest

from qtensor_compress import qaoa
from qtensor_compress.planning.plan import Plan

H100 = {"route": "state", "machine": "h100"}


def job(vertices, p):
    return qaoa.Problem.maxcut(nx.random_regular_graph(3, vertices, seed=0)), *qaoa.fixed_angles(p)


@pytest.fixture(scope="module")
def plan():
    return qaoa.plan(*job(34, 5), **H100, ranks=32, link="5GB")


def test_many_ranks_divide_the_memory_and_a_slow_link_takes_longer(plan):
    (shared,) = plan.contractions
    assert plan.ranks == 32 and shared.forecast.peak_bytes < shared.on_ranks(1).forecast.peak_bytes / 12
    assert plan.predicted_seconds > plan.as_dict()["predicted_exchanged_bytes"] / 5e9 > 1
    assert plan.predicted_seconds > 2 * qaoa.plan(*job(34, 5), **H100, ranks=32, link="500GB").predicted_seconds
    assert "32, each with that memory" in str(plan)
    assert Plan.from_json(plan.to_json()).as_dict() == plan.as_dict()


@pytest.mark.parametrize("count", [2, 8, 32])
def test_each_segment_comes_from_its_holder_before_it_is_read(plan, count):
    shared = plan.contractions[0].on_ranks(count)
    sharding, sent, sent_in_blocks = shared.sharding, 0, 0
    for step in shared.schedule.steps:
        if (trades := sharding.trades.get(step.result.number)) is None:
            continue
        ((source, read),) = step.reads
        holdings = [sharding.own(source, rank) for rank in range(count)]
        assert sorted(np.ravel(holdings)) == [*range(source.segments)]
        for rank, own in enumerate(holdings):
            due = dict.fromkeys(own, 0)
            for segment, sender, wave in zip(
                trades.segments[rank], trades.senders[rank], trades.deadlines, strict=True
            ):
                assert sender < 0 or (segment in holdings[sender] and segment not in due)
                due[segment] = wave
            assert all(due[n] <= turn for turn, row in enumerate(read[sharding.own(step.result, rank)]) for n in row)
            block = np.unique(np.array_split(read, count)[rank])
            sent_in_blocks += np.sum(block // len(own) != rank) << source.segment_bits
        sent += trades.sent << source.segment_bits
    assert 0 < sent <= sent_in_blocks


def test_the_two_signs_of_a_gradient_are_dealt_out_if_each_rank_has_room():
    options = {**H100, "ranks": 2, "link": "1GB", "tolerance": 0}
    dealt = qaoa.gradient_plan(*job(26, 3), **options, memory="400MiB")
    shared = qaoa.gradient_plan(*job(26, 3), **options, memory="200MiB")
    assert (dealt.ranks, dealt.counts, shared.ranks) == (1, (2,), 2)


def test_no_number_of_ranks_holds_more_than_the_kernels_address():
    with pytest.raises(MemoryError, match=r"2\^43 amplitudes.*address 2\^41"):
        qaoa.plan(*job(44, 8), **H100, ranks=256)


def test_ranks_are_a_power_of_two_and_only_for_plans():
    with pytest.raises(ValueError, match="power of two"):
        qaoa.plan(*job(20, 2), ranks=6)
    with pytest.raises(ValueError, match="for plan or --plan-only"):
        qaoa.energy(*job(20, 2), ranks=8)
