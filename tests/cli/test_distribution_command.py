"""``distribution`` on a triangle, which is either cut twice or not at all."""

import csv
from pathlib import Path

import pytest

TRIANGLE = "0 1\n1 2\n0 2\n"
LINE = "distribution triangle --gamma 0.3 --beta 0.2"


def test_the_figures_follow_from_the_energy(cli):
    energy = cli("energy triangle --gamma 0.3 --beta 0.2 --json", triangle=TRIANGLE).json["value"]
    result = cli(f"{LINE} --cvar 0.5,1 --json").json
    assert (result["costs"], result["counts"], result["optimum"], result["binned"]) == ([0, 2], [2, 6], 2, False)
    assert result["probabilities"] == pytest.approx([1 - energy / 2, energy / 2], abs=1e-6)
    assert [result["value"], *result["cvar"]] == pytest.approx([energy, 2, energy], abs=1e-6)
    lowest = cli(f"{LINE} --minimize --json").json
    assert (lowest["optimum"], lowest["optimum_probability"]) == (0, result["probabilities"][0])


def test_the_table_is_printed_and_saved(cli):
    result = cli(f"{LINE} --json", triangle=TRIANGLE).json
    printed = cli(f"{LINE} --out table.csv").out
    assert f"maximum      2, with probability {result['optimum_probability']:.7g} ±" in printed
    rows = list(csv.DictReader(Path("table.csv").read_text().splitlines()))
    assert [float(row["probability"]) for row in rows] == result["probabilities"]
    assert [(row["cost"], row["count"]) for row in rows] == [("0.0", "2"), ("2.0", "6")]
    assert "value" not in cli(f"{LINE} --plan-only --save-plan plan --json").json
    assert cli(f"{LINE} --plan plan --json").json["value"] == result["value"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cvar 10", "at most 1"),
        ("--cvar best", "--cvar takes a list"),
        ("--bins 1", "bins must be between"),
        ("--out triangle", "would overwrite"),
        ("--out table.npy", "writes CSV"),
        ("--out nowhere/table.csv", "cannot be written"),
    ],
)
def test_bad_flags_are_named(cli, flags, cause):
    outcome = cli(f"{LINE} {flags}", triangle=TRIANGLE)
    assert outcome.status and cause in outcome.err and not outcome.out
