import csv
from pathlib import Path

import pytest

LP = "Maximize\n 3 a + 2 n + 1\nSubject To\n 2 a + n <= 3\nBounds\n n <= 3\nBinaries\n a\nGenerals\n n\nEnd\n"
FLAGS = "model --gamma 0.01 --beta 0.3 --penalty auto --variable-bits 2 --backend numpy_compressed"


def test_an_lp_file_keeps_its_sense_and_variables(cli):
    found = cli(f"distribution {FLAGS} --json", model=LP).json
    assert found["maximize"] and found["optimum"] == pytest.approx(7)
    assert "best         a=0 n=3" in cli(f"sample {FLAGS} --output shots.csv").out
    found = cli(f"sample {FLAGS} --json").json
    assert found["feasible"] == [2 * a + n <= 3 for a, n in zip(*found["variables"].values(), strict=True)]
    rows = list(csv.DictReader(Path("shots.csv").read_text().splitlines()))
    assert [*rows[0]] == ["bits", "cost", "feasible", "a", "n"]
    assert [int(row["n"]) for row in rows] == found["variables"]["n"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--variable-bits 2"),
        ("--variable-bits 2", "--penalty auto"),
        ("--variable-bits 2 --penalty much", "--penalty takes"),
        ("--variable-bits 2 --penalty 4 --minimize", "reward a miss"),
    ],
)
def test_nothing_is_converted_unasked(cli, flags, message):
    outcome = cli(f"optimize model --p 1 {flags}", model=LP)
    assert outcome.status and message in outcome.err and outcome.err.count("\n") == 1
