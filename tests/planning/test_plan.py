import functools
import json
import operator
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.planning import schema
from tests.support.reference import qaoa_energy

FIXTURE = Path(__file__).parents[1] / "stored" / "older" / "plan_format_1.json"
PROBLEM = qc.qaoa.Problem.maxcut(nx.moebius_kantor_graph())


def test_format_1_runs_with_other_angles():
    angles = np.random.default_rng(0).uniform(0, 1, (2, 3))
    result = qc.qaoa.energy(PROBLEM, *angles, backend="numpy_compressed", plan=FIXTURE)
    assert (result.report.route, result.report.compressed_tensors > 0) == ("state", True)
    assert result.value == pytest.approx(qaoa_energy(PROBLEM, *angles), abs=0.024)


def test_plan_for_a_card_needs_no_gpu_prints_and_survives_saving(tmp_path):
    graph = nx.random_regular_graph(3, 36, seed=0)
    plan = qc.qaoa.plan(graph, *qc.qaoa.fixed_angles(8), machine="h100")
    assert plan.predicted_peak_bytes <= plan.budget_bytes < 256 << 30 < plan.dense_peak_bytes
    assert "dense they would pass the budget" in str(plan)
    assert "<svg" in plan._repr_html_()
    plan.save(tmp_path / "plan.json")
    assert str(qc.Plan.load(tmp_path / "plan.json")) == str(plan)


def test_plan_that_does_not_suit_is_refused():
    with pytest.raises(ValueError, match="another problem, depth or route"):
        qc.qaoa.energy(PROBLEM, *qc.qaoa.fixed_angles(2), plan=FIXTURE)
    with pytest.raises(ValueError, match="allows no loss"):
        qc.qaoa.energy(PROBLEM, *qc.qaoa.fixed_angles(3), plan=FIXTURE, backend="numpy")
    with pytest.raises(MemoryError, match="The plan needs"):
        qc.qaoa.energy(PROBLEM, *qc.qaoa.fixed_angles(3), plan=FIXTURE, memory=1000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_plan_reads_as_an_editor_saves_it(tmp_path, encoding):
    (tmp_path / "plan").write_text(json.dumps(json.loads(FIXTURE.read_text()), indent=2), encoding, newline="\r\n")
    assert qc.Plan.load(tmp_path / "plan").to_json() == qc.Plan.load(FIXTURE).to_json()


def test_damaged_plans_are_named():
    text, random = FIXTURE.read_text(), np.random.default_rng(0)
    digits = [place for place, character in enumerate(text) if character in "1234567"]
    for place in random.choice(digits, 60):
        for damaged in (text[:place], text[:place] + "9" + text[place + 1 :]):
            try:
                loaded = qc.Plan.from_json(damaged)
            except ValueError as error:
                assert "plan" in str(error)
            else:  # the last digit of a float can change without changing the number
                assert loaded.to_json() == qc.Plan.from_json(text).to_json()


@pytest.mark.parametrize(
    ("field", "value"), [("path", [[0, 0]]), ("sliced", [999]), ("segment_bits", 3), ("error", -1)]
)
def test_nonsense_under_a_right_checksum_is_refused(field, value):
    document = json.loads(FIXTURE.read_text())
    document["plan"]["contractions"][0][field] = value
    document["sha256"] = schema.digest(document["plan"])
    with pytest.raises(ValueError, match="damaged plan"):
        qc.Plan.from_json(json.dumps(document))


def places(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node))[:1]:
            yield from places(node[key], (*path, key))


@pytest.mark.parametrize("junk", [None, -1, float("nan"), "x", [1], {}], ids=repr)
@pytest.mark.parametrize("migrated", [False, True])
def test_any_field_of_the_wrong_kind_is_refused_or_harmless(junk, migrated):
    text = qc.Plan.load(FIXTURE).to_json() if migrated else FIXTURE.read_text()
    for *parents, last in [*places(json.loads(text)["plan"])][1:]:
        document = json.loads(text)
        functools.reduce(operator.getitem, parents, document["plan"])[last] = junk
        document["sha256"] = schema.digest(document["plan"])
        try:
            loaded = qc.Plan.from_json(json.dumps(document))
        except ValueError as error:
            assert "damaged plan" in str(error)
        else:
            assert "peak memory" in str(loaded)
