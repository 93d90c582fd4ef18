"""``optimize``, ``sample`` and ``energy --gradient``, on a ring, whose energy at depth 1 has a closed form."""

import csv
import json
import math
from pathlib import Path

import pytest

RING = "".join(f"{n} {(n + 1) % 6}\n" for n in range(6))


def ring_energy(gamma, beta):
    return 6 * (0.5 + math.sin(4 * beta) * math.sin(2 * gamma) / 4)


def test_gradient_matches_the_closed_form(cli):
    result = cli("energy ring --gamma 0.3 --beta 0.2 --gradient --json", ring=RING).json
    assert result["value"] == pytest.approx(ring_energy(0.3, 0.2))
    slopes = [3 * math.sin(0.8) * math.cos(0.6), 6 * math.cos(0.8) * math.sin(0.6)]
    assert result["d_gamma"] + result["d_beta"] == pytest.approx(slopes, abs=1e-5)
    assert "d_beta" in cli("energy ring --p 1 --gradient").out


def test_a_table_of_angles_gives_an_energy_for_each_row(cli):
    expected = pytest.approx([ring_energy(0.3, 0.2), ring_energy(-0.5, 0.1)], abs=1e-5)
    result = cli("energy ring --angles table --json", ring=RING, table="0.3 0.2\n-0.5 0.1\n").json
    assert result["value"] == expected
    assert (result["gamma"], result["beta"], result["error_estimates"]) == ([[0.3], [-0.5]], [[0.2], [0.1]], [0, 0])
    rows = [line.split() for line in cli("energy ring --angles table").out.splitlines()[1:3]]
    assert [float(row.pop(1)) for row in rows] == expected
    assert rows == [["1", "0", "0.3", "0.2"], ["2", "0", "-0.5", "0.1"]]
    assert "value" not in cli("energy ring --angles table --plan-only --save-plan plan --json").json
    assert cli("energy ring --angles table --plan plan --json").json["value"] == expected


def test_a_compressed_batch_has_an_error_for_each_row(cli):
    line = "energy sample:cubic22 --angles table --route state --compress-above 16 --backend numpy_compressed"
    errors = cli(f"{line} --json", table="0.3 0.5 0.4 0.2\n0.4 0.8 0.5 0.3\n").json["error_estimates"]
    assert len(errors) == 2 and min(errors) > 0
    assert cli(f"{line} --no-estimate --json").json["error_estimates"] == [None, None]
    assert cli(f"{line} --no-estimate").out.count("unknown") == 2


@pytest.mark.parametrize("method", ["L-BFGS-B", "COBYLA"])
def test_a_history_is_a_table_of_angles(cli, method):
    search = cli(f"optimize ring --p 2 --method {method} --max-evaluations 6 --history h.csv --json", ring=RING).json
    batch = cli("energy ring --angles h.csv --json").json
    assert batch["gamma"] == [evaluation["gamma"] for evaluation in search["history"]]
    assert batch["value"] == pytest.approx([evaluation["value"] for evaluation in search["history"]], abs=1e-4)


def test_optimize_finds_the_optimum_and_keeps_a_history(cli):
    result = cli("optimize ring --p 1 --history h.json --json", ring=RING).json
    assert result["value"] == pytest.approx(4.5, abs=1e-5) and result["converged"]
    assert ring_energy(*result["gamma"], *result["beta"]) == pytest.approx(4.5, abs=1e-5)
    assert json.loads(Path("h.json").read_text()) == result["history"]
    assert cli("optimize ring --p 1 --minimize --method cobyla").out.startswith("minimum")


def test_optimize_takes_a_depth_that_matches_its_angles(cli):
    start = "--gamma .3 --beta .2 --max-evaluations 1 --json"
    first = cli(f"optimize ring --p 1 {start}", ring=RING).json["history"][0]
    assert first["gamma"] + first["beta"] == pytest.approx([0.3, 0.2])
    outcome = cli(f"optimize ring --p 2 {start}")
    assert outcome.status == 2 and "--p is 2, but --gamma and --beta have depth 1" in outcome.err


def test_sample_gives_strings_with_their_cuts(cli):
    result = cli("sample ring --gamma 0.3 --beta 0.2 --shots 4000 --output s.csv --json", ring=RING).json
    assert result["costs"] == [sum(bits[n] != bits[n - 1] for n in range(6)) for bits in result["bits"]]
    assert result["value"] == pytest.approx(ring_energy(0.3, 0.2), abs=0.08)
    assert [row["bits"] for row in csv.DictReader(Path("s.csv").read_text().splitlines())] == result["bits"]
    assert "from 1000 shots" in cli("sample ring --p 1").out


def test_sample_gives_probabilities(cli):
    assert cli("sample ring --gamma 0 --beta 1 --bits 010101,000000 --json", ring=RING).json["value"] == pytest.approx(
        [1 / 64] * 2, 1e-5
    )
    assert cli("sample ring --p 1 --bits 010101").out.startswith("probability")


@pytest.mark.parametrize("command", ["sample", "optimize", "optimize --route state", "energy --gradient"])
def test_a_saved_plan_runs(cli, command):
    assert "predicted_peak_bytes" in cli(f"{command} ring --p 2 --plan-only --save-plan p.json --json", ring=RING).json
    assert "value" in cli(f"{command} ring --p 2 --plan p.json --json").json


@pytest.mark.parametrize(
    "line",
    [
        "sample ring --p 1 --shots 0",
        "sample ring --p 1 --bits 01",
        "sample ring --p 1 --bits 010101 --shots 3",
        "sample ring --p 1 --output missing/s.csv",
        "optimize ring",
        "optimize ring --p 1 --method magic",
        "optimize ring --p 1 --history h.txt",
        "energy ring --p 1 --gradient --terms",
    ],
)
def test_mistakes_get_a_message(cli, line):
    outcome = cli(line, ring=RING)
    assert outcome.status and outcome.err and "Traceback" not in outcome.err and not outcome.out


def test_angles_convert_both_ways(cli):
    ours = cli("angles --gamma -0.25,0.5 --beta 0.25,1 --from-qtensor --json").json["radians"]
    assert [*ours["gamma"], *ours["beta"]] == pytest.approx([math.pi * x for x in (0.5, -1, 0.25, 1)])
    assert "qtensor      gamma -0.5  beta 0.25" in cli(f"angles --gamma {math.pi} --beta {math.pi / 4}").out
    assert cli("angles --p 1 --json").json["radians"]["beta"] == pytest.approx([math.pi / 8], abs=1e-3)
    for line in ("angles", "angles --p 1 --from-qtensor", "angles --gamma 1"):
        assert cli(line).status == 2
