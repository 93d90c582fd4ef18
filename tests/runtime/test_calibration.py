import networkx as nx
import pytest

from qtensor_compress import qaoa
from qtensor_compress.driver import planner


@pytest.fixture
def typical_rates(monkeypatch, tmp_path):
    """Stands in for the suite's own, with an empty cache in which every job is worth measuring for."""
    monkeypatch.setenv("QTENSOR_COMPRESS_CACHE", str(tmp_path))
    monkeypatch.setattr(planner, "_WORTH_CALIBRATING_SECONDS", 0)


def test_rates_are_measured_once_and_only_with_room_for_it(tmp_path):
    job, options = (nx.cycle_graph(12), [0.1] * 2, [0.2] * 2), {"backend": "numpy", "threads": 1}
    typical = qaoa.plan(*job, **options).machine
    qaoa.energy(*job, memory="8MiB", **options)
    assert not list(tmp_path.glob("rates-*"))
    qaoa.energy(*job, memory="1GiB", **options)
    (stored,) = tmp_path.glob("rates-*")
    first, measured = stored.read_bytes(), qaoa.plan(*job, **options).machine
    assert measured.gate_seconds > 0 and measured != typical
    qaoa.energy(*job, memory="2GiB", **options)
    assert stored.read_bytes() == first
