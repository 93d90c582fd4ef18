import networkx as nx
import pytest

from qtensor_compress import qaoa
from qtensor_compress.network.tree import check_path
from qtensor_compress.planning import tape
from qtensor_compress.planning.search import search


def widest_cone(vertices, layers):
    job = (nx.random_regular_graph(3, vertices, seed=1), *qaoa.fixed_angles(layers))
    return max(qaoa.plan(*job, route="cones", machine="h200").contractions, key=lambda cone: cone.tree.width)


@pytest.mark.parametrize("room_bytes", [1 << 35, 1 << 24])
def test_a_wide_cone_gets_a_tree_of_its_own(monkeypatch, room_bytes):
    cone = widest_cone(30, 4)
    searched = tape.plan_tape(cone, room_bytes, 1e9)
    monkeypatch.setattr(search, "tree_for_tape", lambda *_: None)
    plain = tape.plan_tape(cone, room_bytes, 1e9)
    check_path(cone.network, searched.tree.path)
    assert searched.tree.width < cone.tree.width
    assert searched.seconds < 0.8 * plain.seconds
    assert searched.peak_bytes <= room_bytes


def test_a_quick_tape_is_not_worth_a_search():
    cone = widest_cone(30, 2)
    assert tape.plan_tape(cone, 1 << 30, 1e9).tree is cone.tree
